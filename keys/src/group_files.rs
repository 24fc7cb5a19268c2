//! The files at a group's two ends, under a native key.

use std::ops::Range;

use crate::evaluation::ResultFiles;
use crate::full_digests::FullPackedDigests;
use crate::kinds::{PackedDigests, PartWires};
use crate::packed::{Glwe, WireList};
use crate::{Error, FileKind, GroupPlan, KeyId, KeyInfo, ciphertext};

impl GroupPlan {
    /// The size of the group's result.
    pub fn result_bytes(&self) -> u64 {
        PackedDigests::file_bytes(self.parameters(), self.result_wires()) as u64
    }

    /// The size of the group's full digests.
    pub fn full_digest_bytes(&self) -> u64 {
        FullPackedDigests::file_bytes(self.parameters(), self.result_wires()) as u64
    }

    /// Reads the wires at `indices` from `file`, which is the part at `place` in `row`.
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
            PartWires::Lookups(..) => Err(Error::UnfitValue("only gates can unpack it")),
        }
    }

    /// Makes the group's files from its results' wires, which lie one row after another.
    pub fn write_results(&self, key: KeyId, glwes: Vec<Glwe>) -> ResultFiles {
        let parameters = self.parameters();
        let rows = self.rows().len();
        let wires_per_row = self.wires_per_row();
        let result = PackedDigests::file(key, parameters, rows, wires_per_row, &glwes);
        let full = FullPackedDigests {
            key,
            encoding: self.rows()[0].output,
            rows,
            wires_per_row,
            polynomial_size: parameters.polynomial_size.0,
            skipped: 0,
            glwes,
        };
        ResultFiles { result, full_digest: FileKind::FullPackedDigests.seal(&full) }
    }
}
