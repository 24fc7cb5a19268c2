//! Reads the blocks that a permutation absorbs, as bits at scale 1/2.

use std::collections::BTreeMap;
use std::iter::zip;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use veilhash_circuit::{Byte, Encoding, SecretByte};
use veilhash_keys::LooseBlocks;
use veilhash_keys::group::{Hash, Permutation, SORTED_BITS, padded};
use veilhash_keys::packed::WireList;

use super::Run;
use super::blocks::PackedBlocks;
use crate::sum::Sum;
use crate::{Error, PartWires};

/// About how many `tfhe-rs` blocks a thread reads before it packs them.
const LOOSE_BLOCKS: usize = 2048;

/// One hash's block, before its bytes are turned into bits.
struct Block<'a> {
    bytes: &'a [Byte],
    /// What it reads of each encrypted part, by the part's place.
    spans: BTreeMap<usize, Span>,
}

/// Consecutive bytes of an encrypted part.
struct Span {
    bytes: Range<usize>,
    encoding: Encoding,
    /// At scale 1/2. Those of `tfhe-rs` blocks come last, as all are split at once.
    bits: Vec<Sum>,
}

impl Run<'_> {
    /// The bits of each hash's block. A hash that has absorbed all its blocks has none.
    pub(super) fn blocks(&self, permutation: &Permutation) -> Result<Vec<Vec<Sum>>, Error> {
        let hashes = &self.plan.schedule().hashes[permutation.hashes.clone()];
        let (mut blocks, packed) = self.read_blocks(hashes, permutation.number)?;
        let spans = blocks.iter_mut().flat_map(|block| block.spans.values_mut());
        let waiting = spans.filter(|span| span.encoding == Encoding::Blocks);
        zip(waiting, self.evaluator.bits_of_blocks(&packed))
            .for_each(|(span, bits)| span.bits = bits);

        let kept = self.kept_list();
        let bits = |(hash, block)| self.bits(hash, &block, &kept);
        let mut bits: Vec<Vec<Sum>> = hashes.par_iter().zip(blocks).map(bits).collect();
        let mut unsorted: Vec<&mut [Sum]> = (hashes.iter().zip(&mut bits))
            .filter(|(hash, _)| hash.sorted && permutation.number == 0)
            .map(|(_, bits)| &mut bits[..SORTED_BITS])
            .collect();
        self.evaluator.sort_halves(&mut unsorted);
        Ok(bits)
    }

    /// Reads block `number` of each hash, and the `tfhe-rs` blocks of their spans, in order. Those are
    /// packed a few hashes at a time, as a group's may take a gigabyte while they are loose.
    fn read_blocks(
        &self,
        hashes: &[Hash],
        number: usize,
    ) -> Result<(Vec<Block<'_>>, Vec<PackedBlocks>), Error> {
        let bytes = hashes.iter().filter_map(|hash| Some(hash.blocks.get(number)?.part_bytes));
        let most_blocks = bytes.max().unwrap_or(0) * Encoding::Blocks.wires_per_byte();
        let read = |hashes: &[Hash]| {
            let read = hashes.par_iter().map(|hash| self.read_block(hash, number));
            let (blocks, loose): (Vec<_>, Vec<_>) = read.collect::<Result<_, Error>>()?;
            Ok((blocks, self.evaluator.pack_blocks(loose.into_iter().flatten().collect())))
        };
        let chunks = hashes.par_chunks((LOOSE_BLOCKS / most_blocks.max(1)).max(1)).map(read);
        let (blocks, packed): (Vec<_>, Vec<_>) = chunks.collect::<Result<_, Error>>()?;
        Ok((blocks.into_iter().flatten().collect(), packed.into_iter().flatten().collect()))
    }

    fn read_block(
        &self,
        hash: &Hash,
        number: usize,
    ) -> Result<(Block<'_>, Vec<LooseBlocks>), Error> {
        let messages = self.messages[hash.row].get_or_init(|| {
            let hashes = self.plan.rows()[hash.row].hashes();
            hashes.into_iter().map(|hashing| padded(hashing).1).collect()
        });
        let bytes = messages[hash.index].chunks(hash.rate).nth(number).unwrap_or_default();
        let mut spans: BTreeMap<usize, Span> = BTreeMap::new();
        for &byte in bytes {
            let (Byte::Secret(byte) | Byte::SignOf(byte)) = byte else { continue };
            let SecretByte { part, index, encoding } = byte;
            let empty = Span { bytes: index..index, encoding, bits: Vec::new() };
            let span = spans.entry(part).or_insert(empty);
            span.bytes = span.bytes.start.min(index)..span.bytes.end.max(index + 1);
        }
        let mut loose = Vec::new();
        for (&place, span) in &mut spans {
            let per_byte = span.encoding.wires_per_byte();
            let indices = per_byte * span.bytes.start..per_byte * span.bytes.end;
            let missing = Error::MissingPart { row: hash.row + 1, part: place + 1 };
            let file = self.parts.get(&(hash.row, place)).ok_or(missing)?;
            match self.codec.read_part(self.plan, (hash.row, place), file, indices.clone())? {
                PartWires::Blocks(blocks) => loose.push(blocks),
                PartWires::Bits(list) => {
                    let list = Arc::new(list);
                    let factor = if span.encoding == Encoding::Bits { 4 } else { 1 };
                    span.bits = indices.map(|index| factor * &Sum::wire(&list, index)).collect();
                }
            }
        }
        Ok((Block { bytes, spans }, loose))
    }

    fn bits(&self, hash: &Hash, block: &Block, kept: &Arc<WireList>) -> Vec<Sum> {
        let schedule = self.plan.schedule();
        let secret = |SecretByte { part, index, .. }, bit: usize| {
            let span = &block.spans[&part];
            span.bits[8 * (index - span.bytes.start) + bit].clone()
        };
        let bit = |byte: Byte, bit: usize| match byte {
            Byte::Public(byte) => Sum::parity(byte >> bit & 1 == 1),
            Byte::Secret(byte) => secret(byte, bit),
            Byte::SignOf(byte) => secret(byte, 7),
            Byte::Digest { hash: inner, index } => {
                let inner = &schedule.hashes[schedule.hashes_of_row[hash.row][inner]];
                Sum::wire(kept, inner.kept_bit(index) + bit)
            }
        };
        block.bytes.iter().flat_map(|&byte| (0..8).map(move |at| bit(byte, at))).collect()
    }
}
