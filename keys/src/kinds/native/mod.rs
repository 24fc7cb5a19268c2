//! Native keys: those that Veilhash makes itself, with the `tfhe` crate's seeded encryption.

mod digest;
mod key_file;
mod message;
mod packed_digests;
mod secret;
mod secret_key;
mod seeded;
mod sets;

use digest::{DigestWriter, EncryptedDigest};
use key_file::NativeKey;
use message::EncryptedMessage;
pub(crate) use packed_digests::PackedDigests;
pub use secret::Plaintext;
pub use secret_key::SecretKey;
use veilhash_circuit::{Encoding, Request};

use super::interface::{KindRules, OpenedKey, OpenedPart, OpenedResult};
use crate::{Catalogue, Error, FileKind, KeyId, KeyInfo, Parameters, ResultFormat};

/// The rules of [`crate::KeyKind::Native`].
pub(super) struct NativeRules;

impl KindRules for NativeRules {
    fn input_encoding(&self) -> Encoding {
        Encoding::Bits
    }

    fn output_encoding(&self) -> Encoding {
        Encoding::Parities
    }

    fn is_upload(&self, file: &FileKind) -> bool {
        *file == FileKind::EvaluationKey
    }

    fn is_input(&self, file: &FileKind) -> bool {
        *file == FileKind::Message
    }

    fn is_result(&self, file: &[u8]) -> bool {
        FileKind::Digest.is_whole(file) || FileKind::PackedDigests.is_whole(file)
    }

    fn stored_key(&self) -> FileKind {
        FileKind::EvaluationKey
    }

    fn open_key<'a>(&self, file: &'a [u8], catalogue: Catalogue) -> Result<OpenedKey<'a>, Error> {
        let key = NativeKey::open(file, catalogue)?;
        let parameters = key.parameters;
        Ok(OpenedKey {
            parameters,
            info: KeyInfo::native(KeyId::of(file), parameters),
            gate_keys: Box::new(key),
            converter: Box::new(DigestWriter),
        })
    }

    fn open_input(
        &self,
        file: &[u8],
        key: &KeyInfo,
        parameters: &Parameters,
    ) -> Result<Box<dyn OpenedPart>, Error> {
        Ok(Box::new(EncryptedMessage::open(file, key.id, parameters)?))
    }

    fn open_result(&self, file: &[u8]) -> Option<Box<dyn OpenedResult>> {
        Some(match FileKind::of(file).ok()? {
            FileKind::PackedDigests => Box::new(PackedDigests::open(file).ok()?),
            _ => Box::new(EncryptedDigest::open(file).ok()?),
        })
    }

    fn result_bytes(&self, parameters: &Parameters, request: &Request) -> usize {
        EncryptedDigest::file_bytes(parameters, request.result_length())
    }

    fn check_accepted_tags(&self, tags: &[Vec<u8>]) -> Result<(), Error> {
        if tags.is_empty() { Ok(()) } else { Err(Error::NoTags) }
    }

    fn check_format(&self, _: &KeyInfo, _: usize, format: ResultFormat) -> Result<(), Error> {
        match format {
            ResultFormat::Uint => Ok(()),
            _ => Err(Error::UnfitFormat("only tfhe-rs keys have a choice of formats")),
        }
    }
}

impl KeyInfo {
    /// The facts about the native key of that id.
    pub(crate) fn native(id: KeyId, parameters: &Parameters) -> Self {
        Self {
            id,
            parameters: parameters.name.to_owned(),
            tag: Vec::new(),
            accepted_tags: Vec::new(),
            compresses: false,
            rerandomizes: false,
            compact: None,
        }
    }

    /// Checks a native evaluation key's file, which workers can then load as it is.
    pub fn of_native(file: &[u8], catalogue: Catalogue) -> Result<Self, Error> {
        Ok(NativeRules.open_key(file, catalogue)?.info)
    }
}
