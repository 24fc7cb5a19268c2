//! Bounds the batch engine's errors, stage by stage. `docs/batch.md` has the argument.
//!
//! The *power* of a slot's noise is the expectation of its squared magnitude.
//!
//! - `bound`: what is known of an error between two stages.
//! - `sources`: the noise that each operation adds.
//! - `cosine` and `bootstrap`: from an error in a coefficient to the error of its bit.
//! - `gains`: how much the steps after a bootstrap multiply each error.

mod bootstrap;
mod bound;
mod cosine;
mod gains;
mod sources;
#[cfg(test)]
mod tests;

use veilhash_circuit::Torus;
use veilhash_circuit::keccak::ROUNDS;

pub use bootstrap::BootstrapNoise;
pub use bound::{ErrorBound, LOG2_SLOT_FAILURE};

use super::{BIT_LEVEL, BatchParameters, SUM_LEVEL};
use bound::TAIL;
use gains::Gains;
use sources::Sources;

/// The largest error, on the torus, that a bootstrap is trusted with.
const LARGEST_ERROR: f64 = 1.0 / 20.0;

/// Covers products of two errors, and the rounding of constants. Up to [`LARGEST_ERROR`], a
/// bootstrapped bit is within 0.003 of 0 or 1, and no gain has more than three bits as factors.
const SLACK: f64 = 1.01;

/// The noise accounting of one parameter set.
pub struct BatchNoise {
    sources: Sources,
    bootstrap: BootstrapNoise,
    open: Gains,
    middle: Gains,
}

/// A stage of a permutation: one bootstrap, and the steps that follow it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PermutationStage {
    /// The first round, and the linear steps of the second.
    Open,
    /// From one χ to the linear steps after the next.
    Middle,
    /// The last χ.
    Close,
}

/// Bits are too noisy for a bootstrap.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("the batch engine could meet an error of {actual:e}; a bootstrap allows {allowed:e}")]
pub struct TooNoisy {
    /// The largest error that could enter the bootstrap, on the torus.
    pub actual: f64,
    /// The largest that may.
    pub allowed: f64,
}

impl BatchParameters {
    /// The set's noise accounting, which is worked out once.
    pub fn noise(&self) -> &'static BatchNoise {
        let chain = self.chain();
        chain.noise.get_or_init(|| {
            let sources = Sources::new(chain);
            let bootstrap = BootstrapNoise::new(&sources);
            BatchNoise { sources, bootstrap, open: Gains::open(), middle: Gains::middle() }
        })
    }
}

impl BatchNoise {
    /// The error of a state after Keccak-f, from that of the bits that enter it at scale 1/2.
    pub fn after_permutation(&self, entering: ErrorBound) -> Result<ErrorBound, TooNoisy> {
        let mut error = self.after(PermutationStage::Open, entering)?;
        for _ in 1..ROUNDS / 2 {
            error = self.after(PermutationStage::Middle, error)?;
        }
        self.after(PermutationStage::Close, error)
    }

    /// The error of the coefficients that one stage of a permutation leaves at scale 1/2.
    pub fn after(
        &self,
        stage: PermutationStage,
        entering: ErrorBound,
    ) -> Result<ErrorBound, TooNoisy> {
        match stage {
            PermutationStage::Open => self.stage(&self.open, entering, Torus::HALF),
            PermutationStage::Middle => self.stage(&self.middle, entering, Torus::HALF),
            PermutationStage::Close => self.stage(&Gains::CLOSE, entering.fixed(), Torus::HALF),
        }
    }

    /// The error of the coefficients that are left at `scale` by a bootstrap and at most two levels
    /// of gates on its bits: ANDs, ORs, multiplexers, or `low + 2 · high`.
    pub fn after_logic(&self, entering: ErrorBound, scale: Torus) -> Result<ErrorBound, TooNoisy> {
        self.stage(&Gains::LOGIC, entering.fixed(), scale)
    }

    /// The variance, on the torus, that a key switch at level 0 adds to a coefficient.
    pub fn level_zero_switch(&self) -> f64 {
        self.sources.level_zero_switch()
    }

    /// What the steps of a bootstrap add.
    pub fn bootstrap(&self) -> &BootstrapNoise {
        &self.bootstrap
    }

    /// The variance, on the torus, that packing and SlotsToCoeffs add to integers up to `largest`
    /// that they leave at `scale`.
    pub fn to_coeffs(&self, largest: f64, scale: Torus) -> f64 {
        self.sources.slots_to_coeffs(largest, scale.to_f64())
    }

    fn stage(
        &self,
        gains: &Gains,
        entering: ErrorBound,
        scale: Torus,
    ) -> Result<ErrorBound, TooNoisy> {
        let actual = entering.largest();
        if actual > LARGEST_ERROR {
            return Err(TooNoisy { actual, allowed: LARGEST_ERROR });
        }
        let (unit, weights) = (scale.to_f64(), gains.bits);
        let bit = self.bootstrap.bit_error(actual);

        // The entering errors may be correlated in any way, so their weights add in magnitude. A
        // bit's error is convex in the entering one, so it lies below the chord between these two.
        let at_offset = self.bootstrap.bit_error(entering.offset).constant;
        let carried = ErrorBound::between(at_offset, bit.constant) * (unit * weights.sum);

        // A coefficient holds the real part of one lane and the imaginary part of another, so fresh
        // noise comes from two lanes: half of the power of each. Few rows have no imaginary lanes,
        // which leaves room for the rotation that follows their first χ.
        let mut power = weights.squares * (self.bootstrap.bit + bit.linear.powi(2));
        for (level, steps) in [BIT_LEVEL - 1, SUM_LEVEL].into_iter().zip(gains.levels) {
            power += steps.products * self.sources.product(level, 1.0);
            power += steps.rotations * self.sources.automorphism(level);
        }
        let fresh = unit * unit * power + self.to_coeffs(gains.largest, scale);

        // Laurent and Massart's bound on a weighted sum of χ² variables, again for two lanes.
        let squares = 4.0 * weights.sum
            + 2.0 * (2.0 * weights.squares * TAIL).sqrt()
            + 2f64.sqrt() * weights.largest * TAIL;
        let quadratic = ErrorBound::at_most(unit * bit.quadratic * squares);

        Ok((carried + quadratic).plus_independent(fresh) * SLACK)
    }
}
