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
        Err(Error::ForeignTag {
            expected: describe(&key.tag),
            actual: describe(tag),
            argument: as_word(tag).map_or_else(|| in_hex(tag), str::to_owned),
        })
    }
}

/// A tag as its owner probably set it: with `set_data` of a text, or `set_u64` or `set_u128`.
pub(super) fn describe(tag: &[u8]) -> String {
    let is_text = |text: &&str| text.len() <= MAX_TAG_BYTES && !text.contains(char::is_control);
    match (str::from_utf8(tag).ok().filter(is_text), tag.len()) {
        (_, 0) => "no tag".to_owned(),
        (Some(text), _) => format!("tag {text:?}"),
        (None, 8 | 16) => {
            format!("tag {}", tag.iter().rfold(0, |number, &byte| number << 8 | u128::from(byte)))
        }
        (None, _) => format!("tag {}", in_hex(tag)),
    }
}

/// A tag as text, if a shell and `--accept-tag` would both take that text as it is.
fn as_word(tag: &[u8]) -> Option<&str> {
    let is_word = tag.len() <= MAX_TAG_BYTES
        && tag.first().is_some_and(u8::is_ascii_alphabetic)
        && tag.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(byte));
    str::from_utf8(tag).ok().filter(|_| is_word)
}

/// A file's tag can be of any length, so a long one is cut short.
fn in_hex(tag: &[u8]) -> String {
    match tag.split_at_checked(MAX_TAG_BYTES) {
        Some((start, [_, ..])) => format!("0x{}…", hex::encode(start)),
        _ => format!("0x{}", hex::encode(tag)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_is_shown_as_text_or_a_number_where_it_is_one() {
        assert_eq!(describe(b"main net"), r#"tag "main net""#);
        assert_eq!(describe(&300u64.to_le_bytes()), "tag 300");
        assert_eq!(describe(&u128::MAX.to_le_bytes()), format!("tag {}", u128::MAX));
        assert_eq!(describe(&[0, 255]), "tag 0x00ff");
        assert_eq!(describe(&[]), "no tag");
        assert_eq!(as_word(b"key-1"), Some("key-1"));
        assert_eq!([&b"main net"[..], b"0xab", b"-x", b"a;b"].map(as_word), [None; 4]);
    }
}
