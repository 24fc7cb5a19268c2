//! Makes a batch key from the crate's secret key, and tells which server key it goes with.
//!
//! To whoever lacks the secret, a server key and a batch key both look random, so nobody else can
//! tell whether they share it. The maker can, and names the server key that it has checked.

use std::io::Read;

use tfhe::core_crypto::prelude::{
    ContiguousEntityContainer, GlweSecretKey, LweCiphertext, LweKeyswitchKeyOwned, LweSecretKey,
    PlaintextList, decrypt_glwe_ciphertext, decrypt_lwe_ciphertext, keyswitch_lwe_ciphertext,
};
use tfhe::shortint::parameters::EncryptionKeyChoice;
use zeroize::Zeroizing;

use super::ClientKey;
use super::intake::KeyParts;
use super::prepared::PreparedKey;
use super::standard::StandardKeys;
use crate::batch::{BatchSecrets, Ties};
use crate::parameters::ROTATION_BASE_LOG;
use crate::wire::narrow;
use crate::{BatchKeyInfo, Error, KeyId, KeyInfo, Parameters};

/// How many ciphertexts test a casting key. Under another secret, each passes with odds of 1/16.
const CASTING_TRIALS: usize = 32;

impl ClientKey {
    /// Makes the file of a batch key for this key, on the current `rayon` pool.
    ///
    /// `server_key` gives the file of a server key and its size. That key must be under this secret,
    /// and a server then refuses the batch key for any other. Without it only the tag can show a
    /// mix-up, so a key that has no tag needs it.
    pub fn generate_batch_key(
        &self,
        server_key: Option<(&mut dyn Read, u64)>,
    ) -> Result<Vec<u8>, Error> {
        let (parameters, wire_key) = (self.parameters(), &self.secrets.wire_key);
        if self.list_key().len() > wire_key.len() {
            return Err(Error::UnfitPublicKey("its secret is longer than a batch key can hold"));
        }
        let server_key = match server_key {
            Some((file, size)) => self.checked_mark(KeyParts::of_file(file, size)?)?,
            None if self.tag().is_empty() => return Err(Error::UnnamedServerKey),
            None => Ties::ANY_SERVER_KEY,
        };
        let info = BatchKeyInfo {
            key: id_of_secret(wire_key),
            parameters: parameters.name.to_owned(),
            ties: Some(Ties { tag: blake3::hash(self.tag()).into(), server_key }),
        };
        let k = parameters.glwe_dimension.0;
        let mut folded = Zeroizing::new(Vec::with_capacity(wire_key.len()));
        folded.extend((0..k).flat_map(|part| wire_key[part..].iter().step_by(k)));
        Ok(BatchSecrets::generate_file(parameters, &info, &folded, self.list_key()))
    }

    /// Whether the batch key with this header was made from this key.
    pub fn has_batch_key(&self, header: &BatchKeyInfo) -> bool {
        header.key == id_of_secret(&self.secrets.wire_key)
    }

    fn list_key(&self) -> &[u64] {
        self.secrets.compact_key.as_ref().map_or(&[], |key| key)
    }

    /// The [`mark`] of a server key, if it is under the secrets that a batch key holds.
    fn checked_mark(&self, KeyParts { keys, casting, .. }: KeyParts) -> Result<[u8; 32], Error> {
        let casts_own_lists = casting.is_none_or(|material| {
            let (key, _, destination, _) = material.into_raw_parts().into_raw_parts();
            let to = match destination {
                EncryptionKeyChoice::Big => &self.secrets.wire_key,
                EncryptionKeyChoice::Small => &self.secrets.small_key,
            };
            switches_between(&key, self.list_key(), to)
        });
        let first_row = keys.keyswitch.as_ref().get(..self.parameters().ring().switched_size());
        let is_own = casts_own_lists && is_under(&keys, self.parameters(), &self.secrets.wire_key);
        let first_row = first_row.filter(|_| is_own).ok_or(Error::ForeignServerKey)?;
        Ok(mark(&Vec::from_iter(first_row.iter().flat_map(|&word| narrow(word).to_le_bytes()))))
    }
}

impl BatchKeyInfo {
    /// Refuses a batch key that was not made for `key`. `stored` is the start of the file that
    /// workers load that key from, of which 64 KiB are enough.
    pub fn check_key(
        &self,
        key: &KeyInfo,
        parameters: &Parameters,
        stored: &[u8],
    ) -> Result<(), Error> {
        let has_tag = |hash: [u8; 32]| {
            key.accepted_tags.iter().chain([&key.tag]).any(|tag| blake3::hash(tag) == hash)
        };
        let made_for = match self.ties {
            None if self.key != key.id => format!("key {}", self.key),
            _ if self.parameters != parameters.name
                || self.ties.is_none() != parameters.is_native() =>
            {
                format!("a key with the parameters {}", self.parameters)
            }
            None => return Ok(()),
            Some(Ties { server_key: Ties::ANY_SERVER_KEY, tag }) => match has_tag(tag) {
                true => return Ok(()),
                false => "a key with another tag".to_owned(),
            },
            Some(Ties { server_key, .. }) => {
                match mark(PreparedKey::first_keyswitch_row(stored, parameters)?) == server_key {
                    true => return Ok(()),
                    false => "another server key".to_owned(),
                }
            }
        };
        Err(Error::ForeignBatchKey { made_for, key: key.id })
    }
}

/// Names a secret. It has too many bits to be guessed from that.
fn id_of_secret(wire_key: &[u64]) -> KeyId {
    let bits = Zeroizing::new(wire_key.iter().map(|&bit| bit as u8).collect::<Vec<_>>());
    KeyId(blake3::derive_key("Veilhash 1 name of a tfhe-rs secret", &bits))
}

/// Names a server key by the first row of its keyswitch key. Unlike a key's id, that is the same in
/// each form of its file, and whatever public key is uploaded beside it.
fn mark(first_row: &[u8]) -> [u8; 32] {
    blake3::derive_key("Veilhash 1 mark of a tfhe-rs server key", first_row)
}

/// Whether the bootstrap key is under `wire_key`.
fn is_under(keys: &StandardKeys, parameters: &Parameters, wire_key: &[u64]) -> bool {
    let (ring, bootstrap) = (parameters.ring(), &keys.bootstrap);
    if bootstrap.as_ref().len() != ring.lwe_dimension.0 * ring.step_size()
        || (bootstrap.glwe_size().0, bootstrap.polynomial_size()) != (2, ring.polynomial_size)
    {
        return false;
    }
    // A row holds bits at the scale of its one digit. Under any other secret it decrypts to uniform
    // words.
    let secret = GlweSecretKey::from_container(wire_key, ring.polynomial_size);
    let mut phases = Zeroizing::new(vec![0; wire_key.len()]);
    let mut plaintexts = PlaintextList::from_container(&mut phases[..]);
    decrypt_glwe_ciphertext(&secret, &bootstrap.get(0).as_glwe_list().get(0), &mut plaintexts);
    let limit = 2 << (u64::BITS as usize - ROTATION_BASE_LOG.0);
    phases.iter().all(|phase| phase.cast_signed().unsigned_abs() <= limit)
}

/// Whether a keyswitch key leads from one secret to the other, by trying it on uniform ciphertexts.
fn switches_between(key: &LweKeyswitchKeyOwned<u64>, from: &[u64], to: &[u64]) -> bool {
    let words = from.len().saturating_mul(key.decomposition_level_count().0) * (to.len() + 1);
    if words == 0 || (key.as_ref().len(), key.output_lwe_size().0) != (words, to.len() + 1) {
        return false;
    }
    let phase = |secret: &[u64], ciphertext: &LweCiphertext<Vec<u64>>| {
        decrypt_lwe_ciphertext(&LweSecretKey::from_container(secret), ciphertext).0
    };
    let mut stream = blake3::Hasher::new().finalize_xof();
    (0..CASTING_TRIALS).all(|_| {
        let mut bytes = vec![0; (from.len() + 1) * size_of::<u64>()];
        stream.fill(&mut bytes);
        let words = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
        let input = LweCiphertext::from_container(words, key.ciphertext_modulus());
        let mut output = LweCiphertext::new(0, key.output_lwe_size(), key.ciphertext_modulus());
        keyswitch_lwe_ciphertext(key, &input, &mut output);
        let error = phase(to, &output).wrapping_sub(phase(from, &input));
        error.cast_signed().unsigned_abs() < u64::MAX / 32
    })
}
