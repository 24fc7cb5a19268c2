//! Re-randomises inputs as fhEVM does: by adding public-key encryptions of zero, from a seed.

use tfhe::core_crypto::prelude::LweKeyswitchKeyOwned;
use tfhe::shortint::CompactPublicKey;
use tfhe::shortint::ciphertext::{ReRandomizationContext, ReRandomizationSeed};
use tfhe::shortint::key_switching_key::KeySwitchingKeyMaterial;
use tfhe::shortint::parameters::{CompactCiphertextListExpansionKind, EncryptionKeyChoice};

use super::block;
use super::serialization::mirror;
use crate::noise::{Keyswitch, RERANDOMIZATION_SHARE, of_public_key, variance};
use crate::wire::narrow;
use crate::{Error, Parameters, Wire};

/// A source of encryptions of zero under the wires' key.
pub(super) struct Rerandomizer {
    pub public_key: CompactPublicKey,
    /// The keyswitch from the public key's secret to the wires' key, unless the two are the same.
    pub keyswitch: Option<KeySwitchingKeyMaterial>,
}

impl Rerandomizer {
    /// Checks that the parts fit together, and that their noise is negligible.
    pub fn new(
        public_key: CompactPublicKey,
        keyswitch: Option<KeySwitchingKeyMaterial>,
        parameters: &Parameters,
    ) -> Result<Self, Error> {
        let declared = public_key.parameters;
        let noise = (parameters.noise)(parameters);
        let mut added = of_public_key(&declared);
        let is_dedicated =
            declared.expansion_kind == CompactCiphertextListExpansionKind::RequiresCasting;
        match &keyswitch {
            Some(material) => {
                let (key, _, destination): (LweKeyswitchKeyOwned<u64>, i8, EncryptionKeyChoice) =
                    mirror(material);
                if destination != EncryptionKeyChoice::Big {
                    return Err(Error::UnfitPublicKey(
                        "the key has no keyswitch for re-randomisation",
                    ));
                }
                added += Keyswitch::of(&key).variance(variance(noise.glwe));
            }
            None if is_dedicated => {
                return Err(Error::UnfitPublicKey(
                    "it has a secret of its own, which the key cannot switch from",
                ));
            }
            None => {}
        }
        if added > RERANDOMIZATION_SHARE * noise.model.block {
            return Err(Error::UnfitPublicKey("re-randomising with it would add too much noise"));
        }
        let rerandomizer = Self { public_key, keyswitch };
        // The crate checks the keys' dimensions only when it uses them.
        rerandomizer.zeros(parameters.wire_dimension().0 + 1, 1, [0; 32])?;
        Ok(rerandomizer)
    }

    /// Adds an encryption of zero to each wire. The same seed gives the same encryptions.
    pub fn add_zeros(&self, wires: &mut [Wire], seed: [u8; 32]) -> Result<(), Error> {
        let zeros = self.zeros(wires[0].len(), wires.len(), seed)?;
        for (word, zero) in wires.iter_mut().flatten().zip(zeros.iter().flatten()) {
            *word = word.wrapping_add(*zero);
        }
        Ok(())
    }

    fn zeros(&self, words: usize, count: usize, seed: [u8; 32]) -> Result<Vec<Wire>, Error> {
        let mut zeros = vec![block::from_wire(&vec![0; words]); count];
        let keyswitch = self.keyswitch.as_ref().map(KeySwitchingKeyMaterial::as_view);
        (self.public_key.re_randomize_ciphertexts(&mut zeros, keyswitch.as_ref(), seed_of(seed)))
            .map_err(|_| Error::UnfitPublicKey("it has other parameters"))?;
        Ok(zeros
            .iter()
            .map(|zero| zero.ct.as_ref().iter().copied().map(narrow).collect())
            .collect())
    }
}

/// A seed of ours, as the crate takes one.
pub(super) fn seed_of(seed: [u8; 32]) -> ReRandomizationSeed {
    let mut context = ReRandomizationContext::new(*b"TFHE_Rrd", *b"TFHE_Enc");
    context.add_bytes(&seed);
    context.finalize().next_seed()
}
