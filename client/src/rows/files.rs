//! Reads a file of rows a piece at a time.

use std::io::{self, BufRead, BufReader, Read};

use veilhash_keys::{FileKind, RowsReader};

use crate::{Plaintext, SecretKey, parallel};

const READ_BYTES: usize = 64 << 10;

/// Decrypts a native [`RowsResult`](crate::RowsResult), or a copy of its file, to a value for each
/// row. It works on all cores, and blocks.
///
/// A file that was cut short or changed ends with an error, which may follow some of its rows.
pub fn decrypt_rows<R: Read>(
    file: R,
    key: &SecretKey,
) -> impl Iterator<Item = io::Result<Plaintext>> + use<R> {
    let key = key.clone();
    let decrypt = move |group: io::Result<Vec<u8>>| key.decrypt_rows(&group?).map_err(invalid);
    parallel::map(inner_files(FileKind::RowsResult, file), decrypt).flat_map(|rows| match rows {
        Ok(rows) => rows.into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error)],
    })
}

/// The files inside a file of this kind. They end with the first error.
pub(crate) fn inner_files(
    kind: FileKind,
    file: impl Read,
) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    let mut file = BufReader::with_capacity(READ_BYTES, file);
    let mut unfinished = Some(RowsReader::new(kind));
    let mut next = move || {
        let Some(mut reader) = unfinished.take() else { return Ok(None) };
        loop {
            if let Some(inner) = reader.next_file().map_err(invalid)?.map(Vec::from) {
                unfinished = Some(reader);
                return Ok(Some(inner));
            }
            let chunk = file.fill_buf()?;
            if chunk.is_empty() {
                return reader.finish().map(|()| None).map_err(invalid);
            }
            reader.push(chunk);
            let length = chunk.len();
            file.consume(length);
        }
    };
    std::iter::from_fn(move || next().transpose())
}

fn invalid(error: veilhash_keys::Error) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, error)
}
