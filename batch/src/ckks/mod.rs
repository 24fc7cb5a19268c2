//! RNS-CKKS, with no more operations than the hash needs.

mod ciphertext;
mod evaluator;
mod switching;

pub use ciphertext::Ciphertext;
pub use evaluator::Evaluator;
pub use switching::{Addend, AutomorphismKey, Digits, SwitchingKey};
