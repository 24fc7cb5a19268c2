//! Parameter sets with no security at all, under which a hash takes about a second.

use tfhe::ConfigBuilder;
use tfhe::core_crypto::prelude::{
    CiphertextModulusLog, DecompositionBaseLog, DecompositionLevelCount, DynamicDistribution,
    GlweDimension, LweCiphertextCount, LweDimension, PolynomialSize,
};
use tfhe::shortint::parameters::list_compression::ClassicCompressionParameters;
use tfhe::shortint::parameters::v1_4::{
    V1_4_PARAM_KEYSWITCH_PKE_TO_BIG_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128_ZKV2 as TO_BIG,
    V1_4_PARAM_PKE_TO_BIG_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128_ZKV2 as REAL_PUBLIC_KEY,
};
use tfhe::shortint::parameters::{
    ClassicPBSParameters, CompactPublicKeyEncryptionParameters, CompressionParameters,
    EncryptionKeyChoice, PARAM_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128, ReRandomizationParameters,
    ShortintKeySwitchingParameters,
};
use veilhash_circuit::NoiseModel;
use veilhash_keys::{BatchParameters, Catalogue, KeyKind, Noise, Parameters};

/// The toy sets, the default first, and one real set for tests that need a large key.
pub const CATALOGUE: Catalogue = Catalogue(&[NATIVE, TFHE_RS, Parameters::COMPACT]);

const NOISE: DynamicDistribution<u64> = DynamicDistribution::new_t_uniform(1);

/// A native set with four slots, like the default one.
pub const NATIVE: Parameters = Parameters {
    name: "toy",
    lwe_dimension: LweDimension(2),
    glwe_dimension: GlweDimension(1),
    keyswitch_base_log: DecompositionBaseLog(6),
    keyswitch_levels: DecompositionLevelCount(2),
    batch: &BatchParameters::INSECURE_TOY,
    noise: |parameters| Noise {
        lwe: NOISE,
        glwe: NOISE,
        model: NoiseModel {
            rotation: 1e-10,
            low_noise_rotation: 5e-11,
            switching: 4e-6,
            bit: 1e-15,
            parity: 2.56e-8,
            block: 2e-10,
            slots: parameters.slots,
        },
    },
    ..Parameters::FAST
};

/// The set of keys that the `tfhe` crate makes from [`CRATE_PARAMETERS`].
pub const TFHE_RS: Parameters = Parameters {
    name: "toy-tfhe-rs",
    kind: KeyKind::TfheRs,
    slots: 1,
    keyswitch_base_log: DecompositionBaseLog(7),
    is_folded: true,
    compression: Some(COMPRESSION),
    public_key: Some((PUBLIC_KEY, CASTING)),
    ..NATIVE
};

/// [`TFHE_RS`], as the `tfhe` crate takes it.
pub const CRATE_PARAMETERS: ClassicPBSParameters = ClassicPBSParameters {
    lwe_dimension: TFHE_RS.lwe_dimension,
    polynomial_size: TFHE_RS.polynomial_size,
    lwe_noise_distribution: NOISE,
    glwe_noise_distribution: NOISE,
    ks_base_log: TFHE_RS.keyswitch_base_log,
    ks_level: TFHE_RS.keyswitch_levels,
    ..PARAM_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128
};

/// The compression that goes with [`CRATE_PARAMETERS`].
pub const COMPRESSION: CompressionParameters =
    CompressionParameters::Classic(ClassicCompressionParameters {
        br_level: DecompositionLevelCount(1),
        br_base_log: DecompositionBaseLog(23),
        packing_ks_level: DecompositionLevelCount(1),
        packing_ks_base_log: DecompositionBaseLog(20),
        packing_ks_polynomial_size: PolynomialSize(16),
        packing_ks_glwe_dimension: GlweDimension(1),
        lwe_per_glwe: LweCiphertextCount(16),
        storage_log_modulus: CiphertextModulusLog(10),
        packing_ks_key_noise_distribution: NOISE,
    });

/// The configuration of a `tfhe-rs` key with compression.
pub fn config() -> ConfigBuilder {
    ConfigBuilder::with_custom_parameters(CRATE_PARAMETERS).enable_compression(COMPRESSION)
}

/// A public key that has a secret of its own. It is short, so that proofs under it are quick.
pub const PUBLIC_KEY: CompactPublicKeyEncryptionParameters = CompactPublicKeyEncryptionParameters {
    encryption_lwe_dimension: LweDimension(32),
    encryption_noise_distribution: NOISE,
    ..REAL_PUBLIC_KEY
};

/// The keyswitch from the secret of [`PUBLIC_KEY`] to the small key, as in the crate's default.
pub const CASTING: ShortintKeySwitchingParameters = ShortintKeySwitchingParameters {
    ks_base_log: DecompositionBaseLog(7),
    ks_level: NATIVE.keyswitch_levels,
    destination_key: EncryptionKeyChoice::Small,
};

/// The configuration of a `tfhe-rs` key in the form of Zama's network: with compression, a public
/// key that is cast to the small key, and the older way to re-randomise.
pub fn network() -> ConfigBuilder {
    config()
        .use_dedicated_compact_public_key_parameters((PUBLIC_KEY, CASTING))
        .enable_ciphertext_re_randomization(LEGACY)
}

/// The configuration of a `tfhe-rs` key whose public key is cast to the wires' key.
pub fn with_public_key(rerandomization: ReRandomizationParameters) -> ConfigBuilder {
    let public_key = CompactPublicKeyEncryptionParameters {
        encryption_lwe_dimension: LweDimension(512),
        ..REAL_PUBLIC_KEY
    };
    config()
        .use_dedicated_compact_public_key_parameters((public_key, TO_BIG))
        .enable_ciphertext_re_randomization(rerandomization)
}

/// The older way to re-randomise, in which the server key holds a keyswitch and no public key.
pub const LEGACY: ReRandomizationParameters =
    ReRandomizationParameters::LegacyDedicatedCPKWithKeySwitch { rerand_ksk_params: TO_BIG };
