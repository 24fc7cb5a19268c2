//! The values that a message is made of. A part may hold other parts.

use serde::{Deserialize, Serialize};

use crate::solidity::WORD;
use crate::{Encoding, SolidityType};

/// How parts are joined.
// Variants are stored and hashed by their position, so new ones go last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Layout {
    /// One after another, as by Solidity's `abi.encodePacked`.
    #[default]
    Packed,
    /// In words of 32 bytes, as by Solidity's `abi.encode`.
    Abi,
    /// Two parts of 32 bytes, the lesser first, as by OpenZeppelin's `MerkleProof`.
    Sorted,
    /// Neither joined nor hashed: the parts are the operands of a comparison.
    #[doc(hidden)]
    Compared,
}

/// One value of a message.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Part {
    /// The value's Solidity type.
    pub kind: SolidityType,
    /// What the value is made of.
    pub content: Content,
}

/// What a part is made of. A part of public or secret bytes is a *leaf*.
// Variants are stored and hashed by their position, so new ones go last.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Content {
    /// Bytes in the clear, which cost no bootstrap.
    Public(Vec<u8>),
    /// Encrypted bytes, whose ciphertexts travel apart from the request. An integer with fewer
    /// bytes than its type is widened: with zeros for `uintN`, and with its sign for `intN`.
    Secret {
        /// The number of bytes.
        length: usize,
        /// How the wires carry them.
        encoding: Encoding,
    },
    /// The elements of an array, or the members of a tuple.
    Elements(Vec<Part>),
    /// The Keccak-256 digest of an inner message.
    Hash {
        /// How the parts make up the inner message.
        layout: Layout,
        /// The inner message's parts.
        parts: Vec<Part>,
    },
}

impl Content {
    /// The number of bytes, before any widening or padding.
    pub fn length(&self) -> usize {
        match self {
            Self::Public(bytes) => bytes.len(),
            Self::Secret { length, .. } => *length,
            Self::Elements(parts) => total(parts, |part| part.content.length()),
            Self::Hash { .. } => WORD,
        }
    }

    /// The parts directly inside, or `None` for a leaf.
    pub fn parts(&self) -> Option<&[Part]> {
        match self {
            Self::Public(_) | Self::Secret { .. } => None,
            Self::Elements(parts) | Self::Hash { parts, .. } => Some(parts),
        }
    }
}

impl Part {
    /// The `bytes32` that is the Keccak-256 digest of `parts`.
    pub fn hash(layout: Layout, parts: Vec<Self>) -> Self {
        Self { kind: SolidityType::FixedBytes(WORD), content: Content::Hash { layout, parts } }
    }

    /// Whether `abi.encode` puts the value after the heads, and an offset in its place.
    pub(crate) fn is_dynamic(&self) -> bool {
        match (self.kind, &self.content) {
            (SolidityType::Bytes | SolidityType::String | SolidityType::Array, _) => true,
            (_, Content::Elements(parts)) => parts.iter().any(Self::is_dynamic),
            _ => false,
        }
    }

    /// The bytes that `abi.encodePacked` writes for the value.
    pub(crate) fn packed_length(&self) -> usize {
        match (self.kind, &self.content) {
            (SolidityType::Tuple, Content::Elements(parts)) => total(parts, Self::packed_length),
            (_, Content::Elements(parts)) => total(parts, Self::abi_length),
            (kind, content) => kind.length().unwrap_or(content.length()),
        }
    }

    /// The bytes that `abi.encode` writes for the value, with its offset and length if it has them.
    pub(crate) fn abi_length(&self) -> usize {
        let body = match &self.content {
            Content::Elements(parts) => total(parts, Self::abi_length),
            _ => self.packed_length().div_ceil(WORD).saturating_mul(WORD),
        };
        let words = usize::from(self.is_dynamic()) + usize::from(self.kind.has_length_prefix());
        body.saturating_add(words * WORD)
    }
}

impl Layout {
    /// The length in bytes of the message that `parts` make up.
    pub(crate) fn length(self, parts: &[Part]) -> usize {
        total(parts, if self == Self::Abi { Part::abi_length } else { Part::packed_length })
    }
}

/// Every part at any depth, each before those that it holds.
pub(crate) fn walk(parts: &[Part]) -> impl Iterator<Item = &Part> {
    let mut pending: Vec<&Part> = parts.iter().rev().collect();
    std::iter::from_fn(move || {
        let part = pending.pop()?;
        pending.extend(part.content.parts().unwrap_or_default().iter().rev());
        Some(part)
    })
}

/// Lengths come from callers, so their sum saturates.
fn total(parts: &[Part], length: fn(&Part) -> usize) -> usize {
    parts.iter().map(length).fold(0, usize::saturating_add)
}
