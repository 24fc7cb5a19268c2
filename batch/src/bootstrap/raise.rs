//! ModRaise, the switch back from the sparse secret and CoeffsToSlots' first matrix, in one step.
//!
//! A raised mask is below q0, so it is its own only digit. For each diagonal `d` and its rotation
//! `σ`, the key encrypts `−d · σ(sparse)`, and `σ(mask) · key + d · σ(body)` is that diagonal's
//! term. Their sum is divided by one special prime, so the matrix costs no level.

use std::iter::zip;

use rayon::prelude::*;
use veilhash_keys::Error;
use veilhash_keys::batch::{BatchKey, Chain, KeyName, TOP_LEVEL};
use veilhash_ring::{Automorphism, Limb, Line, MAX_TERMS, NEAR, Poly, Prime, Sum, Table};
use veilhash_ring::{Vectors, prefetch, vectorize};

use crate::ckks::{Ciphertext, SwitchingKey};

pub struct Raise {
    chain: &'static Chain,
    to_sparse: SwitchingKey,
    rotations: Vec<Automorphism>,
    /// For each rotation: the key's mask, its body, and the diagonal.
    rows: Table,
}

impl Raise {
    pub fn new(key: &BatchKey) -> Result<Self, Error> {
        let chain = key.chain;
        let parameters = chain.parameters();
        let layers = &parameters.raise_layers;
        let rotation = |k| Automorphism::rotation(k << layers.start, parameters.degree);
        let rows = Ciphertext::from_pairs(chain, key.rows(KeyName::Raise)?);
        let columns = zip(rows, chain.raise_diagonals())
            .flat_map(|(row, diagonal)| [row.mask, row.body, diagonal]);
        Ok(Self {
            chain,
            to_sparse: SwitchingKey::load(key, KeyName::ToSparse)?,
            rotations: parameters.diagonal_indices(layers).map(rotation).collect(),
            rows: Table::new(&columns.collect::<Vec<_>>()),
        })
    }

    /// From level 0 to the top.
    pub fn apply(&self, inputs: &[Ciphertext]) -> Vec<Ciphertext> {
        let extended = self.rows.basis();
        let lift = |poly: &Poly| poly.lift(self.chain.basis(0), extended);
        let raised = inputs.par_iter().map(|input| self.to_sparse.switch(input).map(lift));
        let raised: Vec<Ciphertext> = raised.collect();
        let polys = Poly::build_many(extended, |prime| {
            let inputs: Vec<_> = raised.iter().map(|input| input.limbs_or_zero(prime)).collect();
            let mut outputs: Vec<Limb> =
                (0..2 * inputs.len()).map(|_| prime.stale_limb()).collect();
            vectorize!(prime.instruction_set, |simd| {
                self.sum_limbs(simd, prime, &inputs, &mut outputs);
            });
            outputs
        });
        let sums = Ciphertext::from_pairs(self.chain, polys);
        sums.into_par_iter().map(|sum| sum.to_level(TOP_LEVEL, 1)).collect()
    }

    /// The bytes that its keys and diagonals take in memory.
    pub fn size(&self) -> usize {
        self.to_sparse.size() + self.rows.size()
    }

    /// The sum over the diagonals, modulo one prime. Each row is read once for all the inputs.
    #[inline(always)]
    fn sum_limbs<S: Vectors>(
        &self,
        simd: S,
        prime: &Prime,
        inputs: &[[&[Line]; 2]],
        outputs: &mut [Limb],
    ) {
        let table = self.rows.rows(prime);
        let modulus = prime.modulus(simd);
        for i in 0..prime.lines() {
            let rows = table.get(i).as_chunks::<3>().0;
            let turns = zip(inputs, outputs.as_chunks_mut::<2>().0).enumerate();
            for (turn, (&[mask, body], output)) in turns {
                prefetch(mask, i + NEAR);
                prefetch(body, i + NEAR);
                let mut totals = [modulus.splat(0.0); 2];
                for (rotations, rows) in
                    zip(self.rotations.chunks(MAX_TERMS), rows.chunks(MAX_TERMS))
                {
                    let mut sums = [Sum::zero(simd); 3];
                    for (rotation, row @ [key_mask, key_body, diagonal]) in zip(rotations, rows) {
                        table.prefetch_after(row, turn, inputs.len());
                        let source = rotation.source(i);
                        let mask = source.read(simd, mask);
                        sums[0].add_product(mask, modulus.load(key_mask));
                        sums[1].add_product(mask, modulus.load(key_body));
                        sums[2].add_product(source.read(simd, body), modulus.load(diagonal));
                    }
                    totals[0] = totals[0] + sums[0].centred(modulus);
                    totals[1] = totals[1] + sums[1].centred(modulus) + sums[2].centred(modulus);
                }
                for (limb, total) in zip(output, totals) {
                    prefetch(limb, i + NEAR);
                    limb[i] = modulus.reduce(total).line();
                }
            }
        }
    }
}
