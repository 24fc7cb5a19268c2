//! The `tfhe-rs` lists of one submission. Each is opened once, however many parts take values from
//! it. Only those values are stored.

use std::sync::Arc;

use bytes::Bytes;
use veilhash_keys::{Error, KeyInfo, ListKind, ListValue, OpenedList, Parameters};
use veilhash_proto::v1 as api;

use super::parts::in_part;
use super::{Call, Refusal};
use crate::child::ChildError;
use crate::proofs::{CrsFile, ProvenList};

/// Proofs are verified once their lists have this size together, which some 25 proofs do. That
/// shares the cost of reading the CRS, and keeps other tenants waiting for seconds only.
const BATCH_BYTES: usize = 512 << 10;

/// Where a part stands: in which row, if the job has rows, and its number. Both count from 1.
#[derive(Clone, Copy)]
pub(super) struct Position {
    pub row: Option<u64>,
    pub part: usize,
}

pub(super) struct Lists<'a> {
    call: &'a Call,
    key: Arc<KeyInfo>,
    parameters: &'static Parameters,
    crs: Option<CrsFile>,
    /// The lists that parts can name by number, each with the size of it and all before it.
    kept: Vec<(Arc<OpenedList>, usize)>,
    /// The lists whose proofs are still to be verified, and the parts that brought them.
    unverified: Vec<ProvenList>,
    positions: Vec<Position>,
}

/// Whether a part takes a value out of a list.
pub(super) fn is_from_list(part: &api::Part, file: &[u8]) -> bool {
    part.index.is_some()
        || part.list != 0
        || part.proof_metadata.is_some()
        || ListKind::is_compact(file)
}

impl<'a> Lists<'a> {
    pub fn new(
        call: &'a Call,
        key: Arc<KeyInfo>,
        parameters: &'static Parameters,
        crs: Option<CrsFile>,
    ) -> Self {
        Self {
            call,
            key,
            parameters,
            crs,
            kept: Vec::new(),
            unverified: Vec::new(),
            positions: Vec::new(),
        }
    }

    /// About how many bytes of memory it holds.
    pub fn memory(&self) -> u64 {
        (self.kept_bytes() + self.unverified_bytes()) as u64
    }

    /// The value that a part takes from `file` or from a kept list. It must not be used before
    /// [`Self::verify`] has passed.
    pub async fn value(
        &mut self,
        part: &api::Part,
        file: &Bytes,
        position: Position,
    ) -> Result<ListValue, Refusal> {
        let list = match (part.list as usize).checked_sub(1) {
            None => self.open(part, file, position).await?,
            Some(place) if file.is_empty() => {
                let invalid = |reason| in_part(position.part, reason);
                if part.proof_metadata.is_some() {
                    return Err(invalid("a proof's metadata goes with its list's file"));
                }
                let kept =
                    self.kept.get(place).ok_or_else(|| invalid("no list has that number"))?;
                Arc::clone(&kept.0)
            }
            Some(place) if place > self.kept.len() => {
                return Err(in_part(position.part, "lists are numbered from 1, without a gap"));
            }
            Some(place) => {
                self.kept.truncate(place);
                let list = self.open(part, file, position).await?;
                self.kept.push((Arc::clone(&list), self.kept_bytes() + list.size()));
                list
            }
        };
        let index = part.index;
        parse(position, move || list.value(index)).await
    }

    /// Verifies every proof that has not been.
    pub async fn verify(&mut self) -> Result<(), Refusal> {
        if self.unverified.is_empty() {
            return Ok(());
        }
        let (public_key, crs) = self.verifying_keys().map_err(Refusal::invalid)?;
        let proofs = &self.call.api.proofs;
        match proofs.verify(&self.call.tenant, public_key, crs, &self.unverified).await {
            Ok(Ok(())) => {
                self.unverified.clear();
                self.positions.clear();
                Ok(())
            }
            Ok(Err((place, reason))) => {
                let Position { row, part } = self.positions[place];
                Err(row.into_iter().fold(Refusal::BadProof(part, reason), Refusal::in_row))
            }
            Err(ChildError::Refused(reason)) => Err(Refusal::BadCrs(reason)),
            Err(ChildError::Store(error)) => Err(error.into()),
        }
    }

    async fn open(
        &mut self,
        part: &api::Part,
        file: &Bytes,
        position: Position,
    ) -> Result<Arc<OpenedList>, Refusal> {
        let bad_part = |error| Refusal::BadPart(position.part, error);
        match (ListKind::of(file) == Some(ListKind::Proven), &part.proof_metadata) {
            (true, Some(_)) => self.verifying_keys().map(drop).map_err(bad_part)?,
            (true, None) => return Err(bad_part(Error::UnverifiableProof("metadata"))),
            // Otherwise a sender could evade verification by leaving the proof out.
            (false, Some(_)) => {
                let expected = "a tfhe-rs ProvenCompactCiphertextList, as the part has metadata";
                let actual = veilhash_keys::FileKind::of(file).map_err(bad_part)?;
                return Err(bad_part(Error::WrongKind { expected, actual }));
            }
            (false, None) => {}
        }
        let (bytes, key, parameters) = (file.clone(), Arc::clone(&self.key), self.parameters);
        let list = parse(position, move || OpenedList::open(&bytes, &key, parameters)).await?;
        if let Some(metadata) = part.proof_metadata.clone() {
            self.unverified.push(ProvenList { file: file.clone(), metadata });
            self.positions.push(position);
            if self.unverified_bytes() >= BATCH_BYTES {
                self.verify().await?;
            }
        }
        Ok(Arc::new(list))
    }

    fn verifying_keys(&self) -> Result<(&str, &CrsFile), Error> {
        Ok((self.key.public_key()?, self.crs.as_ref().ok_or(Error::UnverifiableProof("CRS"))?))
    }

    fn kept_bytes(&self) -> usize {
        self.kept.last().map_or(0, |(_, bytes)| *bytes)
    }

    fn unverified_bytes(&self) -> usize {
        self.unverified.iter().map(|list| list.file.len() + list.metadata.len()).sum()
    }
}

/// Runs a parser of a tenant's file on a thread of its own.
async fn parse<T: Send + 'static>(
    position: Position,
    parser: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Refusal> {
    let parsed = crate::blocking(move || crate::panics::contain(parser)).await;
    parsed.unwrap_or(Err(Error::Damaged)).map_err(|error| Refusal::BadPart(position.part, error))
}
