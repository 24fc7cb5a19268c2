//! Turns `tfhe-rs` blocks into bits at scale 1/2.

use std::iter::zip;
use std::sync::Arc;

use veilhash_circuit::Torus;
use veilhash_keys::batch::PackingKey;
use veilhash_keys::packed::WireList;
use veilhash_keys::{BlockLayout, LooseBlocks, Wire};

use crate::BatchEvaluator;
use crate::sum::Sum;

/// Some blocks of a value, whose ciphertexts are packed under the wire key.
pub(super) struct PackedBlocks {
    ciphertexts: Vec<Sum>,
    layout: BlockLayout,
}

impl BatchEvaluator {
    /// Packs the blocks of some values side by side, in a 400th of their bytes.
    pub(super) fn pack_blocks(&self, values: Vec<LooseBlocks>) -> Vec<PackedBlocks> {
        let (mut packed, mut under_wire_key, mut under_list_key) = (vec![], vec![], vec![]);
        for value in values {
            let ciphertexts = vec![Sum::default(); value.count()];
            packed.push(PackedBlocks { ciphertexts, layout: value.layout });
            under_wire_key.push(value.under_wire_key);
            under_list_key.push(value.under_list_key);
        }
        self.add_terms(&mut packed, under_wire_key, PackingKey::Wire);
        self.add_terms(&mut packed, under_list_key, PackingKey::List);
        packed
    }

    /// The bits of each value's wanted blocks, the low bit of each block first.
    pub(super) fn bits_of_blocks(&self, values: &[PackedBlocks]) -> Vec<Vec<Sum>> {
        let numbers = values.iter().flat_map(|PackedBlocks { ciphertexts, layout }| {
            ciphertexts.iter().map(|ciphertext| (ciphertext, if layout.is_paired { 4 } else { 2 }))
        });
        let mut split = self.split(&Vec::from_iter(numbers)).into_iter();
        let wanted = |PackedBlocks { ciphertexts, layout }: &PackedBlocks| {
            let bits = Vec::from_iter(split.by_ref().take(ciphertexts.len()).flatten());
            let blocks: &[[Sum; 2]] = bits.as_chunks().0;
            let block = |place: &Option<usize>| place.map(|at| blocks[at].clone());
            layout.places.iter().flat_map(|place| block(place).unwrap_or_default()).collect()
        };
        let mut bits: Vec<Vec<Sum>> = values.iter().map(wanted).collect();
        let lax = zip(values, &mut bits).filter(|(value, _)| value.layout.is_lax_boolean);
        self.make_booleans(lax.map(|(_, bits)| &mut bits[..2]).collect());
        bits
    }

    /// Packs each value's terms under one key, and adds them to its ciphertexts.
    fn add_terms(&self, values: &mut [PackedBlocks], terms: Vec<Vec<Wire>>, key: PackingKey) {
        let sums = zip(values, &terms).flat_map(|(value, own)| &mut value.ciphertexts[..own.len()]);
        let sums = Vec::from_iter(sums);
        let terms = terms.into_iter().flatten().collect();
        let loose = Arc::new(match key {
            PackingKey::Wire => WireList::loose(self.parameters, terms, 0),
            PackingKey::List => WireList::under_list_key(self.parameters, terms),
        });
        let wires = Vec::from_iter((0..sums.len()).map(|at| Sum::wire(&loose, at)));
        let glwes = self.bridge.pack_from(key, &Vec::from_iter(&wires));
        let packed = Arc::new(WireList::packed(self.parameters, glwes));
        for (at, sum) in sums.into_iter().enumerate() {
            *sum = Sum::wire(&packed, at) + sum;
        }
    }

    /// Makes each block, given as its two bits, 1 unless it is 0.
    fn make_booleans(&self, blocks: Vec<&mut [Sum]>) {
        let not = |bit: Sum| bit + &Sum::parity(true);
        let negated = blocks.iter().map(|bits| bits.iter().cloned().map(not).collect());
        for (is_zero, bits) in zip(self.all_ones(negated.collect(), Torus::HALF), blocks) {
            bits.clone_from_slice(&[not(is_zero), Sum::default()]);
        }
    }
}
