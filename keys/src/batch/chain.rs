//! The primes and the one scale that belong to each level.
//!
//! A level's modulus need not divide the one above. It is made of primes that fill a word, which
//! all levels share, and one or two smaller ones of its own. So it has as few limbs as can hold it.

use std::sync::{Mutex, OnceLock, PoisonError};

use libm::{exp2, log2};
use veilhash_ring::{Basis, InstructionSet, PRIME_BITS, Prime, log_modulus, ntt_primes, without};

use super::noise::BatchNoise;
use super::{BatchParameters, Encoder};

/// NTT primes are scarce below this.
const LEAST_BITS: f64 = 25.0;

/// The coefficients in each polynomial of every set's wire key.
const WIRE_DEGREE: usize = 512;

/// The levels of a parameter set.
pub struct Chain {
    parameters: BatchParameters,
    levels: Vec<Level>,
    wire_prime: &'static Prime,
    encoder: OnceLock<Encoder>,
    pub(super) noise: OnceLock<BatchNoise>,
}

struct Level {
    basis: Basis,
    scale: f64,
    /// As many more primes as `max_log_pq` allows.
    special: Basis,
}

impl BatchParameters {
    /// The set's levels, on the widest instructions that this machine has. They are made once.
    pub fn chain(&self) -> &'static Chain {
        static CHAINS: Mutex<Vec<&'static Chain>> = Mutex::new(Vec::new());
        let mut chains = CHAINS.lock().unwrap_or_else(PoisonError::into_inner);
        chains.iter().copied().find(|chain| chain.parameters == *self).unwrap_or_else(|| {
            let chain = Chain::leak(self, InstructionSet::detect());
            chains.push(chain);
            chain
        })
    }
}

impl Chain {
    /// Makes a chain that lives as long as the program. [`BatchParameters::chain`] does so once.
    pub fn leak(parameters: &BatchParameters, instruction_set: InstructionSet) -> &'static Self {
        let &BatchParameters { degree, max_log_pq, .. } = parameters;
        let mut used = Vec::new();
        let mut new_prime = |bits| {
            let value = ntt_primes(bits, degree).find(|value| !used.contains(value));
            let value = value.expect("there are enough primes of each size");
            used.push(value);
            Prime::new(value, degree, instruction_set)
        };
        let full: Basis =
            (0..(max_log_pq / PRIME_BITS) as usize).map(|_| new_prime(PRIME_BITS)).collect();
        let mut levels: Vec<Level> = Vec::new();
        for (log_scale, log_plain) in parameters.log_scales {
            // A rescaled product has scale `scale · plain_scale · Q_below / Q`: exactly the one
            // below. Level 0 has scale `q0 / 2`, where only parity survives.
            let below = levels.last().map(|below| (log_modulus(&below.basis), log2(below.scale)));
            let bits =
                below.map_or(log_scale + 1.0, |(q, scale)| q + log_scale + log_plain - scale);
            let (count, rest) = ((bits / PRIME_BITS) as usize, bits % PRIME_BITS);
            let basis = if rest >= LEAST_BITS {
                [&full[..count], &[new_prime(rest)]].concat()
            } else {
                [&full[..count - 1], &[(rest + PRIME_BITS) / 2.0; 2].map(&mut new_prime)].concat()
            };
            let bits = log_modulus(&basis);
            let gap = log_scale - log_plain;
            let scale = exp2(below.map_or(bits - 1.0, |(q, scale)| (bits - q + scale + gap) / 2.0));

            let room = max_log_pq - bits;
            let mut special = without(&full, &basis)[..(room / PRIME_BITS) as usize].to_vec();
            if levels.is_empty() {
                // The sparse secret is safe only at a small modulus.
                special = vec![new_prime(parameters.level_zero_special_bits)];
            } else if room % PRIME_BITS >= LEAST_BITS && special.len() < basis.len() {
                special.push(new_prime(room % PRIME_BITS));
            }
            assert!(bits + log_modulus(&special) <= max_log_pq);
            levels.push(Level { basis, scale, special });
        }
        let wire_prime = Prime::new(full[0].value, WIRE_DEGREE, instruction_set);
        let parameters = parameters.clone();
        Box::leak(Box::new(Self {
            parameters,
            levels,
            wire_prime,
            encoder: OnceLock::new(),
            noise: OnceLock::new(),
        }))
    }

    /// The set that it follows from.
    pub fn parameters(&self) -> &BatchParameters {
        &self.parameters
    }

    /// The FFT between slots and coefficients.
    pub fn encoder(&self) -> &Encoder {
        self.encoder.get_or_init(|| Encoder::new(self.parameters.degree))
    }

    /// The primes of a ciphertext at `level`.
    pub fn basis(&self, level: usize) -> &[&'static Prime] {
        &self.levels[level].basis
    }

    /// The primes that a key at `level` may add. It takes as many of the first as it needs.
    pub fn special_primes(&self, level: usize) -> &[&'static Prime] {
        &self.levels[level].special
    }

    /// The primes of all levels, special ones included.
    pub fn every_prime(&self) -> Basis {
        let bases = self.levels.iter().flat_map(|level| [&level.basis, &level.special]);
        bases.fold(Vec::new(), |known, basis| [without(basis, &known), known].concat())
    }

    /// The level that has exactly these primes.
    pub fn level_of(&self, basis: &[&'static Prime]) -> Option<usize> {
        self.levels.iter().position(|level| level.basis == basis)
    }

    /// The one prime of level 0.
    pub fn q0(&self) -> &'static Prime {
        self.basis(0)[0]
    }

    /// The top level's first prime, in the ring of the wire key.
    pub fn wire_prime(&self) -> &'static Prime {
        self.wire_prime
    }

    /// The scale of every ciphertext at `level`.
    pub fn scale(&self, level: usize) -> f64 {
        self.levels[level].scale
    }

    /// The scale of a plaintext that multiplies a ciphertext at `level`.
    pub fn plain_scale(&self, level: usize) -> f64 {
        let (log_scale, log_plain) = self.parameters.log_scales[level];
        self.scale(level) * exp2(log_plain - log_scale)
    }
}
