//! Cuts a job's rows into groups, adds up their cost, and writes them out a page at a time.

use serde_bytes::ByteBuf;
use veilhash_circuit::Request;
use veilhash_keys::{Cost, EngineKind, GroupRoom, PlanError};

use super::Refusal;
use super::submission::{Secrets, Submission};
use crate::rows::{Groups, Page, Row, RowsMode};
use crate::store::{Holder, Role, Store};

/// A page is written once it has this size.
const PAGE_BYTES: u64 = 1 << 20;

/// Dropping it discards its pages, unless their job has been queued.
pub(super) struct PageWriter {
    pub engine: EngineKind,
    pub groups: Groups,
    pub cost: Cost,
    /// How many pages have been written.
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
        let rows_per_group = submission.parameters.batch.rows_per_group();
        if self.engine == EngineKind::Batch
            && self.room.overflows(rows_per_group, &request, secrets.bytes())
        {
            self.close_group(submission).await?;
        }
        let files = secrets.files.into_iter().map(|(place, file)| (place, ByteBuf::from(file)));
        let row = Row { request, files: files.collect(), sources: secrets.sources };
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
        // What the job will reserve counts already, so that too many rows are refused early.
        let reserved = match self.groups.mode {
            RowsMode::Each => self.cost.result_bytes,
            RowsMode::MerkleRoot => self.cost.full_digest_bytes,
        };
        submission.call.check_room(std::mem::take(&mut self.bytes) + reserved).await?;
        self.written += 1;
        self.store.write_blob(&self.job, Role::Page, first_group, page.encode()).await?;
        Ok(())
    }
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
