//! Times one block of SHA-256, beside the `tfhe` crate's Boolean gates.

use std::time::Duration;

use anyhow::Result;
use veilhash_circuit::Algorithm;
use veilhash_gates::{Evaluator, Progress};

use crate::baselines;
use crate::measure::{COMPACT, FAST, Sample, gate_seconds, heading, load, on_threads, timed};

/// The longest message of one block.
const BLOCK: [u8; 55] = [0xa5; 55];

/// How long eight messages at once are watched for.
const WINDOW: Duration = Duration::from_secs(15);

pub fn table() -> Result<()> {
    heading(
        "One SHA-256 block",
        &[
            "What",
            "1 thread",
            "Ratio",
            "2 threads",
            "Gain",
            "A gate, eight at once",
            "Over Keccak's",
        ],
    );
    let baseline = baselines::sha256::block_seconds()?;
    println!("| Boolean baseline | {baseline:.0} s | 1.0× | | | | |");
    for (secret, file) in [&*FAST, &*COMPACT] {
        let key = load(file)?;
        let sample = Sample::native(Algorithm::Sha256, &BLOCK, secret)?;
        let block = || {
            let (outcome, seconds) = timed(|| {
                key.evaluate(&sample.job, &sample.circuit, &sample.parts, &Progress::default())
            });
            outcome.map(|_| seconds)
        };
        let one = on_threads(1, block)?;
        let two = on_threads(2, block)?;
        let batched = batched_gate_seconds(&key, &sample);
        let keccak = gate_seconds(
            &key,
            &Sample::native(Algorithm::Keccak256, &veilhash_bench::BLOCK, secret)?,
        )?;
        println!(
            "| `{}` | {one:.1} s | {:.1}× | {two:.1} s | {:.2}× | {:.2} ms | {:+.0}% |",
            secret.parameters().name,
            baseline / one,
            one / two,
            1e3 * batched,
            100.0 * (batched / keccak - 1.0),
        );
    }
    Ok(())
}

fn batched_gate_seconds(key: &Evaluator, sample: &Sample) -> f64 {
    let progress = Progress::default();
    let mut runs = [(); 8]
        .map(|()| veilhash_gates::Run { stages: 0..sample.circuit.stages().len(), ..sample.run() });
    let (_cancelled, seconds) = std::thread::scope(|scope| {
        scope.spawn(|| {
            std::thread::sleep(WINDOW);
            progress.cancel();
        });
        on_threads(1, || timed(|| key.advance(&mut runs, &progress)))
    });
    seconds / progress.gates() as f64
}
