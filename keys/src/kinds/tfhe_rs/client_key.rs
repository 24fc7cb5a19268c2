//! The secret of a `tfhe-rs` key, for a user who holds it alone.

use std::fmt;
use std::sync::Arc;

use tfhe::prelude::Tagged;
use tfhe::shortint::client_key::atomic_pattern::AtomicPatternClientKey;
use tfhe::shortint::parameters::{
    ClassicPBSParameters, PARAM_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128, ReRandomizationParameters,
    ShortintParameterSet,
};
use tfhe::{CompactPublicKey, CompressedServerKey, ConfigBuilder};
use zeroize::Zeroizing;

use super::serialization::{file_of, read_whole};
use crate::{Catalogue, Error, FileKind, KeyId, KeyKind, Parameters};

/// The `tfhe` crate's `ClientKey`, which decrypts. Its clones share one copy, which is wiped when
/// the last is dropped.
#[derive(Clone)]
pub struct ClientKey {
    parameters: &'static Parameters,
    pub(super) secrets: Arc<Secrets>,
}

/// The two files that go with a new [`ClientKey`]. Anyone may have them.
pub struct PublishedKeys {
    /// A `CompressedServerKey`, with which a server computes.
    pub server_key: Vec<u8>,
    /// A `CompactPublicKey`, with which anyone encrypts.
    pub public_key: Vec<u8>,
}

pub(super) struct Secrets {
    file: Zeroizing<Vec<u8>>,
    pub tag: Vec<u8>,
    /// What the blocks of a plain value are under.
    pub wire_key: Zeroizing<Vec<u64>>,
    /// What blind rotations start from.
    pub small_key: Zeroizing<Vec<u64>>,
    /// What compressed lists are under.
    pub compression_key: Option<Zeroizing<Vec<u64>>>,
    /// What compact lists are under, if the public key has a secret of its own.
    pub compact_key: Option<Zeroizing<Vec<u64>>>,
}

impl ClientKey {
    /// Makes a key with a random tag, on all cores. Like an fhEVM network's, it has a public key
    /// with a secret of its own, and it compresses and re-randomises.
    ///
    /// # Panics
    /// If the parameters are for native keys.
    pub fn generate(parameters: &'static Parameters) -> (Self, PublishedKeys) {
        let mut tag = [0; 16];
        getrandom::fill(&mut tag).expect("the system gives random bytes");
        let mut key = tfhe::ClientKey::generate(parameters.crate_config());
        key.tag_mut().set_data(hex::encode(tag).as_bytes());
        let published = PublishedKeys {
            server_key: file_of(&CompressedServerKey::new(&key)),
            public_key: file_of(&CompactPublicKey::new(&key)),
        };
        let file = Zeroizing::new(file_of(&key));
        (Self::new(key, file, parameters), published)
    }

    /// Reads a safe-serialised `ClientKey`, whose parameters must be in the catalogue.
    pub fn open(file: &[u8], catalogue: Catalogue) -> Result<Self, Error> {
        Self::check_header(file)?;
        let key: tfhe::ClientKey = read_whole(file)?;
        let declared = ShortintParameterSet::from(key.computation_parameters());
        let parameters = catalogue.find_tfhe_rs(describe(declared), |parameters| {
            vec![describe(parameters.crate_parameters().into())]
        })?;
        let key = Self::new(key, Zeroizing::new(file.to_vec()), parameters);
        Error::check_size("secret", parameters.wire_dimension().0, key.secrets.wire_key.len())?;
        Ok(key)
    }

    /// Refuses a file that is not a client key, by its header alone.
    pub fn check_header(header: &[u8]) -> Result<(), Error> {
        match FileKind::of(header)? {
            kind if kind.is_tfhe_type(&["ClientKey"]) => Ok(()),
            actual => Err(Error::WrongKind { expected: "a tfhe-rs ClientKey", actual }),
        }
    }

    fn new(
        key: tfhe::ClientKey,
        file: Zeroizing<Vec<u8>>,
        parameters: &'static Parameters,
    ) -> Self {
        let (compute, compact, compression, .., tag) = key.into_raw_parts();
        let compute = compute.into_raw_parts();
        let small_key = match &compute.atomic_pattern {
            AtomicPatternClientKey::Standard(key) => key.small_lwe_secret_key().as_ref().to_vec(),
            AtomicPatternClientKey::KeySwitch32(_) => Vec::new(),
        };
        let secrets = Secrets {
            file,
            tag: tag.data().to_vec(),
            wire_key: compute.encryption_key().as_ref().to_vec().into(),
            small_key: small_key.into(),
            compression_key: compression
                .map(|key| key.into_raw_parts().post_packing_ks_key.into_container().into()),
            compact_key: compact
                .map(|(key, _)| key.into_raw_parts().into_raw_parts().0.into_container().into()),
        };
        Self { parameters, secrets: Arc::new(secrets) }
    }

    /// The label that the key's values carry. It may be empty.
    pub fn tag(&self) -> &[u8] {
        &self.secrets.tag
    }

    /// The key's file, as the crate's `safe_serialize` writes it.
    pub fn to_file(&self) -> &[u8] {
        &self.secrets.file
    }

    /// The key's parameter set.
    pub fn parameters(&self) -> &'static Parameters {
        self.parameters
    }
}

impl PublishedKeys {
    /// The id that the two have on a server, when they are uploaded together.
    pub fn id(&self) -> KeyId {
        let mut hasher = blake3::Hasher::new();
        KeyId(hasher.update(&self.server_key).update(&self.public_key).finalize().into())
    }
}

impl fmt::Debug for ClientKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ClientKey").finish_non_exhaustive()
    }
}

impl Parameters {
    /// The set as the crate takes it.
    fn crate_parameters(&self) -> ClassicPBSParameters {
        let noise = (self.noise)(self);
        ClassicPBSParameters {
            lwe_dimension: self.lwe_dimension,
            polynomial_size: self.ring().polynomial_size,
            lwe_noise_distribution: noise.lwe,
            glwe_noise_distribution: noise.glwe,
            ks_base_log: self.keyswitch_base_log,
            ks_level: self.keyswitch_levels,
            ..PARAM_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128
        }
    }

    fn crate_config(&self) -> ConfigBuilder {
        let public_key = self.public_key.expect("a native key is a SecretKey");
        let config = ConfigBuilder::with_custom_parameters(self.crate_parameters())
            .use_dedicated_compact_public_key_parameters(public_key)
            .enable_ciphertext_re_randomization(
                ReRandomizationParameters::DerivedCPKWithoutKeySwitch,
            )
            // A second bootstrap key, only for random numbers. The crate can do without it.
            .use_dedicated_oprf_key(false);
        self.compression.into_iter().fold(config, ConfigBuilder::enable_compression)
    }
}

impl Catalogue {
    /// The `tfhe-rs` set that supports a key of this description.
    pub(super) fn find_tfhe_rs(
        self,
        actual: String,
        supported: impl Fn(&Parameters) -> Vec<String>,
    ) -> Result<&'static Parameters, Error> {
        let sets = || self.0.iter().filter(|parameters| parameters.kind == KeyKind::TfheRs);
        sets().find(|parameters| supported(parameters).contains(&actual)).ok_or_else(|| {
            let supported = sets().flat_map(|set| supported(set).pop()).collect::<Vec<_>>();
            Error::UnsupportedKey { actual, supported: supported.join(" or ") }
        })
    }
}

/// What decides the form and the security of a key's secrets.
fn describe(set: ShortintParameterSet) -> String {
    format!(
        "[dimensions {} and {}×{}, blocks of {}×{} values under the {:?} key, noise {:?}]",
        set.lwe_dimension().0,
        set.glwe_dimension().0,
        set.polynomial_size().0,
        set.message_modulus().0,
        set.carry_modulus().0,
        set.encryption_key_choice(),
        set.glwe_noise_distribution(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shipped_set_is_the_crates_default() {
        assert_eq!(
            Parameters::TFHE_RS.crate_parameters(),
            PARAM_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128
        );
    }
}
