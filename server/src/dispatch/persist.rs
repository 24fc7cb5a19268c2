//! Writes running jobs' checkpoints and endings. Neither holds a worker up.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::{ActiveJob, Dispatcher, Output};
use crate::lock;
use crate::store::{Ending, Holder, Role, StoreError};

/// How long to wait before trying again to store an ending.
const RETRY: Duration = Duration::from_secs(1);

impl Dispatcher {
    pub(super) fn checkpoint_if_due(self: &Arc<Self>, job: &Arc<ActiveJob>) {
        if job
            .checkpoint
            .try_lock()
            .is_ok_and(|last| last.1.elapsed() >= self.timing.checkpoint_interval)
        {
            let (dispatcher, job) = (Arc::clone(self), Arc::clone(job));
            tokio::spawn(async move { dispatcher.checkpoint(&job).await });
        }
    }

    /// A checkpoint that fails only means more to redo after a crash, so the job goes on.
    pub(super) async fn checkpoint(&self, job: &ActiveJob) {
        let mut last = job.checkpoint.lock().await;
        let snapshot = job.snapshot();
        let (holder, stage) = (job.record.holder(), snapshot.stage);
        if stage == last.0 {
            return;
        }
        let write = async {
            let state = crate::blocking(move || snapshot.state()).await;
            let blob = self
                .store
                .write_blob(
                    &holder,
                    Role::Checkpoint,
                    stage as u64,
                    state,
                    self.timing.upload_lifetime,
                )
                .await?;
            self.store.keep_checkpoint(&self.owner, &holder, &job.arithmetic(), blob).await
        };
        match write.await {
            Ok(()) => *last = (stage, Instant::now()),
            Err(error) => {
                last.1 = Instant::now();
                tracing::warn!(job = %job.record.id, %error, "a checkpoint was not written");
            }
        }
    }

    /// Stores a job's files or its failure, and keeps trying for as long as the job is ours.
    pub(super) fn end(self: &Arc<Self>, job: &Arc<ActiveJob>, outcome: Result<Output, Ending>) {
        let (dispatcher, job, id) = (Arc::clone(self), Arc::clone(job), job.record.id);
        tokio::spawn(async move {
            while let Err(error) = dispatcher.store_ending(&job, &outcome).await {
                tracing::error!(job = %id, %error, "the end of a job was not stored");
                let detail =
                    format!("it is computed, but cannot be stored yet: {}", error.summary());
                let _ = dispatcher.store.explain(&dispatcher.owner, id, &detail).await;
                tokio::time::sleep(RETRY).await;
                if !dispatcher.holds(&job) {
                    return;
                }
            }
            if dispatcher.holds(&job) {
                dispatcher.forget(id);
            }
        });
    }

    pub(super) fn holds(&self, job: &Arc<ActiveJob>) -> bool {
        lock(&self.state).jobs.get(&job.record.id).is_some_and(|held| Arc::ptr_eq(held, job))
    }

    async fn store_ending(
        &self,
        job: &ActiveJob,
        outcome: &Result<Output, Ending>,
    ) -> Result<(), StoreError> {
        let holder = job.record.holder();
        let output = match outcome {
            Ok(output) => output.clone(),
            Err(ending) => {
                return self.record_ending(&holder, Some(&self.owner), ending).await.map(drop);
            }
        };
        let files = [(Role::Result, 0, output.result), (Role::FullDigest, 0, output.full_digest)];
        let files = self.store.write_blobs(&holder, files, self.timing.upload_lifetime).await?;
        let ending = Ending::Succeeded(files.clone(), job.arithmetic());
        let ended = self.record_ending(&holder, Some(&self.owner), &ending).await;
        if !matches!(ended, Ok(true)) {
            return ended.and(self.store.discard(&files).await);
        }
        let created = SystemTime::UNIX_EPOCH + Duration::from_millis(job.record.created as u64);
        self.metrics.job_seconds.observe(created.elapsed().unwrap_or_default().as_secs_f64());
        Ok(())
    }

    /// Ends a job in the store, and tells whether this call did.
    pub async fn record_ending(
        &self,
        job: &Holder,
        owner: Option<&str>,
        ending: &Ending,
    ) -> Result<bool, StoreError> {
        let ended = self.store.end_job(job, owner, ending).await?;
        if ended {
            let state = ending.state().name();
            self.metrics.jobs_ended.get_or_create(&[("state", state)]).inc();
            match ending {
                Ending::Failed(_, detail) => tracing::warn!(job = job.id, detail, "a job failed"),
                _ => tracing::info!(job = job.id, state, "a job ended"),
            }
        }
        Ok(ended)
    }
}
