//! One gate on one thread, beside the `tfhe` crate's at the same parameters.

use anyhow::Result;
use veilhash_circuit::Algorithm;
use veilhash_engine::{BackendChoice, Catalogue, Evaluator, InstructionSet, Parameters};

use crate::measure::{COMPACT, FAST, Sample, gate_seconds, heading, prepared_tfhe_rs_key};
use crate::{baselines, keccak};

pub fn table() -> Result<()> {
    heading("One gate, one thread", &["Key", "Instructions", "Veilhash", "The crate", "Ratio"]);
    let row = |file: &[u8], sample: &Sample, baseline: f64| -> Result<()> {
        for instructions in
            InstructionSet::available().into_iter().filter(|instructions| instructions.lanes() > 1)
        {
            let key = Evaluator::load(file, Catalogue::SECURE, BackendChoice::Cpu(instructions))?;
            let (name, ours) = (key.parameters().name, gate_seconds(&key, sample)?);
            println!(
                "| `{name}` | {instructions} | {:.2} ms | {:.2} ms | {:.1}× |",
                1e3 * ours,
                1e3 * baseline,
                baseline / ours
            );
        }
        Ok(())
    };

    // The crate has no batched bootstrap with a common mask; the reference back end is its best.
    let sample = Sample::native(Algorithm::Keccak256, &keccak::BLOCK, &FAST.0)?;
    row(
        &FAST.1,
        &sample,
        gate_seconds(
            &Evaluator::load(&FAST.1, Catalogue::SECURE, BackendChoice::Reference)?,
            &sample,
        )?,
    )?;
    row(
        &COMPACT.1,
        &Sample::native(Algorithm::Keccak256, &keccak::BLOCK, &COMPACT.0)?,
        baselines::gate::seconds(&Parameters::COMPACT),
    )?;
    row(
        &prepared_tfhe_rs_key()?,
        &keccak::uint256()?,
        baselines::gate::seconds(&Parameters::TFHE_RS),
    )
}
