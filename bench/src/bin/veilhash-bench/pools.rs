//! Prints the speed of simulated pools of workers, from the time of one gate on this machine.

use anyhow::Result;
use veilhash_bench::BLOCK;
use veilhash_bench::simulation::{self, Machine};
use veilhash_circuit::Algorithm;

use crate::measure::{FAST, Sample, gate_seconds, heading, load};

pub fn table() -> Result<()> {
    let gate =
        gate_seconds(&load(&FAST.1)?, &Sample::native(Algorithm::Keccak256, &BLOCK, &FAST.0)?)?;
    heading(
        &format!("Simulated pools, at {:.2} ms a gate a thread", 1e3 * gate),
        &["Workers", "A lone job", "Busy, full queue", "Hashes an hour"],
    );
    let row = |name: String, machines: Vec<Machine>| {
        let (busy, hourly) = simulation::full_queue(machines.clone());
        let lone = simulation::lone_job(machines);
        println!("| {name} | {lone:.1} s | {:.1}% | {hourly:.0} |", 100.0 * busy);
    };
    for (count, threads) in [(1, 1), (1, 16), (4, 4), (4, 16), (16, 16), (256, 1), (256, 16)] {
        row(format!("{count} × {threads} threads"), vec![Machine::cpu(threads, gate); count]);
    }
    row("256 mixed".to_owned(), simulation::mixed(256, gate));
    Ok(())
}
