//! The result of a job that has rows: their values one after another, or all in one list.

use std::io::{self, Read};

use bincode::Options;
use tfhe::integer::ciphertext::DataKind;
use tfhe::{
    CompressedCiphertextList, FheBool, FheUint256, ReRandomizationMetadata, Tag, Versionize,
};

use super::block::MESSAGE_MODULUS;
use super::compressed::ListMirror;
use super::list::{blocks_at, first_blocks};
use super::serialization::{mirror, read, read_whole};
use crate::file::{encoding, tfhe_type_name};
use crate::{Error, HEADER_LENGTH, ResultFormat};

/// More than the widest `FheUint` takes.
const MAX_VALUE_BYTES: u64 = 32 << 20;

/// The bytes in which the crate writes the length of a vector.
const COUNT_BYTES: usize = size_of::<u64>();

/// Joins the groups' lists into one list, a piece at a time, without a key.
///
/// The crate unpacks a list by one figure, the blocks in a GLWE ciphertext, and blocks of different
/// groups cannot share a ciphertext. If every group but the last fills its ciphertexts, the list is
/// just as the crate would write it. If not, each value gets ciphertexts of its own, and the list
/// gives the smaller figure, which the crate reads but does not write.
pub(crate) struct ListJoiner {
    rows: u64,
    granule: u64,
    frame: Option<Frame>,
}

/// What follows a list's GLWE ciphertexts.
struct Frame {
    kind: DataKind,
    /// Whether the groups' ciphertexts are cut into values.
    is_cut: bool,
    /// The description of the blocks.
    packing: Vec<u8>,
    tag: Vec<u8>,
}

impl ListJoiner {
    pub fn new(rows: u64, granule: u64) -> Self {
        Self { rows, granule, frame: None }
    }

    /// The piece that holds the next group's values.
    pub fn piece(&mut self, file: &[u8]) -> Result<Vec<u8>, Error> {
        let (list, tag, _) = read_whole::<CompressedCiphertextList>(file)?.into_raw_parts();
        let list: ListMirror = mirror(&list);
        let mut piece = Vec::new();
        let frame = match &self.frame {
            Some(frame) => frame,
            None => {
                let frame;
                (piece, frame) = self.start(file, &list, &tag).ok_or(Error::Damaged)?;
                self.frame.insert(frame)
            }
        };
        if list.values.iter().any(|&kind| kind != frame.kind) {
            return Err(Error::Damaged);
        }
        let blocks = frame.kind.num_blocks(MESSAGE_MODULUS);
        let starts = first_blocks(&list.packed);
        let value = |at: usize| blocks_at(&list.packed, &starts, at * blocks..(at + 1) * blocks);
        let glwes = match frame.is_cut && list.values.len() > 1 {
            true => versioned(&Vec::from_iter((0..list.values.len()).flat_map(value))),
            false => versioned(&list.packed),
        };
        piece.extend(&glwes[COUNT_BYTES..]);
        Ok(piece)
    }

    /// The last piece.
    pub fn finish(self) -> Vec<u8> {
        self.frame.map(|frame| frame.end(self.rows)).unwrap_or_default()
    }

    /// Takes the first group's file apart. Gives all that comes before the GLWE ciphertexts too.
    fn start(&self, file: &[u8], list: &ListMirror, tag: &Tag) -> Option<(Vec<u8>, Frame)> {
        let kind = *list.values.first()?;
        let blocks = kind.num_blocks(MESSAGE_MODULUS) as u64;
        let most = list.meta?.4.0 as u64;
        let is_cut = !(self.granule * blocks).is_multiple_of(most);
        let (per_glwe, count) = match is_cut {
            true => (blocks.min(most), self.rows * blocks.div_ceil(most)),
            false => (most, (self.rows * blocks).div_ceil(most)),
        };

        let glwes = versioned(&list.packed);
        let start = file.windows(glwes.len()).position(|bytes| bytes == glwes)?;
        let mut frame = Frame { kind, is_cut, packing: Vec::new(), tag: versioned(tag) };
        let packing =
            file[start + glwes.len()..].strip_suffix(&frame.end(list.values.len() as u64)[..])?;
        // The description ends with the number of blocks in a GLWE ciphertext.
        let (unchanged, _) = packing.split_last_chunk::<COUNT_BYTES>()?;
        frame.packing = [unchanged, &per_glwe.to_le_bytes()].concat();
        Some(([&file[..start], &count.to_le_bytes()].concat(), frame))
    }
}

impl Frame {
    /// All that follows the GLWE ciphertexts, in a list of so many values.
    fn end(&self, values: u64) -> Vec<u8> {
        let vector =
            |item: Vec<u8>| [&values.to_le_bytes(), &item.repeat(values as usize)[..]].concat();
        let metadata = vector(versioned(&ReRandomizationMetadata::default()));
        [self.packing.clone(), vector(versioned(&self.kind)), self.tag.clone(), metadata].concat()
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
