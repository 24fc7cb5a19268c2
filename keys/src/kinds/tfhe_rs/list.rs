//! Takes one value out of a compressed list, without a key.

use std::ops::Range;

use tfhe::CompressedCiphertextList;
use tfhe::core_crypto::algorithms::polynomial_algorithms::polynomial_wrapping_monic_monomial_div_assign;
use tfhe::core_crypto::prelude::{
    ContiguousEntityContainerMut, LweCiphertextCount, MonomialDegree,
};

use super::blocks::check_count;
use super::compressed::{ListMirror, PackedBlocks};
use super::serialization::{mirror, read_whole, write};
use crate::{Error, FileKind, KeyInfo, Parameters};

impl KeyInfo {
    /// The file of a list that holds only the value at `index` of a `tfhe-rs` compressed list. The
    /// value's blocks keep their noise.
    pub fn select(
        &self,
        parameters: &Parameters,
        file: &[u8],
        index: u64,
    ) -> Result<Vec<u8>, Error> {
        let actual = FileKind::of(file)?;
        if !actual.is_tfhe_type(&["CompressedCiphertextList"]) {
            let expected = "a tfhe-rs CompressedCiphertextList, as the part has an index";
            return Err(Error::WrongKind { expected, actual });
        }
        if !self.compresses {
            return Err(Error::NoCompression);
        }
        let (list, tag, _) = read_whole::<CompressedCiphertextList>(file)?.into_raw_parts();
        let list: ListMirror = mirror(&list);
        let counts = list.check(parameters)?;
        let position = usize::try_from(index).unwrap_or(usize::MAX);
        let count =
            *counts.get(position).ok_or(Error::NoSuchValue { index, count: counts.len() })?;
        check_count(count)?;

        let first: usize = counts[..position].iter().sum();
        let packed = blocks_at(&list.packed, first..first + count);
        let one = ListMirror { packed, meta: list.meta, values: vec![list.values[position]] };
        let mut file = Vec::new();
        write(&CompressedCiphertextList::from_raw_parts(mirror(&one), tag, Vec::new()), &mut file);
        Ok(file)
    }
}

/// The blocks at these positions of the whole list.
pub(super) fn blocks_at(list: &[PackedBlocks], wanted: Range<usize>) -> Vec<PackedBlocks> {
    let mut kept = Vec::new();
    let mut first = 0;
    for packed in list {
        let end = first + packed.bodies_count().0;
        let overlap = wanted.start.max(first)..wanted.end.min(end);
        if !overlap.is_empty() {
            // Dividing by a monomial only moves and negates coefficients, so it is exact.
            let mut glwe = packed.extract();
            for mut polynomial in glwe.as_mut_polynomial_list().iter_mut() {
                let skipped = MonomialDegree(overlap.start - first);
                polynomial_wrapping_monic_monomial_div_assign(&mut polynomial, skipped);
            }
            let modulus = packed.packed_integers().log_modulus();
            kept.push(PackedBlocks::compress(&glwe, modulus, LweCiphertextCount(overlap.len())));
        }
        first = end;
    }
    kept
}
