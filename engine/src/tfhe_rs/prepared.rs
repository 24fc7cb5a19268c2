//! What workers need of a `tfhe-rs` key, in the standard domain and in a file of ours.

use bincode::Options;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tfhe::integer::compression_keys::CompressionKey;
use tfhe::{Unversionize, Versionize};

use super::rerandomize::Rerandomizer;
use crate::backend::GateKeys;
use crate::file::encoding;
use crate::{Catalogue, Error, FileKind, KeyInfo, Parameters};

/// The contents of a prepared key's file.
#[derive(Serialize, Deserialize)]
pub(crate) struct PreparedKey {
    info: KeyInfo,
    gates: GateKeys,
    compression: Versioned,
    public_key: Versioned,
    rerandomization_keyswitch: Versioned,
}

/// The keys that the crate's own functions use at a job's two ends. A native key has none.
#[derive(Default)]
pub(crate) struct Extras {
    pub(super) compression: Option<CompressionKey>,
    pub(super) rerandomizer: Option<Rerandomizer>,
    /// About how many bytes of memory they hold.
    pub size: usize,
}

impl PreparedKey {
    pub(super) fn seal(
        info: KeyInfo,
        gates: GateKeys,
        compression: Option<CompressionKey>,
        rerandomizer: Option<Rerandomizer>,
    ) -> Vec<u8> {
        let (public_key, keyswitch) =
            rerandomizer.map(|parts| (parts.public_key, parts.keyswitch)).unzip();
        FileKind::PreparedKey.seal(&Self {
            info,
            gates,
            compression: Versioned::new(compression),
            public_key: Versioned::new(public_key),
            rerandomization_keyswitch: Versioned::new(keyswitch.flatten()),
        })
    }

    /// Only [`super::prepare_key`] writes these files, and it has checked every shape.
    pub fn open(
        file: &[u8],
        catalogue: Catalogue,
    ) -> Result<(&'static Parameters, KeyInfo, GateKeys, Extras), Error> {
        let key: Self = FileKind::PreparedKey.open(file)?;
        let keyswitch = key.rerandomization_keyswitch.get()?;
        let extras = Extras {
            compression: key.compression.get()?,
            rerandomizer: key
                .public_key
                .get()?
                .map(|public_key| Rerandomizer { public_key, keyswitch }),
            size: file.len().saturating_sub(key.gates.size()),
        };
        Ok((catalogue.find(&key.info.parameters)?, key.info, key.gates, extras))
    }
}

/// An optional value of the crate's, in the form that its later versions can read.
#[derive(Serialize, Deserialize)]
struct Versioned(Option<Vec<u8>>);

impl Versioned {
    fn new(value: Option<impl Versionize>) -> Self {
        Self(value.map(|value| {
            encoding().serialize(&value.versionize()).expect("the crate's types serialise")
        }))
    }

    fn get<T: Unversionize<VersionedOwned: DeserializeOwned>>(&self) -> Result<Option<T>, Error> {
        let read = |bytes: &Vec<u8>| T::unversionize(encoding().deserialize(bytes).ok()?).ok();
        self.0.as_ref().map(|bytes| read(bytes).ok_or(Error::Damaged)).transpose()
    }
}
