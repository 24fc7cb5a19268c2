//! Wires that stay in the coefficients of GLWE ciphertexts until each is needed.

use std::sync::Arc;

use crate::wire::extract;
use crate::{Parameters, Wire};

/// A GLWE ciphertext modulo 2³² under the wire key: `k` polynomials of mask, then the body.
pub type Glwe = Vec<u32>;

/// Packs some wires into ciphertexts, given the index of the wire for each coefficient, or `None`
/// for a zero.
pub type Pack<'a> = &'a dyn Fn(&[Option<usize>]) -> Vec<Glwe>;

impl Parameters {
    /// The bytes that so many packed wires take in a file.
    pub(crate) fn packed_bytes(&self, wires: usize) -> usize {
        // Each ciphertext's words follow their number.
        let glwe_bytes = size_of::<u64>() + self.glwe_words() * size_of::<u32>();
        wires.div_ceil(self.polynomial_size.0) * glwe_bytes
    }

    /// The words of a [`Glwe`].
    pub fn glwe_words(&self) -> usize {
        self.wire_dimension().0 + self.polynomial_size.0
    }
}

/// Some consecutive wires of an encrypted part. A packed wire takes 20 bytes, and a loose one 8 KB.
///
/// Here a mask's words are in the order of the GLWE key, also if that key is folded.
pub enum WireList {
    /// Wire `i` is coefficient `i + skipped − first` of the ciphertexts, counted across them.
    Packed {
        /// The ciphertexts.
        glwes: Arc<Vec<Glwe>>,
        /// The index of the list's first wire.
        first: usize,
        /// How many coefficients come before that wire.
        skipped: usize,
        /// One past the last wire. Wires from here on hold zero.
        end: usize,
    },
    /// One LWE ciphertext for each wire.
    Loose {
        /// The ciphertexts.
        wires: Vec<Wire>,
        /// The index of the first.
        first: usize,
    },
}

impl WireList {
    /// The wires in all the coefficients of some ciphertexts.
    pub fn packed(parameters: &Parameters, glwes: impl Into<Arc<Vec<Glwe>>>) -> Self {
        let glwes = glwes.into();
        let end = glwes.len() * parameters.polynomial_size.0;
        Self::Packed { glwes, first: 0, skipped: 0, end }
    }

    /// Takes wires as they are in a circuit, of which the first has the index `first`.
    pub fn loose(parameters: &Parameters, mut wires: Vec<Wire>, first: usize) -> Self {
        if parameters.is_folded {
            let k = parameters.glwe_dimension.0;
            for wire in &mut wires {
                let (body, mask) = wire.split_last().expect("a wire has a body");
                let folded = (0..k).flat_map(|j| mask[j..].iter().step_by(k)).chain([body]);
                *wire = folded.copied().collect();
            }
        }
        Self::Loose { wires, first }
    }

    /// Takes ciphertexts under the list key, and fills their masks up to a wire's length.
    pub fn under_list_key(parameters: &Parameters, mut wires: Vec<Wire>) -> Self {
        for wire in &mut wires {
            let body = wire.pop().expect("a wire has a body");
            wire.resize(parameters.wire_dimension().0, 0);
            wire.push(body);
        }
        Self::Loose { wires, first: 0 }
    }

    /// Adds `factor` times the wire at `index` to `sum`.
    #[inline(always)]
    pub fn add_to(&self, sum: &mut [u32], factor: i32, index: usize) {
        match self {
            Self::Packed { end, .. } if index >= *end => {}
            Self::Packed { glwes, first, skipped, .. } => {
                let size = glwes[0].len() - (sum.len() - 1);
                let at = index + skipped - first;
                add_sample(sum, factor, &glwes[at / size], at % size);
            }
            Self::Loose { wires, first } => add_words(sum, factor, wires[index - first].iter()),
        }
    }
}

/// Adds `factor` times one coefficient of a GLWE ciphertext, as an LWE ciphertext, to `sum`.
#[inline(always)]
pub fn add_sample(sum: &mut [u32], factor: i32, glwe: &[u32], coefficient: usize) {
    let (sum_mask, sum_body) = sum.split_at_mut(sum.len() - 1);
    let (mask, body) = glwe.split_at(sum_mask.len());
    for (sum, polynomial) in sum_mask.chunks_mut(body.len()).zip(mask.chunks(body.len())) {
        let (direct, wrapped) = polynomial.split_at(coefficient + 1);
        let (sum_direct, sum_wrapped) = sum.split_at_mut(coefficient + 1);
        add_words(sum_direct, factor, direct.iter().rev());
        add_words(sum_wrapped, -factor, wrapped.iter().rev());
    }
    add_words(sum_body, factor, body[coefficient..].iter());
}

/// The wire at `index` of ciphertexts whose coefficients are counted across them.
pub fn unpack(parameters: &Parameters, glwes: &[Glwe], index: usize) -> Wire {
    let size = parameters.polynomial_size.0;
    extract(parameters, &glwes[index / size], index % size)
}

#[inline(always)]
fn add_words<'a>(sum: &mut [u32], factor: i32, words: impl Iterator<Item = &'a u32>) {
    for (sum, word) in sum.iter_mut().zip(words) {
        *sum = sum.wrapping_add(word.wrapping_mul(factor.cast_unsigned()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packed_and_loose_lists_give_the_same_wires() {
        for parameters in [Parameters::FAST, Parameters::TFHE_RS] {
            let word = |at: u32| at.wrapping_mul(0x9e37_79b9);
            let glwes: Vec<Glwe> =
                vec![(0..2560).map(word).collect(), (2560..5120).map(word).collect()];
            let wires = (3..1024).map(|at| unpack(&parameters, &glwes, at)).collect();
            let loose = WireList::loose(&parameters, wires, 10);
            let packed = WireList::Packed { glwes: glwes.into(), first: 10, skipped: 3, end: 1031 };
            for index in [10, 11, 518, 519, 1030] {
                let [mut one, mut other] = [(); 2].map(|()| vec![7; 2049]);
                loose.add_to(&mut one, -3, index);
                packed.add_to(&mut other, -3, index);
                assert_eq!(one, other);
            }
        }
    }
}
