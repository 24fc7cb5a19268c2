//! The client of Veilhash, a service that computes Keccak-256, SHA-3, SHA-256 and SM3 on encrypted
//! data. You send it ciphertexts and get an encrypted digest back. It never has your secret key.
//!
//! # A first digest
//!
//! Start `veilhash-server` and `veilhash-worker`, and then run this program:
//!
//! ```no_run
#![doc = include_str!("../examples/hello.rs")]
//! ```
//!
//! 1. [`SecretKey::generate`] makes a *native* key, which is Veilhash's own kind. The secret key
//!    stays with you; [`Home`] can store it. The *evaluation key* lets the server compute on your
//!    ciphertexts but not read them, and is uploaded once.
//! 2. A [`Hash`](struct@Hash) names the function, the key, and the [`Part`]s of the message.
//! 3. [`Client::submit`] queues it as a [`Job`], and [`Client::result`] waits for the result.
//!    [`Client::hash`] does both.
//! 4. [`SecretKey::decrypt`] turns the result into a [`Plaintext`].
//!
//! A server on another machine needs TLS and a token: see [`Client::connect_to`].
//!
//! # Hashing as Solidity does
//!
//! Each part has a Solidity type, and the parts are joined as by `abi.encodePacked` or, with
//! [`Layout::Abi`], by `abi.encode`. A part's [`Value`] comes from a Rust or [`alloy_primitives`]
//! type. Parts that need not be secret make the hash cheaper.
//!
//! ```no_run
//! use veilhash::alloy_primitives::{Address, B256, U256};
//! use veilhash::{Client, Error, Hash, Layout, Part, SecretKey};
//!
//! /// Whether `keccak256(abi.encode(bidder, bid, salt))` is the commitment, as an encrypted boolean.
//! async fn reveal(
//!     client: &Client,
//!     key: &SecretKey,
//!     (bidder, bid, salt): (Address, U256, B256),
//!     commitment: B256,
//! ) -> Result<Vec<u8>, Error> {
//!     let parts = [Part::public(bidder), Part::secret(bid, key), Part::secret(salt, key)];
//!     client.hash(Hash::keccak256(key.id(), parts).layout(Layout::Abi).equals(commitment)).await
//! }
//! ```
//!
//! [`Hash::slice`] keeps some bytes of the digest, and [`Part::result_of`] feeds one job's result
//! into another on the server. [`Part`] also makes arrays, tuples and inner hashes. Signatures'
//! digests come from [`Hash::eip191`] and [`Hash::typed_data`], and [`Hash::compare`] compares
//! earlier results without hashing again.
//!
//! # Many messages
//!
//! [`Hash::rows`] makes one job of up to a million messages, which are encrypted and sent as the
//! iterator gives them. [`Client::merkle_root`] takes the same rows.
//!
//! ```no_run
#![doc = include_str!("../examples/rows.rs")]
//! ```
//!
//! With a *batch key*, from [`SecretKey::generate_batch_key`], the server runs hundreds of rows at
//! once on its batch engine. [`Hash::engine`] overrides its choice.
//!
//! # With a `tfhe-rs` key
//!
//! A backend whose values are integers of the `tfhe` crate needs no native key. It uploads its
//! safe-serialised server key with [`Client::upload_key`], and passes safe-serialised values to
//! [`Part::encrypted`]. The result is a safe-serialised `FheUint256`, or another [`ResultFormat`].
//! The example `tfhe_backend.rs` does all of that.
//!
//! The other two parties need no `tfhe` crate either: anyone encrypts with a [`PublicKey`], and the
//! holder of the [`ClientKey`] decrypts.
//!
//! ```no_run
//! use veilhash::{Catalogue, Client, ClientKey, Hash, Parameters, Part, PublicKey, Value};
//!
//! # async fn example(client: Client) -> Result<(), veilhash::Error> {
//! let (client_key, published) = ClientKey::generate(&Parameters::TFHE_RS);
//!
//! let public_key = PublicKey::open(&published.public_key, Catalogue::SECURE)?;
//! let list = public_key.encrypt([Value::uint256(7), "a note".into()])?;
//!
//! let key = client.upload_key_pair(published.server_key, &published.public_key).await?;
//! let result = client.hash(Hash::keccak256(key, [Part::encrypted(list).index(1)])).await?;
//!
//! println!("{}", client_key.decrypt(&result)?);
//! # Ok(())
//! # }
//! ```
//!
//! # Checking results
//!
//! Nothing in a ciphertext proves that it is the digest, so the client checks what it can. A result
//! that fails a check is discarded, and the call gives [`Error::WrongResult`].
//!
//! - If the client has the secret key and can know every part's value, it decrypts the result and
//!   compares it with the digest computed in the clear. [`Part::secret`] gives it the key, and so
//!   does [`Hash::verify_with`]. It knows the values of public parts, of native ciphertexts, and of
//!   the earlier results that it could compute in this way.
//! - Otherwise it checks the result's kind, length and format, and trusts the server for the rest.
//!   A dishonest server can return any function of the message or of the secret key, so think
//!   before you publish what such a result decrypts to.
//!
//! For this, a [`Client`] and its clones remember the latest 100,000 jobs that they submitted, with
//! a copy of any secret key, until the job is deleted or they are dropped. Any other job's result is
//! checked only against the server's own description of the job.
//!
//! # Errors
//!
//! Calls are made again through an outage, so an [`Error`] is final. The server's refusals carry a
//! constant to match on:
//!
//! ```no_run
//! # use veilhash::{Client, Error, Hash};
//! # async fn example(client: Client, hash: Hash) -> Result<(), Error> {
//! match client.hash(hash).await {
//!     Ok(result) => println!("the result has {} bytes", result.len()),
//!     Err(error) if error.reason() == Some("KEY_NOT_FOUND") => println!("upload the key first"),
//!     Err(Error::NoResult(job)) => println!("the job ended as {:?}: {}", job.state, job.detail),
//!     Err(error) => return Err(error),
//! }
//! # Ok(())
//! # }
//! ```
//!
//! # Features
//!
//! Both are on by default. A backend needs neither, and builds sooner with
//! `default-features = false`.
//!
//! | Feature | Adds |
//! |---|---|
//! | `command` | the `veilhash` program |
//! | `embedded` | `Embedded`, a server and a worker inside your process |

mod client;
// Public only so that a `main` function can call it.
#[cfg(feature = "command")]
#[doc(hidden)]
pub mod command;
mod connection;
#[cfg(feature = "embedded")]
mod embedded;
mod engine;
mod error;
mod expectation;
mod hash;
mod home;
mod job_id;
mod parallel;
mod public_key;
mod replies;
mod retry;
mod rows;
mod simulate;
mod submission;
mod typed_data;
mod upload;
mod value;

pub use alloy_primitives;
pub use client::Client;
#[cfg(feature = "embedded")]
pub use embedded::Embedded;
pub use engine::Engine;
pub use error::Error;
pub use hash::{Hash, Part};
pub use home::Home;
pub use job_id::JobId;
pub use prost_types::Timestamp;
pub use public_key::PublicKey;
pub use replies::{Job, Key, ResultShape, Status, Worker};
pub use rows::{Rows, RowsResult, decrypt_rows};
pub use tonic::Code;
pub use typed_data::{TypedData, TypedDataError};
pub use value::Value;
pub use veilhash_circuit::{
    Algorithm, Layout, PartType, RequestError, SolidityType, TypeError, UnknownAlgorithm,
    UnknownType,
};
pub use veilhash_keys::{
    Catalogue, ClientKey, Crs, Error as FormatError, FileKind, KeyId, KeyKind, Parameters,
    Plaintext, PublishedKeys, ResultFormat, SecretKey,
};
pub use veilhash_proto::v1::{JobState, WorkerState};
pub use veilhash_runtime::{Coordinators, DialError};
