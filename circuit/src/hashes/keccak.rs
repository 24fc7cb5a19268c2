//! Keccak-f\[1600\] (FIPS 202, section 3) on bits at scale 1/2, where XOR is a sum.
//!
//! Only χ needs gates. A round is a stage, and four rows of χ are a shard.

use std::array::from_fn;

use super::chi;
use crate::netlist::{Builder, RoutineBuilder, Signal, Sum};
use crate::{Torus, convert};

pub(super) const STATE_BITS: usize = 1600;
/// The bits in a lane.
pub const LANE_BITS: usize = 64;
/// The rounds in a permutation.
pub const ROUNDS: usize = 24;

/// Four rows make each layer of a shard a multiple of four gates, so that rotations that
/// serve four gates each are full.
const ROWS_PER_SHARD: usize = 4;

/// ρ's rotation of the lane `[y][x]`.
pub const ROTATIONS: [[usize; 5]; 5] = [
    [0, 1, 62, 28, 27],
    [36, 44, 6, 55, 20],
    [3, 10, 43, 25, 39],
    [41, 45, 15, 21, 8],
    [18, 2, 61, 56, 14],
];

/// Describes θ, ρ, π and χ on the state's bits, listed lane by lane, and returns the next state.
pub type Round = fn(&mut RoutineBuilder, &[Sum]) -> Vec<Signal>;

/// The lane that ι adds in a round, counted from 0.
pub fn round_constant(round: usize) -> u64 {
    // Each round takes seven bits from the shift register x⁸ + x⁶ + x⁵ + x⁴ + 1.
    let step = |register: &u64| Some((register << 1) ^ ((register >> 7) * 0x171));
    let registers = std::iter::successors(Some(1), step).skip(7 * round);
    registers.zip(0..7).map(|(register, power)| (register & 1) << ((1 << power) - 1)).sum()
}

/// How the permutation is compiled.
#[derive(Clone, Copy)]
pub(crate) struct Permutation {
    pub round: Round,
    /// After how many rounds the state is refreshed, in the permutation that first meets a secret.
    pub refreshed_rounds: usize,
}

impl Permutation {
    /// XORs `block` into the start of the state, and permutes it.
    pub(super) fn permute(
        self,
        builder: &mut Builder,
        mut state: Vec<Signal>,
        block: &[Signal],
    ) -> Vec<Signal> {
        let was_public = state.iter().all(|bit| bit.known().is_some());
        state.extend(block);
        for round in 0..ROUNDS {
            let name = if state.len() > STATE_BITS { "absorb" } else { "round" };
            state = builder.call(name, &state, |routine, arguments| {
                let (state, block) = arguments.split_at(STATE_BITS);
                let mut state = state.to_vec();
                state.iter_mut().zip(block).for_each(|(bit, absorbed)| *bit = &*bit + absorbed);
                (self.round)(routine, &state)
            });
            if was_public && round < self.refreshed_rounds {
                state = convert::refresh(builder, &state, Torus::HALF);
            }
            // ι
            let constant = round_constant(round);
            for (z, bit) in state[..LANE_BITS].iter_mut().enumerate() {
                *bit = *bit + i32::from(constant >> z & 1 == 1) * Torus::HALF;
            }
        }
        state
    }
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
