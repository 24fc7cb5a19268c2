//! A value's blocks, in the form that they are read into.

use tfhe::shortint::Ciphertext;

use super::block;
use crate::gate_keys::{Lookup, RotationKey};
use crate::{Error, Parameters, Wire};

/// As many blocks as the widest integer of the crate has.
const MAX_BLOCKS: usize = 1024;

/// A value's blocks, the least significant first.
pub(super) enum Blocks {
    /// Blocks that were not compressed, or only seeded.
    Wires(Vec<Wire>),
    /// Compressed blocks, each of which a blind rotation under this key unpacks.
    Lookups(RotationKey, Vec<Lookup>),
}

/// What sort of value the blocks make up.
#[derive(Clone, Copy)]
pub(super) enum Family {
    Bool,
    Unsigned,
    Signed,
}

impl Family {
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
