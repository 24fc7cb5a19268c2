//! The TFHE engine: it runs a circuit's gates on ciphertexts, on one of several back ends.
//!
//! A worker loads an [`Evaluator`] on the [`BackendChoice`] that it has. A result's bytes depend on
//! the key's file, the job, its parts and the back end's [arithmetic](BackendChoice::arithmetic),
//! and on nothing else.

mod backend;
mod error;
mod evaluator;
mod gates;
mod repeats;
#[cfg(test)]
mod tests;

pub use backend::{BackendChoice, Card, InstructionSet};
pub use error::{CardError, Error};
pub use evaluator::{Evaluator, Parts, Run};
pub use gates::{Gates, Progress};
