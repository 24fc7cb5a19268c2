//! A batch key's file: whose key it is, the seed of all masks, and then the body of every row.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use veilhash_ring::Poly;

use super::random::masks;
use super::{Chain, KeyName, RowShape};
use crate::file::sealed_size;
use crate::{Catalogue, Error, FileKind, KeyId, Parameters};

/// The version of the file for a native key.
const NATIVE_VERSION: u16 = 1;

/// The version for a `tfhe-rs` key, in which [`Ties`] follow the [`BatchKeyInfo`].
const TIED_VERSION: u16 = 2;

/// What the start of a batch key's file says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BatchKeyInfo {
    /// The native key that it is an addition to, or a hash of the `tfhe-rs` secret.
    pub key: KeyId,
    /// The name of that key's parameter set.
    pub parameters: String,
    #[serde(skip)]
    pub(crate) ties: Option<Ties>,
}

/// What the maker knew of a `tfhe-rs` server key, whose id it cannot know.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Ties {
    /// The hash of the secret key's tag.
    pub tag: [u8; 32],
    /// The mark of the server key that was checked against the secret.
    pub server_key: [u8; 32],
}

impl Ties {
    /// Stands for the mark if the maker had no server key.
    pub const ANY_SERVER_KEY: [u8; 32] = [0; 32];
}

impl BatchKeyInfo {
    pub(crate) fn native(key: KeyId, parameters: &Parameters) -> Self {
        Self { key, parameters: parameters.name.to_owned(), ties: None }
    }

    /// Whether it can be the batch key of `key`, as far as ids tell. For a `tfhe-rs` key they tell
    /// nothing, and [`Self::check_key`] decides.
    pub fn may_be_of(&self, key: KeyId) -> bool {
        self.ties.is_some() || self.key == key
    }

    /// Reads a file's first [`crate::HEADER_LENGTH`] bytes. It does not check the rest.
    pub fn of_header(header: &[u8]) -> Result<Self, Error> {
        if FileKind::version(header) != Some(TIED_VERSION) {
            return FileKind::BatchKey.peek(header);
        }
        let (info, ties): (Self, _) = FileKind::BatchKey.peek(header)?;
        Ok(Self { ties: Some(ties), ..info })
    }

    /// The exact size of the file of a batch key for a key of this set.
    pub fn file_bytes(parameters: &Parameters) -> u64 {
        let info = Self::native(KeyId([0; 32]), parameters);
        let ties = if parameters.is_native() { 0 } else { size_of::<Ties>() };
        let keys = KeyName::all(parameters, parameters.batch.chain());
        let rows: usize = keys.iter().map(|(_, shape)| shape.bytes()).sum();
        (sealed_size(&(info, [0u8; 32], 0u64)) + ties + rows) as u64
    }

    /// The file, with `length` bytes of rows that `write` fills in.
    pub(super) fn seal(
        &self,
        seed: &[u8; 32],
        length: usize,
        write: impl FnOnce(&mut [u8]),
    ) -> Vec<u8> {
        let (kind, rest) = (FileKind::BatchKey, (seed, length as u64));
        match self.ties {
            None => kind.seal_with_tail(NATIVE_VERSION, &(self, rest), length, write),
            Some(ties) => kind.seal_with_tail(TIED_VERSION, &(self, ties, rest), length, write),
        }
    }
}

/// A batch key, read in place from a file that is whole.
pub struct BatchKey<'a> {
    /// As [`BatchKeyInfo::key`].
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
        let info = BatchKeyInfo::of_header(file)?;
        let (seed, mut rows): (_, &[u8]) = match info.ties {
            None => FileKind::BatchKey.open::<(BatchKeyInfo, _)>(file)?.1,
            Some(_) => FileKind::BatchKey.open::<(BatchKeyInfo, Ties, _)>(file)?.2,
        };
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
