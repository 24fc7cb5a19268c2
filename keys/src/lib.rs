//! Parameter sets, keys and ciphertexts, and the files that hold them. This crate evaluates nothing.
//!
//! - A client holds a [`SecretKey`], with which it encrypts and decrypts. Under a `tfhe-rs` key, a
//!   [`PublicKey`] encrypts and a [`ClientKey`] decrypts. [`ResultFile`] tells what a result shows
//!   without any key.
//! - A coordinator keeps a [`KeyInfo`] for each uploaded key, checks ciphertexts against it, and
//!   checks requests with [`Plan`] or [`GroupPlan`]. It can add wires with [`Wires`], which takes no key.
//! - Gates open a key through [`evaluation`], and the batch engine through [`batch`].
//!
//! The modules form layers, and each imports only from its own layer and those before it:
//!
//! 1. `error`, `key_id`, `file` and `rows_file`: what can go wrong, and the envelopes of files.
//! 2. `parameters`, `noise`, `catalogue` and `batch`: the parameter sets, and the batch key.
//! 3. `wire`, `packed`, `result_encoding`, `job`, `group`, `grouping`, `key_info`, `shape` and
//!    `gate_keys`: what all kinds of key have in common.
//! 4. `kinds`: a folder for each kind of key, behind one interface.
//! 5. `ciphertext`, `full_digests`, `checks`, `sizes`, `cost`, `result_file`, `result_joiner`,
//!    `evaluation` and `group_files`: what clients, coordinators and engines do with any key.

pub mod batch;
mod catalogue;
mod checks;
mod ciphertext;
mod cost;
mod error;
pub mod evaluation;
mod file;
mod full_digests;
mod gate_keys;
pub mod group;
mod group_files;
mod grouping;
mod job;
mod key_id;
mod key_info;
mod kinds;
mod noise;
pub mod packed;
mod parameters;
mod result_encoding;
mod result_file;
mod result_joiner;
mod rows_file;
mod shape;
mod sizes;
#[cfg(test)]
mod tests;
mod wire;

pub use batch::{BatchKeyInfo, BatchParameters};
pub use catalogue::Catalogue;
pub use cost::Cost;
pub use error::Error;
pub use file::{FileKind, HEADER_LENGTH};
pub use full_digests::FullDigests;
pub use group::{EngineKind, GroupPlan, GroupStage, NotForBatch, UnknownEngine};
pub use grouping::{GroupRoom, MAX_ROWS};
pub use job::{JobDescription, Plan, PlanError};
pub use key_id::KeyId;
pub use key_info::{CompactSupport, KeyInfo};
pub use kinds::{BlockLayout, LooseBlocks, TfheValues};
pub use kinds::{ClientKey, Crs, PublicKey, PublishedKeys, join_halves};
pub use kinds::{ListKind, ListValue, OpenedList, Verifier};
pub use kinds::{Plaintext, SecretKey, prepare_key};
pub use parameters::{KeyKind, Noise, Parameters};
pub use result_encoding::{ResultEncoding, ResultFormat};
pub use result_file::ResultFile;
pub use result_joiner::{Pieces, ResultJoiner};
pub use rows_file::{RowsReader, RowsWriter};
pub use shape::CiphertextShape;
pub use wire::{Wire, Wires};
