//! The envelope of every file that Veilhash writes. `docs/formats.md` describes it.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;

use bincode::Options;
use serde::{Deserialize, Serialize};

use crate::Error;

const MAGIC: &[u8; 8] = b"VEILHASH";
const TAG_LENGTH: usize = 6;
const CHECKSUM_LENGTH: usize = blake3::OUT_LEN;

/// How many of a file's first bytes are enough for [`FileKind::of`].
pub const HEADER_LENGTH: usize = 256;

/// What a file holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FileKind {
    /// A native secret key.
    SecretKey,
    /// A native evaluation key.
    EvaluationKey,
    /// A native encrypted message.
    Message,
    /// A native encrypted result, as a client fetches it.
    Digest,
    /// A result in the full form that a later job can read. It stays in the service.
    FullDigest,
    /// What workers need of a `tfhe-rs` key. It stays in the service.
    PreparedKey,
    /// One value of a `tfhe-rs` compact list. It stays in the service.
    ListValue,
    /// The key that the batch engine computes with.
    BatchKey,
    /// The native encrypted results of some rows, as the batch engine packs them.
    PackedDigests,
    /// The results of some rows, packed, in the full form that a later job can read. It stays in
    /// the service.
    FullPackedDigests,
    /// The results of some rows under a `tfhe-rs` key, packed. It stays in the service.
    PackedValues,
    /// Encrypted rows, to be submitted as one job.
    Rows,
    /// The native encrypted result of a job that has rows.
    RowsResult,
    /// A safe-serialised value of the `tfhe` crate, by the name of its type.
    TfheRs(String),
}

/// How one of our kinds of file is written and named.
struct Format {
    kind: FileKind,
    tag: &'static [u8; TAG_LENGTH],
    /// The latest version of the contents. A change to them raises it for this kind alone.
    version: u16,
    description: &'static str,
}

#[rustfmt::skip]
static FORMATS: [Format; 13] = [
    Format { kind: FileKind::SecretKey, tag: b"secret", version: 1, description: "a secret key" },
    Format { kind: FileKind::EvaluationKey, tag: b"evalky", version: 1, description: "an evaluation key" },
    Format { kind: FileKind::Message, tag: b"messag", version: 2, description: "an encrypted message" },
    Format { kind: FileKind::Digest, tag: b"digest", version: 1, description: "an encrypted digest" },
    Format { kind: FileKind::FullDigest, tag: b"fulldg", version: 1, description: "a digest in a server's own form" },
    Format { kind: FileKind::PreparedKey, tag: b"prepky", version: 2, description: "a key in a server's own form" },
    Format { kind: FileKind::ListValue, tag: b"listvl", version: 1, description: "a list's value in a server's own form" },
    Format { kind: FileKind::BatchKey, tag: b"batchk", version: 2, description: "a batch key" },
    Format { kind: FileKind::PackedDigests, tag: b"packdg", version: 1, description: "packed encrypted digests" },
    Format { kind: FileKind::FullPackedDigests, tag: b"fullpk", version: 1, description: "packed digests in a server's own form" },
    Format { kind: FileKind::PackedValues, tag: b"packvl", version: 1, description: "tfhe-rs values in a server's own form" },
    Format { kind: FileKind::Rows, tag: b"rowsin", version: 1, description: "encrypted rows" },
    Format { kind: FileKind::RowsResult, tag: b"rowres", version: 1, description: "the encrypted result of rows" },
];

impl FileKind {
    /// What a file says that it holds, going by its first [`HEADER_LENGTH`] bytes.
    pub fn of(file: &[u8]) -> Result<Self, Error> {
        let Some(rest) = file.strip_prefix(MAGIC) else {
            return tfhe_type_name(file).map(Self::TfheRs).ok_or(Error::UnknownFile);
        };
        let known = FORMATS.iter().find(|format| rest.starts_with(format.tag));
        known.map(|format| format.kind.clone()).ok_or(Error::Damaged)
    }

    /// Refuses a file that is not of this kind.
    pub fn expect(self, file: &[u8]) -> Result<(), Error> {
        match Self::of(file)? {
            actual if actual == self => Ok(()),
            actual => Err(Error::WrongKind { expected: self.description(), actual }),
        }
    }

    /// Whether a file of ours is of this kind, and matches its checksum.
    pub fn is_whole(self, file: &[u8]) -> bool {
        self.contents(file).is_ok()
    }

    /// Whether it is one of these types of the `tfhe` crate.
    pub(crate) fn is_tfhe_type(&self, names: &[&str]) -> bool {
        matches!(self, Self::TfheRs(name) if names.contains(&name.as_str()))
    }

    /// Puts `contents` into a file of this kind.
    pub(crate) fn seal(self, contents: &impl Serialize) -> Vec<u8> {
        let format = self.format().expect("only our own kinds of file are sealed");
        self.seal_version(format.version, contents)
    }

    /// Puts `contents` into a file of this kind and version.
    pub(crate) fn seal_version(self, version: u16, contents: &impl Serialize) -> Vec<u8> {
        self.seal_with_tail(version, contents, 0, |_| {})
    }

    /// The same, with `length` more bytes after the contents, which `write` fills in place.
    pub(crate) fn seal_with_tail(
        self,
        version: u16,
        contents: &impl Serialize,
        length: usize,
        write: impl FnOnce(&mut [u8]),
    ) -> Vec<u8> {
        let format = self.format().expect("only our own kinds of file are sealed");
        // Reserved exactly, so that growing leaves no copy of a secret behind.
        let mut file = Vec::with_capacity(sealed_size(contents) + length);
        file.extend([&MAGIC[..], format.tag, &version.to_le_bytes()].concat());
        encoding().serialize_into(&mut file, contents).expect("our types serialise");
        let tail = file.len();
        file.resize(tail + length, 0);
        write(&mut file[tail..]);
        file.extend(*blake3::hash(&file).as_bytes());
        file
    }

    /// The contents of a file of this kind, if it is whole.
    pub(crate) fn open<'a, T: Deserialize<'a>>(self, file: &'a [u8]) -> Result<T, Error> {
        encoding().deserialize(self.contents(file)?).map_err(|_| Error::Damaged)
    }

    /// The start of the contents of a file of this kind, from the file's first bytes alone.
    pub(crate) fn peek<'a, T: Deserialize<'a>>(self, start: &'a [u8]) -> Result<T, Error> {
        self.clone().expect(start)?;
        let contents = self.after_header(start)?;
        encoding().allow_trailing_bytes().deserialize(contents).map_err(|_| Error::Damaged)
    }

    /// The version that a file of ours says it has.
    pub(crate) fn version(file: &[u8]) -> Option<u16> {
        Some(u16::from_le_bytes(*file.get(MAGIC.len() + TAG_LENGTH..)?.first_chunk()?))
    }

    /// What lies between the header and the checksum, once both have been checked.
    fn contents(self, file: &[u8]) -> Result<&[u8], Error> {
        self.clone().expect(file)?;
        let (sealed, checksum) =
            file.split_last_chunk::<CHECKSUM_LENGTH>().ok_or(Error::Damaged)?;
        if blake3::hash(sealed) != *checksum {
            return Err(Error::Damaged);
        }
        self.after_header(sealed)
    }

    /// What follows the header, if this program knows the version.
    fn after_header(self, sealed: &[u8]) -> Result<&[u8], Error> {
        let format = self.format().ok_or(Error::UnknownFile)?;
        let after_tag = sealed.get(MAGIC.len() + TAG_LENGTH..).unwrap_or_default();
        let (version, contents) = after_tag.split_first_chunk().ok_or(Error::Damaged)?;
        match u16::from_le_bytes(*version) {
            actual if (1..=format.version).contains(&actual) => Ok(contents),
            actual => Err(Error::UnknownVersion { actual, known: format.version }),
        }
    }

    /// `None` for the `tfhe` crate's files, which have a header and versions of their own.
    fn format(&self) -> Option<&'static Format> {
        FORMATS.iter().find(|format| format.kind == *self)
    }

    fn description(&self) -> &'static str {
        self.format().map_or("a tfhe-rs", |format| format.description)
    }
}

impl fmt::Display for FileKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TfheRs(name) => write!(formatter, "{} {name}", self.description()),
            _ => formatter.write_str(self.description()),
        }
    }
}

/// The size of the file that [`FileKind::seal`] makes of `contents`.
pub(crate) fn sealed_size(contents: &impl Serialize) -> usize {
    let length = encoding().serialized_size(contents).expect("our types serialise") as usize;
    MAGIC.len() + TAG_LENGTH + size_of::<u16>() + length + CHECKSUM_LENGTH
}

/// The module that the `tfhe` crate names before each of its high-level types.
pub(crate) const TFHE_MODULE: &str = "high_level_api::";

/// The header that the `tfhe` crate's `safe_serialize` writes.
#[derive(Deserialize)]
struct TfheHeader<'a> {
    _header_version: &'a str,
    _versioning: (u32, &'a str),
    name: &'a str,
}

/// The type that a safe-serialised file says it holds.
pub(crate) fn tfhe_type_name(file: &[u8]) -> Option<String> {
    let start = &file[..file.len().min(HEADER_LENGTH)];
    let TfheHeader { name, .. } = encoding().allow_trailing_bytes().deserialize(start).ok()?;
    let is_path = name.contains("::") && name.bytes().all(|byte| byte.is_ascii_graphic());
    is_path.then(|| name.trim_start_matches(TFHE_MODULE).to_owned())
}

/// A long run of bytes in a file, which is read in place.
#[derive(Serialize, Deserialize)]
pub(crate) struct RawBytes<'a>(#[serde(borrow, with = "serde_bytes")] Cow<'a, [u8]>);

impl RawBytes<'_> {
    pub fn of_words(words: impl IntoIterator<Item = u64>) -> Self {
        words.into_iter().flat_map(u64::to_le_bytes).collect()
    }

    /// The bytes, cut into words of `N` bytes each.
    pub fn words<const N: usize>(&self) -> &[[u8; N]] {
        self.as_chunks().0
    }
}

impl Deref for RawBytes<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl FromIterator<u8> for RawBytes<'_> {
    fn from_iter<I: IntoIterator<Item = u8>>(bytes: I) -> Self {
        Self(bytes.into_iter().collect())
    }
}

/// The `bincode` settings of every file: little-endian integers of fixed width, as in the `tfhe`
/// crate's files.
pub(crate) fn encoding() -> impl Options + Copy {
    bincode::options().with_fixint_encoding()
}
