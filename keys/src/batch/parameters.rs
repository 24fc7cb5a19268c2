//! What a parameter set of the batch engine is, and what each level is for.

use std::ops::Range;

use veilhash_circuit::keccak::LANE_BITS;

/// The lanes of a Keccak state. Lane `(x, y)` has index `x + 5y`.
pub const LANES: usize = 25;

/// Where SlotsToCoeffs starts.
pub const PACKED_LEVEL: usize = 3;
/// Where two rounds leave the lanes.
pub const SUM_LEVEL: usize = 4;
/// Where a bootstrap leaves the lanes.
pub const BIT_LEVEL: usize = 6;
/// Where CoeffsToSlots ends.
pub const PARITY_LEVEL: usize = 16;
/// Where ModRaise, with CoeffsToSlots' first matrix, leaves a ciphertext.
pub const TOP_LEVEL: usize = 19;

/// The shape of a batch key. Its primes and its file follow from these, so a released set never
/// changes.
#[derive(Clone, Debug, PartialEq)]
pub struct BatchParameters {
    /// `N`: the coefficients of a polynomial. A ciphertext has half as many slots.
    pub degree: usize,
    /// From level 0 up: about log₂ of the scale of a ciphertext, and of what it is multiplied by
    /// there. The moduli follow from these.
    pub log_scales: [(f64, f64); TOP_LEVEL + 1],
    /// The most bits that a key's modulus may have.
    pub max_log_pq: f64,
    /// The bits of the one special prime of level 0, where a key is under the sparse secret.
    pub level_zero_special_bits: f64,
    /// SlotsToCoeffs' matrices, in the order of use.
    pub slots_to_coeffs: [MatrixShape; PACKED_LEVEL],
    /// The FFT's layers in CoeffsToSlots' first matrix, which is part of ModRaise.
    pub raise_layers: Range<usize>,
    /// CoeffsToSlots' other matrices, in the order of use.
    pub coeffs_to_slots: [MatrixShape; TOP_LEVEL - PARITY_LEVEL],
    /// The non-zero coefficients of the secret under which the modulus is raised. At most 32.
    pub sparse_weight: usize,
    /// The deviation of the discrete Gaussian errors in every key.
    pub noise_deviation: f64,
    /// The dense secret is drawn again if some `|s(ζ)|²` is above this many times its expectation.
    pub secret_cap: f64,
    /// The same for each error polynomial of the full degree.
    pub error_cap: f64,
    /// The memory that a loaded key and one group at work take together.
    pub worker_bytes: u64,
}

/// Some layers of the encoding's FFT, as one matrix.
#[derive(Clone, Debug, PartialEq)]
pub struct MatrixShape {
    /// Layer `l` mixes the slots whose indices differ in bit `l` alone.
    pub layers: Range<usize>,
    /// The diagonals that share a giant step. A power of two, and at most 16.
    pub baby_steps: usize,
}

impl BatchParameters {
    /// The complex values in a ciphertext.
    pub fn slots(&self) -> usize {
        self.degree / 2
    }

    /// How many Keccak states are computed on at once: a lane's bit `z` of row `r` is in slot
    /// `z · rows_per_group + r`.
    pub fn rows_per_group(&self) -> usize {
        self.slots() / LANE_BITS
    }

    /// The most rows whose whole states fit the real half of one ciphertext. It may be 0.
    pub fn few_rows(&self) -> usize {
        few_rows(self.rows_per_group())
    }

    /// The memory that a loaded key and one group at work take together.
    pub fn worker_bytes(&self) -> u64 {
        self.worker_bytes
    }

    /// The rotation that moves bit `z` of a lane to `z + by`.
    pub fn lane_rotation(&self, by: usize) -> isize {
        -((by * self.rows_per_group()) as isize)
    }

    /// Every matrix but the one in ModRaise, with the level of its input.
    pub fn matrices(&self) -> impl Iterator<Item = (usize, &MatrixShape)> {
        let to_slots = (0..=TOP_LEVEL).rev().zip(&self.coeffs_to_slots);
        to_slots.chain((0..=PACKED_LEVEL).rev().zip(&self.slots_to_coeffs))
    }

    /// The diagonals of a matrix of these layers, in strides of `2^layers.start` slots.
    ///
    /// There is a power of two of them, so the first is there although it is zero. In the last
    /// layers, rotations wrap around and half as many are enough.
    pub fn diagonal_indices(&self, layers: &Range<usize>) -> Range<isize> {
        let radix = 1 << layers.len();
        if 1 << layers.end == self.slots() { 0..radix } else { -radix..radix }
    }
}

pub(super) fn few_rows(rows_per_group: usize) -> usize {
    rows_per_group / LANES.next_power_of_two()
}
