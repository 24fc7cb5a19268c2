//! Times submissions to a coordinator that has a long queue and many watchers.

use std::time::Instant;

use anyhow::Result;
use veilhash::{Client, Hash, Part, Value};
use veilhash_tests::Cluster;

use crate::measure::{FAST, heading, megabytes};

const QUEUED: usize = 10_000;
const WATCHERS: usize = 100;
const TIMED: u128 = 500;

pub async fn table() -> Result<()> {
    let title = format!(
        "Submitting with {QUEUED} jobs queued, {WATCHERS} clients watching and a worker busy"
    );
    heading(&title, &["Jobs", "Median", "99th percentile", "Coordinator's peak"]);
    let cluster = Cluster::new(std::env::current_exe()?);
    let coordinator = cluster.coordinator().await;
    let client = Client::connect(&coordinator.address).await?;
    let key = client.upload_key(FAST.1.clone()).await?;
    let secret = Part::secret(Value::uint256(1), &FAST.0);
    let hash =
        |public: u128| Hash::keccak256(key, [secret.clone(), Part::public(Value::uint256(public))]);

    let mut queued = Vec::new();
    while queued.len() < QUEUED {
        queued.extend(client.submit_all(vec![hash(0); 1000]).await?);
    }
    let _worker = cluster.worker(&coordinator);
    let mut watchers = tokio::task::JoinSet::new();
    for job in queued.into_iter().take(WATCHERS) {
        let watcher = Client::connect(&coordinator.address).await?;
        watchers.spawn(async move { watcher.watch(&job.id, |_| {}).await });
    }

    // A circuit has its public parts built in, so a new value there is compiled afresh.
    for (what, step) in [("Of one shape", 0), ("Each with new public bytes", 1)] {
        let mut milliseconds = Vec::new();
        for index in 1..=TIMED {
            let start = Instant::now();
            client.submit(hash(step * index)).await?;
            milliseconds.push(1e3 * start.elapsed().as_secs_f64());
        }
        milliseconds.sort_by(f64::total_cmp);
        let percentile = |share: usize| milliseconds[milliseconds.len() * share / 100];
        println!(
            "| {what} | {:.1} ms | {:.1} ms | {} |",
            percentile(50),
            percentile(99),
            megabytes(coordinator.process.peak_memory())
        );
    }
    Ok(())
}
