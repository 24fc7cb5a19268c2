//! Polynomials modulo `X^degree + 1` and a product of primes. This crate knows no encryption scheme.
//!
//! Residues are integers held in `f64`, and all arithmetic on them is exact. Every instruction set
//! does the same operations on the same [`Line`]s of eight, so all give the same bits.
//!
//! The modules form layers, and each imports only from its own layer and those before it:
//!
//! 1. `instruction_set`, `lanes` and `memory`: all that depends on the machine.
//! 2. `scalar` and `modular`: arithmetic on one residue, and on a line of them.
//! 3. `butterflies`, `ntt` and `prime`: the transform of one limb.
//! 4. `poly`, `pointwise`, `convert`, `automorphism`, `table` and `bytes`: whole polynomials. Their
//!    limbs are shared out among the threads of the current `rayon` pool.

mod automorphism;
mod butterflies;
mod bytes;
mod convert;
mod instruction_set;
mod lanes;
mod memory;
mod modular;
mod ntt;
mod pointwise;
mod poly;
mod prime;
mod scalar;
mod table;
#[cfg(test)]
mod tests;

pub use automorphism::{Automorphism, Source};
pub use bytes::NotCanonical;
pub use instruction_set::{InstructionSet, Vectors};
pub use lanes::{Lanes, Line, WIDTH};
pub use memory::{Limb, NEAR, prefetch, wipe_spare_limbs};
pub use modular::{MAX_TERMS, Modulus, PRIME_BITS, Sum};
pub use ntt::DEGREES;
pub use poly::Poly;
pub use prime::{Basis, Prime, log_modulus, ntt_primes, without};
pub use scalar::bit_reverse;
pub use table::{Rows, Table};
