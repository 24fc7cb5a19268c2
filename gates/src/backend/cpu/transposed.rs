//! Multiplies *transposed* accumulators, whose lanes carry the polynomials of one ciphertext.
//!
//! A rotation then needs no others to fill its vectors, so a narrow layer takes only the time of
//! the packs that it has, and can be shared among threads. Each polynomial meets the same operations
//! in the same order as in a lane of its own ciphertext, and so has the same bytes.

use bytemuck::{Zeroable, cast_slice, pod_read_unaligned};
use pulp::{Simd, WithSimd};

use super::accumulator::{Accumulator, four};
use super::fft::{self, Complex, Point, Twiddles};
use super::monomials::Monomials;
use super::pages::prefetch;
use super::spectrum::Matrix;

/// The polynomials of an accumulator that can be transposed. They fill whole vectors of any width.
pub(super) const POLYNOMIALS: usize = 8;

/// The points in a segment of each.
pub(super) const LENGTH: usize = 16;

/// Polynomial `p` is in lane `p % lanes` of row `p / lanes`.
pub(super) type Transposed<S, const ROWS: usize> = Accumulator<S, LENGTH, ROWS>;

/// [`super::accumulator::Pass::Multiply`] for a few transposed accumulators. They take turns at each
/// segment, so that its part of the key comes into the L1 cache once.
pub(super) struct Multiply<'a, S: Simd, const ROWS: usize> {
    pub simd: S,
    pub twiddles: &'a Twiddles,
    pub key: &'a [f64],
    pub accumulators: &'a mut [Transposed<S, ROWS>],
    /// Each accumulator's monomial, in all lanes.
    pub monomials: &'a [Monomials<S, LENGTH>],
}

impl<S: Simd, const ROWS: usize> WithSimd for Multiply<'_, S, ROWS> {
    type Output = ();

    #[inline(always)]
    fn with_simd<Same: Simd>(self, _: Same) {
        let Self { simd, twiddles, key, accumulators, monomials } = self;
        let segments: &[[Matrix<POLYNOMIALS>; LENGTH]] = cast_slice(key);
        let turns = accumulators.len();
        for (segment, matrices) in segments.iter().enumerate() {
            for (turn, (accumulator, monomials)) in
                accumulators.iter_mut().zip(monomials).enumerate()
            {
                let rows = accumulator.split_segment(simd, twiddles, segment);
                for first in (0..LENGTH).step_by(4 / ROWS) {
                    // Each accumulator fetches its share of the next segment's key.
                    for matrix in &matrices[first..][..4 / ROWS] {
                        for row in (turn..POLYNOMIALS).step_by(turns) {
                            prefetch(&matrix[row], size_of_val(matrices), size_of_val(&matrix[0]));
                        }
                    }
                    let products = products(simd, rows, matrices, first);
                    four!(|q| {
                        let at = first + q / ROWS;
                        let factor = monomials.less_one(simd, segment, at);
                        let digits = &mut rows[q % ROWS][at];
                        *digits = fft::multiply_add(simd, factor, products[q], *digits);
                    });
                }
                accumulator.join_segment(simd, twiddles, segment);
            }
        }
    }
}

/// Four vectors of the digits' product with the key, frequency by frequency from `first` on. Each
/// is a long chain of dependent operations, and four keep the processor busy.
#[inline(always)]
fn products<S: Simd, const ROWS: usize>(
    simd: S,
    digits: &[[Point<S>; LENGTH]; ROWS],
    matrices: &[Matrix<POLYNOMIALS>; LENGTH],
    first: usize,
) -> [Point<S>; 4] {
    let mut sums = [Point::<S>::zeroed(); 4];
    for polynomial in 0..POLYNOMIALS {
        sums = four!(|q| {
            let at = first + q / ROWS;
            let digit = &digits[polynomial / S::F64_LANES][at];
            let digit = fft::splat(simd, fft::lane::<S>(digit, polynomial % S::F64_LANES));
            let [re, im] = &matrices[at][polynomial];
            let column = q % ROWS * S::F64_LANES;
            let entries = Complex { re: load::<S>(&re[column..]), im: load::<S>(&im[column..]) };
            fft::multiply_add(simd, entries, digit, sums[q])
        });
    }
    sums
}

#[inline(always)]
fn load<S: Simd>(numbers: &[f64]) -> S::f64s {
    pod_read_unaligned(cast_slice(&numbers[..S::F64_LANES]))
}
