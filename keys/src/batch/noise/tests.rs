//! The shipped set against its two promises, and the accounting's parts against plain evaluation.

use std::array::from_fn;
use std::assert_matches;

use veilhash_circuit::keccak::LANE_BITS;
use veilhash_circuit::{Encoding, Torus};
use veilhash_ring::log_modulus;

use super::gains::Gains;
use super::*;
use crate::Catalogue;
use crate::batch::{DOUBLINGS, Haversine, KeyName, LANES};

/// The inputs of the lattice estimator's runs in `docs/batch.md`. Run it again before changing one.
#[test]
fn every_key_is_within_what_the_lattice_estimator_was_given() {
    for parameters in Catalogue::SECURE.0 {
        let batch = parameters.batch;
        assert_eq!((batch.degree, batch.sparse_weight, batch.noise_deviation), (1 << 15, 32, 3.2));
        assert!(parameters.wire_dimension().0 - parameters.zero_coefficients >= 2032);
        let mut errors = 0;
        for (name, shape) in KeyName::all(parameters, batch.chain()) {
            let estimated_bits = match name {
                KeyName::ToSparse => 70.0,
                KeyName::Packing(_) | KeyName::Exit => 49.0,
                _ => 864.0,
            };
            assert!(log_modulus(&shape.basis) <= estimated_bits, "{name:?}");
            errors += if shape.basis[0].degree == batch.degree { shape.rows } else { 0 };
        }

        // A slot's power is exponential. An attack gains at most the odds of being kept.
        let lost_bits = |cap: f64| -(batch.slots() as f64) * (1.0 - (-cap).exp()).log2();
        let lost = lost_bits(batch.secret_cap) + errors as f64 * lost_bits(batch.error_cap);
        assert!(lost < 0.2, "drawing again loses {lost} bits");
    }
}

#[test]
fn a_permutation_takes_wires_with_a_deviation_of_two_to_the_minus_eleven() {
    let noise = BatchParameters::SECURE.noise();
    let permute = |log2: i32| noise.after_permutation(ErrorBound::of_variance(4f64.powi(log2)));
    assert!(permute(-11).unwrap().variance() < 4f64.powi(-16));
    assert_matches!(permute(-10), Err(TooNoisy { actual, allowed }) if actual > allowed);
}

#[test]
fn a_set_with_one_bit_less_in_its_bits_is_refused() {
    let mut parameters = BatchParameters::SECURE;
    let (scale, plain) = parameters.log_scales[BIT_LEVEL];
    parameters.log_scales[BIT_LEVEL] = (scale - 1.0, plain - 1.0);
    assert!(parameters.noise().after_permutation(ErrorBound::ZERO).is_err());
}

#[test]
fn one_bootstrap_makes_the_noisiest_inputs_fit_for_a_permutation() {
    for parameters in Catalogue::SECURE.0 {
        let (noise, model) = (parameters.batch.noise(), parameters.noise_model());
        let digest = ErrorBound::of_variance(model.parity);
        let block = ErrorBound::of_variance(model.block) * 16.0;
        for entering in [digest * 3.0, block * 2.0] {
            let refreshed = noise.after_logic(entering, Torus::HALF).unwrap();
            let state = noise.after_permutation(refreshed).unwrap();
            assert!(state.variance() < model.parity / 100.0);
            let blocks = noise.after_logic(state, Encoding::Blocks.scale()).unwrap();
            assert!(blocks.variance() < model.block / 100.0);
        }
    }
}

#[test]
fn the_distance_covers_the_haversine_over_its_range_and_is_tight() {
    let noise = BatchParameters::SECURE.noise();
    let Haversine { factor, shift, a, b, c } = Haversine::new();
    let haversine = |x: f64| {
        let y = (factor * x).powi(2) + shift;
        let cosine = (y * y + a).powi(2) + b * y + c;
        (1.0 - (0..DOUBLINGS).fold(cosine, |c, _| 2.0 * c * c - 1.0)) / 2.0
    };
    for error in [0.0, 0.001, 0.005, 0.02, LARGEST_ERROR] {
        let distances = (-32..=32i32).flat_map(|halves| {
            let bit = f64::from(halves.rem_euclid(2));
            [-error, error].map(|error| (haversine(f64::from(halves) / 2.0 + error) - bit).abs())
        });
        let (actual, bound) = (distances.fold(0.0, f64::max), noise.bootstrap().distance(error));
        assert!(actual < bound + 1e-12 && bound < 1.1 * actual, "{error}: {actual}, {bound}");
    }
    // What `SLACK` relies on.
    let bit = noise.bootstrap().bit_error(LARGEST_ERROR);
    assert!(bit.constant + bit.linear * TAIL.sqrt() + bit.quadratic * TAIL < 0.003);
}

/// On a state of ones, every slope of the opening stage is at its largest.
#[test]
fn the_gains_are_the_slopes_of_the_steps_on_a_state_of_ones() {
    type State = [[f64; LANE_BITS]; LANES];
    let linear = |state: State| -> State {
        let column = |x: usize, z: usize| (0..5).map(|y| state[x % 5 + 5 * y][z % 64]).sum::<f64>();
        from_fn(|lane| {
            let (source, by) = BatchParameters::rho_pi_source(lane);
            from_fn(|z| {
                let z = (z + LANE_BITS - by) % LANE_BITS;
                state[source][z] + column(source + 4, z) + column(source + 1, z + LANE_BITS - 1)
            })
        })
    };
    let chi = |state: State| -> State {
        let at = |lane: usize, ahead: usize, z: usize| state[lane / 5 * 5 + (lane + ahead) % 5][z];
        from_fn(|lane| from_fn(|z| at(lane, 0, z) + (at(lane, 1, z) - 1.0) * at(lane, 2, z)))
    };
    // The steps are quadratic, so a central difference is exact. Moving one bit along its lane
    // moves the results along theirs, so each lane of results holds its own row's weights.
    let (mut sums, mut squares, mut largest) = ([0.0; LANES], [0.0; LANES], 0f64);
    for moved in 0..LANES {
        let [above, below] = [2.0, 0.0].map(|value| {
            let mut state = [[1.0; LANE_BITS]; LANES];
            state[moved][0] = value;
            linear(chi(linear(state)))
        });
        for (lane, z) in (0..LANES).flat_map(|lane| (0..LANE_BITS).map(move |z| (lane, z))) {
            let slope = (above[lane][z] - below[lane][z]) / 2.0;
            sums[lane] += slope;
            squares[lane] += slope * slope;
            largest = largest.max(slope);
        }
    }
    let bits = Gains::open().bits;
    let [sum, squares] = [sums, squares].map(|rows| rows.into_iter().fold(0.0, f64::max));
    assert_eq!((bits.sum, bits.squares, bits.largest), (sum, squares, largest));
    assert_eq!(Gains::middle().bits.sum, 3.0 * 11.0 * (1.0 + 12.0 + 12.0) * 11.0);
}
