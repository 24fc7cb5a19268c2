//! Times the batch engine under a `tfhe-rs` key through the command and gRPC, beside gates under
//! the same key.

use std::fs::{self, File};
use std::io::BufReader;

use anyhow::{Error, Result, ensure};
use sha3::{Digest, Keccak256};
use tfhe::integer::IntegerCiphertext;
use tfhe::prelude::*;
use tfhe::safe_serialization::safe_deserialize;
use tfhe::shortint::parameters::COMP_PARAM_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128 as COMPRESSION;
use tfhe::{
    ClientKey, CompressedCiphertextList, CompressedCiphertextListBuilder, CompressedServerKey,
    ConfigBuilder, FheUint256,
};
use veilhash_keys::{Parameters, tfhe_batch_key};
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
    /// `uint` or `list`, for the values and for the result.
    input: &'static str,
    format: &'static str,
}

const FULL: Job = Job { engine: "batch", rows: GROUP, words: 1, input: "uint", format: "uint" };
const LONE: Job = Job { rows: 1, ..FULL };

/// A service that has a `tfhe-rs` key and its batch key, and a folder of values under it.
struct Backend {
    service: Service,
    client: ClientKey,
}

pub async fn table() -> Result<()> {
    print("Keccak-256 under a `tfhe-rs` key, one thread", &[LONE, FULL]).await
}

pub async fn forms_table() -> Result<()> {
    let jobs =
        [Job { words: 2, ..FULL }, Job { format: "list", ..FULL }, Job { input: "list", ..FULL }];
    print("Other forms under a `tfhe-rs` key, one thread", &jobs).await
}

async fn print(title: &str, jobs: &[Job]) -> Result<()> {
    let backend = Backend::start().await?;
    let worker = backend.service.worker(1);
    // This loads both keys.
    backend.time(LONE)?;
    let columns = ["Engine", "Rows", "In", "Out", "Time", "A row", "Beside gates", "Noise"];
    heading(title, &columns);
    let mut gates = None;
    for &job in [Job { engine: "gates", ..LONE }].iter().chain(jobs) {
        let Job { engine, rows, words, input, format } = job;
        let (seconds, digests) = backend.time(job)?;
        let each = seconds / rows as f64;
        let ratio = *gates.get_or_insert(each) / each;
        let noise = backend.log2_noise(&digests);
        println!(
            "| {engine} | {rows} × {} B | {input} | {format} | {seconds:.1} s | {each:.3} s | {ratio:.1}× | {noise:.1} |",
            32 * words
        );
    }

    heading("Beside those", &["Noise of the crate's bootstrap", "Worker's peak", "Coordinator's"]);
    let [one, other] = [0, 1].map(|value| backend.encrypt(value));
    println!(
        "| {:.1} | {} | {} |",
        backend.log2_noise(&[&one ^ &other, one & other]),
        megabytes(worker.peak_memory()),
        megabytes(backend.service.coordinator.process.peak_memory())
    );
    Ok(())
}

impl Backend {
    async fn start() -> Result<Self> {
        let client = ClientKey::generate(ConfigBuilder::default().enable_compression(COMPRESSION));
        let server = CompressedServerKey::new(&client);
        tfhe::set_server_key(server.decompress());
        let backend = Self { service: Service::empty().await?, client };
        let write = |name: &str, file| fs::write(backend.service.cluster.path(name), file);
        write("server.key", serialized(&server))?;
        let secret = backend.secret();
        let secret = secret.encryption_key();
        write("batch.key", tfhe_batch_key(&Parameters::TFHE_RS, secret.as_ref(), &[], None)?)?;
        backend.service.run("key upload server.key --batch-key batch.key")?;
        for number in 0..VALUES {
            let value = backend.encrypt(number);
            write(&format!("{number}.uint"), serialized(&value))?;
            let list = CompressedCiphertextListBuilder::new().push(value).build()?;
            write(&format!("{number}.list"), serialized(&list))?;
        }
        Ok(backend)
    }

    /// The seconds of `submit` and `fetch` together, and the digests, which are checked.
    fn time(&self, job: Job) -> Result<(f64, Vec<FheUint256>)> {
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
        let digests: Vec<FheUint256> = if format == "list" {
            let list: CompressedCiphertextList =
                safe_deserialize(file, LIMIT).map_err(Error::msg)?;
            // Unpacking all of them would take the crate minutes.
            (0..VALUES)
                .map(|row| Ok(list.get(row)?.expect("it is there")))
                .collect::<Result<_>>()?
        } else {
            let next = |_| safe_deserialize(&mut file, LIMIT).map_err(Error::msg);
            (0..rows).map(next).collect::<Result<_>>()?
        };
        for (row, digest) in digests.iter().enumerate() {
            let expected = Keccak256::digest(Vec::from_iter(numbers(row).flat_map(word)));
            ensure!(uint256(&expected) == digest.decrypt(&self.client), "row {row} is wrong");
        }
        fs::remove_file(path)?;
        Ok((submitting + fetching, digests))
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
