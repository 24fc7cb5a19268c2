//! A message whose values are all known, before any is encrypted.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use veilhash_circuit::{self as circuit, Circuit, Content, Encoding, MAX_MESSAGE_BYTES, Request};

use super::{
    MessageArguments, after_0x, each_part, parse_hex, read_text, read_typed_data, split_index,
    split_part,
};
use crate::command::arguments::DigestOptions;
use crate::command::files;
use crate::expectation::clear_result;
use crate::hash::{Leaf, Node, Tree, eip191_prefix};
use crate::typed_data::Field;
use crate::value::split_elements;
use crate::{Layout, Parameters, Part, PartType, Plaintext, SolidityType, Value};

#[derive(Clone)]
pub(in crate::command) struct ClearMessage {
    pub layout: Layout,
    pub parts: Vec<ClearPart>,
}

#[derive(Clone)]
pub(in crate::command) struct ClearPart(Tree<ClearValue>);

#[derive(Clone)]
struct ClearValue {
    bytes: Vec<u8>,
    is_public: bool,
}

impl MessageArguments {
    pub fn read(self) -> Result<ClearMessage> {
        if let Some((layout, parts)) = self.parts() {
            return Ok(ClearMessage { layout, parts: each_part(parts, ClearPart::parse)? });
        }
        let parts = if let Some(message) = self.message {
            return ClearMessage::typed(&typed_or_piped(message)?);
        } else if let Some(text) = self.text {
            vec![ClearPart::new(text.into(), false)]
        } else if let Some(path) = self.file {
            vec![ClearPart::new(files::read(&path, MAX_MESSAGE_BYTES as u64)?.into(), false)]
        } else if let Some(message) = self.eip191 {
            let message = text_or_bytes(&typed_or_piped(message)?)
                .map_err(|reason| anyhow!("the message starts with 0x, but {reason}"))?;
            let prefix = eip191_prefix(message.bytes.len());
            vec![ClearPart::new(prefix, true), ClearPart::new(message, false)]
        } else {
            typed_data(&self.typed_data.context("give a message")?)?
        };
        Ok(ClearMessage { layout: Layout::Packed, parts })
    }
}

/// The argument itself, or for `-` standard input less one final line end.
fn typed_or_piped(argument: String) -> Result<String> {
    if argument != "-" {
        return Ok(argument);
    }
    let text = read_text("-".as_ref()).context("for bytes as they are, use --file -")?;
    Ok(text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(&text).to_owned())
}

fn text_or_bytes(text: &str) -> Result<Value, String> {
    if after_0x(text).is_some() { parse_hex(text).map(Value::from) } else { Ok(text.into()) }
}

/// The type of a text that looks like a part. Prose, such as `address: 5 Main St`, does not.
fn type_of_lookalike(text: &str) -> Option<PartType> {
    let (kind, value, _) = split_part(text).ok()?;
    let is_prose = value.starts_with(char::is_whitespace)
        && (kind.kind() == SolidityType::String || ClearPart::parse(text).is_err());
    (!is_prose).then_some(kind)
}

fn typed_data(path: &Path) -> Result<Vec<ClearPart>> {
    let mut value = |_, field| match field {
        Field::Public(bytes) => Ok(ClearValue { bytes, is_public: true }),
        Field::Secret(bytes) => Ok(ClearValue { bytes, is_public: false }),
        Field::File(name) => bail!("{name:?} is a ciphertext's file, which only `submit` takes"),
    };
    let parts = read_typed_data(path)?.parts.into_iter();
    parts.map(|part| part.try_map(&mut value).map(ClearPart)).collect()
}

impl ClearMessage {
    /// Reads a MESSAGE: text, or after `0x` bytes in hex.
    pub fn typed(text: &str) -> Result<Self> {
        Self::read(text, "--text")
    }

    /// Reads a MESSAGE that is a line of a file.
    pub fn of_line(text: &str) -> Result<Self> {
        Self::read(text, "--rows with a string column")
    }

    /// `text_option` is what an error recommends for a text that only looks like something else.
    fn read(text: &str, text_option: &str) -> Result<Self> {
        let cure = format_args!("to hash it as text, use {text_option}");
        if let Some(kind) = type_of_lookalike(text) {
            bail!(
                "the message looks like a value of type {kind}; to hash the value, use --abi or \
                 --packed, and {cure}"
            );
        }
        let value = text_or_bytes(text)
            .map_err(|reason| anyhow!("the message starts with 0x, but {reason}; {cure}"))?;
        Ok(Self { layout: Layout::Packed, parts: vec![ClearPart::new(value, false)] })
    }

    /// The request that a server would compile for this message, under a key of this parameter set.
    pub fn request(&self, digest: &DigestOptions, parameters: &Parameters) -> Request {
        let encoding = parameters.kind.input_encoding();
        let parts = self.circuit_parts(|value| match value.is_public {
            true => Content::Public(value.bytes.clone()),
            false => Content::Secret { length: value.bytes.len(), encoding },
        });
        digest.apply(Request::keccak256(self.layout, parts, parameters.kind.output_encoding()))
    }

    /// The result, by ordinary hash functions.
    pub fn result(&self, digest: &DigestOptions) -> Result<Plaintext> {
        let request = digest.apply(self.public_request());
        request.check()?;
        Ok(clear_result(&request).expect("every value is known"))
    }

    /// The result, by the circuit that would run on the encrypted values.
    pub fn simulate(&self, digest: &DigestOptions) -> Result<Plaintext> {
        let circuit = Circuit::new(&self.request(digest, &Parameters::FAST))?;
        let leaves = self.parts.iter().flat_map(|part| part.0.leaves());
        let result = circuit.simulate(&leaves.map(|value| &value.bytes).collect::<Vec<_>>());
        Ok(match digest.equals {
            Some(_) => Plaintext::Boolean(result == [1]),
            None => Plaintext::Bytes(result),
        })
    }

    /// The bytes that are hashed, as one value. A message that is one packed value keeps its type.
    pub fn whole(&self) -> Result<Value> {
        let has_hash = self.parts.iter().any(|part| matches!(part.0.node, Node::Hash(..)));
        ensure!(
            self.layout != Layout::Sorted && !has_hash,
            "the service does the work of --sorted and --typed-data, so one ciphertext cannot \
             hold such a message; encrypt each value, and give the files to `submit`"
        );
        let request = self.public_request();
        request.check()?;
        let kind = match &request.parts[..] {
            [only] if self.layout == Layout::Packed => only.kind,
            _ => SolidityType::Bytes,
        };
        Ok(Value { kind, bytes: request.public_message().expect("every value is known") })
    }

    /// The parts to submit, where `encrypt` makes a leaf of each secret value.
    pub fn into_parts(self, encrypt: impl Fn(Value) -> Result<Leaf>) -> Result<Vec<Part>> {
        let mut leaf = |kind, ClearValue { bytes, is_public }| match is_public {
            true => Ok(Leaf::public(bytes)),
            false => encrypt(Value { kind, bytes }),
        };
        self.parts.into_iter().map(|part| part.0.try_map(&mut leaf).map(Part)).collect()
    }

    fn public_request(&self) -> Request {
        let parts = self.circuit_parts(|value| Content::Public(value.bytes.clone()));
        Request::keccak256(self.layout, parts, Encoding::Parities)
    }

    fn circuit_parts(&self, content: impl Fn(&ClearValue) -> Content) -> Vec<circuit::Part> {
        let describe = |kind: Option<SolidityType>, _, value: &ClearValue| circuit::Part {
            kind: kind.unwrap_or(SolidityType::Bytes),
            content: content(value),
        };
        let part = |part: &ClearPart| part.0.to_circuit(self.layout, &describe);
        self.parts.iter().map(part).collect::<Result<_, _>>().expect("parsing checked the types")
    }
}

impl ClearPart {
    /// Reads `TYPE:VALUE` or `public:TYPE:VALUE`.
    pub fn parse(text: &str) -> Result<Self> {
        ensure!(!text.starts_with("job:"), "only `submit` takes an earlier job");
        let (kind, value, is_public) = split_part(text)?;
        Self::of_texts(split_elements(&kind, value)?, is_public)
    }

    /// Reads the text of each value in a part. No secret one may name a ciphertext's file.
    pub fn of_texts(texts: Tree<String>, is_public: bool) -> Result<Self> {
        let mut value = |kind, text: String| {
            // A string may start with @, so it counts as a file's name only if that file is there.
            let is_file =
                |name: &&str| kind != SolidityType::String || split_index(name).0.is_file();
            if let Some(name) = text.strip_prefix('@').filter(|_| !is_public).filter(is_file) {
                bail!("{name:?} is a ciphertext's file, which only `submit` and `merkle -o` take");
            }
            Ok(ClearValue { bytes: Value::parse(kind, &text)?.bytes, is_public })
        };
        texts.try_map(&mut value).map(Self)
    }

    /// Whether a text is meant as a part, and not as a MESSAGE. A type that does not exist counts
    /// too, lest a bid such as `euint64:5` be sealed as text.
    pub fn is_meant_by(text: &str) -> bool {
        let is_like_a_part = text.split_once(':').is_some_and(|(kind, value)| {
            !kind.contains(char::is_whitespace) && !value.starts_with(char::is_whitespace)
        });
        is_like_a_part || type_of_lookalike(text).is_some()
    }

    /// The part's value, or the values of its elements, depth first. None may be public.
    pub fn into_secret_values(self) -> Result<Vec<Value>> {
        let mut values = Vec::new();
        self.0.try_map(&mut |kind, ClearValue { bytes, is_public }| {
            ensure!(!is_public, "a list holds only secret values; give a public one to `submit`");
            values.push(Value { kind, bytes });
            Ok(())
        })?;
        Ok(values)
    }

    fn new(Value { kind, bytes }: Value, is_public: bool) -> Self {
        Self(Tree::leaf(kind, ClearValue { bytes, is_public }))
    }
}
