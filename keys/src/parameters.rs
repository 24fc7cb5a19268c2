//! What a parameter set is, and the sizes that follow from it.

use tfhe::core_crypto::prelude::{
    DecompositionBaseLog, DecompositionLevelCount, DynamicDistribution, GlweDimension,
    LweDimension, PolynomialSize,
};
use tfhe::shortint::parameters::{
    CompactPublicKeyEncryptionParameters, CompressionParameters, ShortintKeySwitchingParameters,
};
use veilhash_circuit::NoiseModel;

use crate::BatchParameters;

/// The rows in a band, which is the piece of a keyswitch key that is stored and loaded at a time.
pub const KEYSWITCH_BAND: usize = 128;

/// Blind rotations round their accumulator to one digit of this many bits.
pub const ROTATION_BASE_LOG: DecompositionBaseLog = DecompositionBaseLog(23);
/// The digits of a blind rotation.
pub const ROTATION_LEVELS: DecompositionLevelCount = DecompositionLevelCount(1);

/// Who makes a key, which decides the form of its ciphertexts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyKind {
    /// A key made by [`crate::SecretKey::generate`].
    Native,
    /// A server key of the `tfhe` crate's high-level API.
    TfheRs,
}

impl std::fmt::Display for KeyKind {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Native => "native",
            Self::TfheRs => "tfhe-rs",
        })
    }
}

/// The shape of a key. Files name their set, so a released set never changes.
#[derive(Clone, Copy, Debug)]
pub struct Parameters {
    /// The name in files and on the command line.
    pub name: &'static str,
    /// Who makes such keys.
    pub kind: KeyKind,
    /// `n`: the steps of a blind rotation.
    pub lwe_dimension: LweDimension,
    /// `k`: the polynomials in an accumulator's mask.
    pub glwe_dimension: GlweDimension,
    /// `N`: the coefficients of a polynomial.
    pub polynomial_size: PolynomialSize,
    /// How many gates share one mask through a blind rotation, each under keys of its own.
    pub slots: usize,
    /// The bits in a digit of the keyswitch.
    pub keyswitch_base_log: DecompositionBaseLog,
    /// The digits of the keyswitch.
    pub keyswitch_levels: DecompositionLevelCount,
    /// How many of the GLWE key's last coefficients are zero. A key that has any is called partial.
    pub zero_coefficients: usize,
    /// Whether the LWE key is the start of the GLWE key, which is called shared randomness.
    pub shared_randomness: bool,
    /// Whether keys are made over [`Self::ring`], and folded to this shape when they are loaded.
    pub is_folded: bool,
    /// The compression that a `tfhe-rs` key may come with.
    pub compression: Option<CompressionParameters>,
    /// The public key of a `tfhe-rs` key that is made here, and the keyswitch from its secret.
    pub public_key: Option<(CompactPublicKeyEncryptionParameters, ShortintKeySwitchingParameters)>,
    /// The parameters of the batch key that such a key may have.
    pub batch: &'static BatchParameters,
    /// Derives the set's noise from its other fields.
    pub noise: fn(&Self) -> Noise,
}

/// The noise in a parameter set's keys, and the noise that it causes on wires.
#[derive(Clone, Copy, Debug)]
pub struct Noise {
    /// The noise of an encryption under the LWE key.
    pub lwe: DynamicDistribution<u64>,
    /// The noise of an encryption under the GLWE key.
    pub glwe: DynamicDistribution<u64>,
    /// The variances that the noise accounting works with.
    pub model: NoiseModel,
}

impl Parameters {
    /// The shape in which the `tfhe` crate holds such a key: one polynomial of `k·N` coefficients.
    pub fn ring(&self) -> Self {
        let polynomial_size = PolynomialSize(self.wire_dimension().0);
        Self { glwe_dimension: GlweDimension(1), polynomial_size, slots: 1, ..*self }
    }

    /// What the noise accounting needs to know.
    pub fn noise_model(&self) -> NoiseModel {
        (self.noise)(self).model
    }

    /// `k·N`: the length of a wire's mask.
    pub fn wire_dimension(&self) -> LweDimension {
        self.glwe_dimension.to_equivalent_lwe_dimension(self.polynomial_size)
    }

    /// The polynomials of an accumulator: its mask, and a body for each slot.
    pub fn polynomials(&self) -> usize {
        self.glwe_dimension.0 + self.slots
    }

    /// The coefficients of a wire's mask that the keyswitch must switch. Those before them are
    /// under the LWE key already, and those after them meet zeros.
    pub fn switched_coefficients(&self) -> std::ops::Range<usize> {
        let shared = if self.shared_randomness { self.lwe_dimension.0 } else { 0 };
        shared..self.wire_dimension().0 - self.zero_coefficients
    }

    /// The words of a keyswitched ciphertext: its mask, and a body for each slot.
    pub fn switched_size(&self) -> usize {
        self.lwe_dimension.0 + self.slots
    }

    /// The rows of one slot's keyswitch key.
    pub fn keyswitch_rows(&self) -> usize {
        self.switched_coefficients().len() * self.keyswitch_levels.0
    }

    /// How many bands one slot's keyswitch key comes in.
    pub fn keyswitch_bands(&self) -> usize {
        self.keyswitch_rows().div_ceil(KEYSWITCH_BAND)
    }

    /// The rows of a keyswitch key that make up one band.
    pub fn keyswitch_band(&self, band: usize) -> std::ops::Range<usize> {
        band * KEYSWITCH_BAND..self.keyswitch_rows().min((band + 1) * KEYSWITCH_BAND)
    }

    /// The words of one step of a bootstrap key.
    pub fn step_size(&self) -> usize {
        self.polynomials().pow(2) * self.polynomial_size.0
    }
}
