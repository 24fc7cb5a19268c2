//! Makes a message's parts of Python's values, which may be nested, public or encrypted already.

use bytes::Bytes;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;
use veilhash::{Layout, Part, PartType, SecretKey, SolidityType, Value};
use veilhash_circuit::{MAX_DEPTH, MAX_NESTED_PARTS};

use crate::errors::Unfit;
use crate::values::{Object, bytes, count, elements, length, one_for_each, text, types, value};

const NO_NATIVE_KEY: &str = "only a native Key encrypts values; under a key's id or a tfhe-rs key, \
                             each must be Encrypted, Public or a ResultOf";

/// What becomes of a value that is not marked `Public`.
#[derive(Clone)]
pub enum Secrecy {
    /// It stays in the clear, in a simulation or inside a `Public`.
    Clear,
    Encrypt(SecretKey),
    /// It is refused, as there is no native key.
    Refuse,
}

/// Makes parts of values.
pub struct PartReader {
    secrecy: Secrecy,
    depth: usize,
    /// How many parts the current message has so far, counting those inside others.
    count: usize,
    /// The size of all that it has read.
    pub bytes: usize,
}

/// The classes of `veilhash/_work.py` that may stand for a value.
#[derive(Clone, Copy)]
enum Marker {
    Public,
    Encrypted,
    ResultOf,
    Message,
}

impl PartReader {
    pub fn new(secrecy: Secrecy) -> Self {
        Self { secrecy, depth: 0, count: 0, bytes: 0 }
    }

    /// A part for each of a message's values.
    pub fn parts(&mut self, types: &[PartType], values: &Object<'_>) -> Result<Vec<Part>, Unfit> {
        self.count = 0;
        self.members(types, values)
    }

    fn members(&mut self, types: &[PartType], values: &Object<'_>) -> Result<Vec<Part>, Unfit> {
        self.reserve(types.len())?;
        self.each(types, one_for_each(types, values)?)
    }

    /// Refuses too many parts before they are read. A `range`, or a list of shared lists, is small in
    /// Python and may fill any memory here.
    fn reserve(&mut self, parts: usize) -> Result<(), Unfit> {
        self.count = self.count.saturating_add(parts);
        if self.count > MAX_NESTED_PARTS {
            return Err(
                format!("a message has at most {MAX_NESTED_PARTS} parts and elements").into()
            );
        }
        Ok(())
    }

    fn each<'a>(
        &mut self,
        types: impl IntoIterator<Item = &'a PartType>,
        values: Vec<Object<'_>>,
    ) -> Result<Vec<Part>, Unfit> {
        let parts = types.into_iter().zip(values).enumerate().map(|(index, (kind, value))| {
            self.part(kind, &value).map_err(|unfit| unfit.inside(index))
        });
        parts.collect()
    }

    fn part(&mut self, kind: &PartType, object: &Object<'_>) -> Result<Part, Unfit> {
        // A list may hold itself. The library applies the exact limit, in which `Public` is no level.
        if self.depth > 2 * (MAX_DEPTH + 1) {
            return Err(format!("it nests more than {MAX_DEPTH} deep").into());
        }
        self.depth += 1;
        let part = self.convert(kind, object);
        self.depth -= 1;
        part
    }

    fn convert(&mut self, kind: &PartType, object: &Object<'_>) -> Result<Part, Unfit> {
        let field = |name| object.getattr(name);
        let indexed = |part: Part, kind| -> Result<Part, Unfit> {
            let (part, index) = (part.of_type(kind), field("index")?);
            if index.is_none() {
                return Ok(part);
            }
            Ok(part.index(count(&index).map_err(|_| "an index is an int, from 0")?))
        };
        match (Marker::of(object)?, kind) {
            (Some(Marker::Public), _) => {
                let secrecy = std::mem::replace(&mut self.secrecy, Secrecy::Clear);
                let part = self.part(kind, &field("value")?);
                self.secrecy = secrecy;
                part
            }
            (Some(Marker::Encrypted), &PartType::Elementary(kind)) => {
                let file = Bytes::from_owner(bytes(&field("ciphertext")?, "a ciphertext")?);
                self.bytes += file.len();
                let (mut part, metadata) = (Part::encrypted(file), field("metadata")?);
                if !metadata.is_none() {
                    part = part.proven(Bytes::from_owner(bytes(&metadata, "metadata")?));
                }
                indexed(part, kind)
            }
            (Some(Marker::ResultOf), &PartType::Elementary(kind)) => {
                indexed(Part::result_of(text(&field("job_id")?, "a job's id")?), kind)
            }
            (Some(Marker::Message), PartType::Elementary(SolidityType::FixedBytes(32))) => {
                let layout = layout(&field("form")?.extract::<String>()?)
                    .ok_or("only an abi, packed or sorted message may be an inner hash")?;
                let types = types(&field("types")?)?;
                Ok(Part::hash(layout, self.members(&types, &field("values")?)?))
            }
            (Some(Marker::Message), _) => Err(format!("a digest is a bytes32, not {kind}").into()),
            (Some(_), _) => Err(format!("{kind} takes a ciphertext for each element").into()),
            (None, &PartType::Elementary(kind)) => self.leaf(value(kind, object)?),
            (None, _) => {
                self.reserve(length(object)?)?;
                let values = elements(object)?;
                let types = kind.elements(values.len()).map_err(|error| error.to_string())?;
                let parts = self.each(types, values)?;
                Ok(match kind {
                    PartType::Array(element) => Part::array(*element.clone(), parts),
                    PartType::FixedArray(element, _) => Part::fixed_array(*element.clone(), parts),
                    _ => Part::tuple(parts),
                })
            }
        }
    }

    fn leaf(&mut self, value: Value) -> Result<Part, Unfit> {
        self.bytes += value.bytes.len();
        match &self.secrecy {
            Secrecy::Clear => Ok(Part::public(value)),
            Secrecy::Encrypt(key) => Ok(Part::secret(value, key)),
            Secrecy::Refuse => Err(NO_NATIVE_KEY.into()),
        }
    }
}

impl Marker {
    fn of(object: &Object<'_>) -> PyResult<Option<Self>> {
        static CLASSES: [(Marker, &str, PyOnceLock<Py<PyType>>); 4] = [
            (Marker::Public, "Public", PyOnceLock::new()),
            (Marker::Encrypted, "Encrypted", PyOnceLock::new()),
            (Marker::ResultOf, "ResultOf", PyOnceLock::new()),
            (Marker::Message, "Message", PyOnceLock::new()),
        ];
        let own = object.get_type();
        for (marker, name, class) in &CLASSES {
            if own.is(class.import(object.py(), "veilhash._work", name)?) {
                return Ok(Some(*marker));
            }
        }
        Ok(None)
    }
}

/// The layout of a form of message that is nothing but a layout.
pub fn layout(form: &str) -> Option<Layout> {
    match form {
        "abi" => Some(Layout::Abi),
        "packed" => Some(Layout::Packed),
        "sorted" => Some(Layout::Sorted),
        _ => None,
    }
}
