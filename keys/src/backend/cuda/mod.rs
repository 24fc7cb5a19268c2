//! The CUDA back end. It does the vectorised back end's arithmetic, and gives the same bytes.
//!
//! The driver and NVRTC are loaded at run time, so a build needs neither.

mod card;
mod check;
mod compile;
mod key;
mod resident;
mod steps;

use cudarc::driver::DriverError;

pub use card::Card;
pub(crate) use key::CardKey;

use crate::Error;

/// Why a card cannot be used, or has failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it all")]
pub enum CardError {
    #[error("the NVIDIA driver is missing: libcuda.so.1 cannot be loaded")]
    NoDriver,
    #[error("the NVIDIA driver offers no card")]
    NoCard,
    #[error("NVRTC is missing: neither libnvrtc.so.12 nor .13 is in LD_LIBRARY_PATH")]
    NoCompiler,
    #[error("it has compute capability {0}.{1}, and 8.0 is the least that is supported")]
    TooOld(i32, i32),
    #[error("NVRTC cannot compile the kernels: {0}")]
    Compile(String),
    #[error("it gives other bytes than the processor does, in the shape of the {0} parameters")]
    Miscalculates(&'static str),
    #[error("CUDA failed: {0}")]
    Driver(String),
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        let meaning = error.error_string().unwrap_or_default().to_string_lossy();
        CardError::Driver(format!("{meaning} ({:?})", error.0)).into()
    }
}
