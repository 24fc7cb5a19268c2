//! Back ends: the two costly steps of a gate, for a batch at a time.
//!
//! Gates go through in *packs* of [`Parameters::slots`]. The keyswitch puts a pack's wires behind
//! one mask, each under an LWE key of its own, and one blind rotation serves them all.

mod cpu;
mod reference;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use cpu::InstructionSet;

use crate::{Parameters, Wire};

/// A back end to run on.
#[derive(Clone, Copy, Debug)]
pub enum BackendChoice {
    /// The vectorised kernel.
    Cpu(InstructionSet),
    /// The `tfhe` crate's own functions: slow, and the oracle for the others.
    Reference,
}

impl BackendChoice {
    /// The fastest on this machine.
    pub fn fastest() -> Self {
        Self::Cpu(InstructionSet::detect())
    }

    /// The arithmetic that it does. Back ends with the same one give the same bytes.
    pub fn arithmetic(self) -> &'static str {
        match self {
            Self::Cpu(_) => "cpu-1",
            Self::Reference => "reference-1",
        }
    }

    /// How many gates one thread takes in the time of one, under the default parameters.
    pub fn width(self) -> usize {
        let lanes = match self {
            Self::Cpu(instructions) => instructions.lanes(),
            Self::Reference => 1,
        };
        lanes * Parameters::FAST.slots
    }

    pub(crate) fn load(self, parameters: &'static Parameters, keys: GateKeys) -> Box<dyn Backend> {
        match self {
            Self::Cpu(instructions) => Box::new(cpu::Cpu::new(instructions, parameters, &keys)),
            Self::Reference => Box::new(reference::Reference::new(parameters, keys)),
        }
    }
}

impl fmt::Display for BackendChoice {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu(instructions) => write!(formatter, "cpu ({instructions})"),
            Self::Reference => write!(formatter, "reference"),
        }
    }
}

/// The keys that gates need, whole and in the standard domain, laid out as in the `tfhe` crate.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct GateKeys {
    /// `[slot][coefficient][level][mask, bodies]`, rounded to 32 bits.
    pub keyswitch: Vec<u32>,
    /// `[step][row][polynomial][coefficient]`.
    pub bootstrap: Vec<u64>,
    /// For each slot but the first, a GLWE keyswitch key to the first slot's key.
    pub merge: Vec<u64>,
    /// A second bootstrap key, which unpacks `tfhe-rs` compressed lists. It may be empty.
    pub decompression: Vec<u64>,
}

impl GateKeys {
    /// The bytes that they take, in either domain.
    pub fn size(&self) -> usize {
        let rotations = [&self.bootstrap, &self.merge, &self.decompression];
        size_of_val(&self.keyswitch[..])
            + rotations.map(|words| size_of_val(&words[..])).iter().sum::<usize>()
    }
}

/// Which bootstrap key a blind rotation is under.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RotationKey {
    Bootstrap,
    Decompression,
}

/// A blind rotation's input.
pub(crate) struct Rotation {
    /// The exponent of each step, modulo 2N.
    pub mask: Vec<usize>,
    /// The accumulator's starting body for each slot, one polynomial after another.
    pub bodies: Vec<u32>,
}

/// A mask of `k` polynomials, then a body.
pub(crate) type Glwe = Vec<u32>;

pub(crate) trait Backend: Send + Sync {
    /// How many packs take no longer than one.
    fn lanes(&self) -> usize;

    /// For each pack, the sum of its wires' digits times their slots' keyswitch keys, negated.
    /// Only the masks' [`Parameters::switched_coefficients`] are read.
    fn keyswitch(&self, packs: &[&[&Wire]]) -> Vec<Vec<u32>>;

    /// For each rotation, each slot's accumulator, under the first slot's key.
    fn rotate(&self, key: RotationKey, rotations: &[Rotation]) -> Vec<Vec<Glwe>>;
}
