//! Makes a batch key from the crate's secret key, and tells which server key it goes with.
//!
//! To whoever lacks the secret, a server key and a batch key both look random, so nobody else can
//! tell whether they share it. The maker can, and names the server key that it has checked.

use std::io::Read;

use tfhe::core_crypto::prelude::{
    ContiguousEntityContainer, GlweSecretKey, PlaintextList, decrypt_glwe_ciphertext,
};
use zeroize::Zeroizing;

use super::intake::standard_keys;
use super::prepared::PreparedKey;
use super::standard::StandardKeys;
use crate::batch::{BatchSecrets, Ties};
use crate::parameters::ROTATION_BASE_LOG;
use crate::wire::narrow;
use crate::{BatchKeyInfo, Error, KeyId, KeyInfo, Parameters};

/// Makes the file of a batch key for a `tfhe-rs` secret, on the current `rayon` pool.
///
/// `wire_key` is the key that blocks are under, as the crate holds it. `server_key` gives the file of
/// a server key and its size. That key must be under the same secret, and the batch key will then be
/// refused for any other. Without it, only `tag` tells the right key from a wrong one.
pub fn tfhe_batch_key(
    parameters: &'static Parameters,
    wire_key: &[u64],
    tag: &[u8],
    server_key: Option<(&mut dyn Read, u64)>,
) -> Result<Vec<u8>, Error> {
    let server_key = match server_key {
        Some((file, size)) => checked_mark(&standard_keys(file, size)?, parameters, wire_key)?,
        None => Ties::ANY_SERVER_KEY,
    };
    let info = BatchKeyInfo {
        key: id_of_secret(wire_key),
        parameters: parameters.name.to_owned(),
        ties: Some(Ties { tag: blake3::hash(tag).into(), server_key }),
    };
    let k = parameters.glwe_dimension.0;
    let mut folded = Zeroizing::new(Vec::with_capacity(wire_key.len()));
    folded.extend((0..k).flat_map(|part| wire_key[part..].iter().step_by(k)));
    Ok(BatchSecrets::generate_file(parameters, &info, &folded))
}

impl BatchKeyInfo {
    /// Whether [`tfhe_batch_key`] made it from this `wire_key`.
    pub fn is_of_tfhe_secret(&self, wire_key: &[u64]) -> bool {
        self.key == id_of_secret(wire_key)
    }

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

/// The [`mark`] of a server key, if it is under `wire_key`.
fn checked_mark(
    keys: &StandardKeys,
    parameters: &Parameters,
    wire_key: &[u64],
) -> Result<[u8; 32], Error> {
    let ring = parameters.ring();
    let words = ring.lwe_dimension.0 * ring.step_size();
    let first_row = keys.keyswitch.as_ref().get(..ring.switched_size());
    let bootstrap = &keys.bootstrap;
    let has_shape = bootstrap.as_ref().len() == words
        && (bootstrap.glwe_size().0, bootstrap.polynomial_size()) == (2, ring.polynomial_size);
    let first_row = first_row.filter(|_| has_shape).ok_or(Error::ForeignServerKey)?;

    // A row of the bootstrap key holds bits at the scale of its one digit. Under any other secret
    // it decrypts to uniform words.
    let secret = GlweSecretKey::from_container(wire_key, ring.polynomial_size);
    let mut phases = Zeroizing::new(vec![0; wire_key.len()]);
    let mut plaintexts = PlaintextList::from_container(&mut phases[..]);
    decrypt_glwe_ciphertext(&secret, &bootstrap.get(0).as_glwe_list().get(0), &mut plaintexts);
    let limit = 2 << (u64::BITS as usize - ROTATION_BASE_LOG.0);
    if phases.iter().any(|phase| phase.cast_signed().unsigned_abs() > limit) {
        return Err(Error::ForeignServerKey);
    }
    Ok(mark(&Vec::from_iter(first_row.iter().flat_map(|&word| narrow(word).to_le_bytes()))))
}
