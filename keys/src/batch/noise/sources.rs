//! The noise that each operation adds, in the worst slot of the worst key that can be made.

use std::ops::Range;

use libm::exp2;
use veilhash_ring::log_modulus;

use crate::batch::{
    BatchParameters, Chain, KeyName, LANES, PACKED_LEVEL, PARITY_LEVEL, SUM_LEVEL, TOP_LEVEL,
};

/// The variance of a number that is uniform in `[−1/2, 1/2]`, such as the error of a rounding.
const UNIFORM: f64 = 1.0 / 12.0;

pub struct Sources {
    chain: &'static Chain,
    /// By level: the power that the key's errors add to a rotation or a conjugation.
    automorphism_keys: Vec<f64>,
}

impl Sources {
    pub fn new(chain: &'static Chain) -> Self {
        let mut sources = Self { chain, automorphism_keys: Vec::new() };
        // All such keys of one level have the same digits.
        let key = |level| sources.key(KeyName::Rotation { level, steps: 1 }, level);
        sources.automorphism_keys = (0..=TOP_LEVEL).map(key).collect();
        sources
    }

    /// The power of the rounding that leaves a ciphertext at `level`. The mask's is multiplied by
    /// the secret.
    pub fn rounding(&self, level: usize) -> f64 {
        let degree = self.parameters().degree as f64;
        let secret = self.parameters().secret_cap * degree * 2.0 / 3.0;
        degree * UNIFORM * (1.0 + secret) / self.chain.scale(level).powi(2)
    }

    /// The power that `factor · a · b` adds, where `level` is that of the result.
    pub fn product(&self, level: usize, factor: f64) -> f64 {
        let above = level + 1;
        // The key's errors join a product, whose scale is squared.
        let key = self.key(KeyName::Relinearisation(above), above);
        self.rounding(level) + key * (factor / self.chain.scale(above)).powi(2)
    }

    /// The power that a rotation or a conjugation adds.
    pub fn automorphism(&self, level: usize) -> f64 {
        self.rounding(level) + self.automorphism_keys[level]
    }

    /// The variance, on the torus, that a key switch at level 0 adds to a coefficient.
    pub fn level_zero_switch(&self) -> f64 {
        // Each slot's power is spread over all coefficients, and the scale is half of the torus.
        self.automorphism(0) / self.parameters().degree as f64 / 4.0
    }

    /// Twice the variance that ModRaise and CoeffsToSlots add to `x`, for a haversine's `factor`.
    pub fn coeffs_to_slots(&self, factor: f64) -> f64 {
        let (chain, parameters) = (self.chain, self.parameters());
        // `x` is a body and the mask's coefficients that meet the sparse secret. A slot holds two
        // of them, halved.
        let x = (parameters.sparse_weight + 1) as f64 * UNIFORM;
        let values = 2.0 * x * (factor / 2.0).powi(2);
        // Each layer that follows averages two slots.
        let averaged = |power: f64, layers: usize| power / exp2(layers as f64);
        let diagonals = |layers: &Range<usize>, scale: f64| {
            let (count, power) = self.diagonals(layers, scale);
            let input = values * exp2(layers.end as f64);
            averaged(input * power, layers.start) * worst_row(count << layers.start)
        };

        let raise = &parameters.raise_layers;
        let special = chain.special_primes(TOP_LEVEL)[0].value as f64;
        let rows = parameters.diagonal_indices(raise).len() as f64;
        let key = rows * self.digit(chain.q0().value as f64 / special, TOP_LEVEL);
        let mut power = diagonals(raise, chain.raise_scale());
        power += averaged(key + self.rounding(TOP_LEVEL), raise.start);
        for (level, matrix) in parameters.matrices().filter(|&(level, _)| level > PARITY_LEVEL) {
            let layers = &matrix.layers;
            power += averaged(self.automorphism_keys[level], layers.end);
            power += diagonals(layers, chain.plain_scale(level));
            power += averaged(self.rounding(level - 1), layers.start);
        }
        let with_conjugate = 4.0 * power + self.automorphism(PARITY_LEVEL);
        with_conjugate / factor.powi(2) + 2.0 * self.level_zero_switch()
    }

    /// The variance, on the torus, that packing and SlotsToCoeffs add to integers up to `largest`
    /// that they leave at `unit`.
    pub fn slots_to_coeffs(&self, largest: f64, unit: f64) -> f64 {
        let (chain, parameters) = (self.chain, self.parameters());
        // The mask repeats with each `z`. Where it should be 0, it lets the other lanes through.
        let mask = self.plaintext(parameters.rows_per_group(), chain.plain_scale(SUM_LEVEL));
        let leaked = LANES as f64 * largest.powi(2) * mask * worst_row(LANES / 2);
        let values = 2.0 * (2.0 * unit * largest).powi(2);
        // A coefficient is the mean of the slots that the layers so far have spread it over.
        let averaged = |power: f64, layers: usize| power / exp2(layers as f64);

        let mut power = 2.0 * leaked + self.rounding(PACKED_LEVEL);
        for (level, matrix) in parameters.matrices().filter(|&(level, _)| level <= PACKED_LEVEL) {
            let layers = &matrix.layers;
            let (count, diagonals) = self.diagonals(layers, chain.plain_scale(level));
            power += averaged(self.automorphism_keys[level], layers.start);
            power += averaged(values * diagonals, layers.len()) * worst_row(count << layers.len());
            power += averaged(self.rounding(level - 1), layers.end);
        }
        // A coefficient is the real or the imaginary part, at half of the torus.
        power / 2.0 / 4.0
    }

    /// How many diagonals a matrix has, and the power of their rounding errors together.
    fn diagonals(&self, layers: &Range<usize>, scale: f64) -> (usize, f64) {
        let count = self.parameters().diagonal_indices(layers).len();
        (count, count as f64 * self.plaintext(1 << layers.end, scale))
    }

    /// The power of the rounding of a plaintext whose slots repeat, which has two coefficients that
    /// are not zero for each slot of its period.
    fn plaintext(&self, period: usize, scale: f64) -> f64 {
        2.0 * period as f64 * UNIFORM / scale.powi(2)
    }

    /// The power that the errors in a hybrid switching key add, at the scale of `level`.
    fn key(&self, name: KeyName, level: usize) -> f64 {
        let decomposition = name.decomposition(self.chain).expect("the key is a hybrid one");
        let special = log_modulus(&decomposition.special);
        let ratios = decomposition.digits.iter().map(|digit| exp2(log_modulus(digit) - special));
        ratios.map(|ratio| self.digit(ratio, level)).sum()
    }

    /// The power of a uniform digit, `ratio` times as large as `P`, times one error of a key.
    fn digit(&self, ratio: f64, level: usize) -> f64 {
        let parameters = self.parameters();
        let degree = parameters.degree as f64;
        let error = parameters.error_cap * degree * parameters.noise_deviation.powi(2);
        degree * UNIFORM * error * (ratio / self.chain.scale(level)).powi(2)
    }

    fn parameters(&self) -> &BatchParameters {
        self.chain.parameters()
    }
}

/// How far the power of the worst row of a matrix's rounding errors is taken to be above the mean:
/// four deviations, for a row that sums the powers of so many complex errors.
fn worst_row(errors: usize) -> f64 {
    1.0 + 4.0 / (errors as f64).sqrt()
}
