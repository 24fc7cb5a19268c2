//! Turns the library's errors into the exceptions of `veilhash/_errors.py`.

use pyo3::exceptions::{PyFileExistsError, PyFileNotFoundError, PyMemoryError, PyOSError};
use pyo3::import_exception;
use pyo3::prelude::*;
use veilhash::DialError;

use crate::replies;

import_exception!(veilhash._errors, Error);
import_exception!(veilhash._errors, InputError);
import_exception!(veilhash._errors, NoResultError);
import_exception!(veilhash._errors, RefusedError);
import_exception!(veilhash._errors, UnreachableError);
import_exception!(veilhash._errors, WrongResultError);

pub fn exception(error: impl Into<veilhash::Error>) -> PyErr {
    use veilhash::Error as E;

    let error = error.into();
    let message = error.to_string();
    let reason = error.reason().filter(|reason| !reason.is_empty()).map(str::to_owned);
    match error {
        // What the caller's own iterator raised.
        E::RowSource(source) => {
            source.downcast::<PyErr>().map_or_else(|_| Error::new_err(message), |raised| *raised)
        }
        E::Dial(DialError::Unreachable { .. }) | E::Connection(_) | E::Http(_) => {
            UnreachableError::new_err(message)
        }
        E::Refused { .. } => RefusedError::new_err((message, reason)),
        E::NoResult(job) => Python::attach(|py| match replies::job(py, &job) {
            Ok(described) => {
                let reason = Some(job.failure_reason).filter(|reason| !reason.is_empty());
                NoResultError::new_err((message, reason, described.unbind()))
            }
            Err(error) => error,
        }),
        E::WrongResult { .. } | E::BadReply(_) => WrongResultError::new_err(message),
        // The library's messages for these two name the command's options.
        E::NoKey(home) => {
            PyFileNotFoundError::new_err(format!("there is no key in {}", home.display()))
        }
        E::KeyExists(home) => {
            PyFileExistsError::new_err(format!("there is a key in {} already", home.display()))
        }
        E::SecretKeyMissing(_) => PyFileNotFoundError::new_err(message),
        E::File { path, source } if let Some(errno) = source.raw_os_error() => {
            // Python picks the subclass, such as `PermissionError`, by the number.
            PyOSError::new_err((errno, source.kind().to_string(), path.into_os_string()))
        }
        E::Embedded(_) => Error::new_err(message),
        E::BatchMemory(_) => PyMemoryError::new_err(message),
        _ => InputError::new_err((message, reason)),
    }
}

/// Refuses an argument that the library could not even be given.
pub fn refuse(reason: impl ToString) -> PyErr {
    InputError::new_err(reason.to_string())
}

/// Why a value cannot be read.
pub enum Unfit {
    /// It does not fit its type. `path` says where it lies in its argument, as `[2][0]` does.
    Value { path: String, reason: String },
    /// Python raised this meanwhile. It may be a `KeyboardInterrupt`.
    Raised(PyErr),
}

impl Unfit {
    /// The same, for the sequence that holds the value at this index.
    pub fn inside(self, index: usize) -> Self {
        match self {
            Self::Value { path, reason } => {
                Self::Value { path: format!("[{index}]{path}"), reason }
            }
            raised => raised,
        }
    }

    /// The exception, for a value that lies in the argument of this name.
    pub fn of(self, argument: &str) -> PyErr {
        match self {
            Self::Value { path, reason } => refuse(format!("{argument}{path}: {reason}")),
            Self::Raised(error) => error,
        }
    }
}

impl From<String> for Unfit {
    fn from(reason: String) -> Self {
        Self::Value { path: String::new(), reason }
    }
}

impl From<&str> for Unfit {
    fn from(reason: &str) -> Self {
        reason.to_owned().into()
    }
}

impl From<PyErr> for Unfit {
    fn from(error: PyErr) -> Self {
        Self::Raised(error)
    }
}
