//! Takes a group of rows through its stages.

mod blocks;
mod logic;
mod message;
mod state;

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use veilhash_circuit::keccak::LANE_BITS;
use veilhash_circuit::{Byte, Encoding, Torus};
use veilhash_keys::GroupPlan;
use veilhash_keys::batch::{Cell, LANES};
use veilhash_keys::evaluation::ResultFiles;
use veilhash_keys::group::{Permutation, Step};
use veilhash_keys::packed::{Glwe, WireList};

use crate::ckks::Ciphertext;
use crate::sum::Sum;
use crate::{BatchEvaluator, Error, GroupCodec, Parts, keccak};

/// A group between two stages.
pub(crate) struct Run<'a> {
    evaluator: &'a BatchEvaluator,
    plan: &'a GroupPlan,
    codec: &'a dyn GroupCodec,
    parts: &'a Parts,
    /// For each row, the padded message of each of its hashes, once a block of it has been read.
    messages: Vec<OnceLock<Vec<Vec<Byte>>>>,
    /// Keccak's states, packed at level 0. Empty before a hash's first permutation.
    states: Vec<Ciphertext>,
    /// The bits that have been squeezed so far.
    kept: Arc<Vec<Glwe>>,
    /// The wires of the rows' results, one row after another, once the last step has run.
    results: Vec<Sum>,
}

impl Run<'_> {
    /// Runs one step. After the last, [`Self::files`] has the rows' results.
    pub fn step(&mut self, step: Step) -> Result<(), Error> {
        let permutations = &self.plan.schedule().permutations;
        match step {
            Step::Open { permutation } => self.open(&permutations[permutation])?,
            Step::Middle { permutation, round } => self.middle(&permutations[permutation], round),
            Step::Close { permutation } => self.close(&permutations[permutation]),
            Step::Finish => self.finish(),
        }
        Ok(())
    }

    /// The group's files.
    pub fn files(self) -> Result<ResultFiles, Error> {
        let bridge = &self.evaluator.bridge;
        let glwes = match self.plan.keeps_results() {
            true => self.kept.to_vec(),
            false => bridge.pack(&Vec::from_iter(&self.results)),
        };
        let zero = Sum::default();
        let wire = |index: &Option<usize>| index.map_or(&zero, |index| &self.results[index]);
        let pack = |order: &[Option<usize>]| bridge.pack(&Vec::from_iter(order.iter().map(wire)));
        self.codec.write_results(self.plan, glwes, &pack)
    }

    /// Absorbs a block, and runs round 0 and the linear steps of round 1.
    fn open(&mut self, permutation: &Permutation) -> Result<(), Error> {
        let BatchEvaluator { bootstrapper, bridge, .. } = self.evaluator;
        let blocks = self.blocks(permutation)?;
        let bit = |lane: usize, z: usize, row: usize| blocks.get(row)?.get(lane * LANE_BITS + z);
        let secret_lanes = &permutation.secret_lanes;
        let layout = self.evaluator.layout(secret_lanes.len(), blocks.len());
        let mut packed =
            bridge.enter(layout, |Cell { lane, z, row }| bit(secret_lanes[lane], z, row));
        packed.iter_mut().zip(&self.states).for_each(|(block, state)| *block = block.plus(state));
        let mut secret = bootstrapper.to_bits(&packed, layout);
        if permutation.refreshes {
            secret = bootstrapper.to_bits(&bootstrapper.to_coeffs(&secret, layout, 0.5), layout);
        }

        let public_lane = |lane: usize| {
            let is_set = |z, row| bit(lane, z, row).is_some_and(|bit| bit.constant == Torus::HALF);
            (!secret_lanes.contains(&lane)).then(|| bootstrapper.public_lane(is_set))
        };
        let public: Vec<_> = (0..LANES).into_par_iter().with_max_len(1).map(public_lane).collect();
        let mut secret = secret.into_iter();
        let lanes = public.into_iter().filter_map(|lane| lane.or_else(|| secret.next()));
        self.states = keccak::open(bootstrapper, lanes.collect(), blocks.len());
        Ok(())
    }

    /// Runs two rounds from their χ on, and the linear steps of the next.
    fn middle(&mut self, permutation: &Permutation, round: usize) {
        let lanes = permutation.lanes_after(round);
        let rows = permutation.hashes.len();
        self.states =
            keccak::middle(&self.evaluator.bootstrapper, &self.states, rows, round, lanes);
    }

    /// Ends the last round, keeps the bytes that are squeezed, and drops the states of ended hashes.
    fn close(&mut self, permutation: &Permutation) {
        let evaluator = self.evaluator;
        let BatchEvaluator { bootstrapper, bridge, .. } = evaluator;
        let rows = permutation.hashes.len();
        let layout = evaluator.layout(permutation.closing_lanes(), rows);
        let states = std::mem::take(&mut self.states);
        let lanes = keccak::close(bootstrapper, &states, layout, permutation.output_lanes());
        if permutation.continuing > 0 {
            let layout = evaluator.layout(LANES, permutation.continuing);
            self.states = bootstrapper.to_coeffs(&lanes, layout, 0.5);
        }

        let layout = evaluator.layout(permutation.squeezed_lanes(), rows);
        let wires = evaluator.leave(&lanes[..layout.lanes], layout, Torus::HALF);
        let cells = permutation.squeezed.iter().flat_map(|(hash, bytes)| {
            let row = hash - permutation.hashes.start;
            (8 * bytes.start..8 * bytes.end).map(move |bit| Cell::of_bit(bit, row))
        });
        let bits: Vec<Sum> = cells.map(|cell| wires.get(cell)).collect();
        Arc::make_mut(&mut self.kept).extend(bridge.pack(&bits.iter().collect::<Vec<_>>()));
    }

    /// Turns the kept bits into the rows' results.
    fn finish(&mut self) {
        let evaluator = self.evaluator;
        let request = &self.plan.rows()[0];
        let kept = self.kept_list();
        let digests = (0..self.plan.rows().len()).map(|row| {
            let hash = self.plan.schedule().own_hash(row);
            let bytes = hash.wanted.clone().map(|byte| hash.kept_bit(byte));
            bytes.flat_map(|low| low..low + 8).map(|bit| Sum::wire(&kept, bit))
        });
        self.results = match (&request.equals, request.output) {
            (Some(expected), output) => {
                let agrees = |(at, bit): (usize, Sum)| {
                    bit + &Sum::parity(expected[at / 8] >> (at % 8) & 1 == 0)
                };
                let agreements = digests.map(|bits| bits.enumerate().map(agrees).collect());
                evaluator.all_ones(agreements.collect(), output.scale())
            }
            (None, Encoding::Blocks) => {
                evaluator.join_blocks(digests.flatten().collect::<Vec<_>>().as_chunks().0)
            }
            (None, _) => digests.flatten().collect(),
        };
    }

    fn kept_list(&self) -> Arc<WireList> {
        Arc::new(WireList::packed(self.evaluator.parameters, Arc::clone(&self.kept)))
    }
}
