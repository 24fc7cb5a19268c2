//! The loop itself: its state, and the order in which it takes events. The files beside this one
//! hold what it does about each.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{broadcast, mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use veilhash_scheduler::{Event, JobId, Scheduler, Settings, WorkerId};

use super::admission::Admitted;
use super::chore::Chore;
use super::jobs::HeldJob;
use super::lease::Lease;
use super::workers::ConnectedWorker;
use super::{ClusterStatus, JobStore, Loaded, LoopMessage, Notice, Setback};
use crate::config::Timing;
use crate::metrics::Metrics;
use crate::store::{Claim, Renewal, Report, StoreError};

/// How long stopping waits for checkpoints, and then for the lease to be given up.
const STOP_TIMEOUT: Duration = Duration::from_millis(3500);

pub(super) struct EventLoop<J: JobStore> {
    pub store: Arc<J>,
    pub timing: Timing,
    pub metrics: Arc<Metrics>,
    /// The scheduler's time counts from here.
    pub started: Instant,
    pub scheduler: Scheduler,
    pub jobs: BTreeMap<JobId, HeldJob<J::Snapshot>>,
    pub workers: BTreeMap<WorkerId, ConnectedWorker>,
    pub lease: Lease,
    pub admission: Chore,
    pub status: watch::Sender<ClusterStatus>,
    pub endings: broadcast::Sender<JobId>,
    /// The calls to the store that have not been answered.
    calls: JoinSet<Answer<J::Snapshot>>,
}

/// The store's answer to a call. One about a claim that the loop no longer holds is ignored.
pub(super) enum Answer<S> {
    /// The answer to a renewal that was sent at this time.
    Renewed(Instant, Report, Result<Renewal, StoreError>),
    Admitted(Admitted),
    Loaded(Claim, Result<Loaded<S>, Setback>),
    /// The answer to a checkpoint of so many stages.
    Checkpointed(Claim, usize, Result<(), StoreError>),
    /// The answer to the write that ends a job or requeues it.
    Released(Claim, Result<(), StoreError>),
}

impl<J: JobStore> EventLoop<J> {
    pub fn new(store: J, timing: Timing, metrics: Arc<Metrics>) -> Self {
        Self {
            store: Arc::new(store),
            timing,
            metrics,
            started: Instant::now(),
            scheduler: Scheduler::new(Settings {
                task_time: timing.task_time,
                worker_timeout: timing.worker_timeout,
                link_bytes_per_second: timing.link_speed.0 as f64,
            }),
            jobs: BTreeMap::new(),
            workers: BTreeMap::new(),
            lease: Lease::new(),
            admission: Chore::new("admit jobs"),
            status: watch::Sender::default(),
            endings: broadcast::Sender::new(1024),
            calls: JoinSet::new(),
        }
    }

    pub async fn run(
        mut self,
        mut inbox: mpsc::UnboundedReceiver<LoopMessage<J::Snapshot>>,
        stopping: CancellationToken,
    ) {
        let mut ticks = self.timing.ticks();
        loop {
            // Stopping comes first: a worker that is sent away for it has not failed its task.
            tokio::select! {
                biased;
                () = stopping.cancelled() => break,
                _ = ticks.tick() => self.tick(),
                Some(answer) = next_answer(&mut self.calls) => self.on_answer(answer),
                Some(request) = inbox.recv() => self.on_request(request),
            }
            self.start_loaded_jobs();
            self.requeue_stalled_jobs();
            self.renew_if_due();
            self.admit_if_due();
        }
        drop(inbox);
        self.stop().await;
    }

    /// Starts a call to the store, whose answer will come back as an event.
    pub fn call<Call>(&mut self, call: impl FnOnce(Arc<J>) -> Call)
    where
        Call: Future<Output = Answer<J::Snapshot>> + Send + 'static,
    {
        self.calls.spawn(call(Arc::clone(&self.store)));
    }

    fn tick(&mut self) {
        self.schedule(Event::Tick);
        self.check_lease();
        self.lease.renewal.tick();
        self.admission.tick();
        self.retry_releases();
    }

    fn on_answer(&mut self, answer: Answer<J::Snapshot>) {
        match answer {
            Answer::Renewed(sent, report, renewal) => self.on_renewed(sent, &report, renewal),
            Answer::Admitted(admitted) => self.on_admitted(admitted),
            Answer::Loaded(claim, loaded) => self.on_loaded(claim, loaded),
            Answer::Checkpointed(claim, stage, saved) => self.on_checkpointed(claim, stage, saved),
            Answer::Released(claim, released) => self.on_released(claim, released),
        }
    }

    fn on_request(&mut self, request: LoopMessage<J::Snapshot>) {
        match request {
            LoopMessage::Notice(notice) => self.on_notice(notice),
            LoopMessage::Task(ticket, reply) => drop(reply.send(self.task_and_snapshot(ticket))),
            LoopMessage::Output(ticket, output, hash, reply) => {
                let _ = reply.send(self.accept(ticket, output, hash));
            }
        }
    }

    fn on_notice(&mut self, notice: Notice) {
        match notice {
            Notice::JobsQueued => self.admission.wake(),
            Notice::JobGone(id) => self.forget_with_groups(id),
            Notice::WorkerJoined(id, spec, record, orders) => self.join(id, spec, record, orders),
            Notice::Heartbeat(id, heartbeat) => self.hear(id, heartbeat),
            Notice::WorkerDraining(id) => self.schedule(Event::WorkerDraining(id)),
            Notice::WorkerLeft(id) => self.leave(id),
            Notice::TaskFailed(ticket, reason) => self.fail_task(ticket, reason),
            Notice::PartUnreadable(ticket, setback) => self.set_task_back(ticket, setback),
            Notice::KeyUnreadable(ticket, setback) => self.set_assignment_back(ticket, &setback),
        }
    }

    /// Gives every job back with a checkpoint, so that another coordinator can go on at once.
    async fn stop(mut self) {
        self.status.send_modify(|status| status.is_ready = false);
        self.requeue_all_jobs();
        let all_released = async {
            while !self.jobs.is_empty()
                && let Some(answer) = next_answer(&mut self.calls).await
            {
                if let Answer::Released(claim, released) = answer {
                    self.on_released(claim, released);
                }
            }
        };
        let _ = tokio::time::timeout(STOP_TIMEOUT, all_released).await;
        self.calls.shutdown().await;
        if let Err(error) =
            crate::store::within("database", STOP_TIMEOUT, self.store.resign()).await
        {
            tracing::warn!(%error, "the lease was not given up, so it must run out");
        }
    }
}

/// None if no call is waiting for an answer. A call's panic becomes the loop's.
async fn next_answer<T: 'static>(calls: &mut JoinSet<T>) -> Option<T> {
    Some(crate::joined(calls.join_next().await?).await)
}
