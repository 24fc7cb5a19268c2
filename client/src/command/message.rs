//! Reads a message as users type it.

use anyhow::{Context, Result, anyhow, bail};
use veilhash_circuit::{self as circuit, Content, MAX_MESSAGE_BYTES, Request};

use super::arguments::{DigestOptions, MessageArguments};
use super::files;
use crate::{Hash, KeyId, Layout, Parameters, Part, SolidityType, Value};

/// A message whose values are all known, before any is encrypted.
pub(super) struct ClearMessage {
    pub layout: Layout,
    pub parts: Vec<ClearPart>,
}

#[derive(Debug, PartialEq)]
pub(super) struct ClearPart {
    pub value: Value,
    pub is_public: bool,
}

impl MessageArguments {
    pub fn read(self) -> Result<ClearMessage> {
        let bytes = match (self.message, self.text, self.file) {
            (Some(message), ..) => parse_text_or_hex(&message).map_err(|reason| {
                anyhow!("the message starts with 0x, but {reason}; to hash it as text, use --text")
            })?,
            (_, Some(text), _) => text.into_bytes(),
            (.., Some(path)) => files::read(&path, MAX_MESSAGE_BYTES as u64)?,
            (None, None, None) => {
                let (layout, parts) = layout_and_parts(self.packed, self.abi);
                return Ok(ClearMessage { layout, parts: each_part(&parts, ClearPart::parse)? });
            }
        };
        Ok(ClearMessage {
            layout: Layout::Packed,
            parts: vec![ClearPart { value: bytes.into(), is_public: false }],
        })
    }
}

impl ClearMessage {
    /// The request that a server would compile for this message, under a key of this parameter set.
    pub fn request(&self, digest: &DigestOptions, parameters: &Parameters) -> Request {
        let encoding = parameters.kind.input_encoding();
        let part = |ClearPart { value, is_public }: &ClearPart| circuit::Part {
            kind: value.kind,
            content: match is_public {
                true => Content::Public(value.bytes.clone()),
                false => Content::Secret { length: value.bytes.len(), encoding },
            },
        };
        Request {
            algorithm: digest.algorithm,
            length: digest.length.map(|length| length as usize),
            layout: self.layout,
            parts: self.parts.iter().map(part).collect(),
            slice: digest.slice.clone().map(|slice| slice.start as usize..slice.end as usize),
            equals: digest.equals.clone(),
            output: parameters.kind.output_encoding(),
        }
    }

    /// The bytes that are hashed.
    pub fn bytes(self) -> Result<Vec<u8>> {
        let part = |part: ClearPart| circuit::Part {
            kind: part.value.kind,
            content: Content::Public(part.value.bytes),
        };
        let parts = self.parts.into_iter().map(part).collect();
        let request =
            Request { layout: self.layout, parts, ..Request::secret_bytes(Default::default(), 0) };
        request.check()?;
        request.public_message().context("a part's value is unknown")
    }
}

impl ClearPart {
    /// Reads `TYPE:VALUE` or `public:TYPE:VALUE`.
    pub fn parse(text: &str) -> Result<Self> {
        let (is_public, typed) =
            text.strip_prefix("public:").map_or((false, text), |rest| (true, rest));
        let (kind, value) =
            typed.split_once(':').context("write it as TYPE:VALUE or public:TYPE:VALUE")?;
        if kind == "job" {
            bail!("only `submit` takes an earlier job");
        }
        Ok(Self { value: Value::parse(kind.parse::<SolidityType>()?, value)?, is_public })
    }
}

impl DigestOptions {
    pub fn hash(&self, key: KeyId, layout: Layout, parts: Vec<Part>) -> Hash {
        let hash = Hash::new(self.algorithm, key, parts).layout(layout);
        let hash = self.length.into_iter().fold(hash, Hash::length);
        let hash = self.slice.clone().into_iter().fold(hash, Hash::slice);
        self.equals.iter().fold(hash, Hash::equals)
    }
}

pub(super) fn layout_and_parts(packed: Vec<String>, abi: Vec<String>) -> (Layout, Vec<String>) {
    if abi.is_empty() { (Layout::Packed, packed) } else { (Layout::Abi, abi) }
}

/// Reads every part, and names the one that is wrong.
pub(super) fn each_part<T>(
    texts: &[String],
    mut read: impl FnMut(&str) -> Result<T>,
) -> Result<Vec<T>> {
    texts
        .iter()
        .zip(1..)
        .map(|(text, number)| read(text).with_context(|| format!("part {number}")))
        .collect()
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
