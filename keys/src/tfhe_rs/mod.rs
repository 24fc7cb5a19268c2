//! Keys and values of the `tfhe` crate's high-level API, as fhEVM backends store them.

mod block;
mod compressed;
mod fold;
mod intake;
mod integer;
mod prepared;
mod recognize;
mod rerandomize;
mod result;
mod serialization;
mod standard;

pub use intake::prepare_key;
pub(crate) use intake::{KEY_TYPES, PUBLIC_KEY_TYPES};
pub(crate) use integer::{Integer, VALUE_TYPES};
pub(crate) use prepared::{Extras, PreparedKey};
pub(crate) use result::MAX_RESULT_BYTES;
pub(crate) use serialization::type_name;
