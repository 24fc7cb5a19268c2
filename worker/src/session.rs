//! One session with a coordinator: joins its pool, sends heartbeats, and starts its assignments.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::sync::mpsc;
use tokio::time::MissedTickBehavior;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Streaming;
use veilhash_gates::BackendChoice;
use veilhash_proto::worker as api;
use veilhash_proto::worker::attend_request::Content as FromWorker;
use veilhash_proto::worker::attend_response::Content as ToWorker;
use veilhash_proto::worker::worker_service_client::WorkerServiceClient;
use veilhash_runtime::Authorized;

use crate::assignment::RunningAssignment;
use crate::executor::Executor;

/// The connection to the coordinator, for calls and for messages on the session's stream.
#[derive(Clone)]
pub(crate) struct Link {
    pub client: WorkerServiceClient<Authorized>,
    sender: mpsc::UnboundedSender<api::AttendRequest>,
}

impl Link {
    /// Queues a message. It is dropped if the session has ended.
    pub fn send(&self, content: FromWorker) {
        let _ = self.sender.send(api::AttendRequest { content: Some(content) });
    }
}

/// Joins a coordinator's pool, and works until the coordinator ends the call.
pub(crate) async fn attend(executor: &Arc<Executor>, attempt: usize) -> Result<()> {
    let Some(joined) = executor.draining.run_until_cancelled(join(executor, attempt)).await else {
        return Ok(());
    };
    let (link, mut incoming, period) = joined?;
    tracing::info!("joined a coordinator");
    let _ready = executor.options.ready_file.as_deref().map(ReadyFile::create).transpose()?;

    let mut heartbeats = tokio::time::interval(period);
    heartbeats.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut running: Option<RunningAssignment> = None;
    let mut is_draining = false;
    loop {
        tokio::select! {
            message = incoming.message() => match message?.map(|message| message.content) {
                Some(Some(ToWorker::Assignment(assignment))) => running = Some(RunningAssignment::start(executor, &link, assignment)),
                Some(Some(ToWorker::Revoked(ticket))) => drop(running.take_if(|running| !running.revoke(ticket))),
                Some(_) => {}
                None => return Ok(()),
            },
            _ = heartbeats.tick() => {
                let (keys, cache_bytes) = executor.keys.contents();
                let progress = running.as_ref().map_or(0.0, RunningAssignment::progress);
                link.send(FromWorker::Heartbeat(api::Heartbeat {
                    progress,
                    gates_per_second: executor.gates_speed.gates_per_second(),
                    batch_gates_per_second: executor.batch_speed.gates_per_second(),
                    keys,
                    cache_bytes,
                }));
            }
            () = executor.draining.cancelled(), if !is_draining => {
                link.send(FromWorker::Drain(api::Drain {}));
                is_draining = true;
            }
        }
    }
}

/// Opens a session. Returns the link, the coordinator's messages, and the period of heartbeats.
async fn join(
    executor: &Executor,
    attempt: usize,
) -> Result<(Link, Streaming<api::AttendResponse>, Duration)> {
    let options = &executor.options;
    let (sender, outgoing) = mpsc::unbounded_channel();
    let mut link = Link {
        client: WorkerServiceClient::new(options.coordinators.connect(attempt).await?),
        sender,
    };
    let backend = &executor.backend;
    let threads = options.threads.get();
    link.send(FromWorker::Hello(api::Hello {
        version: env!("CARGO_PKG_VERSION").to_owned(),
        name: options.name.clone(),
        backend: backend.to_string(),
        arithmetic: backend.arithmetic().to_owned(),
        threads: threads as u32,
        width: backend.width(threads) as u32,
        gates_per_second: backend.guessed_speed(threads),
        batch_arithmetic: if executor.runs_batch { veilhash_batch::ARITHMETIC } else { "" }
            .to_owned(),
        batch_gates_per_second: BackendChoice::cpu().guessed_speed(threads),
    }));
    let mut incoming =
        link.client.attend(UnboundedReceiverStream::new(outgoing)).await?.into_inner();
    let Some(api::AttendResponse { content: Some(ToWorker::Welcome(welcome)) }) =
        incoming.message().await?
    else {
        bail!("the coordinator sent no welcome");
    };
    Ok((link, incoming, Duration::from_millis(welcome.heartbeat_milliseconds.max(1).into())))
}

/// An empty file that exists until this is dropped.
struct ReadyFile<'a>(&'a Path);

impl<'a> ReadyFile<'a> {
    fn create(path: &'a Path) -> Result<Self> {
        std::fs::write(path, "").with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self(path))
    }
}

impl Drop for ReadyFile<'_> {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(self.0);
    }
}
