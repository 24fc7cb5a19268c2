//! Times one block of Keccak-256 on the first GPU. Every result is checked.

use std::time::Instant;

use anyhow::{Result, ensure};
use veilhash_gates::{BackendChoice, Evaluator, Gpu, Progress};
use veilhash_keys::Catalogue;

use crate::case::Case;
use crate::measure::{COMPACT, FAST, heading};
use crate::service::Deployment;

const RUNS: usize = 5;

/// How many jobs the engine runs together, to measure a full queue.
const BATCH: usize = 8;
/// How many jobs are submitted at once through gRPC.
const QUEUE: usize = 48;

/// Prints the engine's times before the service's, so that a run which is cut short has those.
pub async fn table() -> Result<()> {
    let backend = BackendChoice::Cuda(Gpu::all(Catalogue::SECURE)?.remove(0)?);
    let columns = ["Key", "One job", "A full queue"];
    let cases = [Case::native(&FAST)?, Case::uint256()?, Case::native(&COMPACT)?];
    let print = |case: &Case, seconds: f64, rate: f64| {
        println!("| {} | {seconds:.3} s | {rate:.2} a second |", case.name);
    };

    heading(&format!("One Keccak-256 block on {backend}, in the engine"), &columns);
    for case in &cases {
        let key = case.load(&backend)?;
        compare_two_rounds(case, &key)?;
        let seconds = (0..RUNS).map(|_| case.whole_seconds(&key)).collect::<Result<_>>()?;
        print(case, median(seconds), batch_rate(case, &key)?);
    }

    heading(&format!("One Keccak-256 block on {backend}, through gRPC"), &columns);
    for case in &cases {
        let (seconds, rate) = through_grpc(case).await?;
        print(case, seconds, rate);
    }
    Ok(())
}

fn compare_two_rounds(case: &Case, on_gpu: &Evaluator) -> Result<()> {
    let state = |key: &Evaluator| {
        let mut runs = [case.sample.run()];
        runs[0].stages = 0..3;
        key.advance(&mut runs, &Progress::default()).map(|()| std::mem::take(&mut runs[0].state))
    };
    let is_same = state(on_gpu)? == state(&case.load(&BackendChoice::cpu())?)?;
    ensure!(is_same, "under {}, the GPU's bytes are not the CPU's", case.name);
    Ok(())
}

fn batch_rate(case: &Case, key: &Evaluator) -> Result<f64> {
    let sample = &case.sample;
    let progress = Progress::default();
    let start = Instant::now();
    let mut runs: Vec<_> = (0..BATCH).map(|_| sample.run()).collect();
    runs.iter_mut().for_each(|run| run.stages = 0..sample.circuit.stages().len());
    key.advance(&mut runs, &progress)?;
    let outcomes: Vec<_> = runs
        .into_iter()
        .map(|run| key.finish(run.job, run.circuit, run.state, &progress))
        .collect();
    let rate = BATCH as f64 / start.elapsed().as_secs_f64();
    outcomes.into_iter().try_for_each(|outcome| case.check(&outcome?.result))?;
    Ok(rate)
}

/// The seconds of one job, and the jobs a second of a full queue.
async fn through_grpc(case: &Case) -> Result<(f64, f64)> {
    let mut service = Deployment::start(case).await?;
    let visible = std::env::var("CUDA_VISIBLE_DEVICES").unwrap_or_else(|_| "0".to_owned());
    service.cluster.set("CUDA_VISIBLE_DEVICES", visible.split(',').next().unwrap_or_default());
    let address = &service.coordinator.worker_address;
    let _worker = service.cluster.worker_with(&["--coordinator", address, "--backend=cuda"]);
    service.warm_up(false).await?;
    let mut seconds = Vec::new();
    for _ in 0..RUNS {
        seconds.push(service.seconds(case).await?);
    }

    let start = Instant::now();
    let mut results = Vec::new();
    for job in service.client.submit_all(vec![case.hash(service.key); QUEUE]).await? {
        results.push(service.client.result(&job.id).await?);
    }
    let rate = QUEUE as f64 / start.elapsed().as_secs_f64();
    results.iter().try_for_each(|result| case.check(result))?;
    Ok((median(seconds), rate))
}

fn median(mut seconds: Vec<f64>) -> f64 {
    seconds.sort_by(f64::total_cmp);
    seconds[seconds.len() / 2]
}
