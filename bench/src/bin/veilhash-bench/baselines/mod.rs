//! The baselines: what someone would write on the `tfhe` crate alone. Each checks its own answer
//! where it has one.

pub mod gate;
pub mod keccak;
pub mod sha256;
