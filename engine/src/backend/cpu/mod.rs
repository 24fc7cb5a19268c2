//! The vectorised back end.
//!
//! Each lane of a vector carries another ciphertext, and lanes never meet. Every ciphertext thus
//! goes through the same scalar operations in the same order, and the bytes cannot depend on the
//! width of the vectors, on the batch or on the threads.

mod fft;
mod instruction_set;
mod keyswitch;
mod lanes;
mod pages;
mod rotation;
mod spectrum;
mod step;
#[cfg(test)]
mod tests;

pub use instruction_set::InstructionSet;

use super::{Backend, GateKeys, Glwe, Rotation, RotationKey};
use crate::{Parameters, Wire};
use fft::Twiddles;
use keyswitch::KeyswitchKey;
use rotation::Rotate;
use spectrum::Spectra;

pub(super) struct Cpu {
    instructions: InstructionSet,
    parameters: &'static Parameters,
    twiddles: Twiddles,
    keyswitch: KeyswitchKey,
    bootstrap: Spectra,
    merge: Spectra,
    decompression: Spectra,
}

impl Cpu {
    pub fn new(
        instructions: InstructionSet,
        parameters: &'static Parameters,
        keys: &GateKeys,
    ) -> Self {
        let twiddles = Twiddles::new(parameters.polynomial_size.0 / 2);
        let spectra = |words: &[u64]| Spectra::new(instructions, parameters, &twiddles, words);
        Self {
            instructions,
            parameters,
            keyswitch: KeyswitchKey::new(parameters, &keys.keyswitch),
            bootstrap: spectra(&keys.bootstrap),
            merge: spectra(&rotation::merge_keys_as_steps(parameters, &keys.merge)),
            decompression: spectra(&keys.decompression),
            twiddles,
        }
    }
}

impl Backend for Cpu {
    fn lanes(&self) -> usize {
        self.instructions.lanes()
    }

    fn keyswitch(&self, packs: &[&[&Wire]]) -> Vec<Vec<u32>> {
        self.keyswitch.apply(self.instructions, packs)
    }

    fn rotate(&self, key: RotationKey, rotations: &[Rotation]) -> Vec<Vec<Glwe>> {
        let key = match key {
            RotationKey::Bootstrap => &self.bootstrap,
            RotationKey::Decompression => &self.decompression,
        };
        let Self { parameters, twiddles, merge, .. } = self;
        self.instructions.run(Rotate { parameters, twiddles, key, merge, rotations })
    }
}
