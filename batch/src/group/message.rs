//! Reads the blocks that a permutation absorbs, as bits at scale 1/2.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use veilhash_circuit::{Byte, Encoding, SecretByte};
use veilhash_keys::group::{Hash, Permutation, SORTED_BITS, padded};
use veilhash_keys::packed::WireList;

use super::Run;
use crate::Error;
use crate::sum::Sum;

/// One hash's block, before its bytes are turned into bits.
struct Block {
    bytes: Vec<Byte>,
    /// What it reads of each encrypted part, by the part's place.
    spans: BTreeMap<usize, Span>,
}

/// Consecutive bytes of an encrypted part.
struct Span {
    bytes: Range<usize>,
    encoding: Encoding,
    wires: Vec<Sum>,
}

impl Run<'_> {
    /// The bits of each hash's block. A hash that has absorbed all its blocks has none.
    pub(super) fn blocks(&self, permutation: &Permutation) -> Result<Vec<Vec<Sum>>, Error> {
        let hashes = &self.plan.schedule().hashes[permutation.hashes.clone()];
        let read = |hash| self.read_block(hash, permutation.number);
        let mut blocks: Vec<Block> = hashes.par_iter().map(read).collect::<Result<_, _>>()?;
        self.to_parities(blocks.iter_mut().flat_map(|block| block.spans.values_mut()).collect());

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

    fn read_block(&self, hash: &Hash, number: usize) -> Result<Block, Error> {
        let (rate, message) = padded(self.plan.rows()[hash.row].hashes().swap_remove(hash.index));
        let bytes = message.chunks(rate).nth(number).unwrap_or_default().to_vec();
        let mut spans: BTreeMap<usize, Span> = BTreeMap::new();
        for &byte in &bytes {
            let (Byte::Secret(byte) | Byte::SignOf(byte)) = byte else { continue };
            let SecretByte { part, index, encoding } = byte;
            let empty = Span { bytes: index..index, encoding, wires: Vec::new() };
            let span = spans.entry(part).or_insert(empty);
            span.bytes = span.bytes.start.min(index)..span.bytes.end.max(index + 1);
        }
        for (&place, span) in &mut spans {
            let per_byte = span.encoding.wires_per_byte();
            let indices = per_byte * span.bytes.start..per_byte * span.bytes.end;
            let missing = Error::MissingPart { row: hash.row + 1, part: place + 1 };
            let file = self.parts.get(&(hash.row, place)).ok_or(missing)?;
            let key = self.evaluator.key;
            let list =
                Arc::new(self.plan.read_part(key, (hash.row, place), file, indices.clone())?);
            span.wires = indices.map(|index| Sum::wire(&list, index)).collect();
        }
        Ok(Block { bytes, spans })
    }

    /// Replaces each span's wires with its bits at scale 1/2.
    fn to_parities(&self, spans: Vec<&mut Span>) {
        let of_blocks = spans.iter().filter(|span| span.encoding == Encoding::Blocks);
        let blocks: Vec<&Sum> = of_blocks.flat_map(|span| &span.wires).collect();
        let mut split = self.evaluator.split_blocks(&blocks).into_iter();
        for Span { encoding, wires, .. } in spans {
            match encoding {
                Encoding::Bits => *wires = wires.iter().map(|bit| 4 * bit).collect(),
                Encoding::Blocks => *wires = split.by_ref().take(wires.len()).flatten().collect(),
                Encoding::Parities => {}
            }
        }
    }

    fn bits(&self, hash: &Hash, block: &Block, kept: &Arc<WireList>) -> Vec<Sum> {
        let schedule = self.plan.schedule();
        let secret = |SecretByte { part, index, .. }, bit: usize| {
            let span = &block.spans[&part];
            span.wires[8 * (index - span.bytes.start) + bit].clone()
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
