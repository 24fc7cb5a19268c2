//! The API's parts, which nest: finding their leaves, and turning them into a request's parts.

use bytes::{Bytes, BytesMut};
use prost::Message;
use veilhash_circuit::{
    Content, MAX_NESTED_PARTS, MAX_PARTS, Part, PartType, RequestError, SolidityType, TypeError,
};
use veilhash_keys::{CiphertextShape, PlanError};
use veilhash_proto::v1 as api;
use veilhash_proto::v1::part::Value;

use super::{Refusal, convert};

/// The parts that hold no others, in the order of their places, each with the number of the outermost
/// part that it is in.
pub(super) fn leaves(parts: &[api::Part]) -> impl Iterator<Item = (usize, &api::Part)> {
    walk(parts).filter(|(_, part)| inner(part).is_none())
}

/// As [`leaves`], to change them.
pub(super) fn leaves_mut(parts: &mut [api::Part]) -> impl Iterator<Item = &mut api::Part> {
    let mut pending = vec![parts.iter_mut()];
    std::iter::from_fn(move || {
        loop {
            match pending.last_mut()?.next() {
                None => drop(pending.pop()),
                Some(api::Part {
                    value:
                        Some(
                            Value::Elements(api::Elements { parts })
                            | Value::Hash(api::InnerHash { parts, .. }),
                        ),
                    ..
                }) => pending.push(parts.iter_mut()),
                Some(leaf) => return Some(leaf),
            }
        }
    })
}

/// The memory that parts take, unless there are too many of them.
pub(super) fn memory(parts: &[api::Part]) -> Result<u64, Refusal> {
    let nested = walk(parts).count();
    if parts.len() > MAX_PARTS {
        return Err(PlanError::from(RequestError::TooManyParts { actual: parts.len() }).into());
    }
    if nested > MAX_NESTED_PARTS {
        return Err(PlanError::from(RequestError::TooManyNestedParts { actual: nested }).into());
    }
    let encoded: usize = parts.iter().map(Message::encoded_len).sum();
    Ok((encoded + nested * size_of::<api::Part>()) as u64)
}

/// Adds a chunk to the ciphertext that it continues.
pub(super) fn append(parts: &mut [api::Part], chunk: &api::PartChunk) -> Result<(), Refusal> {
    let Some(api::Part { value: Some(Value::Ciphertext(file)), .. }) =
        leaves_mut(parts).nth(chunk.part as usize)
    else {
        return Err(Refusal::invalid("a chunk continues no ciphertext of the latest spec or row"));
    };
    let mut longer = BytesMut::from(std::mem::take::<Bytes>(file));
    longer.extend_from_slice(&chunk.data);
    *file = longer.freeze();
    Ok(())
}

/// The request's parts, given the shape of each encrypted leaf in order.
pub(super) fn typed(
    parts: &[api::Part],
    shapes: Vec<CiphertextShape>,
) -> Result<Vec<Part>, Refusal> {
    let shapes = &mut shapes.into_iter();
    (1..).zip(parts).map(|(number, part)| typed_part(part, None, number, shapes)).collect()
}

pub(super) fn in_part(number: usize, error: impl std::fmt::Display) -> Refusal {
    Refusal::Invalid(format!("part {number}: {error}"))
}

/// One value inside part `number`. `expected` is the type that its array or tuple gives it.
fn typed_part(
    part: &api::Part,
    expected: Option<&PartType>,
    number: usize,
    shapes: &mut impl Iterator<Item = CiphertextShape>,
) -> Result<Part, Refusal> {
    let bad_type = |error: TypeError| in_part(number, error);
    let full_type = PartType::resolve(&part.r#type, expected).map_err(bad_type)?;
    let kind = full_type.as_ref().map(PartType::kind);
    let is_ciphertext = matches!(part.value, Some(Value::Ciphertext(_)));
    if !is_ciphertext && (part.list != 0 || part.proof_metadata.is_some()) {
        return Err(in_part(
            number,
            "only a ciphertext takes a list's number or a proof's metadata",
        ));
    }
    match part.value.as_ref().ok_or_else(|| in_part(number, "it has no value"))? {
        Value::Ciphertext(_) | Value::JobId(_) => {
            let shape = shapes.next().expect("each encrypted leaf has a shape");
            shape.part(kind).map_err(|error| Refusal::BadPart(number, error))
        }
        _ if part.index.is_some() => {
            Err(in_part(number, "only a ciphertext or a job takes an index"))
        }
        Value::PublicValue(bytes) => Ok(Part {
            kind: kind.unwrap_or(SolidityType::Bytes),
            content: Content::Public(bytes.to_vec()),
        }),
        Value::Elements(api::Elements { parts }) => {
            let full_type = full_type.ok_or(TypeError::Missing).map_err(bad_type)?;
            let elements = parts.iter().zip(full_type.elements(parts.len()).map_err(bad_type)?);
            let elements =
                elements.map(|(part, kind)| typed_part(part, Some(kind), number, shapes));
            let content = Content::Elements(elements.collect::<Result<_, _>>()?);
            Ok(Part { kind: full_type.kind(), content })
        }
        Value::Hash(api::InnerHash { layout, parts }) => {
            let parts = parts.iter().map(|part| typed_part(part, None, number, shapes));
            let hash = Part::hash(convert::layout(*layout)?, parts.collect::<Result<_, _>>()?);
            Ok(Part { kind: kind.unwrap_or(hash.kind), ..hash })
        }
    }
}

fn walk(parts: &[api::Part]) -> impl Iterator<Item = (usize, &api::Part)> {
    (1..).zip(parts).flat_map(|(number, outermost)| {
        let mut pending = vec![outermost];
        std::iter::from_fn(move || {
            let part = pending.pop()?;
            pending.extend(inner(part).unwrap_or_default().iter().rev());
            Some((number, part))
        })
    })
}

fn inner(part: &api::Part) -> Option<&[api::Part]> {
    match part.value.as_ref()? {
        Value::Elements(elements) => Some(&elements.parts),
        Value::Hash(hash) => Some(&hash.parts),
        Value::PublicValue(_) | Value::Ciphertext(_) | Value::JobId(_) => None,
    }
}
