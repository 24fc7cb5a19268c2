//! The diagonals of a few layers of the encoding's FFT.

use std::ops::Range;

use num_complex::Complex64;
use rayon::prelude::*;
use veilhash_ring::{Basis, Poly};

use super::{Chain, Haversine, TOP_LEVEL};

/// A matrix that mixes only slots that agree outside one digit of their index.
pub struct Diagonals {
    /// Diagonal `k` lies `k · stride` slots from the main one.
    pub stride: isize,
    /// Which diagonals there are.
    pub indices: Range<isize>,
    /// By the digit. Slots with one digit never meet, so one vector holds all their columns.
    columns: Vec<Vec<Complex64>>,
}

impl Diagonals {
    /// Layers of SlotsToCoeffs.
    pub fn forward(chain: &Chain, layers: &Range<usize>) -> Self {
        Self::new(chain, layers, |values| {
            layers.clone().for_each(|layer| chain.encoder().butterflies(values, layer));
        })
    }

    /// Layers of CoeffsToSlots.
    pub fn backward(chain: &Chain, layers: &Range<usize>) -> Self {
        Self::new(chain, layers, |values| {
            layers.clone().rev().for_each(|layer| chain.encoder().undo_butterflies(values, layer));
        })
    }

    fn new(chain: &Chain, layers: &Range<usize>, map: impl Fn(&mut [Complex64]) + Sync) -> Self {
        let parameters = chain.parameters();
        let radix = 1 << layers.len();
        let column = |digit| {
            let ones =
                (0..parameters.slots()).map(|slot| slot >> layers.start & (radix - 1) == digit);
            let mut values: Vec<Complex64> = ones.map(|one| f64::from(one).into()).collect();
            map(&mut values);
            values
        };
        Self {
            stride: 1 << layers.start,
            indices: parameters.diagonal_indices(layers),
            columns: (0..radix).into_par_iter().map(column).collect(),
        }
    }

    /// Diagonal `k`, rotated against a rotation by `later · stride` that will follow its product.
    pub fn get(&self, k: isize, later: isize) -> Vec<Complex64> {
        let radix = self.columns.len() as isize;
        let slots = self.columns[0].len() as isize;
        let wraps = self.indices.start == 0;
        let entry = |slot: isize| {
            let row = (slot - later * self.stride) & (slots - 1);
            let column = (row >> self.stride.ilog2() & (radix - 1)) + k;
            let column = if wraps { column & (radix - 1) } else { column };
            let inside = (0..radix).contains(&column);
            if inside { self.columns[column as usize][row as usize] } else { Complex64::ZERO }
        };
        (0..slots).map(entry).collect()
    }
}

impl Chain {
    /// The primes of ModRaise: those of the top level, and one that the result is divided by.
    pub fn raise_basis(&self) -> Basis {
        [self.basis(TOP_LEVEL), &self.special_primes(TOP_LEVEL)[..1]].concat()
    }

    /// The scale of ModRaise's diagonals. With it, a coefficient `q0 · x` enters the matrix as half
    /// of the haversine's `t`, as adding the conjugate will double it.
    pub fn raise_scale(&self) -> f64 {
        let special = self.special_primes(TOP_LEVEL)[0].value as f64;
        Haversine::new().factor / 2.0 * self.scale(TOP_LEVEL) * special / self.q0().value as f64
    }

    /// The diagonals of CoeffsToSlots' first matrix, which is part of ModRaise.
    pub fn raise_diagonals(&self) -> Vec<Poly> {
        let matrix = Diagonals::backward(self, &self.parameters().raise_layers);
        let (scale, basis) = (self.raise_scale(), self.raise_basis());
        let encode = |k| self.encoder().encode(matrix.get(k, 0), scale, &basis);
        matrix.indices.clone().into_par_iter().map(encode).collect()
    }
}
