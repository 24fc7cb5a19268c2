//! The user's own key, of either kind, as `hash`, `encrypt` and `submit` use it.

use std::path::Path;

use anyhow::{Context, Result};
use veilhash_keys::KeyInfo;
use zeroize::Zeroizing;

use super::{Environment, files};
use crate::client::MAX_CIPHERTEXT_BYTES;
use crate::hash::{Leaf, Origin};
use crate::submission::keyed_hasher;
use crate::{ClientKey, Home, KeyKind, Parameters, PublicKey, SecretKey, SolidityType, Value};

/// What values are encrypted with.
#[derive(Clone)]
pub(super) enum Encryptor {
    Native(SecretKey),
    /// With a hasher that is keyed by the secret, if that is at hand.
    TfheRs(PublicKey, Option<Box<blake3::Hasher>>),
}

impl Encryptor {
    pub fn of(home: &Home) -> Result<Self> {
        Ok(match home.key_kind() {
            Some(KeyKind::TfheRs) => {
                let hasher = home.client_key().ok().map(|key| keyed_hasher(key.to_file()).into());
                Self::TfheRs(home.public_key()?, hasher)
            }
            _ => Self::Native(home.secret_key()?),
        })
    }

    /// The file of one value, which `submit` takes as a whole message.
    pub fn file(&self, value: Value) -> Result<Vec<u8>> {
        Ok(match self {
            Self::Native(key) if value.kind == SolidityType::Bytes => key.encrypt(&value.bytes),
            Self::Native(key) => key.encrypt_as(value.kind, &value.bytes),
            Self::TfheRs(key, _) => key.encrypt([value])?,
        })
    }

    /// A secret value of a message.
    pub fn leaf(&self, value: Value) -> Result<Leaf> {
        Ok(match self {
            Self::Native(key) => Leaf::secret(value.bytes, key),
            // The `tfhe` crate has no empty value, and a server sees every length anyway.
            Self::TfheRs(..) if value.bytes.is_empty() => Leaf::public(value.bytes),
            Self::TfheRs(_, hasher) => {
                let keyed_hash =
                    hasher.clone().map(|mut hasher| hasher.update(&value.bytes).finalize());
                Leaf { keyed_hash, ..Origin::Encrypted(self.file(value)?.into()).into() }
            }
        })
    }
}

impl Environment {
    /// Reads the public key in a file that the user named.
    pub fn public_key(&self, path: &Path) -> Result<PublicKey> {
        let file = files::read_checked(path, MAX_CIPHERTEXT_BYTES, KeyInfo::check_public_key)?;
        PublicKey::open(&file, self.catalogue).with_context(|| path.display().to_string())
    }

    /// Reads the client key in a file that the user named.
    pub fn client_key(&self, path: &Path) -> Result<ClientKey> {
        let file = files::read_checked(path, MAX_CIPHERTEXT_BYTES, ClientKey::check_header)?;
        let file = Zeroizing::new(file);
        ClientKey::open(&file, self.catalogue).with_context(|| path.display().to_string())
    }

    /// The parameter set to check and plan with when none is named: the first, or under the user's
    /// `tfhe-rs` key the first of that kind.
    pub fn default_parameters(&self) -> &'static Parameters {
        let kind = self.home().ok().and_then(|home| home.key_kind());
        let sets = self.catalogue.0;
        sets.iter().find(|parameters| Some(parameters.kind) == kind).unwrap_or(&sets[0])
    }
}
