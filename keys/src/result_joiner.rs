//! Makes the one result of a job that has rows from its groups' results.

use std::iter::once;

use crate::kinds::{ListJoiner, PackedValues};
use crate::{Catalogue, Error, FileKind, ResultEncoding, ResultFormat, RowsWriter};

/// Gives a result of rows in pieces to be sent one after another.
pub struct ResultJoiner(Form);

/// The pieces of one group. Each may take some milliseconds to make.
pub type Pieces = Box<dyn Iterator<Item = Result<Vec<u8>, Error>> + Send>;

enum Form {
    Native(Box<RowsWriter>),
    List(ListJoiner),
    Values(Catalogue),
}

impl ResultJoiner {
    /// Starts a result of so many rows. In every group but the last, the number of rows is a
    /// multiple of `granule`, which is zero if there is only one group.
    pub fn new(encoding: ResultEncoding, rows: u64, granule: u64, catalogue: Catalogue) -> Self {
        Self(match encoding {
            ResultEncoding::Native => Form::Native(RowsWriter::new(FileKind::RowsResult).into()),
            ResultEncoding::TfheRs(ResultFormat::List) => {
                Form::List(ListJoiner::new(rows, granule))
            }
            ResultEncoding::TfheRs(ResultFormat::Uint | ResultFormat::Halves) => {
                Form::Values(catalogue)
            }
        })
    }

    /// The pieces that hold the next group's result.
    pub fn pieces(&mut self, file: &[u8]) -> Result<Pieces, Error> {
        let piece = match &mut self.0 {
            Form::Native(writer) => writer.piece(file),
            Form::List(joiner) => joiner.piece(file)?,
            Form::Values(catalogue) if FileKind::of(file)? == FileKind::PackedValues => {
                return Ok(Box::new(PackedValues::files(file, *catalogue)?));
            }
            Form::Values(_) => file.to_vec(),
        };
        Ok(Box::new(once(Ok(piece))))
    }

    /// The last piece.
    pub fn finish(self) -> Vec<u8> {
        match self.0 {
            Form::Native(writer) => writer.finish(),
            Form::List(joiner) => joiner.finish(),
            Form::Values(_) => Vec::new(),
        }
    }
}
