//! What workers need of a `tfhe-rs` key, in the standard domain and in a file of ours.

use bincode::Options;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tfhe::integer::compression_keys::CompressionKey;
use tfhe::{Unversionize, Versionize};

use super::casting::CastingKey;
use super::converter::IntegerConverter;
use super::expansion::Expander;
use super::fold::fold;
use super::rerandomize::Rerandomizer;
use super::standard::StandardKeys;
use crate::file::{RawBytes, encoding, sealed_size};
use crate::gate_keys::{GateKeys, RotationKey};
use crate::wire::narrow;
use crate::{Catalogue, CompactSupport, Error, FileKind, KeyId, KeyInfo, Parameters};

/// The contents of a prepared key's file.
#[derive(Serialize, Deserialize)]
struct PreparedKeyContents<'a> {
    id: KeyId,
    parameters: String,
    tag: Vec<u8>,
    compresses: bool,
    rerandomizes: bool,
    /// The keyswitch key, rounded to 32 bits.
    #[serde(borrow)]
    keyswitch: RawBytes<'a>,
    bootstrap: RawBytes<'a>,
    decompression: RawBytes<'a>,
    compression: Versioned<'a>,
    public_key: Versioned<'a>,
    rerandomization_keyswitch: Versioned<'a>,
}

/// What follows those from version 2 on: the parts that expand compact lists.
#[derive(Default, Serialize, Deserialize)]
struct CompactContents<'a> {
    support: Option<CompactSupport>,
    #[serde(borrow)]
    casting_to_small: Versioned<'a>,
    casting_to_big: Versioned<'a>,
}

/// A prepared key's file, opened.
pub(crate) struct PreparedKey<'a> {
    pub parameters: &'static Parameters,
    contents: PreparedKeyContents<'a>,
    compact: CompactContents<'a>,
}

impl<'a> PreparedKey<'a> {
    pub(super) fn seal(
        info: KeyInfo,
        keys: StandardKeys,
        compression: Option<CompressionKey>,
        rerandomizer: Option<Rerandomizer>,
        casting: Option<CastingKey>,
    ) -> Vec<u8> {
        let (public_key, keyswitch) =
            rerandomizer.map(|parts| (parts.public_key, parts.keyswitch)).unzip();
        let narrowed = keys.keyswitch.into_container().into_iter().map(narrow);
        let decompression = keys.decompression.map(|key| key.into_container());
        let contents = PreparedKeyContents {
            id: info.id,
            parameters: info.parameters,
            tag: info.tag,
            compresses: info.compresses,
            rerandomizes: info.rerandomizes,
            keyswitch: narrowed.flat_map(u32::to_le_bytes).collect(),
            bootstrap: RawBytes::of_words(keys.bootstrap.into_container()),
            decompression: RawBytes::of_words(decompression.unwrap_or_default()),
            compression: Versioned::new(compression),
            public_key: Versioned::new(public_key),
            rerandomization_keyswitch: Versioned::new(keyswitch.flatten()),
        };
        let mut compact = CompactContents { support: info.compact, ..Default::default() };
        match casting {
            Some(CastingKey::Small(key)) => compact.casting_to_small = Versioned::new(Some(key)),
            Some(CastingKey::Big(key)) => compact.casting_to_big = Versioned::new(Some(key)),
            None => {}
        }
        FileKind::PreparedKey.seal(&(contents, compact))
    }

    /// Opens a file without checking the keys' shapes: [`super::prepare_key`] did, as it wrote it.
    pub fn open(file: &'a [u8], catalogue: Catalogue) -> Result<Self, Error> {
        let (contents, compact): (PreparedKeyContents<'_>, _) = match FileKind::version(file) {
            Some(1) => (FileKind::PreparedKey.open(file)?, CompactContents::default()),
            _ => FileKind::PreparedKey.open(file)?,
        };
        Ok(Self { parameters: catalogue.find(&contents.parameters)?, contents, compact })
    }

    /// The first row of the keyswitch key, from the `start` of a file alone.
    pub(super) fn first_keyswitch_row(
        start: &'a [u8],
        parameters: &Parameters,
    ) -> Result<&'a [u8], Error> {
        // The fields before that key, and its length.
        let before: (KeyId, &str, &[u8], bool, bool, u64) = FileKind::PreparedKey.peek(start)?;
        let rest = &start[sealed_size(&before) - blake3::OUT_LEN..];
        rest.get(..parameters.switched_size() * size_of::<u32>()).ok_or(Error::Damaged)
    }

    pub fn info(&self) -> KeyInfo {
        KeyInfo {
            id: self.contents.id,
            parameters: self.contents.parameters.clone(),
            tag: self.contents.tag.clone(),
            accepted_tags: Vec::new(),
            compresses: self.contents.compresses,
            rerandomizes: self.contents.rerandomizes,
            compact: self.compact.support.clone(),
        }
    }

    pub(super) fn converter(&self) -> Result<IntegerConverter, Error> {
        let PreparedKeyContents { compression, public_key, rerandomization_keyswitch, .. } =
            &self.contents;
        let keyswitch = rerandomization_keyswitch.get()?;
        let CompactContents { support, casting_to_small, casting_to_big } = &self.compact;
        let casting = (casting_to_small.get()?.map(CastingKey::Small))
            .or(casting_to_big.get()?.map(CastingKey::Big));
        let stored =
            [compression, public_key, rerandomization_keyswitch, casting_to_small, casting_to_big];
        Ok(IntegerConverter {
            compression: compression.get()?,
            rerandomizer: public_key
                .get()?
                .map(|public_key| Rerandomizer { public_key, keyswitch }),
            expander: support
                .as_ref()
                .map(|support| Expander::load(casting, support))
                .transpose()?,
            size: stored.iter().flat_map(|value| &value.0).map(|bytes| bytes.len()).sum(),
        })
    }

    /// A key's steps as they are stored: over the crate's ring, and not folded.
    fn stored(&self, key: RotationKey) -> std::slice::Chunks<'_, [u8; 8]> {
        let words = match key {
            RotationKey::Bootstrap | RotationKey::Unpacking => self.contents.bootstrap.words(),
            RotationKey::Decompression => self.contents.decompression.words(),
            RotationKey::Merge => &[],
        };
        words.chunks(self.parameters.ring().step_size())
    }
}

impl GateKeys for PreparedKey<'_> {
    fn keyswitch_band(&self, _: usize, band: usize) -> Vec<u32> {
        let rows = self.parameters.keyswitch_band(band);
        let width = self.parameters.switched_size();
        let words = &self.contents.keyswitch.words()[rows.start * width..rows.end * width];
        words.iter().copied().map(u32::from_le_bytes).collect()
    }

    fn steps(&self, key: RotationKey) -> usize {
        self.stored(key).len()
    }

    fn step(&self, key: RotationKey, step: usize) -> Vec<u64> {
        let stored = self.stored(key).nth(step).unwrap_or_default();
        let words: Vec<u64> = stored.iter().copied().map(u64::from_le_bytes).collect();
        if key == RotationKey::Bootstrap { fold(self.parameters, &words) } else { words }
    }
}

/// An optional value of the crate's, in the form that its later versions can read.
#[derive(Default, Serialize, Deserialize)]
struct Versioned<'a>(#[serde(borrow)] Option<RawBytes<'a>>);

impl Versioned<'_> {
    fn new(value: Option<impl Versionize>) -> Self {
        Self(value.map(|value| {
            let bytes = encoding().serialize(&value.versionize());
            bytes.expect("the crate's types serialise").into_iter().collect()
        }))
    }

    fn get<T: Unversionize<VersionedOwned: DeserializeOwned>>(&self) -> Result<Option<T>, Error> {
        let read = |bytes: &RawBytes<'_>| T::unversionize(encoding().deserialize(bytes).ok()?).ok();
        self.0.as_ref().map(|bytes| read(bytes).ok_or(Error::Damaged)).transpose()
    }
}
