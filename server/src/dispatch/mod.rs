//! Runs this coordinator's jobs on its workers.
//!
//! One task, the event loop, owns the scheduler and every job that the coordinator has claimed.
//! Workers' messages, the clock and the store's answers all reach it as events, and it never
//! waits for any of them: each call to the store is a task whose answer is another event. The
//! rest of the coordinator reaches the loop through a [`Dispatcher`].

mod admission;
mod chore;
mod event_loop;
mod job_store;
mod jobs;
mod lease;
#[cfg(test)]
mod simulation;
mod workers;

use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::{broadcast, mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;
use veilhash_scheduler::{Dismissal, JobId, Task, TicketId, WorkerId, WorkerSpec};

pub(crate) use chore::Chore;
use event_loop::EventLoop;
pub(crate) use job_store::{JobStore, Loaded, Outcome, Setback, Snapshot};

use crate::config::Timing;
use crate::metrics::Metrics;
use crate::store::{StoreError, WorkerRecord};

/// A handle on the event loop, whose jobs have snapshots of type `S`.
#[derive(Clone)]
pub(crate) struct Dispatcher<S> {
    requests: mpsc::UnboundedSender<LoopMessage<S>>,
    status: watch::Receiver<ClusterStatus>,
    endings: broadcast::Sender<JobId>,
}

/// What the loop knows of the cluster.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ClusterStatus {
    /// Whether this coordinator holds its lease, and so can write to its database.
    pub is_ready: bool,
    /// The workers of all coordinators, as of the lease's last renewal.
    pub workers: Vec<WorkerRecord>,
}

/// One worker's right to do one task.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ticket {
    pub worker: WorkerId,
    pub number: TicketId,
}

/// What a task gives: wires, or if it finishes the job, its two files.
#[derive(Clone, Debug, Default)]
pub(crate) struct Output {
    pub wires: Bytes,
    pub result: Bytes,
    pub full_digest: Bytes,
}

/// What a worker is told.
#[derive(Debug)]
pub(crate) enum Order {
    /// Do these tasks in this arithmetic version, under the key with this handle.
    Assign { key: String, arithmetic: String, tasks: Vec<Task> },
    /// Drop this task.
    Revoke(TicketId),
    /// The session is over.
    Leave(Dismissal),
}

/// A worker's sign of life.
#[derive(Clone, Debug, Default)]
pub(crate) struct Heartbeat {
    /// The share of its assignment that is done.
    pub progress: f64,
    /// None until it has been measured.
    pub gates_per_second: Option<f64>,
    /// The same on the batch engine.
    pub batch_gates_per_second: Option<f64>,
    /// The handles of the keys in its cache.
    pub keys: Vec<String>,
    pub cache_bytes: u64,
}

/// Something that the loop is told, and does not answer.
#[derive(Debug)]
pub(crate) enum Notice {
    /// There may be new jobs in the queue.
    JobsQueued,
    /// A job's row was ended or deleted by someone other than the loop.
    JobGone(JobId),
    WorkerJoined(WorkerId, WorkerSpec, WorkerRecord, mpsc::UnboundedSender<Order>),
    Heartbeat(WorkerId, Heartbeat),
    WorkerDraining(WorkerId),
    WorkerLeft(WorkerId),
    /// A worker could not do a task, for this reason.
    TaskFailed(Ticket, String),
    /// The store could not give a task one of its parts. The worker is not to blame.
    PartUnreadable(Ticket, Setback),
    /// The store could not give a worker the key that its whole assignment needs.
    KeyUnreadable(Ticket, Setback),
}

enum LoopMessage<S> {
    Notice(Notice),
    Task(Ticket, oneshot::Sender<Option<(Task, S)>>),
    Output(Ticket, Output, [u8; 32], oneshot::Sender<bool>),
}

impl<S: Snapshot> Dispatcher<S> {
    /// Takes a lease, and gives the handle and the loop, which the caller must run.
    ///
    /// Once `stopping` is cancelled, the loop checkpoints its jobs, gives them back, and ends.
    pub async fn start(
        store: impl JobStore<Snapshot = S>,
        timing: Timing,
        metrics: Arc<Metrics>,
        stopping: CancellationToken,
    ) -> Result<(Self, impl Future<Output = ()> + Send), StoreError> {
        let (requests, inbox) = mpsc::unbounded_channel();
        let mut event_loop = EventLoop::new(store, timing, metrics);
        event_loop.take_lease().await?;
        let dispatcher = Self {
            requests,
            status: event_loop.status.subscribe(),
            endings: event_loop.endings.clone(),
        };
        Ok((dispatcher, event_loop.run(inbox, stopping)))
    }

    /// Whether the loop is alive, and holds its lease.
    pub fn is_ready(&self) -> bool {
        !self.requests.is_closed() && self.status.borrow().is_ready
    }

    pub fn status(&self) -> watch::Receiver<ClusterStatus> {
        self.status.clone()
    }

    /// The ids of jobs as they, or their groups, end or leave this coordinator.
    pub fn endings(&self) -> broadcast::Receiver<JobId> {
        self.endings.subscribe()
    }

    pub fn notify(&self, notice: Notice) {
        let _ = self.requests.send(LoopMessage::Notice(notice));
    }

    /// A ticket's task and the state that it starts from, if the ticket is still held.
    pub async fn task(&self, ticket: Ticket) -> Option<(Task, S)> {
        let (reply, answer) = oneshot::channel();
        self.requests.send(LoopMessage::Task(ticket, reply)).ok()?;
        answer.await.ok()?
    }

    /// Counts a well-formed output with this hash, and tells whether its ticket was still held.
    pub async fn accept(&self, ticket: Ticket, output: Output, hash: [u8; 32]) -> bool {
        let (reply, answer) = oneshot::channel();
        let _ = self.requests.send(LoopMessage::Output(ticket, output, hash, reply));
        answer.await.unwrap_or(false)
    }
}
