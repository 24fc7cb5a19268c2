//! Checks what a result's file shows without the secret key: its form, its kind and its length.

use std::fmt;

use serde::de::DeserializeOwned;
use tfhe::integer::IntegerCiphertext;
use tfhe::integer::ciphertext::DataKind;
use tfhe::named::Named;
use tfhe::{CompressedCiphertextList, FheUint256, Unversionize};
use veilhash_keys::{FileKind, KeyKind};

use crate::{Catalogue, KeyId, Parameters, ResultFormat, ResultShape};

/// Above every ciphertext that the service reads or writes.
pub(crate) const MAX_CIPHERTEXT_BYTES: u64 = 64 << 20;

/// The lengths in bytes of the `FheUint` types. A result comes in the narrowest that holds it.
const UINT_LENGTHS: [usize; 10] = [1, 2, 4, 8, 16, 20, 32, 64, 128, 256];
const BLOCKS_PER_BYTE: usize = 4;
const HALF_BLOCKS: usize = 16 * BLOCKS_PER_BYTE;

/// The bytes of a native file before its contents.
const ENVELOPE_BYTES: usize = 16;

/// How a result is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ResultForm {
    Native,
    TfheRs(ResultFormat),
}

/// The public facts about a result's file.
pub(crate) enum ResultFile {
    Native { key: KeyId, is_boolean: bool, words: usize },
    TfheRs { format: ResultFormat, kind: DataKind },
}

impl ResultFile {
    /// Reads a file, unless it is damaged or is no result.
    pub fn read(file: &[u8]) -> Option<Self> {
        match FileKind::of(file).ok()? {
            FileKind::Digest if FileKind::Digest.is_whole(file) => Self::read_native(file),
            FileKind::TfheRs(type_name) => Self::read_tfhe_rs(file, &type_name),
            _ => None,
        }
    }

    pub fn form(&self) -> ResultForm {
        match *self {
            Self::Native { .. } => ResultForm::Native,
            Self::TfheRs { format, .. } => ResultForm::TfheRs(format),
        }
    }

    /// Whether the file names a key other than `expected`. A `tfhe-rs` value names none.
    pub fn is_under_another_key(&self, expected: KeyId) -> bool {
        matches!(*self, Self::Native { key, .. } if key != expected)
    }

    pub fn has_shape(&self, shape: ResultShape) -> bool {
        match (self, shape) {
            (&Self::Native { is_boolean, words, .. }, ResultShape::Boolean) => {
                is_boolean && has_native_length(words, 1)
            }
            (&Self::Native { is_boolean, words, .. }, ResultShape::Bytes(length)) => {
                !is_boolean && has_native_length(words, length)
            }
            (Self::TfheRs { kind, .. }, ResultShape::Boolean) => *kind == DataKind::Boolean,
            (Self::TfheRs { kind, .. }, ResultShape::Bytes(length)) => {
                let widened = UINT_LENGTHS.into_iter().find(|&fitting| fitting >= length);
                widened.and_then(|length| unsigned(length * BLOCKS_PER_BYTE)) == Some(*kind)
            }
        }
    }

    fn read_native(file: &[u8]) -> Option<Self> {
        let (&key, rest) = file.get(ENVELOPE_BYTES..)?.split_first_chunk()?;
        let (&is_boolean, rest) = rest.split_first()?;
        let words = u64::from_le_bytes(*rest.first_chunk()?).try_into().ok()?;
        Some(Self::Native { key: KeyId(key), is_boolean: is_boolean != 0, words })
    }

    fn read_tfhe_rs(mut file: &[u8], type_name: &str) -> Option<Self> {
        let (format, kind) = match type_name {
            "FheBool" => (ResultFormat::Uint, DataKind::Boolean),
            "FheUint" => match take_uint(&mut file)? {
                blocks if file.is_empty() => (ResultFormat::Uint, unsigned(blocks)?),
                HALF_BLOCKS if take_uint(&mut file)? == HALF_BLOCKS && file.is_empty() => {
                    (ResultFormat::Halves, unsigned(2 * HALF_BLOCKS)?)
                }
                _ => return None,
            },
            "CompressedCiphertextList" => {
                let (list, ..) = take::<CompressedCiphertextList>(&mut file)?.into_raw_parts();
                (ResultFormat::List, list.get_kind_of(0).filter(|_| list.len() == 1)?)
            }
            _ => return None,
        };
        Some(Self::TfheRs { format, kind })
    }
}

impl fmt::Display for ResultForm {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Native => "a native result",
            Self::TfheRs(ResultFormat::Uint) => "one tfhe-rs value",
            Self::TfheRs(ResultFormat::List) => "a tfhe-rs compressed list",
            Self::TfheRs(ResultFormat::Halves) => "two tfhe-rs halves",
        })
    }
}

/// A file does not name its parameter set, so this tries each. If none fits, no key of a shipped
/// set decrypts the file to any length.
fn has_native_length(words: usize, length: usize) -> bool {
    let words_per_byte = |set: &Parameters| 8 / set.slots * (set.lwe_dimension.0 + set.slots);
    let lengths: Vec<usize> = (Catalogue::SECURE.0.iter())
        .filter(|set| set.kind == KeyKind::Native && words.is_multiple_of(words_per_byte(set)))
        .map(|set| words / words_per_byte(set))
        .collect();
    lengths.is_empty() || lengths.contains(&length)
}

fn unsigned(blocks: usize) -> Option<DataKind> {
    blocks.try_into().ok().map(DataKind::Unsigned)
}

/// Takes a `FheUint` off the front of a file, and counts its blocks. Every width serialises alike.
fn take_uint(file: &mut &[u8]) -> Option<usize> {
    Some(take::<FheUint256>(file)?.into_raw_parts().0.blocks().len())
}

fn take<T: DeserializeOwned + Unversionize + Named>(file: &mut &[u8]) -> Option<T> {
    tfhe::safe_serialization::safe_deserialize(file, MAX_CIPHERTEXT_BYTES).ok()
}
