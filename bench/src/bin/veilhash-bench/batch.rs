//! Times the batch engine through the command and gRPC, beside gates under the same key.

use anyhow::{Result, ensure};
use sha3::{Digest, Keccak256};
use veilhash_batch::BatchEvaluator;
use veilhash_bench::BLOCK;
use veilhash_circuit::{Algorithm, Request};
use veilhash_keys::{Catalogue, GroupPlan, Parameters, Plaintext};
use veilhash_tests::{Cluster, Coordinator, Process};

use crate::measure::{heading, megabytes, thread_counts, timed};

/// The rows of a full group.
pub const GROUP: usize = 256;

/// The length of two words, such as a value and its salt.
const TWO_WORDS: usize = 64;

/// A coordinator, and the command that talks to it.
pub struct Service {
    pub coordinator: Coordinator,
    pub cluster: Cluster,
    keygen_seconds: f64,
}

/// One message and one group, on one thread and on all.
pub async fn table() -> Result<()> {
    let service = Service::start().await?;
    let file = std::fs::read(service.cluster.path("home/key/batch.key"))?;
    let (loaded, load_seconds) = timed(|| BatchEvaluator::load(&file, Catalogue::SECURE));
    let (file_bytes, loaded_bytes) = (file.len(), loaded?.size());
    drop(file);

    let [one, all] = thread_counts();
    let on_all = format!("{all} threads");
    heading(
        "Keccak-256 on both engines",
        &["Engine", "Rows", "1 thread", "A row", "Beside gates", &on_all, "Gain"],
    );
    let cases = [(1, BLOCK.len()), (GROUP, TWO_WORDS), (GROUP, BLOCK.len())];
    let on = |threads| -> Result<(Vec<f64>, Process)> {
        let worker = service.warm_workers(1, threads)?.remove(0);
        let seconds = cases.iter().map(|&(rows, length)| service.hash("batch", rows, length));
        Ok((seconds.collect::<Result<_>>()?, worker))
    };
    let (alone, worker) = on(one)?;
    let gates = service.gates_seconds()?;
    drop(worker);
    let (together, worker) = on(all)?;
    println!("| gates | 1 × {} B | {gates:.1} s | {gates:.1} s | 1× | | |", BLOCK.len());
    for ((rows, length), (alone, together)) in cases.iter().zip(alone.iter().zip(together)) {
        let each = alone / *rows as f64;
        let (ratio, gain) = (gates / each, alone / together);
        println!(
            "| batch | {rows} × {length} B | {alone:.1} s | {each:.3} s | {ratio:.1}× | {together:.1} s | {gain:.2}× |"
        );
    }

    heading(
        "The batch key",
        &["File", "Made in", "Loaded in", "In memory", "Worker's peak", "A digest"],
    );
    let rows = vec![Request::secret_bytes(Algorithm::Keccak256, TWO_WORDS); GROUP];
    println!(
        "| {} | {:.1} s | {load_seconds:.1} s | {} | {} | {} B |",
        megabytes(file_bytes),
        service.keygen_seconds,
        megabytes(loaded_bytes),
        megabytes(worker.peak_memory()),
        GroupPlan::new(&rows, &Parameters::FAST)?.result_bytes() / GROUP as u64
    );
    Ok(())
}

/// Ten groups, on one worker and on two.
pub async fn workers_table() -> Result<()> {
    let service = Service::start().await?;
    heading(
        "2,560 rows on one-thread workers",
        &["Workers", "Time", "A row", "Gain", "A worker's peak"],
    );
    let mut alone = None;
    for count in [1, 2] {
        let workers = service.warm_workers(count, 1)?;
        let seconds = service.hash("batch", 10 * GROUP, TWO_WORDS)?;
        let gain = *alone.get_or_insert(seconds) / seconds;
        let peak = megabytes(workers.iter().map(Process::peak_memory).max().unwrap_or(0));
        let each = seconds / (10 * GROUP) as f64;
        println!("| {count} | {seconds:.0} s | {each:.3} s | {gain:.2}× | {peak} |");
    }
    Ok(())
}

/// An airdrop's tree, beside the time of its bootstraps on gates.
pub async fn merkle_table() -> Result<()> {
    let service = Service::start().await?;
    let _worker = service.warm_workers(1, 1)?;
    let rows = (1..=GROUP).map(|row| format!("0x{row:040x},{row}000000000000000000\n"));
    let file = format!("owner,amount\n{}", rows.collect::<String>());
    std::fs::write(service.cluster.path("airdrop.csv"), file)?;
    let tree = "--rows airdrop.csv --abi address=owner uint256=amount";
    let bootstraps = |arguments: &str| -> Result<f64> {
        let plan = service.run(&format!("plan --json --engine gates {arguments}"))?.0;
        Ok(serde_json::from_value(
            serde_json::from_str::<serde_json::Value>(&plan)?["bootstraps"].take(),
        )?)
    };
    let gates = service.gates_seconds()? * bootstraps(&format!("--merkle {tree}"))?
        / bootstraps("--lines rows")?;
    let (root, seconds) = service.run(&format!("merkle --engine batch {tree}"))?;
    ensure!(root.starts_with("0x"), "the command printed {root:?}");

    heading("A Merkle root of 256 leaves, one thread", &["Batch engine", "Gates, scaled", "Share"]);
    println!("| {seconds:.0} s | {gates:.0} s | {:.2}% |", 100.0 * seconds / gates);
    Ok(())
}

impl Service {
    /// A coordinator that has no key yet.
    pub async fn empty() -> Result<Self> {
        let mut cluster = Cluster::new(std::env::current_exe()?);
        let coordinator = cluster.coordinator().await;
        cluster.set("VEILHASH_SERVER", &coordinator.address);
        Ok(Self { coordinator, cluster, keygen_seconds: 0.0 })
    }

    /// A coordinator that has the command's key and its batch key.
    async fn start() -> Result<Self> {
        let mut service = Self::empty().await?;
        service.run("keygen")?;
        service.keygen_seconds = service.run("keygen --batch")?.1;
        service.run("key upload")?;
        Ok(service)
    }

    pub fn worker(&self, threads: usize) -> Process {
        let coordinator = format!("--coordinator={}", self.coordinator.worker_address);
        self.cluster.worker_with(&[&coordinator, "--backend=cpu", &format!("--threads={threads}")])
    }

    /// Starts one or two workers, and has them load the batch key. A checked job takes both.
    fn warm_workers(&self, count: usize, threads: usize) -> Result<Vec<Process>> {
        let workers = (0..count).map(|_| self.worker(threads)).collect();
        self.run(&format!(
            "hash warm --engine batch {}",
            if count > 1 { "--checked" } else { "" }
        ))?;
        Ok(workers)
    }

    /// The seconds of one block on gates, once the worker has the evaluation key.
    fn gates_seconds(&self) -> Result<f64> {
        self.run("hash 0x --engine gates")?;
        self.hash("gates", 1, BLOCK.len())
    }

    /// The seconds that the command takes for so many rows, all different, whose digests are checked.
    fn hash(&self, engine: &str, rows: usize, length: usize) -> Result<f64> {
        let message =
            |row: usize| [&row.to_le_bytes(), &BLOCK[size_of::<usize>()..length]].concat();
        let lines = |value: &dyn Fn(usize) -> Vec<u8>| -> String {
            (0..rows).map(|row| format!("{}\n", Plaintext::Bytes(value(row)))).collect()
        };
        std::fs::write(self.cluster.path("rows"), lines(&message))?;
        let (printed, seconds) = self.run(&format!("hash --lines rows --engine {engine}"))?;
        let digests = lines(&|row| Keccak256::digest(message(row)).to_vec());
        ensure!(printed == digests, "the digests on {engine} are wrong");
        Ok(seconds)
    }

    /// What the command prints, and the seconds from its start to its exit.
    pub fn run(&self, arguments: &str) -> Result<(String, f64)> {
        let mut command = self.cluster.command("veilhash");
        let (output, seconds) = timed(|| command.args(arguments.split_whitespace()).output());
        let output = output?;
        ensure!(
            output.status.success(),
            "{arguments}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok((String::from_utf8(output.stdout)?, seconds))
    }
}
