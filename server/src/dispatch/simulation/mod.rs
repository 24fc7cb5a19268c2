//! The real event loop and scheduler on a paused clock, with simulated stores and workers.
//!
//! `schedules` throws seeded faults at a cluster, and `scenarios` and `rows` stage one at a time.

mod engine;
mod groups;
mod rows;
mod scenarios;
mod schedules;
mod store;
mod worker;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use veilhash_scheduler::JobId;

use super::{Dispatcher, Notice};
use crate::config::Timing;
use crate::metrics::Metrics;
use crate::store::JobState;
use engine::State;
use store::{StoreHandle, Tables};
use worker::Traits;

const SECOND: Duration = Duration::from_secs(1);

const TIMING: Timing = Timing {
    retention: Duration::MAX,
    task_time: Duration::from_secs(2),
    checkpoint_interval: Duration::from_secs(3),
    worker_timeout: Duration::from_secs(5),
    lease: Duration::from_secs(5),
    link_speed: bytesize::ByteSize::gb(1),
};

/// Runs a simulation. The clock jumps whenever every task waits, so it takes no real time.
fn simulate<T>(simulation: impl Future<Output = T>) -> T {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().start_paused(true).build().unwrap().block_on(simulation)
}

/// One store, and the workers' tasks.
struct Cluster {
    tables: Arc<Mutex<Tables>>,
    workers: JoinSet<()>,
}

struct Coordinator {
    /// Its name in the store.
    owner: u32,
    dispatcher: Dispatcher<State>,
    metrics: Arc<Metrics>,
    stopping: CancellationToken,
    event_loop: JoinHandle<()>,
}

impl Cluster {
    fn new(seed: u64) -> Self {
        Self { tables: Arc::new(Mutex::new(Tables::new(seed))), workers: JoinSet::new() }
    }

    fn tables(&self) -> MutexGuard<'_, Tables> {
        self.tables.lock().unwrap()
    }

    /// Starts a coordinator, as often as it takes.
    async fn coordinator(&self) -> Coordinator {
        loop {
            let owner = self.tables().new_number();
            let store = StoreHandle { tables: Arc::clone(&self.tables), owner };
            let metrics = Arc::<Metrics>::default();
            let stopping = CancellationToken::new();
            let started = Dispatcher::start(store, TIMING, Arc::clone(&metrics), stopping.clone());
            if let Ok((dispatcher, event_loop)) = started.await {
                let event_loop = tokio::spawn(event_loop);
                return Coordinator { owner, dispatcher, metrics, stopping, event_loop };
            }
        }
    }

    /// Connects a worker, which leaves when the token is cancelled.
    fn worker(&mut self, coordinator: &Coordinator, traits: Traits) -> CancellationToken {
        let gone = CancellationToken::new();
        let dispatcher = coordinator.dispatcher.clone();
        self.workers.spawn(worker::attend(
            Arc::clone(&self.tables),
            dispatcher,
            traits,
            gone.clone(),
        ));
        gone
    }

    /// Queues a plain job of a tenant's, and tells a coordinator.
    fn submit(&self, coordinator: &Coordinator, tenant: &str) -> JobId {
        let id = self.tables().add_job(tenant);
        coordinator.dispatcher.notify(Notice::JobsQueued);
        id
    }

    fn state(&self, id: JobId) -> JobState {
        self.tables().jobs[&id].record.state
    }

    /// Waits until something holds of the tables, and tells how long that took.
    async fn until(&self, what: &str, holds: impl Fn(&Tables) -> bool) -> Duration {
        let start = Instant::now();
        while !holds(&self.tables()) {
            assert!(start.elapsed() < 600 * SECOND, "gave up waiting until {what}");
            sleep(SECOND / 4).await;
        }
        start.elapsed()
    }

    /// Waits for a job's end, and asserts that it has the right result.
    async fn succeeds(&self, id: JobId) {
        self.until("the job ends", |tables| tables.jobs[&id].record.ended.is_some()).await;
        self.tables().jobs[&id].assert_succeeded();
    }

    /// Fails the test if a worker's own assertions failed.
    fn check_workers(&mut self) {
        while let Some(outcome) = self.workers.try_join_next() {
            outcome.unwrap();
        }
    }
}

impl Coordinator {
    /// Ends it as SIGKILL would. Fails the test if it had panicked.
    async fn kill(self) {
        self.event_loop.abort();
        assert!(self.event_loop.await.unwrap_err().is_cancelled(), "the loop panicked");
    }

    async fn stop(self) {
        self.stopping.cancel();
        self.event_loop.await.unwrap();
    }
}
