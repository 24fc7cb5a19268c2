//! Measures the noise of real keys, and checks that it keeps each gate's failure below 2⁻¹²⁸.
//!
//! The shipped sets have about 9% of a gate's variance to spare, so the measurements must be finer
//! than that. Most of the variance is the modulus switch's, of which samples are cheap. The
//! keyswitch's is computed from the errors in its key. Taps are costly, but make only a tenth.

use tfhe::core_crypto::prelude::SignedDecomposer;
use veilhash_circuit::{Content, Encoding, MAX_LOG2_GATE_FAILURE, NoiseModel, Part, SolidityType};
use veilhash_keys::evaluation::EvaluationKey;

use super::gates::refreshing;
use super::*;

const MODULUS_SWITCHES: usize = 1 << 17;

/// How many evenly spread words stand for a uniform coefficient of a mask.
const COEFFICIENT_VALUES: u32 = 1 << 10;

/// A variance, as a mean of squared errors.
#[derive(Clone, Copy)]
pub(super) struct Estimate {
    pub mean: f64,
    /// The number of independent samples.
    samples: f64,
}

/// The bounds are Laurent and Massart's on the χ² distribution, each wrong with probability `e^−x`.
impl Estimate {
    /// From errors of which each `dependent` in a row share a mask, and count as one sample.
    pub(super) fn new(errors: impl Iterator<Item = Torus>, dependent: usize) -> Self {
        let squares: Vec<f64> = errors.map(|error| signed(error).powi(2)).collect();
        let mean = squares.iter().sum::<f64>() / squares.len() as f64;
        Self { mean, samples: (squares.len() / dependent) as f64 }
    }

    /// A bound that the variance exceeds less than once in a thousand runs.
    pub(super) fn upper(self) -> f64 {
        self.mean / (1.0 - 2.0 * (7.0 / self.samples).sqrt())
    }

    /// A bound that the variance is below less than once in ten billion runs.
    pub(super) fn lower(self) -> f64 {
        let share = 25.0 / self.samples;
        self.mean / (1.0 + 2.0 * share.sqrt() + 2.0 * share)
    }
}

/// What was measured under one key.
pub(super) struct Measurements {
    pub tap: Estimate,
    /// The error of a low-noise gate's tap, under the keys whose results come from such gates.
    pub low_noise_tap: Option<Estimate>,
    pub keyswitch: f64,
    pub modulus_switch: Estimate,
}

impl Measurements {
    /// Fails unless the measurements both fit the set's model and, by themselves, prove its claim.
    pub(super) fn check(&self, parameters: &Parameters) {
        let Self { tap, low_noise_tap, keyswitch, modulus_switch } = *self;
        let name = parameters.name;
        let model = parameters.noise_model();
        let switching = Estimate { mean: keyswitch + modulus_switch.mean, ..modulus_switch };
        for (what, estimate, modelled) in [
            ("a tap", Some(tap), model.rotation),
            ("a low-noise tap", low_noise_tap, model.low_noise_rotation),
            ("switching", Some(switching), model.switching),
        ] {
            let Some(estimate) = estimate else { continue };
            let ratio = estimate.mean / modelled;
            println!("{name}: {what} has {ratio:.3} of the model's variance");
            assert!(estimate.lower() <= modelled && ratio > 0.4, "{name}: {what} has {ratio:.3}");
        }

        let measured = NoiseModel {
            rotation: tap.upper(),
            low_noise_rotation: low_noise_tap.map_or(model.low_noise_rotation, Estimate::upper),
            switching: keyswitch + modulus_switch.upper(),
            ..model
        };
        // Keccak's gates have the least to spare, most of all in a later block of an earlier result.
        let output = parameters.kind.output_encoding();
        let circuit = Circuit::new(&request(Algorithm::Keccak256, 340, output, output)).unwrap();
        let bound =
            circuit.failure_bound(&measured).unwrap_or_else(|error| panic!("{name}: {error}"));
        println!("{name}: as measured, a gate fails with at most 2^{:.1}", bound.log2_per_gate);

        let worse = NoiseModel { switching: 1.12 * measured.switching, ..measured };
        assert!(circuit.failure_bound(&worse).is_err(), "{name}: 12% more noise goes unnoticed");
    }
}

/// A point of the torus, in `[−1/2, 1/2)`.
fn signed(point: Torus) -> f64 {
    f64::from(point.0.cast_signed()) / 2f64.powi(32)
}

/// Endless uniform words, the same in every run.
fn uniform_words() -> impl FnMut(usize) -> Vec<u32> {
    let mut stream = blake3::Hasher::new().finalize_xof();
    move |count| {
        let mut words = vec![0; count];
        stream.fill(bytemuck::cast_slice_mut(&mut words));
        words
    }
}

/// What one slot of a keyswitched pack holds.
fn slot_phase(pack: &[u32], slot: usize, key: &[u64]) -> Torus {
    phase(&[&pack[..key.len()], &[pack[key.len() + slot]]].concat(), key)
}

/// The error that the engine's modulus switch adds to packs of uniform words.
pub(super) fn modulus_switch_noise(evaluator: &Evaluator, lwe_keys: &[Vec<u64>]) -> Estimate {
    let parameters = evaluator.parameters();
    let progress = Progress::default();
    let gates = evaluator.gates(&progress);
    let step = Torus::one_over(2 * parameters.polynomial_size.0 as u32);
    let mut words = uniform_words();
    let error = |sample: usize| {
        let slot = sample % parameters.slots;
        let key = &lwe_keys[slot];
        // A pack is switched slot by slot, so one body is enough.
        let pack = words(key.len() + 1);
        let (mask, bodies) = gates.switch_modulus(&pack);
        let masked: i32 = mask.iter().zip(key).map(|(&a, &bit)| a as i32 * bit as i32).sum();
        // The switch rounds down, so its result stands for the middle of a step.
        (bodies[0] as i32 - masked) * step + Torus(step.0 / 2) - phase(&pack, key)
    };
    Estimate::new((0..MODULUS_SWITCHES).map(error), 1)
}

/// The mean square of the error that the keyswitch adds to a full pack, in its noisiest slot.
///
/// That error is a sum of independent terms, one for each coefficient of each wire's mask, and each
/// term follows from the key. The engine's own keyswitch must give exactly their sum.
pub(super) fn keyswitch_noise(
    evaluator: &Evaluator,
    file: &[u8],
    wire_key: &[u64],
    lwe_keys: &[Vec<u64>],
) -> f64 {
    let parameters = evaluator.parameters();
    let keys = EvaluationKey::open(file, Catalogue::SECURE).unwrap().gate_keys;
    let rows_of = |slot| -> Vec<u32> {
        (0..parameters.keyswitch_bands()).flat_map(|band| keys.keyswitch_band(slot, band)).collect()
    };
    let rows: Vec<Vec<u32>> = (0..parameters.slots).map(rows_of).collect();

    let decomposer =
        SignedDecomposer::new(parameters.keyswitch_base_log, parameters.keyswitch_levels);
    let with_digits = |word: u32| -> (u32, Vec<i32>) {
        (word, decomposer.decompose(word).map(|digit| digit.value().cast_signed()).collect())
    };
    // Multiples of the golden ratio spread evenly over the torus.
    let values: Vec<_> =
        (0..COEFFICIENT_VALUES).map(|index| with_digits(index.wrapping_mul(0x9e37_79b9))).collect();

    let mut words = uniform_words();
    let wires: Vec<Wire> = (0..parameters.slots).map(|_| words(wire_key.len() + 1)).collect();
    let pack: Vec<&Wire> = wires.iter().collect();
    let switched = evaluator.gates(&Progress::default()).keyswitch(&[&pack]).unwrap().remove(0);

    let mean_square = |(slot, key): (usize, &Vec<u64>)| {
        let mut squares = 0.0;
        let mut bias = 0.0;
        let mut predicted = phase(&wires[slot], wire_key);
        for (input, rows) in rows.iter().enumerate() {
            let phases: Vec<Torus> = (rows.chunks(parameters.switched_size()))
                .map(|row| slot_phase(row, slot, key))
                .collect();
            let by_coefficient = phases.chunks(parameters.keyswitch_levels.0);
            for (coefficient, phases) in parameters.switched_coefficients().zip(by_coefficient) {
                let bit = if input == slot { wire_key[coefficient] as i32 } else { 0 };
                let term = |(word, digits): &(u32, Vec<i32>)| {
                    let products = digits.iter().zip(phases).map(|(&digit, &row)| digit * row);
                    products.fold(bit * Torus(*word), |term, product| term - product)
                };
                predicted = predicted + term(&with_digits(wires[input][coefficient]));
                for error in values.iter().map(term).map(signed) {
                    squares += error * error / f64::from(COEFFICIENT_VALUES);
                    bias += error / f64::from(COEFFICIENT_VALUES);
                }
            }
        }
        assert_eq!(slot_phase(&switched, slot, key), predicted);
        squares + bias * bias
    };
    lwe_keys.iter().enumerate().map(mean_square).fold(0.0, f64::max)
}

/// Checks the noise of a native key with at least 512 blind rotations.
fn check_native(fixture: &Fixture) {
    let evaluator = &fixture.evaluator;
    let parameters = evaluator.parameters();
    let bytes = message(128);
    let (_, circuit) = refreshing(bytes.len());
    let progress = Progress::default();
    let taps = |_| {
        let bits = fixture.parities(&bytes);
        circuit.stages()[0].run(&mut evaluator.gates(&progress), Vec::new(), bits).unwrap()
    };
    let errors = (0..parameters.slots.div_ceil(2))
        .flat_map(|batch| taps(batch).into_iter().enumerate())
        .map(|(at, wire)| fixture.phase(&wire) - Encoding::Parities.wire(&bytes, at));
    let measurements = Measurements {
        tap: Estimate::new(errors, parameters.slots),
        low_noise_tap: None,
        keyswitch: keyswitch_noise(evaluator, &fixture.file, &fixture.wire_key, &fixture.lwe_keys),
        modulus_switch: modulus_switch_noise(evaluator, &fixture.lwe_keys),
    };
    measurements.check(parameters);
}

#[test]
fn native_keys_keep_each_gate_below_the_limit() {
    for fixture in [&FAST, &COMPACT, &SHARED] {
        check_native(fixture);
    }
}

fn request(algorithm: Algorithm, length: usize, encoding: Encoding, output: Encoding) -> Request {
    let part = Part { kind: SolidityType::Bytes, content: Content::Secret { length, encoding } };
    Request { parts: vec![part], output, ..Request::secret_bytes(algorithm, 0) }
}

#[test]
fn every_hash_fits_every_set_and_a_keccak_block_as_a_whole() {
    for parameters in Catalogue::SECURE.0 {
        let output = parameters.kind.output_encoding();
        let fresh = if output == Encoding::Parities { Encoding::Bits } else { output };
        for algorithm in Algorithm::ALL {
            for encoding in [fresh, output] {
                Plan::new(&request(algorithm, 340, encoding, output), parameters).unwrap_or_else(
                    |error| panic!("{algorithm} under {}: {error}", parameters.name),
                );
            }
        }
        let block = Plan::new(&request(Algorithm::Keccak256, 135, fresh, output), parameters);
        assert!(block.unwrap().failure.log2_total <= MAX_LOG2_GATE_FAILURE, "{}", parameters.name);
    }
}

#[test]
fn a_message_is_refused_only_if_its_repeats_are_too_noisy() {
    // Each `int8` fills a word with copies of its sign, so equal ones make many equal gates.
    let content = Content::Secret { length: 1, encoding: Encoding::Bits };
    let request = Request {
        layout: veilhash_circuit::Layout::Abi,
        parts: vec![Part { kind: SolidityType::Int(1), content }; 6],
        ..Request::secret_bytes(Algorithm::Keccak256, 0)
    };
    let circuit = Plan::new(&request, &Parameters::COMPACT).unwrap().circuit;
    let job = JobDescription::new(request, ResultFormat::Uint, &[]);
    let files = [(); 6].map(|()| COMPACT.secret.encrypt(&[1]));
    let read = |choices: [usize; 6]| {
        let parts = choices.iter().map(|&choice| files[choice].clone()).enumerate().collect();
        let run =
            Run { job: &job, circuit: &circuit, parts: &parts, stages: 0..1, state: Vec::new() };
        COMPACT.evaluator.advance(&mut [run], &Progress::default())
    };
    assert_eq!(read([0, 1, 2, 3, 4, 5]), Ok(()));
    assert_eq!(read([0, 1, 0, 3, 4, 5]), Ok(()));
    let error = read([0; 6]).unwrap_err().to_string();
    assert!(error.contains("repeats a ciphertext") && error.contains("2^-12"), "{error}");
}
