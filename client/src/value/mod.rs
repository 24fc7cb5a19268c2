//! Values of Solidity's types, from text, from Rust's types and from those of `alloy-primitives`.

mod elements;

use alloy_dyn_abi::DynSolType;
use alloy_primitives::{Address, FixedBytes, Signed, U256, Uint};
pub(crate) use elements::split_elements;
use veilhash_circuit::SolidityType;

use crate::Error;

/// A value of a Solidity type. [`Part`](crate::Part)'s constructors take anything that converts to
/// one. Arrays and tuples are parts that hold other parts.
///
/// | Solidity | Rust |
/// |---|---|
/// | `uintN`, `intN` | [`U256`], [`I256`](alloy_primitives::I256), and the narrower [aliases](alloy_primitives::aliases) |
/// | `address` | [`Address`] |
/// | `bytesN` | [`B256`](alloy_primitives::B256), and any shorter [`FixedBytes`] |
/// | `bytes` | `Vec<u8>`, [`Bytes`](alloy_primitives::Bytes) |
/// | `string` | `&str`, `String` |
/// | `bool` | `bool` |
///
/// ```
/// use veilhash::alloy_primitives::U256;
/// use veilhash::{SolidityType, Value};
///
/// let largest = Value::from(U256::MAX);
/// assert_eq!((largest.kind, largest.bytes), (SolidityType::Uint(32), vec![0xff; 32]));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Value {
    /// The value's type.
    pub kind: SolidityType,
    /// The value's bytes, as `abi.encodePacked` writes them.
    pub bytes: Vec<u8>,
}

impl Value {
    /// Reads a value as Foundry's `cast` does: numbers in decimal or `0x` hex, or with a unit as in
    /// `1.5 ether`; bytes and addresses in hex. An address in mixed case must pass its ERC-55
    /// checksum. A string is taken as it is, quotes and all.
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
            SolidityType::Array | SolidityType::FixedArray | SolidityType::Tuple => {
                let expected = "only a Part has elements".to_owned();
                return Err(Error::BadValue { kind, text: text.to_owned(), expected });
            }
            SolidityType::Bytes => {
                (DynSolType::Bytes, "give 0x and an even number of hex digits".to_owned())
            }
        };
        let value = abi_type.coerce_str(&text.trim().replacen("0X", "0x", 1));
        let value = value.map_err(|_| Error::BadValue { kind, text: text.to_owned(), expected })?;
        if value.as_address().is_some_and(|address| !passes_checksum(address, text.trim())) {
            let expected = "its mixed case fails the ERC-55 checksum, so it has a typo".to_owned();
            return Err(Error::BadValue { kind, text: text.to_owned(), expected });
        }
        Ok(Self { kind, bytes: value.abi_encode_packed() })
    }

    /// A `uint256` from a number that Rust can write. For the full range, convert a [`U256`].
    pub fn uint256(number: u128) -> Self {
        U256::from(number).into()
    }

    /// An `address` from its bytes.
    pub fn address(bytes: [u8; 20]) -> Self {
        Address::new(bytes).into()
    }

    /// A `bytes32` from its bytes.
    pub fn bytes32(bytes: [u8; 32]) -> Self {
        FixedBytes(bytes).into()
    }

    /// The bytes, widened if `wide` is a wider integer type that holds every value of this one.
    pub(crate) fn into_bytes_of(self, wide: SolidityType) -> Vec<u8> {
        use SolidityType::{Int, Uint};

        let is_negative = self.bytes.first().is_some_and(|byte| byte.cast_signed() < 0);
        let (fill, length) = match (self.kind, wide) {
            (Int(_), Int(length @ ..=32)) if is_negative => (0xff, length),
            (Int(_), Int(length @ ..=32))
            | (Uint(_), Uint(length @ ..=32) | Int(length @ ..=32)) => (0, length),
            _ => return self.bytes,
        };
        [vec![fill; length.saturating_sub(self.bytes.len())], self.bytes].concat()
    }
}

/// Whether an address was written in one case, or in the mixed case of ERC-55.
fn passes_checksum(address: Address, text: &str) -> bool {
    let digits = &text[text.len() - 2 * address.len()..];
    let is_mixed = digits.contains(char::is_uppercase) && digits.contains(char::is_lowercase);
    !is_mixed || address.to_checksum(None).ends_with(digits)
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self { kind: SolidityType::Bool, bytes: vec![value.into()] }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self { kind: SolidityType::String, bytes: text.into() }
    }
}

impl From<Vec<u8>> for Value {
    fn from(bytes: Vec<u8>) -> Self {
        Self { kind: SolidityType::Bytes, bytes }
    }
}

impl From<alloy_primitives::Bytes> for Value {
    fn from(bytes: alloy_primitives::Bytes) -> Self {
        Vec::from(bytes).into()
    }
}

impl From<Address> for Value {
    fn from(address: Address) -> Self {
        Self { kind: SolidityType::Address, bytes: address.to_vec() }
    }
}

impl<const N: usize> From<FixedBytes<N>> for Value {
    fn from(bytes: FixedBytes<N>) -> Self {
        Self { kind: SolidityType::FixedBytes(const { length_of(8 * N) }), bytes: bytes.to_vec() }
    }
}

impl<const BITS: usize, const LIMBS: usize> From<Uint<BITS, LIMBS>> for Value {
    fn from(number: Uint<BITS, LIMBS>) -> Self {
        Self {
            kind: SolidityType::Uint(const { length_of(BITS) }),
            bytes: number.to_be_bytes_vec(),
        }
    }
}

impl<const BITS: usize, const LIMBS: usize> From<Signed<BITS, LIMBS>> for Value {
    fn from(number: Signed<BITS, LIMBS>) -> Self {
        Self { kind: SolidityType::Int(const { length_of(BITS) }), ..number.into_raw().into() }
    }
}

/// A type's length in bytes. It stops the build if Solidity has no type of this width.
const fn length_of(bits: usize) -> usize {
    assert!(
        matches!(bits, 8..=256) && bits.is_multiple_of(8),
        "Solidity has no type of this width"
    );
    bits / 8
}
