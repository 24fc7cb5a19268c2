//! Turns a `Message`, `Rows` or `MerkleTree` and its options into the library's.

use bytes::Bytes;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use veilhash::{Algorithm, Engine, Hash, KeyId, Layout, ResultFormat, TypedData};

use crate::errors::{Unfit, exception, refuse};
use crate::parts::{PartReader, Secrecy, layout};
use crate::rows::RowReader;
use crate::values::{self, Object};

pub enum Work {
    One(Hash),
    /// Rows, and the hash that each of them gets.
    Each(RowReader, Hash),
    Tree(RowReader, Hash),
}

/// The fields of `_Work` in `veilhash/_work.py`.
#[derive(FromPyObject)]
pub struct Description<'py> {
    form: String,
    types: Object<'py>,
    values: Object<'py>,
}

impl Work {
    /// Reads a message's values, but none of the rows. It uses `options` up.
    pub fn read(
        work: Description<'_>,
        options: &Bound<'_, PyDict>,
        key: KeyId,
        secrecy: Secrecy,
    ) -> PyResult<Self> {
        let Description { form, types, values } = work;
        let types = values::types(&types).map_err(|unfit| unfit.of("types"))?;
        let mut reader = PartReader::new(secrecy.clone());
        let mut parts = || reader.parts(&types, &values).map_err(|unfit| unfit.of("values"));
        let rows = || -> PyResult<_> {
            Ok(RowReader::new(values.try_iter()?, types.clone(), PartReader::new(secrecy.clone())))
        };
        let finish = |hash: Hash| {
            let hash = with_options(hash, options)?;
            PyResult::Ok(match &secrecy {
                Secrecy::Encrypt(key) => hash.verify_with(key),
                _ => hash,
            })
        };
        // The other forms have one algorithm, and refuse the option.
        let of_layout = |form, parts| {
            let layout = layout(form).ok_or_else(|| refuse("the form of message is unknown"))?;
            let name = options.call_method1("pop", ("algorithm", "keccak256"))?;
            let algorithm: Algorithm = name.extract::<&str>()?.parse().map_err(refuse)?;
            finish(Hash::new(algorithm, key, parts).layout(layout))
        };
        Ok(match form.as_str() {
            "compare" => Self::One(finish(Hash::compare(key, parts()?))?),
            "eip191" => {
                let message = parts()?.pop().ok_or_else(|| refuse("there is no message"))?;
                Self::One(finish(Hash::eip191(key, message).map_err(exception)?)?)
            }
            "typed data" => Self::One(finish(typed_data(values.extract()?, key, &secrecy)?)?),
            "tree" => Self::Tree(rows()?, finish(Hash::keccak256(key, []).layout(Layout::Abi))?),
            form => match form.strip_suffix(" rows") {
                Some(form) => Self::Each(rows()?, of_layout(form, Vec::new())?),
                None => Self::One(of_layout(form, parts()?)?),
            },
        })
    }
}

#[pyfunction]
pub fn simulate<'py>(work: Description<'py>, options: Bound<'py, PyDict>) -> PyResult<Object<'py>> {
    let py = options.py();
    let result = match Work::read(work, &options, KeyId([0; 32]), Secrecy::Clear)? {
        Work::One(hash) => py.detach(|| hash.simulate()),
        Work::Tree(rows, hash) => py.detach(|| rows.into_rows(hash).simulate_merkle_root()),
        Work::Each(rows, hash) => {
            let results = py.detach(|| rows.into_rows(hash).simulate()).map_err(exception)?;
            let results = results.into_iter().map(|result| values::plaintext(py, result));
            return Ok(PyList::new(py, results)?.into_any());
        }
    };
    Ok(values::plaintext(py, result.map_err(exception)?))
}

pub fn result_format(name: &str) -> PyResult<ResultFormat> {
    match name {
        "uint" => Ok(ResultFormat::Uint),
        "list" => Ok(ResultFormat::List),
        "halves" => Ok(ResultFormat::Halves),
        _ => Err(refuse(format!("unknown format {name:?}; choose uint, list or halves"))),
    }
}

fn engine(name: &str) -> PyResult<Engine> {
    let engines = [Engine::Auto, Engine::Gates, Engine::Batch];
    (engines.into_iter().find(|engine| engine.to_string() == name))
        .ok_or_else(|| refuse(format!("unknown engine {name:?}; choose auto, gates or batch")))
}

fn typed_data(json: &str, key: KeyId, secrecy: &Secrecy) -> PyResult<Hash> {
    let data: TypedData = json.parse().map_err(exception)?;
    let hash = match secrecy {
        Secrecy::Clear => Hash::public_typed_data(key, data),
        Secrecy::Encrypt(key) => Hash::typed_data(data, key),
        Secrecy::Refuse => Hash::typed_data_of_files(key, data, |_| None),
    };
    hash.map_err(exception)
}

fn with_options(hash: Hash, options: &Bound<'_, PyDict>) -> PyResult<Hash> {
    options.iter().try_fold(hash, |hash, (name, value)| {
        let name = name.extract()?;
        let hash = with_option(hash, name, &value).map_err(|unfit| unfit.of(name))?;
        hash.ok_or_else(|| PyTypeError::new_err(format!("this takes no option {name:?}")))
    })
}

/// Gives `None` for an unknown name.
fn with_option(hash: Hash, name: &str, value: &Object<'_>) -> Result<Option<Hash>, Unfit> {
    Ok(Some(match name {
        "length" => hash.length(values::count(value)?),
        "slice" => match &values::elements(value)?[..] {
            [start, end] => hash.slice(values::count(start)?..values::count(end)?),
            _ => return Err("give a start and an end".into()),
        },
        "equals" => hash.equals(values::bytes(value, "it")?),
        "engine" => hash.engine(engine(values::text(value, "it")?)?),
        "format" => hash.format(result_format(values::text(value, "it")?)?),
        "crs" => hash.crs(Bytes::from_owner(values::bytes(value, "it")?)),
        "checked" => hash.checked(value.extract()?),
        "arithmetic" => hash.arithmetic(values::text(value, "it")?),
        "request_id" => hash.request_id(values::text(value, "it")?),
        _ => return Ok(None),
    }))
}
