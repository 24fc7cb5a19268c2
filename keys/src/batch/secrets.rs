//! The secrets that a batch key is made from. Nobody keeps them once it is made.

use veilhash_ring::Poly;
use zeroize::Zeroizing;

use super::random::{Coefficients, Stream, draw_capped};
use super::{BatchKeyInfo, Chain};
use crate::Parameters;

/// Everything that decides a batch key's bytes.
pub struct BatchSecrets {
    pub(super) parameters: &'static Parameters,
    pub(super) chain: &'static Chain,
    /// What the secrets, the errors and the masks' seed grow from.
    pub(super) entropy: Zeroizing<[u8; 32]>,
    /// The key that wires are under: `k` polynomials, one after another.
    pub wire: Coefficients,
    /// The secret of a `tfhe-rs` key's public key, if that has one of its own.
    pub list: Coefficients,
    /// The uniform ternary secret, which ciphertexts are under.
    pub dense_coefficients: Coefficients,
    /// The same, modulo every prime.
    pub dense: Poly,
    /// The secret under which the modulus is raised, modulo every prime.
    pub sparse: Poly,
}

impl BatchSecrets {
    /// Makes the file of a batch key, from secrets that the system's randomness gives, and wipes them.
    pub(crate) fn generate_file(
        parameters: &'static Parameters,
        info: &BatchKeyInfo,
        wire_key: &[u64],
        list_key: &[u64],
    ) -> Vec<u8> {
        let mut entropy = Zeroizing::new([0; 32]);
        getrandom::fill(&mut *entropy).expect("the system gives no randomness");
        let file =
            Self { list: bits(list_key), ..Self::from_entropy(parameters, wire_key, &entropy) }
                .file_with(info);
        veilhash_ring::wipe_spare_limbs();
        file
    }

    /// For tests, which measure noise or pin bytes. Whoever knows `entropy` can read `wire_key` from
    /// the file.
    #[doc(hidden)]
    pub fn from_entropy(
        parameters: &'static Parameters,
        wire_key: &[u64],
        entropy: &[u8; 32],
    ) -> Self {
        let batch = parameters.batch;
        let chain = batch.chain();
        let mut stream = Stream::new(entropy, "secrets", &[]);
        let dense =
            draw_capped(chain, 2.0 / 3.0, batch.secret_cap, || stream.ternary(batch.degree));
        let sparse = stream.sparse_ternary(batch.degree, batch.sparse_weight);
        let primes = chain.every_prime();
        Self {
            parameters,
            chain,
            entropy: Zeroizing::new(*entropy),
            wire: bits(wire_key),
            list: bits(&[]),
            dense: Poly::from_coefficients(&dense, &primes),
            dense_coefficients: dense,
            sparse: Poly::from_coefficients(&sparse, &primes),
        }
    }
}

fn bits(key: &[u64]) -> Coefficients {
    Zeroizing::new(key.iter().map(|&bit| bit as i64).collect())
}
