//! Times one gate on one thread, beside the `tfhe` crate's at the same parameters.

use anyhow::Result;
use veilhash_gates::{BackendChoice, InstructionSet};
use veilhash_keys::Parameters;

use crate::baselines;
use crate::case::Case;
use crate::measure::{COMPACT, FAST, gate_seconds, heading};

pub fn table() -> Result<()> {
    heading("One gate, one thread", &["Key", "Instructions", "Veilhash", "The crate", "Ratio"]);
    let row = |case: &Case, baseline: f64| -> Result<()> {
        for instructions in
            InstructionSet::available().into_iter().filter(|instructions| instructions.lanes() > 1)
        {
            let key = case.load(&BackendChoice::Cpu(instructions))?;
            let name = key.parameters().name;
            let ours = gate_seconds(&key, &case.sample)?;
            println!(
                "| `{name}` | {instructions} | {:.2} ms | {:.2} ms | {:.1}× |",
                1e3 * ours,
                1e3 * baseline,
                baseline / ours
            );
        }
        Ok(())
    };

    // The `tfhe` crate has no batched bootstrap with a common mask, so the baseline for `fast` is
    // the reference back end, which calls the unbatched one.
    let fast = Case::native(&FAST)?;
    row(&fast, gate_seconds(&fast.load(&BackendChoice::Reference)?, &fast.sample)?)?;
    row(&Case::native(&COMPACT)?, baselines::gate::seconds(&Parameters::COMPACT))?;
    row(&Case::uint256()?, baselines::gate::seconds(&Parameters::TFHE_RS.ring()))
}
