//! Holds the services that all tasks of one coordinator share.

use std::sync::Arc;

use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use veilhash_keys::Catalogue;

use crate::config::{Limits, Timing};
use crate::metrics::Metrics;
use crate::plans::Plans;
use crate::store::{Claim, Ending, Holder, JobState, Store, StoreError};

pub(crate) struct Services {
    pub store: Store,
    pub catalogue: Catalogue,
    pub limits: Limits,
    pub timing: Timing,
    pub plans: Plans,
    pub metrics: Arc<Metrics>,
    /// Cancelled when the coordinator is asked to stop, or when one of its tasks ends.
    pub stopping: CancellationToken,
    /// Notified when a job turns out to have no result, which others may be waiting for.
    pub result_lost: Notify,
}

impl Services {
    /// Ends a job as [`Store::end_job`] does, and if this call did, logs and counts that.
    pub async fn end_job(
        &self,
        job: &Holder,
        fence: Option<(&str, Claim)>,
        ending: &Ending,
    ) -> Result<bool, StoreError> {
        if !self.store.end_job(job, fence, ending).await? {
            return Ok(false);
        }
        self.count_ending(job, ending.state());
        if let Ending::Failed(failure) = ending {
            tracing::warn!(job = job.id, detail = failure.detail, "a job failed");
        }
        if !matches!(ending, Ending::Succeeded { .. }) {
            self.result_lost.notify_one();
        }
        Ok(true)
    }

    /// Logs and counts that a job has ended here.
    pub fn count_ending(&self, job: &Holder, state: JobState) {
        self.metrics.jobs_ended.get_or_create(&[("state", state.name())]).inc();
        tracing::info!(job = job.id, state = state.name(), "a job ended");
    }
}
