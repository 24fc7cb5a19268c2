//! Lays a request's parts out as the bytes that are hashed.

use std::iter::repeat_n;

use crate::solidity::WORD;
use crate::{Content, Encoding, Layout, Part, Request, SolidityType};

/// One byte of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Byte {
    Public(u8),
    Secret(SecretByte),
    /// Eight copies of a byte's top bit.
    SignOf(SecretByte),
}

/// Where an encrypted byte is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SecretByte {
    pub part: usize,
    pub index: usize,
    pub encoding: Encoding,
}

const ZERO: Byte = Byte::Public(0);

impl Request {
    /// The message as it is hashed, if the request is valid and every part is public.
    pub fn public_message(&self) -> Option<Vec<u8>> {
        self.check().ok()?;
        let public = |byte: Byte| if let Byte::Public(byte) = byte { Some(byte) } else { None };
        bytes(self).into_iter().map(public).collect()
    }
}

pub(crate) fn bytes(request: &Request) -> Vec<Byte> {
    let parts = request.parts.iter().enumerate().map(|(at, part)| (part.kind, packed(at, part)));
    match request.layout {
        Layout::Packed | Layout::Sorted => parts.flat_map(|(_, bytes)| bytes).collect(),
        Layout::Abi => abi_encode(parts),
    }
}

fn packed(place: usize, part: &Part) -> Vec<Byte> {
    match part.content {
        Content::Public(ref bytes) => bytes.iter().copied().map(Byte::Public).collect(),
        Content::Secret { length, encoding } => (0..length)
            .map(|index| Byte::Secret(SecretByte { part: place, index, encoding }))
            .collect(),
    }
}

/// Solidity's `abi.encode`: a word for each part, which for `bytes` and `string` is the offset of
/// a length and the padded bytes.
fn abi_encode(parts: impl ExactSizeIterator<Item = (SolidityType, Vec<Byte>)>) -> Vec<Byte> {
    let head_length = WORD * parts.len();
    let mut head = Vec::new();
    let mut tail = Vec::new();
    for (kind, bytes) in parts {
        match kind {
            SolidityType::Bool | SolidityType::Address | SolidityType::Uint(_) => {
                head.extend(left_padded(ZERO, bytes));
            }
            SolidityType::Int(_) => head.extend(left_padded(sign(bytes[0]), bytes)),
            SolidityType::FixedBytes(_) => head.extend(right_padded(bytes)),
            SolidityType::Bytes | SolidityType::String => {
                head.extend(number(head_length + tail.len()));
                tail.extend(number(bytes.len()).chain(right_padded(bytes)));
            }
        }
    }
    head.extend(tail);
    head
}

fn left_padded(fill: Byte, bytes: Vec<Byte>) -> impl Iterator<Item = Byte> {
    repeat_n(fill, WORD - bytes.len()).chain(bytes)
}

fn right_padded(mut bytes: Vec<Byte>) -> Vec<Byte> {
    bytes.resize(bytes.len().next_multiple_of(WORD), ZERO);
    bytes
}

fn number(value: usize) -> impl Iterator<Item = Byte> {
    left_padded(ZERO, value.to_be_bytes().map(Byte::Public).to_vec())
}

fn sign(byte: Byte) -> Byte {
    match byte {
        Byte::Public(byte) => Byte::Public((byte.cast_signed() >> 7).cast_unsigned()),
        Byte::Secret(byte) | Byte::SignOf(byte) => Byte::SignOf(byte),
    }
}
