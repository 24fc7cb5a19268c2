//! How a caller describes a job: a hash function, and the parts of its message.

use std::fmt;
use std::ops::Range;

use bytes::Bytes;
use zeroize::Zeroizing;

use crate::{Algorithm, KeyId, Layout, ResultFormat, SecretKey, SolidityType, Value};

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
    pub(crate) checked: bool,
    pub(crate) arithmetic: String,
    pub(crate) request_id: String,
    pub(crate) secret_key: Option<SecretKey>,
}

/// One value of a message.
#[derive(Clone, Debug)]
#[must_use]
pub struct Part {
    pub(crate) origin: Origin,
    pub(crate) kind: Option<SolidityType>,
}

/// Where a part's value comes from.
#[derive(Clone, Debug)]
pub(crate) enum Origin {
    Public(Bytes),
    /// A ciphertext, with its value if this library encrypted it.
    Encrypted(Bytes, Option<SecretValue>),
    Job(String),
}

/// The value of a [`Part::secret`], and the key that it was encrypted under.
#[derive(Clone)]
pub(crate) struct SecretValue {
    pub bytes: Zeroizing<Vec<u8>>,
    key: SecretKey,
}

impl Hash {
    /// Solidity's `keccak256(abi.encodePacked(parts))`, for parts under `key`.
    pub fn keccak256(key: KeyId, parts: impl IntoIterator<Item = Part>) -> Self {
        Self::new(Algorithm::Keccak256, key, parts)
    }

    /// Any algorithm's digest of parts under `key`.
    pub fn new(algorithm: Algorithm, key: KeyId, parts: impl IntoIterator<Item = Part>) -> Self {
        let parts: Vec<Part> = parts.into_iter().collect();
        Self {
            key_id: key,
            algorithm,
            secret_key: parts.iter().find_map(|part| Some(part.secret_value()?.key.clone())),
            parts,
            layout: None,
            length: None,
            slice: None,
            equals: None,
            format: None,
            checked: false,
            arithmetic: String::new(),
            request_id: String::new(),
        }
    }

    /// Joins the parts as `abi.encode` does, or as `abi.encodePacked` does.
    pub fn layout(self, layout: Layout) -> Self {
        Self { layout: Some(layout), ..self }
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

    /// Gives the client the secret key, so that it can [check the result](crate#checking-results)
    /// against the clear digest. A hash with a [`Part::secret`] has the key already.
    pub fn verify_with(self, key: &SecretKey) -> Self {
        Self { secret_key: Some(key.clone()), ..self }
    }
}

impl Part {
    /// A ciphertext's file: a native message from [`SecretKey::encrypt`], whose type is `bytes`, or
    /// a safe-serialised `tfhe-rs` value, which has its own type.
    pub fn encrypted(file: impl Into<Bytes>) -> Self {
        Self { origin: Origin::Encrypted(file.into(), None), kind: None }
    }

    /// Encrypts a value under a native key. The part keeps the value and a copy of the key, to
    /// [check the result](crate#checking-results). Neither is sent.
    pub fn secret(value: impl Into<Value>, key: &SecretKey) -> Self {
        let Value { kind, bytes } = value.into();
        let ciphertext = key.encrypt(&bytes).into();
        let value = SecretValue { bytes: Zeroizing::new(bytes), key: key.clone() };
        Self { origin: Origin::Encrypted(ciphertext, Some(value)), kind: Some(kind) }
    }

    /// A value that the server may see. It costs no bootstrap.
    pub fn public(value: impl Into<Value>) -> Self {
        let Value { kind, bytes } = value.into();
        Self { origin: Origin::Public(bytes.into()), kind: Some(kind) }
    }

    /// The result of an earlier job under the same key, which need not have ended. Its type is
    /// `bytesN`, or `bool` for a comparison.
    pub fn result_of(job_id: impl Into<String>) -> Self {
        Self { origin: Origin::Job(job_id.into()), kind: None }
    }

    /// Gives the part another type of the same width.
    pub fn of_type(self, kind: SolidityType) -> Self {
        Self { kind: Some(kind), ..self }
    }

    pub(crate) fn secret_value(&self) -> Option<&SecretValue> {
        if let Origin::Encrypted(_, value) = &self.origin { value.as_ref() } else { None }
    }
}

/// Leaves the value out.
impl fmt::Debug for SecretValue {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("SecretValue").finish_non_exhaustive()
    }
}
