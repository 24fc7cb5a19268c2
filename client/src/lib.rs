//! Keccak-256, SHA-3, SHA-256 and SM3 on encrypted data: the client of a Veilhash service.
//!
//! ```no_run
#![doc = include_str!("../examples/hello.rs")]
//! ```
//!
//! A backend whose values are `tfhe` integers uploads the server key that it has, passes its
//! safe-serialised ciphertexts to [`Part::encrypted`], and gets a `FheUint256` back.

mod client;
#[doc(hidden)]
pub mod command;
mod connection;
#[cfg(feature = "embedded")]
mod embedded;
mod error;
mod hash;
mod home;
mod value;

pub use client::Client;
#[cfg(feature = "embedded")]
pub use embedded::Embedded;
pub use error::Error;
pub use hash::{Hash, Part};
pub use home::Home;
pub use value::Value;
pub use veilhash_circuit::{Algorithm, Layout, SolidityType};
pub use veilhash_keys::{Catalogue, KeyId, Parameters, Plaintext, ResultFormat, SecretKey};
pub use veilhash_proto::v1::{
    GetStatusResponse as Status, Job, JobState, Key, Worker, WorkerState,
};
pub use veilhash_runtime::Coordinators;
