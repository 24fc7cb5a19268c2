//! Turns a [`Hash`] into the messages that submit it, and into the expectation of its result.

use std::ops::Range;

use bytes::Bytes;
use prost::Message;
use veilhash_circuit::{self as circuit, Content, Encoding, Request};
use veilhash_keys::{CiphertextShape, FileKind, ResultEncoding};
use veilhash_proto::v1 as api;
use veilhash_proto::v1::batch_submit_jobs_request::Content as Submitted;
use veilhash_proto::v1::part::Value as Source;
use veilhash_runtime::chunks;
use zeroize::Zeroizing;

use crate::expectation::{Expectation, clear_result};
use crate::hash::Origin;
use crate::{Error, Hash, Layout, Part, Plaintext, ResultFormat, ResultShape, SolidityType};

/// Separates the key of a value's MAC from any other use of the secret key.
const MAC_CONTEXT: &str = "Veilhash 1 MAC of a request's values";

impl Hash {
    /// What the result must be. `earlier_result` gives an earlier job's result if that is known.
    ///
    /// Refuses a hash that the server would, as far as that shows here. An oversized one would
    /// otherwise be cut off in transit, without its cause.
    pub(crate) fn expectation(
        &self,
        earlier_result: impl Fn(&str) -> Option<Plaintext>,
    ) -> Result<Expectation, Error> {
        self.ciphertexts().try_for_each(|(_, file)| CiphertextShape::check_header(file))?;
        let layout = self.layout.unwrap_or_default();
        let part = |part| self.clear_part(part, &earlier_result).unwrap_or(shortest_part(layout));
        let request = Request {
            length: self.length.map(|length| length as usize),
            layout,
            parts: self.parts.iter().map(part).collect(),
            slice: self.slice.clone().map(|slice| slice.start as usize..slice.end as usize),
            equals: self.equals.clone(),
            ..Request::secret_bytes(self.algorithm, 0)
        };
        request.check()?;
        Ok(Expectation {
            key_id: self.key_id,
            form: self.result_form(),
            shape: Some(match request.equals {
                Some(_) => ResultShape::Boolean,
                None => ResultShape::Bytes(request.result_length()),
            }),
            plaintext: clear_result(&request),
            secret_key: self.secret_key.clone(),
        })
    }

    /// The spec, then its ciphertexts in chunks.
    pub(crate) fn messages(&self) -> Vec<api::BatchSubmitJobsRequest> {
        let mut spec = self.spec();
        if spec.request_id.is_empty() {
            // Lets the call be repeated after a lost connection, with the same ciphertexts.
            spec.request_id = uuid::Uuid::new_v4().to_string();
        } else if let Some(mac) = self.value_mac(&spec) {
            for (sent, part) in spec.parts.iter_mut().zip(&self.parts) {
                if part.secret_value().is_some() {
                    sent.value_mac = mac.clone();
                }
            }
        }
        let pieces = self.ciphertexts().flat_map(|(part, file)| {
            chunks(file.clone()).map(move |data| Submitted::Chunk(api::PartChunk { part, data }))
        });
        (std::iter::once(Submitted::Spec(spec)).chain(pieces))
            .map(|content| api::BatchSubmitJobsRequest { content: Some(content) })
            .collect()
    }

    /// The job, with its ciphertexts left empty.
    fn spec(&self) -> api::JobSpec {
        let part = |part: &Part| api::Part {
            r#type: part.kind.map(|kind| kind.to_string()).unwrap_or_default(),
            value: Some(match &part.origin {
                Origin::Public(bytes) => Source::PublicValue(bytes.clone()),
                Origin::Encrypted(..) => Source::Ciphertext(Bytes::new()),
                Origin::Job(id) => Source::JobId(id.clone()),
            }),
            ..Default::default()
        };
        let algorithm = api::Algorithm::from_name(self.algorithm.name());
        // A default stays unspecified, as a server compares the specs of a request id byte by byte.
        let layout = match self.layout {
            None | Some(Layout::Compared) => api::Layout::Unspecified,
            Some(Layout::Packed) => api::Layout::Packed,
            Some(Layout::Abi) => api::Layout::Abi,
            Some(Layout::Sorted) => api::Layout::Sorted,
        };
        let format = match self.format {
            None => api::ResultFormat::Unspecified,
            Some(ResultFormat::Uint) => api::ResultFormat::Uint,
            Some(ResultFormat::List) => api::ResultFormat::List,
            Some(ResultFormat::Halves) => api::ResultFormat::Halves,
        };
        api::JobSpec {
            key_id: self.key_id.to_string(),
            algorithm: algorithm.expect("the API has every algorithm").into(),
            length: self.length,
            layout: layout.into(),
            parts: self.parts.iter().map(part).collect(),
            slice: self.slice.clone().map(|Range { start, end }| api::ByteRange { start, end }),
            equals: self.equals.clone().map(Bytes::from),
            format: format.into(),
            checked: self.checked,
            arithmetic: self.arithmetic.clone(),
            request_id: self.request_id.clone(),
            ..Default::default()
        }
    }

    /// A keyed hash that the server compares in place of fresh ciphertexts, to recognise a repeat.
    ///
    /// Its key comes from the secret key, so the server cannot test a guess. One MAC covers the
    /// request id, the spec and every value, so the server learns only whether the whole submission
    /// is the same: not which part differs, nor whether two requests share a value.
    fn value_mac(&self, spec: &api::JobSpec) -> Option<Bytes> {
        let secret = self.secret_key.as_ref()?.to_file();
        let key = Zeroizing::new(blake3::derive_key(MAC_CONTEXT, &secret));
        let mut mac = blake3::Hasher::new_keyed(&key);
        let mut add = |bytes: &[u8]| {
            mac.update(&(bytes.len() as u64).to_le_bytes()).update(bytes);
        };
        add(&spec.encode_to_vec());
        for part in &self.parts {
            match &part.origin {
                Origin::Encrypted(_, Some(value)) => add(&value.bytes),
                Origin::Encrypted(file, None) => add(file),
                Origin::Public(_) | Origin::Job(_) => {}
            }
        }
        Some(Bytes::copy_from_slice(mac.finalize().as_bytes()))
    }

    /// The encrypted parts' files, each with its place among the parts.
    fn ciphertexts(&self) -> impl Iterator<Item = (u32, &Bytes)> {
        (0..).zip(&self.parts).filter_map(|(place, part)| match &part.origin {
            Origin::Encrypted(file, _) => Some((place, file)),
            _ => None,
        })
    }

    /// The result's form, unless nothing here shows the kind of the key.
    fn result_form(&self) -> Option<ResultEncoding> {
        let format = self.format.unwrap_or_default();
        match self.ciphertexts().next().map(|(_, file)| FileKind::of(file)) {
            Some(Ok(FileKind::TfheRs(_))) => Some(ResultEncoding::TfheRs(format)),
            Some(_) => Some(ResultEncoding::Native),
            None if self.secret_key.is_some() => Some(ResultEncoding::Native),
            None => (format != ResultFormat::Uint).then_some(ResultEncoding::TfheRs(format)),
        }
    }

    /// A part with its value in the clear, if this client can know the value.
    fn clear_part(
        &self,
        part: &Part,
        earlier_result: impl Fn(&str) -> Option<Plaintext>,
    ) -> Option<circuit::Part> {
        let value = match &part.origin {
            Origin::Public(bytes) => Plaintext::Bytes(bytes.to_vec()),
            Origin::Encrypted(_, Some(value)) => Plaintext::Bytes(value.bytes.to_vec()),
            Origin::Encrypted(file, None) => self.secret_key.as_ref()?.decrypt(file).ok()?,
            Origin::Job(id) => earlier_result(id)?,
        };
        let (default_kind, bytes) = match (value, &part.origin) {
            (Plaintext::Boolean(value), _) => (SolidityType::Bool, vec![value.into()]),
            (Plaintext::Bytes(bytes), Origin::Job(_)) if bytes.len() <= 32 => {
                (SolidityType::FixedBytes(bytes.len()), bytes)
            }
            (Plaintext::Bytes(bytes), _) => (SolidityType::Bytes, bytes),
        };
        let kind = part.kind.unwrap_or(default_kind);
        Some(circuit::Part { kind, content: Content::Public(bytes) })
    }
}

/// Stands in for a part whose value is unknown. No real part is shorter, so it breaks no limit.
fn shortest_part(layout: Layout) -> circuit::Part {
    let kind = match layout {
        Layout::Packed | Layout::Compared => SolidityType::Bytes,
        Layout::Abi => SolidityType::Bool,
        Layout::Sorted => SolidityType::FixedBytes(32),
    };
    let length = kind.length().unwrap_or(0);
    circuit::Part { kind, content: Content::Secret { length, encoding: Encoding::Bits } }
}
