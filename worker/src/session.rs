//! One stay in a coordinator's pool.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::sync::mpsc;
use tokio::time::MissedTickBehavior;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Streaming;
use veilhash_proto::worker as api;
use veilhash_proto::worker::attend_request::Content as FromWorker;
use veilhash_proto::worker::attend_response::Content as ToWorker;
use veilhash_proto::worker::worker_service_client::WorkerServiceClient;
use veilhash_runtime::Authorized;

use crate::assignment::Running;
use crate::worker::Station;

/// The way back to the coordinator.
#[derive(Clone)]
pub(crate) struct Link {
    pub client: WorkerServiceClient<Authorized>,
    said: mpsc::UnboundedSender<api::AttendRequest>,
}

impl Link {
    pub fn say(&self, content: FromWorker) {
        let _ = self.said.send(api::AttendRequest { content: Some(content) });
    }
}

/// Joins a coordinator's pool, and works until the coordinator ends the call.
pub(crate) async fn attend(station: &Arc<Station>, turn: usize) -> Result<()> {
    let Some(joined) = station.draining.run_until_cancelled(join(station, turn)).await else {
        return Ok(());
    };
    let (link, mut told, period) = joined?;
    tracing::info!("joined a coordinator");
    let _ready = station.options.ready_file.as_deref().map(ReadyFile::create).transpose()?;

    let mut heartbeats = tokio::time::interval(period);
    heartbeats.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut running, mut is_draining): (Option<Running>, bool) = (None, false);
    loop {
        tokio::select! {
            message = told.message() => match message?.map(|message| message.content) {
                Some(Some(ToWorker::Assignment(assignment))) => running = Some(Running::start(station, &link, assignment)),
                Some(Some(ToWorker::Revoked(ticket))) => drop(running.take_if(|running| !running.revoke(ticket))),
                Some(_) => {}
                None => return Ok(()),
            },
            _ = heartbeats.tick() => {
                let (keys, cache_bytes) = station.caches.keys.contents();
                let progress = running.as_ref().map_or(0.0, Running::progress);
                link.say(FromWorker::Heartbeat(api::Heartbeat { progress, gates_per_second: station.gates_per_second(), keys, cache_bytes }));
            }
            () = station.draining.cancelled(), if !is_draining => {
                link.say(FromWorker::Drain(api::Drain {}));
                is_draining = true;
            }
        }
    }
}

/// Gives the link, the coordinator's messages, and the period of heartbeats.
async fn join(
    station: &Station,
    turn: usize,
) -> Result<(Link, Streaming<api::AttendResponse>, Duration)> {
    let options = &station.options;
    let (said, outgoing) = mpsc::unbounded_channel();
    let mut link =
        Link { client: WorkerServiceClient::new(options.coordinators.connect(turn).await?), said };
    let (backend, threads) = (&station.backend, options.threads.get());
    link.say(FromWorker::Hello(api::Hello {
        version: env!("CARGO_PKG_VERSION").to_owned(),
        name: options.name.clone(),
        backend: backend.to_string(),
        arithmetic: backend.arithmetic().to_owned(),
        threads: threads as u32,
        width: backend.width(threads) as u32,
        gates_per_second: backend.guessed_speed(threads),
    }));
    let mut told = link.client.attend(UnboundedReceiverStream::new(outgoing)).await?.into_inner();
    let Some(api::AttendResponse { content: Some(ToWorker::Welcome(welcome)) }) =
        told.message().await?
    else {
        bail!("the coordinator sent no welcome");
    };
    Ok((link, told, Duration::from_millis(welcome.heartbeat_milliseconds.max(1).into())))
}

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
