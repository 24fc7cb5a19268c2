//! Connects the scheduler to the world: to workers' streams, to the stores and to the clock.

mod active_job;
mod admission;
mod persist;
mod snapshot;
mod upkeep;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use tokio::sync::{Notify, broadcast, mpsc};
use tokio_util::sync::CancellationToken;
use veilhash_keys::Catalogue;

pub(crate) use active_job::{ActiveJob, Output};

use crate::config::Timing;
use crate::lock;
use crate::metrics::Metrics;
use crate::plans::Plans;
use crate::store::{Ending, Store, WorkerRecord};
use veilhash_scheduler::{
    Action, Dismissal, Event, Failure, JobId, Scheduler, Settings, Task, TicketId, WorkerId,
    WorkerSpec,
};

/// One coordinator's running jobs and connected workers.
pub(crate) struct Dispatcher {
    pub store: Store,
    pub catalogue: Catalogue,
    pub timing: Timing,
    pub plans: Plans,
    pub metrics: Metrics,
    pub stopping: CancellationToken,
    /// The name that it owns jobs under.
    owner: String,
    started: Instant,
    state: Mutex<State>,
    /// The workers of all coordinators, as of the last renewal of the lease.
    cluster: Mutex<Vec<WorkerRecord>>,
    ready: AtomicBool,
    queue_changed: Notify,
    workers_changed: Notify,
    ended: broadcast::Sender<JobId>,
}

struct State {
    scheduler: Scheduler,
    /// Those that the scheduler has, and those whose endings are being stored.
    jobs: HashMap<JobId, Arc<ActiveJob>>,
    sessions: HashMap<WorkerId, Session>,
}

struct Session {
    orders: mpsc::UnboundedSender<Order>,
    record: WorkerRecord,
}

/// What a worker is told.
#[derive(Debug)]
pub(crate) enum Order {
    /// Tasks, with their key's handle.
    Assign(String, Vec<Task>),
    Revoke(TicketId),
    Leave(Dismissal),
}

impl Dispatcher {
    pub fn new(store: Store, catalogue: Catalogue, timing: Timing) -> Arc<Self> {
        let Timing { task_time, worker_timeout, link_speed, .. } = timing;
        let scheduler = Scheduler::new(Settings {
            task_time,
            worker_timeout,
            link_bytes_per_second: link_speed.0 as f64,
        });
        Arc::new(Self {
            store,
            catalogue,
            timing,
            plans: Plans::new(),
            metrics: Metrics::new(),
            stopping: CancellationToken::new(),
            owner: uuid::Uuid::new_v4().to_string(),
            started: Instant::now(),
            state: Mutex::new(State { scheduler, jobs: HashMap::new(), sessions: HashMap::new() }),
            cluster: Mutex::default(),
            ready: AtomicBool::new(false),
            queue_changed: Notify::new(),
            workers_changed: Notify::new(),
            ended: broadcast::Sender::new(1024),
        })
    }

    /// Whether it holds its lease, and so can reach its database.
    pub fn is_ready(&self) -> bool {
        self.ready.load(Ordering::Relaxed)
    }

    pub fn cluster_workers(&self) -> Vec<WorkerRecord> {
        lock(&self.cluster).clone()
    }

    /// The ids of jobs as they end here.
    pub fn endings(&self) -> broadcast::Receiver<JobId> {
        self.ended.subscribe()
    }

    pub fn note_new_jobs(&self) {
        self.queue_changed.notify_one();
    }

    /// Stops all work on a job that has ended, or is no longer this coordinator's.
    pub fn forget(self: &Arc<Self>, id: JobId) {
        self.remove(&mut lock(&self.state), id);
    }

    fn remove(self: &Arc<Self>, state: &mut State, id: JobId) -> Option<Arc<ActiveJob>> {
        self.apply(state, Event::JobRemoved(id));
        let _ = self.ended.send(id);
        self.queue_changed.notify_one();
        state.jobs.remove(&id)
    }

    /// Adds a worker to the pool, until [`Self::leave`].
    pub fn join(
        self: &Arc<Self>,
        spec: WorkerSpec,
        record: WorkerRecord,
    ) -> (WorkerId, mpsc::UnboundedReceiver<Order>) {
        let (id, (orders, received)) = (WorkerId::new_v4(), mpsc::unbounded_channel());
        let mut state = lock(&self.state);
        state.sessions.insert(id, Session { orders, record });
        self.apply(&mut state, Event::WorkerJoined(id, spec));
        self.queue_changed.notify_one();
        self.workers_changed.notify_one();
        (id, received)
    }

    pub fn leave(self: &Arc<Self>, id: WorkerId) {
        let mut state = lock(&self.state);
        state.sessions.remove(&id);
        // A worker that this coordinator sends away on stopping has not failed its task.
        if !self.stopping.is_cancelled() {
            self.apply(&mut state, Event::WorkerLeft(id));
        }
        self.queue_changed.notify_one();
        self.workers_changed.notify_one();
    }

    pub fn handle(self: &Arc<Self>, event: Event) {
        self.apply(&mut lock(&self.state), event);
    }

    /// Updates what the status says of a worker.
    pub fn describe_worker(&self, id: WorkerId, update: impl FnOnce(&mut WorkerRecord)) {
        lock(&self.state).sessions.entry(id).and_modify(|session| update(&mut session.record));
    }

    /// The task of a ticket that this worker still holds, and its job.
    pub fn task(&self, worker: WorkerId, ticket: TicketId) -> Option<(Task, Arc<ActiveJob>)> {
        let state = lock(&self.state);
        let task = state.scheduler.task(worker, ticket)?;
        Some((task.clone(), Arc::clone(state.jobs.get(&task.job)?)))
    }

    /// Counts a well-formed output, and tells whether its ticket was still held.
    pub fn accept(
        self: &Arc<Self>,
        worker: WorkerId,
        ticket: TicketId,
        output: Output,
        hash: [u8; 32],
    ) -> bool {
        let mut state = lock(&self.state);
        let (Some(task), Some(session)) =
            (state.scheduler.task(worker, ticket), state.sessions.get(&worker))
        else {
            return false;
        };
        let job = &state.jobs[&task.job];
        job.hold_output(ticket, output, &session.record.arithmetic);
        self.metrics.gates.inc_by(task.work.gates(&job.stages));
        self.apply(&mut state, Event::Returned(ticket, hash));
        true
    }

    /// Gives a job up, for a reason that no retry would mend.
    pub fn fail(self: &Arc<Self>, job: &Arc<ActiveJob>, ending: Ending) {
        self.handle(Event::JobRemoved(job.record.id));
        self.end(job, Err(ending));
    }

    fn apply(self: &Arc<Self>, state: &mut State, event: Event) {
        for action in state.scheduler.handle(self.started.elapsed(), event) {
            let order = |worker: WorkerId, order: Order| {
                state.sessions.get(&worker).map(|session| session.orders.send(order));
            };
            match action {
                Action::Assign(worker, tasks) => {
                    self.metrics.assignments.inc();
                    order(worker, Order::Assign(state.jobs[&tasks[0].job].key.name.clone(), tasks));
                }
                Action::Revoke(worker, ticket) => order(worker, Order::Revoke(ticket)),
                Action::Dismiss(worker, why) => order(worker, Order::Leave(why)),
                Action::Advance(id, tasks) => {
                    state.jobs[&id].advance(&tasks);
                    self.checkpoint_if_due(&state.jobs[&id]);
                }
                Action::Finish(id, ticket) => {
                    self.end(&state.jobs[&id], Ok(state.jobs[&id].take_output(ticket)))
                }
                Action::Fail(id, failure) => {
                    let reason = match failure {
                        Failure::Attempts { .. } => "TASK_KEEPS_FAILING",
                        Failure::Undecided(_) => "WORKERS_DISAGREE",
                    };
                    self.end(&state.jobs[&id], Err(Ending::Failed(reason, failure.to_string())));
                }
                Action::Retry(id, reason) => {
                    self.metrics.retries.inc();
                    tracing::warn!(job = %id, reason, "a task will run again");
                }
                Action::SetAside(worker, id) => {
                    tracing::error!(job = %id, worker, "a worker was outvoted, and is set aside");
                    self.workers_changed.notify_one();
                }
            }
        }
    }
}
