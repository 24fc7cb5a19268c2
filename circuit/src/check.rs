//! Checks a request against its types and the limits.

use std::ops::Range;

use crate::part::walk;
use crate::solidity::WORD;
use crate::{Algorithm, Content, Layout, Part, Request, SolidityType, Sponge};

/// The longest message once its parts are laid out, with the blocks of its inner hashes.
pub const MAX_MESSAGE_BYTES: usize = 128 * 1024;
/// The longest SHAKE output, and the longest operand of a comparison.
pub const MAX_DIGEST_BYTES: usize = 4096;
/// The most parts in a message, not counting those inside others.
pub const MAX_PARTS: usize = 1024;
/// The most parts in a message, counting those inside others.
pub const MAX_NESTED_PARTS: usize = 8192;
/// How many arrays, tuples and inner hashes may lie one inside another. A request of this depth
/// stays within the recursion limits of `prost` and `serde_json`.
pub const MAX_DEPTH: usize = 24;

/// Why a request cannot be computed. Parts are counted from 1, and a fault inside a part is
/// reported as that part's.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each variant is described by its message")]
pub enum RequestError {
    #[error("the message has {actual} bytes; the limit is {MAX_MESSAGE_BYTES}")]
    MessageTooLong { actual: usize },
    #[error("the message has {actual} parts; the limit is {MAX_PARTS}")]
    TooManyParts { actual: usize },
    #[error("the message has {actual} parts and elements; the limit is {MAX_NESTED_PARTS}")]
    TooManyNestedParts { actual: usize },
    #[error("part {part} nests arrays, tuples or hashes more than {MAX_DEPTH} deep")]
    TooDeep { part: usize },
    #[error("part {part} has type {kind}, which Solidity does not have")]
    NoSuchType { part: usize, kind: SolidityType },
    #[error("part {part} is {} bits wide, but its type {kind} takes {}", actual.saturating_mul(8), expected * 8)]
    WrongWidth { part: usize, kind: SolidityType, expected: usize, actual: usize },
    #[error("part {part} is a bool, so it must be 0 or 1")]
    NotABool { part: usize },
    #[error("part {part} has type {kind}, but it is {actual}")]
    WrongContent { part: usize, kind: SolidityType, actual: &'static str },
    #[error(
        "part {part} is an array of tuples or of values of varying length, which \
         abi.encodePacked refuses; use abi.encode"
    )]
    NotPackable { part: usize },
    #[error("sorting takes two parts of 32 bytes, not parts of {actual:?} bytes")]
    NotAPair { actual: Vec<usize> },
    #[error("a comparison takes two parts, or one part and a value; this one has {actual} in all")]
    NotTwoOperands { actual: usize },
    #[error("a value of {first} bytes cannot be compared with one of {second}")]
    UnequalOperands { first: usize, second: usize },
    #[error("{algorithm} always gives {} bytes; only shake128 and shake256 take a length", algorithm.default_length())]
    FixedLength { algorithm: Algorithm },
    #[error("the length is {actual}; it must be from 1 to {MAX_DIGEST_BYTES} bytes")]
    BadLength { actual: usize },
    #[error(
        "the slice {slice:?} must hold at least one byte and lie within the digest's 0..{length}"
    )]
    BadSlice { slice: Range<usize>, length: usize },
    #[error("the value to compare has {actual} bytes, but the digest or its slice has {expected}")]
    WrongComparand { expected: usize, actual: usize },
}

impl Request {
    /// Checks the request against its types and the limits, in time that its parts' lengths do not
    /// affect.
    pub fn check(&self) -> Result<(), RequestError> {
        self.check_message()?;
        if self.is_comparison() {
            self.check_operands()?;
        }
        self.check_result()
    }

    fn check_message(&self) -> Result<(), RequestError> {
        if self.parts.len() > MAX_PARTS {
            return Err(RequestError::TooManyParts { actual: self.parts.len() });
        }
        let nested = walk(&self.parts).count();
        if nested > MAX_NESTED_PARTS {
            return Err(RequestError::TooManyNestedParts { actual: nested });
        }
        for (part, number) in self.parts.iter().zip(1..) {
            part.check(number, self.layout, 0)?;
        }
        check_pair(self.layout, &self.parts)?;

        // An inner hash counts in whole blocks, as even the shortest takes a permutation.
        let rate = Sponge::KECCAK256.rate;
        let inner = walk(&self.parts).filter_map(|part| match &part.content {
            Content::Hash { layout, parts } => {
                Some((layout.length(parts) / rate + 1).saturating_mul(rate))
            }
            _ => None,
        });
        let actual = inner.fold(self.message_length(), usize::saturating_add);
        if actual > MAX_MESSAGE_BYTES {
            return Err(RequestError::MessageTooLong { actual });
        }
        Ok(())
    }

    fn check_operands(&self) -> Result<(), RequestError> {
        match self.parts.iter().map(Part::packed_length).collect::<Vec<_>>()[..] {
            [first, second] if first != second => {
                Err(RequestError::UnequalOperands { first, second })
            }
            [_] | [_, _] if self.equals.is_some() => Ok(()),
            _ => Err(RequestError::NotTwoOperands { actual: self.parts.len() }),
        }
    }

    fn check_result(&self) -> Result<(), RequestError> {
        let algorithm = self.algorithm;
        let length = self.digest_length();
        let slice = self.wanted();
        let is_fixed = !algorithm.is_extendable();
        if is_fixed && self.length.is_some_and(|length| length != algorithm.default_length()) {
            return Err(RequestError::FixedLength { algorithm });
        }
        if !(1..=MAX_DIGEST_BYTES).contains(&length) {
            return Err(RequestError::BadLength { actual: length });
        }
        if slice.is_empty() || slice.end > length {
            return Err(RequestError::BadSlice { slice, length });
        }
        match &self.equals {
            Some(value) if value.len() != slice.len() => {
                Err(RequestError::WrongComparand { expected: slice.len(), actual: value.len() })
            }
            _ => Ok(()),
        }
    }
}

impl Part {
    /// Checks a value that lies `depth` deep in part number `part`, in a message of this layout.
    fn check(&self, part: usize, layout: Layout, depth: usize) -> Result<(), RequestError> {
        let kind = self.kind;
        let wrong = |actual| Err(RequestError::WrongContent { part, kind, actual });
        if !kind.exists() {
            return Err(RequestError::NoSuchType { part, kind });
        }
        if depth >= MAX_DEPTH && self.content.parts().is_some() {
            return Err(RequestError::TooDeep { part });
        }
        match &self.content {
            Content::Elements(_) if kind.is_elementary() => wrong("a list of elements"),
            Content::Elements(parts) if parts.is_empty() && kind != SolidityType::Array => {
                wrong("empty")
            }
            Content::Elements(parts) => {
                parts.iter().try_for_each(|inner| inner.check(part, layout, depth + 1))?;
                let is_packed_array = layout != Layout::Abi && kind != SolidityType::Tuple;
                if is_packed_array && !parts.iter().all(Self::is_packable_element) {
                    return Err(RequestError::NotPackable { part });
                }
                Ok(())
            }
            Content::Hash { layout: Layout::Compared, .. } => wrong("a comparison"),
            Content::Hash { .. } if kind.length() != Some(WORD) => wrong("a digest of 32 bytes"),
            Content::Hash { layout, parts } => {
                parts.iter().try_for_each(|inner| inner.check(part, *layout, depth + 1))?;
                check_pair(*layout, parts)
            }
            _ if !kind.is_elementary() => wrong("one value; give its elements one by one"),
            Content::Public(_) | Content::Secret { .. } => self.check_leaf(part),
        }
    }

    fn check_leaf(&self, part: usize) -> Result<(), RequestError> {
        let kind = self.kind;
        let actual = self.content.length();
        let is_integer = matches!(kind, SolidityType::Uint(_) | SolidityType::Int(_));
        match (kind.length(), &self.content) {
            (Some(wide), Content::Secret { .. }) if is_integer && (1..wide).contains(&actual) => {
                Ok(())
            }
            (Some(expected), _) if expected != actual => {
                Err(RequestError::WrongWidth { part, kind, expected, actual })
            }
            (_, Content::Public(bytes)) if kind == SolidityType::Bool && bytes[0] > 1 => {
                Err(RequestError::NotABool { part })
            }
            _ => Ok(()),
        }
    }

    /// Whether Solidity packs an array of such values.
    fn is_packable_element(&self) -> bool {
        self.kind != SolidityType::Tuple && !self.is_dynamic()
    }
}

/// Refuses parts that a sorted layout cannot sort.
fn check_pair(layout: Layout, parts: &[Part]) -> Result<(), RequestError> {
    let lengths = parts.iter().map(Part::packed_length);
    if layout == Layout::Sorted && !lengths.clone().eq([WORD; 2]) {
        return Err(RequestError::NotAPair { actual: lengths.collect() });
    }
    Ok(())
}
