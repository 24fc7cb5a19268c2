//! What the tables share: keys, timing and printing.

use std::sync::LazyLock;
use std::time::Instant;

use anyhow::Result;
use tfhe::{ClientKey, CompressedServerKey, ConfigBuilder};
use veilhash_circuit::{Algorithm, Circuit, Request};
use veilhash_gates::{BackendChoice, Evaluator, Parts, Progress, Run};
use veilhash_keys::{Catalogue, JobDescription, Parameters, ResultFormat, SecretKey};

/// A native key, and its evaluation key's file.
pub type KeyPair = (SecretKey, Vec<u8>);

pub static FAST: LazyLock<KeyPair> = LazyLock::new(|| SecretKey::generate(&Parameters::FAST));
pub static COMPACT: LazyLock<KeyPair> = LazyLock::new(|| SecretKey::generate(&Parameters::COMPACT));
pub static SHARED: LazyLock<KeyPair> = LazyLock::new(|| SecretKey::generate(&Parameters::SHARED));

/// The `tfhe` crate's keys in its default configuration.
pub static TFHE_RS: LazyLock<(ClientKey, CompressedServerKey)> = LazyLock::new(|| {
    let client = ClientKey::generate(ConfigBuilder::default());
    let server = CompressedServerKey::new(&client);
    (client, server)
});

/// A job with one encrypted part.
pub struct Sample {
    pub job: JobDescription,
    pub circuit: Circuit,
    pub parts: Parts,
}

impl Sample {
    pub fn new(request: Request, part: Vec<u8>) -> Result<Self> {
        Ok(Self {
            circuit: Circuit::new(&request)?,
            job: JobDescription::new(request, ResultFormat::Uint, &[]),
            parts: Parts::from([(0, part)]),
        })
    }

    pub fn native(algorithm: Algorithm, message: &[u8], key: &SecretKey) -> Result<Self> {
        Self::new(Request::secret_bytes(algorithm, message.len()), key.encrypt(message))
    }

    /// A run that has not started, and has no stages yet.
    pub fn run(&self) -> Run<'_> {
        Run {
            job: &self.job,
            circuit: &self.circuit,
            parts: &self.parts,
            stages: 0..0,
            state: Vec::new(),
        }
    }
}

/// The seconds that one stage of some runs takes.
pub fn stage_seconds(key: &Evaluator, runs: &mut [Run<'_>], stage: usize) -> Result<f64> {
    runs.iter_mut().for_each(|run| run.stages = stage..stage + 1);
    let (outcome, seconds) = timed(|| key.advance(runs, &Progress::default()));
    Ok(outcome.map(|()| seconds)?)
}

/// The seconds that one thread takes for a gate of a Keccak round.
pub fn gate_seconds(key: &Evaluator, sample: &Sample) -> Result<f64> {
    let mut runs = [sample.run()];
    stage_seconds(key, &mut runs, 0)?;
    Ok(on_threads(1, || stage_seconds(key, &mut runs, 1))?
        / sample.circuit.stages()[1].bootstraps() as f64)
}

pub fn load(file: &[u8]) -> Result<Evaluator> {
    Ok(Evaluator::load(file, Catalogue::SECURE, &BackendChoice::cpu())?)
}

/// The thread counts to measure at: one, and all that the machine has.
pub fn thread_counts() -> [usize; 2] {
    [1, rayon::current_num_threads()]
}

pub fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build()
        .expect("threads can be started")
        .install(work)
}

pub fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    (work(), start.elapsed().as_secs_f64())
}

pub fn heading(title: &str, columns: &[&str]) {
    println!("\n### {title}\n\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

pub fn megabytes(bytes: impl TryInto<u64>) -> String {
    format!("{:.0} MB", bytes.try_into().unwrap_or(u64::MAX) as f64 / 1e6)
}
