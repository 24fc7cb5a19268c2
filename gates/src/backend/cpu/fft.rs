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

/// A block's twiddle factors: `w`, `w²` and `w³`.
pub(super) type Powers<S> = [Point<S>; 3];

/// A real and an imaginary part.
pub(in crate::backend) type Number = [f64; 2];

/// The roots of unity of a transform.
pub(in crate::backend) struct Twiddles {
    /// The powers of `ζ`, the root of order `4M`, whose M-th power is `i`.
    pub roots: Vec<Number>,
    /// `w`, `w²` and `w³` of each block. The whole is block 0, and `b` has quarters `4b + 1 + q`.
    pub blocks: Vec<[Number; 3]>,
    /// For each point of a spectrum, the `e` for which it is the polynomial's value at `ζ^e`.
    pub frequencies: Vec<usize>,
}

pub(super) const fn quarter(block: usize, index: usize) -> usize {
    4 * block + 1 + index
}

impl Twiddles {
    pub fn new(points: usize) -> Self {
        let roots: Vec<Number> = (0..4 * points).map(|exponent| root(exponent, points)).collect();
        // Each block is modulo `X^m − ζ^e`, and this lists the `e`.
        let mut moduli = vec![points];
        let mut blocks = Vec::new();
        for block in 0..(points - 1) / 3 {
            let w = moduli[block] / 4;
            blocks.push([1, 2, 3].map(|power| roots[power * w]));
            moduli.extend([0, 2, 1, 3].map(|turns| w + turns * points));
        }
        Self { frequencies: moduli.split_off(blocks.len()), roots, blocks }
    }

    /// `M`, the complex points of a polynomial.
    pub fn points(&self) -> usize {
        self.frequencies.len()
    }

    #[inline(always)]
    pub(super) fn of<S: Simd>(&self, simd: S, block: usize) -> Powers<S> {
        let [w1, w2, w3] = self.blocks[block];
        [splat(simd, w1), splat(simd, w2), splat(simd, w3)]
    }
}

/// `i^(exponent / points)`. The `libm` crate gives the same bits on every platform.
fn root(exponent: usize, points: usize) -> Number {
    // The angle is taken from the nearest axis, where it rounds least.
    let turns = (exponent + points / 2) / points;
    let (sin, cos) = libm::sincos(FRAC_PI_2 * (exponent as f64 / points as f64 - turns as f64));
    [[cos, sin], [-sin, cos], [-cos, -sin], [sin, -cos]][turns % 4]
}

/// One point of each quarter, from the four points of the block that they are made of.
#[inline(always)]
pub(super) fn split<S: Simd>(
    simd: S,
    [a, b, c, d]: [Point<S>; 4],
    [w1, w2, w3]: &Powers<S>,
) -> [Point<S>; 4] {
    let wb = multiply(simd, *w1, b);
    let even = multiply_add(simd, *w2, c, a);
    let odd = multiply_add(simd, *w3, d, wb);
    // `a − w²c` and `wb − w³d`, without a second product.
    let (even_turned, odd_turned) = (twice_less(simd, a, even), twice_less(simd, wb, odd));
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

#[inline(always)]
pub(super) fn splat<S: Simd>(simd: S, [re, im]: Number) -> Point<S> {
    Complex { re: simd.splat_f64s(re), im: simd.splat_f64s(im) }
}

/// The real parts of a point's lanes, and the imaginary ones.
#[inline(always)]
pub(super) fn lanes<S: Simd>(point: &mut Point<S>) -> [&mut [f64]; 2] {
    [&mut point.re, &mut point.im].map(|part| bytemuck::cast_slice_mut(std::slice::from_mut(part)))
}

/// The number in one lane of a point.
#[inline(always)]
pub(super) fn lane<S: Simd>(point: &Point<S>, lane: usize) -> Number {
    let re: &[f64] = bytemuck::cast_slice(std::slice::from_ref(&point.re));
    let im: &[f64] = bytemuck::cast_slice(std::slice::from_ref(&point.im));
    [re[lane], im[lane]]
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

/// `2x − y`
#[inline(always)]
fn twice_less<S: Simd>(simd: S, x: Point<S>, y: Point<S>) -> Point<S> {
    let two = simd.splat_f64s(2.0);
    Complex {
        re: simd.mul_add_f64s(two, x.re, simd.neg_f64s(y.re)),
        im: simd.mul_add_f64s(two, x.im, simd.neg_f64s(y.im)),
    }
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
