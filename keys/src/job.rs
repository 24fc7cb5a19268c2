//! A job as workers see it, and the plan that says whether its noise fits a parameter set.

use bincode::Options;
use serde::{Deserialize, Serialize};
use veilhash_circuit::{Circuit, FailureBound, NoiseError, Request, RequestError};

use crate::file::encoding;
use crate::{Error, NotForBatch, Parameters, ResultFormat};

/// After this many rounds of Keccak, even one secret bit has given every gate an input of its own.
const MAX_REFRESHED_ROUNDS: usize = 4;

/// Everything about a job but its key and its ciphertexts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobDescription {
    /// What to compute.
    pub request: Request,
    /// The form of the result.
    pub format: ResultFormat,
    /// Seeds the re-randomisation of `tfhe-rs` inputs.
    seed: [u8; 32],
}

impl JobDescription {
    /// A job whose encrypted parts have these BLAKE3 hashes, in order. Its re-randomisation is
    /// seeded from those hashes and the request alone, so that replicas give the same bytes.
    pub fn new(request: Request, format: ResultFormat, part_hashes: &[[u8; 32]]) -> Self {
        let content = encoding().serialize(&(&request, part_hashes)).expect("our types serialise");
        Self { request, format, seed: blake3::derive_key("Veilhash 1 re-randomisation", &content) }
    }

    /// The job as bytes, for a worker of the same release.
    pub fn encode(&self) -> Vec<u8> {
        encoding().serialize(self).expect("our types serialise")
    }

    /// The inverse of [`JobDescription::encode`].
    pub fn decode(bytes: &[u8]) -> Result<Self, Error> {
        encoding().deserialize(bytes).map_err(|_| Error::Damaged)
    }

    /// The seed that re-randomises the request's part of that index.
    pub(crate) fn seed_of_part(&self, part: usize) -> [u8; 32] {
        blake3::keyed_hash(&self.seed, &(part as u64).to_le_bytes()).into()
    }
}

/// A circuit whose noise fits a parameter set.
#[derive(Debug)]
pub struct Plan {
    /// The compiled request.
    pub circuit: Circuit,
    /// How likely noise is to give a wrong result.
    pub failure: FailureBound,
}

/// Why a request has no plan.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum PlanError {
    /// The request is not valid.
    #[error(transparent)]
    Request(#[from] RequestError),
    /// The request's circuit is too noisy for the parameter set.
    #[error(transparent)]
    Noise(#[from] NoiseError),
    /// The batch engine cannot run the request.
    #[error(transparent)]
    Batch(#[from] NotForBatch),
}

impl Plan {
    /// Compiles a request and accounts for its noise. Of the request's circuits it takes the
    /// cheapest whose noise fits, so whoever runs a job must take the circuit from here.
    pub fn new(request: &Request, parameters: &Parameters) -> Result<Self, PlanError> {
        let model = parameters.noise_model();
        let mut rounds = 0;
        loop {
            let circuit = Circuit::with_refreshed_rounds(request, rounds)?;
            match circuit.failure_bound(&model) {
                Err(NoiseError::Gate { .. }) if rounds < MAX_REFRESHED_ROUNDS => rounds += 1,
                bound => return Ok(Self { circuit, failure: bound? }),
            }
        }
    }
}
