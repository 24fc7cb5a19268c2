//! A Solidity type in full, with the types of its elements.

use std::fmt;
use std::str::FromStr;

use alloy_sol_type_parser::{TypeSpecifier, TypeStem};

use crate::{MAX_DEPTH, SolidityType, UnknownType};

/// The longest name of a type. Each element of an array gets a copy of its type, so this bounds the
/// work of reading a message.
const MAX_NAME_BYTES: usize = 4096;

/// Any Solidity type, such as `uint16[]` or `(address,string)[2]`.
///
/// ```
/// use veilhash_circuit::{PartType, SolidityType};
///
/// let list: PartType = "uint16[]".parse()?;
/// assert_eq!(list, PartType::Array(Box::new(SolidityType::Uint(2).into())));
/// # Ok::<(), veilhash_circuit::TypeError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PartType {
    /// A type without elements.
    Elementary(SolidityType),
    /// `T[]`.
    Array(Box<PartType>),
    /// `T[N]`.
    FixedArray(Box<PartType>, usize),
    /// `(T1,T2,…)`, which is also how a struct is encoded.
    Tuple(Vec<PartType>),
}

/// Why a type cannot be read, or does not fit its value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each variant is described by its message")]
pub enum TypeError {
    #[error(transparent)]
    Unknown(#[from] UnknownType),
    #[error("the type's name has {actual} bytes; the limit is {MAX_NAME_BYTES}")]
    TooLong { actual: usize },
    #[error("the type nests arrays and tuples more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("an element has type {actual}, where {expected} belongs")]
    WrongElement { expected: PartType, actual: PartType },
    #[error("the type {kind} takes {expected} elements, not {actual}")]
    WrongCount { kind: PartType, expected: usize, actual: usize },
    #[error("the type {0} has no elements")]
    NoElements(SolidityType),
    #[error("an array or a tuple needs its whole type, such as uint256[] or (address,uint8)")]
    Missing,
}

impl PartType {
    /// The type of a part that names its type `name`, or leaves that empty. If the part is an
    /// element, `expected` is the type that its array or tuple gives it.
    pub fn resolve(name: &str, expected: Option<&Self>) -> Result<Option<Self>, TypeError> {
        let own = (!name.is_empty()).then(|| name.parse()).transpose()?;
        Ok(Self::agree(own.as_ref(), expected)?.cloned())
    }

    /// Whichever is given of a part's own type and the one that is expected of it. If both are,
    /// they must be the same.
    pub fn agree<'a>(
        own: Option<&'a Self>,
        expected: Option<&'a Self>,
    ) -> Result<Option<&'a Self>, TypeError> {
        match (own, expected) {
            (Some(actual), Some(expected)) if actual != expected => {
                Err(TypeError::WrongElement { expected: expected.clone(), actual: actual.clone() })
            }
            _ => Ok(own.or(expected)),
        }
    }

    /// The type without the types of its elements.
    pub fn kind(&self) -> SolidityType {
        match self {
            Self::Elementary(kind) => *kind,
            Self::Array(_) => SolidityType::Array,
            Self::FixedArray(..) => SolidityType::FixedArray,
            Self::Tuple(_) => SolidityType::Tuple,
        }
    }

    /// The type of each element of a value that has `count` of them.
    pub fn elements(&self, count: usize) -> Result<Vec<&Self>, TypeError> {
        let wrong_count =
            |expected| Err(TypeError::WrongCount { kind: self.clone(), expected, actual: count });
        match self {
            Self::Elementary(kind) => Err(TypeError::NoElements(*kind)),
            Self::FixedArray(_, length) if *length != count => wrong_count(*length),
            Self::Tuple(members) if members.len() != count => wrong_count(members.len()),
            Self::Array(element) | Self::FixedArray(element, _) => Ok(vec![element; count]),
            Self::Tuple(members) => Ok(members.iter().collect()),
        }
    }

    /// Converts a type that lies inside `depth` arrays and tuples.
    fn from_specifier(specifier: &TypeSpecifier<'_>, depth: usize) -> Result<Self, TypeError> {
        let is_tuple = matches!(specifier.stem, TypeStem::Tuple(_));
        let depth = depth + specifier.sizes.len() + usize::from(is_tuple);
        if depth > MAX_DEPTH {
            return Err(TypeError::TooDeep);
        }
        let stem = match &specifier.stem {
            TypeStem::Root(root) => Self::Elementary(root.span().parse()?),
            TypeStem::Tuple(tuple) if tuple.types.is_empty() => {
                return Err(UnknownType(tuple.span.to_owned()).into());
            }
            TypeStem::Tuple(tuple) => {
                let members = tuple.types.iter().map(|member| Self::from_specifier(member, depth));
                Self::Tuple(members.collect::<Result<_, _>>()?)
            }
        };
        Ok(specifier.sizes.iter().fold(stem, |element, size| match size {
            Some(length) => Self::FixedArray(Box::new(element), length.get()),
            None => Self::Array(Box::new(element)),
        }))
    }
}

impl From<SolidityType> for PartType {
    fn from(kind: SolidityType) -> Self {
        Self::Elementary(kind)
    }
}

impl FromStr for PartType {
    type Err = TypeError;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        if name.len() > MAX_NAME_BYTES {
            return Err(TypeError::TooLong { actual: name.len() });
        }
        match TypeSpecifier::parse(name) {
            // The parser takes any dotted name for a library's enum, and makes it a `uint8`.
            Ok(specifier) if !name.contains('.') => Self::from_specifier(&specifier, 0),
            _ => Err(UnknownType(name.to_owned()).into()),
        }
    }
}

impl fmt::Display for PartType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Elementary(kind) => write!(formatter, "{kind}"),
            Self::Array(element) => write!(formatter, "{element}[]"),
            Self::FixedArray(element, length) => write!(formatter, "{element}[{length}]"),
            Self::Tuple(members) => {
                let members: Vec<String> = members.iter().map(Self::to_string).collect();
                write!(formatter, "({})", members.join(","))
            }
        }
    }
}
