//! Turns a [`Hash`] into the messages that submit it.

use std::ops::Range;

use bytes::Bytes;
use prost::Message;
use veilhash_proto::v1 as api;
use veilhash_proto::v1::batch_submit_jobs_request::Content as Submitted;
use veilhash_proto::v1::part::Value as Source;
use veilhash_runtime::chunks;
use zeroize::Zeroizing;

use crate::hash::{Leaf, Node, Origin, SentLists, Tree};
use crate::{Hash, Layout, ResultFormat};

/// Separates the key of a value's MAC from any other use of the secret key.
const MAC_CONTEXT: &str = "Veilhash 1 MAC of a request's values";

impl Hash {
    /// The messages of a batch. Neighbours that have the same CRS share it.
    pub(crate) fn messages_of(hashes: &[Self]) -> Vec<api::BatchSubmitJobsRequest> {
        let messages = hashes.chunk_by(|one, next| one.crs == next.crs).flat_map(|alike| {
            let jobs = alike.iter().map(|hash| SentLists::default().number(hash.clone()));
            (alike[0].crs_chunks().map(Submitted::CrsChunk))
                .chain(jobs.flat_map(|job| job.messages()))
        });
        messages.map(|content| api::BatchSubmitJobsRequest { content: Some(content) }).collect()
    }

    /// The CRS, which comes before the spec.
    pub(crate) fn crs_chunks(&self) -> impl Iterator<Item = Bytes> + use<> {
        self.crs.clone().into_iter().flat_map(chunks)
    }

    /// The spec, then its ciphertexts in chunks.
    fn messages(&self) -> Vec<Submitted> {
        let mut spec = self.spec();
        if spec.request_id.is_empty() {
            // Lets the call be repeated after a lost connection, with the same ciphertexts.
            spec.request_id = uuid::Uuid::new_v4().to_string();
        } else if let Some(mut mac) = self.mac() {
            // One MAC covers the request id, the spec and every value, so the server learns only
            // whether the whole submission is the same: not which part differs, nor whether two
            // requests share a value.
            add(&mut mac, &spec.encode_to_vec());
            self.add_values(&mut mac);
            let mac = Bytes::copy_from_slice(mac.finalize().as_bytes());
            spec.parts = self.parts.iter().map(|part| api_part(&part.0, &mac)).collect();
        }
        std::iter::once(Submitted::Spec(spec)).chain(self.chunks().map(Submitted::Chunk)).collect()
    }

    /// The job, with its ciphertexts left empty.
    pub(crate) fn spec(&self) -> api::JobSpec {
        let algorithm = api::Algorithm::from_name(self.algorithm.name());
        // A default stays unspecified, as a server compares the specs of a request id byte by byte.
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
            layout: self.layout.map_or(api::Layout::Unspecified, api_layout).into(),
            parts: self.parts.iter().map(|part| api_part(&part.0, &Bytes::new())).collect(),
            slice: self.slice.clone().map(|Range { start, end }| api::ByteRange { start, end }),
            equals: self.equals.clone().map(Bytes::from),
            format: format.into(),
            checked: self.checked,
            arithmetic: self.arithmetic.clone(),
            request_id: self.request_id.clone(),
            engine: api::Engine::from(self.engine).into(),
            rows: api::RowsMode::Unspecified.into(),
            compare: self.layout == Some(Layout::Compared),
        }
    }

    /// The ciphertexts, which follow the spec. Secret values are encrypted as they are reached.
    pub(crate) fn chunks(&self) -> impl Iterator<Item = api::PartChunk> {
        let files =
            (0..).zip(self.leaves()).filter_map(|(at, leaf)| Some((at, leaf.ciphertext()?)));
        files.flat_map(|(part, file)| {
            chunks(file.clone()).map(move |data| api::PartChunk { part, data })
        })
    }

    /// Starts a keyed hash that the server compares in place of fresh ciphertexts, to recognise a
    /// repeat. Its key comes from the secret key, so the server cannot test a guess.
    pub(crate) fn mac(&self) -> Option<blake3::Hasher> {
        Some(match &self.secret_key {
            Some(key) => keyed_hasher(&key.to_file()),
            None => keyed_hasher(self.leaves().find_map(|leaf| leaf.keyed_hash)?.as_bytes()),
        })
    }

    /// Whether it has a [`Self::mac`].
    pub(crate) fn has_mac(&self) -> bool {
        self.secret_key.is_some() || self.leaves().any(|leaf| leaf.keyed_hash.is_some())
    }

    /// Adds what the spec leaves out: each secret value, and each ciphertext's file.
    pub(crate) fn add_values(&self, hasher: &mut blake3::Hasher) {
        for leaf in self.leaves().filter(|leaf| !leaf.is_sent_already()) {
            match &leaf.origin {
                Origin::Secret(value) => add(hasher, &value.bytes),
                Origin::Encrypted(file) => match leaf.keyed_hash {
                    Some(hash) => add(hasher, hash.as_bytes()),
                    None => add(hasher, file),
                },
                Origin::Public(_) | Origin::Job(_) => {}
            }
        }
    }
}

/// A hasher whose key is derived from a secret.
pub(crate) fn keyed_hasher(secret: &[u8]) -> blake3::Hasher {
    blake3::Hasher::new_keyed(&Zeroizing::new(blake3::derive_key(MAC_CONTEXT, secret)))
}

fn add(hasher: &mut blake3::Hasher, bytes: &[u8]) {
    hasher.update(&(bytes.len() as u64).to_le_bytes()).update(bytes);
}

/// A part with its ciphertexts left empty, and with `mac` on each secret value.
fn api_part(part: &Tree<Leaf>, mac: &Bytes) -> api::Part {
    let each = |parts: &[Tree<Leaf>]| parts.iter().map(|part| api_part(part, mac)).collect();
    let mut sent = api::Part {
        r#type: part.kind.as_ref().map(ToString::to_string).unwrap_or_default(),
        ..Default::default()
    };
    sent.value = Some(match &part.node {
        Node::Elements(parts) => Source::Elements(api::Elements { parts: each(parts) }),
        Node::Hash(layout, parts) => {
            Source::Hash(api::InnerHash { layout: api_layout(*layout).into(), parts: each(parts) })
        }
        Node::Leaf(leaf) => {
            sent.index = leaf.index;
            sent.list = leaf.list.map_or(0, |list| list.number);
            sent.proof_metadata = leaf.proof_metadata.clone().filter(|_| !leaf.is_sent_already());
            match &leaf.origin {
                Origin::Public(bytes) => Source::PublicValue(bytes.clone()),
                Origin::Job(id) => Source::JobId(id.clone()),
                Origin::Encrypted(_) if leaf.keyed_hash.is_none() => {
                    Source::Ciphertext(Bytes::new())
                }
                Origin::Encrypted(_) | Origin::Secret(_) => {
                    sent.value_mac = mac.clone();
                    Source::Ciphertext(Bytes::new())
                }
            }
        }
    });
    sent
}

fn api_layout(layout: Layout) -> api::Layout {
    match layout {
        Layout::Packed => api::Layout::Packed,
        Layout::Abi => api::Layout::Abi,
        Layout::Sorted => api::Layout::Sorted,
        Layout::Compared => api::Layout::Unspecified,
    }
}
