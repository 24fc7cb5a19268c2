//! Reads Python's values as Solidity's. Nothing is coerced, and no error shows a value.

use std::fmt::Display;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{
    IntoPyDict, PyBool, PyByteArray, PyBytes, PyInt, PyMemoryView, PySequence, PyString,
};
use veilhash::{PartType, Plaintext, SolidityType, Value};

use crate::errors::Unfit;

pub type Object<'py> = Bound<'py, PyAny>;

/// A value of a type without elements.
pub fn value(kind: SolidityType, object: &Object<'_>) -> Result<Value, Unfit> {
    let wrong_class = |expected| wrong_class(object, kind, expected);
    let bytes = match kind {
        SolidityType::Bool => {
            vec![object.cast::<PyBool>().map_err(|_| wrong_class("a bool"))?.is_true().into()]
        }
        SolidityType::Uint(_) | SolidityType::Int(_)
            if !object.is_instance_of::<PyInt>() || object.is_instance_of::<PyBool>() =>
        {
            return Err(wrong_class("an int"));
        }
        SolidityType::Uint(length) => integer(object, length, false)
            .map_err(|_| format!("{kind} takes an int from 0 to 2**{} - 1", 8 * length))?,
        SolidityType::Int(length) => integer(object, length, true).map_err(|_| {
            format!("{kind} takes an int from -2**{0} to 2**{0} - 1", 8 * length - 1)
        })?,
        SolidityType::String => text(object, kind)?.as_bytes().to_vec(),
        SolidityType::Address if object.is_instance_of::<PyString>() => {
            return Value::parse(kind, text(object, kind)?).map_err(|error| match error {
                veilhash::Error::BadValue { expected, .. } => {
                    format!("it is not a valid address: {expected}").into()
                }
                error => error.to_string().into(),
            });
        }
        SolidityType::Address => {
            object.extract::<PyBackedBytes>().map_err(|_| wrong_class("a str or bytes"))?.to_vec()
        }
        _ => bytes(object, kind)?.to_vec(),
    };
    match kind.length() {
        Some(length) if length != bytes.len() => {
            Err(format!("{kind} takes {length} bytes, not {}", bytes.len()).into())
        }
        _ => Ok(Value { kind, bytes }),
    }
}

/// A value to encrypt by itself, whose type must have no elements.
pub fn elementary(kind: &PartType, object: &Object<'_>) -> Result<Value, Unfit> {
    match kind {
        PartType::Elementary(kind) => value(*kind, object),
        _ => Err(format!("{kind} takes a ciphertext for each element").into()),
    }
}

/// The items of a sequence that has one for each type.
pub fn one_for_each<'py>(
    types: &[PartType],
    values: &Object<'py>,
) -> Result<Vec<Object<'py>>, Unfit> {
    match length(values)? {
        actual if actual == types.len() => elements(values),
        actual => Err(format!("expected {}, one for each type, not {actual}", types.len()).into()),
    }
}

/// The contents of a `bytes` or a `bytearray`.
pub fn bytes(object: &Object<'_>, what: impl Display) -> Result<PyBackedBytes, Unfit> {
    object.extract().map_err(|_| wrong_class(object, what, "bytes"))
}

/// An index, an offset or a size.
pub fn count<T: TryFrom<u64>>(object: &Object<'_>) -> Result<T, Unfit> {
    let number = object.cast_exact::<PyInt>().ok().and_then(|number| number.extract::<u64>().ok());
    Ok(number.and_then(|number| number.try_into().ok()).ok_or("give a small int, from 0")?)
}

/// Reads a sequence of names of types.
pub fn types(names: &Object<'_>) -> Result<Vec<PartType>, Unfit> {
    let parse = |name: Object<'_>| {
        text(&name, "a type's name")?
            .parse()
            .map_err(|error: veilhash::TypeError| error.to_string().into())
    };
    elements(names)?.into_iter().map(parse).collect()
}

/// A digest as `bytes`, or a comparison's outcome as a `bool`.
pub fn plaintext(py: Python<'_>, plaintext: Plaintext) -> Object<'_> {
    match plaintext {
        Plaintext::Bytes(bytes) => PyBytes::new(py, &bytes).into_any(),
        Plaintext::Boolean(value) => PyBool::new(py, value).to_owned().into_any(),
    }
}

fn integer(number: &Object<'_>, length: usize, signed: bool) -> PyResult<Vec<u8>> {
    let py = number.py();
    let keywords = signed.then(|| [(intern!(py, "signed"), true)].into_py_dict(py)).transpose()?;
    let arguments = (length, intern!(py, "big"));
    let bytes = number.call_method(intern!(py, "to_bytes"), arguments, keywords.as_ref())?;
    Ok(bytes.cast::<PyBytes>()?.as_bytes().to_vec())
}

/// The contents of a `str`.
pub fn text<'a>(object: &'a Object<'_>, what: impl Display) -> Result<&'a str, Unfit> {
    let text = object.cast::<PyString>().map_err(|_| wrong_class(object, what, "a str"))?;
    text.to_str().map_err(|_| "the str has a lone surrogate, which UTF-8 cannot hold".into())
}

/// The items of a sequence that [`length`] accepts.
pub fn elements<'py>(object: &Object<'py>) -> Result<Vec<Object<'py>>, Unfit> {
    let length = length(object)?;
    Ok((0..length).map(|index| object.get_item(index)).collect::<PyResult<_>>()?)
}

/// The length of a list, a tuple or another sequence, such as a database's row.
pub fn length(object: &Object<'_>) -> Result<usize, Unfit> {
    let is_one_value = object.is_instance_of::<PyString>()
        || object.is_instance_of::<PyBytes>()
        || object.is_instance_of::<PyByteArray>()
        || object.is_instance_of::<PyMemoryView>();
    if is_one_value || object.cast::<PySequence>().is_err() {
        return Err(wrong_class(object, "it", "a list or a tuple"));
    }
    Ok(object.len()?)
}

fn wrong_class(object: &Object<'_>, what: impl Display, expected: &str) -> Unfit {
    match object.get_type().name() {
        Ok(actual) => format!("{what} takes {expected}, not {actual}").into(),
        Err(error) => error.into(),
    }
}
