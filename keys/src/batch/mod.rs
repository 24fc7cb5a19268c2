//! The batch engine's parameters and its key. `docs/batch.md` describes the scheme.
//!
//! - `parameters` and `sets`: what a parameter set is, and the one that ships.
//! - `chain` and `decomposition`: the primes and scales that follow from a set.
//! - `encoding`, `diagonals` and `haversine`: the public constants of a bootstrap.
//! - `layout`: where each bit of a state stands.
//! - `inventory` and `bridge`: which switching keys a batch key holds.
//! - `random`, `secrets`, `generate` and `file`: making a batch key, and reading one.

mod bridge;
mod chain;
mod decomposition;
mod diagonals;
mod encoding;
mod file;
mod generate;
mod haversine;
mod inventory;
mod layout;
pub mod noise;
mod parameters;
mod random;
mod secrets;
mod sets;
#[cfg(test)]
mod tests;

pub use bridge::{BridgeKey, BridgeNoise, EXIT_DIGIT_BITS, PACKING_BITS};
pub use chain::Chain;
pub use decomposition::Decomposition;
pub use diagonals::Diagonals;
pub use encoding::Encoder;
pub(crate) use file::Ties;
pub use file::{BatchKey, BatchKeyInfo};
pub use haversine::{DOUBLINGS, Haversine};
pub use inventory::{KeyName, PackingKey, RowShape};
pub use layout::{Cell, Layout};
pub use parameters::{
    BIT_LEVEL, BatchParameters, LANES, MatrixShape, PACKED_LEVEL, PARITY_LEVEL, SUM_LEVEL,
    TOP_LEVEL,
};
pub use secrets::BatchSecrets;
