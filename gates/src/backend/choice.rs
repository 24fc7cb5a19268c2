//! Names a back end before any key is loaded on it, and tells a worker what it can do.

use std::fmt;

use veilhash_keys::Parameters;
use veilhash_keys::evaluation::GateKeys;

use super::cpu::Cpu;
use super::cuda::GpuKey;
use super::reference::Reference;
use super::{Backend, Gpu, InstructionSet};
use crate::Error;

/// A back end to run on.
#[derive(Clone, Debug)]
pub enum BackendChoice {
    /// The vectorised CPU kernel.
    Cpu(InstructionSet),
    /// The same arithmetic on a GPU.
    Cuda(Gpu),
    /// The `tfhe` crate's own functions: slow, and the oracle for the others.
    Reference,
}

impl BackendChoice {
    /// The CPU back end, with the widest vectors that this machine has.
    pub fn cpu() -> Self {
        Self::Cpu(InstructionSet::detect())
    }

    /// The version of its arithmetic. Back ends with the same one give the same bytes.
    pub fn arithmetic(&self) -> &'static str {
        match self {
            Self::Cpu(_) | Self::Cuda(_) => "kernel-1",
            Self::Reference => "reference-1",
        }
    }

    /// How many gates it can run in the time of one, under the default parameters.
    pub fn width(&self, threads: usize) -> usize {
        let packs = match self {
            Self::Cpu(_) | Self::Reference => threads,
            Self::Cuda(gpu) => gpu.multiprocessors(),
        };
        packs * Parameters::FAST.slots
    }

    /// A guess at its gates a second, for scheduling until they have been measured.
    pub fn guessed_speed(&self, threads: usize) -> f64 {
        let cores = if let Self::Cuda(gpu) = self { gpu.multiprocessors() } else { threads };
        300.0 * cores as f64
    }

    /// The bytes that were free at the start, if keys go to a device with memory of its own.
    pub fn device_memory(&self) -> Option<usize> {
        if let Self::Cuda(gpu) = self { Some(gpu.free_memory()) } else { None }
    }

    /// Fails if an earlier error has left the back end unusable to this process.
    pub fn check_alive(&self) -> Result<(), Error> {
        if let Self::Cuda(gpu) = self { gpu.check_alive() } else { Ok(()) }
    }

    pub(crate) fn load(
        &self,
        parameters: &Parameters,
        keys: &dyn GateKeys,
    ) -> Result<Box<dyn Backend>, Error> {
        Ok(match self {
            Self::Cpu(instructions) => Box::new(Cpu::new(*instructions, parameters, keys)),
            Self::Cuda(gpu) => Box::new(GpuKey::new(gpu, parameters, keys)?),
            Self::Reference => Box::new(Reference::new(parameters, keys)),
        })
    }
}

impl fmt::Display for BackendChoice {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu(instructions) => write!(formatter, "cpu ({instructions})"),
            Self::Cuda(gpu) => write!(formatter, "cuda ({gpu})"),
            Self::Reference => write!(formatter, "reference"),
        }
    }
}
