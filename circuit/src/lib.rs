//! Hash functions as sums and TFHE gates.
//!
//! A [`Request`] compiles to a [`Circuit`]: a sequence of [`Stage`]s, each made of independent
//! [`Shard`]s. The clear evaluation, the noise accounting and the encrypted run are [`Reading`]s
//! of that one description. This crate handles no key and does no I/O.
//!
//! ```
//! use veilhash_circuit::{Algorithm, Circuit, Request};
//!
//! let circuit = Circuit::new(&Request::secret_bytes(Algorithm::Keccak256, 5))?;
//! assert_eq!(circuit.simulate(&[b"hello"])[..4], [0x1c, 0x8a, 0xff, 0x95]);
//! # Ok::<(), veilhash_circuit::RequestError>(())
//! ```

mod algorithm;
mod convert;
mod hashes;
mod message;
mod netlist;
mod readings;
mod request;
mod solidity;

pub use algorithm::{Algorithm, UnknownAlgorithm};
pub use convert::Encoding;
pub use netlist::{Circuit, Gate, MessageWire, Shard, Stage, TAPS, Table, Torus};
pub use readings::{
    Algebra, FailureBound, MAX_LOG2_GATE_FAILURE, NoiseError, NoiseModel, Reading, Taps, run_shards,
};
pub use request::{
    Content, Layout, MAX_DIGEST_BYTES, MAX_MESSAGE_BYTES, MAX_PARTS, Part, Request, RequestError,
};
pub use solidity::{SolidityType, UnknownType};

/// What [`Circuit::with_keccak_round`] needs to draw a round.
pub mod drawing {
    pub use crate::hashes::Round;
    pub use crate::netlist::{Margin, RoutineBuilder, ShardBuilder, Sum, Value};
}
