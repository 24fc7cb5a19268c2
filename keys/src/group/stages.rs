//! Cuts a schedule into stages, and tells what each costs, reads and leaves.

use std::collections::BTreeSet;
use std::iter::successors;

use veilhash_circuit::keccak::{LANE_BITS, ROUNDS};
use veilhash_circuit::{Encoding, Request};

use super::{FAN_IN, Permutation, SORTED_BITS, Schedule};
use crate::Parameters;
use crate::batch::LANES;

/// One bootstrap of a full ciphertext's real or imaginary half takes as long as this many gates.
const GATES_PER_BOOTSTRAP: u64 = 100;

/// So do the rounds of a stage, and whatever else does not grow with the rows.
const GATES_PER_STAGE: u64 = 220;

/// A piece of a group's work, after which its state can be saved.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct GroupStage {
    /// What it computes.
    pub step: Step,
    /// It takes about as long as this many gates.
    pub gates: u64,
    /// How many bootstraps it has. Each cleans every slot of one ciphertext.
    pub bootstraps: u64,
    /// The ciphertexts at level 0 that hold Keccak's states after it.
    pub ciphertexts: usize,
    /// The size of the state after it: those ciphertexts, and the bits squeezed so far.
    pub state_bytes: usize,
    /// The parts whose files it reads: each one's row, and its place in that row.
    pub parts: Vec<(usize, usize)>,
}

/// What a stage computes. A `permutation` is an index into [`Schedule::permutations`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[expect(missing_docs, reason = "the variants' docs cover their fields")]
pub enum Step {
    /// Absorbs a block, and runs round 0 and the linear steps of round 1.
    Open { permutation: usize },
    /// Runs from the χ of `round` to the linear steps of the round after next.
    Middle { permutation: usize, round: usize },
    /// Runs the last χ, and squeezes.
    Close { permutation: usize },
    /// Turns the squeezed bits into the rows' results.
    Finish,
}

pub(super) fn stages(
    schedule: &Schedule,
    rows: &[Request],
    parameters: &Parameters,
) -> Vec<GroupStage> {
    let layout = |lanes, rows| parameters.batch.layout(lanes, rows);
    let stage = |step, bootstraps: usize, ciphertexts: usize, kept_bits: usize| {
        let glwes = kept_bits.div_ceil(parameters.polynomial_size.0);
        let words = 2 * ciphertexts * parameters.batch.degree + glwes * parameters.glwe_words();
        let bootstraps = bootstraps as u64;
        let gates = GATES_PER_BOOTSTRAP * bootstraps + GATES_PER_STAGE * bootstraps.min(1);
        let state_bytes = words * size_of::<u32>();
        GroupStage { step, gates, bootstraps, ciphertexts, state_bytes, parts: Vec::new() }
    };

    let mut stages = Vec::new();
    let mut kept_bits = 0;
    for (index, permutation) in schedule.permutations.iter().enumerate() {
        let states = |lanes| layout(lanes, permutation.hashes.len());
        let entering = states(permutation.secret_lanes.len()).parts();
        let bootstraps = entering * (1 + usize::from(permutation.refreshes))
            + reading_bootstraps(schedule, permutation, parameters);
        let step = Step::Open { permutation: index };
        let open = stage(step, bootstraps, states(LANES).ciphertexts(), kept_bits);
        stages.push(GroupStage { parts: parts(schedule, permutation), ..open });
        for round in (1..ROUNDS - 1).step_by(2) {
            let step = Step::Middle { permutation: index, round };
            let after = states(permutation.lanes_after(round)).ciphertexts();
            stages.push(stage(step, states(LANES).parts(), after, kept_bits));
        }
        kept_bits = permutation.kept_bits;
        let after = match permutation.continuing {
            0 => 0,
            continuing => layout(LANES, continuing).ciphertexts(),
        };
        let bootstraps = states(permutation.closing_lanes()).parts();
        stages.push(stage(Step::Close { permutation: index }, bootstraps, after, kept_bits));
    }

    let bits = 8 * rows[0].wanted().len();
    let bootstraps = match (&rows[0].equals, rows[0].output) {
        (Some(_), _) => tree_bootstraps(parameters, FAN_IN, bits, rows.len()),
        (None, Encoding::Blocks) => logic_bootstraps(parameters, 4, rows.len() * bits / 4),
        (None, _) => 0,
    };
    stages.push(stage(Step::Finish, bootstraps, 0, 0));
    stages
}

fn parts(schedule: &Schedule, permutation: &Permutation) -> Vec<(usize, usize)> {
    let mut parts = BTreeSet::new();
    for hash in &schedule.hashes[permutation.hashes.clone()] {
        let places = hash.blocks.get(permutation.number).into_iter().flat_map(|block| &block.parts);
        parts.extend(places.map(|&place| (hash.row, place)));
    }
    parts.into_iter().collect()
}

/// The bootstraps that split a permutation's `tfhe-rs` blocks into bits, and sort its pairs.
fn reading_bootstraps(
    schedule: &Schedule,
    permutation: &Permutation,
    parameters: &Parameters,
) -> usize {
    let hashes = &schedule.hashes[permutation.hashes.clone()];
    let bytes_in_blocks: usize = (hashes.iter())
        .filter_map(|hash| hash.blocks.get(permutation.number))
        .filter(|block| block.encodings.contains(&Encoding::Blocks))
        .map(|block| block.part_bytes)
        .sum();
    let pairs = hashes.iter().filter(|hash| hash.sorted && permutation.number == 0).count();
    logic_bootstraps(parameters, 2, bytes_in_blocks * Encoding::Blocks.wires_per_byte() / 2)
        + tree_bootstraps(parameters, 2 * FAN_IN, SORTED_BITS / 2, pairs)
        + logic_bootstraps(parameters, 2, pairs * SORTED_BITS / 2)
}

/// The bootstraps of `trees` trees of logic, each over so many leaves.
fn tree_bootstraps(parameters: &Parameters, inputs: usize, leaves: usize, trees: usize) -> usize {
    let levels = successors(Some(leaves), |&nodes| (nodes > 1).then(|| nodes.div_ceil(FAN_IN)));
    levels.skip(1).map(|nodes| logic_bootstraps(parameters, inputs, trees * nodes)).sum()
}

/// The bootstraps of one step of logic on so many tuples of `inputs` bits.
fn logic_bootstraps(parameters: &Parameters, inputs: usize, tuples: usize) -> usize {
    let slots = parameters.batch.slots();
    let rest = match (tuples % slots).div_ceil(LANE_BITS) {
        0 => 0,
        rows => parameters.batch.layout(inputs, rows).parts(),
    };
    tuples / slots * inputs + rest
}
