//! Holds an accumulator in each lane, and does the two passes that make a step of a blind rotation.
//!
//! A step is `d ← round(d + (X^a − 1) · (key ⊡ d))`. The monomial is applied to the spectrum, so an
//! accumulator stays in floating point from the first step to the last, and is worked on in place.
//!
//! A polynomial is a matrix whose sixteen rows are its *segments*. The FFT's two outer levels run
//! down the columns: the inverse, then the rounding, then the forward transform. The inner levels
//! run along a segment: forward, the product, and the inverse. Each piece of work fits the L1 cache.

use bytemuck::Zeroable;
use pulp::{Simd, WithSimd};
use veilhash_keys::evaluation::ROTATION_BASE_LOG;

use super::fft::{self, Complex, Point, Twiddles, quarter};
use super::monomials::Monomials;
use super::pages::prefetch;
use super::spectrum::Matrix;

/// An array of an expression for `q` from 0 to 3. Unlike a closure or a loop, it is always unrolled.
#[rustfmt::skip]
macro_rules! four {
    (|$q:ident| $each:expr) => {
        [{ let $q = 0; $each }, { let $q = 1; $each }, { let $q = 2; $each }, { let $q = 3; $each }]
    };
}
pub(super) use four;

/// How many bytes ahead of the product the key is fetched.
const KEY_LOOKAHEAD: usize = 4096;

/// The columns that the outer levels take at a time.
const STRIP: usize = 8;

/// The same segment of every polynomial.
#[derive(Zeroable)]
#[zeroable(bound = "")]
struct Segment<S: Simd, const LENGTH: usize, const ROWS: usize> {
    rows: [[Point<S>; LENGTH]; ROWS],
    /// Makes a strip's sixteen runs fall into different sets of the cache.
    _padding: [Point<S>; STRIP],
}

/// `ROWS` polynomials of `16 · LENGTH` points. `pulp`'s vectors are not aligned by themselves, and
/// one that straddles two cache lines takes twice as long.
#[derive(Zeroable)]
#[zeroable(bound = "")]
#[repr(C, align(64))]
pub(super) struct Accumulator<S: Simd, const LENGTH: usize, const ROWS: usize>(
    [Segment<S, LENGTH, ROWS>; 16],
);

/// Fetches what a later pass will read, a little at each butterfly.
pub(super) trait Lookahead {
    fn fetch(&mut self);
}

/// Fetches nothing.
impl Lookahead for () {
    #[inline(always)]
    fn fetch(&mut self) {}
}

/// One sweep over an accumulator, which changes what it holds.
pub(super) enum Pass<'a, S: Simd, const LENGTH: usize> {
    /// From coefficients to their digits.
    Start,
    /// From digits `d` to `d + (X^a − 1) · (key ⊡ d)`, or without monomials to `key ⊡ d`.
    Multiply(&'a [f64], Option<&'a Monomials<S, LENGTH>>),
    /// From a product to its digits.
    Round,
    /// From a product to its coefficients.
    Finish,
}

/// A pass, in the form that `pulp` vectorises. The registers hold `COLUMNS` of a product's sums.
pub(super) struct Kernel<'a, S: Simd, const LENGTH: usize, const ROWS: usize, const COLUMNS: usize>
{
    pub simd: S,
    pub twiddles: &'a Twiddles,
    pub accumulator: &'a mut Accumulator<S, LENGTH, ROWS>,
    pub pass: Pass<'a, S, LENGTH>,
}

impl<S: Simd, const LENGTH: usize, const ROWS: usize, const COLUMNS: usize> WithSimd
    for Kernel<'_, S, LENGTH, ROWS, COLUMNS>
{
    type Output = ();

    #[inline(always)]
    fn with_simd<Same: Simd>(self, _: Same) {
        let Self { simd, twiddles, accumulator, pass } = self;
        match pass {
            Pass::Start => accumulator.outer::<false, true>(simd, twiddles, &mut ()),
            Pass::Multiply(key, monomials) => {
                accumulator.inner::<COLUMNS>(simd, twiddles, key, monomials);
            }
            Pass::Round => accumulator.round(simd, twiddles, &mut ()),
            Pass::Finish => accumulator.outer::<true, false>(simd, twiddles, &mut ()),
        }
    }
}

impl<S: Simd, const LENGTH: usize, const ROWS: usize> Accumulator<S, LENGTH, ROWS> {
    /// The inverse FFT multiplies by `M`, so coefficients are in units of `1/M`.
    const GAIN: f64 = (16 * LENGTH) as f64;

    /// Sets a lane's coefficients, one polynomial after another.
    #[inline(always)]
    pub fn write(&mut self, lane: usize, words: &[u32]) {
        let value = |word: u32| f64::from(word.cast_signed()) * (Self::GAIN / (1u64 << 32) as f64);
        for (index, Segment { rows, .. }) in self.0.iter_mut().enumerate() {
            for (points, [low, high]) in rows.iter_mut().zip(Self::halves(words)) {
                for ((point, &low), &high) in points.iter_mut().zip(&low[index]).zip(&high[index]) {
                    let [re, im] = fft::lanes::<S>(point);
                    (re[lane], im[lane]) = (value(low), value(high));
                }
            }
        }
    }

    /// Adds a lane's coefficients to `words`, as far as those go, after [`Pass::Finish`].
    #[inline(always)]
    pub fn add_to(&mut self, lane: usize, words: &mut [u32]) {
        let polynomials: &mut [[[[u32; LENGTH]; 16]; 2]] =
            words.as_chunks_mut().0.as_chunks_mut().0.as_chunks_mut().0;
        for (index, Segment { rows, .. }) in self.0.iter_mut().enumerate() {
            for (points, [low, high]) in rows.iter_mut().zip(&mut *polynomials) {
                for ((point, low), high) in
                    points.iter_mut().zip(&mut low[index]).zip(&mut high[index])
                {
                    let [re, im] = fft::lanes::<S>(point);
                    *low = low.wrapping_add(re[lane].to_bits() as u32);
                    *high = high.wrapping_add(im[lane].to_bits() as u32);
                }
            }
        }
    }

    fn halves(words: &[u32]) -> &[[[[u32; LENGTH]; 16]; 2]] {
        words.as_chunks().0.as_chunks().0.as_chunks().0
    }

    /// Does [`Pass::Round`].
    #[inline(always)]
    pub fn round(&mut self, simd: S, twiddles: &Twiddles, ahead: &mut impl Lookahead) {
        self.outer::<true, true>(simd, twiddles, ahead);
    }

    /// The outer levels: with `JOIN`, back to coefficients; with `SPLIT`, on to their digits'
    /// spectra, and otherwise to words.
    #[inline(always)]
    fn outer<const JOIN: bool, const SPLIT: bool>(
        &mut self,
        simd: S,
        twiddles: &Twiddles,
        ahead: &mut impl Lookahead,
    ) {
        for row in 0..ROWS {
            for strip in 0..LENGTH / STRIP {
                let columns = || strip * STRIP..(strip + 1) * STRIP;
                if JOIN {
                    for block in 0..4 {
                        let w = twiddles.of(simd, quarter(0, block));
                        for at in columns() {
                            let points = four!(|q| self.0[4 * block + q].rows[row][at]);
                            ahead.fetch();
                            let points = fft::join(simd, points, &w);
                            four!(|q| self.0[4 * block + q].rows[row][at] = points[q]);
                        }
                    }
                }
                let w = twiddles.of(simd, 0);
                for run in 0..4 {
                    for at in columns() {
                        let points = four!(|q| self.0[4 * q + run].rows[row][at]);
                        ahead.fetch();
                        let points = if JOIN { fft::join(simd, points, &w) } else { points };
                        ahead.fetch();
                        let points = match SPLIT {
                            true => fft::split(simd, four!(|q| Self::digits(simd, points[q])), &w),
                            false => four!(|q| Self::fractions(simd, points[q], 32)),
                        };
                        four!(|q| self.0[4 * q + run].rows[row][at] = points[q]);
                    }
                }
                if SPLIT {
                    for block in 0..4 {
                        let w = twiddles.of(simd, quarter(0, block));
                        for at in columns() {
                            let points = four!(|q| self.0[4 * block + q].rows[row][at]);
                            ahead.fetch();
                            let points = fft::split(simd, points, &w);
                            four!(|q| self.0[4 * block + q].rows[row][at] = points[q]);
                        }
                    }
                }
            }
        }
    }

    /// The inner levels, around the product with one step of a key.
    #[inline(always)]
    fn inner<const COLUMNS: usize>(
        &mut self,
        simd: S,
        twiddles: &Twiddles,
        key: &[f64],
        monomials: Option<&Monomials<S, LENGTH>>,
    ) {
        let segments: &[[Matrix<ROWS>; LENGTH]] = bytemuck::cast_slice(key);
        for (index, matrices) in segments.iter().enumerate() {
            let rows = self.split_segment(simd, twiddles, index, &mut ());
            for (at, matrix) in matrices.iter().enumerate() {
                let products = Self::product::<COLUMNS>(simd, rows, at, matrix);
                if let Some(monomials) = monomials {
                    let factor = monomials.less_one(simd, index, at);
                    for (row, product) in rows.iter_mut().zip(products) {
                        row[at] = fft::multiply_add(simd, factor, product, row[at]);
                    }
                } else {
                    rows.iter_mut().zip(products).for_each(|(row, product)| row[at] = product);
                }
            }
            self.join_segment(simd, twiddles, index, &mut ());
        }
    }

    /// The inner levels of the forward transform, on one segment. Returns its spectra.
    #[inline(always)]
    pub fn split_segment(
        &mut self,
        simd: S,
        twiddles: &Twiddles,
        index: usize,
        ahead: &mut impl Lookahead,
    ) -> &mut [[Point<S>; LENGTH]; ROWS] {
        let rows = &mut self.0[index].rows;
        let (block, sixteens) = Self::first_blocks(index);
        if LENGTH == 64 {
            Self::level::<64, false>(simd, twiddles, block, rows, ahead);
        }
        Self::level::<16, false>(simd, twiddles, sixteens, rows, ahead);
        Self::level::<4, false>(simd, twiddles, quarter(sixteens, 0), rows, ahead);
        rows
    }

    /// The inner levels of the inverse transform, on one segment.
    #[inline(always)]
    pub fn join_segment(
        &mut self,
        simd: S,
        twiddles: &Twiddles,
        index: usize,
        ahead: &mut impl Lookahead,
    ) {
        let rows = &mut self.0[index].rows;
        let (block, sixteens) = Self::first_blocks(index);
        Self::level::<4, true>(simd, twiddles, quarter(sixteens, 0), rows, ahead);
        Self::level::<16, true>(simd, twiddles, sixteens, rows, ahead);
        if LENGTH == 64 {
            Self::level::<64, true>(simd, twiddles, block, rows, ahead);
        }
    }

    /// The transform's number for a segment's block, and for its first block of sixteen points.
    #[inline(always)]
    fn first_blocks(segment: usize) -> (usize, usize) {
        let block = quarter(quarter(0, 0), segment);
        (block, if LENGTH == 64 { quarter(block, 0) } else { block })
    }

    /// Splits or joins every block of `BLOCK` points.
    #[inline(always)]
    fn level<const BLOCK: usize, const JOIN: bool>(
        simd: S,
        twiddles: &Twiddles,
        first_block: usize,
        rows: &mut [[Point<S>; LENGTH]; ROWS],
        ahead: &mut impl Lookahead,
    ) {
        for block in 0..LENGTH / BLOCK {
            let w = twiddles.of(simd, first_block + block);
            for row in &mut *rows {
                for at in block * BLOCK..block * BLOCK + BLOCK / 4 {
                    let points = four!(|q| row[at + q * BLOCK / 4]);
                    ahead.fetch();
                    let points = match JOIN {
                        true => fft::join(simd, points, &w),
                        false => fft::split(simd, points, &w),
                    };
                    four!(|q| row[at + q * BLOCK / 4] = points[q]);
                }
            }
        }
    }

    /// At one frequency, the row of digits times the key's matrix.
    #[inline(always)]
    fn product<const COLUMNS: usize>(
        simd: S,
        digits: &[[Point<S>; LENGTH]; ROWS],
        at: usize,
        matrix: &Matrix<ROWS>,
    ) -> [Point<S>; ROWS] {
        let mut products = [Point::<S>::zeroed(); ROWS];
        for (part, sums) in products.as_chunks_mut::<COLUMNS>().0.iter_mut().enumerate() {
            for row in 0..ROWS {
                if part == 0 {
                    prefetch(&matrix[row], KEY_LOOKAHEAD, size_of_val(&matrix[row]));
                }
                let [re, im] = &matrix[row];
                for (index, sum) in sums.iter_mut().enumerate() {
                    let column = part * COLUMNS + index;
                    let entry = fft::splat(simd, [re[column], im[column]]);
                    *sum = fft::multiply_add(simd, entry, digits[row][at], *sum);
                }
            }
        }
        products
    }

    /// Coefficients modulo 1, rounded to digits, in `[−1/2, 1/2]`.
    #[inline(always)]
    fn digits(simd: S, point: Point<S>) -> Point<S> {
        let Complex { re, im } = Self::fractions(simd, point, ROTATION_BASE_LOG.0);
        let scale = simd.splat_f64s(Self::GAIN.recip());
        let offset = simd.splat_f64s(-rounder(ROTATION_BASE_LOG.0));
        Complex {
            re: simd.mul_add_f64s(re, scale, offset),
            im: simd.mul_add_f64s(im, scale, offset),
        }
    }

    /// Coefficients modulo 1, each plus a [`rounder`], which leaves `bits` of it in the low bits.
    /// A product is a sum of at most 2¹² terms below 2²³, far below the 2⁵¹ where this would fail.
    #[inline(always)]
    fn fractions(simd: S, Complex { re, im }: Point<S>, bits: usize) -> Point<S> {
        let up = simd.splat_f64s(Self::GAIN * rounder(0));
        let down = simd.splat_f64s(Self::GAIN * (rounder(0) + rounder(bits)));
        Complex {
            re: simd.sub_f64s(re, simd.sub_f64s(simd.add_f64s(re, up), down)),
            im: simd.sub_f64s(im, simd.sub_f64s(simd.add_f64s(im, up), down)),
        }
    }
}

/// The number which, added to a small one, rounds it to a multiple of `2^−bits`.
const fn rounder(bits: usize) -> f64 {
    1.5 * (1u64 << (52 - bits)) as f64
}
