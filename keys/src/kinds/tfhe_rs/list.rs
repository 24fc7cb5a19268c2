//! Takes values out of any of the crate's lists, without a key.

use std::ops::Range;

use tfhe::core_crypto::algorithms::polynomial_algorithms::polynomial_wrapping_monic_monomial_div_assign;
use tfhe::core_crypto::prelude::{
    ContiguousEntityContainerMut, LweCiphertextCount, MonomialDegree,
};
use tfhe::integer::ciphertext::DataKind;
use tfhe::{CompressedCiphertextList, Tag};

use super::block::MESSAGE_MODULUS;
use super::blocks::Family;
use super::compact::{CompactList, Pieces};
use super::compressed::{ListMirror, PackedBlocks};
use super::serialization::{file_of, mirror, read_whole};
use super::tags;
use crate::{CiphertextShape, Error, FileKind, KeyInfo, Parameters};

/// The most bytes of a proven list, which bounds the time to verify it. That is some 180 proofs.
const MAX_PROVEN_BYTES: usize = 4 << 20;

/// The crate's types of list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListKind {
    /// A `CompressedCiphertextList`, in which a server stores values.
    Compressed,
    /// A `CompactCiphertextList`, which is encrypted under a public key.
    Compact,
    /// A `ProvenCompactCiphertextList`, which also has proofs for a [`crate::Verifier`].
    Proven,
}

/// A list that has been checked against a key. Its proofs, if it has any, have not been verified.
pub struct OpenedList {
    values: Vec<DataKind>,
    /// The place of each value's first block.
    starts: Vec<usize>,
    blocks: ListBlocks,
    /// The bound on the failure of unpacking one block.
    log2_failure: f64,
    file_bytes: usize,
}

enum ListBlocks {
    Compact(CompactList),
    /// The list without its values' types, and the place of each GLWE ciphertext's first block.
    Compressed(ListMirror, Vec<usize>, Tag),
}

/// One value of a list, as a job's part.
pub struct ListValue {
    /// A file that holds this value alone, however long the list is.
    pub file: Vec<u8>,
    /// What it holds.
    pub shape: CiphertextShape,
    /// The probability that casting spoils one of its blocks is at most two to this power.
    pub log2_failure: f64,
}

impl ListKind {
    /// The type of list that a file's header names, if any.
    pub fn of(header: &[u8]) -> Option<Self> {
        let Ok(FileKind::TfheRs(name)) = FileKind::of(header) else { return None };
        match name.as_str() {
            "CompressedCiphertextList" => Some(Self::Compressed),
            "CompactCiphertextList" => Some(Self::Compact),
            "ProvenCompactCiphertextList" => Some(Self::Proven),
            _ => None,
        }
    }

    /// Whether a file's header names a list that was encrypted under a public key. A value is always
    /// cut out of such a list, whereas a compressed list of one value can be read whole.
    pub fn is_compact(header: &[u8]) -> bool {
        matches!(Self::of(header), Some(Self::Compact | Self::Proven))
    }
}

impl OpenedList {
    /// Reads a list, and checks that it fits the key.
    pub fn open(file: &[u8], key: &KeyInfo, parameters: &Parameters) -> Result<Self, Error> {
        let wrong_kind = |expected| Err(Error::WrongKind { expected, actual: FileKind::of(file)? });
        let Pieces { pieces, values, tag } = match ListKind::of(file) {
            None => return wrong_kind("a tfhe-rs list, as the part has an index"),
            _ if parameters.is_native() => return wrong_kind("an encrypted message"),
            Some(ListKind::Compressed) => return Self::open_compressed(file, key, parameters),
            Some(ListKind::Compact) => Pieces::of_compact(&read_whole(file)?),
            Some(ListKind::Proven) if file.len() > MAX_PROVEN_BYTES => {
                return Err(Error::ListTooLarge { limit: MAX_PROVEN_BYTES, actual: file.len() });
            }
            Some(ListKind::Proven) => Pieces::of_proven(&read_whole(file)?),
        };
        let support = key.compact_support()?;
        tags::check(tag.data(), key)?;
        let list = CompactList::new(&pieces, &values, support, parameters)?;
        Self::new(file, values, ListBlocks::Compact(list), support.log2_failure.into())
    }

    /// About how many bytes of memory it holds.
    pub fn size(&self) -> usize {
        self.file_bytes + size_of_val(&self.values[..]) + size_of_val(&self.starts[..])
    }

    /// The value at `index`, or else the list's only value. Its blocks keep their noise.
    pub fn value(&self, index: Option<u64>) -> Result<ListValue, Error> {
        let count = self.values.len();
        let position = match index {
            None if count == 1 => 0,
            None => return Err(Error::ListLength { count }),
            Some(index) if index < count as u64 => index as usize,
            Some(index) => return Err(Error::NoSuchValue { index, count }),
        };
        let kind = self.values[position];
        let (family, blocks) = Family::of(kind)?;
        let shape = family.shape(blocks)?;
        let wanted = self.starts[position]..self.starts[position] + blocks;
        let file = match &self.blocks {
            ListBlocks::Compact(list) => list.cut(family, wanted),
            ListBlocks::Compressed(list, starts, tag) => {
                let packed = blocks_at(&list.packed, starts, wanted);
                let one = mirror(&ListMirror { packed, meta: list.meta, values: vec![kind] });
                file_of(&CompressedCiphertextList::from_raw_parts(one, tag.clone(), Vec::new()))
            }
        };
        Ok(ListValue { file, shape, log2_failure: self.log2_failure + (blocks as f64).log2() })
    }

    fn open_compressed(file: &[u8], key: &KeyInfo, parameters: &Parameters) -> Result<Self, Error> {
        if !key.compresses {
            return Err(Error::NoCompression);
        }
        let (list, tag, _) = read_whole::<CompressedCiphertextList>(file)?.into_raw_parts();
        tags::check(tag.data(), key)?;
        let mut list: ListMirror = mirror(&list);
        list.check(parameters)?;
        let values = std::mem::take(&mut list.values);
        let starts = first_blocks(&list.packed);
        Self::new(file, values, ListBlocks::Compressed(list, starts, tag), f64::NEG_INFINITY)
    }

    fn new(
        file: &[u8],
        values: Vec<DataKind>,
        blocks: ListBlocks,
        log2_failure: f64,
    ) -> Result<Self, Error> {
        if values.is_empty() {
            return Err(Error::EmptyList);
        }
        let starts = starts(values.iter().map(|kind| kind.num_blocks(MESSAGE_MODULUS)));
        Ok(Self { values, starts, blocks, log2_failure, file_bytes: file.len() })
    }
}

/// Where each of some consecutive items starts, given their lengths.
fn starts(lengths: impl Iterator<Item = usize>) -> Vec<usize> {
    lengths.scan(0, |end, length| Some(std::mem::replace(end, *end + length))).collect()
}

/// The place of each GLWE ciphertext's first block.
pub(super) fn first_blocks(list: &[PackedBlocks]) -> Vec<usize> {
    starts(list.iter().map(|packed| packed.bodies_count().0))
}

/// The blocks at these places of a whole compressed list, whose [`first_blocks`] are `starts`.
pub(super) fn blocks_at(
    list: &[PackedBlocks],
    starts: &[usize],
    wanted: Range<usize>,
) -> Vec<PackedBlocks> {
    let first = starts.partition_point(|&start| start <= wanted.start) - 1;
    let overlapping = list.iter().zip(starts).skip(first).take_while(|(_, at)| **at < wanted.end);
    let cut = |(packed, &start): (&PackedBlocks, &usize)| {
        let overlap = wanted.start.max(start)..wanted.end.min(start + packed.bodies_count().0);
        // Dividing by a monomial only moves and negates coefficients, so it is exact.
        let mut glwe = packed.extract();
        for mut polynomial in glwe.as_mut_polynomial_list().iter_mut() {
            let skipped = MonomialDegree(overlap.start - start);
            polynomial_wrapping_monic_monomial_div_assign(&mut polynomial, skipped);
        }
        let modulus = packed.packed_integers().log_modulus();
        PackedBlocks::compress(&glwe, modulus, LweCiphertextCount(overlap.len()))
    };
    overlapping.map(cut).collect()
}
