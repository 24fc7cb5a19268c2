//! The Solidity types that a message's parts can have.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The bytes in a word of the EVM.
pub(crate) const WORD: usize = 32;

/// A part's type. Its value is always given as `abi.encodePacked` would write it.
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
}

impl SolidityType {
    /// The length in bytes of every value of the type, unless that varies.
    pub fn length(self) -> Option<usize> {
        match self {
            Self::Bool => Some(1),
            Self::Address => Some(20),
            Self::Uint(length) | Self::Int(length) | Self::FixedBytes(length) => Some(length),
            Self::Bytes | Self::String => None,
        }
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
        }
    }
}

/// The error for a name that matches no supported type.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "unknown type {0:?}; choose bool, address, uint8 to uint256, int8 to int256, \
     bytes1 to bytes32, bytes or string"
)]
pub struct UnknownType(pub String);

impl FromStr for SolidityType {
    type Err = UnknownType;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let canonical = match name {
            "uint" => "uint256",
            "int" => "int256",
            other => other,
        };
        (1..=WORD)
            .flat_map(|length| [Self::Uint(length), Self::Int(length), Self::FixedBytes(length)])
            .chain([Self::Bool, Self::Address, Self::Bytes, Self::String])
            .find(|candidate| candidate.to_string() == canonical)
            .ok_or_else(|| UnknownType(name.to_owned()))
    }
}
