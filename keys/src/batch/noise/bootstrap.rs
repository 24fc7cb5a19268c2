//! From the error in a coefficient to the error in the bit that a bootstrap makes of it.

use super::bound::TAIL;
use super::cosine::{Series, quartic_slopes};
use super::sources::Sources;
use crate::batch::{BIT_LEVEL, DOUBLINGS, Haversine, LANES, PARITY_LEVEL};

/// The most rotations that unpack a lane: one for each binary 1 of its place.
const UNPACKING_ROTATIONS: f64 = (LANES + 1).ilog2() as f64;

/// The powers of the noise that the steps of a bootstrap add, in the worst slot of the worst key.
pub struct BootstrapNoise {
    /// From ModRaise and CoeffsToSlots, in `x`. Its real part has half of this as its variance.
    pub x: f64,
    /// From the haversine's products, in its result. That is at `x = 0`, where it is steepest.
    pub haversine: f64,
    /// From cleaning and unpacking, in the bit.
    pub bit: f64,
    distance: Series,
    slope: Series,
}

/// A bit's error before [`BootstrapNoise::bit`] is added, by its order in the noise of `x` and of
/// the haversine. Let `r²` be the sum of their squared magnitudes, each over its power.
pub(super) struct BitError {
    /// The largest error without that noise.
    pub constant: f64,
    /// The square root of the power of the first-order term, which is Gaussian.
    pub linear: f64,
    /// What remains is at most this times `r²`, while `r²` is at most [`TAIL`].
    pub quadratic: f64,
}

impl BootstrapNoise {
    pub(super) fn new(sources: &Sources) -> Self {
        let haversine = Haversine::new();
        let [in_y, in_z] = quartic_slopes(&haversine);
        let mut level = PARITY_LEVEL - 3;
        let mut power = in_y.powi(2) * sources.product(level + 2, 1.0)
            + in_z.powi(2) * sources.product(level + 1, 1.0)
            + sources.rounding(level + 1)
            + sources.product(level, 1.0);
        for doubling in 1..=DOUBLINGS {
            // The slope of `factor · c²` is at most `2 · factor`, as `c` is a cosine.
            let factor: f64 = if doubling < DOUBLINGS { 2.0 } else { 1.0 };
            level -= 1;
            power = (2.0 * factor).powi(2) * power + sources.product(level, factor);
        }

        // In `b² · (3 − 2b)` the square's noise is tripled at 0, which is more than both factors
        // add at 1.
        let cleaning = 9.0 * sources.product(BIT_LEVEL + 1, 1.0) + sources.product(BIT_LEVEL, 1.0);
        let distance = Series::of_distance(&haversine);
        Self {
            x: sources.coeffs_to_slots(haversine.factor),
            haversine: power,
            bit: cleaning + UNPACKING_ROTATIONS * sources.automorphism(BIT_LEVEL),
            slope: distance.derivative(),
            distance,
        }
    }

    /// The most that the haversine, without noise, is from the bit for an error up to `error` in `x`.
    pub fn distance(&self, error: f64) -> f64 {
        self.distance.at(error)
    }

    /// For a coefficient whose error is at most `entering`.
    pub(super) fn bit_error(&self, entering: f64) -> BitError {
        let radius = TAIL.sqrt();
        let (distance, slope) = (self.distance(entering), self.slope.at(entering));
        // By Cauchy and Schwarz, the two noises move the haversine by `r` times this, at first order.
        let moved = (slope.powi(2) * self.x + self.haversine).sqrt();
        let in_x = radius * self.x.sqrt();
        let farthest = self.distance(entering + in_x) - slope * in_x + radius * moved;

        // Cleaning leaves `3d² − 2d³` of a distance `d`. All terms of that, as a polynomial in `r`,
        // are positive in magnitude, so the remainder over `r²` is largest at the end.
        let cleaned = |d: f64| d * d * (3.0 + 2.0 * d);
        let constant = cleaned(distance);
        let linear = 6.0 * distance * (1.0 + distance) * moved;
        let quadratic = (cleaned(farthest) - constant - linear * radius) / TAIL;
        BitError { constant, linear, quadratic }
    }
}
