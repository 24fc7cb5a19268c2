//! Tags: the labels that the `tfhe` crate copies from a key to the values that it makes.
//!
//! Without the secret key, a value under another key looks like any other, so its tag is the only
//! sign of a mix-up.

use crate::{Error, KeyInfo};

const MAX_ACCEPTED_TAGS: usize = 16;
pub(super) const MAX_TAG_BYTES: usize = 256;

/// Refuses more tags, or longer ones, than a key may accept.
pub(super) fn check_limits(tags: &[Vec<u8>]) -> Result<(), Error> {
    if tags.len() > MAX_ACCEPTED_TAGS {
        return Err(Error::TooManyTags { limit: MAX_ACCEPTED_TAGS, actual: tags.len() });
    }
    match tags.iter().find(|tag| tag.len() > MAX_TAG_BYTES) {
        Some(tag) => Err(Error::TagTooLong { limit: MAX_TAG_BYTES, actual: tag.len() }),
        None => Ok(()),
    }
}

/// Refuses a value's tag unless it is the key's own or an accepted one.
pub(super) fn check(tag: &[u8], key: &KeyInfo) -> Result<(), Error> {
    if tag == key.tag || key.accepted_tags.iter().any(|accepted| accepted == tag) {
        Ok(())
    } else {
        Err(Error::ForeignTag { expected: in_hex(&key.tag), actual: in_hex(tag) })
    }
}

/// A tag as `--accept-tag` takes it. A file's tag can be of any length, so a long one is cut short.
fn in_hex(tag: &[u8]) -> String {
    match tag.split_at_checked(MAX_TAG_BYTES) {
        Some((start, [_, ..])) => format!("0x{}…", hex::encode(start)),
        _ => format!("0x{}", hex::encode(tag)),
    }
}
