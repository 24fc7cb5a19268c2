//! Exact arithmetic modulo a prime `p < 2^49`, on integers held in `f64`.
//!
//! A value is *centred* when it is within `p / 2`, give or take 1. Limbs are always stored so.

use crate::{Lanes, Line, Vectors};

/// Every prime is below 2 to this power.
pub const PRIME_BITS: f64 = 49.0;
/// The most products of centred values that a [`Sum`] holds exactly.
pub const MAX_TERMS: usize = 16;

/// Adding this to a value within 2^51 rounds it to an integer.
const ROUNDER: f64 = (3u64 << 51) as f64;
/// Adding this to a value within 2^100 rounds it to a multiple of 2^49.
const SPLITTER: f64 = ROUNDER * (1u64 << 49) as f64;

/// The integer nearest to `a · b`, which must be within 2^51.
#[inline(always)]
pub(crate) fn rounded_product<S: Vectors>(a: Lanes<S>, b: Lanes<S>) -> Lanes<S> {
    let rounder = a.constant(ROUNDER);
    a.mul_add(b, rounder) - rounder
}

/// A prime, in registers.
#[derive(Clone, Copy)]
pub struct Modulus<S: Vectors> {
    pub(crate) simd: S,
    negated: Lanes<S>,
    pub(crate) reciprocal: Lanes<S>,
}

impl<S: Vectors> Modulus<S> {
    #[inline(always)]
    pub(crate) fn new(simd: S, p: f64, reciprocal: f64) -> Self {
        Self { simd, negated: Lanes::splat(simd, -p), reciprocal: Lanes::splat(simd, reciprocal) }
    }

    /// Reads a line.
    #[inline(always)]
    pub fn load(self, line: &Line) -> Lanes<S> {
        Lanes::load(self.simd, line)
    }

    /// The same value in every lane.
    #[inline(always)]
    pub fn splat(self, value: f64) -> Lanes<S> {
        Lanes::splat(self.simd, value)
    }

    /// Centres a value within 2^53, and brings one within `2^51 · p` to within `p`.
    ///
    /// Below 2^52 the result is the one representative within `p / 2`: the quotient errs by less
    /// than `1 / 2p`, and no multiple of `1 / p` is nearer than that to a half.
    #[inline(always)]
    pub fn reduce(self, x: Lanes<S>) -> Lanes<S> {
        rounded_product(x, self.reciprocal).mul_add(self.negated, x)
    }

    /// For `a` within 2^52 and a centred `b`. The result is within `p / 2 + |a| / 16`.
    #[inline(always)]
    pub fn product(self, a: Lanes<S>, b: Lanes<S>) -> Lanes<S> {
        let rounded = a * b;
        self.reduce(rounded) + a.mul_sub(b, rounded)
    }

    /// The same with less latency, given `b · reciprocal`.
    #[inline(always)]
    pub(crate) fn product_with_ratio(self, a: Lanes<S>, b: Lanes<S>, ratio: Lanes<S>) -> Lanes<S> {
        let rounded = a * b;
        rounded_product(a, ratio).mul_add(self.negated, rounded) + a.mul_sub(b, rounded)
    }
}

/// A sum of products that is reduced only at the end: four operations a term, and eight to finish.
#[derive(Clone, Copy)]
pub struct Sum<S: Vectors> {
    /// `SPLITTER`, plus each product rounded to a multiple of 2^49.
    high: Lanes<S>,
    /// What those roundings left out.
    low: Lanes<S>,
}

impl<S: Vectors> Sum<S> {
    /// Starts from a value within `2p`, which does not count as a term.
    #[inline(always)]
    pub fn of(value: Lanes<S>) -> Self {
        Self { high: value.constant(SPLITTER), low: value }
    }

    /// Starts from zero.
    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        // Adding −0 changes nothing, not even a zero's sign, so the compiler leaves it out.
        Self::of(Lanes::splat(simd, -0.0))
    }

    /// Adds a term. Both factors must be centred.
    #[inline(always)]
    pub fn add_product(&mut self, a: Lanes<S>, b: Lanes<S>) {
        let high = a.mul_add(b, self.high);
        self.low = self.low + a.mul_add(b, self.high - high);
        self.high = high;
    }

    /// The sum's residue.
    #[inline(always)]
    pub fn centred(self, modulus: Modulus<S>) -> Lanes<S> {
        modulus.reduce(modulus.reduce(self.high - modulus.splat(SPLITTER)) + self.low)
    }
}
