//! Hash functions as sums and TFHE gates.
//!
//! A [`Request`] compiles to a [`Circuit`]: a sequence of [`Stage`]s, each made of independent
//! [`Shard`]s. The clear evaluation, the noise accounting and the encrypted run each read that
//! one description through an [`Interpreter`]. This crate handles no key and does no I/O.
//!
//! ```
//! use veilhash_circuit::{Algorithm, Circuit, Request};
//!
//! let circuit = Circuit::new(&Request::secret_bytes(Algorithm::Keccak256, 5))?;
//! assert_eq!(circuit.simulate(&[b"hello"])[..4], [0x1c, 0x8a, 0xff, 0x95]);
//! # Ok::<(), veilhash_circuit::RequestError>(())
//! ```

mod algorithm;
mod check;
mod convert;
mod hashes;
mod interpreters;
pub mod merkle;
mod message;
mod netlist;
mod part;
mod part_type;
mod public_values;
mod request;
mod solidity;

pub use algorithm::{Algorithm, UnknownAlgorithm};
pub use check::{
    MAX_DEPTH, MAX_DIGEST_BYTES, MAX_MESSAGE_BYTES, MAX_NESTED_PARTS, MAX_PARTS, RequestError,
};
pub use convert::Encoding;
pub use hashes::{Sponge, keccak};
pub use interpreters::{
    Algebra, FailureBound, Interpreter, MAX_LOG2_GATE_FAILURE, NoiseError, NoiseModel, Taps,
    run_shards,
};
pub use message::{Byte, Hashing, SecretByte};
pub use netlist::{Circuit, Gate, MessageWire, Shard, Stage, TAPS, Table, Torus};
pub use part::{Content, Layout, Part};
pub use part_type::{PartType, TypeError};
pub use request::Request;
pub use solidity::{SolidityType, UnknownType};

/// The types in which a round for [`Circuit::with_keccak_round`] is written.
#[cfg(feature = "custom-rounds")]
pub mod custom_rounds {
    pub use crate::hashes::keccak::Round;
    pub use crate::netlist::{Margin, RoutineBuilder, ShardBuilder, Signal, Sum};
}
