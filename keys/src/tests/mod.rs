//! The engine at the shipped parameters.

mod cuda;
mod files;
mod gates;
mod tfhe_rs;

use std::sync::LazyLock;

use veilhash_circuit::{Algorithm, Circuit, Request, Torus};

use crate::*;

struct Fixture {
    secret: SecretKey,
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
        Self { secret, file, evaluator }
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
    let (circuit, parts) = (Circuit::new(&request).unwrap(), Parts::from([(0, part)]));
    let job = Job::new(request, ResultFormat::Uint, &[]);
    let mut runs =
        [Run { job: &job, circuit: &circuit, parts: &parts, stages: 0..1, state: Vec::new() }];
    evaluator.advance(&mut runs, &Progress::default()).unwrap();
    std::mem::take(&mut runs[0].state)
}

/// The mean square of errors on the torus.
fn variance(errors: impl Iterator<Item = Torus>) -> f64 {
    let squares: Vec<f64> =
        errors.map(|error| (f64::from(error.0.cast_signed()) / 2f64.powi(32)).powi(2)).collect();
    squares.iter().sum::<f64>() / squares.len() as f64
}

fn message(length: usize) -> Vec<u8> {
    (0..length).map(|index| (index * 89 + 7) as u8).collect()
}
