//! The library's errors, and which of them are worth another attempt.

use std::error::Error as _;
use std::path::{Path, PathBuf};

use http::StatusCode;
use tonic::Code;
use tonic_types::StatusExt;
use veilhash_circuit::{PartType, RequestError, SolidityType, TypeError};
use veilhash_runtime::{DialError, describe};

use crate::replies::server_text;
use crate::{FormatError, Job, JobId, KeyId, KeyKind};

/// Why a call of this library failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The server's address, the certificate or the token is unusable, or nothing answers there.
    #[error(transparent)]
    Dial(#[from] DialError),
    /// The connection failed, for longer than the
    /// [retry timeout](crate::Client::with_retry_timeout).
    #[error("the connection to the server failed: {0}")]
    Connection(String),
    /// A proxy, or a server that is not Veilhash, answered with this HTTP status.
    #[error("{}", describe_http(*.0))]
    Http(u16),
    /// The server refused a call.
    #[error("{message}")]
    Refused {
        /// The gRPC code.
        code: Code,
        /// A constant such as `KEY_NOT_FOUND`. `docs/api.md` lists them.
        reason: String,
        /// The cause, in words.
        message: String,
    },
    /// The server's reply breaks the rules of the API.
    #[error("the server's reply cannot be right: {0}")]
    BadReply(&'static str),
    /// A job failed or was cancelled.
    #[error("job {} {}", .0.id, describe_ending(.0))]
    NoResult(Box<Job>),
    /// The server returned something other than the job's result, which was discarded.
    #[error("the server's result for job {job_id} is wrong, and was discarded: {reason}")]
    WrongResult {
        /// The job.
        job_id: JobId,
        /// Which check failed. It shows nothing of what the result decrypts to.
        reason: String,
    },
    /// A hash breaks a limit, or its options do not fit together. Nothing was sent.
    #[error(transparent)]
    Request(#[from] RequestError),
    /// A row is not a valid message. No job was queued.
    #[error("row {number}: {source}")]
    Row {
        /// The row's number, from 1.
        number: u64,
        /// What is wrong with it.
        source: Box<Error>,
    },
    /// The iterator of [`Hash::try_rows`](crate::Hash::try_rows) failed. No job was queued.
    #[error(transparent)]
    RowSource(Box<dyn std::error::Error + Send + Sync>),
    /// A job would have no row, or more than the limit. It was not queued.
    #[error("a job takes from 1 to {} rows", veilhash_keys::MAX_ROWS)]
    RowCount,
    /// The rows of a job were asked for, but its result is one value.
    #[error("the result of job {0} is one value, not rows")]
    NoRows(JobId),
    /// A batch key was made for another key than the one that it should go with.
    #[error("the batch key was made for key {actual}, not for key {expected}")]
    ForeignBatchKey {
        /// The key that it should go with.
        expected: KeyId,
        /// The key that it was made for.
        actual: KeyId,
    },
    /// The batch key in a [`Home`](crate::Home) folder cannot be used.
    #[error("{}: {reason}; `veilhash keygen --batch` replaces it", path.display())]
    UnfitBatchKey {
        /// The batch key's file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// A key or a ciphertext is damaged or of the wrong kind. Nothing was sent.
    #[error(transparent)]
    Format(#[from] FormatError),
    /// A text is not a value of its type.
    #[error("{text:?} is not a valid {kind}: {expected}")]
    BadValue {
        /// The type.
        kind: SolidityType,
        /// The text.
        text: String,
        /// What a value of the type looks like.
        expected: String,
    },
    /// A text is not an array or a tuple of its type.
    #[error(
        "a {kind} is written as {example}, with quotes around a string that is empty or holds a comma or a bracket"
    )]
    BadElements {
        /// The type.
        kind: PartType,
        /// What a value of the type looks like.
        example: String,
    },
    /// A type cannot be read, or does not fit its elements. Nothing was sent.
    #[error(transparent)]
    Type(#[from] TypeError),
    /// Typed data is not valid. Nothing was sent.
    #[error(transparent)]
    TypedData(#[from] crate::TypedDataError),
    /// [`Hash::eip191`](crate::Hash::eip191) cannot tell how long its message is.
    #[error(
        "EIP-191 signs the message's length, so give the part a type of fixed length, such as bytes32"
    )]
    UnknownLength,
    /// [`Hash::simulate`](crate::Hash::simulate) met a ciphertext or an earlier job's result.
    #[error("a simulation needs every value in the clear, not a ciphertext or a job's result")]
    UnknownValue,
    /// Rows have another algorithm or layout than a Merkle tree takes.
    #[error("a Merkle tree's leaves are Keccak-256 of abi.encode")]
    NotATree,
    /// A file cannot be read or written.
    #[error("{}: {source}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// The cause.
        source: std::io::Error,
    },
    /// This [`Home`](crate::Home) folder has no key.
    #[error("there is no key in {}; run `veilhash keygen`, or set VEILHASH_HOME", .0.display())]
    NoKey(PathBuf),
    /// The `key` folder of a [`Home`](crate::Home) is there, but its secret key is not.
    #[error("{} has no secret.key; put that file back, or move the folder away and run `veilhash keygen`", .0.display())]
    SecretKeyMissing(PathBuf),
    /// A [`Home`](crate::Home) folder holds some of a `tfhe-rs` key's files, but not this one.
    #[error("this takes {}, which the tfhe-rs key there lacks; put it there, or set VEILHASH_HOME to another folder", .0.display())]
    KeyFileMissing(PathBuf),
    /// A [`Home`](crate::Home) folder holds a key of the other kind than the one that is needed.
    #[error("the key in {} is a {actual} key, and this takes a {expected} one", folder.display())]
    OtherKeyKind {
        /// The folder.
        folder: PathBuf,
        /// The kind that is needed.
        expected: KeyKind,
        /// The kind that it holds.
        actual: KeyKind,
    },
    /// This [`Home`](crate::Home) folder has a key already.
    #[error("there is a key in {} already; for another, set VEILHASH_HOME to another folder", .0.display())]
    KeyExists(PathBuf),
    /// The service inside the process cannot start.
    #[cfg(feature = "embedded")]
    #[error("the embedded service cannot start: {0}")]
    Embedded(#[source] Box<dyn std::error::Error + Send + Sync>),
    /// The service inside the process lacks the memory for the batch engine.
    #[cfg(feature = "embedded")]
    #[error(transparent)]
    BatchMemory(Box<dyn std::error::Error + Send + Sync>),
}

/// Why a call got no gRPC reply. `tonic` carries it as the source of a status.
#[derive(Debug, thiserror::Error)]
pub(crate) enum TransportError {
    #[error("{0}")]
    Channel(#[from] tonic::transport::Error),
    #[error("a proxy answered with HTTP {0}")]
    Http(StatusCode),
}

impl Error {
    /// The API's constant for a refusal, such as `KEY_NOT_FOUND`.
    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Refused { reason, .. } => Some(reason),
            Self::Request(_) | Self::Type(_) => Some("INVALID_REQUEST"),
            Self::Row { source, .. } => source.reason(),
            _ => None,
        }
    }

    pub(crate) fn wrong_result(job_id: &str) -> impl FnOnce(String) -> Self {
        move |reason| Self::WrongResult { job_id: JobId(job_id.to_owned()), reason }
    }

    pub(crate) fn temporary_file(source: std::io::Error) -> Self {
        Self::File { path: std::env::temp_dir(), source }
    }

    pub(crate) fn file(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |source| Self::File { path: path.to_owned(), source }
    }

    /// Whether the same call may succeed later, or on another coordinator.
    pub(crate) fn is_transient(&self) -> bool {
        match self {
            Self::Connection(_) | Self::Dial(DialError::Unreachable { .. }) => true,
            Self::Refused { code, reason, .. } => match reason.as_str() {
                "BUSY" | "IDLE" => true,
                // Other codes mean that the server cannot read what was sent, as when it is too long.
                "STREAM_FAILED" => is_broken_stream(*code),
                _ => *code == Code::Unavailable,
            },
            _ => false,
        }
    }
}

impl From<tonic::Status> for Error {
    fn from(status: tonic::Status) -> Self {
        let code = status.code();
        let message = server_text(&status.source().map_or(status.message().to_owned(), describe));
        if let Some(info) = status.get_details_error_info() {
            return Self::Refused { code, reason: server_text(&info.reason), message };
        }
        let refused = |message| Self::Refused { code, reason: String::new(), message };
        match status.source().and_then(|source| source.downcast_ref()) {
            Some(&TransportError::Http(http)) if !is_transient_http(http) => {
                Self::Http(http.as_u16())
            }
            _ if code == Code::Unimplemented => {
                refused("this is not a Veilhash server's port for clients".to_owned())
            }
            // `tonic` has one code for a reply that was cut short and one that makes no sense.
            _ if message.starts_with("failed to decode Protobuf") => {
                Self::BadReply("it is not a message of the API")
            }
            _ if is_broken_stream(code) => Self::Connection(message),
            _ => refused(message),
        }
    }
}

/// Whether `tonic` gives this code to a call whose connection or stream breaks.
fn is_broken_stream(code: Code) -> bool {
    matches!(code, Code::Unavailable | Code::Unknown | Code::Cancelled | Code::Internal)
}

/// Whether a proxy answers so while it, or the server behind it, is down or overloaded.
fn is_transient_http(status: StatusCode) -> bool {
    match status {
        StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS => true,
        StatusCode::NOT_IMPLEMENTED | StatusCode::HTTP_VERSION_NOT_SUPPORTED => false,
        _ => status.is_server_error(),
    }
}

fn describe_http(status: u16) -> String {
    if status == StatusCode::PAYLOAD_TOO_LARGE {
        "a proxy refused the call as too large (HTTP 413); lift its limit on a request's size, \
         which in nginx is client_max_body_size"
            .to_owned()
    } else {
        format!("the answer is HTTP {status}, not gRPC; check the address and any proxy on the way")
    }
}

fn describe_ending(job: &Job) -> String {
    match job.detail.as_str() {
        "" => "was cancelled".to_owned(),
        detail => format!("failed: {detail}"),
    }
}
