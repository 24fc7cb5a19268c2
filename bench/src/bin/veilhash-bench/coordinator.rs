//! Measures what a real coordinator spends on a shared round. Its workers are played here: they
//! move every byte and compute nothing, so a round takes milliseconds and there can be 80 of them.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use futures::stream;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio_stream::wrappers::UnboundedReceiverStream;
use veilhash_bench::simulation::Coordinator;
use veilhash_circuit::{Circuit, Shard};
use veilhash_gates::BackendChoice;
use veilhash_keys::{Parameters, Wires};
use veilhash_proto::worker as api;
use veilhash_proto::worker::attend_request::Content as FromWorker;
use veilhash_proto::worker::attend_response::Content as ToWorker;
use veilhash_proto::worker::worker_service_client::WorkerServiceClient;
use veilhash_runtime::{Authorized, CHUNK_BYTES, Coordinators};
use veilhash_scheduler::StageCost;

use crate::case::Case;
use crate::service::Deployment;

/// The stages that are measured. Each is a whole round, and follows a round that was shared too.
const ROUNDS: Range<usize> = 3..23;

/// How many jobs are measured on each pool.
const JOBS: usize = 5;

/// What the played workers share.
struct Shared {
    /// The coordinator's release.
    version: String,
    circuit: Circuit,
    wires: Wires,
    /// The latest job's id, and the furthest stage that has been assigned of it.
    reached: watch::Sender<(String, usize)>,
    /// For each task of shards, the seconds from its assignment to its first input.
    waits: Mutex<Vec<f64>>,
}

/// Fits the costs to a round that is shared by two workers, and one that has a worker for each shard.
pub async fn costs(case: &Case) -> Result<Coordinator> {
    let service = Deployment::start(case).await?;
    let shared = Arc::new(Shared {
        version: service.client.status().await?.version,
        circuit: Circuit::new(&case.sample.job.request)?,
        wires: Wires::new(&Parameters::FAST),
        reached: watch::Sender::default(),
        waits: Mutex::default(),
    });
    let round = StageCost::of(&shared.circuit, shared.wires.byte_length(1))[ROUNDS.start];
    let mut workers = JoinSet::new();
    let mut seconds_with = async |count: usize| {
        while workers.len() < count {
            let address = service.coordinator.worker_address.clone();
            workers.spawn(play_worker(Arc::clone(&shared), address, workers.len()));
        }
        tokio::select! {
            seconds = mean_round_seconds(&service, case, &shared, count) => seconds,
            Some(outcome) = workers.join_next() => bail!("a played worker left: {outcome:?}"),
        }
    };
    let with_two = seconds_with(2).await?;
    let waits = std::mem::take(&mut *shared.waits.lock().expect("no worker panics"));
    let with_all = seconds_with(round.shards).await?;
    let task = ((with_all - with_two) / (round.shards - 2) as f64).max(0.0);
    Ok(Coordinator {
        byte: (with_two - 2.0 * task) / round.bytes as f64,
        task,
        opening: waits.iter().sum::<f64>() / waits.len() as f64,
    })
}

async fn mean_round_seconds(
    service: &Deployment,
    case: &Case,
    shared: &Shared,
    workers: usize,
) -> Result<f64> {
    // The first job has the workers join and load the key.
    round_seconds(service, case, shared).await?;
    shared.waits.lock().expect("no worker panics").clear();
    let mut seconds = 0.0;
    for _ in 0..JOBS {
        seconds += round_seconds(service, case, shared).await?;
    }
    let tasks = shared.waits.lock().expect("no worker panics").len();
    ensure!(tasks >= JOBS * ROUNDS.len() * workers, "{workers} workers did not share every round");
    Ok(seconds / JOBS as f64)
}

/// The coordinator's processor time for a round of one job.
async fn round_seconds(service: &Deployment, case: &Case, shared: &Shared) -> Result<f64> {
    let job = service.client.submit(case.hash(service.key)).await?.id;
    let mut reached = shared.reached.subscribe();
    let mut seconds_at = async |wanted: usize| {
        let stage = reached.wait_for(|(id, stage)| *id == job && *stage >= wanted).await?.1;
        anyhow::Ok((stage, service.coordinator.process.processor_seconds()))
    };
    let (first, before) = seconds_at(ROUNDS.start).await?;
    let (last, after) = seconds_at(ROUNDS.end).await?;
    service.client.cancel(&job).await?;
    Ok((after - before) / (last - first) as f64)
}

/// Answers each task before the end of [`ROUNDS`] with zeros.
async fn play_worker(shared: Arc<Shared>, address: String, number: usize) -> Result<()> {
    let mut client =
        WorkerServiceClient::new(Coordinators::new(&address, None, None)?.connect(0).await?);
    let (sender, outgoing) = mpsc::unbounded_channel();
    // If the session has ended, its orders end too.
    let say = |content| _ = sender.send(api::AttendRequest { content: Some(content) });
    let backend = BackendChoice::cpu();
    say(FromWorker::Hello(api::Hello {
        version: shared.version.clone(),
        name: number.to_string(),
        arithmetic: backend.arithmetic().to_owned(),
        width: backend.width(1) as u32,
        gates_per_second: backend.guessed_speed(1),
        ..Default::default()
    }));
    let mut orders = client.attend(UnboundedReceiverStream::new(outgoing)).await?.into_inner();
    while let Some(order) = orders.message().await? {
        let Some(ToWorker::Assignment(api::Assignment { key, mut tasks, .. })) = order.content
        else {
            continue;
        };
        say(FromWorker::Heartbeat(api::Heartbeat { keys: vec![key], ..Default::default() }));
        let task = tasks.remove(0);
        let stages = task.stages.unwrap_or_default();
        let place = (task.job_id.clone(), stages.start as usize);
        shared.reached.send_modify(|reached| *reached = place.max(reached.clone()));
        if stages.end as usize <= ROUNDS.end {
            answer(&shared, &mut client, task).await?;
        }
    }
    Ok(())
}

async fn answer(
    shared: &Shared,
    client: &mut WorkerServiceClient<Authorized>,
    api::Task { ticket, stages, shards, .. }: api::Task,
) -> Result<()> {
    static ZEROS: [u8; CHUNK_BYTES] = [0; _];
    let mut assigned = shards.map(|_| Instant::now());
    let request = api::FetchInputRequest { ticket: ticket.clone() };
    let mut input = client.fetch_input(request).await?.into_inner();
    while let Some(message) = input.message().await? {
        if let Some(assigned) = assigned.take_if(|_| !message.wires.is_empty()) {
            shared.waits.lock().expect("no worker panics").push(assigned.elapsed().as_secs_f64());
        }
    }

    let stages = stages.unwrap_or_default();
    let count = shards.map_or(shared.circuit.state_len(stages.end as usize), |range| {
        let all = shared.circuit.stages()[stages.start as usize].shards();
        all[range.start as usize..range.end as usize].iter().map(Shard::output_count).sum()
    });
    let length = shared.wires.byte_length(count);
    let chunks = (0..length).step_by(CHUNK_BYTES).map(move |start| api::ReturnOutputRequest {
        wires: ZEROS[..CHUNK_BYTES.min(length - start)].into(),
        ..Default::default()
    });
    let first = api::ReturnOutputRequest { ticket, ..Default::default() };
    client.return_output(stream::iter([first].into_iter().chain(chunks))).await?;
    Ok(())
}
