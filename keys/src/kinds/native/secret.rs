//! Secrets, and what decrypting with them gives.

use std::fmt;

use tfhe::core_crypto::commons::math::random::Seeder;
use tfhe::core_crypto::prelude::{
    DefaultRandomGenerator, LweSecretKey, SecretRandomGenerator, generate_binary_lwe_secret_key,
};
use veilhash_circuit::Torus;
use zeroize::Zeroizing;

use super::seeded::SystemSeeder;
use crate::packed::add_sample;

/// A secret key's coefficients, each 0 or 1.
pub(super) type Secret = Zeroizing<Vec<u64>>;

/// What a ciphertext holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Plaintext {
    /// A message or a digest.
    Bytes(Vec<u8>),
    /// The outcome of a comparison.
    Boolean(bool),
}

impl fmt::Display for Plaintext {
    /// Writes `0x` and lower-case hex, or `true` or `false`.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bytes(bytes) => write!(formatter, "0x{}", hex::encode(bytes)),
            Self::Boolean(value) => write!(formatter, "{value}"),
        }
    }
}

/// What an LWE ciphertext holds, with its noise.
#[inline(always)]
pub(super) fn phase(mask: &[u32], body: u32, key: &[u64]) -> Torus {
    Torus(
        mask.iter()
            .zip(key)
            .fold(body, |phase, (word, &bit)| phase.wrapping_sub(word.wrapping_mul(bit as u32))),
    )
}

/// What the first `count` coefficients of a GLWE ciphertext hold, with their noise.
pub(super) fn glwe_phases(glwe: &[u32], count: usize, key: &[u64]) -> Vec<Torus> {
    let mut wire = vec![0; key.len() + 1];
    let mut phases = Vec::with_capacity(count);
    pulp::Arch::new().dispatch(
        #[inline(always)]
        || {
            for coefficient in 0..count {
                wire.fill(0);
                add_sample(&mut wire, 1, glwe, coefficient);
                phases.push(phase(&wire, wire[key.len()], key));
            }
        },
    );
    phases
}

/// A key whose first `secret` coefficients are uniform bits, and whose others are zero.
pub(super) fn random_key(length: usize, secret: usize) -> Secret {
    let mut key = Secret::new(vec![0; length]);
    let mut generator = SecretRandomGenerator::<DefaultRandomGenerator>::new(SystemSeeder.seed());
    generate_binary_lwe_secret_key(
        &mut LweSecretKey::from_container(&mut key[..secret]),
        &mut generator,
    );
    key
}
