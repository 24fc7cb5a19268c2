//! Reads a boolean or an integer: plain, compressed, or in a compressed list.

use tfhe::integer::IntegerCiphertext;
use tfhe::prelude::Tagged;
use tfhe::shortint::Ciphertext;
use tfhe::{
    CompressedCiphertextList, CompressedFheBool, CompressedFheInt256, CompressedFheUint256,
    FheBool, FheInt256, FheUint256, Tag,
};
use veilhash_circuit::{SolidityType, Torus};

use super::block::{self, BLOCKS_PER_BYTE};
use super::compressed::{Compressed, CompressedBool, List};
use super::serialization::{mirror, read_whole};
use crate::backend::RotationKey;
use crate::gates::Lookup;
use crate::{Error, FileKind, Gates, KeyInfo, Parameters, Wire, Wires};

/// All widths share one type name, so the widest type reads them all.
pub(crate) const VALUE_TYPES: [&str; 7] = [
    "FheBool",
    "FheUint",
    "FheInt",
    "CompressedFheBool",
    "CompressedFheUint",
    "CompressedFheInt",
    "CompressedCiphertextList",
];

const MAX_BLOCKS: usize = 128;

/// A value that has been checked against a key.
pub(crate) struct Integer {
    pub kind: SolidityType,
    blocks: Blocks,
}

/// Least significant first.
pub(super) enum Blocks {
    Wires(Vec<Wire>),
    /// Each comes out of a blind rotation.
    Lookups(RotationKey, Vec<Lookup>),
}

#[derive(Clone, Copy)]
pub(super) enum Family {
    Bool,
    Unsigned,
    Signed,
}

impl Integer {
    pub fn open(file: &[u8], key: &KeyInfo, parameters: &Parameters) -> Result<Self, Error> {
        let check = |tag: &Tag| match tag.data() == key.tag {
            true => Ok(()),
            false => {
                Err(Error::ForeignTag { expected: key.tag.clone(), actual: tag.data().to_vec() })
            }
        };
        let kind = FileKind::of(file)?;
        let name = if let FileKind::TfheRs(name) = &kind { name.as_str() } else { "" };
        let (family, blocks) = match name {
            "FheBool" => {
                let value: FheBool = read_whole(file)?;
                check(value.tag())?;
                (Family::Bool, plain(&[value.into_raw_parts()], parameters)?)
            }
            "FheUint" => {
                let (radix, _, tag, _) = read_whole::<FheUint256>(file)?.into_raw_parts();
                check(&tag)?;
                (Family::Unsigned, plain(radix.blocks(), parameters)?)
            }
            "FheInt" => {
                let (radix, _, tag, _) = read_whole::<FheInt256>(file)?.into_raw_parts();
                check(&tag)?;
                (Family::Signed, plain(radix.blocks(), parameters)?)
            }
            "CompressedFheBool" => {
                let value: CompressedFheBool = read_whole(file)?;
                check(value.tag())?;
                (
                    Family::Bool,
                    Compressed::from(mirror::<CompressedBool>(&value)).blocks(parameters)?,
                )
            }
            "CompressedFheUint" => {
                let value: CompressedFheUint256 = read_whole(file)?;
                check(value.tag())?;
                (Family::Unsigned, mirror::<Compressed>(&value).blocks(parameters)?)
            }
            "CompressedFheInt" => {
                let value: CompressedFheInt256 = read_whole(file)?;
                check(value.tag())?;
                (Family::Signed, mirror::<Compressed>(&value).blocks(parameters)?)
            }
            "CompressedCiphertextList" if !key.compresses => return Err(Error::NoCompression),
            "CompressedCiphertextList" => {
                let (list, tag, _) = read_whole::<CompressedCiphertextList>(file)?.into_raw_parts();
                check(&tag)?;
                mirror::<List>(&list).blocks(parameters)?
            }
            _ => {
                return Err(Error::WrongKind {
                    expected: "a tfhe-rs value, as the key is one",
                    actual: kind,
                });
            }
        };

        let count = match &blocks {
            Blocks::Wires(wires) => wires.len(),
            Blocks::Lookups(_, lookups) => lookups.len(),
        };
        let kind = match family {
            Family::Bool if count == 1 => SolidityType::Bool,
            _ if count == 0 || !count.is_multiple_of(BLOCKS_PER_BYTE) => {
                return Err(unsupported_width(count));
            }
            Family::Signed => SolidityType::Int(count / BLOCKS_PER_BYTE),
            _ => SolidityType::Uint(count / BLOCKS_PER_BYTE),
        };
        Ok(Self { kind, blocks })
    }

    /// In bytes.
    pub fn length(&self) -> usize {
        self.kind.length().unwrap_or_default()
    }

    /// Some of its wires, by their place in the part. A boolean is a byte with zeros on top.
    pub fn wires(&self, gates: &Gates<'_>, indices: &[usize]) -> Result<Vec<Wire>, Error> {
        let places = indices.iter().map(|&index| block::swap_bytes(index, self.length()));
        let zero = || Wires::new(gates.parameters).trivial(Torus::ZERO);
        match &self.blocks {
            Blocks::Wires(wires) => {
                Ok(places.map(|at| wires.get(at).cloned().unwrap_or_else(zero)).collect())
            }
            Blocks::Lookups(key, lookups) => {
                let wanted: Vec<&Lookup> =
                    places.clone().filter_map(|at| lookups.get(at)).collect();
                let mut wires = gates.look_up(*key, &wanted)?.into_iter();
                Ok(places
                    .map(|at| lookups.get(at).and_then(|_| wires.next()).unwrap_or_else(zero))
                    .collect())
            }
        }
    }
}

fn unsupported_width(blocks: usize) -> Error {
    Error::UnsupportedWidth { bits: blocks.saturating_mul(2) }
}

/// Comes before any work that grows with the count.
pub(super) fn check_count(blocks: usize) -> Result<(), Error> {
    if blocks <= MAX_BLOCKS { Ok(()) } else { Err(unsupported_width(blocks)) }
}

pub(super) fn plain(blocks: &[Ciphertext], parameters: &Parameters) -> Result<Blocks, Error> {
    check_count(blocks.len())?;
    blocks
        .iter()
        .map(|block| block::to_wire(block, parameters))
        .collect::<Result<_, _>>()
        .map(Blocks::Wires)
}
