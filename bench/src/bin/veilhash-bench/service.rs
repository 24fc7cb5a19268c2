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

/// Prints each job's time beside the time that its workers log for the engine in the same run.
pub async fn table() -> Result<()> {
    heading(
        "One Keccak-256 block through gRPC, `fast` key",
        &["Through", "Time", "In the engine", "Over it", "Moved a round"],
    );
    let case = Case::native(&FAST)?;
    let service = Deployment::start(&case).await?;
    let Deployment { cluster, coordinator, .. } = &service;
    std::fs::write(cluster.path("block"), BLOCK)?;

    let mut workers = vec![cluster.worker(coordinator)];
    // The first run makes a key and uploads it, and the worker loads it.
    let first_use = cluster
        .command("veilhash")
        .args(["hash", "", "--server", &coordinator.address])
        .output()?;
    ensure!(first_use.status.success(), "the command failed");
    let totals = |workers: &[Process]| -> (f64, f64) {
        (workers.iter().map(engine_seconds).sum(), coordinator.metric("task_bytes_total"))
    };
    let mut before = totals(&workers);
    let mut row = |what: &str, seconds: f64, workers: &[Process]| {
        let now = totals(workers);
        let engine = (now.0 - before.0) / workers.len() as f64;
        let moved = now.1 - before.1;
        let over = 100.0 * (seconds / engine - 1.0);
        println!(
            "| {what} | {seconds:.1} s | {engine:.1} s | {over:.1}% | {:.1} MB |",
            moved / 24e6
        );
        before = now;
    };
    let seconds = service.command_seconds(&["--server", &coordinator.address])?;
    row("the command, a one-thread worker", seconds, &workers);
    // A job without gates shows the service's own overhead, which no back end can shorten.
    service.warm_up(false).await?;
    let start = Instant::now();
    service.warm_up(false).await?;
    let empty = start.elapsed().as_secs_f64();
    workers.push(cluster.worker(coordinator));
    service.warm_up(true).await?;
    row("the library, two one-thread workers", service.seconds(&case).await?, &workers);

    let [_, all] = thread_counts();
    let seconds = service.command_seconds(&[])?;
    println!("| the command alone, {all} threads, loading the key | {seconds:.1} s | | | |");
    println!("| the library, a job without gates | {empty:.3} s | | | |");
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
