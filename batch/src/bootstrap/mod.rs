//! The bootstrap, in two halves: checkpoints are taken, and the bridge enters and leaves, between them.

mod matrix;
mod packing;
pub mod parity;
mod raise;
#[cfg(test)]
mod tests;

use rayon::prelude::*;
use veilhash_keys::Error;
use veilhash_keys::batch::{BIT_LEVEL, BatchKey, Chain, Haversine, Layout, PACKED_LEVEL};

use crate::ckks::{Ciphertext, Evaluator};
use matrix::Matrix;
use raise::Raise;

/// The most ciphertexts that share one pass over a matrix's keys.
const PASS: usize = 5;

/// SlotsToCoeffs and CoeffsToSlots are the encoding's FFT. Neither undoes its bit reversal, so slot
/// `j` pairs with coefficient `bit_reverse(j)`.
pub struct Bootstrapper {
    pub evaluator: Evaluator,
    slots_to_coeffs: Vec<Matrix>,
    raise: Raise,
    coeffs_to_slots: Vec<Matrix>,
    haversine: Haversine,
}

impl Bootstrapper {
    /// Expands the keys, and computes the matrices.
    pub fn new(key: &BatchKey) -> Result<Self, Error> {
        let matrices = key.chain.parameters().matrices();
        let matrices = matrices.map(|(level, shape)| Matrix::new(key, level, shape));
        let mut coeffs_to_slots = matrices.collect::<Result<Vec<_>, _>>()?;
        let slots_to_coeffs = coeffs_to_slots.split_off(coeffs_to_slots.len() - PACKED_LEVEL);
        Ok(Self {
            evaluator: Evaluator::new(key)?,
            slots_to_coeffs,
            raise: Raise::new(key)?,
            coeffs_to_slots,
            haversine: Haversine::new(),
        })
    }

    pub fn chain(&self) -> &'static Chain {
        self.evaluator.chain
    }

    /// The bytes that its keys and matrices take in memory.
    pub fn size(&self) -> usize {
        let matrices = self.coeffs_to_slots.iter().chain(&self.slots_to_coeffs);
        matrices.map(Matrix::size).sum::<usize>() + self.raise.size() + self.evaluator.size()
    }

    /// A lane of public bits, by `z` and row, as [`Self::to_bits`] would give it.
    pub fn public_lane(&self, bit: impl Fn(usize, usize) -> bool) -> Ciphertext {
        let chain = self.chain();
        let rows = chain.parameters().rows_per_group();
        let slot = |slot| f64::from(bit(slot / rows, slot % rows));
        let body =
            chain.encoder().encode_real(slot, chain.scale(BIT_LEVEL), chain.basis(BIT_LEVEL));
        Ciphertext::trivial(chain, body)
    }

    /// The first half: packed ciphertexts at level 0, with each integer in a coefficient at `unit`
    /// of the torus. At a unit of 1/2, only its parity is left. Rows past the layout's are dropped.
    pub fn to_coeffs(&self, lanes: &[Ciphertext], layout: Layout, unit: f64) -> Vec<Ciphertext> {
        assert_eq!(lanes.len(), layout.lanes);
        self.slots_to_coeffs(&self.pack(lanes, layout, 2.0 * unit))
    }

    /// The second half: from coefficients at 1/2 of the torus to lanes of clean bits.
    pub fn to_bits(&self, packed: &[Ciphertext], layout: Layout) -> Vec<Ciphertext> {
        self.unpack(self.to_parts(packed, layout), layout)
    }

    /// [`Self::to_bits`], short of unpacking.
    pub fn to_parts(&self, packed: &[Ciphertext], layout: Layout) -> Vec<Ciphertext> {
        assert_eq!(packed.len(), layout.ciphertexts());
        let mut parts = Vec::new();
        for pass in packed.chunks(PASS) {
            let mut angles = self.to_slots(pass);
            angles.truncate(layout.parts() - parts.len());
            parts.par_extend(angles.into_par_iter().with_max_len(1).map(|t| {
                let rough = parity::haversine(&self.evaluator, &self.haversine, &t);
                parity::clean(&self.evaluator, &rough)
            }));
        }
        parts
    }

    /// ModRaise and CoeffsToSlots: the two parts of each input, with the haversine's `t` in each slot.
    pub fn to_slots(&self, inputs: &[Ciphertext]) -> Vec<Ciphertext> {
        let parts = |slots: Ciphertext| {
            let conjugate = self.evaluator.conjugate(&slots);
            [slots.plus(&conjugate), conjugate.minus(&slots).times_i()]
        };
        let slots = transform(&self.coeffs_to_slots, self.raise.apply(inputs));
        slots.into_par_iter().with_max_len(1).flat_map_iter(parts).collect()
    }

    /// SlotsToCoeffs, from [`PACKED_LEVEL`].
    pub fn slots_to_coeffs(&self, packed: &[Ciphertext]) -> Vec<Ciphertext> {
        packed
            .chunks(PASS)
            .flat_map(|pass| transform(&self.slots_to_coeffs, pass.to_vec()))
            .collect()
    }
}

fn transform(matrices: &[Matrix], inputs: Vec<Ciphertext>) -> Vec<Ciphertext> {
    matrices.iter().fold(inputs, |vectors, matrix| matrix.apply(&vectors))
}
