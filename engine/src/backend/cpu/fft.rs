//! The negacyclic FFT.
//!
//! Coefficients `j` and `j + M` of a polynomial of size `N = 2M` are one complex *point*, which
//! makes the ring `ℂ[X] / (X^M − i)`. A block modulo `X^m − w⁴` splits into four quarters, modulo
//! `X^(m/4) − ω` for `ω = w, −w, iw, −iw`, until single points remain. There is no twist and no
//! reordering. `M` is a power of four. Which operations fuse is part of the arithmetic's version.

use std::f64::consts::FRAC_PI_2;

use bytemuck::Zeroable;
use pulp::Simd;

/// A complex number in each lane.
#[derive(Clone, Copy, Zeroable)]
pub(super) struct Complex<V> {
    pub re: V,
    pub im: V,
}

pub(super) type Point<S> = Complex<<S as Simd>::f64s>;

/// `w`, `w²` and `w³`.
pub(super) type Powers<S> = [Point<S>; 3];

/// The twiddles of every block. The whole is block 0, and block `b` has quarters `4b + 1 + q`.
pub(super) struct Twiddles(Vec<[Complex<f64>; 3]>);

pub(super) const fn quarter(block: usize, index: usize) -> usize {
    4 * block + 1 + index
}

impl Twiddles {
    pub fn new(points: usize) -> Self {
        // Exponents of the root of unity of order 4M, of which `i` is the M-th power.
        let mut exponents = vec![points / 4];
        for block in 0..(points / 4 - 1) / 3 {
            let w = exponents[block];
            exponents.extend([0, 2, 1, 3].map(|turns| (w + turns * points) / 4));
        }
        Self(exponents.iter().map(|w| [1, 2, 3].map(|power| root(power * w, points))).collect())
    }

    /// `M`.
    pub fn points(&self) -> usize {
        3 * self.0.len() + 1
    }

    #[inline(always)]
    pub fn of<S: Simd>(&self, simd: S, block: usize) -> Powers<S> {
        let [w1, w2, w3] = self.0[block];
        [splat(simd, w1.re, w1.im), splat(simd, w2.re, w2.im), splat(simd, w3.re, w3.im)]
    }
}

/// `i^(exponent / points)`. The `libm` crate gives the same bits on every platform.
fn root(exponent: usize, points: usize) -> Complex<f64> {
    // The angle is taken from the nearest axis, where it rounds least.
    let turns = (exponent + points / 2) / points;
    let (sin, cos) = libm::sincos(FRAC_PI_2 * (exponent as f64 / points as f64 - turns as f64));
    let (re, im) = [(cos, sin), (-sin, cos), (-cos, -sin), (sin, -cos)][turns % 4];
    Complex { re, im }
}

/// One point of each quarter, from the four points of the block that they are made of.
///
/// The last two come out negated. Digits and keys both do, so their product does not.
#[inline(always)]
pub(super) fn split<S: Simd>(
    simd: S,
    [a, b, c, d]: [Point<S>; 4],
    [w1, w2, w3]: &Powers<S>,
) -> [Point<S>; 4] {
    let (wb, even) = (multiply(simd, *w1, b), multiply_add(simd, *w2, c, a));
    let odd = multiply_add(simd, *w3, d, wb);
    // `w²c − a` and `w³d − wb`, without a second product.
    let (even_turned, odd_turned) = (less_twice(simd, even, a), less_twice(simd, odd, wb));
    let (third, fourth) = add_and_subtract_turned(simd, even_turned, odd_turned);
    [add(simd, even, odd), subtract(simd, even, odd), third, fourth]
}

/// The block that has these points in its quarters, times four.
#[inline(always)]
pub(super) fn join<S: Simd>(
    simd: S,
    [p, q, r, s]: [Point<S>; 4],
    [w1, w2, w3]: &Powers<S>,
) -> [Point<S>; 4] {
    let (even, even_turned) = (add(simd, p, q), add(simd, r, s));
    let (d, b) = add_and_subtract_turned(simd, subtract(simd, p, q), subtract(simd, r, s));
    [
        add(simd, even, even_turned),
        multiply_conjugate(simd, *w1, b),
        multiply_conjugate(simd, *w2, subtract(simd, even, even_turned)),
        multiply_conjugate(simd, *w3, d),
    ]
}

/// Splits a block into its quarters in place, or with `JOIN` undoes that.
#[inline(always)]
pub(super) fn pass<S: Simd, const JOIN: bool>(simd: S, block: &mut [Point<S>], w: &Powers<S>) {
    let [a, b, c, d] = quarters(block);
    for at in 0..a.len() {
        let points = [a[at], b[at], c[at], d[at]];
        [a[at], b[at], c[at], d[at]] =
            if JOIN { join(simd, points, w) } else { split(simd, points, w) };
    }
}

#[inline(always)]
pub(super) fn quarters<T>(block: &mut [T]) -> [&mut [T]; 4] {
    let length = block.len() / 4;
    let (a, rest) = block.split_at_mut(length);
    let (b, rest) = rest.split_at_mut(length);
    let (c, rest) = rest.split_at_mut(length);
    [a, b, c, &mut rest[..length]]
}

#[inline(always)]
pub(super) fn splat<S: Simd>(simd: S, re: f64, im: f64) -> Point<S> {
    Complex { re: simd.splat_f64s(re), im: simd.splat_f64s(im) }
}

/// `w·x`
#[inline(always)]
pub(super) fn multiply<S: Simd>(simd: S, w: Point<S>, x: Point<S>) -> Point<S> {
    Complex {
        re: simd.negate_mul_add_f64s(x.im, w.im, simd.mul_f64s(w.re, x.re)),
        im: simd.mul_add_f64s(w.im, x.re, simd.mul_f64s(w.re, x.im)),
    }
}

/// `w·x + y`
#[inline(always)]
pub(super) fn multiply_add<S: Simd>(simd: S, w: Point<S>, x: Point<S>, y: Point<S>) -> Point<S> {
    Complex {
        re: simd.negate_mul_add_f64s(x.im, w.im, simd.mul_add_f64s(w.re, x.re, y.re)),
        im: simd.mul_add_f64s(w.im, x.re, simd.mul_add_f64s(w.re, x.im, y.im)),
    }
}

/// `w̄·x`
#[inline(always)]
fn multiply_conjugate<S: Simd>(simd: S, w: Point<S>, x: Point<S>) -> Point<S> {
    Complex {
        re: simd.mul_add_f64s(w.im, x.im, simd.mul_f64s(w.re, x.re)),
        im: simd.negate_mul_add_f64s(x.re, w.im, simd.mul_f64s(w.re, x.im)),
    }
}

/// `x − 2y`
#[inline(always)]
fn less_twice<S: Simd>(simd: S, x: Point<S>, y: Point<S>) -> Point<S> {
    let factor = simd.splat_f64s(-2.0);
    Complex { re: simd.mul_add_f64s(factor, y.re, x.re), im: simd.mul_add_f64s(factor, y.im, x.im) }
}

/// `x + iy` and `x − iy`
#[inline(always)]
fn add_and_subtract_turned<S: Simd>(simd: S, x: Point<S>, y: Point<S>) -> (Point<S>, Point<S>) {
    (
        Complex { re: simd.sub_f64s(x.re, y.im), im: simd.add_f64s(x.im, y.re) },
        Complex { re: simd.add_f64s(x.re, y.im), im: simd.sub_f64s(x.im, y.re) },
    )
}

#[inline(always)]
fn add<S: Simd>(simd: S, x: Point<S>, y: Point<S>) -> Point<S> {
    Complex { re: simd.add_f64s(x.re, y.re), im: simd.add_f64s(x.im, y.im) }
}

#[inline(always)]
fn subtract<S: Simd>(simd: S, x: Point<S>, y: Point<S>) -> Point<S> {
    Complex { re: simd.sub_f64s(x.re, y.re), im: simd.sub_f64s(x.im, y.im) }
}
