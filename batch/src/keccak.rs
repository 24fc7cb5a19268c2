//! Keccak's permutation, on integers whose parity is the bit. Lane `(x, y)` has index `x + 5y`.
//!
//! XOR is addition and χ is `a + (b − 1) · c`, so two rounds fit between bootstraps. From clean bits,
//! the magnitudes after χι, θρπ, χι and θρπ are at most 2, 12, 157 and 1,727. A permutation is
//! [`open`], eleven times [`middle`], and [`close`]. Between them the state is packed at level 0.

use rayon::prelude::*;
use veilhash_circuit::keccak::{ROUNDS, round_constant};
use veilhash_keys::batch::{BIT_LEVEL, BatchParameters, LANES, Layout};

use crate::bootstrap::Bootstrapper;
use crate::ckks::{Ciphertext, Evaluator};

/// Round 0, and θρπ of round 1, on 25 lanes of clean bits. Gives the packed state.
pub fn open(bootstrapper: &Bootstrapper, lanes: Vec<Ciphertext>, rows: usize) -> Vec<Ciphertext> {
    assert_eq!(lanes.len(), LANES);
    let lanes: Vec<_> = lanes.into_par_iter().map(|lane| lane.at_level(BIT_LEVEL - 1)).collect();
    second_half(bootstrapper, lanes, 0, bootstrapper.chain().parameters().layout(LANES, rows))
}

/// From χι of `first_round` to θρπ of two rounds later. Gives the first `lanes_out` lanes, packed.
pub fn middle(
    bootstrapper: &Bootstrapper,
    packed: &[Ciphertext],
    rows: usize,
    first_round: usize,
    lanes_out: usize,
) -> Vec<Ciphertext> {
    let layout = bootstrapper.chain().parameters().layout(LANES, rows);
    let lanes = first_chi_iota(bootstrapper, packed, layout, first_round, LANES);
    second_half(bootstrapper, lanes, first_round + 1, Layout { lanes: lanes_out, ..layout })
}

/// χι of the last round, on whole planes. Gives the first `lanes_out` lanes, a ciphertext each.
pub fn close(
    bootstrapper: &Bootstrapper,
    packed: &[Ciphertext],
    layout: Layout,
    lanes_out: usize,
) -> Vec<Ciphertext> {
    assert!(layout.lanes.is_multiple_of(5) && lanes_out <= layout.lanes);
    first_chi_iota(bootstrapper, packed, layout, ROUNDS - 1, lanes_out)
}

/// Moves bit `z` to `z + by`, for one of ρ's offsets, on a lane that is one or two levels below a
/// bootstrap.
pub fn rotate_lane(evaluator: &Evaluator, lane: &Ciphertext, by: usize) -> Ciphertext {
    evaluator.rotate(lane, evaluator.chain.parameters().lane_rotation(by))
}

/// A bootstrap, and the first `count` lanes of χι.
fn first_chi_iota(
    bootstrapper: &Bootstrapper,
    packed: &[Ciphertext],
    layout: Layout,
    round: usize,
    count: usize,
) -> Vec<Ciphertext> {
    let evaluator = &bootstrapper.evaluator;
    let parts = bootstrapper.to_parts(packed, layout);
    if !has_few_rows(bootstrapper, layout) {
        return iota(chi(evaluator, &bootstrapper.unpack(parts, layout), count), round);
    }
    // Beside each lane of the first plane stand those above it, so its χ does every plane's.
    let plane = bootstrapper.unpack(parts, Layout { lanes: 5, ..layout });
    let sheets = chi(evaluator, &plane, count.min(5));
    let lane = |lane| evaluator.rotate(&sheets[lane % 5], (lane / 5 * 5 * layout.width()) as isize);
    iota(each(count, lane), round)
}

/// θρπ, χι of `round`, θρπ, and the first half of a bootstrap.
fn second_half(
    bootstrapper: &Bootstrapper,
    lanes: Vec<Ciphertext>,
    round: usize,
    layout: Layout,
) -> Vec<Ciphertext> {
    let evaluator = &bootstrapper.evaluator;
    let lanes = theta_rho_pi(evaluator, lanes, LANES);
    let lanes = iota(chi(evaluator, &{ lanes }, LANES), round);
    if !has_few_rows(bootstrapper, layout) {
        return bootstrapper.to_coeffs(&theta_rho_pi(evaluator, lanes, layout.lanes), layout, 0.5);
    }
    // One rotation does both ρ and packing.
    let effects = theta_effects(evaluator, &lanes);
    let moved = each(layout.lanes, |lane| {
        let (source, _) = BatchParameters::rho_pi_source(lane);
        let steps = evaluator.chain.parameters().packing_rotation(lane);
        (lanes[source].plus(&effects[source % 5]), steps)
    });
    bootstrapper.slots_to_coeffs(&[bootstrapper.pack_rotated(&moved, layout)])
}

fn has_few_rows(bootstrapper: &Bootstrapper, layout: Layout) -> bool {
    layout.rows <= bootstrapper.chain().parameters().few_rows()
}

/// The first `count` lanes of χ, as `a + (b − 1) · c`, whose sign keeps bits within ±1. Costs a level.
pub fn chi(evaluator: &Evaluator, state: &[Ciphertext], count: usize) -> Vec<Ciphertext> {
    each(count, |lane| {
        let [a, b, c] = [0, 1, 2].map(|ahead| &state[lane / 5 * 5 + (lane + ahead) % 5]);
        evaluator.multiply_add(b, c, &a.minus(c))
    })
}

pub fn iota(mut state: Vec<Ciphertext>, round: usize) -> Vec<Ciphertext> {
    let first = state.remove(0);
    let rows = first.chain.parameters().rows_per_group();
    let constant = round_constant(round);
    state.insert(0, first.plus_slots(|slot| (constant >> (slot / rows) & 1) as f64));
    state
}

/// The first `count` lanes of a round's linear steps. Each adds 11 inputs.
pub fn theta_rho_pi(
    evaluator: &Evaluator,
    state: Vec<Ciphertext>,
    count: usize,
) -> Vec<Ciphertext> {
    let effects = theta_effects(evaluator, &state);
    each(count, |lane| {
        let (source, by) = BatchParameters::rho_pi_source(lane);
        rotate_lane(evaluator, &state[source].plus(&effects[source % 5]), by)
    })
}

/// What θ adds to the lanes of each `x`.
fn theta_effects(evaluator: &Evaluator, state: &[Ciphertext]) -> Vec<Ciphertext> {
    let columns = each(5, |x| Ciphertext::sum(&state[x..].iter().step_by(5).collect::<Vec<_>>()));
    each(5, |x| columns[(x + 4) % 5].plus(&rotate_lane(evaluator, &columns[(x + 1) % 5], 1)))
}

/// A task for each index.
fn each<T: Send>(count: usize, task: impl Fn(usize) -> T + Send + Sync) -> Vec<T> {
    (0..count).into_par_iter().with_max_len(1).map(task).collect()
}
