//! How much the steps after a bootstrap multiply each error, for the worst values.
//!
//! One result's weights are carried backwards through the steps, with every slope at its largest
//! and no cancellation. The steps treat all `z` alike, so the 25 lanes give every row.

use std::array::from_fn;

use veilhash_circuit::keccak::LANE_BITS;

use crate::batch::{BatchParameters, LANES};

/// The bits that θ adds up.
const THETA_TERMS: f64 = 11.0;

/// The weight of each bit of a state in one result.
type State = [[f64; LANE_BITS]; LANES];

/// The weights in one result of a stage, each figure for the result where it is largest.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Gains {
    pub bits: Weights,
    /// At the level of the first product's result, and at that of the second's.
    pub levels: [Steps; 2],
    /// The largest magnitude of a result.
    pub largest: f64,
}

/// The magnitudes of the weights of the bootstrapped bits.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Weights {
    pub sum: f64,
    pub squares: f64,
    pub largest: f64,
}

/// The sums of the squared weights of the noise that one level's operations add.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Steps {
    pub products: f64,
    pub rotations: f64,
}

impl Gains {
    /// χ and ι on bits, and a drop to the level at which lanes are packed.
    pub const CLOSE: Self = Self {
        bits: Weights { sum: 3.0, squares: 3.0, largest: 1.0 },
        levels: [Steps { products: 1.0, rotations: 0.0 }; 2],
        largest: 2.0,
    };

    /// Two levels of gates, each with slopes that add up to 3 at most. All may read the same bit.
    pub const LOGIC: Self = Self {
        bits: Weights { sum: 9.0, squares: 81.0, largest: 9.0 },
        levels: [Steps { products: 9.0, rotations: 0.0 }, Steps { products: 1.0, rotations: 0.0 }],
        largest: 3.0,
    };

    /// Bits that drop a level, and then θρπ, χι, θρπ.
    pub fn open() -> Self {
        Self::of_rounds([0.0, THETA_TERMS], |weights| weights)
    }

    /// χι, θρπ, χι, θρπ. The first χ leaves −1, 0 or 1, and ι adds 1 to one of θ's terms at most.
    pub fn middle() -> Self {
        Self::of_rounds([-THETA_TERMS, THETA_TERMS + 1.0], |weights| {
            before_chi(&weights, chi_slopes([0.0, 1.0]))
        })
    }

    /// `first`, θρπ, a χι whose inputs lie in `range`, and θρπ.
    fn of_rounds(range: [f64; 2], first: impl Fn(State) -> State) -> Self {
        let slopes @ [_, c, b] = chi_slopes(range);
        let mut gains = Self { largest: THETA_TERMS * (c + b * c + 1.0), ..Self::default() };
        for lane in 0..LANES {
            let mut result = [[0.0; LANE_BITS]; LANES];
            result[lane][0] = 1.0;
            let second = before_linear_steps(&result, &mut gains.levels[1]);
            let state = before_linear_steps(&before_chi(&second, slopes), &mut gains.levels[0]);
            let state = first(state);
            let (bits, weights) = (&mut gains.bits, state.as_flattened());
            bits.sum = bits.sum.max(weights.iter().sum());
            bits.squares = bits.squares.max(squares(&state));
            bits.largest = weights.iter().copied().fold(bits.largest, f64::max);
        }
        gains
    }
}

/// The largest slopes of `a + (b − 1) · c` in `a`, `b` and `c`, which lie in `[low, high]`.
fn chi_slopes([low, high]: [f64; 2]) -> [f64; 3] {
    [1.0, high.max(-low), (high - 1.0).max(1.0 - low)]
}

fn before_chi(after: &State, slopes: [f64; 3]) -> State {
    from_fn(|lane| {
        let reader = |behind: usize| &after[lane / 5 * 5 + (lane + 5 - behind) % 5];
        from_fn(|z| (0..3).map(|behind| slopes[behind] * reader(behind)[z]).sum())
    })
}

/// The weights before θρπ. Raises `steps` to cover its rotations, and the products that precede it.
fn before_linear_steps(after: &State, steps: &mut Steps) -> State {
    let mut theta = [[0.0; LANE_BITS]; LANES];
    for (lane, weights) in after.iter().enumerate() {
        let (source, by) = BatchParameters::rho_pi_source(lane);
        theta[source] = from_fn(|z| weights[(z + by) % LANE_BITS]);
    }
    // θ adds the column to the left, and the rotated column to the right.
    let columns: [[f64; LANE_BITS]; 5] =
        from_fn(|x| from_fn(|z| (0..5).map(|y| theta[x + 5 * y][z]).sum()));
    let before: State = from_fn(|lane| {
        let (right, left) = (&columns[(lane + 1) % 5], &columns[(lane + 4) % 5]);
        from_fn(|z| theta[lane][z] + right[z] + left[(z + 1) % LANE_BITS])
    });
    steps.rotations = steps.rotations.max(squares(after) + squares(&columns));
    steps.products = steps.products.max(squares(&before));
    before
}

fn squares(lanes: &[[f64; LANE_BITS]]) -> f64 {
    lanes.as_flattened().iter().map(|weight| weight * weight).sum()
}
