//! Native keys and ciphertexts, made with the `tfhe` crate's seeded encryption.

mod digest;
mod evaluation_key;
mod message;
mod secret_key;
mod seeded;

pub(crate) use digest::Digest;
pub(crate) use evaluation_key::EvaluationKey;
pub(crate) use message::Message;
#[cfg(test)]
pub(crate) use secret_key::phase;
pub use secret_key::{Plaintext, SecretKey};
