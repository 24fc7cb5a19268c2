//! The result of a job that has rows.

use std::fs::File;
use std::io::{self, Read};

use super::decrypt_rows;
use crate::{Plaintext, SecretKey};

/// The [checked](crate#checking-results) result of a job that has rows. It lies in a temporary
/// file, whose bytes [`Read`] gives.
///
/// Under a `tfhe-rs` key those are the rows' safe-serialised values, one after another, or with
/// [`ResultFormat::List`](crate::ResultFormat::List) one list of them all.
#[derive(Debug)]
pub struct RowsResult {
    pub(crate) file: File,
    pub(crate) rows: u64,
}

impl RowsResult {
    /// How many rows it holds.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// Each row's value in order, under a native key. It works on all cores, and blocks.
    pub fn decrypt(self, key: &SecretKey) -> impl Iterator<Item = io::Result<Plaintext>> + use<> {
        decrypt_rows(self, key)
    }
}

impl Read for RowsResult {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read(buffer)
    }
}
