//! Keys in the form of Zama's network: with compression, a public key that is cast to the small key,
//! and the older way to re-randomise.

use tfhe::core_crypto::prelude::{CiphertextModulusLog, LweCiphertextCount};
#[cfg(feature = "compression-enum")]
use tfhe::shortint::parameters::list_compression::ClassicCompressionParameters as Compression;
#[cfg(not(feature = "compression-enum"))]
use tfhe::shortint::parameters::list_compression::CompressionParameters as Compression;
use tfhe::shortint::parameters::{
    COMP_PARAM_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128 as COMPRESSION, ClassicPBSParameters,
    CompactPublicKeyEncryptionParameters, DecompositionBaseLog, DecompositionLevelCount,
    DynamicDistribution, GlweDimension, LweDimension,
    PARAM_KEYSWITCH_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128 as CASTING,
    PARAM_KEYSWITCH_TO_BIG_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128 as TO_BIG,
    PARAM_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128 as COMPUTING,
    PARAM_PKE_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128 as PUBLIC_KEY, PolynomialSize,
};
use tfhe::{Config, ConfigBuilder};

pub fn real() -> Config {
    config(ConfigBuilder::default().enable_compression(COMPRESSION), PUBLIC_KEY)
}

/// The set that `veilhash-toy` calls `toy-tfhe-rs`. It has no security at all.
pub fn toy() -> Config {
    let noise = DynamicDistribution::new_t_uniform(1);
    let computing = ClassicPBSParameters {
        lwe_dimension: LweDimension(2),
        polynomial_size: PolynomialSize(512),
        lwe_noise_distribution: noise,
        glwe_noise_distribution: noise,
        ks_base_log: DecompositionBaseLog(7),
        ks_level: DecompositionLevelCount(2),
        ..COMPUTING
    };
    let compression = Compression {
        br_level: DecompositionLevelCount(1),
        br_base_log: DecompositionBaseLog(23),
        packing_ks_level: DecompositionLevelCount(1),
        packing_ks_base_log: DecompositionBaseLog(20),
        packing_ks_polynomial_size: PolynomialSize(16),
        packing_ks_glwe_dimension: GlweDimension(1),
        lwe_per_glwe: LweCiphertextCount(16),
        storage_log_modulus: CiphertextModulusLog(10),
        packing_ks_key_noise_distribution: noise,
    };
    #[cfg(feature = "compression-enum")]
    let compression = tfhe::shortint::parameters::CompressionParameters::Classic(compression);
    let public_key = CompactPublicKeyEncryptionParameters {
        encryption_lwe_dimension: LweDimension(32),
        encryption_noise_distribution: noise,
        ..PUBLIC_KEY
    };
    config(
        ConfigBuilder::with_custom_parameters(computing).enable_compression(compression),
        public_key,
    )
}

fn config(builder: ConfigBuilder, public_key: CompactPublicKeyEncryptionParameters) -> Config {
    builder
        .use_dedicated_compact_public_key_parameters((public_key, CASTING))
        .enable_ciphertext_re_randomization(TO_BIG)
        .build()
}
