//! What can go wrong for a client.

use std::path::{Path, PathBuf};

use tonic::Code;
use tonic_types::StatusExt;
use veilhash_circuit::SolidityType;
use veilhash_runtime::{DialError, describe};

/// What can go wrong for a client.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The server cannot be dialled.
    #[error(transparent)]
    Dial(#[from] DialError),
    /// The connection failed, for longer than the client's patience.
    #[error("the connection to the server failed: {0}")]
    Connection(String),
    /// The server refused a call.
    #[error("{message}")]
    Refused {
        /// The gRPC code.
        code: Code,
        /// A constant such as `KEY_NOT_FOUND`.
        reason: String,
        /// The cause, in words.
        message: String,
    },
    /// A job ended without a result.
    #[error("job {} {}", .0.id, if .0.detail.is_empty() { "was cancelled".to_owned() } else { format!("failed: {}", .0.detail) })]
    NoResult(Box<crate::Job>),
    /// A key or a ciphertext is not what it should be. Nothing was sent.
    #[error(transparent)]
    Format(#[from] veilhash_keys::Error),
    /// A text is not a value of its type.
    #[error("{text:?} is not a valid {kind}: {expected}")]
    BadValue {
        /// The type.
        kind: SolidityType,
        /// The text.
        text: String,
        /// What such a value looks like.
        expected: String,
    },
    /// A file cannot be read or written.
    #[error("{}: {source}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// The cause.
        source: std::io::Error,
    },
    /// There is no key in this folder.
    #[error("there is no key in {}; run `veilhash keygen`, or set VEILHASH_HOME", .0.display())]
    NoKey(PathBuf),
    /// There is one already.
    #[error("there is a key in {} already; for another, set VEILHASH_HOME to another folder", .0.display())]
    KeyExists(PathBuf),
}

impl Error {
    /// The server's reason, if it refused a call.
    pub fn reason(&self) -> Option<&str> {
        if let Self::Refused { reason, .. } = self { Some(reason) } else { None }
    }

    pub(crate) fn file(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |source| Self::File { path: path.to_owned(), source }
    }

    /// Whether the same call may succeed later, or on another coordinator.
    pub(crate) fn is_passing(&self) -> bool {
        matches!(
            self,
            Self::Connection(_)
                | Self::Dial(DialError::Unreachable { .. })
                | Self::Refused { code: Code::Unavailable, .. }
        ) || matches!(self.reason(), Some("BUSY" | "IDLE" | "STREAM_FAILED"))
    }
}

impl From<tonic::Status> for Error {
    fn from(status: tonic::Status) -> Self {
        let (code, message) = (status.code(), status.message().to_owned());
        match (status.get_details_error_info(), code) {
            (Some(info), _) => Self::Refused { code, reason: info.reason, message },
            (None, Code::Unimplemented) => Self::Refused {
                code,
                reason: String::new(),
                message: "this is not a Veilhash server's port for clients".to_owned(),
            },
            (None, Code::Unavailable | Code::Unknown | Code::Cancelled | Code::Internal) => {
                Self::Connection(std::error::Error::source(&status).map_or(message, describe))
            }
            (None, _) => Self::Refused { code, reason: String::new(), message },
        }
    }
}
