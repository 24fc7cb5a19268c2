//! What a wire holds: an LWE ciphertext modulo 2³², under the first slot's GLWE key.

use rayon::prelude::*;
use tfhe::core_crypto::prelude::{
    CiphertextModulus, GlweCiphertext, LweCiphertext, MonomialDegree,
    extract_lwe_sample_from_glwe_ciphertext,
};
use veilhash_circuit::{Algebra, Torus};

use crate::{Error, Parameters};

/// An LWE ciphertext: a mask of `k·N` words, then a body.
pub type Wire = Vec<u32>;

/// The operations on wires that need no key: sums, and conversion to and from bytes.
#[derive(Clone, Copy, Debug)]
pub struct Wires {
    words: usize,
}

impl Wires {
    /// The operations for wires under keys of this parameter set.
    pub fn new(parameters: &Parameters) -> Self {
        Self { words: parameters.wire_dimension().0 + 1 }
    }

    /// The bytes that `count` wires take.
    pub fn byte_length(self, count: usize) -> usize {
        count * self.words * size_of::<u32>()
    }

    /// Writes wires as little-endian words, one after another.
    pub fn encode<'a>(self, wires: impl IntoIterator<Item = &'a Wire, IntoIter: Clone>) -> Vec<u8> {
        let wires = wires.into_iter();
        let mut words = Vec::with_capacity(self.words * wires.clone().count());
        wires.for_each(|wire| append(&mut words, wire));
        words.into_flattened()
    }

    /// Reads what [`Self::encode`] wrote, and refuses any other number of wires than `count`.
    pub fn decode(self, bytes: &[u8], count: usize) -> Result<Vec<Wire>, Error> {
        let expected = self.byte_length(count);
        if bytes.len() != expected {
            return Err(Error::WrongSize { what: "state", expected, actual: bytes.len() });
        }
        let wires = bytes.as_chunks().0.chunks(self.words);
        Ok(wires.map(|wire| wire.iter().copied().map(u32::from_le_bytes).collect()).collect())
    }

    /// [`Algebra::sum`] on wires that are [encoded](Self::encode) one by one.
    pub fn sum_encoded(self, constant: Torus, terms: &[(i32, &[u8])]) -> Vec<u8> {
        let mut sum = vec![[0; size_of::<u32>()]; self.words];
        sum[self.words - 1] = constant.0.to_le_bytes();
        pulp::Arch::new().dispatch(|| {
            for &(factor, wire) in terms {
                for (sum, &word) in sum.iter_mut().zip(wire.as_chunks().0) {
                    let term = u32::from_le_bytes(word).wrapping_mul(factor.cast_unsigned());
                    *sum = u32::from_le_bytes(*sum).wrapping_add(term).to_le_bytes();
                }
            }
        });
        sum.into_flattened()
    }

    /// A wire that holds a public point, with no mask and no noise.
    pub(crate) fn trivial(self, point: Torus) -> Wire {
        let mut wire = vec![0; self.words];
        wire[self.words - 1] = point.0;
        wire
    }
}

impl Algebra for Wires {
    type Value = Wire;

    fn sum<'a>(&self, constant: Torus, terms: impl Iterator<Item = (i32, &'a Wire)>) -> Wire {
        let mut sum = self.trivial(constant);
        pulp::Arch::new().dispatch(|| {
            for (factor, wire) in terms {
                for (sum, word) in sum.iter_mut().zip(wire) {
                    *sum = sum.wrapping_add(word.wrapping_mul(factor.cast_unsigned()));
                }
            }
        });
        sum
    }

    fn map<T: Sync, U: Send>(&self, items: &[T], work: impl Fn(&T) -> U + Sync + Send) -> Vec<U> {
        items.par_iter().map(work).collect()
    }
}

fn append(encoded: &mut Vec<[u8; 4]>, wire: &[u32]) {
    encoded.extend(wire.iter().map(|word| word.to_le_bytes()));
}

/// One coefficient of a GLWE ciphertext, as a wire.
pub fn extract(parameters: &Parameters, glwe: &[u32], coefficient: usize) -> Wire {
    let native = CiphertextModulus::new_native();
    let mut wire = LweCiphertext::new(0, parameters.wire_dimension().to_lwe_size(), native);
    let glwe = GlweCiphertext::from_container(glwe, parameters.polynomial_size, native);
    extract_lwe_sample_from_glwe_ciphertext(&glwe, &mut wire, MonomialDegree(coefficient));
    let wire = wire.into_container();
    if !parameters.is_folded {
        return wire;
    }
    // A folded key's coefficients go back to their places in the ring.
    let k = parameters.glwe_dimension.0;
    let size = parameters.polynomial_size.0;
    (0..k * size).map(|at| wire[at % k * size + at / k]).chain([wire[k * size]]).collect()
}

/// Rounds a point of the torus from 64 bits to 32.
pub fn narrow(word: u64) -> u32 {
    (word.wrapping_add(1 << 31) >> 32) as u32
}

/// Extends a point of the torus from 32 bits to 64.
pub fn widen(word: u32) -> u64 {
    u64::from(word) << 32
}
