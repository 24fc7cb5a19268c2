//! What a loaded `tfhe-rs` key does at a job's two ends, with the crate's own functions.

use tfhe::integer::compression_keys::CompressionKey;

use super::expansion::Expander;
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
        let seed = blake3::keyed_hash(&seed, &(indices[0] as u64).to_le_bytes());
        rerandomizer.add_zeros(wires, seed.into())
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
