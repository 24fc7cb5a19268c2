//! What a coordinator does on its own: keeps its lease, admits jobs, and sweeps.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::task::JoinSet;
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

use super::{ActiveJob, Dispatcher};
use crate::lock;
use crate::store::{Ending, Holder, JobState, StoreError, WorkerRecord};
use veilhash_scheduler::{Event, JobId, WorkerState};

/// The longest pause between two rounds of any chore.
const PERIOD: Duration = Duration::from_secs(1);

impl Dispatcher {
    /// Takes a lease, and starts the chores. They run until the set is dropped.
    pub async fn start(
        self: &Arc<Self>,
        health: HealthReporter,
    ) -> Result<JoinSet<()>, StoreError> {
        self.renew(&health).await?;
        let period = PERIOD.min(self.timing.lease / 5).min(self.timing.worker_timeout / 5);
        let (mut chores, [ticking, renewing, admitting, sweeping]) =
            (JoinSet::new(), [(); 4].map(|()| Arc::clone(self)));
        chores.spawn(async move {
            let tick = || async {
                ticking.handle(Event::Tick);
                Ok(())
            };
            repeat("watch the workers", period, &Notify::new(), tick).await;
        });
        chores.spawn(async move {
            repeat("renew the lease", period, &renewing.workers_changed, || renewing.renew(&health))
                .await
        });
        chores.spawn(async move {
            repeat("admit jobs", period, &admitting.queue_changed, || admitting.admit()).await
        });
        chores.spawn(
            async move { repeat("sweep", period, &Notify::new(), || sweeping.sweep()).await },
        );
        Ok(chores)
    }

    /// Checkpoints every job, and ends the lease.
    pub async fn resign(&self) {
        let jobs: Vec<Arc<ActiveJob>> = lock(&self.state).jobs.values().cloned().collect();
        futures::future::join_all(jobs.iter().map(|job| self.checkpoint(job))).await;
        if let Err(error) = self.store.resign(&self.owner).await {
            tracing::warn!(%error, "the lease was not given up, so it must run out");
        }
    }

    async fn renew(self: &Arc<Self>, health: &HealthReporter) -> Result<(), StoreError> {
        let (workers, held, progress) = {
            let state = lock(&self.state);
            let record = |(&id, session): (_, &super::Session)| {
                Some(WorkerRecord {
                    state: state.scheduler.worker_state(id)?,
                    ..session.record.clone()
                })
            };
            let mut workers: Vec<WorkerRecord> = state.sessions.iter().filter_map(record).collect();
            workers.sort_by(|one, other| one.name.cmp(&other.name));
            let progress: Vec<(JobId, u64)> = state
                .jobs
                .keys()
                .filter_map(|&id| Some((id, state.scheduler.gates_done(id)?)))
                .collect();
            (workers, state.jobs.values().cloned().collect::<Vec<_>>(), progress)
        };
        self.measure(&workers);
        let renewed = self.store.renew(&self.owner, self.timing.lease, &workers, &progress).await;
        self.ready.store(renewed.is_ok(), Ordering::Relaxed);
        for service in ["", veilhash_proto::v1::veilhash_service_server::SERVICE_NAME] {
            health
                .set_service_status(
                    service,
                    if renewed.is_ok() {
                        ServingStatus::Serving
                    } else {
                        ServingStatus::NotServing
                    },
                )
                .await;
        }
        renewed?;

        // Another coordinator may have cancelled a job, or taken it over after a lapse.
        let owned: HashSet<JobId> = self.store.owned_jobs(&self.owner).await?.into_iter().collect();
        held.iter()
            .filter(|job| !owned.contains(&job.record.id) && self.holds(job))
            .for_each(|job| self.forget(job.record.id));
        let cluster = self.store.workers().await?;
        *lock(&self.cluster) = cluster;
        Ok(())
    }

    fn measure(&self, workers: &[WorkerRecord]) {
        let in_state =
            |state: WorkerState| workers.iter().filter(move |worker| worker.state == state);
        for (state, name) in [
            (WorkerState::Idle, "idle"),
            (WorkerState::Busy, "busy"),
            (WorkerState::Draining, "draining"),
            (WorkerState::SetAside, "set_aside"),
        ] {
            self.metrics
                .workers
                .get_or_create(&[("state", name)])
                .set(in_state(state).count() as i64);
        }
        self.metrics
            .gates_per_second
            .set(in_state(WorkerState::Busy).map(|worker| worker.gates_per_second).sum::<f64>()
                as i64);
        self.metrics
            .key_cache_bytes
            .set(workers.iter().map(|worker| worker.cache_bytes as f64).sum::<f64>() as i64);
    }

    async fn sweep(self: &Arc<Self>) -> Result<(), StoreError> {
        for (tenant, id, source) in self.store.stranded_jobs().await? {
            let (Ok(id), Ok(source)) = (id.parse(), source.parse()) else { continue };
            let ending = Ending::stranded(source, self.store.job(&tenant, source).await?.as_ref());
            self.record_ending(&Holder::new(&tenant, id), None, &ending).await?;
            self.forget(id);
        }
        for (state, count) in [JobState::Queued, JobState::Running]
            .into_iter()
            .zip(self.store.unfinished_jobs(None).await?)
        {
            self.metrics.jobs.get_or_create(&[("state", state.name())]).set(count as i64);
        }
        while self.store.expire_jobs(self.timing.retention).await?
            + self.store.sweep_blobs().await?
            > 0
        {}
        Ok(())
    }
}

/// Does a chore whenever it is woken, and at least once a period. A failure is logged once, and
/// tried again only after a full period.
async fn repeat<F>(chore: &str, period: Duration, wake: &Notify, work: impl Fn() -> F)
where
    F: Future<Output = Result<(), StoreError>>,
{
    let mut was_failing = false;
    loop {
        let outcome = work().await;
        match &outcome {
            Err(error) if !was_failing => tracing::error!(%error, "cannot {chore}"),
            Ok(()) if was_failing => tracing::info!("can {chore} again"),
            _ => {}
        }
        was_failing = outcome.is_err();
        tokio::select! {
            () = tokio::time::sleep(period) => {}
            () = wake.notified(), if !was_failing => {}
        }
    }
}
