//! Keys, ciphertext formats, and the back ends that run a circuit's gates.
//!
//! - A client holds a [`SecretKey`].
//! - A coordinator takes keys in with [`KeyInfo`], checks jobs with [`Plan`], and can do a stage's
//!   sums with [`Wires`]. It never bootstraps.
//! - A worker loads an [`Evaluator`] on the [`BackendChoice`] that it has.
//!
//! A result's bytes depend on the key's file, the [`Job`], its parts and the back end's
//! [arithmetic](BackendChoice::arithmetic), and on nothing else.

mod backend;
mod ciphertext;
mod error;
mod evaluator;
mod file;
mod gates;
mod job;
mod key_info;
mod native;
mod noise;
mod parameters;
#[cfg(test)]
mod tests;
mod tfhe_rs;
mod wire;

pub use backend::{BackendChoice, Card, CardError, InstructionSet};
pub use ciphertext::CiphertextShape;
pub use error::Error;
pub use evaluator::{Evaluator, Outcome, Parts, Run};
pub use file::{FileKind, HEADER_LENGTH, KeyId};
pub use gates::{Gates, Progress};
pub use job::{Job, Plan, PlanError, ResultFormat};
pub use key_info::KeyInfo;
pub use native::{Plaintext, SecretKey};
pub use noise::Noise;
pub use parameters::{Catalogue, KeyKind, Parameters};
pub use tfhe_rs::prepare_key;
pub use wire::{Wire, Wires};
