//! The back ends, and the one trait through which the evaluator uses them.

mod arbitrary;
mod choice;
mod cpu;
mod cuda;
mod host;
mod packs;
mod reference;
mod speed;

pub use choice::BackendChoice;
pub use cpu::InstructionSet;
pub use cuda::Gpu;
pub(crate) use host::HostGates;
pub use speed::measure_gates_per_second;
use veilhash_keys::Wire;
use veilhash_keys::evaluation::RotationKey;

use crate::run::ReadMessage;
use crate::{Error, Progress, Run};

/// A blind rotation's input.
pub(crate) struct Rotation {
    /// The exponent of each step, modulo 2N.
    pub mask: Vec<usize>,
    /// The accumulator that it starts from: a mask of zeros, then a body for each slot.
    pub accumulator: Vec<u32>,
}

/// A GLWE ciphertext: a mask of `k` polynomials, then a body.
pub(crate) type Glwe = Vec<u32>;

/// A key that is loaded on one kind of hardware, and the costly operations under it.
pub(crate) trait Backend: Send + Sync {
    /// How many [packs] of gates take no longer than one.
    fn lanes(&self) -> usize;

    /// For each pack, the sum of its wires' digits times their slots' keyswitch keys, negated.
    /// Only the masks' [`Parameters::switched_coefficients`] are read. It shares the work
    /// among the threads, which [`Backend::rotate`] leaves to its caller.
    fn keyswitch(&self, packs: &[&[&Wire]]) -> Result<Vec<Vec<u32>>, Error>;

    /// For each rotation, each slot's accumulator, under the first slot's key. A low-noise
    /// rotation has the noise of the `tfhe` crate's, and another may have twice its variance.
    fn rotate(
        &self,
        key: RotationKey,
        is_low_noise: bool,
        rotations: &[Rotation],
    ) -> Result<Vec<Vec<Glwe>>, Error>;

    /// Takes each run through its stages. Until the last one ends, the wires may stay in the back
    /// end's own memory.
    fn advance(
        &self,
        runs: &mut [Run<'_>],
        read_message: ReadMessage<'_>,
        progress: &Progress,
    ) -> Result<(), Error>;
}
