//! How the engine reads a group's parts and writes its results.

use std::collections::BTreeMap;
use std::ops::Range;

use veilhash_keys::evaluation::ResultFiles;
use veilhash_keys::packed::{Glwe, Pack, WireList};
use veilhash_keys::{GroupPlan, KeyId, LooseBlocks};

use crate::Error;

/// The files of a group's encrypted parts, by their row and their place in it.
pub type Parts = BTreeMap<(usize, usize), Vec<u8>>;

/// Some consecutive wires of a part.
pub enum PartWires {
    /// Under a native key, each holds a bit.
    Bits(WireList),
    /// Under a `tfhe-rs` key, each is a block.
    Blocks(LooseBlocks),
}

/// Converts between a group's files and wires, under one kind of key.
pub trait GroupCodec: Sync {
    /// The wires at `indices` of `file`, which is the part at a row and a place in it.
    fn read_part(
        &self,
        plan: &GroupPlan,
        part: (usize, usize),
        file: &[u8],
        indices: Range<usize>,
    ) -> Result<PartWires, Error>;

    /// The group's files. `glwes` has its results' wires one row after another, and `pack` packs
    /// those in another order.
    fn write_results(
        &self,
        plan: &GroupPlan,
        glwes: Vec<Glwe>,
        pack: Pack<'_>,
    ) -> Result<ResultFiles, Error>;
}

/// The files of the native key with this id.
pub struct NativeCodec(pub KeyId);

impl GroupCodec for NativeCodec {
    fn read_part(
        &self,
        plan: &GroupPlan,
        part: (usize, usize),
        file: &[u8],
        indices: Range<usize>,
    ) -> Result<PartWires, Error> {
        Ok(PartWires::Bits(plan.read_part(self.0, part, file, indices)?))
    }

    fn write_results(
        &self,
        plan: &GroupPlan,
        glwes: Vec<Glwe>,
        _: Pack<'_>,
    ) -> Result<ResultFiles, Error> {
        Ok(plan.write_results(self.0, glwes))
    }
}
