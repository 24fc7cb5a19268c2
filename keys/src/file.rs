//! The envelope of every file that Veilhash writes. `docs/formats.md` describes it.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use bincode::Options;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::native::Message;

const MAGIC: &[u8; 8] = b"VEILHASH";
const VERSION: u16 = 1;
const CHECKSUM_LENGTH: usize = blake3::OUT_LEN;

/// A file's first bytes, which are enough for [`FileKind::of`].
pub const HEADER_LENGTH: usize = 256;

/// A key's name: the BLAKE3 hash of its evaluation key's file.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KeyId(pub [u8; 32]);

impl KeyId {
    /// The id of the key in this file.
    pub fn of(file: &[u8]) -> Self {
        Self(blake3::hash(file).into())
    }

    /// The id of the key that a native message was encrypted under.
    pub fn of_message(file: &[u8]) -> Result<Self, Error> {
        FileKind::Message.open(file).map(|message: Message| message.key)
    }
}

impl fmt::Display for KeyId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&blake3::Hash::from_bytes(self.0).to_hex())
    }
}

impl fmt::Debug for KeyId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl FromStr for KeyId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        blake3::Hash::from_hex(text).map(|hash| Self(hash.into())).map_err(|_| Error::BadKeyId)
    }
}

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
    /// A safe-serialised value of the `tfhe` crate, by the name of its type.
    TfheRs(String),
}

/// Each of our kinds, with its tag in a file and its description.
const KINDS: [(FileKind, &[u8; 6], &str); 6] = [
    (FileKind::SecretKey, b"secret", "a secret key"),
    (FileKind::EvaluationKey, b"evalky", "an evaluation key"),
    (FileKind::Message, b"messag", "an encrypted message"),
    (FileKind::Digest, b"digest", "an encrypted digest"),
    (FileKind::FullDigest, b"fulldg", "a digest in a server's own form"),
    (FileKind::PreparedKey, b"prepky", "a key in a server's own form"),
];

impl FileKind {
    /// What a file says that it holds, going by its first [`HEADER_LENGTH`] bytes.
    pub fn of(file: &[u8]) -> Result<Self, Error> {
        let Some(rest) = file.strip_prefix(MAGIC) else {
            return crate::tfhe_rs::type_name(file).map(Self::TfheRs).ok_or(Error::UnknownFile);
        };
        let known = KINDS.into_iter().find(|(_, tag, _)| rest.starts_with(*tag));
        known.map(|(kind, ..)| kind).ok_or(Error::Damaged)
    }

    /// Refuses any other kind of file.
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

    /// Puts `contents` into a file of this kind.
    pub(crate) fn seal(self, contents: &impl Serialize) -> Vec<u8> {
        let header = self.header(VERSION);
        // Reserved exactly, so that growing leaves no copy of a secret behind.
        let length = encoding().serialized_size(contents).expect("our types serialise") as usize;
        let mut file = Vec::with_capacity(header.len() + length + CHECKSUM_LENGTH);
        file.extend(header);
        encoding().serialize_into(&mut file, contents).expect("our types serialise");
        file.extend(*blake3::hash(&file).as_bytes());
        file
    }

    /// The contents of a file of this kind, if it is whole.
    pub(crate) fn open<'a, T: Deserialize<'a>>(self, file: &'a [u8]) -> Result<T, Error> {
        encoding().deserialize(self.contents(file)?).map_err(|_| Error::Damaged)
    }

    fn contents(self, file: &[u8]) -> Result<&[u8], Error> {
        self.clone().expect(file)?;
        let (sealed, checksum) =
            file.split_last_chunk::<CHECKSUM_LENGTH>().ok_or(Error::Damaged)?;
        let header_length = self.header(VERSION).len();
        let (header, contents) = sealed.split_at_checked(header_length).ok_or(Error::Damaged)?;
        if blake3::hash(sealed) != *checksum {
            return Err(Error::Damaged);
        }
        match u16::from_le_bytes([header[header_length - 2], header[header_length - 1]]) {
            VERSION => Ok(contents),
            actual => Err(Error::UnknownVersion { actual, known: VERSION }),
        }
    }

    fn header(&self, version: u16) -> Vec<u8> {
        let tag = KINDS.iter().find(|(kind, ..)| kind == self).map_or(&[][..], |(_, tag, _)| *tag);
        [MAGIC, tag, &version.to_le_bytes()].concat()
    }

    fn description(&self) -> &'static str {
        KINDS
            .iter()
            .find(|(kind, ..)| kind == self)
            .map_or("a tfhe-rs", |(.., description)| description)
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

/// A long run of bytes in a file, which is read in place.
#[derive(Serialize, Deserialize)]
pub(crate) struct Blob<'a>(#[serde(borrow, with = "serde_bytes")] Cow<'a, [u8]>);

impl Blob<'_> {
    pub fn of_words(words: impl IntoIterator<Item = u64>) -> Self {
        words.into_iter().flat_map(u64::to_le_bytes).collect()
    }

    /// As little-endian words of `N` bytes.
    pub fn words<const N: usize>(&self) -> &[[u8; N]] {
        self.as_chunks().0
    }
}

impl Deref for Blob<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl FromIterator<u8> for Blob<'_> {
    fn from_iter<I: IntoIterator<Item = u8>>(bytes: I) -> Self {
        Self(bytes.into_iter().collect())
    }
}

/// Little-endian integers of fixed width, as in the `tfhe` crate's files.
pub(crate) fn encoding() -> impl Options + Copy {
    bincode::options().with_fixint_encoding()
}
