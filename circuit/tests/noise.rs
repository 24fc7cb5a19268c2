//! The noise accounting, on models that have one kind of noise at a time.

use std::assert_matches;

use veilhash_circuit::{
    Algorithm, Circuit, Content, Encoding, FailureBound, NoiseError, NoiseModel, Request,
};

const NOISELESS: NoiseModel = NoiseModel {
    rotation: 0.0,
    low_noise_rotation: 0.0,
    switching: 0.0,
    bit: 0.0,
    parity: 1.0,
    block: 1.0,
    slots: 1,
};

#[test]
fn a_margin_of_13_11_deviations_is_the_least_accepted() {
    let circuit = Circuit::new(&Request::secret_bytes(Algorithm::Keccak256, 32)).unwrap();
    let at = |deviations: f64| NoiseModel { switching: (16.0 * deviations).powi(-2), ..NOISELESS };
    let bound = circuit.failure_bound(&at(13.11)).unwrap();
    assert!((-128.1..-128.0).contains(&bound.log2_per_gate));
    // Two gates in five have the narrowest margin.
    let narrow = 0.4 * circuit.bootstraps() as f64;
    assert!((bound.log2_total - bound.log2_per_gate - narrow.log2()).abs() < 0.05);
    assert_matches!(circuit.failure_bound(&at(13.10)), Err(NoiseError::Gate { .. }));
}

#[test]
fn taps_of_one_gate_are_bound_together() {
    // `Y0 = 4·l0 + 2·(l2 − l1 + p12)` takes all four taps of the gate of `l1`: 4² + 2² + 8².
    let circuit = Circuit::new(&Request::secret_bytes(Algorithm::Keccak256, 32)).unwrap();
    let model = NoiseModel { rotation: 1e-12, parity: 0.0, ..NOISELESS };
    let Err(NoiseError::Output { actual, .. }) = circuit.failure_bound(&model) else {
        panic!("no noise is allowed on the result");
    };
    assert_eq!((actual / model.rotation).round(), 84.0);
}

#[test]
fn message_wires_are_bound_together() {
    // θ sums up to eight message bits, each at four times its scale.
    let circuit = Circuit::new(&Request::secret_bytes(Algorithm::Keccak256, 135)).unwrap();
    let at = |weight: f64| NoiseModel { bit: (16.0 * 13.11 * weight).powi(-2), ..NOISELESS };
    assert!(circuit.failure_bound(&at(32.0)).is_ok());
    assert!(circuit.failure_bound(&at(31.0)).is_err());
}

fn keccak(length: usize, encoding: Encoding, output: Encoding) -> Circuit {
    let mut request = Request { output, ..Request::secret_bytes(Algorithm::Keccak256, length) };
    request.parts[0].content = Content::Secret { length, encoding };
    Circuit::new(&request).unwrap()
}

const ROTATIONS: NoiseModel =
    NoiseModel { rotation: 1e-9, parity: 1e-6, block: 1e-12, ..NOISELESS };

/// The variance, in rotations, that would give a gate of margin 1/16 the weakest gate's bound.
fn rotations(bound: Result<FailureBound, NoiseError>) -> f64 {
    // The bound is `log₂(√(2/π) / z) − z²/2 · log₂ e`, which a few iterations solve for `z`.
    let ln = bound.unwrap().log2_per_gate * std::f64::consts::LN_2;
    let scale = std::f64::consts::FRAC_2_PI.sqrt();
    let z = (0..8).fold(10.0, |z: f64, _| (2.0 * ((scale / z).ln() - ln)).sqrt());
    ((16.0 * z).powi(-2) / ROTATIONS.rotation).round()
}

/// The expected figures come from following each ciphertext's identity through the circuit.
#[test]
fn gates_on_repeated_ciphertexts_are_bound_together() {
    // Eight bytes of `tfhe-rs` blocks, which are distinct or all copies of one.
    let circuit = keccak(8, Encoding::Blocks, Encoding::Parities);
    let with = |masks: &[_]| rotations(circuit.failure_bound_with_repeats(&ROTATIONS, 0, masks));
    assert_eq!(rotations(circuit.failure_bound(&ROTATIONS)), 953.0);
    assert_eq!(with(&Vec::from_iter((0..32).map(Some))), 953.0);
    assert_eq!(with(&[Some(0); 32]), 1833.0);

    // One native byte, 135 times.
    let circuit = keccak(135, Encoding::Bits, Encoding::Parities);
    let masks: Vec<_> = (0..8 * 135).map(|wire| Some(wire % 8)).collect();
    for (slots, expected) in [(1, 993.0), (4, 977.0)] {
        let model = NoiseModel { slots, ..ROTATIONS };
        assert_eq!(rotations(circuit.failure_bound_with_repeats(&model, 0, &masks)), expected);
    }
}

#[test]
fn repeats_count_in_the_stage_that_reads_them() {
    // Only in the first block does the message meet a state that hides none of its repeats.
    let circuit = keccak(2 * 136, Encoding::Blocks, Encoding::Parities);
    let stages = circuit.stages().iter().enumerate();
    let readers = stages.filter(|(_, stage)| !stage.message_wires().is_empty());
    let worst = |(stage, _)| {
        rotations(circuit.failure_bound_with_repeats(&ROTATIONS, stage, &[Some(0); 4 * 136]))
    };
    assert_eq!(readers.map(worst).collect::<Vec<_>>(), [1457.0, 1097.0]);
}

#[test]
fn ciphertexts_without_a_mask_have_no_noise() {
    let circuit = keccak(8, Encoding::Blocks, Encoding::Parities);
    let model = NoiseModel { rotation: 1.0, parity: 0.0, ..NOISELESS };
    assert!(circuit.failure_bound(&model).is_err());
    assert!(circuit.failure_bound_with_repeats(&model, 0, &[None; 32]).is_ok());
}

#[test]
fn a_block_of_the_result_has_the_noise_of_one_low_noise_gate() {
    let circuit = keccak(32, Encoding::Bits, Encoding::Blocks);
    let model = NoiseModel { low_noise_rotation: 5e-10, ..ROTATIONS };
    assert_eq!(
        circuit.failure_bound(&model),
        Err(NoiseError::Output { actual: 5e-10, allowed: model.block })
    );
    assert!(circuit.failure_bound(&NoiseModel { block: 5e-10, ..model }).is_ok());
}

#[test]
fn a_block_and_its_conversion_are_bound_together() {
    // SHA-256 takes a block's low bit as four times the block, less twice a gate's tap.
    let mut request = Request::secret_bytes(Algorithm::Sha256, 32);
    request.parts[0].content = Content::Secret { length: 32, encoding: Encoding::Blocks };
    let circuit = Circuit::new(&request).unwrap();
    let with = |rotation| {
        rotations(circuit.failure_bound(&NoiseModel { rotation, block: 1e-8, ..ROTATIONS }))
    };
    // With a tenth of the block's deviation, the tap adds a twentieth to that of the low bit.
    let growth = (with(1e-10) / with(0.0)).sqrt();
    assert!(growth > 1.04, "{growth}");
}
