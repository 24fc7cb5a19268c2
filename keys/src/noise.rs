//! The noise of a parameter set, from the `tfhe` crate's security curve and variance formulas.

use tfhe::core_crypto::commons::dispersion::DispersionParameter;
use tfhe::core_crypto::commons::noise_formulas::centered_mean_shifted_modulus_switch::centered_binary_shifted_modulus_switch_additive_variance;
use tfhe::core_crypto::commons::noise_formulas::{
    lwe_keyswitch, lwe_programmable_bootstrap, secure_noise,
};
use tfhe::core_crypto::prelude::{
    DynamicDistribution, LweDimension, LweKeyswitchKeyOwned, UnsignedInteger,
};
use tfhe::shortint::parameters::CompactPublicKeyEncryptionParameters;
use veilhash_circuit::{FailureBound, NoiseModel, Torus};

use crate::parameters::{Noise, Parameters, ROTATION_BASE_LOG, ROTATION_LEVELS};

/// Keys are made, and messages encrypted, modulo 2⁶⁴.
const KEY_MODULUS: f64 = (1u128 << 64) as f64;
/// Wires and accumulators are modulo 2³².
const WIRE_MODULUS: f64 = (1u64 << 32) as f64;

/// The deviation allowed to a wire of a native digest, in deviations of a gate's tap. SHA-256 comes
/// nearest, with 12: a bit is three taps of one gate, times 4.
const PARITY_IN_TAPS: f64 = 16.0;

/// The variance that a trip through the crate's FFT and back may add to a `ServerKey`, as a share
/// of the key's own. It measures about one half.
const ROUND_TRIP_IN_KEY_NOISE: f64 = 0.6;

/// The variance that a `tfhe-rs` input's block may have, in variances of the crate's bootstrap.
/// Decompression under a `ServerKey` may leave 1.4, as it takes 1,024 steps instead of 918 and the
/// key has been through the FFT. The other 0.1 is for re-randomising.
const BLOCK_IN_BOOTSTRAPS: f64 = 1.5;

/// A gate's rotation multiplies a product's error by `X^a − 1`, and its rounding counts whatever
/// the key's bit: twice a low-noise rotation's variance. The rest is for the monomials' rounding.
const GATE_ROTATION_FACTOR: f64 = 2.1;

/// The share of a block's variance that re-randomising may add.
pub(crate) const RERANDOMIZATION_SHARE: f64 = 0.1 / BLOCK_IN_BOOTSTRAPS;

/// The least Gaussian noise that gives 132 bits of security.
pub fn secure_gaussian(parameters: &Parameters) -> Noise {
    let secure = |dimension| {
        secure_noise::minimal_lwe_variance_for_132_bits_security_gaussian(dimension, KEY_MODULUS)
    };
    let lwe = secure(parameters.lwe_dimension);
    let glwe = secure(secret_dimension(parameters));
    let keyswitch = lwe_keyswitch::keyswitch_additive_variance_132_bits_security_gaussian(
        LweDimension(parameters.switched_coefficients().len()),
        parameters.lwe_dimension,
        parameters.keyswitch_base_log,
        parameters.keyswitch_levels,
        WIRE_MODULUS,
        KEY_MODULUS,
    );
    let step = lwe_programmable_bootstrap::pbs_variance_132_bits_security_gaussian_fft_mul(
        LweDimension(1),
        parameters.glwe_dimension,
        parameters.polynomial_size,
        ROTATION_BASE_LOG,
        ROTATION_LEVELS,
        f64::MANTISSA_DIGITS.into(),
        KEY_MODULUS,
    );

    // The formulas are for one slot and a full key. Each further slot's keyswitch adds its key's
    // noise to all slots.
    let digits = parameters.keyswitch_rows() as f64 * digit_power(parameters.keyswitch_base_log.0);
    let other_slots = (parameters.slots - 1) as f64 * digits * lwe.0;
    // A partial key's rows are noisier. A step's error grows at most with its number of rows, but
    // for the rounding of the accumulator, of which a slot's phase sees the mask and one body.
    let excess = glwe.0 - secure(parameters.wire_dimension()).0;
    let rows = parameters.glwe_dimension.0 as f64 + 1.0;
    let partial = digits_power(parameters) * excess;
    let rounding = (1.0 + parameters.wire_dimension().0 as f64 / 2.0) / 24.0
        * 0.25f64.powi(ROTATION_BASE_LOG.0 as i32);
    let step = rounding + (step.0 + partial - rounding) * parameters.polynomials() as f64 / rows;

    Noise {
        lwe: DynamicDistribution::new_gaussian(lwe),
        glwe: DynamicDistribution::new_gaussian(glwe),
        model: model(parameters, keyswitch.0 + other_slots, [step; 2], glwe.0),
    }
}

/// The least bounded noise that gives 132 bits of security, as in the crate's own sets.
pub fn secure_tuniform(parameters: &Parameters) -> Noise {
    let distribution = |dimension| {
        let bound =
            secure_noise::minimal_lwe_bound_for_132_bits_security_tuniform(dimension, KEY_MODULUS);
        DynamicDistribution::new_t_uniform(bound)
    };
    let wire_dimension = parameters.wire_dimension();
    let keyswitch = lwe_keyswitch::keyswitch_additive_variance_132_bits_security_tuniform(
        wire_dimension,
        parameters.lwe_dimension,
        parameters.keyswitch_base_log,
        parameters.keyswitch_levels,
        WIRE_MODULUS,
        KEY_MODULUS,
    );
    let [folded, crates] = [*parameters, parameters.ring()].map(|shape| {
        lwe_programmable_bootstrap::pbs_variance_132_bits_security_tuniform_fft_mul(
            LweDimension(1),
            shape.glwe_dimension,
            shape.polynomial_size,
            ROTATION_BASE_LOG,
            ROTATION_LEVELS,
            f64::MANTISSA_DIGITS.into(),
            KEY_MODULUS,
        )
        .0
    });
    let fresh = secure_noise::minimal_lwe_variance_for_132_bits_security_tuniform(
        wire_dimension,
        KEY_MODULUS,
    );
    let round_trip = ROUND_TRIP_IN_KEY_NOISE * fresh.0 * digits_power(parameters);
    Noise {
        lwe: distribution(parameters.lwe_dimension),
        glwe: distribution(wire_dimension),
        model: model(parameters, keyswitch.0, [folded + round_trip, crates], fresh.0),
    }
}

/// Adds what working at 32 bits costs to the variances of a keyswitch, of one step of a blind
/// rotation (a gate's, and the crate's own) and of a fresh encryption.
fn model(parameters: &Parameters, keyswitch: f64, steps: [f64; 2], fresh: f64) -> NoiseModel {
    let lwe_dimension = parameters.lwe_dimension;
    let wire_dimension = parameters.wire_dimension();
    let digits = (parameters.slots * parameters.keyswitch_rows()) as f64
        * digit_power(parameters.keyswitch_base_log.0);
    let modulus_switch = centered_binary_shifted_modulus_switch_additive_variance(
        lwe_dimension,
        WIRE_MODULUS,
        2.0 * parameters.polynomial_size.0 as f64,
    );
    // Switching a slot to the first slot's key adds at most the noise of two steps.
    let [low_noise_rotation, crates_rotation] =
        steps.map(|step| (lwe_dimension.0 + 2) as f64 * (step + rounded(wire_dimension)));
    let rotation = GATE_ROTATION_FACTOR * low_noise_rotation;
    NoiseModel {
        rotation,
        low_noise_rotation,
        switching: keyswitch + digits * rounded(lwe_dimension) + modulus_switch.0,
        bit: fresh + rounded(wire_dimension),
        parity: PARITY_IN_TAPS.powi(2) * rotation,
        block: BLOCK_IN_BOOTSTRAPS * crates_rotation,
        slots: parameters.slots,
    }
}

/// The shape of a keyswitch key, as far as its noise depends on that.
#[derive(Clone, Copy)]
pub(crate) struct Keyswitch {
    /// The dimension of its input.
    pub from: usize,
    pub base_log: usize,
    pub levels: usize,
}

impl Keyswitch {
    pub fn of<Word: UnsignedInteger>(key: &LweKeyswitchKeyOwned<Word>) -> Self {
        Self {
            from: key.input_key_lwe_dimension().0,
            base_log: key.decomposition_base_log().0,
            levels: key.decomposition_level_count().0,
        }
    }

    /// The keyswitch before each gate.
    pub fn of_gates(parameters: &Parameters) -> Self {
        Self {
            from: parameters.wire_dimension().0,
            base_log: parameters.keyswitch_base_log.0,
            levels: parameters.keyswitch_levels.0,
        }
    }

    /// The variance that it adds, if each of its rows has the variance `row`.
    pub fn variance(self, row: f64) -> f64 {
        let rounding = 0.25f64.powi((self.base_log * self.levels) as i32) / 24.0;
        self.from as f64 * (rounding + self.levels as f64 * digit_power(self.base_log) * row)
    }
}

/// The bound on the failure of a blind rotation that unpacks a block of a compact list. Its input
/// has at most a block's noise, goes through these keyswitches, and holds one of 16 values.
pub(crate) fn log2_expansion_failure(
    parameters: &Parameters,
    to_big: Option<Keyswitch>,
    to_small: Keyswitch,
) -> f64 {
    let Noise { lwe, glwe, model } = (parameters.noise)(parameters);
    let n = parameters.lwe_dimension;
    let modulus = 2.0 * parameters.ring().polynomial_size.0 as f64;
    let input = model.block
        + to_big.map_or(0.0, |keyswitch| keyswitch.variance(variance(glwe)))
        + to_small.variance(variance(lwe) + rounded(n))
        + centered_binary_shifted_modulus_switch_additive_variance(n, WIRE_MODULUS, modulus).0;
    FailureBound::of_gate(Torus::one_over(64), input).log2_per_gate
}

/// The variance of an encryption under a public key.
pub(crate) fn of_public_key(key: &CompactPublicKeyEncryptionParameters) -> f64 {
    (key.encryption_lwe_dimension.0 as f64 + 1.0) * variance(key.encryption_noise_distribution)
}

pub(crate) fn variance(distribution: DynamicDistribution<u64>) -> f64 {
    match distribution {
        DynamicDistribution::Gaussian(gaussian) => gaussian.standard_dev().get_variance().0,
        DynamicDistribution::TUniform(bounded) => bounded.variance(KEY_MODULUS).0,
    }
}

/// The variance that rounding a ciphertext to 32 bits adds, at most.
fn rounded(dimension: LweDimension) -> f64 {
    (1.0 + dimension.0 as f64) / 12.0 / WIRE_MODULUS.powi(2)
}

/// The coefficients of the GLWE key that are secret.
fn secret_dimension(parameters: &Parameters) -> LweDimension {
    LweDimension(parameters.switched_coefficients().end)
}

/// What a step of a rotation multiplies its key's variance by, with one slot.
fn digits_power(parameters: &Parameters) -> f64 {
    let digits = (parameters.glwe_dimension.0 + 1) * parameters.polynomial_size.0;
    digits as f64 * digit_power(ROTATION_BASE_LOG.0)
}

/// The mean square of a balanced digit.
pub(crate) fn digit_power(base_log: usize) -> f64 {
    (4f64.powi(base_log as i32) + 2.0) / 12.0
}
