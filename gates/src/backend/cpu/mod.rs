//! The vectorised CPU back end.
//!
//! Each lane of a vector carries another ciphertext, or in a [transposed] accumulator another
//! polynomial. Either way a ciphertext goes through the same scalar operations in the same order,
//! so the bytes cannot depend on the width of the vectors, on the batch or on the threads.

mod accumulator;
mod fft;
mod instruction_set;
mod keyswitch;
mod monomials;
mod pages;
mod rotation;
mod spectrum;
#[cfg(test)]
mod tests;
mod transposed;

pub(super) use fft::{Number, Twiddles};
pub use instruction_set::InstructionSet;
use keyswitch::KeyswitchKey;
use rotation::Rotate;
use spectrum::Spectra;
pub(super) use spectrum::transform;
use veilhash_keys::evaluation::{GateKeys, RotationKey};
use veilhash_keys::{Parameters, Wire};

use super::{Backend, Glwe, HostGates, Rotation};
use crate::run::ReadMessage;
use crate::{Error, Progress, Run};

/// A key in the host's memory, laid out as the CPU kernel reads it.
pub(super) struct Cpu {
    parameters: Parameters,
    instructions: InstructionSet,
    keyswitch: KeyswitchKey,
    /// The rotation keys, in the order of [`RotationKey::ALL`].
    rotations: [Spectra; 4],
}

impl Cpu {
    pub fn new(instructions: InstructionSet, parameters: &Parameters, keys: &dyn GateKeys) -> Self {
        Self {
            parameters: *parameters,
            instructions,
            keyswitch: KeyswitchKey::new(parameters, keys),
            rotations: RotationKey::ALL
                .map(|key| Spectra::new(instructions, parameters, keys, key)),
        }
    }

    fn task<'a>(
        &'a self,
        key: RotationKey,
        is_low_noise: bool,
        rotations: &'a [Rotation],
    ) -> Rotate<'a> {
        let [key, merge] = [key, RotationKey::Merge].map(|key| &self.rotations[key as usize]);
        Rotate { key, merge, is_low_noise, rotations }
    }
}

impl Backend for Cpu {
    fn advance(
        &self,
        runs: &mut [Run<'_>],
        read_message: ReadMessage<'_>,
        progress: &Progress,
    ) -> Result<(), Error> {
        HostGates { parameters: &self.parameters, backend: self, progress }
            .advance(runs, read_message)
    }

    fn lanes(&self) -> usize {
        let key = &self.rotations[RotationKey::Bootstrap as usize];
        if key.is_transposable() { 1 } else { self.instructions.lanes() }
    }

    fn keyswitch(&self, packs: &[&[&Wire]]) -> Result<Vec<Vec<u32>>, Error> {
        Ok(self.keyswitch.apply(self.instructions, packs))
    }

    fn rotate(
        &self,
        key: RotationKey,
        is_low_noise: bool,
        rotations: &[Rotation],
    ) -> Result<Vec<Vec<Glwe>>, Error> {
        Ok(self.instructions.run(self.task(key, is_low_noise, rotations)))
    }
}
