//! A value's blocks, in the form in which the batch engine takes them.
//!
//! The batch key can switch from the *list key*, which is the public key's own secret. So what is
//! under that secret needs neither the server key's keyswitch nor a blind rotation.

use super::blocks::Family;
use super::compact::{CompactForm, CompactValue};
use super::expansion::{Expander, read_runs};
use super::rerandomize::Rerandomizer;
use crate::wire::narrow;
use crate::{Error, Wire};

/// Some blocks of a value, in LWE ciphertexts. Each ciphertext is the sum of one under the wire key
/// and one under the list key, and either of those two vectors may be empty.
#[derive(Default)]
pub struct LooseBlocks {
    /// The terms under the wire key.
    pub under_wire_key: Vec<Wire>,
    /// The terms under the list key. They may have shorter masks.
    pub under_list_key: Vec<Wire>,
    /// Where the blocks are in the ciphertexts.
    pub layout: BlockLayout,
}

/// Where the wanted blocks of a value are among those that some ciphertexts hold.
#[derive(Default)]
pub struct BlockLayout {
    /// Whether each ciphertext holds a second block in its carries.
    pub is_paired: bool,
    /// Whether it is a boolean whose block may be anything, and is true unless that is zero.
    pub is_lax_boolean: bool,
    /// Each wanted block's place, counted across the ciphertexts. `None` stands for zero.
    pub places: Vec<Option<usize>>,
}

impl LooseBlocks {
    /// Blocks that each have a wire of their own.
    pub fn of_wires(wires: Vec<Wire>) -> Self {
        let layout = BlockLayout { places: (0..wires.len()).map(Some).collect(), ..<_>::default() };
        Self { under_wire_key: wires, under_list_key: Vec::new(), layout }
    }

    /// How many ciphertexts there are.
    pub fn count(&self) -> usize {
        self.under_wire_key.len().max(self.under_list_key.len())
    }
}

impl Expander {
    /// The blocks at `places` of a value, which are re-randomised if [`Self::rerandomizes`].
    pub fn loose_blocks(
        &self,
        value: &CompactValue,
        places: &[usize],
        seed: [u8; 32],
    ) -> Result<LooseBlocks, Error> {
        let CompactForm { dimension, needs_casting, blocks_per_ciphertext } = value.form;
        let public_key = self.public_key.as_ref().filter(|_| self.rerandomizes(value));
        let all = read_runs(&value.runs, dimension, public_key, seed)?;
        let blocks = || places.iter().map(|&place| value.blocks.clone().nth(place));
        let holders = || blocks().flatten().map(|block| block / blocks_per_ciphertext);
        let first = holders().min().unwrap_or(0);
        let count = holders().max().map_or(0, |last| last + 1 - first);
        let ciphertexts = all.chunks(dimension + 1).skip(first).take(count).map(narrowed).collect();
        let layout = BlockLayout {
            is_paired: blocks_per_ciphertext == 2,
            is_lax_boolean: matches!(value.family, Family::Bool),
            places: blocks().map(|block| Some(block? - first * blocks_per_ciphertext)).collect(),
        };
        Ok(match needs_casting {
            true => LooseBlocks { under_list_key: ciphertexts, layout, ..<_>::default() },
            false => LooseBlocks { under_wire_key: ciphertexts, layout, ..<_>::default() },
        })
    }
}

impl Rerandomizer {
    /// Adds an encryption of zero to each ciphertext, under whichever secret the public key has.
    pub fn add_zeros_to_blocks(
        &self,
        blocks: &mut LooseBlocks,
        seed: [u8; 32],
    ) -> Result<(), Error> {
        let count = blocks.count();
        let dimension = self.public_key.parameters.encryption_lwe_dimension.0;
        let run = |first: usize| vec![0; dimension + dimension.min(count - first)];
        let runs = Vec::from_iter((0..count).step_by(dimension).map(run));
        let zeros = read_runs(&runs, dimension, Some(&self.public_key), seed)?;
        let terms = match self.keyswitch {
            Some(_) => &mut blocks.under_list_key,
            None => &mut blocks.under_wire_key,
        };
        terms.resize(count, vec![0; dimension + 1]);
        for (term, zeros) in terms.iter_mut().zip(zeros.chunks(dimension + 1)) {
            for (word, &zero) in term.iter_mut().zip(zeros) {
                *word = word.wrapping_add(narrow(zero));
            }
        }
        Ok(())
    }
}

fn narrowed(words: &[u64]) -> Wire {
    words.iter().copied().map(narrow).collect()
}
