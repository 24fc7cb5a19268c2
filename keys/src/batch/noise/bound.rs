//! What is known of an error between two stages.

use std::f64::consts::LN_2;
use std::ops::{Add, Mul};

/// In each slot of each bootstrap, the accounting is wrong with probability below two to this power.
pub const LOG2_SLOT_FAILURE: f64 = -180.0;

/// Every tail is cut where its probability is `exp(−TAIL)`. Of the 15 further bits, 13 are for the
/// stages of a permutation, each of which takes a magnitude and so may double a tail. The others
/// are for the several tails of one slot.
pub(super) const TAIL: f64 = (15.0 - LOG2_SLOT_FAILURE) * LN_2;

/// An error on the torus: an offset of either sign, plus noise with a Gaussian's tails. It says
/// nothing of how the errors of different slots or wires are correlated.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ErrorBound {
    pub(super) offset: f64,
    deviation: f64,
}

impl ErrorBound {
    /// The error of a public value.
    pub const ZERO: Self = Self::at_most(0.0);

    /// Gaussian noise.
    pub fn of_variance(variance: f64) -> Self {
        Self { offset: 0.0, deviation: variance.sqrt() }
    }

    /// What the error exceeds with a probability below 2^[`LOG2_SLOT_FAILURE`].
    pub fn largest(self) -> f64 {
        self.offset + deviations() * self.deviation
    }

    /// The variance of the Gaussian that has the same [`Self::largest`].
    pub fn variance(self) -> f64 {
        (self.largest() / deviations()).powi(2)
    }

    /// The bound that covers both.
    pub fn max(self, other: Self) -> Self {
        Self {
            offset: self.offset.max(other.offset),
            deviation: self.deviation.max(other.deviation),
        }
    }

    pub(super) const fn at_most(offset: f64) -> Self {
        Self { offset, deviation: 0.0 }
    }

    /// The bound with this offset and this [`Self::largest`].
    pub(super) fn between(offset: f64, largest: f64) -> Self {
        Self { offset, deviation: (largest - offset) / deviations() }
    }

    /// Cuts the tail here, so that stages after this one do not go on doubling it.
    pub(super) fn fixed(self) -> Self {
        Self::at_most(self.largest())
    }

    pub(super) fn plus_independent(self, variance: f64) -> Self {
        Self { deviation: (self.deviation.powi(2) + variance).sqrt(), ..self }
    }
}

/// How many deviations out the tail is cut: 16.4.
fn deviations() -> f64 {
    (2.0 * TAIL).sqrt()
}

/// The sum of two errors, however they are correlated.
impl Add for ErrorBound {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { offset: self.offset + other.offset, deviation: self.deviation + other.deviation }
    }
}

impl Mul<f64> for ErrorBound {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self { offset: self.offset * factor.abs(), deviation: self.deviation * factor.abs() }
    }
}
