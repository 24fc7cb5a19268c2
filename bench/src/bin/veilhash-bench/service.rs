//! Measures one job through gRPC and real processes: its time, and a worker's memory.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use veilhash::{Client, Hash, KeyId, Part};
use veilhash_bench::BLOCK;
use veilhash_circuit::MAX_MESSAGE_BYTES;
use veilhash_tests::{Cluster, Coordinator, Process};

use crate::case::{Case, digest_of_block};
use crate::measure::{COMPACT, FAST, heading, megabytes, thread_counts, timed};

/// How long a worker's memory is watched, which is long enough for several tasks.
const WATCH: Duration = Duration::from_secs(35);

/// The rounds in one block of Keccak.
const ROUNDS: f64 = 24.0;

/// How many jobs without gates are timed.
const EMPTY_JOBS: usize = 48;

/// A coordinator that has a case's key.
pub struct Deployment {
    pub client: Client,
    pub key: KeyId,
    pub coordinator: Coordinator,
    pub cluster: Cluster,
}

impl Deployment {
    pub async fn start(case: &Case) -> Result<Self> {
        let mut cluster = Cluster::new(std::env::current_exe()?);
        cluster.set("VEILHASH_LOG_JSON", true);
        let coordinator = cluster.coordinator().await;
        let client = Client::connect(&coordinator.address).await?;
        let key = client.upload_key(case.upload.to_vec()).await?;
        Ok(Self { client, key, coordinator, cluster })
    }

    /// Runs a job without gates, so that a worker loads the key. A checked job takes two workers.
    pub async fn warm_up(&self, has_two: bool) -> Result<()> {
        self.client.hash(Hash::keccak256(self.key, []).checked(has_two)).await?;
        Ok(())
    }

    /// The seconds from submitting a case to having its result.
    pub async fn seconds(&self, case: &Case) -> Result<f64> {
        let start = Instant::now();
        let result = self.client.hash(case.hash(self.key)).await?;
        let seconds = start.elapsed().as_secs_f64();
        case.check(&result).map(|()| seconds)
    }

    /// The seconds of `veilhash hash`, from its start to its exit.
    fn command_seconds(&self, arguments: &[&str]) -> Result<f64> {
        let mut command = self.cluster.command("veilhash");
        command.args(["hash", "--file", "block"]).args(arguments);
        let (output, seconds) = timed(|| command.output());
        let printed = String::from_utf8(output?.stdout)?;
        ensure!(printed.trim() == digest_of_block().to_string(), "the command printed {printed:?}");
        Ok(seconds)
    }
}

/// Prints one job's time on one worker and on two, beside the time that they log for the engine.
pub async fn workers_table() -> Result<()> {
    heading(
        "One Keccak-256 block through gRPC, on one-thread workers, `fast` key",
        &["Workers", "Time", "Gain", "In the engine", "Over it", "Moved a round", "Coordinator"],
    );
    let case = Case::native(&FAST)?;
    let service = Deployment::start(&case).await?;
    let Deployment { cluster, coordinator, .. } = &service;
    let totals = |workers: &[Process]| {
        let engine: f64 = workers.iter().map(engine_seconds).sum();
        [engine, coordinator.metric("task_bytes_total"), coordinator.process.processor_seconds()]
    };
    let mut workers = Vec::new();
    let mut alone = None;
    for count in [1, 2] {
        workers.push(cluster.worker(coordinator));
        service.warm_up(count == 2).await?;
        let before = totals(&workers);
        let seconds = service.seconds(&case).await?;
        let after = totals(&workers);
        let [engine, moved, coordinating] = std::array::from_fn(|at| after[at] - before[at]);
        let engine = engine / f64::from(count);
        println!(
            "| {count} | {seconds:.1} s | {:.2}× | {engine:.1} s | {:.1}% | {:.1} MB | {:.1} ms a round |",
            *alone.get_or_insert(seconds) / seconds,
            100.0 * (seconds / engine - 1.0),
            moved / 1e6 / ROUNDS,
            coordinating * 1e3 / ROUNDS,
        );
    }
    Ok(())
}

/// Prints the service's own costs, which no back end can shorten, from jobs that have no gates.
pub async fn overhead_table() -> Result<()> {
    heading(
        "Jobs without gates through gRPC, `fast` key",
        &["Jobs", "Time for each", "In the engine"],
    );
    let service = Deployment::start(&Case::native(&FAST)?).await?;
    let address = &service.coordinator.worker_address;
    let worker = service.cluster.worker_with(&["--coordinator", address, "--backend=cpu"]);
    service.warm_up(false).await?;
    for (what, at_once) in [("one after another", 1), ("a full queue", EMPTY_JOBS)] {
        let before = engine_seconds(&worker);
        let start = Instant::now();
        for _ in 0..EMPTY_JOBS / at_once {
            let hashes = vec![Hash::keccak256(service.key, []); at_once];
            for job in service.client.submit_all(hashes).await? {
                service.client.result(&job.id).await?;
            }
        }
        let [all, engine] = [start.elapsed().as_secs_f64(), engine_seconds(&worker) - before]
            .map(|seconds| 1e3 * seconds / EMPTY_JOBS as f64);
        println!("| {what} | {all:.1} ms | {engine:.1} ms |");
    }
    Ok(())
}

/// Prints the command's time beside the time that its worker logs for the engine in the same run.
pub async fn command_table() -> Result<()> {
    let [_, all] = thread_counts();
    heading(
        &format!("One Keccak-256 block by the command, on {all} threads, `fast` key"),
        &["Command", "Time", "In the engine", "Over it"],
    );
    let service = Deployment::start(&Case::native(&FAST)?).await?;
    let Deployment { cluster, coordinator, .. } = &service;
    std::fs::write(cluster.path("block"), BLOCK)?;
    let address = &coordinator.worker_address;
    let worker = cluster.worker_with(&["--coordinator", address, "--backend=cpu"]);
    // The first run makes a key and uploads it, and the worker loads it.
    let first_use = cluster
        .command("veilhash")
        .args(["hash", "", "--server", &coordinator.address])
        .output()?;
    ensure!(first_use.status.success(), "the command failed");

    let before = engine_seconds(&worker);
    let seconds = service.command_seconds(&["--server", &coordinator.address])?;
    let engine = engine_seconds(&worker) - before;
    let over = 100.0 * (seconds / engine - 1.0);
    println!("| with a server | {seconds:.1} s | {engine:.1} s | {over:.1}% |");
    let seconds = service.command_seconds(&[])?;
    println!("| alone, loading the key | {seconds:.1} s | | |");
    Ok(())
}

pub async fn memory_table() -> Result<()> {
    heading("A worker's peak memory, on all threads", &["Key", "Message", "Peak"]);
    for key in [&FAST, &COMPACT] {
        let case = Case::native(key)?;
        for length in [BLOCK.len(), MAX_MESSAGE_BYTES] {
            let part = Part::encrypted(key.0.encrypt(&vec![1; length]));
            memory_row(&case, length, |key| Hash::keccak256(key, [part])).await?;
        }
    }
    let case = Case::uint256()?;
    memory_row(&case, 32, |key| case.hash(key)).await
}

async fn memory_row(case: &Case, length: usize, hash: impl FnOnce(KeyId) -> Hash) -> Result<()> {
    let service = Deployment::start(case).await?;
    let address = &service.coordinator.worker_address;
    let worker = service.cluster.worker_with(&["--coordinator", address, "--backend=cpu"]);
    if let Ok(outcome) = tokio::time::timeout(WATCH, service.client.hash(hash(service.key))).await {
        outcome?;
    }
    println!("| {} | {length} B | {} |", case.name, megabytes(worker.peak_memory()));
    Ok(())
}

/// The seconds of computing that a worker's log adds up to.
fn engine_seconds(worker: &Process) -> f64 {
    let seconds = |line: &str| {
        let event: serde_json::Value = serde_json::from_str(line).ok()?;
        event.pointer("/fields/seconds")?.as_f64()
    };
    worker.log().lines().filter_map(seconds).sum()
}
