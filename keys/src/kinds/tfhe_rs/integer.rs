//! Reads a boolean or an integer: plain, compressed, or the one value of a list.

use tfhe::integer::IntegerCiphertext;
use tfhe::prelude::Tagged;
use tfhe::{
    CompressedCiphertextList, CompressedFheBool, CompressedFheInt256, CompressedFheUint256,
    FheBool, FheInt256, FheUint256, Tag,
};
use veilhash_circuit::Torus;

use super::block;
use super::blocks::{Blocks, Family, plain};
use super::compact::CompactValue;
use super::compressed::{BooleanMirror, IntegerMirror, ListMirror};
use super::serialization::{mirror, read_whole};
use super::tags;
use crate::kinds::interface::{OpenedPart, PartWires};
use crate::{CiphertextShape, Error, FileKind, KeyInfo, Parameters, Wires};

/// The types that inputs may have. All widths share one name, so the widest type reads them all.
pub(crate) const VALUE_TYPES: [&str; 7] = [
    "FheBool",
    "FheUint",
    "FheInt",
    "CompressedFheBool",
    "CompressedFheUint",
    "CompressedFheInt",
    "CompressedCiphertextList",
];

/// A value that has been checked against a key.
pub(crate) struct Integer {
    shape: CiphertextShape,
    blocks: Blocks,
    tag: Tag,
}

impl Integer {
    pub fn open(file: &[u8], key: &KeyInfo, parameters: &Parameters) -> Result<Self, Error> {
        let kind = FileKind::of(file)?;
        let name = if let FileKind::TfheRs(name) = &kind { name.as_str() } else { "" };
        let (family, blocks, tag) = match name {
            "FheBool" => {
                let value: FheBool = read_whole(file)?;
                let tag = value.tag().clone();
                (Family::Bool, plain(&[value.into_raw_parts()], Family::Bool, parameters)?, tag)
            }
            "FheUint" => {
                let (radix, _, tag, _) = read_whole::<FheUint256>(file)?.into_raw_parts();
                (Family::Unsigned, plain(radix.blocks(), Family::Unsigned, parameters)?, tag)
            }
            "FheInt" => {
                let (radix, _, tag, _) = read_whole::<FheInt256>(file)?.into_raw_parts();
                (Family::Signed, plain(radix.blocks(), Family::Signed, parameters)?, tag)
            }
            "CompressedFheBool" => {
                let value: CompressedFheBool = read_whole(file)?;
                let blocks = IntegerMirror::from(mirror::<BooleanMirror>(&value))
                    .blocks(Family::Bool, parameters)?;
                (Family::Bool, blocks, value.tag().clone())
            }
            "CompressedFheUint" => {
                let value: CompressedFheUint256 = read_whole(file)?;
                let blocks =
                    mirror::<IntegerMirror>(&value).blocks(Family::Unsigned, parameters)?;
                (Family::Unsigned, blocks, value.tag().clone())
            }
            "CompressedFheInt" => {
                let value: CompressedFheInt256 = read_whole(file)?;
                let blocks = mirror::<IntegerMirror>(&value).blocks(Family::Signed, parameters)?;
                (Family::Signed, blocks, value.tag().clone())
            }
            "CompressedCiphertextList" if !key.compresses => return Err(Error::NoCompression),
            "CompressedCiphertextList" => {
                let (list, tag, _) = read_whole::<CompressedCiphertextList>(file)?.into_raw_parts();
                let (family, blocks) = mirror::<ListMirror>(&list).blocks(parameters)?;
                (family, blocks, tag)
            }
            _ if kind == FileKind::ListValue => {
                let value: CompactValue = FileKind::ListValue.open(file)?;
                (value.family, Blocks::Compact(value), Tag::default())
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
            Blocks::Compact(value) => value.blocks.len(),
        };
        Ok(Self { shape: family.shape(count)?, blocks, tag })
    }
}

impl OpenedPart for Integer {
    fn shape(&self) -> CiphertextShape {
        self.shape
    }

    fn check_tag(&self, key: &KeyInfo) -> Result<(), Error> {
        tags::check(self.tag.data(), key)
    }

    /// A boolean has one block, and is read as a byte whose other blocks are zero.
    fn select(&self, parameters: &Parameters, indices: &[usize]) -> PartWires<'_> {
        let places = indices.iter().map(|&index| block::swap_bytes(index, self.shape.length()));
        match &self.blocks {
            Blocks::Wires(wires) => {
                let zero = || Wires::new(parameters).trivial(Torus::ZERO);
                PartWires::Wires(
                    places.map(|at| wires.get(at).cloned().unwrap_or_else(zero)).collect(),
                )
            }
            Blocks::Lookups(key, lookups) => {
                PartWires::Lookups(*key, places.map(|at| lookups.get(at)).collect())
            }
            Blocks::Compact(value) => PartWires::Compact(value, places.collect()),
        }
    }
}
