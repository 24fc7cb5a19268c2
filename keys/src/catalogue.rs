//! The parameter sets that ship. `docs/parameters.md` derives them.

use tfhe::core_crypto::prelude::{
    DecompositionBaseLog, DecompositionLevelCount, GlweDimension, LweDimension, PolynomialSize,
};
use tfhe::shortint::parameters::{
    COMP_PARAM_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128,
    PARAM_KEYSWITCH_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128,
    PARAM_PKE_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128,
};

use crate::{BatchParameters, Error, KeyKind, Parameters, noise};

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
}

impl Parameters {
    /// The default set, in which four gates share each blind rotation.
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
        is_folded: false,
        compression: None,
        public_key: None,
        batch: &BatchParameters::SECURE,
        noise: noise::secure_gaussian,
    };

    /// A set with a blind rotation for each gate, which keeps the evaluation key under 20 MB.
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
        is_folded: true,
        compression: Some(COMP_PARAM_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128),
        public_key: Some((
            PARAM_PKE_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128,
            PARAM_KEYSWITCH_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128,
        )),
        noise: noise::secure_tuniform,
        ..Self::COMPACT
    };
}
