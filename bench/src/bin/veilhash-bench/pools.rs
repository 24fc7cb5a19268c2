//! Prints the speed of simulated pools of workers, from the times of real gates and of a real
//! coordinator on this machine.

use anyhow::Result;
use veilhash_bench::simulation::{self, Machine, Thread};
use veilhash_gates::{BackendChoice, Evaluator, Progress};
use veilhash_keys::Wires;

use crate::case::Case;
use crate::coordinator;
use crate::measure::{FAST, Sample, heading, on_threads, stage_seconds, timed};

/// How many shards are run one by one, for their mean time.
const LONE_SHARDS: usize = 20;

pub async fn table() -> Result<()> {
    let case = Case::native(&FAST)?;
    let thread = thread_costs(&case.load(&BackendChoice::cpu())?, &case.sample)?;
    let coordinator = coordinator::costs(&case).await?;
    heading(
        "What the simulation is given",
        &[
            "A gate",
            "A layer",
            "A layer, shared by threads",
            "Coordinator, a MB",
            "A task",
            "Opening a round",
        ],
    );
    let costs = [
        thread.gate,
        thread.layer,
        thread.shared_layer,
        1e6 * coordinator.byte,
        coordinator.task,
        coordinator.opening,
    ];
    println!("| {} |", costs.map(|seconds| format!("{:.2} ms", 1e3 * seconds)).join(" | "));

    heading("Simulated pools", &["Workers", "A lone job", "Busy, full queue", "Hashes an hour"]);
    let row = |name: String, machines: Vec<Machine>| {
        let lone = simulation::lone_job(coordinator, machines.clone());
        let (busy, hourly) = simulation::full_queue(coordinator, machines);
        println!("| {name} | {lone:.2} s | {:.1}% | {hourly:.0} |", 100.0 * busy);
    };
    for (count, threads) in [(1, 1), (1, 16), (4, 4), (4, 16), (16, 16), (256, 1), (256, 16)] {
        row(format!("{count} × {threads} threads"), vec![Machine::cpu(threads, thread); count]);
    }
    row("256 mixed".to_owned(), simulation::mixed(256, thread));
    Ok(())
}

/// The costs that account for the times of a whole Keccak round on one thread, and of one of its
/// shards on one thread and on two.
fn thread_costs(key: &Evaluator, sample: &Sample) -> Result<Thread> {
    let mut runs = [sample.run()];
    stage_seconds(key, &mut runs, 0)?;
    let round = &sample.circuit.stages()[1];
    let inputs = round.open(&Wires::new(key.parameters()), &mut runs[0].state.clone(), Vec::new());
    let shard_seconds = |threads| {
        let shards = round.shards().chunks(1).zip(inputs[..LONE_SHARDS].to_vec());
        let run = |(shard, inputs)| key.run_shards(shard, inputs, &Progress::default()).map(drop);
        let (outcome, seconds) =
            on_threads(threads, || timed(|| shards.into_iter().try_for_each(run)));
        outcome.map(|()| seconds / LONE_SHARDS as f64)
    };
    let [on_one, on_two] = [shard_seconds(1)?, shard_seconds(2)?];
    let round_seconds = on_threads(1, || stage_seconds(key, &mut runs, 1))?;

    let shard = &round.shards()[0];
    let gate = (round_seconds - on_one) / (round.bootstraps() - shard.bootstraps()) as f64;
    let layer_seconds = |threads: usize, seconds: f64| {
        let width = BackendChoice::cpu().width(threads) as u64;
        let gates: u64 = shard.layer_sizes().map(|gates| gates.next_multiple_of(width)).sum();
        (seconds - gate * gates as f64 / threads as f64) / shard.depth() as f64
    };
    let alone = layer_seconds(1, on_one);
    // A second thread takes over half of what threads share.
    let shared_layer = (2.0 * (alone - layer_seconds(2, on_two))).clamp(0.0, alone.max(0.0));
    Ok(Thread { gate, layer: alone - shared_layer, shared_layer })
}
