//! What is public about a ciphertext: its length, its encoding and its type.

use veilhash_circuit::{Content, Encoding, Part, Request, SolidityType};

use crate::Error;

/// What a ciphertext holds, as far as that is public.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CiphertextShape {
    /// The length in bytes of what it holds.
    length: usize,
    encoding: Encoding,
    /// The type that it has unless the caller names another.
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

    /// The ciphertext as a part of the given type, or else of the type that it has by default.
    pub fn part(self, kind: Option<SolidityType>) -> Result<Part, Error> {
        let kind = kind.unwrap_or(self.natural);
        // A native message is bare bytes, but the other forms know whether they are booleans.
        if self.encoding != Encoding::Bits
            && (kind == SolidityType::Bool) != (self.natural == SolidityType::Bool)
        {
            return Err(Error::WrongType { expected: kind, actual: self.natural });
        }
        Ok(Part { kind, content: Content::Secret { length: self.length, encoding: self.encoding } })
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
