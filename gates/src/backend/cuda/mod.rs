//! The CUDA back end. It does the vectorised back end's arithmetic, and gives the same bytes.
//!
//! The driver and NVRTC are loaded at run time, so a build needs neither.

mod card;
mod check;
mod compile;
mod key;
mod resident;
mod steps;

pub use card::Card;
use cudarc::driver::DriverError;
pub(crate) use key::CardKey;

use crate::{CardError, Error};

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        let meaning = error.error_string().unwrap_or_default().to_string_lossy();
        CardError::Driver(format!("{meaning} ({:?})", error.0)).into()
    }
}
