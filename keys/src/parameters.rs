//! Parameter sets. `docs/parameters.md` derives the shipped ones.

use tfhe::core_crypto::prelude::{
    DecompositionBaseLog, DecompositionLevelCount, GlweDimension, LweDimension, PolynomialSize,
};
use tfhe::shortint::parameters::{
    COMP_PARAM_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128, CompressionParameters,
};
use veilhash_circuit::{Encoding, NoiseModel};

use crate::Error;
use crate::backend::KEYSWITCH_BAND;
use crate::noise::{self, Noise};

/// Blind rotations round their accumulator to one digit of this many bits.
pub(crate) const ROTATION_BASE_LOG: DecompositionBaseLog = DecompositionBaseLog(23);
pub(crate) const ROTATION_LEVELS: DecompositionLevelCount = DecompositionLevelCount(1);

/// Who makes a key, which decides the form of its ciphertexts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyKind {
    /// Made by [`crate::SecretKey::generate`].
    Native,
    /// A server key of the `tfhe` crate's high-level API.
    TfheRs,
}

impl KeyKind {
    /// How results carry their bytes.
    pub fn output_encoding(self) -> Encoding {
        match self {
            Self::Native => Encoding::Parities,
            Self::TfheRs => Encoding::Blocks,
        }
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
    /// `N`.
    pub polynomial_size: PolynomialSize,
    /// How many gates share one mask through a blind rotation, each under keys of its own.
    pub slots: usize,
    /// The bits in a digit of the keyswitch.
    pub keyswitch_base_log: DecompositionBaseLog,
    /// The digits of the keyswitch.
    pub keyswitch_levels: DecompositionLevelCount,
    /// How many of the GLWE key's last coefficients are zero: a partial key, unless none.
    pub zero_coefficients: usize,
    /// Whether the LWE key is the start of the GLWE key: shared randomness.
    pub shared_randomness: bool,
    /// The compression that a `tfhe-rs` key may come with.
    pub compression: Option<CompressionParameters>,
    /// The noise that goes with the rest.
    pub noise: fn(&Self) -> Noise,
}

/// The parameter sets that a program accepts.
#[derive(Clone, Copy, Debug)]
pub struct Catalogue(pub &'static [Parameters]);

impl Catalogue {
    /// The sets that ship, all on the `tfhe` crate's 132-bit security curve.
    pub const SECURE: Self =
        Self(&[Parameters::FAST, Parameters::COMPACT, Parameters::SHARED, Parameters::TFHE_RS]);

    /// The set of that name.
    pub fn find(self, name: &str) -> Result<&'static Parameters, Error> {
        (self.0.iter().find(|parameters| parameters.name == name))
            .ok_or_else(|| Error::UnknownParameters(name.to_owned()))
    }

    /// The set of that name, if it is for native keys.
    pub fn find_native(self, name: &str) -> Result<&'static Parameters, Error> {
        (self.find(name).ok().filter(|parameters| parameters.kind == KeyKind::Native))
            .ok_or_else(|| Error::UnknownParameters(name.to_owned()))
    }
}

impl Parameters {
    /// The default: four gates a blind rotation.
    pub const FAST: Self = Self {
        name: "fast",
        kind: KeyKind::Native,
        lwe_dimension: LweDimension(843),
        glwe_dimension: GlweDimension(4),
        polynomial_size: PolynomialSize(512),
        slots: 4,
        keyswitch_base_log: DecompositionBaseLog(3),
        keyswitch_levels: DecompositionLevelCount(5),
        zero_coefficients: 0,
        shared_randomness: false,
        compression: None,
        noise: noise::secure_gaussian,
    };

    /// One gate a blind rotation, for an evaluation key under 20 MB.
    pub const COMPACT: Self = Self {
        name: "compact",
        lwe_dimension: LweDimension(756),
        slots: 1,
        keyswitch_base_log: DecompositionBaseLog(2),
        keyswitch_levels: DecompositionLevelCount(7),
        ..Self::FAST
    };

    /// [`Self::COMPACT`] with a partial key and shared randomness, which are newer assumptions.
    pub const SHARED: Self = Self {
        name: "shared",
        lwe_dimension: LweDimension(741),
        zero_coefficients: 16,
        shared_randomness: true,
        ..Self::COMPACT
    };

    /// The `tfhe` crate's default, `PARAM_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128`. Its keys are
    /// made over [`Self::ring`], and folded to this shape when they are loaded.
    pub const TFHE_RS: Self = Self {
        name: "tfhe-rs",
        kind: KeyKind::TfheRs,
        lwe_dimension: LweDimension(918),
        keyswitch_base_log: DecompositionBaseLog(4),
        keyswitch_levels: DecompositionLevelCount(4),
        compression: Some(COMP_PARAM_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128),
        noise: noise::secure_tuniform,
        ..Self::COMPACT
    };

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

    /// About the size of a native evaluation key's file, which holds its ciphertexts' bodies.
    pub fn key_bytes(&self) -> usize {
        let bootstrap = self.lwe_dimension.0 * self.polynomials() * self.polynomial_size.0;
        (bootstrap + self.slots * self.keyswitch_rows()) * self.slots * size_of::<u64>()
    }

    /// The words of a keyswitched ciphertext: its mask, and a body for each slot.
    pub(crate) fn switched_size(&self) -> usize {
        self.lwe_dimension.0 + self.slots
    }

    /// The rows of one slot's keyswitch key.
    pub(crate) fn keyswitch_rows(&self) -> usize {
        self.switched_coefficients().len() * self.keyswitch_levels.0
    }

    /// How many bands those rows come in.
    pub(crate) fn keyswitch_bands(&self) -> usize {
        self.keyswitch_rows().div_ceil(KEYSWITCH_BAND)
    }

    /// The rows of one band.
    pub(crate) fn keyswitch_band(&self, band: usize) -> std::ops::Range<usize> {
        band * KEYSWITCH_BAND..self.keyswitch_rows().min((band + 1) * KEYSWITCH_BAND)
    }

    /// The words of one step of a bootstrap key.
    pub(crate) fn step_size(&self) -> usize {
        self.polynomials().pow(2) * self.polynomial_size.0
    }
}
