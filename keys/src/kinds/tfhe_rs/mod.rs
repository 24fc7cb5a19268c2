//! Keys and values of the `tfhe` crate's high-level API, as fhEVM backends store them.
//!
//! In this folder, "the crate" is the `tfhe` crate.

mod batch_key;
mod block;
mod blocks;
mod casting;
mod client_key;
mod compact;
mod compressed;
mod converter;
mod decrypt;
mod expansion;
mod fold;
mod intake;
mod integer;
mod list;
mod loose;
mod packed_list;
mod packed_values;
mod prepared;
mod proof;
mod public_key;
mod recognize;
mod rerandomize;
mod result;
mod rows;
mod serialization;
mod standard;
mod tags;

pub use client_key::{ClientKey, PublishedKeys};
pub(crate) use compact::CompactValue;
pub use decrypt::join_halves;
pub(crate) use expansion::Expander;
use intake::KEY_TYPES;
pub use intake::prepare_key;
use integer::{Integer, VALUE_TYPES};
pub use list::{ListKind, ListValue, OpenedList};
pub use loose::{BlockLayout, LooseBlocks};
pub(crate) use packed_list::list_of_rows;
pub(crate) use packed_values::PackedValues;
use prepared::PreparedKey;
pub use proof::Verifier;
pub use public_key::{Crs, PublicKey};
pub(crate) use result::ValueForm;
use result::{IntegerResult, MAX_RESULT_BYTES};
pub(crate) use rows::ListJoiner;
pub use rows::TfheValues;
use veilhash_circuit::{Encoding, Request};

use super::interface::{KindRules, OpenedKey, OpenedPart, OpenedResult};
use crate::{Catalogue, Error, FileKind, KeyInfo, Parameters, ResultFormat};

/// The types of input that are encrypted under a public key.
const COMPACT_TYPES: [&str; 2] = ["CompactCiphertextList", "ProvenCompactCiphertextList"];

/// The rules of [`crate::KeyKind::TfheRs`].
pub(super) struct TfheRsRules;

impl KindRules for TfheRsRules {
    fn input_encoding(&self) -> Encoding {
        Encoding::Blocks
    }

    fn output_encoding(&self) -> Encoding {
        Encoding::Blocks
    }

    fn is_upload(&self, file: &FileKind) -> bool {
        file.is_tfhe_type(&KEY_TYPES)
    }

    fn is_input(&self, file: &FileKind) -> bool {
        file.is_tfhe_type(&VALUE_TYPES) || file.is_tfhe_type(&COMPACT_TYPES)
    }

    fn is_result(&self, file: &[u8]) -> bool {
        FileKind::of(file).is_ok_and(|kind| kind.is_tfhe_type(&VALUE_TYPES))
    }

    fn stored_key(&self) -> FileKind {
        FileKind::PreparedKey
    }

    fn open_key<'a>(&self, file: &'a [u8], catalogue: Catalogue) -> Result<OpenedKey<'a>, Error> {
        let key = PreparedKey::open(file, catalogue)?;
        Ok(OpenedKey {
            parameters: key.parameters,
            info: key.info(),
            converter: Box::new(key.converter()?),
            gate_keys: Box::new(key),
        })
    }

    fn open_input(
        &self,
        file: &[u8],
        key: &KeyInfo,
        parameters: &Parameters,
    ) -> Result<Box<dyn OpenedPart>, Error> {
        Ok(Box::new(Integer::open(file, key, parameters)?))
    }

    fn open_result(&self, file: &[u8]) -> Option<Box<dyn OpenedResult>> {
        Some(Box::new(IntegerResult::open(file)?))
    }

    fn result_bytes(&self, parameters: &Parameters, request: &Request) -> usize {
        result::max_file_bytes(parameters, request)
    }

    fn check_accepted_tags(&self, tags: &[Vec<u8>]) -> Result<(), Error> {
        tags::check_limits(tags)
    }

    fn check_format(
        &self,
        key: &KeyInfo,
        length: usize,
        format: ResultFormat,
    ) -> Result<(), Error> {
        match format {
            _ if length > MAX_RESULT_BYTES => {
                Err(Error::UnfitFormat("the widest FheUint holds 256 bytes"))
            }
            ResultFormat::List if !key.compresses => Err(Error::NoCompression),
            ResultFormat::Halves if length != 32 => {
                Err(Error::UnfitFormat("halves need a result of 32 bytes"))
            }
            _ => Ok(()),
        }
    }
}
