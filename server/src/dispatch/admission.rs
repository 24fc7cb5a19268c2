//! Takes jobs from the shared queue: as many as this coordinator's workers can use, and a fair
//! number for each tenant. The rest of the queue costs no memory.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use bytes::Bytes;
use veilhash_keys::{Job, Wires};

use super::active_job::Progress;
use super::snapshot::Snapshot;
use super::{ActiveJob, Dispatcher};
use crate::lock;
use crate::store::{Blob, Ending, Holder, JobRecord, JobState, Role, StoreError, StoredSpec};
use veilhash_scheduler::{Event, JobId, JobSpec, MAX_BATCH_JOBS, StageCost};

/// Why a claimed job does not start.
enum Setback {
    /// It never will.
    Final(Ending),
    /// It may later.
    Store(StoreError),
}

impl From<StoreError> for Setback {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Damaged(_) => Self::Final(Ending::damaged(&error)),
            other => Self::Store(other),
        }
    }
}

impl Dispatcher {
    /// Gives back the jobs that no worker here can run, and claims others.
    pub(super) async fn admit(self: &Arc<Self>) -> Result<(), StoreError> {
        self.give_back_stalled().await?;
        let mut pools: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for worker in lock(&self.state).scheduler.workers_in_service() {
            pools.entry(worker.arithmetic.clone()).or_default().insert(worker.name.clone());
        }
        if pools.is_empty() {
            return Ok(());
        }

        // Jobs that come together start together, so that they can share batches.
        let tenants = self.store.tenants_with_queued_jobs().await?;
        let mut claimed = Vec::new();
        for tenant in &tenants {
            for (arithmetic, workers) in &pools {
                let quota = (MAX_BATCH_JOBS + 2 * workers.len()).div_ceil(tenants.len());
                let mut classes = self.size_classes(tenant, arithmetic);
                // Past its quota, a tenant still gets in a job that is shorter than those it has.
                while let Some(record) = self
                    .store
                    .claim(
                        &self.owner,
                        tenant,
                        classes.get(quota - 1).copied().unwrap_or(u32::MAX),
                        (arithmetic, workers.len()),
                    )
                    .await?
                {
                    classes.insert(
                        classes.partition_point(|&class| class <= record.size_class),
                        record.size_class,
                    );
                    claimed.extend(self.activate(record).await?);
                }
            }
        }
        let mut state = lock(&self.state);
        let specs = claimed.iter().map(|job| (job.record.id, spec(job))).collect();
        state.jobs.extend(claimed.into_iter().map(|job| (job.record.id, Arc::new(job))));
        self.apply(&mut state, Event::JobsAdded(specs));
        Ok(())
    }

    /// The size classes, in order, of a tenant's jobs here that workers of this arithmetic can run.
    fn size_classes(&self, tenant: &str, arithmetic: &str) -> Vec<u32> {
        let state = lock(&self.state);
        let fits = |id: JobId| {
            state
                .scheduler
                .job(id)
                .and_then(|job| job.arithmetic.as_ref())
                .is_none_or(|own| own == arithmetic)
        };
        let records = state.jobs.values().map(|job| &job.record);
        let mut classes: Vec<u32> = records
            .filter(|job| job.tenant == tenant && fits(job.id))
            .map(|job| job.size_class)
            .collect();
        classes.sort_unstable();
        classes
    }

    /// Those include jobs that were claimed by a pass that then failed.
    async fn give_back_stalled(self: &Arc<Self>) -> Result<(), StoreError> {
        for id in self.store.owned_jobs(&self.owner).await? {
            if !lock(&self.state).jobs.contains_key(&id) {
                self.store.requeue(&self.owner, id, 0).await?;
            }
        }
        while let Some((job, attempts)) = self.take_a_stalled_job() {
            self.checkpoint(&job).await;
            self.store.requeue(&self.owner, job.record.id, attempts).await?;
        }
        Ok(())
    }

    /// In one step, as a worker that joined in between could start the job, and fail it uncounted.
    fn take_a_stalled_job(self: &Arc<Self>) -> Option<(Arc<ActiveJob>, u32)> {
        let mut state = lock(&self.state);
        let (id, attempts) = state.scheduler.stalled_jobs().pop()?;
        Some((self.remove(&mut state, id)?, attempts))
    }

    async fn activate(
        self: &Arc<Self>,
        record: JobRecord,
    ) -> Result<Option<ActiveJob>, StoreError> {
        let (id, holder) = (record.id, record.holder());
        match self.load(record).await {
            Ok(job) => {
                tracing::info!(job = %id, from_stage = job.snapshot().stage, "a job starts");
                Ok(Some(job))
            }
            Err(Setback::Final(ending)) => {
                self.record_ending(&holder, Some(&self.owner), &ending).await?;
                self.forget(id);
                Ok(None)
            }
            Err(Setback::Store(error)) => Err(error),
        }
    }

    async fn load(&self, record: JobRecord) -> Result<ActiveJob, Setback> {
        let fail =
            |reason: &'static str, detail: String| Setback::Final(Ending::Failed(reason, detail));
        let (store, holder) = (&self.store, record.holder());
        let key = store.key(&record.tenant, record.key).await?;
        let key = key.ok_or_else(|| {
            fail(
                "KEY_NOT_FOUND",
                "its key is no longer stored; upload it and submit again".to_owned(),
            )
        })?;
        let parameters = self
            .catalogue
            .find(&key.info.parameters)
            .map_err(|error| fail("UNSUPPORTED", error.to_string()))?;
        let spec = store.spec(record.id).await?.ok_or(StoreError::Damaged("row"))?;
        let circuit = self
            .plans
            .circuit(&spec.request)
            .await
            .map_err(|error| fail("UNSUPPORTED", error.to_string()))?;
        let parts = self.parts(&record, &spec).await?;
        let hashes: Vec<[u8; 32]> = parts.iter().map(Blob::hash).collect::<Result<_, _>>()?;

        let wires = Wires::new(parameters);
        let (mut stage, mut state) = (0, Bytes::new());
        if let Some(checkpoint) = store.blobs(&holder, Role::Checkpoint).await?.pop() {
            let done = checkpoint.place as usize;
            match store.read_blob(&checkpoint).await {
                Ok(bytes)
                    if done < circuit.stages().len()
                        && bytes.len() == wires.byte_length(circuit.state_len(done)) =>
                {
                    (stage, state) = (done, bytes)
                }
                // The parts are still there, and give the same bytes again.
                Ok(_) | Err(StoreError::Damaged(_)) => {
                    tracing::warn!(job = %record.id, "a checkpoint is damaged, so the job starts over")
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(ActiveJob {
            description: Job::new(spec.request, spec.format, &hashes).encode().into(),
            key: store.blob(&Holder::new(&record.tenant, record.key), Role::Key).await?,
            stages: StageCost::of(&circuit, wires.byte_length(1)),
            progress: Mutex::new(Progress {
                snapshot: Snapshot::new(Arc::clone(&circuit), wires, stage, state),
                arithmetic: record.arithmetic.clone().unwrap_or_default(),
                outputs: HashMap::new(),
            }),
            checkpoint: tokio::sync::Mutex::new((stage, Instant::now())),
            record,
            parts,
            circuit,
            wires,
        })
    }

    /// A job's encrypted parts. The results of its sources are copied in, the first time.
    async fn parts(&self, record: &JobRecord, spec: &StoredSpec) -> Result<Vec<Blob>, Setback> {
        let (store, holder) = (&self.store, record.holder());
        let parts = store.blobs(&holder, Role::Part).await?;
        let mut copies = Vec::new();
        for source in spec
            .sources
            .iter()
            .filter(|source| parts.iter().all(|part| part.place != source.part as u64))
        {
            let earlier = store.job(&record.tenant, source.job).await?;
            let Some(earlier) =
                earlier.as_ref().filter(|earlier| earlier.state == JobState::Succeeded)
            else {
                return Err(Setback::Final(Ending::stranded(source.job, earlier.as_ref())));
            };
            let digest =
                store.read_blob(&store.blob(&earlier.holder(), Role::FullDigest).await?).await?;
            copies.push(
                store
                    .write_blob(
                        &holder,
                        Role::Part,
                        source.part as u64,
                        digest,
                        self.timing.upload_lifetime,
                    )
                    .await?,
            );
        }
        if copies.is_empty() {
            return Ok(parts);
        }
        store.keep_sources(&self.owner, &holder, &copies).await?;
        Ok(store.blobs(&holder, Role::Part).await?)
    }
}

fn spec(job: &ActiveJob) -> JobSpec {
    let record = &job.record;
    JobSpec {
        tenant: record.tenant.clone(),
        key: job.key.name.clone(),
        size_class: record.size_class,
        stages: Arc::clone(&job.stages),
        next_stage: job.snapshot().stage,
        attempts: record.attempts,
        arithmetic: record.arithmetic.clone(),
        checked: record.checked,
    }
}
