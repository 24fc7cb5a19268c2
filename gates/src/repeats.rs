//! Checks the noise of a message that repeats a ciphertext.
//!
//! A job is accepted on a bound that takes its ciphertexts to be distinct. Gates on identical
//! ciphertexts make identical errors, which add up faster. Only the engine sees the wires as they
//! enter the circuit, unpacked and re-randomised, so it is the engine that looks for repeats.

use std::collections::HashMap;

use veilhash_circuit::Circuit;
use veilhash_keys::{Parameters, Wire};

use crate::Error;

/// How many words of two masks are compared. Taking distinct masks for one only raises the bound.
const COMPARED_WORDS: usize = 8;

/// Refuses the `message` that a stage reads, if its repeats make any gate too likely to fail.
pub(crate) fn check(
    parameters: &Parameters,
    circuit: &Circuit,
    stage: usize,
    message: &[Wire],
) -> Result<(), Error> {
    let masks = number_masks(message);
    let are_distinct = masks.iter().enumerate().all(|(index, &mask)| mask == Some(index));
    if !are_distinct {
        let bound = circuit.failure_bound_with_repeats(&parameters.noise_model(), stage, &masks);
        bound.map_err(Error::RepeatedCiphertexts)?;
    }
    Ok(())
}

/// For each wire, the place of the first with the same mask, or `None` if its mask is zero. A
/// negated mask counts as the same, since a gate on it may make the negated error.
fn number_masks(wires: &[Wire]) -> Vec<Option<usize>> {
    let mut firsts = HashMap::new();
    let number = |(index, wire): (usize, &Wire)| {
        let mask = &wire[..wire.len() - 1];
        let start = mask[..COMPARED_WORDS].to_vec();
        let negated = start.iter().map(|word| word.wrapping_neg()).collect();
        let is_zero = mask.iter().all(|&word| word == 0);
        (!is_zero).then(|| *firsts.entry(start.min(negated)).or_insert(index))
    };
    wires.iter().enumerate().map(number).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_are_compared_without_their_sign_or_body() {
        let wire = |mask: i32, body: u32| [vec![mask.cast_unsigned(); 16], vec![body]].concat();
        let wires = [wire(5, 0), wire(0, 7), wire(6, 0), wire(5, 1), wire(-6, 0)];
        assert_eq!(number_masks(&wires), [Some(0), None, Some(2), Some(0), Some(2)]);
    }
}
