//! Why the database or the blob store could not do something.

use std::error::Error;
use std::io;
use std::time::Duration;

#[derive(Debug, thiserror::Error)]
pub(crate) enum StoreError {
    #[error("the database failed: {0}")]
    Database(#[from] sqlx::Error),
    #[error("the blob store failed: {0}")]
    Objects(#[from] object_store::Error),
    #[error("the data folder failed: {0}")]
    Folder(#[from] io::Error),
    /// What was asked for may still have happened, or may happen later.
    #[error("the {what} gave no answer within {}", humantime::format_duration(*.timeout))]
    TimedOut { what: &'static str, timeout: Duration },
    #[error("the stored {0} is damaged or missing")]
    Damaged(&'static str),
    #[error("a blob took so long to write that it was swept")]
    Swept,
    #[error("the store has version {actual}, and this release knows up to {known}; upgrade it")]
    TooNew { actual: usize, known: usize },
    #[error(
        "the store has version {actual}, of an older release; start this release's server to migrate it"
    )]
    TooOld { actual: usize },
    #[error("the store is a backup or a restore that was cut short; delete it, and copy it again")]
    Incomplete,
    #[error("there is no store in {0}; give the same --data or --database as the server has")]
    NoStore(String),
    #[error(
        "the database and the blobs are not of one store: {0}; check --data, --database and --blobs"
    )]
    Mismatch(&'static str),
    #[error("{0}")]
    Misconfigured(&'static str),
}

impl StoreError {
    /// Whether a disk has no room, under the database or under the blobs.
    pub fn is_full(&self) -> bool {
        let is_disk = |error: &io::Error| {
            matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
        };
        // SQLITE_FULL, and PostgreSQL's disk_full.
        let is_database = |error: &sqlx::Error| {
            let code = error.as_database_error().and_then(|error| error.code());
            matches!(code.as_deref(), Some("13" | "53100"))
        };
        std::iter::successors(Some(self as &dyn Error), |&error| error.source()).any(|cause| {
            cause.downcast_ref().is_some_and(is_disk)
                || cause.downcast_ref().is_some_and(is_database)
        })
    }

    /// The error as a tenant may hear it, without any path or address.
    pub fn summary(&self) -> String {
        match self {
            Self::Damaged(_) => self.to_string(),
            Self::TimedOut { .. } => "the server's storage does not answer".to_owned(),
            _ if self.is_full() => "the server's storage is full".to_owned(),
            _ => "the server's storage failed".to_owned(),
        }
    }
}

/// Gives up on `work` after `timeout`. `what` names the store that it waits for.
pub(crate) async fn within<T, E: Into<StoreError>>(
    what: &'static str,
    timeout: Duration,
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, StoreError> {
    match tokio::time::timeout(timeout, work).await {
        Ok(outcome) => outcome.map_err(Into::into),
        Err(_) => Err(StoreError::TimedOut { what, timeout }),
    }
}
