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
mod expectation;
mod hash;
mod home;
mod replies;
mod result_file;
mod submission;
mod upload;
mod value;

pub use client::Client;
#[cfg(feature = "embedded")]
pub use embedded::Embedded;
pub use error::Error;
pub use hash::{Hash, Part};
pub use home::Home;
pub use prost_types::Timestamp;
pub use replies::{Job, Key, ResultShape, Status, Worker};
pub use tonic::Code;
pub use value::Value;
pub use veilhash_circuit::{
    Algorithm, Layout, RequestError, SolidityType, UnknownAlgorithm, UnknownType,
};
pub use veilhash_keys::{
    Catalogue, Error as FormatError, FileKind, KeyId, Parameters, Plaintext, ResultFormat,
    SecretKey,
};
pub use veilhash_proto::v1::{JobState, WorkerState};
pub use veilhash_runtime::{Coordinators, DialError};
