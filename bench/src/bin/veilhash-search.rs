//! Derives the native parameter sets.
//!
//! For each shape of key it finds the least LWE dimension at which a whole Keccak-256 block fails
//! with probability at most 2⁻¹²⁸, and ranks the shapes by a model of the kernel's cost.

use std::ops::Range;

use rayon::prelude::*;
use tfhe::core_crypto::prelude::{
    DecompositionBaseLog, DecompositionLevelCount, GlweDimension, LweDimension, PolynomialSize,
};
use veilhash_circuit::{Algorithm, Circuit, MAX_LOG2_GATE_FAILURE, Request};
use veilhash_keys::Parameters;

const DIMENSIONS: Range<usize> = 600..1000;
const MAX_KEY_BYTES: usize = 200_000_000;
const SHOWN: usize = 4;

fn main() -> anyhow::Result<()> {
    let circuit = Circuit::new(&Request::secret_bytes(Algorithm::Keccak256, 135))?;
    println!("| Family | n | k | N | Slots | Keyswitch | Zeros | Key, MB | Cost | log₂ failure |");
    println!("|---|---|---|---|---|---|---|---|---|---|");
    for shipped in [Parameters::FAST, Parameters::COMPACT, Parameters::SHARED] {
        let mut found: Vec<(Parameters, f64)> =
            shapes(shipped).into_par_iter().filter_map(|shape| smallest(shape, &circuit)).collect();
        found.retain(|(parameters, _)| key_bytes(parameters) <= MAX_KEY_BYTES);
        found.sort_by(|(one, _), (other, _)| cost(one).total_cmp(&cost(other)));
        for (set, log2_failure) in found.iter().take(SHOWN) {
            println!(
                "| {} | {} | {} | {} | {} | 2^{} × {} | {} | {:.1} | {:.0} | {log2_failure:.1} |",
                set.name,
                set.lwe_dimension.0,
                set.glwe_dimension.0,
                set.polynomial_size.0,
                set.slots,
                set.keyswitch_base_log.0,
                set.keyswitch_levels.0,
                set.zero_coefficients,
                key_bytes(set) as f64 / 1e6,
                cost(set) / 1e3,
            );
        }
    }
    Ok(())
}

/// The shapes that make the same assumptions as a shipped set.
fn shapes(shipped: Parameters) -> Vec<Parameters> {
    let slots: &[usize] = if shipped.slots > 1 { &[2, 4, 8] } else { &[1] };
    let zeros: &[usize] = if shipped.zero_coefficients > 0 { &[16, 32, 64, 128] } else { &[0] };
    let mut shapes = Vec::new();
    for (k, size) in [(4, 512), (2, 1024), (1, 2048)] {
        for (base_log, levels) in [(2, 6), (2, 7), (2, 8), (3, 4), (3, 5), (4, 3), (4, 4), (5, 3)] {
            for &slots in slots {
                shapes.extend(zeros.iter().map(|&zero_coefficients| Parameters {
                    glwe_dimension: GlweDimension(k),
                    polynomial_size: PolynomialSize(size),
                    keyswitch_base_log: DecompositionBaseLog(base_log),
                    keyswitch_levels: DecompositionLevelCount(levels),
                    slots,
                    zero_coefficients,
                    ..shipped
                }));
            }
        }
    }
    shapes
}

/// The shape with its least dimension that is safe, and its failure bound.
fn smallest(shape: Parameters, circuit: &Circuit) -> Option<(Parameters, f64)> {
    let with = |n: usize| Parameters { lwe_dimension: LweDimension(n), ..shape };
    let failure = |n: usize| Some(circuit.failure_bound(&with(n).noise_model()).ok()?.log2_total);
    // A larger `n` adds less noise in the keyswitch but more in the modulus switch. The search
    // stops at the `n` where their sum is least.
    let switching = |n: &usize| with(*n).noise_model().switching;
    let least_noisy =
        DIMENSIONS.min_by(|one, other| switching(one).total_cmp(&switching(other)))?;
    let candidates: Vec<usize> = (DIMENSIONS.start..=least_noisy).collect();
    let least =
        candidates.partition_point(|&n| failure(n).is_none_or(|log2| log2 > MAX_LOG2_GATE_FAILURE));
    let n = *candidates.get(least)?;
    Some((with(n), failure(n)?))
}

/// Vector operations for one gate at four lanes, as the kernel spends them.
fn cost(set: &Parameters) -> f64 {
    let n = set.lwe_dimension.0 as f64;
    let points = set.polynomial_size.0 as f64 / 2.0;
    let rows = set.polynomials() as f64;
    let slots = set.slots as f64;
    let transforms = 6.5 * points.log2() + 8.0;
    // A core multiplies on only two of its four vector pipes, so a multiplication counts twice.
    let product = 2.0 * 4.0 * (rows + 1.0);
    let rotation = n * rows * points * (transforms + product) / 4.0 / slots;
    let digits = (set.switched_coefficients().len() * set.keyswitch_levels.0) as f64;
    rotation + 2.0 * digits * (n + slots) / 8.0
}

/// About the size of an evaluation key's file, which holds its ciphertexts' bodies.
fn key_bytes(set: &Parameters) -> usize {
    let bootstrap = set.lwe_dimension.0 * set.polynomials() * set.polynomial_size.0;
    (bootstrap + set.slots * set.keyswitch_rows()) * set.slots * size_of::<u64>()
}
