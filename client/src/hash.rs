//! Describes a job.

use std::ops::Range;

use bytes::Bytes;
use veilhash_keys::CiphertextShape;
use veilhash_proto::v1 as api;
use veilhash_proto::v1::batch_submit_jobs_request::Content;
use veilhash_proto::v1::part::Value as Source;
use veilhash_runtime::chunks;

use crate::{Algorithm, Error, KeyId, Layout, ResultFormat, SecretKey, SolidityType, Value};

/// A hash to compute: by default, the whole digest of the parts one after another.
#[derive(Clone, Debug)]
#[must_use]
pub struct Hash(api::JobSpec);

/// One value of a message.
#[derive(Clone, Debug)]
#[must_use]
pub struct Part(api::Part);

impl Hash {
    /// Solidity's `keccak256(abi.encodePacked(parts))`.
    pub fn keccak256(key: KeyId, parts: impl IntoIterator<Item = Part>) -> Self {
        Self::new(Algorithm::Keccak256, key, parts)
    }

    /// Any algorithm's digest of parts under that key.
    pub fn new(algorithm: Algorithm, key: KeyId, parts: impl IntoIterator<Item = Part>) -> Self {
        Self(api::JobSpec {
            key_id: key.to_string(),
            algorithm: api::Algorithm::from_name(algorithm.name())
                .expect("the API has every algorithm")
                .into(),
            parts: parts.into_iter().map(|part| part.0).collect(),
            ..Default::default()
        })
    }

    /// Joins the parts as `abi.encode` does, or as `abi.encodePacked`.
    pub fn layout(self, layout: Layout) -> Self {
        let layout = match layout {
            Layout::Packed => api::Layout::Packed,
            Layout::Abi => api::Layout::Abi,
        };
        Self(api::JobSpec { layout: layout.into(), ..self.0 })
    }

    /// Sets a SHAKE digest's length in bytes.
    pub fn length(self, bytes: u32) -> Self {
        Self(api::JobSpec { length: Some(bytes), ..self.0 })
    }

    /// Keeps only these bytes of the digest. `12..32` is an address.
    pub fn slice(self, Range { start, end }: Range<u32>) -> Self {
        Self(api::JobSpec { slice: Some(api::ByteRange { start, end }), ..self.0 })
    }

    /// Makes the result one encrypted boolean: whether the digest, or its slice, equals `value`.
    pub fn equals(self, value: impl AsRef<[u8]>) -> Self {
        Self(api::JobSpec { equals: Some(Bytes::copy_from_slice(value.as_ref())), ..self.0 })
    }

    /// Chooses the result's form under a `tfhe-rs` key.
    pub fn format(self, format: ResultFormat) -> Self {
        let format = match format {
            ResultFormat::Uint => api::ResultFormat::Uint,
            ResultFormat::List => api::ResultFormat::List,
            ResultFormat::Halves => api::ResultFormat::Halves,
        };
        Self(api::JobSpec { format: format.into(), ..self.0 })
    }

    /// Has every task run on two workers, and a third decide if they differ.
    pub fn checked(self, checked: bool) -> Self {
        Self(api::JobSpec { checked, ..self.0 })
    }

    /// Uses only workers of this arithmetic version, such as `kernel-1`.
    pub fn arithmetic(self, version: impl Into<String>) -> Self {
        Self(api::JobSpec { arithmetic: version.into(), ..self.0 })
    }

    /// Makes submitting safe to repeat even after the caller restarts: the same id gives the same job.
    pub fn request_id(self, id: impl Into<String>) -> Self {
        Self(api::JobSpec { request_id: id.into(), ..self.0 })
    }

    /// The spec, then its ciphertexts in chunks. Refuses a part that is no ciphertext.
    pub(crate) fn into_messages(self) -> Result<Vec<api::BatchSubmitJobsRequest>, Error> {
        let (mut spec, mut contents) = (self.0, Vec::new());
        if spec.request_id.is_empty() {
            spec.request_id = uuid::Uuid::new_v4().to_string();
        }
        for (part, place) in spec.parts.iter_mut().zip(0..) {
            if let Some(Source::Ciphertext(file)) = &mut part.value {
                CiphertextShape::check_header(file)?;
                contents.extend(
                    chunks(std::mem::take(file))
                        .map(|data| Content::Chunk(api::PartChunk { part: place, data })),
                );
            }
        }
        contents.insert(0, Content::Spec(spec));
        Ok(contents
            .into_iter()
            .map(|content| api::BatchSubmitJobsRequest { content: Some(content) })
            .collect())
    }
}

impl Part {
    /// A ciphertext's file: a native message, or a safe-serialised `tfhe-rs` value. Its type is
    /// `bytes` for the former, and its own for the latter.
    pub fn encrypted(file: impl Into<Bytes>) -> Self {
        Self::of(Source::Ciphertext(file.into()))
    }

    /// A value, which this encrypts under a native key.
    pub fn secret(value: impl Into<Value>, key: &SecretKey) -> Self {
        let Value { kind, bytes } = value.into();
        Self::encrypted(key.encrypt(&bytes)).of_type(kind)
    }

    /// A value that the server may see. It costs no bootstrap.
    pub fn public(value: impl Into<Value>) -> Self {
        let Value { kind, bytes } = value.into();
        Self::of(Source::PublicValue(bytes.into())).of_type(kind)
    }

    /// The result of an earlier job under the same key, which need not have ended. Its type is
    /// `bytesN`, or for a comparison `bool`.
    pub fn result_of(job_id: impl Into<String>) -> Self {
        Self::of(Source::JobId(job_id.into()))
    }

    /// Gives the part another type of the same width.
    pub fn of_type(self, kind: SolidityType) -> Self {
        Self(api::Part { r#type: kind.to_string(), ..self.0 })
    }

    fn of(source: Source) -> Self {
        Self(api::Part { value: Some(source), ..Default::default() })
    }
}
