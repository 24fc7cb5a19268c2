//! How a caller describes a job: a hash function, and the parts of its message.

mod lists;
mod part;
mod tree;

use std::ops::Range;

use bytes::Bytes;
pub(crate) use lists::SentLists;
pub use part::Part;
pub(crate) use part::{Leaf, Origin};
pub(crate) use tree::{Node, Tree};

use crate::{Algorithm, Engine, Error, KeyId, Layout, ResultFormat, SecretKey, Value};

/// A hash to compute. By default it is the whole digest of the parts, one after another.
#[derive(Clone, Debug)]
#[must_use]
pub struct Hash {
    pub(crate) key_id: KeyId,
    pub(crate) algorithm: Algorithm,
    pub(crate) parts: Vec<Part>,
    pub(crate) layout: Option<Layout>,
    pub(crate) length: Option<u32>,
    pub(crate) slice: Option<Range<u32>>,
    pub(crate) equals: Option<Vec<u8>>,
    pub(crate) format: Option<ResultFormat>,
    pub(crate) engine: Engine,
    pub(crate) checked: bool,
    pub(crate) arithmetic: String,
    pub(crate) request_id: String,
    pub(crate) secret_key: Option<SecretKey>,
    pub(crate) crs: Option<Bytes>,
}

impl Hash {
    /// Solidity's `keccak256(abi.encodePacked(parts))`, for parts under `key`.
    pub fn keccak256(key: KeyId, parts: impl IntoIterator<Item = Part>) -> Self {
        Self::new(Algorithm::Keccak256, key, parts)
    }

    /// Any algorithm's digest of parts under `key`.
    pub fn new(algorithm: Algorithm, key: KeyId, parts: impl IntoIterator<Item = Part>) -> Self {
        let parts: Vec<Part> = parts.into_iter().collect();
        let key_of = |leaf: &Leaf| match &leaf.origin {
            Origin::Secret(value) => Some(value.key.clone()),
            _ => None,
        };
        let secret_key = parts.iter().flat_map(|part| part.0.leaves()).find_map(key_of);
        Self {
            key_id: key,
            algorithm,
            secret_key,
            parts,
            layout: None,
            length: None,
            slice: None,
            equals: None,
            format: None,
            engine: Engine::Auto,
            checked: false,
            arithmetic: String::new(),
            request_id: String::new(),
            crs: None,
        }
    }

    /// What `personal_sign` signs for a message (EIP-191).
    ///
    /// The message's length is part of that, so a `tfhe-rs` value or an earlier result needs a type
    /// of fixed length, from [`Part::of_type`].
    pub fn eip191(key: KeyId, message: Part) -> Result<Self, Error> {
        Ok(Self::keccak256(key, eip191_parts(message)?))
    }

    /// Hashes nothing, and gives one encrypted boolean: whether two parts are equal, or whether one
    /// part [equals](Hash::equals) a public value. A part is usually a [`Part::result_of`].
    pub fn compare(key: KeyId, parts: impl IntoIterator<Item = Part>) -> Self {
        Self::keccak256(key, parts).layout(Layout::Compared)
    }

    /// Joins the parts as `abi.encode` or `abi.encodePacked` does, or sorts a pair of them. A
    /// [comparison](Hash::compare) joins nothing, and stays as it is.
    pub fn layout(self, layout: Layout) -> Self {
        let compared = self.layout.filter(|&layout| layout == Layout::Compared);
        Self { layout: compared.or(Some(layout)), ..self }
    }

    /// Sets a SHAKE digest's length in bytes.
    pub fn length(self, bytes: u32) -> Self {
        Self { length: Some(bytes), ..self }
    }

    /// Keeps only these bytes of the digest. `12..32` is an Ethereum address.
    pub fn slice(self, bytes: Range<u32>) -> Self {
        Self { slice: Some(bytes), ..self }
    }

    /// Makes the result one encrypted boolean: whether the digest, or its slice, equals `value`.
    pub fn equals(self, value: impl AsRef<[u8]>) -> Self {
        Self { equals: Some(value.as_ref().to_vec()), ..self }
    }

    /// Chooses the result's form under a `tfhe-rs` key.
    pub fn format(self, format: ResultFormat) -> Self {
        Self { format: Some(format), ..self }
    }

    /// Chooses what computes the job. By default the server does.
    pub fn engine(self, engine: Engine) -> Self {
        Self { engine, ..self }
    }

    /// Has every task run on two workers, and a third decide if they differ.
    pub fn checked(self, checked: bool) -> Self {
        Self { checked, ..self }
    }

    /// Uses only workers of this arithmetic version, such as `kernel-1`.
    pub fn arithmetic(self, version: impl Into<String>) -> Self {
        Self { arithmetic: version.into(), ..self }
    }

    /// Makes submitting safe to repeat even after the caller restarts. While the job exists, the
    /// same hash under the same id gives that job, and any other hash is refused.
    ///
    /// A [`Part::secret`] counts as the same if its value is, although its ciphertext is new. A
    /// [`Part::encrypted`] must be the same file.
    pub fn request_id(self, id: impl Into<String>) -> Self {
        Self { request_id: id.into(), ..self }
    }

    /// Gives the safe-serialised `CompactPkeCrs` that the server verifies [proven](Part::proven) lists
    /// against. It is sent once, however many lists or rows there are.
    pub fn crs(self, file: impl Into<Bytes>) -> Self {
        Self { crs: Some(file.into()), ..self }
    }

    /// Gives the client the secret key, so that it can [check the result](crate#checking-results)
    /// against the clear digest. A hash with a [`Part::secret`] has the key already.
    pub fn verify_with(self, key: &SecretKey) -> Self {
        Self { secret_key: Some(key.clone()), ..self }
    }

    /// The values without elements, in the order of their places.
    pub(crate) fn leaves(&self) -> impl Iterator<Item = &Leaf> {
        self.parts.iter().flat_map(|part| part.0.leaves())
    }
}

/// The parts of what `personal_sign` signs.
pub(crate) fn eip191_parts(message: Part) -> Result<[Part; 2], Error> {
    let length = message.length().ok_or(Error::UnknownLength)?;
    Ok([Part::public(eip191_prefix(length)), message])
}

/// What `personal_sign` puts before a message of `length` bytes.
pub(crate) fn eip191_prefix(length: usize) -> Value {
    format!("\x19Ethereum Signed Message:\n{length}").into()
}
