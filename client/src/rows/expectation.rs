//! What the result of a job that has rows must be. It takes little memory however many there are.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;

use veilhash_keys::{FileKind, ResultEncoding, TfheValues};

use super::files::inner_files;
use crate::expectation::Expectation;
use crate::{Plaintext, ResultFormat, parallel};

/// What the client knows of the rows as a whole.
#[derive(Clone, PartialEq)]
pub(crate) struct RowsExpectation {
    pub count: u64,
    /// The rows' results computed in the clear, unless the client could compute none.
    clear: Option<ClearResults>,
}

#[derive(Clone, PartialEq)]
struct ClearResults {
    /// The hash of the results, in order.
    hash: blake3::Hash,
    /// The rows that the hash leaves out, as the client does not know their values. In order.
    unknown: Arc<[u64]>,
}

/// Gathers a [`RowsExpectation`] a row at a time.
#[derive(Default)]
pub(super) struct RowsTally {
    count: u64,
    hasher: blake3::Hasher,
    unknown: Vec<u64>,
}

type Files<'a> = Box<dyn Iterator<Item = io::Result<Vec<u8>>> + 'a>;

impl RowsExpectation {
    /// For rows of which only the number is known.
    pub fn of_count(count: u64) -> Self {
        Self { count, clear: None }
    }

    /// Whether the client could compute any row's result.
    pub fn is_known(&self) -> bool {
        self.clear.is_some()
    }

    pub fn contradicts(&self, other: &Self) -> bool {
        let clear = self.clear.as_ref().zip(other.clear.as_ref());
        self.count != other.count
            || clear.is_some_and(|(one, other)| one.unknown == other.unknown && one != other)
    }
}

impl RowsTally {
    /// Adds the next row, with its result if that is known.
    pub fn add(&mut self, result: Option<&Plaintext>) {
        match result {
            Some(Plaintext::Bytes(bytes)) => _ = self.hasher.update(bytes),
            Some(&Plaintext::Boolean(value)) => _ = self.hasher.update(&[value.into()]),
            None => self.unknown.push(self.count),
        }
        self.count += 1;
    }

    pub fn expectation(&self) -> RowsExpectation {
        let clear =
            || ClearResults { hash: self.hasher.finalize(), unknown: self.unknown[..].into() };
        let knows_any = (self.unknown.len() as u64) < self.count;
        RowsExpectation { count: self.count, clear: knows_any.then(clear) }
    }
}

/// Says what is wrong with the result of rows. Like [`Expectation::check`], it never tells what
/// the result decrypts to, nor which row differs.
pub(crate) fn check_rows(
    expectation: &Expectation,
    rows: &RowsExpectation,
    file: &File,
) -> Result<(), String> {
    let clear = expectation.secret_key.as_ref().zip(rows.clear.as_ref());
    let open = |file: io::Result<Vec<u8>>| {
        let file = file.map_err(unreadable)?;
        let count = expectation.check_form(&file)?.rows() as u64;
        let values = clear.and_then(|(key, _)| key.decrypt_rows(&file).ok());
        Ok::<_, String>((count, values.unwrap_or_default()))
    };
    let mut count = 0;
    let mut decrypted = RowsTally::default();
    for group in parallel::map(files_of_rows(expectation, file).map_err(unreadable)?, open) {
        let (more, values) = group?;
        count += more;
        for value in &values {
            let row = decrypted.count;
            let is_known =
                clear.is_some_and(|(_, clear)| clear.unknown.binary_search(&row).is_err());
            decrypted.add(is_known.then_some(value));
        }
    }
    if count != rows.count {
        return Err(format!("it holds {count} rows, not {}", rows.count));
    }
    if clear.is_some() && decrypted.expectation() != *rows {
        return Err("it differs from the result computed in the clear".to_owned());
    }
    Ok(())
}

/// Cuts a result into files that each hold one or more rows.
fn files_of_rows<'a>(expectation: &Expectation, file: &'a File) -> io::Result<Files<'a>> {
    let mut file = BufReader::new(file);
    let is_native = !matches!(FileKind::of(file.fill_buf()?), Ok(FileKind::TfheRs(_)));
    Ok(match expectation.form {
        _ if is_native => Box::new(inner_files(FileKind::RowsResult, file)),
        Some(ResultEncoding::TfheRs(ResultFormat::List)) => {
            let mut list = Vec::new();
            Box::new(std::iter::once(file.read_to_end(&mut list).map(|_| list)))
        }
        form => {
            let format = match form {
                Some(ResultEncoding::TfheRs(format)) => format,
                _ => ResultFormat::default(),
            };
            Box::new(TfheValues::new(file, format).map(|value| value.map_err(io::Error::other)))
        }
    })
}

fn unreadable(error: io::Error) -> String {
    format!("it is not an encrypted result of rows: {error}")
}
