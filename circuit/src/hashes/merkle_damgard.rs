//! What SHA-256 and SM3 share: padding, and a chain of compressions of 64-byte blocks.
//!
//! A block is one stage of one shard, so that its gates can be ordered across words and rounds.

use super::Reader;
use super::word::{WORD_BITS, Word};
use crate::message::Byte;
use crate::netlist::{Builder, ShardBuilder, Signal, Sum};

const BLOCK_BYTES: usize = 64;
const STATE_WORDS: usize = 8;

pub(super) struct MerkleDamgard {
    pub initial_state: fn() -> [u32; STATE_WORDS],
    /// Extends a block's sixteen words to those that the rounds take.
    pub expand: fn(&mut ShardBuilder, &[Word]) -> Vec<Word>,
    /// The next state, from the state and the expanded block.
    pub compress: fn(&mut ShardBuilder, &[Word; STATE_WORDS], &[Word]) -> Vec<Word>,
}

impl MerkleDamgard {
    /// The digest's bits, at scale 1/2.
    pub fn digest(
        &self,
        builder: &mut Builder,
        mut reader: Reader<'_>,
        message: Vec<Byte>,
    ) -> Vec<Signal> {
        let initial_state = (self.initial_state)().into_iter().flat_map(u32::to_be_bytes);
        let initial_state: Vec<Byte> = initial_state.map(Byte::Public).collect();
        let mut state = swap_bytes(reader.bits(builder, &initial_state).as_flattened());
        for block in padded(message).chunks(BLOCK_BYTES) {
            let block = swap_bytes(reader.bits(builder, block).as_flattened());
            state = self.absorb(builder, state, block);
        }
        builder.call("parities", &swap_bytes(&state), |routine, bits| {
            routine.shard(bits.to_vec(), |_, bits| bits.iter().map(|bit| 4 * bit).collect())
        })
    }

    fn absorb(&self, builder: &mut Builder, state: Vec<Signal>, block: Vec<Signal>) -> Vec<Signal> {
        // A public block is expanded in a call of its own, which is then computed in the clear.
        let is_public = block.iter().all(|bit| bit.known().is_some());
        let (name, block) = if is_public {
            ("compress", call(builder, "expand", &block, self.expand))
        } else {
            ("expand and compress", block)
        };
        call(builder, name, &[state, block].concat(), |shard, words| {
            let (state, block) = words.split_first_chunk().expect("the state comes first");
            let expanded = if is_public { block.to_vec() } else { (self.expand)(shard, block) };
            (self.compress)(shard, state, &expanded)
        })
    }
}

/// Appends a stage of one shard that maps words to words.
fn call(
    builder: &mut Builder,
    name: &str,
    bits: &[Signal],
    describe: impl FnOnce(&mut ShardBuilder, &[Word]) -> Vec<Word>,
) -> Vec<Signal> {
    builder.call(name, bits, |routine, bits| {
        routine.shard(bits.to_vec(), |shard, bits: &[Sum]| {
            let words: Vec<Word> = bits.as_chunks().0.iter().cloned().map(Word).collect();
            describe(shard, &words).into_iter().flat_map(|word| word.0).collect()
        })
    })
}

/// Reverses the bytes of each word, which converts to or from big-endian order.
fn swap_bytes(bits: &[Signal]) -> Vec<Signal> {
    bits.chunks(WORD_BITS).flat_map(|word| word.rchunks(8).flatten()).copied().collect()
}

/// Appends a one bit, zeros, and the length in bits.
fn padded(mut message: Vec<Byte>) -> Vec<Byte> {
    let length = (8 * message.len() as u64).to_be_bytes();
    message.push(Byte::Public(0x80));
    let total = (message.len() + length.len()).next_multiple_of(BLOCK_BYTES);
    message.resize(total - length.len(), Byte::Public(0));
    message.extend(length.map(Byte::Public));
    message
}
