//! Times the batch engine under a `tfhe-rs` key through the command and gRPC, beside gates under
//! the same key.

use std::fs::{self, File};
use std::io::BufReader;

use anyhow::{Error, Result, ensure};
use sha3::{Digest, Keccak256};
use tfhe::integer::IntegerCiphertext;
use tfhe::prelude::*;
use tfhe::safe_serialization::safe_deserialize;
use tfhe::{
    ClientKey, CompactCiphertextList, CompactPublicKey, CompressedCiphertextList,
    CompressedCiphertextListBuilder, CompressedServerKey, FheUint256,
};
use veilhash_tests::serialized;

use crate::batch::{GROUP, Service};
use crate::case::uint256;
use crate::measure::{heading, megabytes};

/// How many different values the rows take turns with. Each row's are sent and read anew.
const VALUES: usize = 7;

const LIMIT: u64 = 1 << 30;

/// A job of rows.
#[derive(Clone, Copy)]
struct Job {
    engine: &'static str,
    rows: usize,
    /// The `FheUint256` values in a row.
    words: usize,
    /// `plain`, `compact` or `compressed`.
    input: &'static str,
    /// `uint` or `list`.
    format: &'static str,
}

const FULL: Job = Job { engine: "batch", rows: GROUP, words: 1, input: "plain", format: "uint" };
const LONE: Job = Job { rows: 1, ..FULL };

/// A service that has a `tfhe-rs` key and its batch key, and a folder of values under it.
struct Backend {
    service: Service,
    client: ClientKey,
}

/// The seconds of `submit`, and of `fetch`, which waits for the job.
struct Times {
    submitting: f64,
    fetching: f64,
}

pub async fn table() -> Result<()> {
    let jobs = [Job { engine: "gates", ..LONE }, LONE, FULL, Job { input: "compact", ..FULL }];
    print("Keccak-256 under a `tfhe-rs` key, one thread", &jobs).await
}

pub async fn forms_table() -> Result<()> {
    let lone = |input| Job { input, ..LONE };
    let jobs =
        [LONE, lone("compact"), lone("compressed"), Job { words: 2, format: "list", ..FULL }];
    print("Other forms under a `tfhe-rs` key, one thread", &jobs).await
}

async fn print(title: &str, jobs: &[Job]) -> Result<()> {
    let backend = Backend::start().await?;
    let worker = backend.service.worker(1);
    // This loads both keys.
    backend.time(LONE)?;
    let columns =
        ["Engine", "Rows", "In", "Out", "Time", "Submitting", "A row", "Beside the first", "Noise"];
    heading(title, &columns);
    let mut first = None;
    for &job in jobs {
        let Job { engine, rows, words, input, format } = job;
        let (Times { submitting, fetching }, digests) = backend.time(job)?;
        let seconds = submitting + fetching;
        let each = seconds / rows as f64;
        let ratio = *first.get_or_insert(each) / each;
        let noise = backend.log2_noise(&digests);
        println!(
            "| {engine} | {rows} × {} B | {input} | {format} | {seconds:.1} s | {submitting:.1} s | {each:.3} s | {ratio:.1}× | {noise:.1} |",
            32 * words
        );
    }

    heading("Beside those", &["Noise of the crate's bootstrap", "Worker's peak", "Coordinator's"]);
    let [one, other] = [0, 1].map(|value| backend.encrypt(value));
    println!(
        "| {:.1} | {} | {} |",
        backend.log2_noise(&[&one ^ &other]),
        megabytes(worker.peak_memory()),
        megabytes(backend.service.coordinator.process.peak_memory())
    );
    Ok(())
}

impl Backend {
    async fn start() -> Result<Self> {
        let service = Service::empty().await?;
        service.run("keygen --parameters tfhe-rs --batch")?;
        service.run("key upload")?;
        let open = |name: &str| File::open(service.cluster.path("home/key").join(name));
        let client = safe_deserialize(open("client.key")?, LIMIT).map_err(Error::msg)?;
        let server: CompressedServerKey =
            safe_deserialize(BufReader::new(open("server.key")?), LIMIT).map_err(Error::msg)?;
        tfhe::set_server_key(server.decompress());

        let backend = Self { service, client };
        let public_key = CompactPublicKey::new(&backend.client);
        let write = |name: &str, file| fs::write(backend.service.cluster.path(name), file);
        for number in 0..VALUES {
            let value = backend.encrypt(number);
            write(&format!("{number}.plain"), serialized(&value))?;
            let list = CompressedCiphertextListBuilder::new().push(value).build()?;
            write(&format!("{number}.compressed"), serialized(&list))?;
            let mut list = CompactCiphertextList::builder(&public_key);
            let list = list.push(uint256(&word(number))).build_packed();
            write(&format!("{number}.compact"), serialized(&list))?;
        }
        Ok(backend)
    }

    /// Runs a job. Gives its times and its digests, which are checked.
    fn time(&self, job: Job) -> Result<(Times, Vec<FheUint256>)> {
        let Job { engine, rows, words, input, format } = job;
        let numbers = |row: usize| (row..row + words).map(|number| number % VALUES);
        let line = |row| Vec::from_iter(numbers(row).map(|at| format!("@{at}.{input}"))).join(",");
        let header = ["a", "b"][..words].join(",");
        let lines = Vec::from_iter([header].into_iter().chain((0..rows).map(line)));
        fs::write(self.service.cluster.path("rows.csv"), lines.join("\n"))?;
        let parts = ["uint256=a", "uint256=b"][..words].join(" ");
        let (id, submitting) = self.service.run(&format!(
            "submit --engine {engine} --format {format} --rows rows.csv --packed {parts}"
        ))?;
        let (_, fetching) = self.service.run(&format!("fetch {id} -o result"))?;

        let path = self.service.cluster.path("result");
        let mut file = BufReader::new(File::open(&path)?);
        // Unpacking all values of a list would take the crate minutes.
        let checked = if format == "list" { vec![0, rows - 1] } else { Vec::from_iter(0..rows) };
        let digests: Vec<FheUint256> = if format == "list" {
            let list: CompressedCiphertextList =
                safe_deserialize(file, LIMIT).map_err(Error::msg)?;
            let unpack = |&row: &usize| Ok(list.get(row)?.expect("it is there"));
            checked.iter().map(unpack).collect::<Result<_>>()?
        } else {
            let next = |_| safe_deserialize(&mut file, LIMIT).map_err(Error::msg);
            (0..rows).map(next).collect::<Result<_>>()?
        };
        for (row, digest) in checked.into_iter().zip(&digests) {
            let expected = Keccak256::digest(Vec::from_iter(numbers(row).flat_map(word)));
            ensure!(uint256(&expected) == digest.decrypt(&self.client), "row {row} is wrong");
        }
        fs::remove_file(path)?;
        Ok((Times { submitting, fetching }, digests))
    }

    fn encrypt(&self, number: usize) -> FheUint256 {
        FheUint256::encrypt(uint256(&word(number)), &self.client)
    }

    /// The logarithm of the root mean square of the blocks' errors, on the torus.
    fn log2_noise(&self, values: &[FheUint256]) -> f64 {
        let secret = self.secret();
        let mut squares = Vec::new();
        for value in values {
            for block in value.clone().into_raw_parts().0.blocks() {
                // A block's top five bits hold its number.
                let error = (secret.decrypt_no_decode(block).0 << 5).cast_signed() >> 5;
                squares.push((error as f64 / 2f64.powi(64)).powi(2));
            }
        }
        (squares.iter().sum::<f64>() / squares.len() as f64).log2() / 2.0
    }

    fn secret(&self) -> tfhe::shortint::ClientKey {
        self.client.clone().into_raw_parts().0.into_raw_parts()
    }
}

fn word(number: usize) -> [u8; 32] {
    Keccak256::digest(number.to_le_bytes()).into()
}
