//! A value's blocks, in the form that they are read into.

use serde::{Deserialize, Serialize};
use tfhe::integer::ciphertext::DataKind;
use tfhe::shortint::Ciphertext;
use veilhash_circuit::{Encoding, SolidityType};

use super::block::{self, BLOCKS_PER_BYTE};
use super::compact::CompactValue;
use crate::gate_keys::{Lookup, RotationKey};
use crate::{CiphertextShape, Error, Parameters, Wire};

/// As many blocks as the widest integer of the crate has.
const MAX_BLOCKS: usize = 1024;

/// A value's blocks, the least significant first.
pub(super) enum Blocks {
    /// Blocks that were not compressed, or only seeded.
    Wires(Vec<Wire>),
    /// Compressed blocks, each of which a blind rotation under this key unpacks.
    Lookups(RotationKey, Vec<Lookup>),
    /// Blocks that were encrypted under a public key.
    Compact(CompactValue),
}

/// What sort of value the blocks make up.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Family {
    Bool,
    Unsigned,
    Signed,
}

impl Family {
    /// The family of a list's value, and the number of its blocks.
    pub fn of(kind: DataKind) -> Result<(Self, usize), Error> {
        let (family, count) = match kind {
            DataKind::Boolean => (Self::Bool, 1),
            DataKind::Unsigned(count) => (Self::Unsigned, count.get()),
            DataKind::Signed(count) => (Self::Signed, count.get()),
            DataKind::String { .. } => return Err(Error::UnfitValue("it is a tfhe-rs string")),
        };
        check_count(count).map(|()| (family, count))
    }

    /// The shape of a value of so many blocks.
    pub fn shape(self, blocks: usize) -> Result<CiphertextShape, Error> {
        let length = blocks.div_ceil(BLOCKS_PER_BYTE);
        let kind = match self {
            Self::Bool if blocks == 1 => SolidityType::Bool,
            _ if blocks == 0 || !blocks.is_multiple_of(BLOCKS_PER_BYTE) => {
                return Err(unsupported_width(blocks));
            }
            // Solidity has no integer this wide.
            _ if length > 32 => SolidityType::Bytes,
            Self::Signed => SolidityType::Int(length),
            _ => SolidityType::Uint(length),
        };
        Ok(CiphertextShape::new(length, Encoding::Blocks, kind))
    }

    /// The largest number that one of its blocks may hold.
    pub fn max_degree(self) -> u64 {
        match self {
            Self::Bool => block::BOOLEAN_DEGREE,
            Self::Unsigned | Self::Signed => block::BLOCK_DEGREE,
        }
    }
}

pub(super) fn unsupported_width(blocks: usize) -> Error {
    Error::UnsupportedWidth { bits: blocks.saturating_mul(2) }
}

/// Refuses more blocks than 2,048 bits take. Call it before any work that grows with their number.
pub(super) fn check_count(blocks: usize) -> Result<(), Error> {
    if blocks <= MAX_BLOCKS { Ok(()) } else { Err(unsupported_width(blocks)) }
}

/// Checks uncompressed blocks, and turns them into wires.
pub(super) fn plain(
    blocks: &[Ciphertext],
    family: Family,
    parameters: &Parameters,
) -> Result<Blocks, Error> {
    check_count(blocks.len())?;
    blocks
        .iter()
        .map(|block| block::to_wire(block, family.max_degree(), parameters))
        .collect::<Result<_, _>>()
        .map(Blocks::Wires)
}
