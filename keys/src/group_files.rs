//! The files at a group's two ends.
//!
//! Under a native key those take no key but its id. Under a `tfhe-rs` key they take its [`Codec`].

use std::ops::Range;

use crate::ciphertext::{self, FullDigest};
use crate::evaluation::{Codec, ResultFiles};
use crate::full_digests::FullPackedDigests;
use crate::kinds::{PackedDigests, PackedValues, PartWires, ValueForm, list_of_rows};
use crate::packed::{Glwe, Pack, WireList, unpack};
use crate::{Error, FileKind, GroupPlan, JobDescription, KeyId, KeyInfo, Parameters, ResultFormat};

impl GroupPlan {
    /// The size of the group's result as it is stored. Under a `tfhe-rs` key that is a bound, for
    /// any format and a tag that is not too long.
    pub fn result_bytes(&self) -> u64 {
        let parameters = self.parameters();
        match self.rows() {
            _ if parameters.is_native() => {
                PackedDigests::file_bytes(parameters, self.result_wires()) as u64
            }
            [row] => parameters.result_bytes(row),
            rows => (PackedValues::file_bytes(parameters, self.result_wires()) as u64)
                .max(rows.len() as u64 * parameters.list_bytes(&rows[0])),
        }
    }

    /// The size of the group's full digests.
    pub fn full_digest_bytes(&self) -> u64 {
        FullPackedDigests::file_bytes(self.parameters(), self.result_wires()) as u64
    }

    /// Under a native key, reads the wires at `indices` from `file`, which is the part at `place`
    /// in `row`.
    pub fn read_part(
        &self,
        key: KeyId,
        (row, place): (usize, usize),
        file: &[u8],
        indices: Range<usize>,
    ) -> Result<WireList, Error> {
        let parameters = self.parameters();
        let input = ciphertext::open(file, &KeyInfo::native(key, parameters), parameters)?;
        input.shape().check(self.rows()[row].leaves().nth(place).expect("the row has the part"))?;
        if let Some(packed) = input.select_packed(parameters, indices.clone()) {
            return Ok(packed);
        }
        match input.select(parameters, &Vec::from_iter(indices.clone())) {
            PartWires::Wires(wires) => Ok(WireList::loose(parameters, wires, indices.start)),
            _ => Err(Error::UnfitValue("only gates can unpack it")),
        }
    }

    /// Under a native key, makes the group's files from its results' wires, which lie one row after
    /// another.
    pub fn write_results(&self, key: KeyId, glwes: Vec<Glwe>) -> ResultFiles {
        let rows = self.rows().len();
        let result =
            PackedDigests::file(key, self.parameters(), rows, self.wires_per_row(), &glwes);
        ResultFiles { result, full_digest: self.full_digests(key, glwes) }
    }

    /// As [`Self::write_results`], under a `tfhe-rs` key. `job` describes any of the rows, and
    /// `pack` packs the same wires in another order.
    ///
    /// The result of one row is the file that its caller fetches. That of several goes through a
    /// [`ResultJoiner`](crate::ResultJoiner).
    pub fn write_values(
        &self,
        codec: &Codec,
        job: &JobDescription,
        glwes: Vec<Glwe>,
        pack: Pack<'_>,
    ) -> Result<ResultFiles, Error> {
        let (parameters, key) = (self.parameters(), codec.info());
        key.check_format(parameters, &job.request, job.format)?;
        let (rows, wires_per_row) = (self.rows().len(), self.wires_per_row());
        let form = ValueForm::of(job);
        let result = if job.format == ResultFormat::List {
            let compression = codec.converter().compression().ok_or(Error::NoCompression)?;
            list_of_rows(compression, parameters, &key.tag, form, (rows, wires_per_row), pack)
        } else if rows == 1 {
            let wires = (0..wires_per_row).map(|index| unpack(parameters, &glwes, index));
            codec.converter().write(key, job, &wires.collect::<Vec<_>>())?
        } else {
            FileKind::PackedValues.seal(&PackedValues {
                parameters: parameters.name.to_owned(),
                tag: key.tag.clone(),
                form,
                rows,
                wires_per_row,
                glwes: glwes.clone(),
            })
        };
        Ok(ResultFiles { result, full_digest: self.full_digests(key.id, glwes) })
    }

    fn full_digests(&self, key: KeyId, glwes: Vec<Glwe>) -> Vec<u8> {
        FileKind::FullPackedDigests.seal(&FullPackedDigests {
            key,
            encoding: self.rows()[0].output,
            rows: self.rows().len(),
            wires_per_row: self.wires_per_row(),
            polynomial_size: self.parameters().polynomial_size.0,
            skipped: 0,
            glwes,
        })
    }
}

impl KeyInfo {
    /// A file of the same wires in half the bytes, if `file` is a `tfhe-rs` integer that is not
    /// compressed. Engines read only 32 bits of each of its words.
    pub fn narrowed(&self, parameters: &Parameters, file: &[u8]) -> Result<Option<Vec<u8>>, Error> {
        if !FileKind::of(file)?.is_tfhe_type(&["FheUint", "FheInt"]) {
            return Ok(None);
        }
        let input = ciphertext::open(file, self, parameters)?;
        let count = input.shape().length() * parameters.kind.input_encoding().wires_per_byte();
        Ok(match input.select(parameters, &Vec::from_iter(0..count)) {
            PartWires::Wires(wires) => {
                Some(FileKind::FullDigest.seal(&FullDigest { key: self.id, wires }))
            }
            _ => None,
        })
    }
}
