//! Tests the engine at the shipped parameters.

mod cuda;
mod expansion;
mod files;
mod gates;
mod noise;
mod tfhe_rs;

use std::sync::LazyLock;

use veilhash_circuit::{Algorithm, Circuit, Request, Torus};
use veilhash_keys::*;

use crate::{BackendChoice, Error, Evaluator, Gpu, Parts, Progress, Run};

/// A native key, with its secrets laid open and its evaluation key loaded on the CPU.
struct Fixture {
    secret: SecretKey,
    /// The secret that wires are under.
    wire_key: Vec<u64>,
    /// Each slot's secret after a keyswitch.
    lwe_keys: Vec<Vec<u64>>,
    file: Vec<u8>,
    evaluator: Evaluator,
}

static FAST: LazyLock<Fixture> = LazyLock::new(|| Fixture::new(&Parameters::FAST));
static COMPACT: LazyLock<Fixture> = LazyLock::new(|| Fixture::new(&Parameters::COMPACT));
static SHARED: LazyLock<Fixture> = LazyLock::new(|| Fixture::new(&Parameters::SHARED));

impl Fixture {
    fn new(parameters: &'static Parameters) -> Self {
        let (secret, file) = SecretKey::generate(parameters);
        let evaluator = Evaluator::load(&file, Catalogue::SECURE, &BackendChoice::cpu()).unwrap();
        let (_, _, wire_key, lwe_keys): (String, KeyId, _, _) =
            bincode::deserialize(&secret.to_file()[16..]).unwrap();
        Self { secret, wire_key, lwe_keys, file, evaluator }
    }

    /// What a wire holds, with its noise.
    fn phase(&self, wire: &[u32]) -> Torus {
        phase(wire, &self.wire_key)
    }

    /// The bits of at most 135 bytes, at scale 1/2.
    fn parities(&self, bytes: &[u8]) -> Vec<Wire> {
        first_stage(
            &self.evaluator,
            Request::secret_bytes(Algorithm::Keccak256, bytes.len()),
            self.secret.encrypt(bytes),
        )
    }
}

/// A one-part message as it enters the hash.
fn first_stage(evaluator: &Evaluator, request: Request, part: Vec<u8>) -> Vec<Wire> {
    let circuit = Circuit::new(&request).unwrap();
    let parts = Parts::from([(0, part)]);
    let job = JobDescription::new(request, ResultFormat::Uint, &[]);
    let mut runs =
        [Run { job: &job, circuit: &circuit, parts: &parts, stages: 0..1, state: Vec::new() }];
    evaluator.advance(&mut runs, &Progress::default()).unwrap();
    std::mem::take(&mut runs[0].state)
}

/// What a wire under `key` holds, with its noise.
fn phase(wire: &[u32], key: &[u64]) -> Torus {
    let masked = wire.iter().zip(key).map(|(&word, &bit)| bit as i32 * Torus(word));
    masked.fold(Torus(wire[key.len()]), |phase, term| phase - term)
}

/// A file in format version 1, as `docs/formats.md` describes it.
fn sealed(kind: &str, contents: &impl serde::Serialize) -> Vec<u8> {
    let mut file = [b"VEILHASH", kind.as_bytes(), &[1, 0]].concat();
    bincode::serialize_into(&mut file, contents).unwrap();
    file.extend(*blake3::hash(&file).as_bytes());
    file
}

fn message(length: usize) -> Vec<u8> {
    (0..length).map(|index| (index * 89 + 7) as u8).collect()
}
