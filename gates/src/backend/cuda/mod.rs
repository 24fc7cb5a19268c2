//! The CUDA back end. It does the CPU back end's arithmetic, and gives the same bytes.
//!
//! The driver and NVRTC are loaded at run time, so a build needs neither.

mod check;
mod compile;
mod gpu;
mod key;
mod nvrtc;
#[cfg(test)]
mod report;
mod resident;
mod rotation_kernel;
mod steps;

use cudarc::driver::DriverError;
pub use gpu::Gpu;
pub(super) use key::GpuKey;

use crate::{Error, GpuError};

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        let meaning = error.error_string().unwrap_or_default().to_string_lossy();
        GpuError::Driver(format!("{meaning} ({:?})", error.0)).into()
    }
}
