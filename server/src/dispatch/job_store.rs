//! All that the event loop needs of storage and of an engine. The simulation has its own of both.

use std::sync::Arc;

use bytes::Bytes;
use veilhash_scheduler::{StageCost, Work};

use super::Output;
use crate::store::{Claim, JobFailure, JobRecord, Renewal, Report, Requeue, StoreError, Vacancy};

/// The store, as one coordinator uses it.
///
/// Every call ends within a deadline. One that fails may still have taken effect, or take effect
/// later. A write for a job changes nothing unless the job's claim still holds.
pub(crate) trait JobStore: Send + Sync + 'static {
    type Snapshot: Snapshot;

    /// Extends the coordinator's lease, and requeues the jobs of those whose leases have passed.
    fn renew(&self, report: &Report) -> impl Future<Output = Result<Renewal, StoreError>> + Send;

    /// Ends the coordinator's lease at once.
    fn resign(&self) -> impl Future<Output = Result<(), StoreError>> + Send;

    fn tenants_with_queued_jobs(
        &self,
    ) -> impl Future<Output = Result<Vec<String>, StoreError>> + Send;

    /// Claims the best queued job that fits.
    fn claim(
        &self,
        vacancy: Vacancy<'_>,
    ) -> impl Future<Output = Result<Option<JobRecord>, StoreError>> + Send;

    /// Makes a claimed job ready to run: from its checkpoint if `may_resume`, or else from its start.
    fn load(
        &self,
        job: &JobRecord,
        may_resume: bool,
    ) -> impl Future<Output = Result<Loaded<Self::Snapshot>, Setback>> + Send;

    /// Saves a state that workers of this arithmetic version have computed.
    fn checkpoint(
        &self,
        job: &JobRecord,
        snapshot: Self::Snapshot,
        arithmetic: &str,
    ) -> impl Future<Output = Result<(), StoreError>> + Send;

    fn requeue(
        &self,
        claim: Claim,
        requeue: &Requeue,
    ) -> impl Future<Output = Result<(), StoreError>> + Send;

    fn end(
        &self,
        job: &JobRecord,
        outcome: &Outcome,
    ) -> impl Future<Output = Result<(), StoreError>> + Send;
}

/// A job's state between two stages. Clones are cheap, and no method blocks.
pub(crate) trait Snapshot: Clone + Send + Sync + 'static {
    /// How many stages are done.
    fn stage(&self) -> usize;

    /// The state after a step whose first piece was `work`, and whose pieces gave these outputs.
    fn after(&self, work: &Work, outputs: Vec<Bytes>) -> Self;
}

/// A job that is ready to run.
pub(crate) struct Loaded<S> {
    /// Its key's handle.
    pub key: String,
    pub stages: Arc<[StageCost]>,
    pub snapshot: S,
}

/// How a running job ends.
#[derive(Clone, Debug)]
pub(crate) enum Outcome {
    /// `gates` counts those of all its stages.
    Succeeded {
        output: Output,
        arithmetic: String,
        gates: u64,
    },
    Failed(JobFailure),
}

/// Why a job cannot go on, through no fault of a worker.
#[derive(Clone, Debug)]
pub(crate) enum Setback {
    /// No retry would help, so the job fails.
    Final(JobFailure),
    /// The job goes back to the queue for a while. The text tells its tenant why.
    Passing(String),
}

impl From<&StoreError> for Setback {
    fn from(error: &StoreError) -> Self {
        if let StoreError::Damaged(_) = error {
            let detail = format!("{error}; submit the job again");
            return Self::Final(JobFailure::new("STORAGE_DAMAGED", detail));
        }
        tracing::error!(%error, "a job is held up");
        Self::Passing(error.summary())
    }
}

impl From<StoreError> for Setback {
    fn from(error: StoreError) -> Self {
        Self::from(&error)
    }
}
