//! Why a call is refused, and how gRPC says so.

use std::collections::HashMap;

use bytesize::ByteSize;
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};
use veilhash_keys::{KeyId, NotForBatch, PlanError};

use crate::store::{JobState, StoreError};
use veilhash_scheduler::JobId;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("the token is missing, unknown, revoked, or not for this port")]
    Unauthenticated,
    #[error(
        "without --tls the server answers only the user that runs it; for a local proxy or another user, start it with --allow-other-users"
    )]
    OtherUser,
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Plan(#[from] PlanError),
    #[error("part {0}: {1}")]
    BadPart(usize, veilhash_keys::Error),
    #[error("part {0}: {1}")]
    BadProof(usize, String),
    #[error("the CRS is refused: {0}")]
    BadCrs(String),
    /// The row is counted from 1.
    #[error("row {0}: {1}")]
    InRow(u64, Box<Refusal>),
    #[error(
        "key {0} has no batch key, which the batch engine needs; make one with `veilhash keygen --batch`, and send it with `veilhash key upload`"
    )]
    NoBatchKey(KeyId),
    #[error("the batch key is refused: {0}")]
    BadBatchKey(String),
    #[error("the key is refused: {0}")]
    BadKey(String),
    #[error("the upload has id {actual}, not the {expected} that it named; upload it again")]
    UploadMismatch { expected: KeyId, actual: KeyId },
    #[error("{received} bytes of the key are here; go on from there")]
    UploadIncomplete { received: u64 },
    #[error("there is no key {0}; upload it")]
    NoKey(KeyId),
    #[error("there is no job {0}; it may have expired")]
    NoJob(JobId),
    #[error("{0} unfinished jobs use the key; wait for them or cancel them")]
    KeyInUse(u64),
    #[error("unfinished rows take the result of job {0}; wait for their job or cancel it")]
    JobInUse(JobId),
    #[error("{0}")]
    BadSource(String),
    #[error("the job has no result: its state is {}", .0.name())]
    NoResult(JobState),
    #[error("the request id belongs to job {0}, which was submitted with another spec")]
    RequestIdReused(JobId),
    #[error("the {what} is larger than the limit of {limit}")]
    TooLarge { what: &'static str, limit: ByteSize },
    #[error(
        "the limit of {0} stored bytes is reached; delete keys or jobs. A job's result counts from its submission"
    )]
    StorageQuota(ByteSize),
    #[error("the limit of {0} unfinished jobs is reached; wait for some to end")]
    QueueFull(u64),
    #[error("too many calls are in progress; try again when some have ended")]
    Busy,
    #[error("nothing arrived for too long")]
    Idle,
    #[error("the ticket is not held")]
    TicketRevoked,
    #[error("the coordinator is release {own}, and the worker {0}; they must match", own = crate::VERSION)]
    WrongRelease(String),
    #[error("{0}")]
    Dismissed(&'static str),
    #[error("{}", .0.summary())]
    Store(#[from] StoreError),
    /// The call's own stream failed.
    #[error(transparent)]
    Transport(#[from] Status),
}

impl Refusal {
    pub fn invalid(reason: impl ToString) -> Self {
        Self::Invalid(reason.to_string())
    }

    /// Says which row, counted from 1, is at fault, unless none is or that is known already.
    pub fn in_row(self, row: u64) -> Self {
        match self {
            Self::Store(_)
            | Self::Transport(_)
            | Self::Idle
            | Self::Busy
            | Self::BadCrs(_)
            | Self::InRow(..)
            | Self::StorageQuota(_) => self,
            _ => Self::InRow(row, Box::new(self)),
        }
    }

    fn code_and_reason(&self) -> (Code, &'static str) {
        match self {
            Self::Plan(PlanError::Noise(_) | PlanError::Batch(NotForBatch::Noise(_))) => {
                (Code::InvalidArgument, "TOO_NOISY")
            }
            Self::Unauthenticated => (Code::Unauthenticated, "UNAUTHENTICATED"),
            Self::OtherUser => (Code::PermissionDenied, "OTHER_USER"),
            Self::Invalid(_) | Self::Plan(PlanError::Request(_) | PlanError::Batch(_)) => {
                (Code::InvalidArgument, "INVALID_REQUEST")
            }
            Self::BadPart(..) => (Code::InvalidArgument, "INVALID_CIPHERTEXT"),
            Self::BadProof(..) => (Code::InvalidArgument, "INVALID_PROOF"),
            Self::BadCrs(_) => (Code::InvalidArgument, "INVALID_CRS"),
            Self::InRow(_, refusal) => refusal.code_and_reason(),
            Self::NoBatchKey(_) => (Code::FailedPrecondition, "NO_BATCH_KEY"),
            Self::BadKey(_) | Self::BadBatchKey(_) => (Code::InvalidArgument, "INVALID_KEY"),
            Self::TooLarge { .. } => (Code::InvalidArgument, "TOO_LARGE"),
            Self::UploadMismatch { .. } => (Code::DataLoss, "UPLOAD_MISMATCH"),
            Self::UploadIncomplete { .. } => (Code::FailedPrecondition, "UPLOAD_INCOMPLETE"),
            Self::NoKey(_) => (Code::NotFound, "KEY_NOT_FOUND"),
            Self::NoJob(_) => (Code::NotFound, "JOB_NOT_FOUND"),
            Self::KeyInUse(_) => (Code::FailedPrecondition, "KEY_IN_USE"),
            Self::JobInUse(_) => (Code::FailedPrecondition, "JOB_IN_USE"),
            Self::BadSource(_) => (Code::FailedPrecondition, "SOURCE_UNAVAILABLE"),
            Self::NoResult(_) => (Code::FailedPrecondition, "NO_RESULT"),
            Self::RequestIdReused(_) => (Code::AlreadyExists, "REQUEST_ID_REUSED"),
            Self::StorageQuota(_) => (Code::ResourceExhausted, "STORAGE_QUOTA"),
            Self::QueueFull(_) => (Code::ResourceExhausted, "QUEUE_FULL"),
            Self::Busy => (Code::ResourceExhausted, "BUSY"),
            Self::Idle => (Code::DeadlineExceeded, "IDLE"),
            Self::TicketRevoked => (Code::Aborted, "TICKET_REVOKED"),
            Self::WrongRelease(_) => (Code::FailedPrecondition, "WRONG_RELEASE"),
            Self::Dismissed(_) => (Code::Unavailable, "DISMISSED"),
            Self::Store(StoreError::Damaged(_)) => (Code::DataLoss, "STORAGE_DAMAGED"),
            Self::Store(error) if error.is_full() => (Code::ResourceExhausted, "STORAGE_FULL"),
            Self::Store(_) => (Code::Unavailable, "STORAGE_FAILED"),
            Self::Transport(status) => (status.code(), "STREAM_FAILED"),
        }
    }
}

impl From<Refusal> for Status {
    fn from(refusal: Refusal) -> Self {
        let (code, reason) = refusal.code_and_reason();
        let message = match &refusal {
            Refusal::Transport(status) => status.message().to_owned(),
            other => other.to_string(),
        };
        if let Refusal::Store(error) = &refusal {
            tracing::error!(%error, "a call failed");
        }
        // Messages quote what callers sent, and travel in headers, which clients limit.
        let details =
            ErrorDetails::with_error_info(reason, veilhash_proto::ERROR_DOMAIN, HashMap::new());
        Self::with_error_details(code, crate::printable(&message, 600), details)
    }
}
