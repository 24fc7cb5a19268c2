//! Reads the JSON of `eth_signTypedData_v4`, as wallets and libraries write it.

use std::collections::BTreeSet;

use alloy_dyn_abi::{Eip712Types, PropertyDef};
use serde::Deserialize;
use serde_json::{Map, Value as Json};

use super::TypedDataError;

pub(super) const DOMAIN_TYPE: &str = "EIP712Domain";

/// The fields that a domain may have if its type is not declared, in their order.
const DOMAIN_FIELDS: [(&str, &str); 5] = [
    ("name", "string"),
    ("version", "string"),
    ("chainId", "uint256"),
    ("verifyingContract", "address"),
    ("salt", "bytes32"),
];

/// Bounds the recursion that finds a type's dependencies.
pub(super) const MAX_TYPES: usize = 256;

/// Typed data whose domain's type and primary type are known.
pub(super) struct Document {
    pub types: Eip712Types,
    pub primary_type: String,
    pub domain: Json,
    pub message: Json,
}

/// What ethers leaves out or names otherwise is optional here.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object with types, domain and message")]
struct Written {
    types: Eip712Types,
    primary_type: Option<String>,
    domain: Map<String, Json>,
    #[serde(default, alias = "value")]
    message: Json,
}

impl Document {
    pub fn parse(text: &str) -> Result<Self, TypedDataError> {
        let written = payload(text.trim_start_matches('\u{feff}')).and_then(serde_json::from_value);
        let Written { mut types, primary_type, domain, message } =
            written.map_err(|error| TypedDataError::Json(error.to_string()))?;
        if types.len() > MAX_TYPES {
            return Err(TypedDataError::TooManyTypes { actual: types.len() });
        }
        let primary_type = primary_type.map_or_else(|| only_root(&types), Ok)?;
        if !types.contains_key(DOMAIN_TYPE) {
            types.insert(DOMAIN_TYPE.to_owned(), domain_type(&domain)?);
        }
        Ok(Self { types, primary_type, domain: domain.into(), message })
    }
}

/// The typed data itself, which may stand in a JSON-RPC request, in its `params`, or in a string.
fn payload(text: &str) -> serde_json::Result<Json> {
    let json: Json = serde_json::from_str(text)?;
    let params = json.get("params").unwrap_or(&json);
    // The signer's address comes first.
    match params.get(1).unwrap_or(params) {
        Json::String(text) => serde_json::from_str(text),
        data => Ok(data.clone()),
    }
}

/// The one type that no other refers to.
fn only_root(types: &Eip712Types) -> Result<String, TypedDataError> {
    let used: BTreeSet<&str> = (types.iter())
        .flat_map(|(name, fields)| {
            fields.iter().map(PropertyDef::root_type_name).filter(move |used| used != name)
        })
        .chain([DOMAIN_TYPE])
        .collect();
    let mut roots: Vec<String> =
        types.keys().filter(|name| !used.contains(name.as_str())).cloned().collect();
    if roots.len() == 1 { Ok(roots.remove(0)) } else { Err(TypedDataError::NoPrimaryType) }
}

fn domain_type(domain: &Map<String, Json>) -> Result<Vec<PropertyDef>, TypedDataError> {
    let is_standard = |name: &str| DOMAIN_FIELDS.iter().any(|&(standard, _)| standard == name);
    if let Some(name) = domain.keys().find(|name| !is_standard(name)) {
        return Err(TypedDataError::UndeclaredDomainField(name.clone()));
    }
    Ok((DOMAIN_FIELDS.into_iter())
        .filter(|&(name, _)| domain.get(name).is_some_and(|value| !value.is_null()))
        .map(|(name, kind)| PropertyDef::new_unchecked(kind, name))
        .collect())
}
