//! Keccak-f[1600] (FIPS 202, section 3) on bits at scale 1/2, where XOR is a sum.
//!
//! Only χ needs gates. A round is a stage, and four rows of χ are a shard.

use std::array::from_fn;

use super::chi;
use crate::Torus;
use crate::netlist::{Builder, RoutineBuilder, Signal, Sum};

pub(super) const STATE_BITS: usize = 1600;
const LANE_BITS: usize = 64;
const ROUNDS: usize = 24;

/// Four rows make each layer of a shard a multiple of four gates, so that rotations that
/// serve four gates each are full.
const ROWS_PER_SHARD: usize = 4;

/// ρ's rotation of the lane `[y][x]`.
const ROTATIONS: [[usize; 5]; 5] = [
    [0, 1, 62, 28, 27],
    [36, 44, 6, 55, 20],
    [3, 10, 43, 25, 39],
    [41, 45, 15, 21, 8],
    [18, 2, 61, 56, 14],
];

/// Describes θ, ρ, π and χ on the state's bits, listed lane by lane, and returns the next state.
pub type Round = fn(&mut RoutineBuilder, &[Sum]) -> Vec<Signal>;

/// XORs `block` into the start of the state, and permutes it.
pub(super) fn permute(
    builder: &mut Builder,
    round: Round,
    mut state: Vec<Signal>,
    block: &[Signal],
) -> Vec<Signal> {
    state.extend(block);
    let mut constant_bits = round_constant_bits();
    for _ in 0..ROUNDS {
        let name = if state.len() > STATE_BITS { "absorb" } else { "round" };
        state = builder.call(name, &state, |routine, arguments| {
            let (state, block) = arguments.split_at(STATE_BITS);
            let mut state = state.to_vec();
            state.iter_mut().zip(block).for_each(|(bit, absorbed)| *bit = &*bit + absorbed);
            round(routine, &state)
        });
        // ι
        for (power, bit) in (0..7).zip(&mut constant_bits) {
            let z = (1 << power) - 1;
            state[z] = state[z] + bit * Torus::HALF;
        }
    }
    state
}

/// Our [`Round`], which takes one gate for each bit of the state.
pub(crate) fn round(routine: &mut RoutineBuilder, a: &[Sum]) -> Vec<Signal> {
    let parity: [[Sum; LANE_BITS]; 5] =
        from_fn(|x| from_fn(|z| routine.share((0..5).map(|y| &a[at(x, y, z)]).sum())));
    let theta = |x: usize, y: usize, z: usize| {
        &a[at(x, y, z)] + &parity[(x + 4) % 5][z] + &parity[(x + 1) % 5][back(z, 1)]
    };
    let rho = |x: usize, y: usize, z: usize| theta(x, y, back(z, ROTATIONS[y][x]));
    let pi = |x: usize, y: usize, z: usize| rho((x + 3 * y) % 5, x, z);

    let mut next = vec![Signal::default(); STATE_BITS];
    // A shard's rows lie far apart along the lane, so that θ never sums two of them.
    let stride = LANE_BITS / ROWS_PER_SHARD;
    for (y, first) in (0..5).flat_map(|y| (0..stride).map(move |first| (y, first))) {
        let bits = || (first..LANE_BITS).step_by(stride).flat_map(|z| (0..5).map(move |x| (x, z)));
        let outputs = routine.shard(bits().map(|(x, z)| pi(x, y, z)).collect(), |shard, inputs| {
            inputs.as_chunks().0.iter().flat_map(|row| chi::row(shard, row)).collect()
        });
        bits().zip(outputs).for_each(|((x, z), bit)| next[at(x, y, z)] = bit);
    }
    next
}

fn at(x: usize, y: usize, z: usize) -> usize {
    LANE_BITS * (5 * y + x) + z
}

fn back(z: usize, steps: usize) -> usize {
    (z + LANE_BITS - steps) % LANE_BITS
}

/// The output of the shift register x⁸ + x⁶ + x⁵ + x⁴ + 1. Each round takes seven bits.
fn round_constant_bits() -> impl Iterator<Item = i32> {
    std::iter::successors(Some(1), |register| Some((register << 1) ^ ((register >> 7) * 0x171)))
        .map(|register| register & 1)
}
