//! The Solidity types that a message's parts can have.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The bytes in a word of the EVM.
pub(crate) const WORD: usize = 32;

/// A part's type, without the types of any elements, which a [`PartType`](crate::PartType) has. The
/// value of a type without elements is always given as `abi.encodePacked` would write it.
// Variants are stored and hashed by their position, so new ones go last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum SolidityType {
    /// `bool`: one byte, 0 or 1.
    Bool,
    /// `address`: 20 bytes.
    Address,
    /// `uintN`, big-endian, by its length in bytes.
    Uint(usize),
    /// `intN`, big-endian in two's complement, by its length in bytes.
    Int(usize),
    /// `bytesN`, by its length.
    FixedBytes(usize),
    /// `bytes`.
    Bytes,
    /// `string`, in UTF-8.
    String,
    /// `T[]`.
    Array,
    /// `T[N]`.
    FixedArray,
    /// A tuple, or a struct.
    Tuple,
}

impl SolidityType {
    /// The length in bytes of every value of the type, unless that varies.
    pub fn length(self) -> Option<usize> {
        match self {
            Self::Bool => Some(1),
            Self::Address => Some(20),
            Self::Uint(length) | Self::Int(length) | Self::FixedBytes(length) => Some(length),
            Self::Bytes | Self::String | Self::Array | Self::FixedArray | Self::Tuple => None,
        }
    }

    /// Whether the type is neither an array nor a tuple.
    pub fn is_elementary(self) -> bool {
        !matches!(self, Self::Array | Self::FixedArray | Self::Tuple)
    }

    /// Whether `abi.encode` writes a value's length before it.
    pub(crate) fn has_length_prefix(self) -> bool {
        matches!(self, Self::Bytes | Self::String | Self::Array)
    }

    /// Whether Solidity has a type of this width.
    pub(crate) fn exists(self) -> bool {
        self.length().is_none_or(|length| (1..=WORD).contains(&length))
    }
}

impl fmt::Display for SolidityType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Bool => write!(formatter, "bool"),
            Self::Address => write!(formatter, "address"),
            Self::Uint(length) => write!(formatter, "uint{}", length.saturating_mul(8)),
            Self::Int(length) => write!(formatter, "int{}", length.saturating_mul(8)),
            Self::FixedBytes(length) => write!(formatter, "bytes{length}"),
            Self::Bytes => write!(formatter, "bytes"),
            Self::String => write!(formatter, "string"),
            Self::Array => write!(formatter, "array"),
            Self::FixedArray => write!(formatter, "fixed array"),
            Self::Tuple => write!(formatter, "tuple"),
        }
    }
}

/// The error for a name that matches no supported type.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "unknown type {0:?}; choose bool, address, uint8 to uint256, int8 to int256, \
     bytes1 to bytes32, bytes or string, or arrays and tuples of them, as in (uint8,string)[]"
)]
pub struct UnknownType(pub String);

impl FromStr for SolidityType {
    type Err = UnknownType;

    /// Reads the name of a type without elements.
    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let canonical = match name {
            "uint" => "uint256",
            "int" => "int256",
            other => other,
        };
        let size = canonical.trim_start_matches(char::is_alphabetic).parse().unwrap_or(0);
        [Self::Uint(size / 8), Self::Int(size / 8), Self::FixedBytes(size)]
            .into_iter()
            .chain([Self::Bool, Self::Address, Self::Bytes, Self::String])
            .find(|candidate| candidate.exists() && candidate.to_string() == canonical)
            .ok_or_else(|| UnknownType(name.to_owned()))
    }
}
