//! Encryption whose masks come from a public seed, so that only bodies travel.
//!
//! Everything here is modulo 2⁶⁴. Modulo 2³² the GLWE noise would round to nothing, and a few
//! ciphertexts would give the key away; results are narrowed only after encryption.

use serde::{Deserialize, Serialize};
use tfhe::core_crypto::commons::math::random::{CompressionSeed, Seed, Seeder};
use tfhe::core_crypto::prelude::{
    CiphertextModulus, GlweSecretKey, LweSecretKey, PlaintextList, SeededGlweCiphertextList,
    SeededLweCiphertextList, encrypt_seeded_glwe_ciphertext_list,
    encrypt_seeded_lwe_ciphertext_list,
};

use crate::Parameters;

/// The operating system's randomness.
pub(super) struct SystemSeeder;

impl Seeder for SystemSeeder {
    fn seed(&mut self) -> Seed {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).expect("the system gives no randomness");
        Seed(u128::from_le_bytes(bytes))
    }

    fn is_available() -> bool {
        true
    }
}

/// The seed that the masks of a list of ciphertexts grow from.
///
/// Lists under independent keys may share a seed, which gives them a common mask. Lists under the
/// same key never may: subtracting their bodies would give the difference of their plaintexts.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct MaskSeed(u128);

impl MaskSeed {
    pub fn fresh() -> Self {
        Self(SystemSeeder.seed().0)
    }

    /// The bodies of GLWE ciphertexts, one for each polynomial of `plaintexts`.
    pub fn encrypt_glwe(
        self,
        parameters: &Parameters,
        key: &[u64],
        plaintexts: &[u64],
    ) -> Vec<u64> {
        let mut list = self.glwe_list(parameters, vec![0; plaintexts.len()]);
        encrypt_seeded_glwe_ciphertext_list(
            &GlweSecretKey::from_container(key, parameters.polynomial_size),
            &mut list,
            &PlaintextList::from_container(plaintexts),
            (parameters.noise)(parameters).glwe,
            &mut SystemSeeder,
        );
        list.into_container()
    }

    /// The bodies of LWE ciphertexts, one for each of `plaintexts`.
    pub fn encrypt_lwe(self, parameters: &Parameters, key: &[u64], plaintexts: &[u64]) -> Vec<u64> {
        let mut list = self.lwe_list(parameters, vec![0; plaintexts.len()]);
        encrypt_seeded_lwe_ciphertext_list(
            &LweSecretKey::from_container(key),
            &mut list,
            &PlaintextList::from_container(plaintexts),
            (parameters.noise)(parameters).lwe,
            &mut SystemSeeder,
        );
        list.into_container()
    }

    /// Whole GLWE ciphertexts, from their bodies.
    pub fn expand_glwe(self, parameters: &Parameters, bodies: Vec<u64>) -> Vec<u64> {
        self.glwe_list(parameters, bodies).decompress_into_glwe_ciphertext_list().into_container()
    }

    /// Whole LWE ciphertexts, from their bodies.
    pub fn expand_lwe(self, parameters: &Parameters, bodies: Vec<u64>) -> Vec<u64> {
        self.lwe_list(parameters, bodies).decompress_into_lwe_ciphertext_list().into_container()
    }

    fn glwe_list(
        self,
        parameters: &Parameters,
        bodies: Vec<u64>,
    ) -> SeededGlweCiphertextList<Vec<u64>> {
        let size = parameters.glwe_dimension.to_glwe_size();
        let native = CiphertextModulus::new_native();
        SeededGlweCiphertextList::from_container(
            bodies,
            size,
            parameters.polynomial_size,
            self.into(),
            native,
        )
    }

    fn lwe_list(
        self,
        parameters: &Parameters,
        bodies: Vec<u64>,
    ) -> SeededLweCiphertextList<Vec<u64>> {
        let size = parameters.lwe_dimension.to_lwe_size();
        let native = CiphertextModulus::new_native();
        SeededLweCiphertextList::from_container(bodies, size, self.into(), native)
    }
}

impl From<MaskSeed> for CompressionSeed {
    fn from(seed: MaskSeed) -> Self {
        Seed(seed.0).into()
    }
}
