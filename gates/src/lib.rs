//! The TFHE engine: it runs a circuit's gates on ciphertexts, on one of several back ends.
//!
//! A worker loads an [`Evaluator`] on the [`BackendChoice`] that it has. A result's bytes depend on
//! the key's file, the job, its parts and the back end's [arithmetic](BackendChoice::arithmetic),
//! and on nothing else.

mod backend;
mod error;
mod evaluator;
mod progress;
mod repeats;
mod run;
#[cfg(test)]
mod tests;

pub use backend::{BackendChoice, Gpu, InstructionSet, measure_gates_per_second};
pub use error::{Error, GpuError};
pub use evaluator::Evaluator;
pub use progress::Progress;
pub use run::{Parts, Run};
