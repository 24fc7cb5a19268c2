//! Makes the one result of a job that has rows from its groups' results.

use crate::kinds::ListJoiner;
use crate::{Error, FileKind, ResultEncoding, ResultFormat, RowsWriter};

/// Gives a result of rows in pieces to be sent one after another.
pub struct ResultJoiner(Form);

enum Form {
    Native(Box<RowsWriter>),
    List(ListJoiner),
    Values,
}

impl ResultJoiner {
    /// Starts a result of so many rows.
    pub fn new(encoding: ResultEncoding, rows: u64) -> Self {
        Self(match encoding {
            ResultEncoding::Native => Form::Native(RowsWriter::new(FileKind::RowsResult).into()),
            ResultEncoding::TfheRs(ResultFormat::List) => Form::List(ListJoiner::new(rows)),
            ResultEncoding::TfheRs(ResultFormat::Uint | ResultFormat::Halves) => Form::Values,
        })
    }

    /// The piece that holds the next group's result.
    pub fn piece(&mut self, file: &[u8]) -> Result<Vec<u8>, Error> {
        match &mut self.0 {
            Form::Native(writer) => Ok(writer.piece(file)),
            Form::List(joiner) => joiner.piece(file),
            Form::Values => Ok(file.to_vec()),
        }
    }

    /// The last piece.
    pub fn finish(self) -> Vec<u8> {
        match self.0 {
            Form::Native(writer) => writer.finish(),
            Form::List(joiner) => joiner.finish(),
            Form::Values => Vec::new(),
        }
    }
}
