//! Veilhash's CKKS engine: it hashes many encrypted messages at once.

pub mod bootstrap;
pub mod ckks;
pub mod keccak;
