//! The keyswitch that *casts* a ciphertext from a public key's own secret to the computing key.

use rayon::prelude::*;
use tfhe::core_crypto::prelude::{
    CiphertextModulus, LweKeyswitchKey, LweKeyswitchKeyOwned, SignedDecomposer, UnsignedInteger,
};
use tfhe::integer::key_switching_key::KeySwitchingKeyMaterial;
use tfhe::shortint::parameters::EncryptionKeyChoice;
use veilhash_circuit::MAX_LOG2_GATE_FAILURE;

use crate::gate_keys::Engine;
use crate::noise::{self, Keyswitch};
use crate::wire::narrow;
use crate::{Parameters, Wire};

/// Twice the dimension of any public key of the crate's. It bounds the size of a value's file.
const MAX_DIMENSION: usize = 4096;

/// How many ciphertexts share one pass over the key. Their sums stay in the cache.
const BATCH: usize = 16;

/// A casting key, by the key that it switches to.
pub(super) enum CastingKey {
    /// To the key that blind rotations start from. Its digits are small, so 32 bits suffice.
    Small(LweKeyswitchKeyOwned<u32>),
    /// To the wires' key.
    Big(LweKeyswitchKeyOwned<u64>),
}

impl CastingKey {
    /// Takes a server key's casting key, unless it has another shape or too much noise.
    pub fn new(material: KeySwitchingKeyMaterial, parameters: &Parameters) -> Option<Self> {
        let (key, shift, destination, _) = material.into_raw_parts().into_raw_parts();
        let Keyswitch { from, base_log, levels } = Keyswitch::of(&key);
        let (to, word_bits) = match destination {
            EncryptionKeyChoice::Small => (parameters.lwe_dimension, 32),
            EncryptionKeyChoice::Big => (parameters.wire_dimension(), 64),
        };
        let fits = shift == 0
            && key.ciphertext_modulus().is_native_modulus()
            && key.output_key_lwe_dimension() == to
            && (1..=MAX_DIMENSION).contains(&from)
            && (1..word_bits).contains(&base_log.saturating_mul(levels))
            && key.as_ref().len() == from * levels * (to.0 + 1);
        let key = fits.then(|| match destination {
            EncryptionKeyChoice::Big => Self::Big(key),
            EncryptionKeyChoice::Small => Self::Small(LweKeyswitchKey::from_container(
                key.as_ref().iter().copied().map(narrow).collect(),
                key.decomposition_base_log(),
                key.decomposition_level_count(),
                key.output_lwe_size(),
                CiphertextModulus::new_native(),
            )),
        });
        key.filter(|key| key.log2_failure(parameters) <= MAX_LOG2_GATE_FAILURE)
    }

    /// The dimension of the secret that it switches from.
    pub fn dimension(&self) -> usize {
        match self {
            Self::Small(key) => key.input_key_lwe_dimension().0,
            Self::Big(key) => key.input_key_lwe_dimension().0,
        }
    }

    /// The bound on the failure of a blind rotation that unpacks what this key has cast.
    pub fn log2_failure(&self, parameters: &Parameters) -> f64 {
        match self {
            Self::Small(key) => noise::log2_expansion_failure(parameters, None, Keyswitch::of(key)),
            Self::Big(key) => noise::log2_expansion_failure(
                parameters,
                Some(Keyswitch::of(key)),
                Keyswitch::of_gates(parameters),
            ),
        }
    }

    /// Brings ciphertexts under the key that blind rotations start from.
    pub fn cast<E: Engine>(
        &self,
        engine: &E,
        ciphertexts: &[&[u64]],
    ) -> Result<Vec<Vec<u32>>, E::Error> {
        match self {
            Self::Small(key) => Ok(keyswitch(key, &narrowed(ciphertexts))),
            Self::Big(key) => engine.keyswitch_wires(&narrowed(&keyswitch(key, ciphertexts))),
        }
    }
}

pub(super) fn narrowed(ciphertexts: &[impl AsRef<[u64]>]) -> Vec<Wire> {
    ciphertexts.iter().map(|words| words.as_ref().iter().copied().map(narrow).collect()).collect()
}

/// The crate's keyswitch, vectorised and in batches: the key is far larger than the cache.
fn keyswitch<Word: UnsignedInteger + Send + Sync>(
    key: &LweKeyswitchKeyOwned<Word>,
    ciphertexts: &[impl AsRef<[Word]> + Sync],
) -> Vec<Vec<Word>> {
    let width = key.output_lwe_size().0;
    let levels = key.decomposition_level_count();
    let decomposer = SignedDecomposer::new(key.decomposition_base_log(), levels);
    let switch_batch = |batch: &[_]| {
        let inputs: Vec<&[Word]> = batch.iter().map(AsRef::as_ref).collect();
        let mut sums = vec![vec![Word::ZERO; width]; inputs.len()];
        for (sum, input) in sums.iter_mut().zip(&inputs) {
            sum[width - 1] = input[input.len() - 1];
        }
        for (coefficient, rows) in key.as_ref().chunks(levels.0 * width).enumerate() {
            for (sum, input) in sums.iter_mut().zip(&inputs) {
                for (row, digit) in rows.chunks(width).zip(decomposer.decompose(input[coefficient]))
                {
                    subtract_multiple(sum, row, digit.value());
                }
            }
        }
        sums
    };
    ciphertexts.par_chunks(BATCH).flat_map_iter(switch_batch).collect()
}

fn subtract_multiple<Word: UnsignedInteger>(sum: &mut [Word], row: &[Word], factor: Word) {
    pulp::Arch::new().dispatch(|| {
        for (sum, word) in sum.iter_mut().zip(row) {
            *sum = sum.wrapping_sub(word.wrapping_mul(factor));
        }
    });
}
