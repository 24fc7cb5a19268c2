//! Veilhash's CKKS engine: it hashes many encrypted messages at once. `docs/batch.md` explains it.
//!
//! A [`BatchEvaluator`] takes a group of rows through the stages of its
//! [`GroupPlan`](veilhash_keys::GroupPlan). Wires go in and wires come out, under the same secret as
//! those of gates.
//!
//! The modules form layers, and each imports only from its own layer and those before it:
//!
//! 1. `ckks`: ciphertexts, and the operations on them.
//! 2. `bootstrap` and `keccak`: cleaning bits, and the rounds between two bootstraps.
//! 3. `sum` and `bridge`: from wires to CKKS, and back.
//! 4. `files`, `group` and `evaluator`: the stages of a group.

mod bootstrap;
mod bridge;
mod ckks;
mod error;
mod evaluator;
mod files;
mod group;
mod keccak;
mod sum;
#[cfg(test)]
mod tests;

pub use error::Error;
pub use evaluator::{Advanced, BatchEvaluator};
pub use files::{GroupCodec, NativeCodec, PartWires, Parts};

/// The arithmetic version of this engine. Whatever changes the bytes of a result needs a new one.
pub const ARITHMETIC: &str = "ckks-1";
