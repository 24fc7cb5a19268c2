//! Rotates *transposed* accumulators, whose lanes carry the polynomials of one ciphertext.
//!
//! A rotation then needs no others to fill its vectors, so a narrow layer takes only the time of
//! the packs that it has, and can be shared among threads. Each polynomial meets the same operations
//! in the same order as in a lane of its own ciphertext, and so has the same bytes.

use bytemuck::{Zeroable, cast_slice, pod_read_unaligned};
use pulp::{Simd, WithSimd};

use super::accumulator::{Accumulator, Lookahead, four};
use super::fft::{self, Complex, Point, Twiddles};
use super::monomials::Monomials;
use super::pages::prefetch;
use super::spectrum::Matrix;

/// The polynomials of an accumulator that can be transposed. They fill whole vectors of any width.
pub(super) const POLYNOMIALS: usize = 8;

/// The points in a segment of each.
pub(super) const LENGTH: usize = 16;

const CACHE_LINE: usize = 64;

/// Polynomial `p` is in lane `p % lanes` of row `p / lanes`.
pub(super) type Transposed<S, const ROWS: usize> = Accumulator<S, LENGTH, ROWS>;

/// Whether so many rotations are faster transposed than in one vector. Each takes about a sixth
/// longer than a lane's share.
pub(super) fn pays(rotations: usize, lanes: usize) -> bool {
    rotations > 0 && 7 * rotations < 6 * lanes
}

/// How many bytes of a step's key have been fetched when the step starts: a segment's, and half more.
const KEY_LEAD: usize = 24 << 10;

/// One step of a few transposed accumulators. They take turns at each segment, so that its part of
/// the key comes into the L1 cache once.
pub(super) struct Step<'a, S: Simd, const ROWS: usize> {
    pub simd: S,
    pub twiddles: &'a Twiddles,
    pub key: &'a [f64],
    /// Whether the accumulators hold digits already, and not the last step's products.
    pub is_first: bool,
    pub accumulators: &'a mut [Transposed<S, ROWS>],
    /// Each accumulator's monomial, in all lanes.
    pub monomials: &'a [Monomials<S, LENGTH>],
}

impl<S: Simd, const ROWS: usize> WithSimd for Step<'_, S, ROWS> {
    type Output = ();

    #[inline(always)]
    fn with_simd<Same: Simd>(self, _: Same) {
        let Self { simd, twiddles, key, is_first, accumulators, monomials } = self;
        let stride = CACHE_LINE.div_ceil(accumulators.len());
        let ahead = &mut KeyStream::<ROWS> { key: &key[0], fetched: KEY_LEAD, stride };
        if !is_first {
            for accumulator in &mut *accumulators {
                accumulator.round(simd, twiddles, ahead);
            }
        }
        let segments: &[[Matrix<POLYNOMIALS>; LENGTH]] = cast_slice(key);
        for (segment, matrices) in segments.iter().enumerate() {
            for (accumulator, monomials) in accumulators.iter_mut().zip(monomials) {
                let rows = accumulator.split_segment(simd, twiddles, segment, ahead);
                for first in (0..LENGTH).step_by(4 / ROWS) {
                    let products = products(simd, rows, matrices, first, ahead);
                    four!(|q| {
                        let at = first + q / ROWS;
                        let factor = monomials.less_one(simd, segment, at);
                        let digits = &mut rows[q % ROWS][at];
                        *digits = fft::multiply_add(simd, factor, products[q], *digits);
                    });
                }
                accumulator.join_segment(simd, twiddles, segment, ahead);
            }
        }
    }
}

/// Fetches the key at an even pace through a step. Memory takes longer over a step's key than the
/// products do, so it must go on during the transforms too.
///
/// An accumulator's step has `1024 · ROWS` fetches, and the key's has 4,096 cache lines.
struct KeyStream<'a, const ROWS: usize> {
    key: &'a f64,
    /// The bytes past `key` that have been asked for.
    fetched: usize,
    /// One accumulator's share of a cache line.
    stride: usize,
}

impl<const ROWS: usize> Lookahead for KeyStream<'_, ROWS> {
    #[inline(always)]
    fn fetch(&mut self) {
        for _ in 0..4 / ROWS {
            prefetch(self.key, self.fetched, 1);
            self.fetched += self.stride;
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
    ahead: &mut impl Lookahead,
) -> [Point<S>; 4] {
    let mut sums = [Point::<S>::zeroed(); 4];
    for polynomial in 0..POLYNOMIALS {
        ahead.fetch();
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
