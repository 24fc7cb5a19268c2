//! The packed results of a group of rows, in the form that later jobs read.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use veilhash_circuit::{Encoding, SolidityType, Torus};

use crate::file::sealed_size;
use crate::kinds::{OpenedPart, PartWires};
use crate::packed::{Glwe, WireList, unpack};
use crate::{CiphertextShape, Error, FileKind, KeyId, Parameters, Wires};

/// The contents of the file. The rows' wires follow one another in the coefficients.
#[derive(Serialize, Deserialize)]
pub(crate) struct FullPackedDigests {
    pub key: KeyId,
    pub encoding: Encoding,
    pub rows: usize,
    /// A comparison's outcome has one wire, and is read as a byte whose other wires are zero.
    pub wires_per_row: usize,
    pub polynomial_size: usize,
    /// How many coefficients come before the first row.
    pub skipped: usize,
    pub glwes: Vec<Glwe>,
}

/// A job's or a group's full digests, from which rows can be taken without any key.
pub struct FullDigests(Form);

enum Form {
    /// The file that gates made of one message.
    Single(Vec<u8>),
    Packed(FullPackedDigests),
}

impl FullDigests {
    /// Opens the full digest of either engine.
    pub fn open(file: &[u8]) -> Result<Self, Error> {
        Ok(Self(match FileKind::of(file)? {
            FileKind::FullDigest => Form::Single(file.to_vec()),
            _ => Form::Packed(FullPackedDigests::open(file)?),
        }))
    }

    /// How many rows' results it holds.
    pub fn rows(&self) -> usize {
        if let Form::Packed(packed) = &self.0 { packed.rows } else { 1 }
    }

    /// The file of one row, counted from zero, which either engine takes as a part.
    pub fn row(&self, index: usize) -> Result<Vec<u8>, Error> {
        if index >= self.rows() {
            let expected = index.saturating_add(1);
            return Err(Error::WrongSize { what: "list of rows", expected, actual: self.rows() });
        }
        let packed = match &self.0 {
            Form::Single(file) => return Ok(file.clone()),
            Form::Packed(packed) => packed,
        };
        let size = packed.polynomial_size;
        let start = packed.skipped + index * packed.wires_per_row;
        let glwes = &packed.glwes[start / size..(start + packed.wires_per_row).div_ceil(size)];
        let row =
            FullPackedDigests { rows: 1, skipped: start % size, glwes: glwes.to_vec(), ..*packed };
        Ok(FileKind::FullPackedDigests.seal(&row))
    }
}

impl FullPackedDigests {
    /// Opens the file of one row, and checks that it fits the key.
    pub fn open_part(file: &[u8], key: KeyId, parameters: &Parameters) -> Result<Self, Error> {
        let packed = Self::open(file)?;
        Error::check_key(key, packed.key)?;
        Error::check_size("list of rows", 1, packed.rows)?;
        Error::check_size("polynomial", parameters.polynomial_size.0, packed.polynomial_size)?;
        for glwe in &packed.glwes {
            Error::check_size("ciphertext", parameters.glwe_words(), glwe.len())?;
        }
        Ok(packed)
    }

    /// The size of a file of so many wires.
    pub fn file_bytes(parameters: &Parameters, wires: usize) -> usize {
        let empty = Self {
            key: KeyId([0; 32]),
            encoding: Encoding::Parities,
            rows: 0,
            wires_per_row: 0,
            polynomial_size: 0,
            skipped: 0,
            glwes: Vec::new(),
        };
        sealed_size(&empty) + parameters.packed_bytes(wires)
    }

    fn open(file: &[u8]) -> Result<Self, Error> {
        let packed: Self = FileKind::FullPackedDigests.open(file)?;
        let wires = packed.rows.saturating_mul(packed.wires_per_row);
        let end = wires.saturating_add(packed.skipped);
        let room = packed.glwes.len().checked_mul(packed.polynomial_size);
        let is_whole = wires > 0 && room.is_some_and(|room| end <= room && room < usize::MAX);
        if is_whole { Ok(packed) } else { Err(Error::Damaged) }
    }
}

impl OpenedPart for FullPackedDigests {
    fn shape(&self) -> CiphertextShape {
        let length = self.wires_per_row.div_ceil(self.encoding.wires_per_byte());
        CiphertextShape::new(length, self.encoding, SolidityType::Bytes)
    }

    fn select(&self, parameters: &Parameters, indices: &[usize]) -> PartWires<'_> {
        let wire = |&index: &usize| match index < self.wires_per_row {
            true => unpack(parameters, &self.glwes, self.skipped + index),
            false => Wires::new(parameters).trivial(Torus::ZERO),
        };
        PartWires::Wires(indices.iter().map(wire).collect())
    }

    fn select_packed(&self, _: &Parameters, _: Range<usize>) -> Option<WireList> {
        let glwes = self.glwes.clone().into();
        Some(WireList::Packed { glwes, first: 0, skipped: self.skipped, end: self.wires_per_row })
    }
}
