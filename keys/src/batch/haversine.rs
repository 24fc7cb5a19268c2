//! The polynomial that takes `x = integer + bit / 2` to the bit: `(1 − cos 2πx) / 2`.
//!
//! A raised phase, over q0, adds a body and 32 mask coefficients, each at most 1/2. So `|x|` never
//! exceeds 16.5, and the range adds nothing to the probability of failure.

use std::f64::consts::TAU;

use libm::{cos, pow};

/// How often the angle is doubled after the quartic.
pub const DOUBLINGS: u32 = 5;

/// The `x` at which a quartic in `x²` meets `cos(2πx / 32)`. At 0 and 16 that is ±1, where the
/// doublings multiply an error by 512. Elsewhere an error only shifts `x`, by at most 0.0007.
const NODES: [f64; 5] = [0.0, 7.45, 12.9, 15.65, 16.0];

/// The quartic as `(y² + a)² + b · y + c`, for `y = t² + shift` and `t = factor · x`.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the formula names them")]
pub struct Haversine {
    pub factor: f64,
    pub shift: f64,
    pub a: f64,
    pub b: f64,
    pub c: f64,
}

impl Haversine {
    /// Computes the constants, to the same bits on every platform.
    #[expect(clippy::new_without_default, reason = "there is only one")]
    pub fn new() -> Self {
        let k = interpolate(|x| cos(TAU * x / f64::from(1 << DOUBLINGS)));
        // Scaling `x` makes the quartic monic, and shifting `t²` takes out its cubic term.
        let factor = pow(k[4], 1.0 / 8.0);
        let [k0, k1, k2, k3] = [0, 1, 2, 3].map(|j| k[j] / pow(factor, 2.0 * j as f64));
        let shift = k3 / 4.0;
        let a = k2 / 2.0 - 3.0 * shift * shift;
        let at_zero = shift * shift + a;
        let b = k1 - 4.0 * shift * at_zero;
        Self { factor, shift, a, b, c: k0 - at_zero * at_zero - b * shift }
    }
}

/// The coefficients of the polynomial in `x²` that meets `function` at the nodes, by Newton's form.
fn interpolate(function: impl Fn(f64) -> f64) -> [f64; 5] {
    let squares = NODES.map(|x| x * x);
    let mut k = NODES.map(function);
    for order in 1..5 {
        (order..5).rev().for_each(|j| k[j] = (k[j] - k[j - 1]) / (squares[j] - squares[j - order]));
    }
    for node in (0..4).rev() {
        (node..4).for_each(|j| k[j] -= squares[node] * k[j + 1]);
    }
    k
}
