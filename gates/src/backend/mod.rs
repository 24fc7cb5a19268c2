//! Back ends: the two costly steps of a gate, for a batch at a time.
//!
//! Gates go through in *packs* of [`Parameters::slots`]. The keyswitch puts a pack's wires behind
//! one mask, each under an LWE key of its own, and one blind rotation serves them all.

mod arbitrary;
mod cpu;
mod cuda;
mod reference;

use std::fmt;

pub use cpu::InstructionSet;
pub use cuda::Card;
pub(crate) use cuda::CardKey;
use veilhash_keys::evaluation::{GateKeys, RotationKey};
use veilhash_keys::{Parameters, Wire};

use crate::Error;

/// A back end to run on.
#[derive(Clone, Debug)]
pub enum BackendChoice {
    /// The vectorised kernel.
    Cpu(InstructionSet),
    /// The same arithmetic on a GPU.
    Cuda(Card),
    /// The `tfhe` crate's own functions: slow, and the oracle for the others.
    Reference,
}

impl BackendChoice {
    /// The fastest on this machine's processors.
    pub fn cpu() -> Self {
        Self::Cpu(InstructionSet::detect())
    }

    /// The arithmetic that it does. Back ends with the same one give the same bytes.
    pub fn arithmetic(&self) -> &'static str {
        match self {
            Self::Cpu(_) | Self::Cuda(_) => "kernel-1",
            Self::Reference => "reference-1",
        }
    }

    /// How many gates it takes in the time of one, under the default parameters.
    pub fn width(&self, threads: usize) -> usize {
        let packs = match self {
            Self::Cpu(instructions) => threads * instructions.lanes(),
            Self::Cuda(card) => card.multiprocessors(),
            Self::Reference => threads,
        };
        packs * Parameters::FAST.slots
    }

    /// Its gates a second, roughly, for scheduling until they have been measured.
    pub fn guessed_speed(&self, threads: usize) -> f64 {
        let cores = if let Self::Cuda(card) = self { card.multiprocessors() } else { threads };
        300.0 * cores as f64
    }

    pub(crate) fn load(
        &self,
        parameters: &Parameters,
        keys: &dyn GateKeys,
    ) -> Result<Box<dyn Backend>, Error> {
        Ok(match self {
            Self::Cpu(instructions) => Box::new(cpu::Cpu::new(*instructions, parameters, keys)),
            Self::Cuda(card) => Box::new(CardKey::new(card, parameters, keys)?),
            Self::Reference => Box::new(reference::Reference::new(parameters, keys)),
        })
    }
}

impl fmt::Display for BackendChoice {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu(instructions) => write!(formatter, "cpu ({instructions})"),
            Self::Cuda(card) => write!(formatter, "cuda ({card})"),
            Self::Reference => write!(formatter, "reference"),
        }
    }
}

/// A blind rotation's input.
pub(crate) struct Rotation {
    /// The exponent of each step, modulo 2N.
    pub mask: Vec<usize>,
    /// The accumulator that it starts from: a mask of zeros, then a body for each slot.
    pub accumulator: Vec<u32>,
}

/// A mask of `k` polynomials, then a body.
pub(crate) type Glwe = Vec<u32>;

pub(crate) trait Backend: Send + Sync {
    /// How many packs take no longer than one.
    fn lanes(&self) -> usize;

    /// For each pack, the sum of its wires' digits times their slots' keyswitch keys, negated.
    /// Only the masks' [`Parameters::switched_coefficients`] are read.
    fn keyswitch(&self, packs: &[&[&Wire]]) -> Result<Vec<Vec<u32>>, Error>;

    /// For each rotation, each slot's accumulator, under the first slot's key. A quiet rotation
    /// has the noise of the `tfhe` crate's, and another may have twice its variance.
    fn rotate(
        &self,
        key: RotationKey,
        is_quiet: bool,
        rotations: &[Rotation],
    ) -> Result<Vec<Vec<Glwe>>, Error>;

    /// The key, if it is on a card, where a run's wires can then stay.
    fn on_card(&self) -> Option<&CardKey> {
        None
    }
}
