//! Which switching keys a batch key holds, and the shape of each.

use std::collections::BTreeSet;

use veilhash_circuit::keccak::ROTATIONS;
use veilhash_ring::{Automorphism, Basis, Poly, log_modulus};

use super::{BIT_LEVEL, BatchParameters, Chain, Decomposition, LANES, PARITY_LEVEL, SUM_LEVEL};
use crate::Parameters;

/// One key of a batch key. They stand in its file in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum KeyName {
    /// From the dense secret to the sparse one, at level 0.
    ToSparse,
    /// From the sparse secret back to the dense one: a row for each of ModRaise's diagonals.
    Raise,
    /// For a product at a level.
    Relinearisation(usize),
    /// At [`PARITY_LEVEL`].
    Conjugation,
    /// Brings slot `j + steps` to slot `j`.
    Rotation {
        /// The one level at which it works.
        level: usize,
        /// Below the number of slots.
        steps: usize,
    },
    /// Packs LWE ciphertexts into GLWE ciphertexts under the wire key.
    Packing(PackingKey),
    /// From one polynomial of the wire key to the dense secret, at level 0.
    Entry(usize),
    /// From the dense secret to the wire key.
    Exit,
}

/// The secret that ciphertexts are packed from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PackingKey {
    /// The wire key itself.
    Wire,
    /// The secret of a `tfhe-rs` key's public key, filled up with zeros to the wire key's length.
    List,
}

/// The ciphertexts that make up one key.
#[derive(Clone, Debug)]
pub struct RowShape {
    /// The primes of each polynomial, which also give its degree.
    pub basis: Basis,
    /// How many ciphertexts there are.
    pub rows: usize,
    /// The polynomials in the secret, and so in each mask.
    pub rank: usize,
}

impl RowShape {
    /// The bytes of one row in the file, which holds only its body.
    pub fn row_bytes(&self) -> usize {
        Poly::packed_size(&self.basis)
    }

    /// The bytes of all rows.
    pub fn bytes(&self) -> usize {
        self.rows * self.row_bytes()
    }
}

impl KeyName {
    /// Every key of a batch key, in the order of its file, with its shape.
    pub fn all(parameters: &Parameters, chain: &Chain) -> Vec<(Self, RowShape)> {
        let relinearisations = (SUM_LEVEL + 1..=PARITY_LEVEL).map(Self::Relinearisation);
        let mut names = BTreeSet::from([Self::ToSparse, Self::Raise, Self::Conjugation]);
        names.extend(relinearisations.chain(parameters.batch.rotations()));
        let shapes = names.into_iter().map(|name| (name, name.shape(chain)));
        shapes.chain(super::bridge::keys(parameters, chain)).collect()
    }

    /// The digits and special primes of a hybrid switching key. `None` for any other key.
    pub fn decomposition(self, chain: &Chain) -> Option<Decomposition> {
        let (level, spare_bits) = match self {
            Self::Raise | Self::Packing(_) | Self::Exit => return None,
            Self::ToSparse | Self::Entry(_) => (0, 0.0),
            Self::Conjugation => (PARITY_LEVEL, 0.0),
            Self::Rotation { level, .. } => (level, 0.0),
            // Rescaling divides this key's noise, after a factor of 2 at the most.
            Self::Relinearisation(level) => {
                (level, log_modulus(chain.basis(level)) - log_modulus(chain.basis(level - 1)) - 1.0)
            }
        };
        Some(Decomposition::new(chain, level, spare_bits))
    }

    /// What a rotation's or the conjugation's key undoes on the secret. `None` for any other key.
    pub fn automorphism(self, chain: &Chain) -> Option<Automorphism> {
        let degree = chain.parameters().degree;
        match self {
            Self::Conjugation => Some(Automorphism::conjugation(degree)),
            Self::Rotation { steps, .. } => Some(Automorphism::rotation(steps as isize, degree)),
            _ => None,
        }
    }

    /// For a key under one of the CKKS secrets.
    pub(super) fn shape(self, chain: &Chain) -> RowShape {
        let parameters = chain.parameters();
        let (basis, rows) = match self.decomposition(chain) {
            Some(Decomposition { extended, digits, .. }) => (extended, digits.len()),
            None => {
                (chain.raise_basis(), parameters.diagonal_indices(&parameters.raise_layers).len())
            }
        };
        RowShape { basis, rows, rank: 1 }
    }
}

impl BatchParameters {
    /// The key for a rotation by any number of steps. `None` if that moves nothing.
    pub fn rotation(&self, steps: isize, level: usize) -> Option<KeyName> {
        let steps = steps.rem_euclid(self.slots() as isize) as usize;
        (steps != 0).then_some(KeyName::Rotation { level, steps })
    }

    /// The lane that π moves to `lane`, and how far ρ rotates it.
    pub fn rho_pi_source(lane: usize) -> (usize, usize) {
        let (x, y) = ((lane % 5 + 3 * (lane / 5)) % 5, lane % 5);
        (x + 5 * y, ROTATIONS[y][x])
    }

    /// With [`Self::few_rows`], the one rotation that does ρ and packs the lane into its place.
    pub fn packing_rotation(&self, lane: usize) -> isize {
        self.lane_rotation(Self::rho_pi_source(lane).1) - (lane * self.few_rows()) as isize
    }

    /// Every rotation that the engine makes.
    fn rotations(&self) -> impl Iterator<Item = KeyName> {
        let mut rotations = Vec::new();
        for (level, matrix) in self.matrices() {
            let giants = self.diagonal_indices(&matrix.layers).step_by(matrix.baby_steps);
            let strides = (0..matrix.baby_steps as isize).chain(giants);
            rotations.extend(strides.map(|k| (k << matrix.layers.start, level)));
        }
        // Lanes are packed and unpacked by powers of two.
        let few = self.few_rows() as isize;
        for bit in few.max(1).ilog2()..self.rows_per_group().ilog2() {
            rotations.extend([(-1 << bit, SUM_LEVEL), (1 << bit, BIT_LEVEL)]);
        }
        // ρ follows either χ, and θ's rotation is among its own.
        for lane in 0..LANES {
            let rho = self.lane_rotation(Self::rho_pi_source(lane).1);
            rotations.extend([(rho, BIT_LEVEL - 1), (rho, SUM_LEVEL)]);
            rotations.push((self.packing_rotation(lane), SUM_LEVEL));
        }
        // Few rows take their first χ five planes at once, and then the planes part.
        rotations.extend((1..5).map(|y| (5 * y * few, BIT_LEVEL - 1)));
        rotations.into_iter().filter_map(|(steps, level)| self.rotation(steps, level))
    }
}
