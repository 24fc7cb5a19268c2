//! EIP-712's `hashStruct` and `encodeData`, as inner hashes that the server computes.

use std::collections::HashMap;

use alloy_dyn_abi::{Eip712Types, Resolver};
use alloy_primitives::B256;
use serde_json::Value as Json;

use super::{Field, TypedDataError};
use crate::hash::Tree;
use crate::{Error, Layout, SolidityType, Value};

pub(super) struct Encoder<'a> {
    types: &'a Eip712Types,
    resolver: Resolver,
    type_hashes: HashMap<String, B256>,
}

/// Where a value stands, and whether it is public for standing there.
pub(super) struct Position {
    /// As in `message.to.wallets[1]`.
    pub path: String,
    pub is_public: bool,
}

impl<'a> Encoder<'a> {
    pub fn new(types: &'a Eip712Types) -> Self {
        Self { types, resolver: types.into(), type_hashes: HashMap::new() }
    }

    /// `keccak256(typeHash ‖ encodeData(value))`. Fields that the type lacks are not signed.
    pub fn hash_struct(
        &mut self,
        name: &str,
        value: &Json,
        at: &Position,
    ) -> Result<Tree<Field>, TypedDataError> {
        let unknown = || TypedDataError::Types(format!("there is no struct named {name:?}"));
        let fields = self.types.get(name).ok_or_else(unknown)?;
        let object = value.as_object().ok_or_else(|| at.error(format!("give a {name} object")))?;
        let type_hash = Field::Public(self.type_hash(name)?.to_vec());
        let mut words = vec![Tree::leaf(SolidityType::FixedBytes(32), type_hash)];
        for field in fields {
            let at = at.child(format_args!(".{}", field.name()));
            let value = object.get(field.name()).filter(|value| !value.is_null());
            let value = value.ok_or_else(|| at.error("it is missing"))?;
            words.push(self.word(field.type_name(), value, &at)?);
        }
        Ok(Tree::hash(Layout::Abi, words))
    }

    /// The word that stands for a value: the value itself if it fits, and otherwise a hash.
    fn word(
        &mut self,
        name: &str,
        value: &Json,
        at: &Position,
    ) -> Result<Tree<Field>, TypedDataError> {
        if let Some((element, size)) = name.strip_suffix(']').and_then(|name| name.rsplit_once('['))
        {
            let fits = |values: &&Vec<Json>| size.is_empty() || size.parse() == Ok(values.len());
            let values = value.as_array().filter(fits);
            let values =
                values.ok_or_else(|| at.error(format!("give an array that fits {name}")))?;
            let words = (values.iter().enumerate()).map(|(index, value)| {
                self.word(element, value, &at.child(format_args!("[{index}]")))
            });
            return Ok(Tree::hash(Layout::Abi, words.collect::<Result<_, _>>()?));
        }
        let Ok(kind) = name.parse::<SolidityType>() else {
            return self.hash_struct(name, value, at);
        };
        // Libraries disagree on whether an alias is spelt out in the type's hash.
        if kind.to_string() != name {
            return Err(TypedDataError::Types(format!("write {name} as {kind}")));
        }
        let leaf = Tree::leaf(kind, field(kind, value, at)?);
        Ok(if kind.length().is_some() { leaf } else { Tree::hash(Layout::Packed, vec![leaf]) })
    }

    fn type_hash(&mut self, name: &str) -> Result<B256, TypedDataError> {
        if let Some(&hash) = self.type_hashes.get(name) {
            return Ok(hash);
        }
        let hash = self.resolver.type_hash(name);
        let hash = hash.map_err(|error| TypedDataError::Types(error.to_string()))?;
        self.type_hashes.insert(name.to_owned(), hash);
        Ok(hash)
    }
}

/// A value without elements: as it is, as `{"public": VALUE}`, or as `{"file": NAME}`.
fn field(kind: SolidityType, value: &Json, at: &Position) -> Result<Field, TypedDataError> {
    match (&value["file"], value.get("public")) {
        (Json::String(name), _) if !at.is_public => Ok(Field::File(name.clone())),
        (_, Some(value)) => bytes(kind, value, at).map(Field::Public),
        _ if at.is_public => bytes(kind, value, at).map(Field::Public),
        _ => bytes(kind, value, at).map(Field::Secret),
    }
}

fn bytes(kind: SolidityType, value: &Json, at: &Position) -> Result<Vec<u8>, TypedDataError> {
    let is_integer = matches!(kind, SolidityType::Uint(_) | SolidityType::Int(_));
    let is_bytes = matches!(kind, SolidityType::Bytes | SolidityType::FixedBytes(_));
    let text = match value {
        // Some wallets would take it for text, and others for hex.
        Json::String(text) if is_bytes && !text.starts_with("0x") => {
            return Err(at.error("bytes must start with 0x"));
        }
        // No wallet reads a unit or an exponent, as `Value::parse` would.
        Json::String(text) if is_integer && !is_plain_integer(text) => {
            return Err(at.error("write a number in decimal or 0x digits alone"));
        }
        Json::String(text) => text.clone(),
        Json::Number(number) if is_integer && number.is_f64() => {
            return Err(at.error("JSON may round such a number; write its digits in quotes"));
        }
        Json::Number(number) if is_integer => number.to_string(),
        Json::Bool(value) if kind == SolidityType::Bool => value.to_string(),
        // As ethers 5 writes a number.
        Json::Object(_) if is_integer && value["type"] == "BigNumber" => {
            return bytes(kind, &value["hex"], at);
        }
        _ => return Err(at.error(format!("give a value of type {kind}"))),
    };
    Value::parse(kind, &text).map(|value| value.bytes).map_err(|error| match error {
        // The path finds the value, which may be secret.
        Error::BadValue { expected, .. } => {
            at.error(format!("it is not a valid {kind}: {expected}"))
        }
        error => at.error(error),
    })
}

fn is_plain_integer(text: &str) -> bool {
    let magnitude = text.strip_prefix('-').unwrap_or(text);
    let hex = magnitude.strip_prefix("0x").or(magnitude.strip_prefix("0X"));
    let (digits, radix) = hex.map_or((magnitude, 10), |digits| (digits, 16));
    digits.chars().all(|digit| digit.is_digit(radix))
}

impl Position {
    fn child(&self, step: std::fmt::Arguments<'_>) -> Self {
        Self { path: format!("{}{step}", self.path), is_public: self.is_public }
    }

    fn error(&self, reason: impl ToString) -> TypedDataError {
        TypedDataError::Value { path: self.path.clone(), reason: reason.to_string() }
    }
}
