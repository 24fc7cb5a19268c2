//! The result of a job that has rows: their values one after another, or all in one list.

use std::io::{self, Read};

use bincode::Options;
use tfhe::core_crypto::entities::compressed_modulus_switched_glwe_ciphertext::CompressedModulusSwitchedGlweCiphertext;
use tfhe::{CompressedCiphertextList, FheBool, FheUint256, Versionize};

use super::serialization::{mirror, read, read_whole};
use crate::file::{encoding, tfhe_type_name};
use crate::{Error, HEADER_LENGTH, ResultFormat};

/// More than the widest `FheUint` takes.
const MAX_VALUE_BYTES: u64 = 32 << 20;

/// The bytes in which the crate writes the length of a vector.
const COUNT_BYTES: usize = size_of::<u64>();

/// Joins lists of one value each into one list, a piece at a time, without a key.
///
/// Each value keeps its own GLWE ciphertexts, so the list says that one holds as many blocks as the
/// first does. The crate unpacks a list by that figure.
pub(crate) struct ListJoiner {
    rows: u64,
    first: Option<FirstList>,
}

/// The file of the first row's list, taken apart. Every other row's has the same layout.
struct FirstList {
    file_bytes: usize,
    /// Where the GLWE ciphertexts are in the file.
    glwes: std::ops::Range<usize>,
    /// The description of the blocks, which follows those.
    packing: Vec<u8>,
    kind: Vec<u8>,
    tag: Vec<u8>,
    metadata: Vec<u8>,
}

impl ListJoiner {
    pub fn new(rows: u64) -> Self {
        Self { rows, first: None }
    }

    /// The piece that holds the next row's value.
    pub fn piece(&mut self, file: &[u8]) -> Result<Vec<u8>, Error> {
        if let Some(first) = &self.first {
            Error::check_size("list", first.file_bytes, file.len())?;
            return Ok(file[first.glwes.clone()].to_vec());
        }
        let (list, tag, metadata) = read_whole::<CompressedCiphertextList>(file)?.into_raw_parts();
        let glwes: Vec<CompressedModulusSwitchedGlweCiphertext<u64>> = mirror(&list);
        let (Some(glwe), Some(kind), [metadata]) =
            (glwes.first(), list.get_kind_of(0), &metadata[..])
        else {
            return Err(Error::Damaged);
        };
        let counted = versioned(&glwes);
        let start = file.windows(counted.len()).position(|bytes| bytes == counted);
        let start = start.ok_or(Error::Damaged)?;
        let mut first = FirstList {
            file_bytes: file.len(),
            glwes: start + COUNT_BYTES..start + counted.len(),
            packing: Vec::new(),
            kind: versioned(&kind),
            tag: versioned(&tag),
            metadata: versioned(metadata),
        };
        // The description ends with the number of blocks in a GLWE ciphertext.
        let after_packing = file.strip_suffix(&first.end(1)[..]).ok_or(Error::Damaged)?.len();
        let unchanged = &file[first.glwes.end..after_packing - COUNT_BYTES];
        first.packing = [unchanged, &(glwe.bodies_count().0 as u64).to_le_bytes()].concat();
        let count = self.rows * glwes.len() as u64;
        let piece = [&file[..start], &count.to_le_bytes(), &file[first.glwes.clone()]].concat();
        self.first = Some(first);
        Ok(piece)
    }

    /// The last piece.
    pub fn finish(self) -> Vec<u8> {
        self.first.map(|first| first.end(self.rows)).unwrap_or_default()
    }
}

impl FirstList {
    /// All that follows the GLWE ciphertexts, in a list of so many values.
    fn end(&self, values: u64) -> Vec<u8> {
        let vector =
            |item: &[u8]| [&values.to_le_bytes(), &item.repeat(values as usize)[..]].concat();
        [self.packing.clone(), vector(&self.kind), self.tag.clone(), vector(&self.metadata)]
            .concat()
    }
}

/// A value as it is written inside a safe-serialised one.
fn versioned(value: &impl Versionize) -> Vec<u8> {
    encoding().serialize(&value.versionize()).expect("the crate's types serialise")
}

/// Splits a result of rows under a `tfhe-rs` key, in any format but a list, into each row's file.
pub struct TfheValues<R> {
    reader: R,
    values_per_row: usize,
}

impl<R: Read> TfheValues<R> {
    /// Reads a result of this format.
    pub fn new(reader: R, format: ResultFormat) -> Self {
        Self { reader, values_per_row: if format == ResultFormat::Halves { 2 } else { 1 } }
    }

    /// The next value's bytes, which are none at the result's end.
    fn value(&mut self) -> Result<Vec<u8>, Error> {
        let mut header = Vec::new();
        let mut start = self.reader.by_ref().take(HEADER_LENGTH as u64);
        start.read_to_end(&mut header).map_err(|_| Error::Damaged)?;
        let mut recorder = Recorder { reader: header.chain(&mut self.reader), bytes: Vec::new() };
        match tfhe_type_name(&header).as_deref() {
            _ if header.is_empty() => {}
            Some("FheBool") => drop(read::<FheBool>(&mut recorder, MAX_VALUE_BYTES)?),
            _ => drop(read::<FheUint256>(&mut recorder, MAX_VALUE_BYTES)?),
        }
        Ok(recorder.bytes)
    }
}

impl<R: Read> Iterator for TfheValues<R> {
    type Item = Result<Vec<u8>, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let values: Result<Vec<_>, _> = (0..self.values_per_row).map(|_| self.value()).collect();
        values.map(|values| Some(values.concat()).filter(|file| !file.is_empty())).transpose()
    }
}

/// Keeps a copy of what is read through it.
struct Recorder<R> {
    reader: R,
    bytes: Vec<u8>,
}

impl<R: Read> Read for Recorder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        self.bytes.extend_from_slice(&buffer[..length]);
        Ok(length)
    }
}
