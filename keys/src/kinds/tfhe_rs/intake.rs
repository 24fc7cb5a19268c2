//! Takes in a `tfhe-rs` key: finds the parts that we use, and checks their parameters.

use std::io::{BufRead, BufReader, Read};

use tfhe::core_crypto::commons::generators::MaskRandomGenerator;
use tfhe::integer::compression_keys::CompressionKey;
use tfhe::integer::key_switching_key::KeySwitchingKeyMaterial;
use tfhe::prelude::Tagged;
use tfhe::xof_key_set::CompressedXofKeySet;
use tfhe::{
    CompactPublicKey, CompressedCompactPublicKey, CompressedServerKey, ReRandomizationKey,
    ReRandomizationKeySwitchingKey, ServerKey, Tag,
};

use super::expansion::Expander;
use super::prepared::PreparedKey;
use super::rerandomize::Rerandomizer;
use super::serialization::{read, read_whole};
use super::standard::{Masks, StandardKeys};
use crate::file::tfhe_type_name;
use crate::{Catalogue, Error, FileKind, KeyId, KeyInfo};

pub(crate) const KEY_TYPES: [&str; 3] = ["CompressedServerKey", "ServerKey", "CompressedXofKeySet"];
const PUBLIC_KEY_TYPES: [&str; 2] = ["CompactPublicKey", "CompressedCompactPublicKey"];

/// The most that is read after a key. A compact public key has some 32 KB.
const MAX_PUBLIC_KEY_BYTES: u64 = 1 << 20;

/// Turns an uploaded key into its facts and the file that workers load.
///
/// `upload` gives `size` bytes: a safe-serialised key, then optionally its `CompactPublicKey`.
///
/// The `tfhe` crate can panic or abort on a malformed key, and this takes gigabytes for a large
/// one: call it in a process of its own, with a memory cap.
pub fn prepare_key(
    mut upload: impl Read,
    size: u64,
    id: KeyId,
    catalogue: Catalogue,
) -> Result<(KeyInfo, Vec<u8>), Error> {
    let mut upload = BufReader::with_capacity(1 << 20, &mut upload as &mut dyn Read);
    let mut parts = KeyParts::read(&mut upload, size)?;

    let mut rest = Vec::new();
    upload.take(MAX_PUBLIC_KEY_BYTES).read_to_end(&mut rest).map_err(|_| Error::Damaged)?;
    let uploaded = (!rest.is_empty()).then(|| public_key(&rest, &parts.tag)).transpose()?;

    let parameters = parts.keys.parameters(parts.compression.as_ref(), catalogue)?;
    let public_key = parts.public_key.clone().or(uploaded.clone());
    let expander = Expander::new(parts.casting.clone(), public_key, parameters);
    let rerandomizer = (parts.rerandomization(uploaded, expander.serves_only_lists())?)
        .map(|(public_key, keyswitch)| {
            Rerandomizer::new(
                public_key.into_raw_parts(),
                keyswitch.map(KeySwitchingKeyMaterial::into_raw_parts),
                parameters,
            )
        })
        .transpose()?;
    let info = KeyInfo {
        id,
        parameters: parameters.name.to_owned(),
        tag: parts.tag.data().to_vec(),
        accepted_tags: Vec::new(),
        compresses: parts.compression.is_some(),
        rerandomizes: rerandomizer.is_some(),
        compact: Some(expander.support(parameters)),
    };
    let file = PreparedKey::seal(
        info.clone(),
        parts.keys,
        parts.compression,
        rerandomizer,
        expander.casting,
    );
    Ok((info, file))
}

impl KeyInfo {
    /// Refuses a file that is not a public key to go with a `tfhe-rs` key, by its header alone.
    pub fn check_public_key(header: &[u8]) -> Result<(), Error> {
        match FileKind::of(header)? {
            kind if kind.is_tfhe_type(&PUBLIC_KEY_TYPES) => Ok(()),
            actual => Err(Error::WrongKind { expected: "a tfhe-rs CompactPublicKey", actual }),
        }
    }
}

/// Reads an uploaded public key, which must have the server key's tag.
fn public_key(file: &[u8], tag: &Tag) -> Result<tfhe::integer::CompactPublicKey, Error> {
    KeyInfo::check_public_key(file)?;
    let key: CompactPublicKey = match tfhe_type_name(file).as_deref() {
        Some("CompactPublicKey") => read_whole(file)?,
        _ => read_whole::<CompressedCompactPublicKey>(file)?.decompress(),
    };
    if key.tag() == tag {
        Ok(key.into_raw_parts().0)
    } else {
        Err(Error::UnfitPublicKey("it has another tag"))
    }
}

/// The parts of a key that we use.
pub(super) struct KeyParts {
    pub keys: StandardKeys,
    compression: Option<CompressionKey>,
    /// The keyswitch from the public key's secret, with which the crate expands users' inputs.
    pub casting: Option<KeySwitchingKeyMaterial>,
    rerandomization: Option<ReRandomizationKey>,
    /// An XOF set's own public key.
    public_key: Option<tfhe::integer::CompactPublicKey>,
    tag: Tag,
}

impl KeyParts {
    /// Reads the file of a server key, which has `size` bytes.
    pub fn of_file(file: &mut dyn Read, size: u64) -> Result<Self, Error> {
        Self::read(&mut BufReader::with_capacity(1 << 20, file), size)
    }

    fn read(upload: &mut BufReader<&mut dyn Read>, size: u64) -> Result<Self, Error> {
        let header = upload.fill_buf().map_err(|_| Error::Damaged)?;
        Ok(match tfhe_type_name(header).as_deref() {
            Some("ServerKey") => Self::of_server_key(read(upload, size)?)?,
            Some("CompressedServerKey") => Self::of_compressed(read(upload, size)?)?,
            Some("CompressedXofKeySet") => Self::of_xof_set(read(upload, size)?)?,
            _ => {
                let expected = "a tfhe-rs CompressedServerKey, ServerKey or CompressedXofKeySet";
                return Err(Error::WrongKind { expected, actual: FileKind::of(header)? });
            }
        })
    }

    fn of_server_key(key: ServerKey) -> Result<Self, Error> {
        let (compute, casting, compression, decompression, _, _, rerandomization, _, _, tag) =
            key.into_raw_parts();
        let keys = StandardKeys::of_fourier(compute, decompression)?;
        Ok(Self { keys, compression, casting, rerandomization, public_key: None, tag })
    }

    fn of_compressed(key: CompressedServerKey) -> Result<Self, Error> {
        let (compute, casting, compression, decompression, _, _, rerandomization, _, _, tag) =
            key.into_raw_parts();
        Ok(Self {
            keys: StandardKeys::of_seeded(compute, decompression, &mut Masks::OwnSeeds)?,
            compression: compression.map(|key| key.decompress()),
            casting: casting.map(|key| key.decompress()),
            rerandomization: rerandomization.map(|key| key.decompress()),
            public_key: None,
            tag,
        })
    }

    /// Expands an XOF set, all of whose masks come from one random stream. The crate expands it to
    /// Fourier keys only, so this follows the stream itself, and checks that it did so rightly by
    /// comparing its keyswitch key with the crate's.
    fn of_xof_set(set: CompressedXofKeySet) -> Result<Self, Error> {
        let public_key = set.decompress_parts::<CompactPublicKey>().into_raw_parts().0;
        let compression: Option<CompressionKey> = set.decompress_parts();
        let casting = set.decompress_parts();
        let rerandomization = set.decompress_parts();
        let expected = set.decompress_parts();

        let (seed, _, key) = set.into_raw_parts();
        let (compute, _, _, decompression, _, _, _, _, _, tag) = key.into_raw_parts();
        let mut masks =
            Masks::after(MaskRandomGenerator::new(seed), &public_key, compression.as_ref());
        let keys = StandardKeys::of_seeded(compute, decompression, &mut masks)?;
        keys.check_keyswitch(expected)?;
        Ok(Self { keys, compression, casting, rerandomization, public_key: Some(public_key), tag })
    }

    /// Chooses the public key and the keyswitch to re-randomise with. A key that was made for
    /// re-randomising always gets them, and any other only if a public key was `uploaded` that can
    /// reach the wires' key.
    fn rerandomization(
        &mut self,
        uploaded: Option<tfhe::integer::CompactPublicKey>,
        serves_only_lists: bool,
    ) -> Result<Option<(tfhe::integer::CompactPublicKey, Option<KeySwitchingKeyMaterial>)>, Error>
    {
        if let (Some(uploaded), Some(own)) = (&uploaded, &self.public_key)
            && uploaded != own
        {
            return Err(Error::UnfitPublicKey("the XOF set holds its own, and this is another"));
        }
        Ok(match self.rerandomization.take() {
            Some(ReRandomizationKey::DerivedCPKWithoutKeySwitch { cpk }) => Some((cpk, None)),
            Some(ReRandomizationKey::LegacyDedicatedCPK { ksk }) => {
                let keyswitch = match ksk {
                    ReRandomizationKeySwitchingKey::DedicatedKSK(keyswitch) => Some(keyswitch),
                    ReRandomizationKeySwitchingKey::UseCPKEncryptionKSK => self.casting.take(),
                };
                Some((self.public_key.take().or(uploaded).ok_or(Error::NoPublicKey)?, keyswitch))
            }
            None if serves_only_lists => None,
            None => uploaded.map(|public_key| (public_key, self.casting.take())),
        })
    }
}
