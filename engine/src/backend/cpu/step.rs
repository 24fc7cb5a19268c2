//! One step of a blind rotation: `target += key ⊡ (X^a · source − target)`.
//!
//! A spectrum is a matrix of sixteen *sixteenths*. The FFT's two outer levels run down its columns,
//! a strip at a time, fused with the integer work. The inner levels and the product run along a
//! sixteenth, for all polynomials at once. Either way, the work at hand fits the first cache.

use bytemuck::Zeroable;
use pulp::{Simd, WithSimd};

use super::fft::{self, Point, Twiddles, quarter};
use super::lanes::{self, Monomials, Pairs};
use super::pages::prefetch;
use super::spectrum::KeyPoint;

/// An expression for each quarter. Unlike a closure or a loop, it is sure to be spelled out inline.
#[rustfmt::skip]
macro_rules! four {
    (|$q:ident| $each:expr) => {
        [{ let $q = 0; $each }, { let $q = 1; $each }, { let $q = 2; $each }, { let $q = 3; $each }]
    };
}

/// How many bytes ahead of the product the key is fetched.
const KEY_LOOKAHEAD: usize = 4096;

/// The columns in a strip.
const STRIP: usize = 8;

/// A polynomial in each lane, as sixteen runs of `LENGTH` points. `pulp`'s vectors are not
/// aligned by themselves, and one that straddles two cache lines takes twice as long.
#[derive(Clone, Copy, Zeroable)]
#[zeroable(bound = "")]
#[repr(C, align(64))]
pub(super) struct Polynomial<S: Simd, const LENGTH: usize>(pub [[Pairs<S>; LENGTH]; 16]);

/// The same sixteenth of every polynomial's spectrum.
#[derive(Zeroable)]
#[zeroable(bound = "")]
struct Sixteenth<S: Simd, const LENGTH: usize, const ROWS: usize> {
    rows: [[Point<S>; LENGTH]; ROWS],
    /// Makes a strip's sixteen runs fall into different sets of the cache.
    _padding: [Point<S>; STRIP],
}

/// Scratch memory for accumulators of `ROWS` polynomials of `16 · LENGTH` points. The product works
/// out `COLUMNS` polynomials at a time, as many as the registers hold.
#[derive(Zeroable)]
#[zeroable(bound = "")]
#[repr(C, align(64))]
pub(super) struct Scratch<S: Simd, const LENGTH: usize, const ROWS: usize, const COLUMNS: usize> {
    unrolled: [[[Pairs<S>; LENGTH]; 16]; 2],
    strip: [[Point<S>; STRIP]; 16],
    spectra: [Sixteenth<S, LENGTH, ROWS>; 16],
    products: [[Point<S>; LENGTH]; ROWS],
}

impl<S: Simd, const LENGTH: usize, const ROWS: usize, const COLUMNS: usize>
    Scratch<S, LENGTH, ROWS, COLUMNS>
{
    /// Takes in the digits of `X^a · source − target`.
    #[inline(always)]
    fn decompose(
        &mut self,
        simd: S,
        twiddles: &Twiddles,
        exponents: &[usize],
        source: &[Polynomial<S, LENGTH>; ROWS],
        target: &[Polynomial<S, LENGTH>; ROWS],
    ) {
        let points = 16 * LENGTH;
        let monomials = Monomials::new(simd, exponents, points);
        for (row, (source, target)) in source.iter().zip(target).enumerate() {
            let unrolled = self.unrolled.as_flattened_mut().as_flattened_mut();
            monomials.unroll(simd, source.0.as_flattened(), unrolled);
            for strip in 0..LENGTH / STRIP {
                let w = twiddles.of(simd, 0);
                for run in 0..4 {
                    let rotated = monomials.windows(
                        unrolled,
                        run * LENGTH + strip * STRIP,
                        12 * LENGTH + STRIP,
                    );
                    for offset in 0..STRIP {
                        let digits = four!(|q| {
                            let rotated = rotated.point(simd, 4 * q * LENGTH + offset);
                            lanes::digits(
                                simd,
                                lanes::subtract(
                                    simd,
                                    rotated,
                                    target.0[4 * q + run][strip * STRIP + offset],
                                ),
                            )
                        });
                        let points = fft::split(simd, digits, &w);
                        four!(|q| self.strip[4 * q + run][offset] = points[q]);
                    }
                }
                for block in 0..4 {
                    let w = twiddles.of(simd, quarter(0, block));
                    for offset in 0..STRIP {
                        let points =
                            fft::split(simd, four!(|q| self.strip[4 * block + q][offset]), &w);
                        four!(|q| self.spectra[4 * block + q].rows[row][strip * STRIP + offset] =
                            points[q]);
                    }
                }
            }
        }
    }

    /// Multiplies the digits by the key.
    #[inline(always)]
    fn multiply(&mut self, simd: S, twiddles: &Twiddles, key: &[KeyPoint]) {
        let matrices: &[[[[KeyPoint; ROWS]; ROWS]; LENGTH]] =
            key.as_chunks().0.as_chunks().0.as_chunks().0;
        for (index, (Sixteenth { rows, .. }, matrices)) in
            self.spectra.iter_mut().zip(matrices).enumerate()
        {
            let block = quarter(quarter(0, 0), index);
            let sixteens = if LENGTH == 64 { quarter(block, 0) } else { block };
            if LENGTH == 64 {
                Self::level::<64, false>(simd, twiddles, block, None, rows);
            }
            Self::level::<16, false>(simd, twiddles, sixteens, None, rows);
            Self::level::<4, false>(simd, twiddles, quarter(sixteens, 0), None, rows);
            for first in 0..ROWS / COLUMNS {
                Self::product(simd, rows, matrices, first * COLUMNS, &mut self.products);
            }
            Self::level::<4, true>(
                simd,
                twiddles,
                quarter(sixteens, 0),
                Some(&self.products),
                rows,
            );
            Self::level::<16, true>(simd, twiddles, sixteens, None, rows);
            if LENGTH == 64 {
                Self::level::<64, true>(simd, twiddles, block, None, rows);
            }
        }
    }

    /// Adds the product to `target`.
    #[inline(always)]
    fn accumulate(
        &mut self,
        simd: S,
        twiddles: &Twiddles,
        target: &mut [Polynomial<S, LENGTH>; ROWS],
    ) {
        for (row, target) in target.iter_mut().enumerate() {
            for strip in 0..LENGTH / STRIP {
                for block in 0..4 {
                    let w = twiddles.of(simd, quarter(0, block));
                    for offset in 0..STRIP {
                        let points = four!(
                            |q| self.spectra[4 * block + q].rows[row][strip * STRIP + offset]
                        );
                        let points = fft::join(simd, points, &w);
                        four!(|q| self.strip[4 * block + q][offset] = points[q]);
                    }
                }
                let w = twiddles.of(simd, 0);
                for run in 0..4 {
                    for offset in 0..STRIP {
                        let points =
                            fft::join(simd, four!(|q| self.strip[4 * q + run][offset]), &w);
                        four!(|q| {
                            let pairs = &mut target.0[4 * q + run][strip * STRIP + offset];
                            *pairs = lanes::add(simd, *pairs, lanes::fractions(simd, points[q]));
                        });
                    }
                }
            }
        }
    }

    /// Splits or joins every block of `BLOCK` points, in place unless a source is given.
    #[inline(always)]
    fn level<const BLOCK: usize, const JOIN: bool>(
        simd: S,
        twiddles: &Twiddles,
        first_block: usize,
        source: Option<&[[Point<S>; LENGTH]; ROWS]>,
        rows: &mut [[Point<S>; LENGTH]; ROWS],
    ) {
        for block in 0..LENGTH / BLOCK {
            let w = twiddles.of(simd, first_block + block);
            for row in 0..ROWS {
                for offset in 0..BLOCK / 4 {
                    let at = block * BLOCK + offset;
                    let points = four!(|q| source.unwrap_or(rows)[row][at + q * BLOCK / 4]);
                    let points = if JOIN {
                        fft::join(simd, points, &w)
                    } else {
                        fft::split(simd, points, &w)
                    };
                    four!(|q| rows[row][at + q * BLOCK / 4] = points[q]);
                }
            }
        }
    }

    /// At each frequency, the row of digits times `COLUMNS` columns of the key's matrix.
    #[inline(always)]
    fn product(
        simd: S,
        digits: &[[Point<S>; LENGTH]; ROWS],
        matrices: &[[[KeyPoint; ROWS]; ROWS]; LENGTH],
        first: usize,
        products: &mut [[Point<S>; LENGTH]; ROWS],
    ) {
        for (at, matrix) in matrices.iter().enumerate() {
            let mut sums = [Point::<S>::zeroed(); COLUMNS];
            for row in 0..ROWS {
                if first == 0 {
                    prefetch(&matrix[row], KEY_LOOKAHEAD, size_of::<[KeyPoint; ROWS]>());
                }
                for (column, sum) in sums.iter_mut().enumerate() {
                    let [re, im] = matrix[row][first + column];
                    *sum = fft::multiply_add(simd, fft::splat(simd, re, im), digits[row][at], *sum);
                }
            }
            for (column, &sum) in sums.iter().enumerate() {
                products[first + column][at] = sum;
            }
        }
    }
}

/// One step, as a kernel.
pub(super) struct Step<'a, S: Simd, const LENGTH: usize, const ROWS: usize, const COLUMNS: usize> {
    pub simd: S,
    pub twiddles: &'a Twiddles,
    pub scratch: &'a mut Scratch<S, LENGTH, ROWS, COLUMNS>,
    pub key: &'a [KeyPoint],
    /// Each lane's `a`.
    pub exponents: &'a [usize],
    /// The target itself, unless given.
    pub source: Option<&'a [Polynomial<S, LENGTH>; ROWS]>,
    pub target: &'a mut [Polynomial<S, LENGTH>; ROWS],
}

impl<S: Simd, const LENGTH: usize, const ROWS: usize, const COLUMNS: usize> WithSimd
    for Step<'_, S, LENGTH, ROWS, COLUMNS>
{
    type Output = ();

    #[inline(always)]
    fn with_simd<Same: Simd>(self, _: Same) {
        let Self { simd, twiddles, scratch, key, exponents, source, target } = self;
        scratch.decompose(simd, twiddles, exponents, source.unwrap_or(target), target);
        scratch.multiply(simd, twiddles, key);
        scratch.accumulate(simd, twiddles, target);
    }
}
