//! The dispatcher's store: turns rows and blobs into jobs that can run, and their progress back
//! into rows and blobs.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use veilhash_keys::{JobDescription, Wires};
use veilhash_scheduler::StageCost;

use crate::dispatch::{JobStore, Loaded, Outcome, Setback, Snapshot};
use crate::services::Services;
use crate::snapshot::{JobInputs, WireSnapshot};
use crate::store::{
    Blob, Claim, Ending, Holder, JobFailure, JobRecord, JobState, Renewal, Report, Requeue, Role,
    Source, StoreError, Vacancy,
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
        let job = Arc::new(self.inputs(record).await?);
        let (stage, state) = self.resume(record, &job, may_resume).await?.unwrap_or_default();
        Ok(Loaded {
            key: job.key_file.name.clone(),
            stages: StageCost::of(&job.circuit, job.wires.byte_length(1)),
            snapshot: WireSnapshot::new(job, stage, || state),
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
        let Services { store, metrics, .. } = &*self.services;
        let holder = record.holder();
        let fence = Some((self.owner.as_str(), record.claim()));
        let (output, arithmetic) = match outcome.clone() {
            Outcome::Succeeded { output, arithmetic } => (output, arithmetic),
            Outcome::Failed(failure) => {
                return self
                    .services
                    .end_job(&holder, fence, &Ending::Failed(failure))
                    .await
                    .map(drop);
            }
        };
        let files = [(Role::Result, 0, output.result), (Role::FullDigest, 0, output.full_digest)];
        let files = store.write_blobs(&holder, files).await?;
        let ending = Ending::Succeeded { files: files.clone(), arithmetic };
        let ended = self.services.end_job(&holder, fence, &ending).await;
        if !matches!(ended, Ok(true)) {
            return ended.and(store.discard(&files).await);
        }
        let created = SystemTime::UNIX_EPOCH + Duration::from_millis(record.created as u64);
        metrics.job_seconds.observe(created.elapsed().unwrap_or_default().as_secs_f64());
        Ok(())
    }
}

impl StoredJobs {
    pub fn new(services: Arc<Services>) -> Self {
        Self { services, owner: uuid::Uuid::new_v4().to_string() }
    }

    async fn inputs(&self, record: &JobRecord) -> Result<JobInputs, Setback> {
        let Services { store, catalogue, plans, .. } = &*self.services;
        let unsupported = |error: String| Setback::Final(JobFailure::new("UNSUPPORTED", error));
        let Some(key) = store.key(&record.tenant, record.key).await? else {
            let detail = "its key is no longer stored; upload it and submit again";
            return Err(Setback::Final(JobFailure::new("KEY_NOT_FOUND", detail)));
        };
        let parameters =
            catalogue.find(&key.info.parameters).map_err(|error| unsupported(error.to_string()))?;
        let spec = store.spec(record.id).await?.ok_or(StoreError::Damaged("row"))?;
        // Get the parts before compiling. If the store makes the job wait, no compile is wasted.
        let parts = self.parts(record, &spec.sources).await?;
        let hashes: Vec<[u8; 32]> = parts.iter().map(Blob::hash).collect::<Result<_, _>>()?;
        let (circuit, fingerprint) = (plans.circuit(&record.tenant, &spec.request).await)
            .map_err(|error| unsupported(error.to_string()))?;
        let key = Holder::new(&record.tenant, record.key);
        Ok(JobInputs {
            description: JobDescription::new(spec.request, spec.format, &hashes).encode().into(),
            key_file: store.blob(&key, Role::Key).await?,
            key,
            parts,
            circuit,
            fingerprint: hex::encode(fingerprint),
            wires: Wires::new(parameters),
        })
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
            stage < job.circuit.stages().len()
                && state.len() == job.wires.byte_length(job.circuit.state_len(stage))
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

    /// Finds a job's encrypted parts. The first time, it copies in the results of the earlier jobs
    /// that are among them.
    async fn parts(&self, record: &JobRecord, sources: &[Source]) -> Result<Vec<Blob>, Setback> {
        let store = &self.services.store;
        let holder = record.holder();
        let parts = store.blobs(&holder, Role::Part).await?;
        let is_missing =
            |source: &&Source| parts.iter().all(|part| part.place != source.part as u64);
        let mut copies = Vec::new();
        for source in sources.iter().filter(is_missing) {
            match self.copy_result(record, source).await {
                Ok(copy) => copies.push(copy),
                Err(setback) => {
                    store.discard(&copies).await?;
                    return Err(setback);
                }
            }
        }
        if copies.is_empty() {
            return Ok(parts);
        }
        store.keep_sources(&self.owner, record.claim(), &copies).await?;
        Ok(store.blobs(&holder, Role::Part).await?)
    }

    async fn copy_result(&self, record: &JobRecord, source: &Source) -> Result<Blob, Setback> {
        let store = &self.services.store;
        let earlier = match store.job(&record.tenant, source.job).await? {
            Some(earlier) if earlier.state == JobState::Succeeded => earlier,
            other => return Err(Setback::Final(JobFailure::stranded(source.job, other.as_ref()))),
        };
        let digest =
            store.read_blob(&store.blob(&earlier.holder(), Role::FullDigest).await?).await?;
        Ok(store.write_blob(&record.holder(), Role::Part, source.part as u64, digest).await?)
    }
}
