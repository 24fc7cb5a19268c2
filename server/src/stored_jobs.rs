//! The dispatcher's store: turns rows and blobs into jobs that can run, and their progress back
//! into rows and blobs.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;

use crate::dispatch::{JobStore, Loaded, Outcome, Output, Setback, Snapshot};
use crate::inputs::JobInputs;
use crate::rows::{Groups, RowsMode};
use crate::services::Services;
use crate::snapshot::WireSnapshot;
use crate::store::{
    Claim, Ending, FinishedGroup, GroupOf, Holder, JobFailure, JobRecord, JobState, Renewal,
    Report, Requeue, Role, StoreError, Vacancy,
};

pub(crate) struct StoredJobs {
    services: Arc<Services>,
    /// The name that this run of the coordinator owns jobs under.
    owner: String,
}

impl JobStore for StoredJobs {
    type Snapshot = WireSnapshot;

    async fn renew(&self, report: &Report) -> Result<Renewal, StoreError> {
        self.services.store.database.renew(&self.owner, report).await
    }

    async fn resign(&self) -> Result<(), StoreError> {
        self.services.store.database.resign(&self.owner).await
    }

    async fn tenants_with_queued_jobs(&self) -> Result<Vec<String>, StoreError> {
        self.services.store.tenants_with_queued_jobs().await
    }

    async fn claim(&self, vacancy: Vacancy<'_>) -> Result<Option<JobRecord>, StoreError> {
        self.services.store.claim(&self.owner, vacancy).await
    }

    async fn load(
        &self,
        record: &JobRecord,
        may_resume: bool,
    ) -> Result<Loaded<WireSnapshot>, Setback> {
        let job = Arc::new(JobInputs::load(&self.services, &self.owner, record).await?);
        let (stage, state) = self.resume(record, &job, may_resume).await?.unwrap_or_default();
        Ok(Loaded {
            key: job.key.handle(),
            stages: job.program.costs(),
            snapshot: WireSnapshot::new(job, stage, state),
        })
    }

    async fn checkpoint(
        &self,
        record: &JobRecord,
        snapshot: WireSnapshot,
        arithmetic: &str,
    ) -> Result<(), StoreError> {
        let store = &self.services.store;
        let job = Arc::clone(&snapshot.job);
        let stage = snapshot.stage() as u64;
        let state = snapshot.encoded().await;
        let blob = store.write_blob(&record.holder(), Role::Checkpoint, stage, state).await?;
        store.keep_checkpoint(&self.owner, record, &job.fingerprint, arithmetic, blob).await
    }

    async fn requeue(&self, claim: Claim, requeue: &Requeue) -> Result<(), StoreError> {
        self.services.store.requeue(&self.owner, claim, requeue).await
    }

    async fn end(&self, record: &JobRecord, outcome: &Outcome) -> Result<(), StoreError> {
        match (outcome.clone(), record.group) {
            (Outcome::Succeeded { output, arithmetic, .. }, None) => {
                self.succeed(record, output, arithmetic).await
            }
            (Outcome::Succeeded { output, gates, .. }, Some(group)) => {
                self.finish_group(record, group, output, gates).await
            }
            (Outcome::Failed(failure), None) => self.fail(record, failure).await,
            (Outcome::Failed(failure), Some(group)) => {
                let Some(groups) = self.groups(group).await? else { return Ok(()) };
                let rows = groups.describe(group.number, record.summary.rows);
                let detail = format!("{rows}: {}", failure.detail);
                self.fail(record, JobFailure { detail, ..failure }).await
            }
        }
    }
}

impl StoredJobs {
    pub fn new(services: Arc<Services>) -> Self {
        Self { services, owner: uuid::Uuid::new_v4().to_string() }
    }

    async fn succeed(
        &self,
        job: &JobRecord,
        output: Output,
        arithmetic: String,
    ) -> Result<(), StoreError> {
        let store = &self.services.store;
        let holder = job.holder();
        let files = [(Role::Result, 0, output.result), (Role::FullDigest, 0, output.full_digest)];
        let files = store.write_blobs(&holder, files).await?;
        let ending = Ending::Succeeded { files: files.clone(), arithmetic };
        let ended = self.services.end_job(&holder, Some((&self.owner, job.claim())), &ending).await;
        if !matches!(ended, Ok(true)) {
            return ended.and(store.discard(&files).await);
        }
        self.count_seconds(job);
        Ok(())
    }

    /// Fails a job. A group that fails takes its whole job with it.
    async fn fail(&self, record: &JobRecord, failure: JobFailure) -> Result<(), StoreError> {
        let job = Holder::new(&record.tenant, record.whole_job());
        let fence = Some((self.owner.as_str(), record.claim()));
        self.services.end_job(&job, fence, &Ending::Failed(failure)).await.map(drop)
    }

    async fn finish_group(
        &self,
        record: &JobRecord,
        group: GroupOf,
        output: Output,
        gates: u64,
    ) -> Result<(), StoreError> {
        let store = &self.services.store;
        let Some(groups) = self.groups(group).await? else { return Ok(()) };
        // A Merkle root is stored as the result of one message is.
        let is_root = groups.mode == RowsMode::MerkleRoot && group.number + 1 == groups.count();
        let place = if is_root { 0 } else { group.number };
        let is_fetched = is_root || groups.mode == RowsMode::Each;
        let result = is_fetched.then_some((Role::Result, place, output.result));
        let digest = groups.keeps_digests.then_some((Role::FullDigest, place, output.full_digest));
        let job = Holder::new(&record.tenant, group.job);
        let finished = FinishedGroup {
            files: store.write_blobs(&job, result.into_iter().chain(digest)).await?,
            replaces_files: is_root,
            gates,
            next_open: groups.open_after(groups.open_after(group.number)),
        };
        match store.finish_group(&job, (&self.owner, record.claim()), &finished).await {
            Ok(Some(true)) => {
                self.services.count_ending(&job, JobState::Succeeded);
                self.count_seconds(record);
                Ok(())
            }
            Ok(Some(false)) => Ok(()),
            lost => lost.and(store.discard(&finished.files).await),
        }
    }

    /// The groups that this one is among. None if their job has been deleted.
    async fn groups(&self, group: GroupOf) -> Result<Option<Groups>, StoreError> {
        Ok(self.services.store.spec(group.job).await?.and_then(|spec| spec.groups))
    }

    fn count_seconds(&self, job: &JobRecord) {
        let created = SystemTime::UNIX_EPOCH + Duration::from_millis(job.created as u64);
        self.services
            .metrics
            .job_seconds
            .observe(created.elapsed().unwrap_or_default().as_secs_f64());
    }

    /// The stages that a job's checkpoint has done, and its state. A job whose checkpoint is of no
    /// use starts over from its parts, which gives the same result.
    async fn resume(
        &self,
        record: &JobRecord,
        job: &JobInputs,
        may_resume: bool,
    ) -> Result<Option<(usize, Bytes)>, StoreError> {
        let store = &self.services.store;
        let Some(checkpoint) = store.blobs(&record.holder(), Role::Checkpoint).await?.pop() else {
            return Ok(None);
        };
        let stage = checkpoint.place as usize;
        let fits = |state: &Bytes| {
            stage < job.program.stage_count() && state.len() == job.program.state_bytes(stage)
        };
        let flaw = if record.circuit != job.fingerprint {
            "is of another circuit"
        } else if !may_resume {
            "is of an arithmetic version that no worker here has"
        } else {
            match store.read_blob(&checkpoint).await {
                Ok(state) if fits(&state) => return Ok(Some((stage, state))),
                Ok(_) | Err(StoreError::Damaged(_)) => "is damaged",
                Err(error) => return Err(error),
            }
        };
        tracing::warn!(job = %record.id, "a checkpoint {flaw}, so the job starts over");
        Ok(None)
    }
}
