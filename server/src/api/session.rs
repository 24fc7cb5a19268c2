//! Serves one worker's session: passes its messages to the event loop, and sends it the loop's
//! orders.

use std::ops::Range;
use std::time::Duration;

use tokio::sync::mpsc;
use tonic::{Status, Streaming};
use veilhash_proto::worker as api;
use veilhash_proto::worker::attend_request::Content as FromWorker;
use veilhash_proto::worker::attend_response::Content as ToWorker;

use super::access::next;
use super::{Caller, Refusal, WorkerApi};
use crate::dispatch::{Heartbeat, Notice, Order, Ticket};
use crate::printable;
use crate::store::WorkerRecord;
use veilhash_scheduler::{Dismissal, EngineSpec, Task, Work, WorkerId, WorkerSpec, WorkerState};

/// How often a worker's token is checked again.
const RECHECK: Duration = Duration::from_secs(2);

const MAX_HEARTBEAT_PERIOD: Duration = Duration::from_millis(500);

type ReplySender = mpsc::UnboundedSender<Result<api::AttendResponse, Status>>;

pub(super) struct Session {
    api: WorkerApi,
    id: WorkerId,
    caller: Caller,
    replies: ReplySender,
}

impl Session {
    /// Reads a worker's `Hello`, and starts a task that serves the rest of its session.
    pub async fn start(
        api: WorkerApi,
        caller: Caller,
        mut messages: Streaming<api::AttendRequest>,
        replies: ReplySender,
    ) -> Result<(), Refusal> {
        let credential = api.access.worker(&caller).await?;
        let Some(api::AttendRequest { content: Some(FromWorker::Hello(hello)) }) =
            next(&mut messages).await?
        else {
            return Err(Refusal::invalid("a worker starts with its hello"));
        };
        if hello.version != crate::VERSION {
            return Err(Refusal::WrongRelease(hello.version));
        }
        let name = format!("{credential}/{}", printable(&hello.name, 80));
        let arithmetic = printable(&hello.arithmetic, 40);
        let batch_arithmetic = printable(&hello.batch_arithmetic, 40);
        let engine = |arithmetic: &str, gates_per_second: f64, width: u32| EngineSpec {
            arithmetic: arithmetic.to_owned(),
            gates_per_second: gates_per_second.max(1.0),
            width: width.into(),
        };
        let mut engines = vec![engine(&arithmetic, hello.gates_per_second, hello.width.max(1))];
        if !batch_arithmetic.is_empty() {
            engines.push(engine(&batch_arithmetic, hello.batch_gates_per_second, 0));
        }
        let spec = WorkerSpec { name: name.clone(), engines };
        let backend = printable(&hello.backend, 80);
        tracing::info!(worker = name, backend, threads = hello.threads, "a worker joined");
        let record = WorkerRecord {
            name: name.clone(),
            backend,
            arithmetic,
            threads: hello.threads,
            gates_per_second: 0.0,
            batch_arithmetic,
            batch_gates_per_second: 0.0,
            cache_bytes: 0,
            state: WorkerState::Idle,
        };
        let id = WorkerId::new_v4();
        let (sender, orders) = mpsc::unbounded_channel();
        api.dispatcher.notify(Notice::WorkerJoined(id, spec, record, sender));

        let session = Self { api, id, caller, replies };
        tokio::spawn(async move {
            let outcome = session.attend(messages, orders).await;
            session.api.dispatcher.notify(Notice::WorkerLeft(id));
            match outcome {
                Ok(()) => tracing::info!(worker = name, "a worker left"),
                Err(refusal) => {
                    tracing::warn!(worker = name, reason = %refusal, "a worker was lost");
                    let _ = session.replies.send(Err(refusal.into()));
                }
            }
        });
        Ok(())
    }

    async fn attend(
        &self,
        mut messages: Streaming<api::AttendRequest>,
        mut orders: mpsc::UnboundedReceiver<Order>,
    ) -> Result<(), Refusal> {
        let services = &self.api.services;
        let period = MAX_HEARTBEAT_PERIOD.min(services.timing.worker_timeout / 8);
        self.tell(ToWorker::Welcome(api::Welcome {
            heartbeat_milliseconds: period.as_millis() as u32,
        }));
        let revoked = async {
            // A database that is down does not revoke anyone.
            while !matches!(
                self.api.access.worker(&self.caller).await,
                Err(Refusal::Unauthenticated)
            ) {
                tokio::time::sleep(RECHECK).await;
            }
        };
        tokio::pin!(revoked);
        loop {
            tokio::select! {
                message = messages.message() => match message? {
                    Some(message) => self.hear(message.content),
                    None => return Ok(()),
                },
                Some(order) = orders.recv() => match order {
                    Order::Assign { key, arithmetic, tasks } => {
                        let tasks = tasks.iter().map(|task| self.task(task)).collect();
                        self.tell(ToWorker::Assignment(api::Assignment { key, arithmetic, tasks }));
                    }
                    Order::Revoke(ticket) => self.tell(ToWorker::Revoked(ticket)),
                    Order::Leave(Dismissal::Drained) => return Ok(()),
                    Order::Leave(Dismissal::Unresponsive) => return Err(Refusal::Dismissed("it stopped responding")),
                },
                () = &mut revoked => return Err(Refusal::Unauthenticated),
                () = services.stopping.cancelled() => return Ok(()),
            }
        }
    }

    /// Passes a worker's message to the event loop. Its numbers and its text are untrusted.
    fn hear(&self, message: Option<FromWorker>) {
        self.api.dispatcher.notify(match message {
            Some(FromWorker::Heartbeat(heartbeat)) => {
                let progress = Some(heartbeat.progress).filter(|share| (0.0..=1.0).contains(share));
                let measured = |speed: f64| (speed.is_normal() && speed > 0.0).then_some(speed);
                let heartbeat = Heartbeat {
                    progress: progress.unwrap_or(0.0),
                    gates_per_second: measured(heartbeat.gates_per_second),
                    batch_gates_per_second: measured(heartbeat.batch_gates_per_second),
                    keys: heartbeat.keys,
                    cache_bytes: heartbeat.cache_bytes,
                };
                Notice::Heartbeat(self.id, heartbeat)
            }
            Some(FromWorker::Failure(failure)) => {
                let ticket = Ticket { worker: self.id, number: failure.ticket };
                Notice::TaskFailed(ticket, printable(&failure.reason, 300))
            }
            Some(FromWorker::Drain(_)) => Notice::WorkerDraining(self.id),
            Some(FromWorker::Hello(_)) | None => return,
        });
    }

    fn tell(&self, content: ToWorker) {
        let _ = self.replies.send(Ok(api::AttendResponse { content: Some(content) }));
    }

    fn task(&self, task: &Task) -> api::Task {
        let range = |range: &Range<usize>| {
            Some(api::Range { start: range.start as u32, end: range.end as u32 })
        };
        let (stages, shards) = match &task.work {
            Work::Stages(stages) => (range(stages), None),
            Work::Shards { stage, shards } => (range(&(*stage..stage + 1)), range(shards)),
            Work::LoadKey => (None, None),
        };
        let ticket = api::Ticket { session: self.id.to_string(), number: task.ticket };
        api::Task { ticket: Some(ticket), job_id: task.job.to_string(), stages, shards }
    }
}
