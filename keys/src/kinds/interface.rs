//! What every kind of key provides.

use std::ops::Range;

use tfhe::integer::compression_keys::CompressionKey;
use veilhash_circuit::{Encoding, Request};

use super::tfhe_rs::{CompactValue, Expander, LooseBlocks};
use crate::gate_keys::{GateKeys, Lookup, RotationKey};
use crate::packed::WireList;
use crate::{
    Catalogue, CiphertextShape, Error, FileKind, JobDescription, KeyId, KeyInfo, Parameters,
    ResultEncoding, ResultFormat, Wire,
};

/// The files that one kind of key works with, and how they are opened.
pub(crate) trait KindRules {
    /// How callers' ciphertexts carry their bytes.
    fn input_encoding(&self) -> Encoding;

    /// How results carry their bytes.
    fn output_encoding(&self) -> Encoding;

    /// Whether callers upload keys of this kind in such a file.
    fn is_upload(&self, file: &FileKind) -> bool;

    /// Whether callers send ciphertexts of this kind in such a file.
    fn is_input(&self, file: &FileKind) -> bool;

    /// Whether a file is a result of this kind, as far as its header and any checksum tell.
    fn is_result(&self, file: &[u8]) -> bool;

    /// The kind of file that workers load the key from.
    fn stored_key(&self) -> FileKind;

    /// Opens a file of the kind [`Self::stored_key`].
    fn open_key<'a>(&self, file: &'a [u8], catalogue: Catalogue) -> Result<OpenedKey<'a>, Error>;

    /// Opens a caller's ciphertext, and checks that it fits the key.
    fn open_input(
        &self,
        file: &[u8],
        key: &KeyInfo,
        parameters: &Parameters,
    ) -> Result<Box<dyn OpenedPart>, Error>;

    /// Opens a result's file, unless it is damaged or is no result of this kind.
    fn open_result(&self, file: &[u8]) -> Option<Box<dyn OpenedResult>>;

    /// At least the size of the request's result, in any format.
    fn result_bytes(&self, parameters: &Parameters, request: &Request) -> usize;

    /// Refuses a list of tags that a key of this kind cannot accept.
    fn check_accepted_tags(&self, tags: &[Vec<u8>]) -> Result<(), Error>;

    /// Refuses a format that a result of `length` bytes cannot take under the key.
    fn check_format(&self, key: &KeyInfo, length: usize, format: ResultFormat)
    -> Result<(), Error>;
}

/// Everything in a stored key's file.
pub(crate) struct OpenedKey<'a> {
    pub parameters: &'static Parameters,
    pub info: KeyInfo,
    pub gate_keys: Box<dyn GateKeys + 'a>,
    pub converter: Box<dyn Converter>,
}

/// An encrypted part of a message that has been checked against a key.
pub(crate) trait OpenedPart {
    /// What is public about it.
    fn shape(&self) -> CiphertextShape;

    /// Refuses it if its tag is not one that the key accepts. Workers do not repeat this check, as
    /// the accepted tags are not in the key's file.
    fn check_tag(&self, _key: &KeyInfo) -> Result<(), Error> {
        Ok(())
    }

    /// Its wires at `indices`, which count from the start of the part.
    fn select(&self, parameters: &Parameters, indices: &[usize]) -> PartWires<'_>;

    /// At least its wires at `indices`, if it holds them packed.
    fn select_packed(&self, _parameters: &Parameters, _indices: Range<usize>) -> Option<WireList> {
        None
    }
}

/// Some wires of an [`OpenedPart`].
pub(crate) enum PartWires<'a> {
    /// The wires themselves.
    Wires(Vec<Wire>),
    /// The blind rotation that gives each wire. `None` stands for a wire that holds zero.
    Lookups(RotationKey, Vec<Option<&'a Lookup>>),
    /// The blocks at these places of a value that was encrypted under a public key.
    Compact(&'a CompactValue, Vec<usize>),
}

/// What a result's file shows without the secret key.
pub(crate) trait OpenedResult {
    /// How it is written.
    fn form(&self) -> ResultEncoding;

    /// The key that it names, if results of its kind name one.
    fn key(&self) -> Option<KeyId> {
        None
    }

    /// How many rows' values it holds. The two checks below are of each.
    fn rows(&self) -> usize {
        1
    }

    /// Whether it has the type and size of a comparison's outcome.
    fn holds_boolean(&self) -> bool;

    /// Whether it has the type and size of a result of `length` bytes.
    fn holds_bytes(&self, length: usize) -> bool;
}

/// What a loaded key does to wires as they enter and leave a job.
pub(crate) trait Converter: Send + Sync {
    /// About how many bytes of memory it holds.
    fn size(&self) -> usize {
        0
    }

    /// Adds an encryption of zero to each wire, if the key has the means. `indices` are the wires'
    /// places in the part that `seed` belongs to, and a job reads no place twice.
    fn rerandomize(
        &self,
        _wires: &mut [Wire],
        _indices: &[usize],
        _seed: [u8; 32],
    ) -> Result<(), Error> {
        Ok(())
    }

    /// As [`Self::rerandomize`], for the batch engine.
    fn rerandomize_blocks(
        &self,
        _blocks: &mut LooseBlocks,
        _indices: &[usize],
        _seed: [u8; 32],
    ) -> Result<(), Error> {
        Ok(())
    }

    /// The key that makes `tfhe-rs` compressed lists, if there is one.
    fn compression(&self) -> Option<&CompressionKey> {
        None
    }

    /// What turns [`PartWires::Compact`] into wires, if the key has that.
    fn expander(&self) -> Option<&Expander> {
        None
    }

    /// Whether [`Self::write`] takes keyswitched packs of the output wires, instead of the wires.
    fn wants_keyswitched(&self) -> bool {
        false
    }

    /// The file of a result whose format has been checked.
    fn write(
        &self,
        key: &KeyInfo,
        job: &JobDescription,
        outputs: &[Vec<u32>],
    ) -> Result<Vec<u8>, Error>;
}
