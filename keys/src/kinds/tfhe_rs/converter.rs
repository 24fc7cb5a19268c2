//! What a loaded `tfhe-rs` key does at a job's two ends, with the crate's own functions.

use tfhe::integer::compression_keys::CompressionKey;

use super::expansion::Expander;
use super::loose::LooseBlocks;
use super::rerandomize::Rerandomizer;
use super::result;
use crate::kinds::interface::Converter;
use crate::{Error, JobDescription, KeyInfo, Wire};

/// The parts of a key that gates do not need.
pub(super) struct IntegerConverter {
    pub compression: Option<CompressionKey>,
    pub rerandomizer: Option<Rerandomizer>,
    pub expander: Option<Expander>,
    /// About how many bytes of memory those hold.
    pub size: usize,
}

impl Converter for IntegerConverter {
    fn size(&self) -> usize {
        self.size
    }

    fn rerandomize(
        &self,
        wires: &mut [Wire],
        indices: &[usize],
        seed: [u8; 32],
    ) -> Result<(), Error> {
        let Some(rerandomizer) = &self.rerandomizer else { return Ok(()) };
        rerandomizer.add_zeros(wires, seed_at(seed, indices))
    }

    fn rerandomize_blocks(
        &self,
        blocks: &mut LooseBlocks,
        indices: &[usize],
        seed: [u8; 32],
    ) -> Result<(), Error> {
        let Some(rerandomizer) = &self.rerandomizer else { return Ok(()) };
        rerandomizer.add_zeros_to_blocks(blocks, seed_at(seed, indices))
    }

    fn compression(&self) -> Option<&CompressionKey> {
        self.compression.as_ref()
    }

    fn expander(&self) -> Option<&Expander> {
        self.expander.as_ref()
    }

    fn write(&self, key: &KeyInfo, job: &JobDescription, wires: &[Wire]) -> Result<Vec<u8>, Error> {
        result::file(result::ValueForm::of(job), wires, &key.tag, self.compression.as_ref())
    }
}

/// The seed of one reading of a part, from the part's own.
fn seed_at(seed: [u8; 32], indices: &[usize]) -> [u8; 32] {
    blake3::keyed_hash(&seed, &(indices[0] as u64).to_le_bytes()).into()
}
