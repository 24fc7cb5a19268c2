//! Reads lists that were encrypted under a compact public key, and cuts values out of them.
//!
//! Such a list holds its ciphertexts in *runs*: one mask, then a body for each ciphertext. The mask
//! of a run's ciphertext `j` is the run's mask times `X^j`.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use tfhe::integer::ciphertext::DataKind;
use tfhe::prelude::Tagged;
use tfhe::shortint::ciphertext::CompactCiphertextList;
use tfhe::shortint::parameters::CompactCiphertextListExpansionKind;
use tfhe::{ProvenCompactCiphertextList, Tag, integer};

use super::block::{self, OTHER_PARAMETERS};
use super::blocks::Family;
use super::proof::pieces_of;
use super::serialization::mirror;
use crate::wire::narrow;
use crate::{CompactSupport, Error, FileKind, Parameters};

/// What a list holds besides any proofs, before it has been checked.
pub(super) struct Pieces {
    /// A proven list has a piece for each of its proofs.
    pub pieces: Vec<CompactCiphertextList>,
    pub values: Vec<DataKind>,
    pub tag: Tag,
}

/// What all the ciphertexts of a list have in common.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct CompactForm {
    /// The words of a mask.
    pub dimension: usize,
    /// Whether they are under a secret of the public key's own, and not under the wires' key.
    pub needs_casting: bool,
    /// Two if the list is packed, and otherwise one.
    pub blocks_per_ciphertext: usize,
}

/// A list's ciphertexts, rounded to 32 bits.
pub(super) struct CompactList {
    pub form: CompactForm,
    /// Each run, after the number of ciphertexts that come before it.
    pub runs: Vec<(usize, Vec<u32>)>,
}

/// One value of a list. It is the contents of a [`FileKind::ListValue`].
#[derive(Serialize, Deserialize)]
pub(crate) struct CompactValue {
    pub(super) family: Family,
    /// Its blocks' places among those that `runs` hold. A packed value can start at 1.
    pub(super) blocks: Range<usize>,
    pub(super) form: CompactForm,
    pub(super) runs: Vec<Vec<u32>>,
}

impl Pieces {
    pub fn of_compact(list: &tfhe::CompactCiphertextList) -> Self {
        let inner: integer::ciphertext::CompactCiphertextList = mirror(list);
        let (piece, values) = inner.into_raw_parts();
        Self { pieces: vec![piece], values, tag: list.tag().clone() }
    }

    pub fn of_proven(list: &ProvenCompactCiphertextList) -> Self {
        let (pieces, values) = pieces_of(list);
        let pieces = pieces.into_iter().map(|(piece, _)| piece);
        Self { pieces: pieces.collect(), values, tag: list.tag().clone() }
    }
}

impl CompactList {
    /// Checks that a list's pieces fit the key and hold `values`.
    pub fn new(
        pieces: &[CompactCiphertextList],
        values: &[DataKind],
        support: &CompactSupport,
        parameters: &Parameters,
    ) -> Result<Self, Error> {
        Self::with_dimensions(pieces, values, parameters.wire_dimension().0, support.cast_dimension)
    }

    /// The same, given the dimensions of the wire key and of any secret of the public key's own.
    pub fn with_dimensions(
        pieces: &[CompactCiphertextList],
        values: &[DataKind],
        wire_dimension: usize,
        cast_dimension: Option<usize>,
    ) -> Result<Self, Error> {
        let form = CompactForm::of(pieces.first().ok_or(Error::EmptyList)?)?;
        match (form.needs_casting, cast_dimension) {
            (true, None) => return Err(Error::NoCastingKey),
            (true, Some(dimension @ 1..)) if dimension == form.dimension => {}
            (false, _) if wire_dimension == form.dimension => {}
            _ => return Err(OTHER_PARAMETERS),
        }

        let mut runs = Vec::new();
        let mut held = 0;
        for piece in pieces {
            let words = piece.ct_list.as_ref();
            let mask_words = piece.len().div_ceil(form.dimension).saturating_mul(form.dimension);
            if CompactForm::of(piece)? != form
                || words.len().checked_sub(piece.len()) != Some(mask_words)
            {
                return Err(OTHER_PARAMETERS);
            }
            let (masks, bodies) = words.split_at(mask_words);
            for (mask, bodies) in masks.chunks(form.dimension).zip(bodies.chunks(form.dimension)) {
                runs.push((held, mask.iter().chain(bodies).copied().map(narrow).collect()));
                held += bodies.len();
            }
        }
        let blocks = values.iter().map(|kind| kind.num_blocks(block::MESSAGE_MODULUS));
        if blocks.fold(0, usize::saturating_add).div_ceil(form.blocks_per_ciphertext) != held {
            return Err(Error::UnfitValue("its types and its ciphertexts differ in number"));
        }
        Ok(Self { form, runs })
    }

    /// The file of the value that has these of the list's blocks.
    pub fn cut(&self, family: Family, blocks: Range<usize>) -> Vec<u8> {
        let CompactForm { dimension, blocks_per_ciphertext, .. } = self.form;
        let wanted =
            blocks.start / blocks_per_ciphertext..blocks.end.div_ceil(blocks_per_ciphertext);
        let first_run = self.runs.partition_point(|(first, _)| *first <= wanted.start) - 1;
        let runs = self.runs[first_run..].iter().take_while(|(first, _)| *first < wanted.end);
        let cut_run = |(first, run): &(usize, Vec<u32>)| {
            let (mask, bodies) = run.split_at(dimension);
            let skipped = wanted.start.saturating_sub(*first);
            let (kept, wrapped) = mask.split_at(dimension - skipped);
            let shifted =
                wrapped.iter().map(|word| word.wrapping_neg()).chain(kept.iter().copied());
            shifted.chain(bodies.iter().copied().take(wanted.end - first).skip(skipped)).collect()
        };
        let start = blocks.start % blocks_per_ciphertext;
        FileKind::ListValue.seal(&CompactValue {
            family,
            blocks: start..start + blocks.len(),
            form: self.form,
            runs: runs.map(cut_run).collect(),
        })
    }
}

impl CompactForm {
    fn of(list: &CompactCiphertextList) -> Result<Self, Error> {
        let (needs_casting, pattern) = match list.expansion_kind {
            CompactCiphertextListExpansionKind::RequiresCasting => (true, block::PATTERN),
            CompactCiphertextListExpansionKind::NoCasting(pattern) => (false, pattern),
        };
        block::check_encoding(list.message_modulus, list.carry_modulus, pattern)?;
        let blocks_per_ciphertext = match list.degree.get() {
            block::BLOCK_DEGREE => 1,
            block::PAIR_DEGREE => 2,
            _ => return Err(OTHER_PARAMETERS),
        };
        let dimension = list.ct_list.lwe_size().0.saturating_sub(1);
        match list.ct_list.ciphertext_modulus().is_native_modulus() {
            true => Ok(Self { dimension, needs_casting, blocks_per_ciphertext }),
            false => Err(OTHER_PARAMETERS),
        }
    }
}
