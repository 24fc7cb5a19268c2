//! Lays a request's parts out as the bytes that are hashed.

use std::iter::repeat_n;

use sha3::{Digest, Keccak256};

use crate::solidity::WORD;
use crate::{Algorithm, Content, Encoding, Layout, Part, Request, SolidityType};

/// One use of a hash function: a request's own, or an inner hash.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Hashing {
    /// The hash function.
    pub algorithm: Algorithm,
    /// The message, before padding.
    pub message: Vec<Byte>,
    /// Whether the message is two halves of 32 bytes, to be swapped if the first is the greater
    /// big-endian number. Two public halves come sorted already, and do not set this.
    pub sorted: bool,
}

/// One byte of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Byte {
    /// A byte in the clear.
    Public(u8),
    /// An encrypted byte.
    Secret(SecretByte),
    /// Eight copies of an encrypted byte's top bit.
    SignOf(SecretByte),
    /// A byte of an inner hash's digest.
    Digest {
        /// The inner hash's position in [`Request::hashes`].
        hash: usize,
        /// The byte's position in the digest.
        index: usize,
    },
}

/// Where an encrypted byte is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SecretByte {
    /// The place of its part among [`Request::leaves`].
    pub part: usize,
    /// Its position in the part's ciphertext.
    pub index: usize,
    /// How the part's wires carry it.
    pub encoding: Encoding,
}

const ZERO: Byte = Byte::Public(0);

impl Request {
    /// The hashes of a valid request: each inner hash before the one that reads it, and the
    /// request's own last. An inner hash of public bytes is left out, and its digest is public.
    ///
    /// For a comparison, the last message is the operands, one after the other.
    pub fn hashes(&self) -> Vec<Hashing> {
        let mut encoder = Encoder::default();
        let own = encoder.hashing(self.algorithm, self.layout, &self.parts);
        encoder.hashes.push(own);
        encoder.hashes
    }

    /// The message as it is hashed, if the request is valid and every part is public.
    pub fn public_message(&self) -> Option<Vec<u8>> {
        self.check().ok()?;
        public(&self.hashes().pop()?.message)
    }
}

/// Visits parts depth first, which is the order of their places.
#[derive(Default)]
struct Encoder {
    next_place: usize,
    hashes: Vec<Hashing>,
}

impl Encoder {
    fn hashing(&mut self, algorithm: Algorithm, layout: Layout, parts: &[Part]) -> Hashing {
        let mut message = if layout == Layout::Abi { self.abi(parts) } else { self.packed(parts) };
        let mut sorted = layout == Layout::Sorted;
        if sorted && let Some(bytes) = public(&message) {
            if bytes[..WORD] > bytes[WORD..] {
                message.rotate_left(WORD);
            }
            sorted = false;
        }
        Hashing { algorithm, message, sorted }
    }

    /// Solidity's `abi.encodePacked`.
    fn packed(&mut self, parts: &[Part]) -> Vec<Byte> {
        let mut bytes = Vec::new();
        for part in parts {
            bytes.extend(self.value(part));
        }
        bytes
    }

    /// Solidity's `abi.encode`: a head for each part, which for a dynamic one is the offset of its
    /// tail.
    fn abi(&mut self, parts: &[Part]) -> Vec<Byte> {
        let head_length = |part: &Part| if part.is_dynamic() { WORD } else { part.abi_length() };
        let heads_length: usize = parts.iter().map(head_length).sum();
        let mut heads = Vec::with_capacity(heads_length);
        let mut tails = Vec::new();
        for part in parts {
            if part.is_dynamic() {
                heads.extend(number(heads_length + tails.len()));
                tails.extend(self.words(part));
            } else {
                heads.extend(self.words(part));
            }
        }
        heads.extend(tails);
        heads
    }

    /// One value as `abi.encodePacked` writes it, which pads an array's elements to words.
    fn value(&mut self, part: &Part) -> Vec<Byte> {
        let place = self.next_place;
        match part.content {
            Content::Public(ref bytes) => {
                self.next_place += 1;
                bytes.iter().copied().map(Byte::Public).collect()
            }
            Content::Secret { length, encoding } => {
                self.next_place += 1;
                let byte = |index| Byte::Secret(SecretByte { part: place, index, encoding });
                widened(part.kind, (0..length).map(byte).collect(), part.packed_length())
            }
            Content::Elements(ref parts) if part.kind == SolidityType::Tuple => self.packed(parts),
            Content::Elements(ref parts) => self.abi(parts),
            Content::Hash { layout, ref parts } => self.digest(layout, parts),
        }
    }

    /// One value as `abi.encode` writes it, without its offset.
    fn words(&mut self, part: &Part) -> Vec<Byte> {
        let (count, body) = match (part.kind, &part.content) {
            (_, Content::Elements(parts)) => (parts.len(), self.abi(parts)),
            (SolidityType::FixedBytes(_) | SolidityType::Bytes | SolidityType::String, content) => {
                (content.length(), right_padded(self.value(part)))
            }
            (kind, _) => (1, widened(kind, self.value(part), WORD)),
        };
        if part.kind.has_length_prefix() { [number(count), body].concat() } else { body }
    }

    fn digest(&mut self, layout: Layout, parts: &[Part]) -> Vec<Byte> {
        let hashing = self.hashing(Algorithm::Keccak256, layout, parts);
        if let Some(message) = public(&hashing.message) {
            return Keccak256::digest(message).into_iter().map(Byte::Public).collect();
        }
        let hash = self.hashes.len();
        self.hashes.push(hashing);
        (0..WORD).map(|index| Byte::Digest { hash, index }).collect()
    }
}

fn public(message: &[Byte]) -> Option<Vec<u8>> {
    let known = |byte: &Byte| if let Byte::Public(byte) = byte { Some(*byte) } else { None };
    message.iter().map(known).collect()
}

/// Extends a big-endian number to `length` bytes: an `intN` with its sign, and others with zeros.
fn widened(kind: SolidityType, bytes: Vec<Byte>, length: usize) -> Vec<Byte> {
    let fill = match (kind, bytes.first()) {
        (SolidityType::Int(_), Some(Byte::Public(byte))) => {
            Byte::Public((byte.cast_signed() >> 7).cast_unsigned())
        }
        (SolidityType::Int(_), Some(Byte::Secret(byte) | Byte::SignOf(byte))) => {
            Byte::SignOf(*byte)
        }
        _ => ZERO,
    };
    repeat_n(fill, length - bytes.len()).chain(bytes).collect()
}

fn right_padded(mut bytes: Vec<Byte>) -> Vec<Byte> {
    bytes.resize(bytes.len().next_multiple_of(WORD), ZERO);
    bytes
}

fn number(value: usize) -> Vec<Byte> {
    widened(SolidityType::Uint(WORD), value.to_be_bytes().map(Byte::Public).to_vec(), WORD)
}
