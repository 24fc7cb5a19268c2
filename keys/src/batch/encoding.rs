//! The FFT between slots and coefficients.
//!
//! Slot `j` is the polynomial's value at `ζ^(5^j)`, for `ζ = exp(πi / degree)`. Coefficients `k` and
//! `k + slots` make one complex input of the FFT, which stands at the bit reversal of `k`.

use std::f64::consts::TAU;
use std::iter::successors;

use num_complex::Complex64;
use veilhash_ring::{Poly, Prime, bit_reverse};

/// The FFT of one degree. It gives the same bits on every platform.
pub struct Encoder {
    /// By layer.
    twiddles: Vec<Vec<Complex64>>,
}

impl Encoder {
    pub(super) fn new(degree: usize) -> Self {
        let layer = |layer: u32| {
            let order = 8usize << layer;
            let powers = successors(Some(1usize), |power| Some(power * 5 % order)).take(1 << layer);
            let angles = powers.map(|k| TAU * k as f64 / order as f64);
            angles.map(|angle| Complex64::new(libm::cos(angle), libm::sin(angle))).collect()
        };
        Self { twiddles: (0..(degree / 2).ilog2()).map(layer).collect() }
    }

    /// The complex values in a polynomial.
    pub fn slots(&self) -> usize {
        1 << self.twiddles.len()
    }

    /// The polynomial that has these slots, times `scale` and rounded.
    pub fn encode(&self, mut slots: Vec<Complex64>, scale: f64, basis: &[&'static Prime]) -> Poly {
        let count = self.slots();
        assert_eq!(slots.len(), count);
        (0..self.twiddles.len()).rev().for_each(|layer| self.undo_butterflies(&mut slots, layer));
        let mut coefficients = vec![0; 2 * count];
        for (position, value) in slots.iter().enumerate() {
            let k = bit_reverse(position, count);
            coefficients[k] = (value.re * scale).round() as i64;
            coefficients[k + count] = (value.im * scale).round() as i64;
        }
        Poly::from_coefficients(&coefficients, basis)
    }

    /// [`Self::encode`], from a real value for each slot's index.
    pub fn encode_real(
        &self,
        slot: impl FnMut(usize) -> f64,
        scale: f64,
        basis: &[&'static Prime],
    ) -> Poly {
        self.encode((0..self.slots()).map(slot).map(Complex64::from).collect(), scale, basis)
    }

    /// The slots of a polynomial, divided by `scale`.
    pub fn decode(&self, coefficients: &[i64], scale: f64) -> Vec<Complex64> {
        let count = self.slots();
        let pair = |k| Complex64::new(coefficients[k] as f64, coefficients[k + count] as f64);
        let mut slots: Vec<_> = (0..count).map(|j| pair(bit_reverse(j, count)) / scale).collect();
        (0..self.twiddles.len()).for_each(|layer| self.butterflies(&mut slots, layer));
        slots
    }

    /// One layer of the FFT: it mixes the positions that differ in bit `layer` alone.
    pub(super) fn butterflies(&self, values: &mut [Complex64], layer: usize) {
        self.map_pairs(values, layer, |a, b, twiddle| (a + b * twiddle, a - b * twiddle));
    }

    pub(super) fn undo_butterflies(&self, values: &mut [Complex64], layer: usize) {
        self.map_pairs(values, layer, |a, b, twiddle| {
            ((a + b) / 2.0, (a - b) * twiddle.conj() / 2.0)
        });
    }

    fn map_pairs(
        &self,
        values: &mut [Complex64],
        layer: usize,
        map: impl Fn(Complex64, Complex64, Complex64) -> (Complex64, Complex64),
    ) {
        for block in values.chunks_mut(2 << layer) {
            let (low, high) = block.split_at_mut(1 << layer);
            for ((a, b), &twiddle) in low.iter_mut().zip(high).zip(&self.twiddles[layer]) {
                (*a, *b) = map(*a, *b, twiddle);
            }
        }
    }
}
