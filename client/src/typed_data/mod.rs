//! What `eth_signTypedData_v4` signs (EIP-712), with the message's values encrypted.

mod document;
mod encode;

use std::fmt;
use std::str::FromStr;

use document::{DOMAIN_TYPE, Document, MAX_TYPES};
use encode::{Encoder, Position};

use crate::hash::{Leaf, Node, Tree};
use crate::{Error, Hash, KeyId, Part, SecretKey, SolidityType};

/// The JSON of `eth_signTypedData_v4`, parsed. [`Hash::typed_data`] gives the digest to sign.
///
/// The domain and the types are public, and so are the lengths of strings and arrays. Each value of
/// the message is secret, unless it is written as `{"public": VALUE}`. One that is encrypted already
/// is written as `{"file": NAME}`, for [`Hash::typed_data_of_files`].
#[derive(Clone)]
pub struct TypedData {
    /// `0x1901`, the domain's hash and the message's, to be packed.
    pub(crate) parts: Vec<Tree<Field>>,
}

/// A value of typed data that has no elements.
#[derive(Clone)]
pub(crate) enum Field {
    Public(Vec<u8>),
    Secret(Vec<u8>),
    File(String),
}

/// Why typed data cannot be hashed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant is described by its message")]
pub enum TypedDataError {
    #[error("it is not the JSON of eth_signTypedData_v4: {0}")]
    Json(String),
    #[error("it has {actual} types; the limit is {MAX_TYPES}")]
    TooManyTypes { actual: usize },
    #[error("its types do not show which one the message has; give primaryType")]
    NoPrimaryType,
    #[error("its types are not valid: {0}")]
    Types(String),
    #[error("the domain has a field {0:?} that EIP-712 does not; declare the type {DOMAIN_TYPE}")]
    UndeclaredDomainField(String),
    #[error("{path}: {reason}")]
    Value { path: String, reason: String },
    #[error("no ciphertext was given for the file {0:?}")]
    NoFile(String),
    #[error(
        "a value cannot be encrypted without a native key; write each as {{\"file\": NAME}} or \
         {{\"public\": VALUE}}"
    )]
    NoSecretKey,
}

impl FromStr for TypedData {
    type Err = TypedDataError;

    fn from_str(json: &str) -> Result<Self, Self::Err> {
        let Document { types, primary_type, domain, message } = Document::parse(json)?;
        let mut encoder = Encoder::new(&types);
        let at = |path: &str, is_public| Position { path: path.to_owned(), is_public };
        let mut parts = vec![
            Tree::leaf(SolidityType::FixedBytes(2), Field::Public(vec![0x19, 0x01])),
            encoder.hash_struct(DOMAIN_TYPE, &domain, &at("domain", true))?,
        ];
        if primary_type != DOMAIN_TYPE {
            parts.push(encoder.hash_struct(&primary_type, &message, &at("message", false))?);
        }
        Ok(Self { parts })
    }
}

impl Hash {
    /// What `eth_signTypedData_v4` signs, with the message's values encrypted under a native key.
    pub fn typed_data(data: TypedData, key: &SecretKey) -> Result<Self, Error> {
        let mut leaf = |_, field| match field {
            Field::Public(bytes) => Ok(Leaf::public(bytes)),
            Field::Secret(bytes) => Ok(Leaf::secret(bytes, key)),
            Field::File(name) => Err(TypedDataError::NoFile(name)),
        };
        Ok(Self::keccak256(key.id(), data.into_parts(&mut leaf)?))
    }

    /// The same with every value public, as for [`Hash::simulate`].
    pub fn public_typed_data(key: KeyId, data: TypedData) -> Result<Self, Error> {
        let mut leaf = |_, field| match field {
            Field::Public(bytes) | Field::Secret(bytes) => Ok(Leaf::public(bytes)),
            Field::File(name) => Err(TypedDataError::NoFile(name)),
        };
        Ok(Self::keccak256(key, data.into_parts(&mut leaf)?))
    }

    /// The same for values that are encrypted already, under any kind of key. For the `NAME` of each
    /// `{"file": NAME}`, `file` gives a [`Part::encrypted`] or a [`Part::result_of`].
    pub fn typed_data_of_files(
        key: KeyId,
        data: TypedData,
        mut file: impl FnMut(&str) -> Option<Part>,
    ) -> Result<Self, Error> {
        let mut leaf = |_, field| match field {
            Field::Public(bytes) => Ok(Leaf::public(bytes)),
            Field::Secret(_) => Err(TypedDataError::NoSecretKey),
            Field::File(name) => match file(&name).map(|part| part.0.node) {
                Some(Node::Leaf(leaf)) => Ok(leaf),
                _ => Err(TypedDataError::NoFile(name)),
            },
        };
        Ok(Self::keccak256(key, data.into_parts(&mut leaf)?))
    }
}

impl TypedData {
    pub(crate) fn into_parts<E>(
        self,
        leaf: &mut impl FnMut(SolidityType, Field) -> Result<Leaf, E>,
    ) -> Result<Vec<Part>, E> {
        self.parts.into_iter().map(|part| part.try_map(leaf).map(Part)).collect()
    }
}

/// Leaves the values out.
impl fmt::Debug for TypedData {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("TypedData").finish_non_exhaustive()
    }
}
