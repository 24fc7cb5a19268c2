//! Reads and writes the crate's values, in the format of its `safe_serialize`.

use std::io::Read;

use bincode::Options;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tfhe::named::Named;
use tfhe::safe_serialization::safe_deserialize;
use tfhe::{SerializationConfig, Unversionize, Versionize};

use crate::Error;
use crate::file::{TFHE_MODULE, encoding};

/// Reads a value of at most `limit` bytes.
pub(super) fn read<T: DeserializeOwned + Unversionize + Named>(
    reader: impl Read,
    limit: u64,
) -> Result<T, Error> {
    // The limit is as a rule the file's own size, so the crate's words would blame the wrong thing.
    let past_limit = bincode::ErrorKind::SizeLimit.to_string();
    safe_deserialize(reader, limit)
        .map_err(|reason| malformed::<T>(reason.replace(&past_limit, "it ends too early")))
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

/// A value's file. It is reserved exactly, so that growing leaves no copy of a secret behind.
pub(super) fn file_of<T: Serialize + Versionize + Named>(value: &T) -> Vec<u8> {
    let size = SerializationConfig::new_with_unlimited_size().serialized_size(value);
    let mut file = Vec::with_capacity(size.expect("the crate's types serialise") as usize);
    write(value, &mut file);
    file
}

/// Reads a value's private fields, through a type of ours that serialises alike.
pub(super) fn mirror<M: DeserializeOwned>(value: &impl Serialize) -> M {
    let bytes = encoding().serialize(value).expect("the crate's types serialise");
    encoding()
        .allow_trailing_bytes()
        .deserialize(&bytes)
        .expect("a mirror matches the pinned crate")
}

fn malformed<T: Named>(reason: String) -> Error {
    Error::Malformed { type_name: T::NAME.trim_start_matches(TFHE_MODULE).to_owned(), reason }
}
