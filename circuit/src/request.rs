//! What to compute: everything about a job but its ciphertexts.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::solidity::WORD;
use crate::{Algorithm, Encoding, SolidityType};

/// The longest message, once its parts are laid out.
pub const MAX_MESSAGE_BYTES: usize = 128 * 1024;
/// The longest SHAKE output.
pub const MAX_DIGEST_BYTES: usize = 4096;
/// The most parts in a message.
pub const MAX_PARTS: usize = 1024;

/// A hash to compute.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Request {
    /// The hash function.
    pub algorithm: Algorithm,
    /// The digest's length in bytes, if not the algorithm's default.
    pub length: Option<usize>,
    /// How the parts make up the message.
    pub layout: Layout,
    /// The message's parts.
    pub parts: Vec<Part>,
    /// The bytes of the digest that are wanted, if not all.
    pub slice: Option<Range<usize>>,
    /// Makes the result one byte: 1 if the wanted bytes equal these, and 0 otherwise.
    pub equals: Option<Vec<u8>>,
    /// How the result's wires carry its bytes.
    pub output: Encoding,
}

/// How parts are joined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Layout {
    /// One after another, as by Solidity's `abi.encodePacked`.
    #[default]
    Packed,
    /// In words of 32 bytes, as by Solidity's `abi.encode`.
    Abi,
    /// Two parts of 32 bytes, the lesser first, as by OpenZeppelin's `MerkleProof`.
    Sorted,
}

/// One value of a message.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Part {
    /// The value's Solidity type.
    pub kind: SolidityType,
    /// The value's bytes if they are public, and otherwise their number and encoding.
    pub content: Content,
}

/// A part's bytes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Content {
    /// Bytes in the clear, which cost no bootstrap.
    Public(Vec<u8>),
    /// Encrypted bytes, whose ciphertexts travel apart from the request.
    Secret {
        /// The number of bytes.
        length: usize,
        /// How the wires carry them.
        encoding: Encoding,
    },
}

impl Content {
    /// The number of bytes.
    pub fn length(&self) -> usize {
        match self {
            Self::Public(bytes) => bytes.len(),
            Self::Secret { length, .. } => *length,
        }
    }
}

/// Why a request cannot be computed. Parts are counted from 1.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each variant is described by its message")]
pub enum RequestError {
    #[error("the message has {actual} bytes; the limit is {MAX_MESSAGE_BYTES}")]
    MessageTooLong { actual: usize },
    #[error("the message has {actual} parts; the limit is {MAX_PARTS}")]
    TooManyParts { actual: usize },
    #[error("part {part} has type {kind}, which Solidity does not have")]
    NoSuchType { part: usize, kind: SolidityType },
    #[error("part {part} is {} bits wide, but its type {kind} takes {}", actual.saturating_mul(8), expected * 8)]
    WrongWidth { part: usize, kind: SolidityType, expected: usize, actual: usize },
    #[error("part {part} is a bool, so it must be 0 or 1")]
    NotABool { part: usize },
    #[error("{algorithm} always gives {} bytes; only shake128 and shake256 take a length", algorithm.default_length())]
    FixedLength { algorithm: Algorithm },
    #[error("the length is {actual}; it must be from 1 to {MAX_DIGEST_BYTES} bytes")]
    BadLength { actual: usize },
    #[error(
        "the slice {slice:?} must hold at least one byte and lie within the digest's 0..{length}"
    )]
    BadSlice { slice: Range<usize>, length: usize },
    #[error("the value to compare has {actual} bytes, but the digest or its slice has {expected}")]
    WrongComparand { expected: usize, actual: usize },
}

impl Request {
    /// A request for the whole digest of `length` bytes encrypted under a native key.
    pub fn secret_bytes(algorithm: Algorithm, length: usize) -> Self {
        let content = Content::Secret { length, encoding: Encoding::Bits };
        Self {
            algorithm,
            length: None,
            layout: Layout::Packed,
            parts: vec![Part { kind: SolidityType::Bytes, content }],
            slice: None,
            equals: None,
            output: Encoding::Parities,
        }
    }

    /// The length in bytes of the message that is hashed.
    pub fn message_length(&self) -> usize {
        let laid_out = |part: &Part| match (self.layout, part.kind.length()) {
            (Layout::Packed | Layout::Sorted, _) => part.content.length(),
            (Layout::Abi, Some(_)) => WORD,
            // An offset, a length, and the bytes.
            (Layout::Abi, None) => (2 + part.content.length().div_ceil(WORD)).saturating_mul(WORD),
        };
        self.parts.iter().map(laid_out).fold(0, usize::saturating_add)
    }

    /// The length in bytes of the result.
    pub fn result_length(&self) -> usize {
        if self.equals.is_some() { 1 } else { self.wanted().len() }
    }

    /// Checks the request against its types and the limits, in time that its size does not affect.
    pub fn check(&self) -> Result<(), RequestError> {
        if self.parts.len() > MAX_PARTS {
            return Err(RequestError::TooManyParts { actual: self.parts.len() });
        }
        self.parts.iter().zip(1..).try_for_each(|(part, number)| part.check(number))?;
        if self.message_length() > MAX_MESSAGE_BYTES {
            return Err(RequestError::MessageTooLong { actual: self.message_length() });
        }

        let algorithm = self.algorithm;
        let length = self.digest_length();
        let slice = self.wanted();
        if !algorithm.is_extendable() && length != algorithm.default_length() {
            return Err(RequestError::FixedLength { algorithm });
        }
        if !(1..=MAX_DIGEST_BYTES).contains(&length) {
            return Err(RequestError::BadLength { actual: length });
        }
        if slice.is_empty() || slice.end > length {
            return Err(RequestError::BadSlice { slice, length });
        }
        match &self.equals {
            Some(value) if value.len() != slice.len() => {
                Err(RequestError::WrongComparand { expected: slice.len(), actual: value.len() })
            }
            _ => Ok(()),
        }
    }

    /// The bytes of the digest that reach the result.
    pub(crate) fn wanted(&self) -> Range<usize> {
        self.slice.clone().unwrap_or(0..self.digest_length())
    }

    fn digest_length(&self) -> usize {
        self.length.unwrap_or(self.algorithm.default_length())
    }
}

impl Part {
    fn check(&self, part: usize) -> Result<(), RequestError> {
        let kind = self.kind;
        let actual = self.content.length();
        if !kind.exists() {
            return Err(RequestError::NoSuchType { part, kind });
        }
        match (kind.length(), &self.content) {
            (Some(expected), _) if expected != actual => {
                Err(RequestError::WrongWidth { part, kind, expected, actual })
            }
            (_, Content::Public(bytes)) if kind == SolidityType::Bool && bytes[0] > 1 => {
                Err(RequestError::NotABool { part })
            }
            _ => Ok(()),
        }
    }
}
