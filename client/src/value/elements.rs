//! Splits an array or a tuple, written as for Foundry's `cast`, into the texts of its values.

use alloy_dyn_abi::{DynSolType, DynSolValue};

use crate::hash::{Node, Tree};
use crate::{Error, PartType};

/// The text of each value inside `text`. A type without elements takes the whole text as it is.
///
/// `alloy` reads the brackets, commas and quotes, with a string in place of every value. Each value
/// can then be checked as if it stood alone, or name a file.
pub(crate) fn split_elements(kind: &PartType, text: &str) -> Result<Tree<String>, Error> {
    if let PartType::Elementary(kind) = kind {
        return Ok(Tree::leaf(*kind, text.to_owned()));
    }
    let texts = of_strings(kind).coerce_str(text.trim());
    tree(
        kind,
        texts.map_err(|_| Error::BadElements { kind: kind.clone(), example: example(kind) })?,
    )
}

fn of_strings(kind: &PartType) -> DynSolType {
    match kind {
        PartType::Elementary(_) => DynSolType::String,
        // The length is checked later, for an error that gives it.
        PartType::Array(element) | PartType::FixedArray(element, _) => {
            DynSolType::Array(Box::new(of_strings(element)))
        }
        PartType::Tuple(members) => DynSolType::Tuple(members.iter().map(of_strings).collect()),
    }
}

fn tree(kind: &PartType, texts: DynSolValue) -> Result<Tree<String>, Error> {
    let node = match texts {
        DynSolValue::String(text) => Node::Leaf(text),
        DynSolValue::Array(elements) | DynSolValue::Tuple(elements) => {
            let kinds = kind.elements(elements.len())?;
            let elements = kinds.into_iter().zip(elements).map(|(kind, texts)| tree(kind, texts));
            Node::Elements(elements.collect::<Result<_, _>>()?)
        }
        _ => unreachable!("the type has only strings, arrays and tuples"),
    };
    Ok(Tree { kind: Some(kind.clone()), node })
}

/// How a value of the type is written, as in `(uint8,[string,…])`.
fn example(kind: &PartType) -> String {
    match kind {
        PartType::Elementary(kind) => kind.to_string(),
        PartType::Array(element) | PartType::FixedArray(element, _) => {
            format!("[{},…]", example(element))
        }
        PartType::Tuple(members) => {
            format!("({})", members.iter().map(example).collect::<Vec<_>>().join(","))
        }
    }
}
