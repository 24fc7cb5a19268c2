//! Writes a result as a value of the crate's high-level API.

use tfhe::integer::ciphertext::{CompressedCiphertextListBuilder, DataKind, Expandable};
use tfhe::integer::compression_keys::CompressionKey;
use tfhe::integer::{BooleanBlock, RadixCiphertext};
use tfhe::prelude::Tagged;
use tfhe::shortint::Ciphertext;
use tfhe::shortint::parameters::Degree;
use tfhe::{
    CompressedCiphertextList, FheBool, FheUint256, FheUint256Id, ReRandomizationMetadata, Tag,
};

use super::block::{self, BLOCKS_PER_BYTE};
use super::serialization::write;
use crate::{Error, Job, ResultFormat, Wire};

/// The lengths in bytes of the `FheUint` types that the crate has by default.
const UINT_LENGTHS: [usize; 10] = [1, 2, 4, 8, 16, 20, 32, 64, 128, MAX_RESULT_BYTES];

/// The length of the widest `FheUint`.
pub(crate) const MAX_RESULT_BYTES: usize = 256;

/// The file of a result whose format has been checked.
pub(super) fn file(
    job: &Job,
    wires: &[Wire],
    tag_data: &[u8],
    compression: Option<&CompressionKey>,
) -> Result<Vec<u8>, Error> {
    let boolean = job.request.equals.is_some();
    let mut tag = Tag::default();
    tag.set_data(tag_data);
    let mut blocks = if boolean { vec![boolean_block(&wires[0])] } else { integer_blocks(wires) };
    let mut file = Vec::new();
    match job.format {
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
    let widened = UINT_LENGTHS.into_iter().find(|&fitting| fitting >= length).unwrap_or(length);
    blocks.resize(widened * BLOCKS_PER_BYTE, block::from_wire(&vec![0; wires[0].len()]));
    blocks
}

/// An integer of any width. Every width serialises alike, so one type writes them all.
fn uint(blocks: Vec<Ciphertext>, tag: Tag) -> FheUint256 {
    FheUint256::from_raw_parts(blocks.into(), FheUint256Id, tag, ReRandomizationMetadata::default())
}
