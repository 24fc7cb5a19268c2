//! A result's file, which holds values of the crate's high-level API.

use serde::{Deserialize, Serialize};
use tfhe::integer::ciphertext::{CompressedCiphertextListBuilder, DataKind, Expandable};
use tfhe::integer::compression_keys::CompressionKey;
use tfhe::integer::{BooleanBlock, IntegerCiphertext, RadixCiphertext};
use tfhe::prelude::Tagged;
use tfhe::shortint::Ciphertext;
use tfhe::shortint::parameters::Degree;
use tfhe::{
    CompressedCiphertextList, FheBool, FheUint256, FheUint256Id, ReRandomizationMetadata, Tag,
};
use veilhash_circuit::Request;

use super::block::{self, BLOCKS_PER_BYTE};
use super::serialization::{read, read_whole, write};
use super::tags::MAX_TAG_BYTES;
use crate::file::tfhe_type_name;
use crate::kinds::interface::OpenedResult;
use crate::{Error, HEADER_LENGTH, JobDescription, Parameters, ResultEncoding, ResultFormat, Wire};

/// The lengths in bytes of the `FheUint` types that the crate has by default.
const UINT_LENGTHS: [usize; 10] = [1, 2, 4, 8, 16, 20, 32, 64, 128, MAX_RESULT_BYTES];

/// The length of the widest `FheUint`.
pub(crate) const MAX_RESULT_BYTES: usize = 256;

/// The blocks of each value in the format [`ResultFormat::Halves`].
const HALF_BLOCKS: usize = 16 * BLOCKS_PER_BYTE;

/// More than the crate writes for a block besides its words.
const BLOCK_OVERHEAD_BYTES: usize = 128;

/// More than the crate writes for a value besides its blocks, if its tag is not too long.
const VALUE_OVERHEAD_BYTES: usize = HEADER_LENGTH + MAX_TAG_BYTES;

/// How a job's values are written.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct ValueForm {
    pub format: ResultFormat,
    pub is_boolean: bool,
}

impl ValueForm {
    pub fn of(job: &JobDescription) -> Self {
        Self { format: job.format, is_boolean: job.request.equals.is_some() }
    }

    /// Whether a value of this form can be made of so many wires.
    pub(super) fn holds(self, wires: usize) -> bool {
        let (length, is_whole) = (wires / BLOCKS_PER_BYTE, wires.is_multiple_of(BLOCKS_PER_BYTE));
        match self.format {
            ResultFormat::Halves => !self.is_boolean && wires == 2 * HALF_BLOCKS,
            _ if self.is_boolean => wires == 1,
            _ => is_whole && (1..=MAX_RESULT_BYTES).contains(&length),
        }
    }

    /// The type that a list gives to a value of so many wires.
    pub(super) fn kind(self, wires: usize) -> DataKind {
        match self.is_boolean {
            true => DataKind::Boolean,
            false => unsigned(uint_blocks(wires / BLOCKS_PER_BYTE)).expect("it has blocks"),
        }
    }
}

/// What a result's file says that it holds.
pub(super) struct IntegerResult {
    format: ResultFormat,
    kind: DataKind,
    /// How many values of that kind. Only a list holds more than one.
    rows: usize,
}

impl IntegerResult {
    /// Reads a file, unless it is damaged or is in none of the formats that [`file()`] writes.
    pub fn open(mut file: &[u8]) -> Option<Self> {
        let mut rows = 1;
        let (format, kind) = match tfhe_type_name(file)?.as_str() {
            "FheBool" => {
                read_whole::<FheBool>(file).ok()?;
                (ResultFormat::Uint, DataKind::Boolean)
            }
            "FheUint" => match take_uint(&mut file)? {
                blocks if file.is_empty() => (ResultFormat::Uint, unsigned(blocks)?),
                HALF_BLOCKS if take_uint(&mut file)? == HALF_BLOCKS && file.is_empty() => {
                    (ResultFormat::Halves, unsigned(2 * HALF_BLOCKS)?)
                }
                _ => return None,
            },
            "CompressedCiphertextList" => {
                let (list, ..) =
                    read_whole::<CompressedCiphertextList>(file).ok()?.into_raw_parts();
                rows = list.len();
                let are_alike = (1..rows).all(|row| list.get_kind_of(row) == list.get_kind_of(0));
                (ResultFormat::List, list.get_kind_of(0).filter(|_| are_alike)?)
            }
            _ => return None,
        };
        Some(Self { format, kind, rows })
    }
}

impl OpenedResult for IntegerResult {
    fn form(&self) -> ResultEncoding {
        ResultEncoding::TfheRs(self.format)
    }

    fn rows(&self) -> usize {
        self.rows
    }

    fn holds_boolean(&self) -> bool {
        self.kind == DataKind::Boolean
    }

    fn holds_bytes(&self, length: usize) -> bool {
        length <= MAX_RESULT_BYTES && unsigned(uint_blocks(length)) == Some(self.kind)
    }
}

/// At least the size of the request's result. Two halves are the largest format, as a list is
/// compressed.
pub(super) fn max_file_bytes(parameters: &Parameters, request: &Request) -> usize {
    let blocks = if request.equals.is_some() { 1 } else { uint_blocks(request.result_length()) };
    let words = parameters.wire_dimension().to_lwe_size().0;
    2 * VALUE_OVERHEAD_BYTES + blocks * (words * size_of::<u64>() + BLOCK_OVERHEAD_BYTES)
}

impl Parameters {
    /// At least the size of the request's result as a compressed list, if its tag is not too long.
    pub fn list_bytes(&self, request: &Request) -> u64 {
        let Some(compression) = self.compression else { return 0 };
        let size = compression.packing_ks_polynomial_size().0;
        let words = (compression.packing_ks_glwe_dimension().0 + 1) * size;
        let glwe_bytes = (words * compression.storage_log_modulus().0).div_ceil(8);
        let glwes = uint_blocks(request.result_length()).div_ceil(compression.lwe_per_glwe().0);
        (VALUE_OVERHEAD_BYTES + glwes * (glwe_bytes + 2 * BLOCK_OVERHEAD_BYTES)) as u64
    }
}

/// The file of a result whose format has been checked.
pub(super) fn file(
    ValueForm { format, is_boolean: boolean }: ValueForm,
    wires: &[Wire],
    tag_data: &[u8],
    compression: Option<&CompressionKey>,
) -> Result<Vec<u8>, Error> {
    let mut tag = Tag::default();
    tag.set_data(tag_data);
    let mut blocks = if boolean { vec![boolean_block(&wires[0])] } else { integer_blocks(wires) };
    let mut file = Vec::new();
    match format {
        ResultFormat::Uint if boolean => {
            let mut value =
                FheBool::from_expanded_blocks(blocks, DataKind::Boolean).expect("it is one block");
            *value.tag_mut() = tag;
            write(&value, &mut file);
        }
        ResultFormat::Uint => write(&uint(blocks, tag), &mut file),
        ResultFormat::Halves => {
            let high = blocks.split_off(blocks.len() / 2);
            write(&uint(high, tag.clone()), &mut file);
            write(&uint(blocks, tag), &mut file);
        }
        ResultFormat::List => {
            let mut builder = CompressedCiphertextListBuilder::new();
            match boolean {
                true => builder.push(BooleanBlock::new_unchecked(blocks.remove(0))),
                false => builder.push(RadixCiphertext::from(blocks)),
            };
            let list = builder.build(compression.ok_or(Error::NoCompression)?);
            let metadata = vec![ReRandomizationMetadata::default()];
            write(&CompressedCiphertextList::from_raw_parts(list, tag, metadata), &mut file);
        }
    }
    Ok(file)
}

fn boolean_block(wire: &Wire) -> Ciphertext {
    let mut block = block::from_wire(wire);
    block.degree = Degree::new(block::BOOLEAN_DEGREE);
    block
}

/// The blocks of the bytes as a big-endian number, padded to the narrowest type that holds them.
fn integer_blocks(wires: &[Wire]) -> Vec<Ciphertext> {
    let length = wires.len() / BLOCKS_PER_BYTE;
    let mut blocks: Vec<Ciphertext> = (0..wires.len())
        .map(|at| block::from_wire(&wires[block::swap_bytes(at, length)]))
        .collect();
    blocks.resize(uint_blocks(length), block::from_wire(&vec![0; wires[0].len()]));
    blocks
}

/// An integer of any width. Every width serialises alike, so one type writes them all.
fn uint(blocks: Vec<Ciphertext>, tag: Tag) -> FheUint256 {
    FheUint256::from_raw_parts(blocks.into(), FheUint256Id, tag, ReRandomizationMetadata::default())
}

/// The blocks of the narrowest `FheUint` that holds `length` bytes.
fn uint_blocks(length: usize) -> usize {
    UINT_LENGTHS.into_iter().find(|&fitting| fitting >= length).unwrap_or(length) * BLOCKS_PER_BYTE
}

/// Takes a `FheUint` of any width off the front of a file, and counts its blocks.
fn take_uint(file: &mut &[u8]) -> Option<usize> {
    let limit = file.len() as u64;
    Some(read::<FheUint256>(file, limit).ok()?.into_raw_parts().0.blocks().len())
}

fn unsigned(blocks: usize) -> Option<DataKind> {
    blocks.try_into().ok().map(DataKind::Unsigned)
}
