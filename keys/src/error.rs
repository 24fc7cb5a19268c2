//! The errors of this crate.

use veilhash_circuit::SolidityType;

use crate::{FileKind, KeyId};

/// What can be wrong with a key or a ciphertext.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it all")]
pub enum Error {
    #[error("this is neither a Veilhash file nor a tfhe-rs value written by safe_serialize")]
    UnknownFile,
    #[error("expected {expected}, but this is {actual}")]
    WrongKind { expected: &'static str, actual: FileKind },
    #[error("the file is damaged or cut short")]
    Damaged,
    #[error(
        "the file has format version {actual}, and this program reads version {known}; upgrade it"
    )]
    UnknownVersion { actual: u16, known: u16 },
    #[error("this program has no parameter set named {0:?}")]
    UnknownParameters(String),
    #[error("the {what} has size {actual}, where {expected} was expected")]
    WrongSize { what: &'static str, expected: usize, actual: usize },
    #[error("it was encrypted under key {actual}, not under key {expected}")]
    WrongKey { expected: KeyId, actual: KeyId },
    #[error("it is under another key: it has {actual}, but the client key has {expected}")]
    WrongTag { expected: String, actual: String },
    #[error("a list must hold at least one value")]
    EmptyList,
    #[error("a tfhe-rs value holds from 1 to {limit} bytes, and this one has {actual}")]
    ValueLength { actual: usize, limit: usize },
    #[error("no proof can be made: {0}")]
    CannotProve(String),
    #[error(
        "it was made for {made_for}, not for key {key}; make this key's with `veilhash keygen --batch`, and for a tfhe-rs key give its client key as --from"
    )]
    ForeignBatchKey { made_for: String, key: KeyId },
    #[error("the server key is not under this client key's secret")]
    ForeignServerKey,
    #[error(
        "the key has no tag, so a server could not refuse its batch key for another key; name its \
         server key, using --server-key"
    )]
    UnnamedServerKey,
    #[error("a key id is 64 hexadecimal digits")]
    BadKeyId,
    #[error("it does not decrypt to clean bits, so it is not a true result under this key")]
    Garbled,
    #[error("the tfhe-rs {type_name} is malformed or cut short: {reason}")]
    Malformed { type_name: String, reason: String },
    #[error("the key's parameters are not supported: it has {actual}, where {supported} is needed")]
    UnsupportedKey { actual: String, supported: String },
    #[error("the value does not fit the key: {0}")]
    UnfitValue(&'static str),
    #[error(
        "a block of the value has degree {actual}, so it has carries or is no boolean; its type \
         allows at most {limit}"
    )]
    DegreeTooHigh { limit: u64, actual: u64 },
    #[error(
        "the value has {actual}, but the key has {expected}; if the value is under this key \
         all the same, upload the key again with --accept-tag {argument}"
    )]
    ForeignTag { expected: String, actual: String, argument: String },
    #[error("only a tfhe-rs key has tags, and this is a native key")]
    NoTags,
    #[error("{actual} tags are named; the limit is {limit}")]
    TooManyTags { limit: usize, actual: usize },
    #[error("a tag has {actual} bytes; the limit is {limit}")]
    TagTooLong { limit: usize, actual: usize },
    #[error("the value has {bits} bits; it must be a boolean or whole bytes, up to 2,048 bits")]
    UnsupportedWidth { bits: usize },
    #[error("the proven list has {actual} bytes; the limit is {limit}")]
    ListTooLarge { limit: usize, actual: usize },
    #[error("the list holds {count} values; name one by its index, as in TYPE:@FILE#0")]
    ListLength { count: usize },
    #[error("the list holds {count} values, counted from 0, so it has none at index {index}")]
    NoSuchValue { index: u64, count: usize },
    #[error(
        "it is {bits} bits wide, but its type {expected} takes more, and only a value that is known \
         to be a number of a fitting sign is widened; this one is of type {actual}"
    )]
    CannotWiden { expected: SolidityType, actual: SolidityType, bits: usize },
    #[error("it is a {actual}, which cannot be a {expected}")]
    WrongType { expected: SolidityType, actual: SolidityType },
    #[error("the key was made without compression, which compressed lists need")]
    NoCompression,
    #[error(
        "the key re-randomises inputs with a CompactPublicKey that it does not hold; upload that \
         with it, using --public-key"
    )]
    NoPublicKey,
    #[error("the public key does not fit the key: {0}")]
    UnfitPublicKey(&'static str),
    #[error(
        "an earlier release stored the key without what compact lists need; upload it again, which \
         keeps its id"
    )]
    OutdatedKey,
    #[error(
        "the list is under a public key with a secret of its own, and the key has no casting key \
         for that, or one with too much noise"
    )]
    NoCastingKey,
    #[error(
        "verifying a proof takes the key's CompactPublicKey; upload the key with it, using \
         --public-key"
    )]
    NoPublicKeyForProofs,
    #[error("the list has a proof, which is never skipped; give its {0}")]
    UnverifiableProof(&'static str),
    #[error("the list's proof is not valid for this metadata, CRS and public key")]
    InvalidProof,
    #[error("it does not fit the key's public key: {0}")]
    UnfitCrs(&'static str),
    #[error("the result cannot take this format: {0}")]
    UnfitFormat(&'static str),
}

impl Error {
    pub(crate) fn check_size(
        what: &'static str,
        expected: usize,
        actual: usize,
    ) -> Result<(), Self> {
        if expected == actual { Ok(()) } else { Err(Self::WrongSize { what, expected, actual }) }
    }

    pub(crate) fn check_key(expected: KeyId, actual: KeyId) -> Result<(), Self> {
        if expected == actual { Ok(()) } else { Err(Self::WrongKey { expected, actual }) }
    }
}
