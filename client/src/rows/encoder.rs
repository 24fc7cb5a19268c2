//! Turns [`Rows`] into the messages that submit them, and into the expectation of their result.

use alloy_primitives::{B256, keccak256};
use bytes::Bytes;
use prost::Message;
use rayon::prelude::*;
use veilhash_circuit::merkle;
use veilhash_keys::{Crs, MAX_ROWS};
use veilhash_proto::v1::submit_job_request::Content;
use veilhash_proto::v1::{self as api, RowsMode};

use super::Rows;
use super::expectation::RowsTally;
use crate::expectation::{Expectation, result_of};
use crate::hash::SentLists;
use crate::{Client, Error, Hash, Layout, Part, Plaintext, parallel};

pub(crate) struct Encoder {
    rows: Rows,
    mode: RowsMode,
    /// Remembers the results of earlier jobs, which a row may take as parts.
    client: Client,
    count: u64,
    lists: SentLists,
    /// Hashes the spec and every row's values, for the MAC that ends the rows.
    values: blake3::Hasher,
    /// The first row that has the secret key, or else the first row. It stands for them all in
    /// whatever they share.
    sample: Option<(Hash, Expectation)>,
    results: RowsTally,
    /// The leaves of a Merkle tree, as long as the client knows every one.
    leaves: Option<Vec<B256>>,
    /// What the job's result must be, once the rows have ended.
    expectation: Option<Expectation>,
}

struct EncodedRow {
    hash: Hash,
    expectation: Expectation,
    values: blake3::Hash,
    messages: Vec<Content>,
}

impl Encoder {
    pub fn new(mut rows: Rows, mode: RowsMode, client: Client) -> Self {
        let is_tree = mode == RowsMode::MerkleRoot;
        if is_tree {
            rows.template.layout.get_or_insert(Layout::Abi);
        }
        Self {
            rows,
            mode,
            client,
            count: 0,
            lists: SentLists::default(),
            values: blake3::Hasher::new(),
            sample: None,
            results: RowsTally::default(),
            leaves: is_tree.then(Vec::new),
            expectation: None,
        }
    }

    /// The messages of the next few rows, after the CRS and the spec if they are the first. Then
    /// comes the rows' end, and then `None`.
    pub fn next_messages(&mut self) -> Result<Option<Vec<api::SubmitJobRequest>>, Error> {
        if self.expectation.is_some() {
            return Ok(None);
        }
        let mut messages = Vec::new();
        if self.count == 0 {
            self.rows.template.crs.as_deref().map(Crs::check_header).transpose()?;
            messages.extend(self.rows.template.crs_chunks().map(Content::CrsChunk));
            messages.push(Content::Spec(self.spec()));
        }
        let wanted = parallel::items_in_flight();
        let rows = self.rows.source.by_ref().take(wanted).collect::<Result<Vec<_>, _>>();
        let rows = rows.map_err(Error::RowSource)?;
        let is_last = rows.len() < wanted;
        let hash_of = |parts| self.lists.number(self.rows.template.of_row(parts, self.mode));
        let rows: Vec<Hash> = rows.into_iter().map(hash_of).collect();
        let client = &self.client;
        let encode = |hash| EncodedRow::new(hash, client);
        for row in rows.into_par_iter().map(encode).collect::<Vec<_>>() {
            let number = self.count + 1;
            messages.extend(self.add(row.map_err(|source| Error::Row { number, source })?));
        }
        if self.count > MAX_ROWS {
            return Err(Error::RowCount);
        }
        if is_last {
            messages.push(Content::End(self.end()?));
        }
        let message = |content| api::SubmitJobRequest { content: Some(content) };
        Ok(Some(messages.into_iter().map(message).collect()))
    }

    /// What the job's result must be, once the rows have ended.
    pub fn expectation(&self) -> Option<Expectation> {
        self.expectation.clone()
    }

    fn spec(&mut self) -> api::JobSpec {
        let spec = self.rows.template.spec();
        let mut spec = api::JobSpec { parts: Vec::new(), rows: self.mode.into(), ..spec };
        if spec.request_id.is_empty() {
            // Lets the call be repeated after a lost connection.
            spec.request_id = uuid::Uuid::new_v4().to_string();
        }
        self.values.update(&spec.encode_length_delimited_to_vec());
        spec
    }

    /// Takes note of a row, and gives its messages.
    fn add(&mut self, row: EncodedRow) -> Vec<Content> {
        self.count += 1;
        self.values.update(row.values.as_bytes());
        let result = row.expectation.plaintext.as_ref();
        match (self.mode, &mut self.leaves, result) {
            (RowsMode::Each, ..) => self.results.add(result),
            (_, Some(leaves), Some(Plaintext::Bytes(digest))) => leaves.push(keccak256(digest)),
            _ => self.leaves = None,
        }
        if self.sample.as_ref().is_none_or(|(sample, _)| !sample.has_mac() && row.hash.has_mac()) {
            self.sample = Some((row.hash, row.expectation));
        }
        row.messages
    }

    fn end(&mut self) -> Result<api::RowsEnd, Error> {
        let (sample, of_row) = self.sample.take().ok_or(Error::RowCount)?;
        self.expectation = Some(match self.mode {
            RowsMode::Each => {
                Expectation { plaintext: None, rows: Some(self.results.expectation()), ..of_row }
            }
            _ => {
                let options = Hash { parts: Vec::new(), ..self.rows.template.clone() };
                let shape = options.expectation(|_| None)?.shape;
                let root = self.leaves.take().and_then(merkle_root);
                let plaintext = root.map(|root| result_of(&options.request(), root));
                Expectation { shape, plaintext, ..of_row }
            }
        });
        // One MAC covers all rows, so the server cannot tell which row of a repeat differs.
        let finish = |mut mac: blake3::Hasher| {
            Bytes::copy_from_slice(
                mac.update(self.values.finalize().as_bytes()).finalize().as_bytes(),
            )
        };
        Ok(api::RowsEnd {
            count: self.count,
            value_mac: sample.mac().map(finish).unwrap_or_default(),
        })
    }
}

impl EncodedRow {
    fn new(hash: Hash, client: &Client) -> Result<Self, Box<Error>> {
        let expectation = hash.expectation(|id| client.known_result(id))?;
        let row = api::Row { parts: hash.spec().parts };
        let mut values = blake3::Hasher::new();
        hash.add_values(values.update(&row.encode_length_delimited_to_vec()));
        let messages = [Content::Row(row)].into_iter().chain(hash.chunks().map(Content::Chunk));
        Ok(Self { messages: messages.collect(), hash, expectation, values: values.finalize() })
    }
}

impl Hash {
    /// The hash of one row. In a tree that is the first of the two that make the row's leaf.
    pub(crate) fn of_row(&self, parts: Vec<Part>, mode: RowsMode) -> Self {
        let row = Self::new(self.algorithm, self.key_id, self.parts.iter().cloned().chain(parts));
        let secret_key = self.secret_key.clone().or(row.secret_key);
        let hash = Self { parts: row.parts, secret_key, ..self.clone() };
        if mode == RowsMode::Each { hash } else { Self { slice: None, equals: None, ..hash } }
    }
}

/// The root of OpenZeppelin's `StandardMerkleTree` over these leaves, in the clear.
pub(crate) fn merkle_root(leaves: Vec<B256>) -> Option<B256> {
    merkle::root(leaves, |mut pair| {
        pair.sort();
        keccak256(pair[0].concat_const::<32, 64>(pair[1]))
    })
}
