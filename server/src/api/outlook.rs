//! What an unfinished job can expect: what it waits for, and for how long.

use veilhash_keys::EngineKind;
use veilhash_scheduler::WorkerState;

use super::{Call, Refusal};
use crate::store::{JobRecord, JobState, WorkerRecord};

impl Call {
    /// What keeps a queued job from being claimed at all.
    pub async fn obstacle(&self, job: &JobRecord) -> Result<Option<String>, Refusal> {
        if let Some(source) = self.store().awaited_source(job.id).await? {
            return Ok(Some(format!("waiting for job {source}")));
        }
        let workers = self.workers_in_service();
        let has_engine = workers.iter().any(|worker| worker.on(job.engine).is_some());
        let awaited = match (speeds(&workers, job).len(), required_arithmetic(job)) {
            _ if !self.api.dispatcher.is_ready() => "the server's database, which takes no writes",
            (0, _) if !workers.is_empty() && !has_engine => {
                "a worker with the memory for the batch engine: those that are connected have too \
                 little, and their logs say how much it takes"
            }
            (0, None) => "a worker: none is connected",
            (0, Some(arithmetic)) => {
                &format!("a worker: none with arithmetic {arithmetic} is connected")
            }
            (1, _) if job.checked => "a second worker, as the job is checked",
            _ => return Ok(None),
        };
        Ok(Some(format!("waiting for {awaited}")))
    }

    /// How many of the tenant's jobs go before a queued job, and about how many seconds an unfinished
    /// job still takes. Other tenants' jobs are no business of the caller's, so they do not count.
    pub async fn outlook(&self, job: &JobRecord) -> Result<(Option<u64>, Option<f64>), Refusal> {
        if job.ended.is_some() {
            return Ok((None, None));
        }
        let (jobs_ahead, gates_ahead) = self.store().jobs_ahead(job).await?;
        let mut speeds = speeds(&self.workers_in_service(), job);
        speeds.sort_by(|one, other| other.total_cmp(one));
        // Workers share one message's stages on gates, but not a group's on the batch engine.
        let sharers = match job.engine {
            EngineKind::Gates => speeds.len(),
            EngineKind::Batch => job.group_count.max(1) as usize,
        };
        let own_speed: f64 = speeds.iter().take(sharers).sum();
        let runs = if job.checked { 2.0 } else { 1.0 };
        let seconds = gates_ahead as f64 / speeds.iter().sum::<f64>()
            + runs * job.gates.saturating_sub(job.done) as f64 / own_speed;
        Ok((
            (job.state == JobState::Queued).then_some(jobs_ahead),
            (own_speed > 0.0).then_some(seconds),
        ))
    }

    fn workers_in_service(&self) -> Vec<WorkerRecord> {
        let mut workers = self.api.dispatcher.status().borrow().workers.clone();
        workers.retain(|worker| matches!(worker.state, WorkerState::Idle | WorkerState::Busy));
        workers
    }
}

/// The speed of each worker that can run the job, which is zero until it has been measured.
fn speeds(workers: &[WorkerRecord], job: &JobRecord) -> Vec<f64> {
    (workers.iter().filter_map(|worker| worker.on(job.engine)))
        .filter(|&(own, _)| required_arithmetic(job).is_none_or(|required| required == own))
        .map(|(_, speed)| speed)
        .collect()
}

fn required_arithmetic(job: &JobRecord) -> Option<&str> {
    job.arithmetic.as_deref().filter(|_| !job.any_arithmetic)
}
