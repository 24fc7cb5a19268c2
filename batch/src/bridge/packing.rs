//! Packs wires into the coefficients of GLWE ciphertexts under the wire key.
//!
//! Read word `i` of all the wires' masks as a polynomial `a_i`. The wires' phases are then the
//! coefficients of `body − Σ a_i · s_i`, which is linear in the key's bits `s_i`. A packing key
//! has a row for each bit, of the wire key itself or of the list key.

use rayon::prelude::*;
use veilhash_keys::batch::{PACKING_BITS, PackingKey};
use veilhash_keys::packed::Glwe;
use veilhash_ring::{MAX_TERMS, Poly, vectorize};

use super::Bridge;
use super::gadget::{Products, top_digit};
use crate::sum::Sum;

/// The most ciphertexts that share one pass over the key, which is larger than the caches.
const SHARING: usize = 4;

/// The mask words that are transposed together: one cache line of each wire.
const BAND: usize = 16;
const _: () = assert!(BAND <= MAX_TERMS);

impl Bridge {
    /// Packs wires one after another. The last ciphertext is filled up with zeros.
    pub fn pack(&self, wires: &[&Sum]) -> Vec<Glwe> {
        self.pack_from(PackingKey::Wire, wires)
    }

    /// As [`Self::pack`], for ciphertexts under either key.
    pub fn pack_from(&self, key: PackingKey, wires: &[&Sum]) -> Vec<Glwe> {
        let rows = match key {
            PackingKey::Wire => &self.key.packing,
            PackingKey::List => &self.key.list_packing,
        };
        let size = self.parameters.polynomial_size.0;
        let per_thread = wires.len().div_ceil(size * rayon::current_num_threads());
        let passes = wires.par_chunks(per_thread.clamp(1, SHARING) * size).with_max_len(1);
        passes
            .map_init(Vec::new, |scratch, wires| self.pack_some(rows, wires, scratch))
            .flatten()
            .collect()
    }

    fn pack_some(&self, key: &[Vec<Poly>], wires: &[&Sum], scratch: &mut Vec<u32>) -> Vec<Glwe> {
        let size = self.parameters.polynomial_size.0;
        let prime = self.key.small_prime;
        let wire_words = key.len() + 1;
        scratch.resize(wires.len() * wire_words, 0);
        vectorize!(prime.instruction_set, |_simd| {
            for (sum, wire) in wires.iter().zip(scratch.chunks_mut(wire_words)) {
                sum.evaluate(wire);
            }
        });

        let lists: Vec<&[u32]> = scratch.chunks(size * wire_words).collect();
        let has_mask: Vec<bool> =
            wires.chunks(size).map(|wires| !wires.iter().all(|sum| sum.is_public())).collect();
        let polynomials = self.parameters.glwe_dimension.0 + 1;
        let mut products: Vec<_> =
            lists.iter().map(|_| Products::new(prime, polynomials)).collect();
        // The columns are padded, so that one wire's digits do not all want the same cache set.
        let stride = size + 8;
        let mut columns = vec![0; BAND * stride];
        for (band, rows) in key.chunks(BAND).enumerate() {
            for at in (0..lists.len()).filter(|&at| has_mask[at]) {
                if lists[at].len() < size * wire_words {
                    columns.fill(0);
                }
                for (place, wire) in lists[at].chunks(wire_words).enumerate() {
                    for (column, &word) in wire[band * BAND..][..BAND].iter().enumerate() {
                        columns[column * stride + place] = top_digit(word, PACKING_BITS).into();
                    }
                }
                let digits: Vec<Poly> = (columns.chunks(stride))
                    .map(|column| Poly::from_coefficients(&column[..size], &[prime]))
                    .collect();
                products[at].add(&digits, rows);
            }
        }
        let bodies =
            lists.iter().map(|list| list.chunks(wire_words).map(|wire| wire[wire_words - 1]));
        products.into_iter().zip(bodies).map(|(products, body)| products.taken_from(body)).collect()
    }
}
