//! Solidity values.

use alloy_dyn_abi::DynSolType;
use veilhash_circuit::SolidityType;

use crate::Error;

/// A value of a Solidity type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Value {
    /// Its type.
    pub kind: SolidityType,
    /// Its bytes, as `abi.encodePacked` writes them.
    pub bytes: Vec<u8>,
}

impl Value {
    /// Reads a value as Foundry's `cast` does: numbers in decimal or `0x` hex, or with a unit as in
    /// `1.5 ether`; bytes and addresses in hex. A string is taken as it is, quotes and all.
    pub fn parse(kind: SolidityType, text: &str) -> Result<Self, Error> {
        let (abi_type, expected) = match kind {
            SolidityType::String => return Ok(text.into()),
            SolidityType::Bool => (DynSolType::Bool, "give true or false".to_owned()),
            SolidityType::Address => (DynSolType::Address, "give 0x and 40 hex digits".to_owned()),
            SolidityType::Uint(length) => (
                DynSolType::Uint(8 * length),
                format!("give a whole number from 0 to 2^{} − 1", 8 * length),
            ),
            SolidityType::Int(length) => (
                DynSolType::Int(8 * length),
                format!("give a whole number from −2^{0} to 2^{0} − 1", 8 * length - 1),
            ),
            SolidityType::FixedBytes(length) => {
                (DynSolType::FixedBytes(length), format!("give 0x and {} hex digits", 2 * length))
            }
            SolidityType::Bytes => {
                (DynSolType::Bytes, "give 0x and an even number of hex digits".to_owned())
            }
        };
        let value = abi_type.coerce_str(&text.trim().replacen("0X", "0x", 1));
        let value = value.map_err(|_| Error::BadValue { kind, text: text.to_owned(), expected })?;
        Ok(Self { kind, bytes: value.abi_encode_packed() })
    }

    /// A `uint256`.
    pub fn uint256(number: u128) -> Self {
        Self { kind: SolidityType::Uint(32), bytes: [[0; 16], number.to_be_bytes()].concat() }
    }

    /// An `address`.
    pub fn address(bytes: [u8; 20]) -> Self {
        Self { kind: SolidityType::Address, bytes: bytes.to_vec() }
    }

    /// A `bytes32`.
    pub fn bytes32(bytes: [u8; 32]) -> Self {
        Self { kind: SolidityType::FixedBytes(32), bytes: bytes.to_vec() }
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self { kind: SolidityType::Bool, bytes: vec![value.into()] }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self { kind: SolidityType::String, bytes: text.into() }
    }
}

impl From<Vec<u8>> for Value {
    fn from(bytes: Vec<u8>) -> Self {
        Self { kind: SolidityType::Bytes, bytes }
    }
}
