//! The encrypted parts of a message, in every form that they come in.

use serde::{Deserialize, Serialize};
use veilhash_circuit::{Content, Encoding, Part, Request, SolidityType};

use crate::native::Message;
use crate::tfhe_rs::{self, Integer};
use crate::{Error, FileKind, Gates, KeyId, KeyInfo, KeyKind, Parameters, Wire};

/// What a ciphertext holds, as far as that is public.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CiphertextShape {
    length: usize,
    encoding: Encoding,
    /// The type that it has unless the caller names another.
    natural: SolidityType,
}

impl CiphertextShape {
    /// Refuses a file that is not a ciphertext that a caller may send, by its header alone. A secret
    /// key never passes.
    pub fn check_header(header: &[u8]) -> Result<(), Error> {
        match FileKind::of(header)? {
            FileKind::Message => Ok(()),
            FileKind::TfheRs(name) if tfhe_rs::VALUE_TYPES.contains(&name.as_str()) => Ok(()),
            actual => Err(Error::WrongKind {
                expected: "an encrypted message, or a tfhe-rs boolean, integer or compressed list",
                actual,
            }),
        }
    }

    /// Of the result of `request`, when a later job takes it as a part.
    pub fn of_result(request: &Request) -> Self {
        let length = request.result_length();
        let natural = match length {
            _ if request.equals.is_some() => SolidityType::Bool,
            ..=32 => SolidityType::FixedBytes(length),
            _ => SolidityType::Bytes,
        };
        Self { length, encoding: request.output, natural }
    }

    /// The ciphertext as a part of the given type, or else of its natural one.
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
}

/// The contents of a full digest's file: a result's wires as they left the circuit.
#[derive(Serialize, Deserialize)]
pub(crate) struct FullDigest {
    pub key: KeyId,
    pub wires: Vec<Wire>,
}

pub(crate) enum Ciphertext {
    Message(Message),
    Digest(Vec<Wire>, Encoding),
    Integer(Integer),
}

impl Ciphertext {
    pub fn open(file: &[u8], key: &KeyInfo, parameters: &Parameters) -> Result<Self, Error> {
        match (FileKind::of(file)?, parameters.kind) {
            (FileKind::FullDigest, kind) => {
                let digest: FullDigest = FileKind::FullDigest.open(file)?;
                Error::check_key(key.id, digest.key)?;
                let words = parameters.wire_dimension().0 + 1;
                digest
                    .wires
                    .iter()
                    .try_for_each(|wire| Error::check_size("wire", words, wire.len()))?;
                Ok(Self::Digest(digest.wires, kind.output_encoding()))
            }
            (_, KeyKind::Native) => Message::open(file, key.id, parameters).map(Self::Message),
            (_, KeyKind::TfheRs) => Integer::open(file, key, parameters).map(Self::Integer),
        }
    }

    pub fn shape(&self) -> CiphertextShape {
        let (length, encoding, natural) = match self {
            Self::Message(message) => (message.length(), Encoding::Bits, SolidityType::Bytes),
            Self::Digest(wires, encoding) => {
                (wires.len() / encoding.wires_per_byte(), *encoding, SolidityType::Bytes)
            }
            Self::Integer(integer) => (integer.length(), Encoding::Blocks, integer.kind),
        };
        CiphertextShape { length, encoding, natural }
    }

    /// Refuses a ciphertext that is not what the request says that it is.
    pub fn check(&self, part: &Part) -> Result<(), Error> {
        let CiphertextShape { length, encoding, .. } = self.shape();
        match part.content == (Content::Secret { length, encoding }) {
            true => Ok(()),
            false => Err(Error::WrongSize {
                what: "part",
                expected: part.content.length(),
                actual: length,
            }),
        }
    }

    /// Some of its wires, by their place in the part.
    pub fn wires(&self, gates: &Gates<'_>, indices: &[usize]) -> Result<Vec<Wire>, Error> {
        match self {
            Self::Message(message) => Ok(message.wires(gates.parameters, indices)),
            Self::Digest(wires, _) => {
                Ok(indices.iter().map(|&index| wires[index].clone()).collect())
            }
            Self::Integer(integer) => integer.wires(gates, indices),
        }
    }
}
