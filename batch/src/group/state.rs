//! A group's state between two stages, as little-endian words: the coefficients of its ciphertexts
//! at level 0, and then its GLWE ciphertexts of squeezed bits.

use std::sync::{Arc, OnceLock};

use veilhash_keys::GroupPlan;
use veilhash_ring::Poly;

use super::Run;
use crate::ckks::Ciphertext;
use crate::{BatchEvaluator, Error, GroupCodec, Parts};

impl<'a> Run<'a> {
    /// A group whose first `done` stages have left `state`.
    pub fn resume(
        evaluator: &'a BatchEvaluator,
        plan: &'a GroupPlan,
        codec: &'a dyn GroupCodec,
        parts: &'a Parts,
        done: usize,
        state: &[u8],
    ) -> Result<Self, Error> {
        let last = plan.stages()[..done].last();
        let expected = last.map_or(0, |stage| stage.state_bytes);
        if state.len() != expected {
            let actual = state.len();
            return Err(veilhash_keys::Error::WrongSize { what: "state", expected, actual }.into());
        }
        let chain = evaluator.bootstrapper.chain();
        let q0 = chain.q0();
        let ciphertexts = last.map_or(0, |stage| stage.ciphertexts);
        let (states, kept) = state.as_chunks().0.split_at(2 * ciphertexts * q0.degree);
        let poly = |words: &[[u8; 4]]| {
            let values: Vec<i64> =
                words.iter().map(|&word| i32::from_le_bytes(word).into()).collect();
            Poly::from_coefficients(&values, &[q0])
        };
        let states = (states.chunks(2 * q0.degree).map(|words| words.split_at(q0.degree)))
            .map(|(mask, body)| Ciphertext { chain, mask: poly(mask), body: poly(body) })
            .collect();
        let kept = (kept.chunks(evaluator.parameters.glwe_words()))
            .map(|words| words.iter().copied().map(u32::from_le_bytes).collect())
            .collect();
        let messages = plan.rows().iter().map(|_| OnceLock::new()).collect();
        let kept = Arc::new(kept);
        Ok(Self { evaluator, plan, codec, parts, messages, states, kept, results: Vec::new() })
    }

    /// The state that [`Self::resume`] takes.
    pub fn state(&self) -> Vec<u8> {
        let polys = self.states.iter().flat_map(|state| [&state.mask, &state.body]);
        let states = (polys.flat_map(Poly::coefficients))
            .map(|value| i32::try_from(value).expect("level 0 has at most 32 bits").to_le_bytes());
        let kept = self.kept.iter().flatten().map(|word| word.to_le_bytes());
        states.chain(kept).collect::<Vec<_>>().into_flattened()
    }
}
