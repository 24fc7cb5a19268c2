//! What is public about a ciphertext: its length, its encoding and its type.

use veilhash_circuit::{Content, Encoding, Part, Request, SolidityType};

use crate::Error;

/// What a ciphertext holds, as far as that is public.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CiphertextShape {
    /// The length in bytes of what it holds.
    length: usize,
    encoding: Encoding,
    /// The type that it is known to have, which is `bytes` if nothing more is known.
    natural: SolidityType,
}

impl CiphertextShape {
    pub(crate) fn new(length: usize, encoding: Encoding, natural: SolidityType) -> Self {
        Self { length, encoding, natural }
    }

    /// The shape of the result of `request`, when a later job takes it as a part.
    pub fn of_result(request: &Request) -> Self {
        let length = request.result_length();
        let natural = match length {
            _ if request.equals.is_some() => SolidityType::Bool,
            ..=32 => SolidityType::FixedBytes(length),
            _ => SolidityType::Bytes,
        };
        Self { length, encoding: request.output, natural }
    }

    /// The type that it is known to have, which is `bytes` if nothing more is known.
    pub fn kind(self) -> SolidityType {
        self.natural
    }

    /// The length in bytes of what it holds.
    pub fn length(self) -> usize {
        self.length
    }

    /// The ciphertext as a part of the given type. By default a native message is `bytes`, and any
    /// other ciphertext has its own type.
    pub fn part(self, kind: Option<SolidityType>) -> Result<Part, Error> {
        use SolidityType::{Bytes, Int, Uint};

        let kind = match kind.unwrap_or(if self.is_message() { Bytes } else { self.natural }) {
            kind @ (Uint(length) | Int(length)) if length > self.length => {
                self.widened(kind, length)?
            }
            kind if self.can_be(kind) => kind,
            kind => return Err(Error::WrongType { expected: kind, actual: self.natural }),
        };
        Ok(Part { kind, content: Content::Secret { length: self.length, encoding: self.encoding } })
    }

    /// The type under which it fills the `length` bytes of the wider integer type `wide`.
    fn widened(self, wide: SolidityType, length: usize) -> Result<SolidityType, Error> {
        use SolidityType::{FixedBytes, Int, Uint};

        match (self.natural, wide) {
            (Int(_), Int(_)) => Ok(wide),
            // An unsigned number is extended with zeros, even into a signed type.
            (Uint(_), _) => Ok(Uint(length)),
            (FixedBytes(_), _) if !self.is_message() => Ok(Uint(length)),
            (actual, _) => {
                Err(Error::CannotWiden { expected: wide, actual, bits: 8 * self.length })
            }
        }
    }

    /// Whether it may stand for a value of a type of its own width.
    fn can_be(self, kind: SolidityType) -> bool {
        use SolidityType::{Bool, Bytes, FixedBytes, String};

        match (self.natural, kind) {
            (Bytes, _) | (_, Bytes) if self.is_message() => true,
            (Bool, _) | (_, Bool) => self.natural == kind,
            // A `tfhe-rs` integer may hold a text, but a message knows whether it does.
            (String, other) | (other, String) if self.is_message() => {
                matches!(other, String | FixedBytes(_))
            }
            _ => true,
        }
    }

    /// Whether it is a native message.
    fn is_message(self) -> bool {
        self.encoding == Encoding::Bits
    }

    /// Refuses a part that describes another ciphertext than this one.
    pub(crate) fn check(self, part: &Part) -> Result<(), Error> {
        let Self { length, encoding, .. } = self;
        if part.content == (Content::Secret { length, encoding }) {
            Ok(())
        } else {
            Err(Error::WrongSize { what: "part", expected: part.content.length(), actual: length })
        }
    }
}
