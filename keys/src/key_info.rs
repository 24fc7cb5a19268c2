//! What a coordinator remembers of a key: enough to check jobs without loading it.

use serde::{Deserialize, Serialize};
use veilhash_circuit::Request;

use crate::ciphertext::Ciphertext;
use crate::native::EvaluationKey;
use crate::tfhe_rs::{self, MAX_RESULT_BYTES};
use crate::{
    Catalogue, CiphertextShape, Error, FileKind, KeyId, KeyKind, Parameters, ResultFormat,
};

/// The facts about an evaluation key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyInfo {
    /// The hash of the file that was uploaded.
    pub id: KeyId,
    /// The name of its parameter set.
    pub parameters: String,
    /// The `tfhe-rs` tag, which values under the key must carry.
    pub tag: Vec<u8>,
    /// Whether it can read and write compressed lists.
    pub compresses: bool,
    /// Whether inputs are re-randomised.
    pub rerandomizes: bool,
}

impl KeyInfo {
    /// Refuses a file that is not a key that may be uploaded, by its header alone. A secret key
    /// never passes.
    pub fn kind_of_upload(header: &[u8]) -> Result<KeyKind, Error> {
        match FileKind::of(header)? {
            FileKind::EvaluationKey => Ok(KeyKind::Native),
            FileKind::TfheRs(name) if tfhe_rs::KEY_TYPES.contains(&name.as_str()) => {
                Ok(KeyKind::TfheRs)
            }
            actual => Err(Error::WrongKind {
                expected: "an evaluation key, or a tfhe-rs CompressedServerKey, ServerKey or CompressedXofKeySet",
                actual,
            }),
        }
    }

    /// Refuses a file that is not a public key to go with a `tfhe-rs` key, by its header alone.
    pub fn check_public_key(header: &[u8]) -> Result<(), Error> {
        match FileKind::of(header)? {
            FileKind::TfheRs(name) if tfhe_rs::PUBLIC_KEY_TYPES.contains(&name.as_str()) => Ok(()),
            actual => Err(Error::WrongKind { expected: "a tfhe-rs CompactPublicKey", actual }),
        }
    }

    /// Checks a native evaluation key's file, which workers can then load as it is.
    pub fn of_native(file: &[u8], catalogue: Catalogue) -> Result<Self, Error> {
        let parameters = EvaluationKey::open(file, catalogue)?.parameters;
        Ok(Self::native(KeyId::of(file), parameters))
    }

    /// Checks a ciphertext that a caller sent, and tells what it holds.
    pub fn inspect(&self, parameters: &Parameters, file: &[u8]) -> Result<CiphertextShape, Error> {
        CiphertextShape::check_header(file)?;
        Ok(Ciphertext::open(file, self, parameters)?.shape())
    }

    /// Refuses a format that the request's result cannot take under this key.
    pub fn check_format(
        &self,
        parameters: &Parameters,
        request: &Request,
        format: ResultFormat,
    ) -> Result<(), Error> {
        let length = request.result_length();
        match (parameters.kind, format) {
            (KeyKind::Native, ResultFormat::Uint) => Ok(()),
            (KeyKind::Native, _) => {
                Err(Error::UnfitFormat("only tfhe-rs keys have a choice of formats"))
            }
            _ if length > MAX_RESULT_BYTES => {
                Err(Error::UnfitFormat("the widest FheUint holds 256 bytes"))
            }
            (_, ResultFormat::List) if !self.compresses => Err(Error::NoCompression),
            (_, ResultFormat::Halves) if length != 32 => {
                Err(Error::UnfitFormat("halves need a result of 32 bytes"))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn native(id: KeyId, parameters: &Parameters) -> Self {
        Self {
            id,
            parameters: parameters.name.to_owned(),
            tag: Vec::new(),
            compresses: false,
            rerandomizes: false,
        }
    }
}
