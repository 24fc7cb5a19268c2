//! The two engines, and which requests suit which.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use veilhash_circuit::keccak::{LANE_BITS, ROUNDS};
use veilhash_circuit::{Algorithm, Request};

use super::stages::stages;
use super::{GroupPlan, Schedule};
use crate::Parameters;
use crate::batch::LANES;
use crate::batch::noise::TooNoisy;

/// On gates, every bit of every round takes one.
const GATES_PER_PERMUTATION: u64 = (ROUNDS * LANES * LANE_BITS) as u64;

/// What computes a job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum EngineKind {
    /// TFHE gates, under the evaluation key.
    #[default]
    Gates,
    /// CKKS, under the batch key.
    Batch,
}

/// Why the batch engine cannot run a request.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "each variant is described by its message")]
pub enum NotForBatch {
    #[error("the batch engine computes Keccak-256, SHA-3 and SHAKE, but not {0}; use gates")]
    Algorithm(Algorithm),
    #[error("a comparison that hashes nothing runs on gates alone")]
    Comparison,
    #[error(transparent)]
    Noise(#[from] TooNoisy),
}

/// The error for a name that matches no engine.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown engine {0:?}; choose gates or batch")]
pub struct UnknownEngine(pub String);

impl EngineKind {
    /// The engine that ends one message sooner, if the key has a batch key.
    ///
    /// That is the batch engine, unless it cannot run the request or most of the message's blocks
    /// come before its first secret. Gates pay nothing for those.
    pub fn faster_for(request: &Request, parameters: &Parameters) -> Self {
        if request.check().is_err() || GroupPlan::check(request).is_err() {
            return Self::Gates;
        }
        let rows = std::slice::from_ref(request);
        let schedule = Schedule::new(rows, parameters);
        let secret_permutations = schedule.hashes.iter().map(|hash| {
            let first_secret = hash.blocks.iter().position(|block| block.lanes != 0);
            first_secret.map_or(0, |first| hash.permutations() - first) as u64
        });
        let on_gates = secret_permutations.sum::<u64>() * GATES_PER_PERMUTATION;
        let on_batch =
            stages(&schedule, rows, parameters).iter().map(|stage| stage.gates).sum::<u64>();
        if on_batch < on_gates { Self::Batch } else { Self::Gates }
    }

    /// The name that users type.
    pub fn name(self) -> &'static str {
        match self {
            Self::Gates => "gates",
            Self::Batch => "batch",
        }
    }
}

impl fmt::Display for EngineKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl FromStr for EngineKind {
    type Err = UnknownEngine;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        ([Self::Gates, Self::Batch].into_iter().find(|engine| engine.name() == name))
            .ok_or_else(|| UnknownEngine(name.to_owned()))
    }
}
