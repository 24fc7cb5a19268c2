//! Cuts a job's rows into groups, adds up their cost, and writes them out a page at a time.

use std::sync::Arc;

use bytes::Bytes;
use serde_bytes::ByteBuf;
use veilhash_circuit::Request;
use veilhash_keys::{Cost, EngineKind, GroupRoom, PlanError};

use super::Refusal;
use super::submission::{Secrets, Submission};
use crate::rows::{Groups, Page, Row, RowsMode};
use crate::store::{Holder, Role, Store};

/// A page is written once it has this size.
const PAGE_BYTES: u64 = 1 << 20;

/// On the batch engine, a part's file of this size is a blob of its own. A group of them can take
/// hundreds of megabytes, which are then only ever streamed.
const LARGE_FILE_BYTES: usize = 96 << 10;

/// The places of those blobs start here, above the number of any group.
const FIRST_LARGE_PLACE: u64 = 1 << 40;

/// Dropping it discards its pages, unless their job has been queued.
pub(super) struct PageWriter {
    pub engine: EngineKind,
    pub groups: Groups,
    pub cost: Cost,
    /// How many pages and large files have been written.
    pub written: u64,
    store: Store,
    job: Holder,
    room: GroupRoom,
    /// The rows of the group that is not yet full.
    group: Vec<Row>,
    page: Page,
    /// The size of `group` and `page` together.
    bytes: u64,
}

impl PageWriter {
    pub fn new(submission: &Submission<'_>, mode: RowsMode, engine: EngineKind) -> Self {
        Self {
            engine,
            groups: Groups::new(mode),
            cost: Cost::NOTHING,
            written: 0,
            store: submission.call.store().clone(),
            job: Holder::new(&submission.call.tenant, submission.id),
            room: GroupRoom::default(),
            group: Vec::new(),
            page: Page::default(),
            bytes: 0,
        }
    }

    /// The memory that it takes at most while it writes what it holds, which it copies to do so.
    pub fn memory(&self) -> u64 {
        2 * self.bytes
    }

    pub async fn push(
        &mut self,
        submission: &Submission<'_>,
        request: Request,
        secrets: Secrets,
    ) -> Result<(), Refusal> {
        request.check().map_err(PlanError::from)?;
        let mut row =
            Row { request, files: Vec::new(), large_files: Vec::new(), sources: secrets.sources };
        let (mut held_bytes, mut large_bytes) = (secrets.source_bytes, 0);
        let is_batch = self.engine == EngineKind::Batch;
        for (place, file) in secrets.files {
            let file = if is_batch { narrowed(submission, file).await? } else { file };
            if is_batch && file.len() >= LARGE_FILE_BYTES {
                large_bytes += file.len() as u64;
                row.large_files.push((place, self.write_large_file(submission, file).await?));
            } else {
                held_bytes += file.len() as u64;
                row.files.push((place, ByteBuf::from(file)));
            }
        }
        let rows_per_group = submission.parameters.batch.rows_per_group();
        let file_bytes = held_bytes + large_bytes;
        if is_batch && self.room.overflows(rows_per_group, &row.request, file_bytes, held_bytes) {
            self.close_group(submission).await?;
        }
        self.bytes += row.stored_bytes();
        self.group.push(row);
        if self.engine == EngineKind::Gates {
            self.close_group(submission).await?;
        }
        Ok(())
    }

    /// Makes the rows from now on wait for all that came before.
    pub async fn start_level(&mut self, submission: &Submission<'_>) -> Result<(), Refusal> {
        self.close_group(submission).await?;
        self.room = GroupRoom::default();
        self.groups.start_level();
        Ok(())
    }

    /// Writes what is left.
    pub async fn finish(&mut self, submission: &Submission<'_>) -> Result<(), Refusal> {
        self.close_group(submission).await?;
        if self.page.groups() > 0 { self.write_page(submission).await } else { Ok(()) }
    }

    async fn close_group(&mut self, submission: &Submission<'_>) -> Result<(), Refusal> {
        if self.group.is_empty() {
            return Ok(());
        }
        self.page.push(&self.group);
        self.groups.push(self.group.len() as u64);
        // On gates, rows that differ only in their public values share one compile.
        let costed = |row: Row| match self.engine {
            EngineKind::Gates => row.request.with_zero_public_values(),
            EngineKind::Batch => row.request,
        };
        let requests = self.group.drain(..).map(costed).collect();
        self.cost += submission.cost(self.engine, requests).await?;
        if self.bytes >= PAGE_BYTES { self.write_page(submission).await } else { Ok(()) }
    }

    async fn write_page(&mut self, submission: &Submission<'_>) -> Result<(), Refusal> {
        let page = std::mem::take(&mut self.page);
        let first_group = self.groups.count() - page.groups();
        self.bytes = 0;
        self.write(submission, first_group, page.encode()).await
    }

    /// Gives the place of the file's blob.
    async fn write_large_file(
        &mut self,
        submission: &Submission<'_>,
        file: Bytes,
    ) -> Result<u64, Refusal> {
        let place = FIRST_LARGE_PLACE + self.written;
        self.write(submission, place, file).await.map(|()| place)
    }

    async fn write(
        &mut self,
        submission: &Submission<'_>,
        place: u64,
        blob: Bytes,
    ) -> Result<(), Refusal> {
        // What the job will reserve counts already, so that too many rows are refused early.
        let reserved = match self.groups.mode {
            RowsMode::Each => self.cost.result_bytes,
            RowsMode::MerkleRoot => self.cost.full_digest_bytes,
        };
        submission.call.check_room(blob.len() as u64 + reserved).await?;
        self.written += 1;
        self.store.write_blob(&self.job, Role::Page, place, blob).await?;
        Ok(())
    }
}

/// A part's file, which has been checked, in the smallest form that has the same wires.
async fn narrowed(submission: &Submission<'_>, file: Bytes) -> Result<Bytes, Refusal> {
    let (key, parameters) = (Arc::clone(&submission.key), submission.parameters);
    if parameters.is_native() {
        return Ok(file);
    }
    let narrow = move || key.narrowed(parameters, &file).map(|less| less.map_or(file, Bytes::from));
    crate::blocking(narrow).await.map_err(Refusal::invalid)
}

// A caller that hangs up leaves no other chance. Should this fail, the pages expire by themselves.
impl Drop for PageWriter {
    fn drop(&mut self) {
        let store = self.store.clone();
        let job = self.job.clone();
        if self.written > 0 {
            tokio::spawn(async move { store.discard_all(&job, Role::Page).await });
        }
    }
}
