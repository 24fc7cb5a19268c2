//! The errors of this crate.

/// Why the batch engine cannot do a task.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A key, a part or a state is not what it should be.
    #[error(transparent)]
    File(#[from] veilhash_keys::Error),
    /// A part's file was not given. Rows and parts are counted from 1.
    #[error("the file of part {part} of the group's row {row} is missing")]
    MissingPart {
        /// The row.
        row: usize,
        /// The part.
        part: usize,
    },
    /// Gates could not turn a part into wires.
    #[error("a part cannot be read: {0}")]
    Unpacking(String),
    /// The caller stopped the work.
    #[error("the work was cancelled")]
    Cancelled,
}
