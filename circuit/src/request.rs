//! What to compute: everything about a job but its ciphertexts.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::check::MAX_DIGEST_BYTES;
use crate::part::walk;
use crate::{Algorithm, Content, Encoding, Layout, Part, RequestError, SolidityType};

/// A hash to compute, or a comparison.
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

impl Request {
    /// A request for the whole digest of `length` bytes encrypted under a native key.
    pub fn secret_bytes(algorithm: Algorithm, length: usize) -> Self {
        let content = Content::Secret { length, encoding: Encoding::Bits };
        let parts = vec![Part { kind: SolidityType::Bytes, content }];
        Self { algorithm, ..Self::keccak256(Layout::Packed, parts, Encoding::Parities) }
    }

    /// A request for the whole Keccak-256 digest of `parts`.
    pub fn keccak256(layout: Layout, parts: Vec<Part>, output: Encoding) -> Self {
        Self {
            algorithm: Algorithm::Keccak256,
            length: None,
            layout,
            parts,
            slice: None,
            equals: None,
            output,
        }
    }

    /// A request that hashes nothing: whether its one part is `equals`, or its two parts are equal.
    ///
    /// The XOR of the parts takes the digest's place, so two parts are compared with zeros.
    pub fn comparison(
        parts: Vec<Part>,
        equals: Option<Vec<u8>>,
        output: Encoding,
    ) -> Result<Self, RequestError> {
        let equals = match (&parts[..], equals) {
            ([_], Some(value)) => value,
            ([first, _], None) => vec![0; first.packed_length().min(MAX_DIGEST_BYTES)],
            (_, equals) => {
                let actual = parts.len() + usize::from(equals.is_some());
                return Err(RequestError::NotTwoOperands { actual });
            }
        };
        Ok(Self { equals: Some(equals), ..Self::keccak256(Layout::Compared, parts, output) })
    }

    /// Whether the request came from [`Request::comparison`].
    pub fn is_comparison(&self) -> bool {
        self.layout == Layout::Compared
    }

    /// The parts of public or secret bytes, depth first. A leaf's *place* is its position here.
    pub fn leaves(&self) -> impl Iterator<Item = &Part> {
        walk(&self.parts).filter(|part| part.content.parts().is_none())
    }

    /// The length in bytes of the message that is hashed, in which an inner hash takes 32.
    pub fn message_length(&self) -> usize {
        self.layout.length(&self.parts)
    }

    /// The length in bytes of the result.
    pub fn result_length(&self) -> usize {
        if self.equals.is_some() { 1 } else { self.wanted().len() }
    }

    /// The bytes of the digest that reach the result.
    pub fn wanted(&self) -> Range<usize> {
        self.slice.clone().unwrap_or(0..self.digest_length())
    }

    /// The length in bytes of the digest, or of each operand of a comparison.
    pub fn digest_length(&self) -> usize {
        match self.parts.first() {
            Some(operand) if self.is_comparison() => operand.packed_length(),
            _ => self.length.unwrap_or(self.algorithm.default_length()),
        }
    }
}
