//! A batch key's file: whose key it is, the seed of all masks, and then the body of every row.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use veilhash_ring::Poly;

use super::random::masks;
use super::{Chain, KeyName, RowShape};
use crate::file::sealed_size;
use crate::{Catalogue, Error, FileKind, KeyId, Parameters};

/// The version of the file that is written.
const VERSION: u16 = 1;

/// What the start of a batch key's file says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BatchKeyInfo {
    /// The key that it is an addition to.
    pub key: KeyId,
    /// The name of that key's parameter set.
    pub parameters: String,
}

impl BatchKeyInfo {
    /// Reads a file's first [`crate::HEADER_LENGTH`] bytes. It does not check the rest.
    pub fn of_header(header: &[u8]) -> Result<Self, Error> {
        FileKind::BatchKey.peek(header)
    }

    /// The exact size of the file of a batch key for a key of this set.
    pub fn file_bytes(parameters: &Parameters) -> u64 {
        let info = Self { key: KeyId([0; 32]), parameters: parameters.name.to_owned() };
        let keys = KeyName::all(parameters, parameters.batch.chain());
        let rows: usize = keys.iter().map(|(_, shape)| shape.bytes()).sum();
        (sealed_size(&(info, [0u8; 32], 0u64)) + rows) as u64
    }

    /// The file, with `length` bytes of rows that `write` fills in.
    pub(super) fn seal(
        &self,
        seed: &[u8; 32],
        length: usize,
        write: impl FnOnce(&mut [u8]),
    ) -> Vec<u8> {
        FileKind::BatchKey.seal_with_tail(VERSION, &(self, seed, length as u64), length, write)
    }
}

/// A batch key, read in place from a file that is whole.
pub struct BatchKey<'a> {
    /// The key that it is an addition to.
    pub key: KeyId,
    /// That key's parameter set.
    pub parameters: &'static Parameters,
    /// The primes of its rows.
    pub chain: &'static Chain,
    seed: [u8; 32],
    sections: BTreeMap<KeyName, Section<'a>>,
}

/// One key's part of the file.
struct Section<'a> {
    index: usize,
    shape: RowShape,
    bytes: &'a [u8],
}

impl<'a> BatchKey<'a> {
    /// Checks the file's checksum and size.
    pub fn open(file: &'a [u8], catalogue: Catalogue) -> Result<Self, Error> {
        Self::open_on(file, catalogue, |parameters| parameters.batch.chain())
    }

    /// The same, with the set's chain on an instruction set of the caller's choice.
    pub fn open_on(
        file: &'a [u8],
        catalogue: Catalogue,
        chain: impl FnOnce(&Parameters) -> &'static Chain,
    ) -> Result<Self, Error> {
        let (info, seed, mut rows): (BatchKeyInfo, _, &[u8]) = FileKind::BatchKey.open(file)?;
        let parameters = catalogue.find(&info.parameters)?;
        Error::check_size("batch key", BatchKeyInfo::file_bytes(parameters) as usize, file.len())?;
        let chain = chain(parameters);
        let keys = KeyName::all(parameters, chain).into_iter().enumerate();
        let sections = keys.map(|(index, (name, shape))| {
            let bytes = rows.split_off(..shape.bytes()).expect("the size was checked");
            (name, Section { index, shape, bytes })
        });
        Ok(Self { key: info.key, parameters, chain, seed, sections: sections.collect() })
    }

    /// The keys that it holds.
    pub fn names(&self) -> impl Iterator<Item = KeyName> {
        self.sections.keys().copied()
    }

    /// The polynomials of one of its keys, row by row: the mask, and then the body.
    pub fn rows(&self, name: KeyName) -> Result<Vec<Poly>, Error> {
        let Section { index, shape, bytes } = &self.sections[&name];
        let rows = bytes.par_chunks(shape.row_bytes()).enumerate().map(|(row, bytes)| {
            let mut polys = masks(&self.seed, *index, row, shape);
            polys.push(Poly::unpack(bytes, &shape.basis).map_err(|_| Error::Damaged)?);
            Ok(polys)
        });
        Ok(rows.collect::<Result<Vec<_>, Error>>()?.into_iter().flatten().collect())
    }
}
