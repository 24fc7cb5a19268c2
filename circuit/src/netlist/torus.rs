//! Real numbers modulo 1.

use std::ops::{Add, Mul, Neg, Sub};

use serde::Serialize;

/// A point of the torus, in units of 2⁻³².
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Torus(pub u32);

impl Torus {
    /// The origin.
    pub const ZERO: Self = Self(0);
    /// The scale at which adding bits is XOR.
    pub const HALF: Self = Self::one_over(2);
    /// The scale of a clean bit, and the width of a table's step.
    pub const EIGHTH: Self = Self::one_over(8);

    /// `1 / denominator`, for a power of two.
    pub const fn one_over(denominator: u32) -> Self {
        assert!(denominator > 1 && denominator.is_power_of_two());
        Self(1 << (u32::BITS - denominator.ilog2()))
    }

    /// The representative in `[0, 1)`.
    pub fn to_f64(self) -> f64 {
        f64::from(self.0) / 2f64.powi(32)
    }

    /// The nearest multiple of `scale`, as a count of `scale`.
    pub fn round_to(self, scale: Self) -> u32 {
        self.0.wrapping_add(scale.0 / 2) / scale.0
    }
}

impl Add for Torus {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.wrapping_add(other.0))
    }
}

impl Sub for Torus {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.wrapping_sub(other.0))
    }
}

impl Neg for Torus {
    type Output = Self;

    fn neg(self) -> Self {
        Self(self.0.wrapping_neg())
    }
}

impl Mul<Torus> for i32 {
    type Output = Torus;

    fn mul(self, point: Torus) -> Torus {
        Torus(point.0.wrapping_mul(self.cast_unsigned()))
    }
}
