//! What a result's file shows without the secret key: its form, its key and its length.

use crate::kinds::OpenedResult;
use crate::{KeyId, KeyKind, ResultEncoding};

/// The public facts about a job's result, under any kind of key.
pub struct ResultFile(Box<dyn OpenedResult>);

impl ResultFile {
    /// Reads a file, unless it is damaged or is no result.
    pub fn read(file: &[u8]) -> Option<Self> {
        KeyKind::ALL.into_iter().find_map(|kind| kind.rules().open_result(file)).map(Self)
    }

    /// How it is written.
    pub fn form(&self) -> ResultEncoding {
        self.0.form()
    }

    /// The key that it says it is under. A `tfhe-rs` value names none.
    pub fn key(&self) -> Option<KeyId> {
        self.0.key()
    }

    /// How many rows' values it holds. The two checks below are of each.
    pub fn rows(&self) -> usize {
        self.0.rows()
    }

    /// Whether it has the type and size of a comparison's outcome.
    pub fn holds_boolean(&self) -> bool {
        self.0.holds_boolean()
    }

    /// Whether it has the type and size of a result of `length` bytes.
    pub fn holds_bytes(&self, length: usize) -> bool {
        self.0.holds_bytes(length)
    }
}
