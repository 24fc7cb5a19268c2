//! The crate's serialised forms.

use std::io::Read;

use bincode::Options;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tfhe::named::Named;
use tfhe::safe_serialization::safe_deserialize;
use tfhe::{SerializationConfig, Unversionize, Versionize};

use crate::file::encoding;
use crate::{Error, HEADER_LENGTH};

const MODULE: &str = "high_level_api::";

/// What `safe_serialize` writes first.
#[derive(Deserialize)]
struct Header<'a> {
    _header_version: &'a str,
    _versioning: (u32, &'a str),
    name: &'a str,
}

/// The type that a safe-serialised file says it holds.
pub(crate) fn type_name(file: &[u8]) -> Option<String> {
    let start = &file[..file.len().min(HEADER_LENGTH)];
    let Header { name, .. } = encoding().allow_trailing_bytes().deserialize(start).ok()?;
    let is_path = name.contains("::") && name.bytes().all(|byte| byte.is_ascii_graphic());
    is_path.then(|| name.trim_start_matches(MODULE).to_owned())
}

/// Reads a value of at most `limit` bytes.
pub(super) fn read<T: DeserializeOwned + Unversionize + Named>(
    reader: impl Read,
    limit: u64,
) -> Result<T, Error> {
    safe_deserialize(reader, limit).map_err(malformed::<T>)
}

/// Reads a file that holds one value and nothing else.
pub(super) fn read_whole<T: DeserializeOwned + Unversionize + Named>(
    mut file: &[u8],
) -> Result<T, Error> {
    let limit = file.len() as u64;
    let value = read(&mut file, limit)?;
    if file.is_empty() {
        Ok(value)
    } else {
        Err(malformed::<T>(format!("{} bytes follow it", file.len())))
    }
}

pub(super) fn write<T: Serialize + Versionize + Named>(value: &T, file: &mut Vec<u8>) {
    let unlimited = SerializationConfig::new_with_unlimited_size();
    unlimited.serialize_into(value, file).expect("the crate's types serialise");
}

/// A value's private fields, through a type of ours that serialises alike.
pub(super) fn mirror<M: DeserializeOwned>(value: &impl Serialize) -> M {
    let bytes = encoding().serialize(value).expect("the crate's types serialise");
    encoding()
        .allow_trailing_bytes()
        .deserialize(&bytes)
        .expect("a mirror matches the pinned crate")
}

fn malformed<T: Named>(reason: String) -> Error {
    Error::Malformed { type_name: T::NAME.trim_start_matches(MODULE).to_owned(), reason }
}
