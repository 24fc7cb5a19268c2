//! Reads a message as users type it.

mod arguments;
mod clear;
mod proofs;
mod submitted;

use std::ops::Deref;
use std::path::Path;

use anyhow::{Context, Result};
pub(super) use arguments::{MessageArguments, SubmittedInput};
pub(super) use clear::{ClearMessage, ClearPart};
pub(super) use proofs::{ProofOptions, Proofs, proven};
pub(super) use submitted::PartReader;
use veilhash_circuit::Request;

use super::arguments::DigestOptions;
use super::{files, input};
use crate::expectation::result_of;
use crate::{Hash, KeyId, Layout, Part, PartType, Plaintext, TypedData};

/// The limit on a text that describes one message: ample for the longest message, in hex or JSON.
const MAX_TEXT_BYTES: u64 = 4 << 20;

impl DigestOptions {
    pub fn hash(&self, key: KeyId, layout: Layout, parts: Vec<Part>) -> Hash {
        let hash = Hash::new(self.algorithm, key, parts).layout(layout);
        let hash = self.length.into_iter().fold(hash, Hash::length);
        let hash = self.slice.clone().into_iter().fold(hash, Hash::slice);
        self.equals.iter().fold(hash, Hash::equals)
    }

    /// What these options make of a whole digest.
    pub fn result_of(&self, digest: impl AsRef<[u8]>) -> Plaintext {
        let options = Request::secret_bytes(self.algorithm, 0);
        result_of(&self.apply(options), digest)
    }

    fn apply(&self, request: Request) -> Request {
        Request {
            algorithm: self.algorithm,
            length: self.length.map(|length| length as usize),
            slice: self.slice.clone().map(|slice| slice.start as usize..slice.end as usize),
            equals: self.equals.clone(),
            ..request
        }
    }
}

/// Reads every part, and names the one that is wrong.
pub(super) fn each_part<Text: Deref, T>(
    texts: &[Text],
    mut read: impl FnMut(&Text::Target) -> Result<T>,
) -> Result<Vec<T>> {
    texts
        .iter()
        .zip(1..)
        .map(|(text, number)| read(text).with_context(|| format!("part {number}")))
        .collect()
}

/// Splits `TYPE:VALUE` or `public:TYPE:VALUE` into the type, the value and whether it is public.
fn split_part(text: &str) -> Result<(PartType, &str, bool)> {
    let public = text.strip_prefix("public:");
    let typed = public.unwrap_or(text).split_once(':');
    let (kind, value) = typed
        .context("write it as TYPE:VALUE or public:TYPE:VALUE, or with --rows as TYPE=COLUMN")?;
    Ok((kind.parse()?, value, public.is_some()))
}

/// Splits `FILE#INDEX`, unless a file has that whole name.
fn split_index(name: &str) -> (&Path, Option<u64>) {
    let split = name.rsplit_once('#').filter(|_| !Path::new(name).exists());
    let split = split.and_then(|(path, index)| Some((path.as_ref(), Some(index.parse().ok()?))));
    split.unwrap_or((name.as_ref(), None))
}

fn read_typed_data(path: &Path) -> Result<TypedData> {
    read_text(path)?.parse().with_context(|| path.display().to_string())
}

/// A file's text, from UTF-8 or UTF-16 and without any byte-order mark.
fn read_text(path: &Path) -> Result<String> {
    let bytes = files::read(path, MAX_TEXT_BYTES)?;
    let text = std::io::read_to_string(input::decoded(&bytes[..])).ok();
    text.with_context(|| format!("{}: it is not UTF-8 text", path.display()))
}

/// Reads the hex digits after `0x`, or else takes the text's own bytes.
pub(super) fn parse_text_or_hex(text: &str) -> Result<Vec<u8>, String> {
    if after_0x(text).is_some() { parse_hex(text) } else { Ok(text.into()) }
}

/// Writes bytes so that [`parse_text_or_hex`] reads them back: as text if they are a plain word.
pub(super) fn text_or_hex(bytes: &[u8]) -> String {
    let is_word = !bytes.is_empty() && bytes.iter().all(u8::is_ascii_graphic);
    match str::from_utf8(bytes) {
        Ok(text) if is_word && after_0x(text).is_none() => text.to_owned(),
        _ => format!("0x{}", hex::encode(bytes)),
    }
}

fn after_0x(text: &str) -> Option<&str> {
    text.strip_prefix("0x").or(text.strip_prefix("0X"))
}

/// Reads hex digits, with or without `0x`.
pub(super) fn parse_hex(text: &str) -> Result<Vec<u8>, String> {
    let digits = after_0x(text).unwrap_or(text);
    match digits.chars().find(|character| !character.is_ascii_hexdigit()) {
        Some(stray) => Err(format!("{stray:?} is not a hex digit")),
        None => hex::decode(digits)
            .map_err(|_| format!("it has an odd length, {} hex digits", digits.len())),
    }
}
