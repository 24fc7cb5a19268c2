//! The ways in which a result can be written.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The form of a result under a `tfhe-rs` key. Native results have the default form only.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ResultFormat {
    /// A `FheUint`, or for a comparison a `FheBool`.
    #[default]
    Uint,
    /// A `CompressedCiphertextList` that holds one such value.
    List,
    /// Two `FheUint128`, the high half first.
    Halves,
}

/// How a result is written, which follows from the kind of its key and from the job's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResultEncoding {
    /// An encrypted digest under a native key.
    Native,
    /// One or two values of the `tfhe` crate.
    TfheRs(ResultFormat),
}

impl fmt::Display for ResultEncoding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Native => "a native result",
            Self::TfheRs(ResultFormat::Uint) => "one tfhe-rs value",
            Self::TfheRs(ResultFormat::List) => "a tfhe-rs compressed list",
            Self::TfheRs(ResultFormat::Halves) => "two tfhe-rs halves",
        })
    }
}
