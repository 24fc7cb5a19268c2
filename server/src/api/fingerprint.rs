//! A hash of a whole submission, which tells a repeated one from a different one under its request id.

use bytes::Bytes;
use prost::Message;
use veilhash_proto::v1 as api;
use veilhash_proto::v1::part::Value;

use super::{Refusal, parts};
use crate::proofs::CrsFile;

const MAX_NAME_LENGTH: usize = 128;
const MAX_MAC_LENGTH: usize = 64;

/// A MAC stands in for its value's ciphertext, or at the rows' end for those of all rows.
pub(super) struct Fingerprint {
    all_else: blake3::Hasher,
    rows_ciphertexts: blake3::Hasher,
}

impl Fingerprint {
    /// Hashes a spec and its CRS. The two free texts are checked here, before they reach the store.
    pub fn new(spec: &api::JobSpec, crs: Option<&CrsFile>) -> Result<Self, Refusal> {
        for (name, text) in [("request id", &spec.request_id), ("arithmetic", &spec.arithmetic)] {
            if text.len() > MAX_NAME_LENGTH
                || !text.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic())
            {
                return Err(Refusal::Invalid(format!(
                    "the {name} must be at most {MAX_NAME_LENGTH} printable ASCII characters"
                )));
            }
        }
        let mut hashed = spec.clone();
        replace_ciphertexts(&mut hashed.parts, |hash| Bytes::copy_from_slice(hash.as_bytes()))?;
        let mut all_else = blake3::Hasher::new();
        all_else.update(&hashed.encode_to_vec());
        if let Some(crs) = crs {
            all_else.update(crs.hash.as_bytes());
        }
        Ok(Self { all_else, rows_ciphertexts: blake3::Hasher::new() })
    }

    pub fn add_row(&mut self, row: &api::Row) -> Result<(), Refusal> {
        let mut hashed = row.clone();
        replace_ciphertexts(&mut hashed.parts, |hash| {
            self.rows_ciphertexts.update(hash.as_bytes());
            Bytes::new()
        })?;
        self.all_else.update(&hashed.encode_length_delimited_to_vec());
        Ok(())
    }

    pub fn add_end(&mut self, end: &api::RowsEnd) -> Result<(), Refusal> {
        check_mac(&end.value_mac)?;
        self.all_else.update(&end.encode_length_delimited_to_vec());
        if end.value_mac.is_empty() {
            self.all_else.update(self.rows_ciphertexts.finalize().as_bytes());
        }
        Ok(())
    }

    pub fn finish(&self) -> String {
        self.all_else.finalize().to_string()
    }
}

/// Empties each ciphertext that has a MAC, and replaces each other by what `replace` makes of its hash.
fn replace_ciphertexts(
    parts: &mut [api::Part],
    mut replace: impl FnMut(blake3::Hash) -> Bytes,
) -> Result<(), Refusal> {
    for part in parts::leaves_mut(parts) {
        check_mac(&part.value_mac)?;
        if let Some(Value::Ciphertext(file)) = &mut part.value {
            *file =
                if part.value_mac.is_empty() { replace(blake3::hash(file)) } else { Bytes::new() };
        }
    }
    Ok(())
}

fn check_mac(mac: &[u8]) -> Result<(), Refusal> {
    match mac.len() <= MAX_MAC_LENGTH {
        true => Ok(()),
        false => Err(Refusal::Invalid(format!("a value's MAC has at most {MAX_MAC_LENGTH} bytes"))),
    }
}
