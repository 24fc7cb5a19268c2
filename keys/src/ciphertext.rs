//! Opens an encrypted part of a message: a caller's ciphertext, or an earlier job's result.

use serde::{Deserialize, Serialize};
use veilhash_circuit::{Encoding, SolidityType};

use crate::full_digests::FullPackedDigests;
use crate::kinds::{OpenedPart, PartWires};
use crate::{CiphertextShape, Error, FileKind, KeyId, KeyInfo, Parameters, Wire};

/// The contents of a full digest's file: a result's wires as they left the circuit.
#[derive(Serialize, Deserialize)]
pub(crate) struct FullDigest {
    pub key: KeyId,
    pub wires: Vec<Wire>,
}

/// A full digest that has been checked against a key.
struct EarlierResult {
    wires: Vec<Wire>,
    encoding: Encoding,
}

/// Opens a part's file, and checks that it fits the key.
pub(crate) fn open(
    file: &[u8],
    key: &KeyInfo,
    parameters: &Parameters,
) -> Result<Box<dyn OpenedPart>, Error> {
    Ok(match FileKind::of(file)? {
        FileKind::FullDigest => Box::new(EarlierResult::open(file, key.id, parameters)?),
        FileKind::FullPackedDigests => {
            Box::new(FullPackedDigests::open_part(file, key.id, parameters)?)
        }
        _ => parameters.kind.rules().open_input(file, key, parameters)?,
    })
}

impl EarlierResult {
    fn open(file: &[u8], key: KeyId, parameters: &Parameters) -> Result<Self, Error> {
        let digest: FullDigest = FileKind::FullDigest.open(file)?;
        Error::check_key(key, digest.key)?;
        let words = parameters.wire_dimension().0 + 1;
        digest.wires.iter().try_for_each(|wire| Error::check_size("wire", words, wire.len()))?;
        Ok(Self { wires: digest.wires, encoding: parameters.kind.output_encoding() })
    }
}

impl OpenedPart for EarlierResult {
    fn shape(&self) -> CiphertextShape {
        let length = self.wires.len() / self.encoding.wires_per_byte();
        CiphertextShape::new(length, self.encoding, SolidityType::Bytes)
    }

    fn select(&self, _: &Parameters, indices: &[usize]) -> PartWires<'_> {
        PartWires::Wires(indices.iter().map(|&index| self.wires[index].clone()).collect())
    }
}
