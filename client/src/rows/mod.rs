//! Jobs of many messages. Each message is a row, and only a few rows are in memory at a time.

mod encoder;
mod expectation;
mod files;
mod outbox;
mod result;

use std::convert::Infallible;
use std::fmt;

pub(crate) use encoder::{Encoder, merkle_root};
pub(crate) use expectation::{RowsExpectation, check_rows};
pub use files::decrypt_rows;
#[cfg(feature = "command")]
pub(crate) use files::inner_files;
pub(crate) use outbox::Outbox;
pub use result::RowsResult;

use crate::{Hash, Part};

/// Why a caller's iterator could not give a row.
pub(crate) type SourceError = Box<dyn std::error::Error + Send + Sync>;

/// Many messages to hash in one job, from [`Hash::rows`].
#[must_use]
pub struct Rows {
    pub(crate) template: Hash,
    pub(crate) source: Box<dyn Iterator<Item = Result<Vec<Part>, SourceError>> + Send>,
}

impl Hash {
    /// Computes this hash for each of up to a million rows. A row's message is the hash's own parts,
    /// which are usually none, and then the row's.
    ///
    /// The iterator is read once, on a thread where it may block, while the rows are being sent.
    pub fn rows<Row: IntoIterator<Item = Part> + 'static>(
        self,
        rows: impl IntoIterator<Item = Row, IntoIter: Send + 'static>,
    ) -> Rows {
        self.try_rows(rows.into_iter().map(Ok::<Row, Infallible>))
    }

    /// Like [`Self::rows`], for a source that can fail. Its error ends the submission with
    /// [`Error::RowSource`](crate::Error::RowSource), and no job is queued.
    pub fn try_rows<Row: IntoIterator<Item = Part>, E: Into<SourceError>>(
        self,
        rows: impl IntoIterator<Item = Result<Row, E>, IntoIter: Send + 'static>,
    ) -> Rows {
        let collect = |row: Result<Row, E>| row.map(Vec::from_iter).map_err(Into::into);
        Rows { template: self, source: Box::new(rows.into_iter().map(collect)) }
    }
}

impl fmt::Debug for Rows {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Rows").field("template", &self.template).finish_non_exhaustive()
    }
}
