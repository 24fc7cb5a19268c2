//! A group's results as they are stored: packed, and written out as the crate's values only when
//! they are fetched. A `FheUint256` then takes 2.5 KB in the store instead of 2 MB.

use serde::{Deserialize, Serialize};

use super::result::{self, ValueForm};
use crate::file::sealed_size;
use crate::packed::{Glwe, unpack};
use crate::{Catalogue, Error, FileKind, Parameters, ResultFormat};

/// The contents of the file. The rows' wires follow one another in the coefficients.
#[derive(Serialize, Deserialize)]
pub(crate) struct PackedValues {
    pub parameters: String,
    pub tag: Vec<u8>,
    pub form: ValueForm,
    pub rows: usize,
    pub wires_per_row: usize,
    pub glwes: Vec<Glwe>,
}

impl PackedValues {
    /// The size of a file of so many wires, without its tag.
    pub fn file_bytes(parameters: &Parameters, wires: usize) -> usize {
        let empty = Self {
            parameters: parameters.name.to_owned(),
            tag: Vec::new(),
            form: ValueForm { format: ResultFormat::Uint, is_boolean: false },
            rows: 0,
            wires_per_row: 0,
            glwes: Vec::new(),
        };
        sealed_size(&empty) + parameters.packed_bytes(wires)
    }

    /// Each row's file, which is made when it is asked for.
    pub fn files(
        file: &[u8],
        catalogue: Catalogue,
    ) -> Result<impl Iterator<Item = Result<Vec<u8>, Error>> + use<>, Error> {
        let Self { parameters, tag, form, rows, wires_per_row, glwes } =
            FileKind::PackedValues.open(file)?;
        let parameters = catalogue.find(&parameters)?;
        let is_whole = form.holds(wires_per_row)
            && rows.saturating_mul(wires_per_row) <= glwes.len() * parameters.polynomial_size.0
            && glwes.iter().all(|glwe| glwe.len() == parameters.glwe_words());
        if !is_whole {
            return Err(Error::Damaged);
        }
        Ok((0..rows).map(move |row| {
            let indices = row * wires_per_row..(row + 1) * wires_per_row;
            let wires: Vec<_> = indices.map(|index| unpack(parameters, &glwes, index)).collect();
            result::file(form, &wires, &tag, None)
        }))
    }
}
