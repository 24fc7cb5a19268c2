//! Finds the files of a job's encrypted parts: those that its caller sent, and earlier results.

use std::collections::BTreeMap;

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use veilhash_circuit::Request;
use veilhash_keys::FullDigests;
use veilhash_scheduler::JobId;

use crate::dispatch::Setback;
use crate::rows::{Groups, Page, RowsMode};
use crate::store::{
    Blob, GroupOf, Holder, JobFailure, JobRecord, JobState, Role, Source, Store, StoreError,
    StoredSpec,
};

const OPENED_GROUPS: std::num::NonZeroUsize = std::num::NonZeroUsize::new(8).unwrap();

/// One message, and its encrypted parts by their place.
pub(super) struct RowInputs {
    pub request: Request,
    pub files: BTreeMap<usize, PartFile>,
}

#[derive(Clone)]
pub(crate) enum PartFile {
    /// A blob of its own, which is read when a task needs it.
    Stored(Blob),
    /// Taken out of a blob that holds more.
    Held(Bytes),
}

impl PartFile {
    pub fn size(&self) -> u64 {
        match self {
            Self::Stored(blob) => blob.size,
            Self::Held(bytes) => bytes.len() as u64,
        }
    }

    pub fn hash(&self) -> Result<[u8; 32], StoreError> {
        match self {
            Self::Stored(blob) => blob.hash(),
            Self::Held(bytes) => Ok(blake3::hash(bytes).into()),
        }
    }

    /// The file in chunks that fit gRPC.
    pub fn stream(self, store: &Store) -> BoxStream<'static, Result<Bytes, StoreError>> {
        match self {
            Self::Stored(blob) => store.stream_blob(blob),
            Self::Held(bytes) => stream::iter(veilhash_runtime::chunks(bytes).map(Ok)).boxed(),
        }
    }
}

/// The row of a job of one message. The first time, it copies in the results of earlier jobs that are
/// among its parts.
pub(super) async fn single_row(
    store: &Store,
    owner: &str,
    job: &JobRecord,
    spec: StoredSpec,
) -> Result<RowInputs, Setback> {
    let holder = job.holder();
    let mut parts = store.blobs(&holder, Role::Part).await?;
    let is_missing = |source: &&Source| parts.iter().all(|part| part.place != source.part as u64);
    let mut results = Results::new(store, &job.tenant, job.id);
    let mut copies = Vec::new();
    for source in spec.sources.iter().filter(is_missing) {
        let copy = async {
            let file = results.read(source).await?;
            Ok::<_, Setback>(store.write_blob(&holder, Role::Part, source.part as u64, file).await?)
        };
        match copy.await {
            Ok(copy) => copies.push(copy),
            Err(setback) => {
                store.discard(&copies).await?;
                return Err(setback);
            }
        }
    }
    if !copies.is_empty() {
        store.keep_sources(owner, job.claim(), &copies).await?;
        parts = store.blobs(&holder, Role::Part).await?;
    }
    let files = parts.into_iter().map(|part| (part.place as usize, PartFile::Stored(part)));
    Ok(RowInputs { request: spec.request, files: files.collect() })
}

/// The rows of one group.
pub(super) async fn group_rows(
    store: &Store,
    tenant: &str,
    group: GroupOf,
) -> Result<Vec<RowInputs>, Setback> {
    let job = Holder::new(tenant, group.job);
    let page = store.blob_up_to(&job, Role::Page, group.number).await?;
    let index = (group.number - page.place) as usize;
    let stored = Page::read_group(&store.read_blob(&page).await?, index)?;
    let mut results = Results::new(store, tenant, group.job);
    let mut rows = Vec::new();
    for row in stored {
        let held = |(place, file): (usize, serde_bytes::ByteBuf)| {
            (place, PartFile::Held(file.into_vec().into()))
        };
        let mut files: BTreeMap<usize, PartFile> = row.files.into_iter().map(held).collect();
        for (place, blob) in row.large_files {
            files.insert(place, PartFile::Stored(store.blob_at(&job, Role::Page, blob).await?));
        }
        for source in &row.sources {
            files.insert(source.part, PartFile::Held(results.read(source).await?));
        }
        rows.push(RowInputs { request: row.request, files });
    }
    Ok(rows)
}

/// Reads the results that a job takes as parts.
struct Results<'a> {
    store: &'a Store,
    tenant: &'a str,
    /// The job that reads. The nodes of a Merkle tree take its own earlier rows.
    reader: JobId,
    /// For each job read so far, the groups that its full digests are stored by, if there are several.
    jobs: BTreeMap<JobId, Option<Groups>>,
    /// The groups that were read last, since neighbouring rows tend to share them.
    opened: lru::LruCache<(JobId, u64), FullDigests>,
}

impl<'a> Results<'a> {
    fn new(store: &'a Store, tenant: &'a str, reader: JobId) -> Self {
        let opened = lru::LruCache::new(OPENED_GROUPS);
        Self { store, tenant, reader, jobs: BTreeMap::new(), opened }
    }

    async fn read(&mut self, source: &Source) -> Result<Bytes, Setback> {
        let damaged = || StoreError::Damaged(Role::FullDigest.name());
        if !self.jobs.contains_key(&source.job) {
            let groups = self.groups(source.job).await?;
            self.jobs.insert(source.job, groups);
        }
        let (group, index) = match &self.jobs[&source.job] {
            Some(groups) => groups.locate(source.row).ok_or_else(damaged)?,
            None => (0, 0),
        };
        if !self.opened.contains(&(source.job, group)) {
            let holder = Holder::new(self.tenant, source.job);
            let blob = self.store.blob_at(&holder, Role::FullDigest, group).await?;
            let digests = FullDigests::open(&self.store.read_blob(&blob).await?);
            self.opened.put((source.job, group), digests.map_err(|_| damaged())?);
        }
        let row = self.opened.get(&(source.job, group)).and_then(|digests| digests.row(index).ok());
        Ok(row.ok_or_else(damaged)?.into())
    }

    async fn groups(&self, job: JobId) -> Result<Option<Groups>, Setback> {
        let record = self.store.job(self.tenant, job).await?;
        let has_result = record.as_ref().is_some_and(|record| record.state == JobState::Succeeded);
        if !has_result && job != self.reader {
            return Err(Setback::Final(JobFailure::stranded(job, record.as_ref())));
        }
        let groups = self.store.spec(job).await?.and_then(|spec| spec.groups);
        // Once a Merkle tree is done, only its root is left.
        Ok(groups.filter(|groups| groups.mode == RowsMode::Each || job == self.reader))
    }
}
