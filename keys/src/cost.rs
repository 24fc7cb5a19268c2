//! What a job costs on either engine, as the sum over its groups of rows.

use std::ops::AddAssign;

use veilhash_circuit::Request;

use crate::{GroupPlan, Parameters, Plan};

/// The work, the risk and the files of one message, or of some groups of rows.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    /// The bootstraps, on the engine that it was planned for.
    pub bootstraps: u64,
    /// It takes as long as this many gates.
    pub gates: u64,
    /// The probability that noise makes any result wrong is at most two to this power.
    pub log2_failure: f64,
    /// At least the size of the results.
    pub result_bytes: u64,
    /// The size of the results in the form that later jobs read.
    pub full_digest_bytes: u64,
}

impl Cost {
    /// The cost of no rows.
    pub const NOTHING: Self = Self {
        bootstraps: 0,
        gates: 0,
        log2_failure: f64::NEG_INFINITY,
        result_bytes: 0,
        full_digest_bytes: 0,
    };

    /// The cost of a request on gates, given its plan.
    pub fn of_gates(request: &Request, plan: &Plan, parameters: &Parameters) -> Self {
        Self {
            bootstraps: plan.circuit.bootstraps(),
            gates: plan.circuit.bootstraps(),
            log2_failure: plan.failure.log2_total,
            result_bytes: parameters.result_bytes(request),
            full_digest_bytes: parameters.full_digest_bytes(request),
        }
    }

    /// The cost of a group on the batch engine.
    pub fn of_group(plan: &GroupPlan) -> Self {
        Self {
            bootstraps: plan.stages().iter().map(|stage| stage.bootstraps).sum(),
            gates: plan.stages().iter().map(|stage| stage.gates).sum(),
            log2_failure: plan.log2_failure(),
            result_bytes: plan.result_bytes(),
            full_digest_bytes: plan.full_digest_bytes(),
        }
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.bootstraps += other.bootstraps;
        self.gates += other.gates;
        self.log2_failure = log2_sum(self.log2_failure, other.log2_failure);
        self.result_bytes += other.result_bytes;
        self.full_digest_bytes += other.full_digest_bytes;
    }
}

/// The logarithm of the sum of two probabilities that may be too small for an `f64` themselves.
fn log2_sum(one: f64, other: f64) -> f64 {
    let larger = one.max(other);
    match one.min(other) {
        f64::NEG_INFINITY => larger,
        smaller => larger + (1.0 + (smaller - larger).exp2()).log2(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn probabilities_add_up_even_if_they_are_zero_or_tiny() {
        assert_eq!(log2_sum(-2000.0, -2000.0), -1999.0);
        assert_eq!(log2_sum(f64::NEG_INFINITY, -130.0), -130.0);
        assert_eq!(log2_sum(f64::NEG_INFINITY, f64::NEG_INFINITY), f64::NEG_INFINITY);
    }
}
