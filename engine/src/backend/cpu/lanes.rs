//! The integer ends of a step: from an accumulator to digits, and from a product back to it.
//!
//! An accumulator's point is a pair of 32-bit words in a 64-bit lane, the real part low.

use bytemuck::{Pod, cast, cast_slice, cast_slice_mut, pod_read_unaligned};
use pulp::Simd;

use super::fft::{Complex, Point};
use crate::parameters::ROTATION_BASE_LOG;

/// The low bits of a word that rounding to a digit drops.
pub(super) const DROPPED_BITS: usize = 32 - ROTATION_BASE_LOG.0;

/// The most lanes that any instruction set has.
const MAX_LANES: usize = 8;

const REAL: u64 = 0x0000_0000_ffff_ffff;
const IMAGINARY: u64 = !REAL;

/// A pair of words in each lane.
pub(super) type Pairs<S> = <S as Simd>::u64s;

/// Multiplication by `X^a`, with another `a` in each lane.
///
/// With `a = qM + e`, it moves the points up by `e` and turns them by `i^q`, or by `i^(q+1)` if
/// they wrap around.
pub(super) struct Monomials<S: Simd> {
    turn: Turn<S>,
    wrapped_turn: Turn<S>,
    /// Where each lane's product starts in [`Monomials::unroll`]'s output.
    starts: [usize; MAX_LANES],
}

impl<S: Simd> Monomials<S> {
    #[inline(always)]
    pub fn new(simd: S, exponents: &[usize], points: usize) -> Self {
        let (mut turns, mut starts) = ([0; MAX_LANES], [points; MAX_LANES]);
        for (lane, exponent) in exponents.iter().enumerate() {
            (turns[lane], starts[lane]) = (exponent / points, points - exponent % points);
        }
        Self { turn: Turn::new(simd, &turns, 0), wrapped_turn: Turn::new(simd, &turns, 1), starts }
    }

    /// Writes the polynomial out twice, so that each lane's product is a window of `unrolled`.
    #[inline(always)]
    pub fn unroll(&self, simd: S, polynomial: &[Pairs<S>], unrolled: &mut [Pairs<S>]) {
        let (wrapped, straight) = unrolled.split_at_mut(polynomial.len());
        for ((&pairs, wrapped), straight) in polynomial.iter().zip(wrapped).zip(straight) {
            let swapped = cast(simd.swap_re_im_c32s(cast(pairs)));
            *wrapped = self.wrapped_turn.apply(simd, pairs, swapped);
            *straight = self.turn.apply(simd, pairs, swapped);
        }
    }

    /// For each lane, `length` points of its product, starting at point `first`.
    #[inline(always)]
    pub fn windows<'a>(
        &self,
        unrolled: &'a [Pairs<S>],
        first: usize,
        length: usize,
    ) -> Windows<'a, S> {
        let mut windows = [&unrolled[..length]; MAX_LANES];
        for (window, &start) in windows.iter_mut().zip(&self.starts).take(S::U64_LANES) {
            *window = &unrolled[start + first..][..length];
        }
        Windows(windows)
    }
}

pub(super) struct Windows<'a, S: Simd>([&'a [Pairs<S>]; MAX_LANES]);

impl<S: Simd> Windows<'_, S> {
    /// One point of the product, each lane from its own window.
    #[inline(always)]
    pub fn point(&self, simd: S, at: usize) -> Pairs<S> {
        let numbers = load(&[0u64, 1, 2, 3, 4, 5, 6, 7]);
        let mut point = self.0[0][at];
        for lane in 1..S::U64_LANES {
            let is_lane = simd.equal_u64s(numbers, simd.splat_u64s(lane as u64));
            point = simd.select_u64s(is_lane, self.0[lane][at], point);
        }
        point
    }
}

/// Multiplication by a power of `i`: the parts may change places, and either may be negated.
struct Turn<S: Simd> {
    swapped: S::m64s,
    negated: Pairs<S>,
}

impl<S: Simd> Turn<S> {
    #[inline(always)]
    fn new(simd: S, turns: &[usize; MAX_LANES], more: usize) -> Self {
        let (mut odd, mut negated) = ([0; MAX_LANES], [0; MAX_LANES]);
        for (lane, turns) in turns.iter().enumerate() {
            odd[lane] = (turns + more) as u64 % 2;
            negated[lane] = [0, REAL, REAL | IMAGINARY, IMAGINARY][(turns + more) % 4];
        }
        Self { swapped: simd.equal_u64s(load(&odd), simd.splat_u64s(1)), negated: load(&negated) }
    }

    #[inline(always)]
    fn apply(&self, simd: S, pairs: Pairs<S>, swapped: Pairs<S>) -> Pairs<S> {
        let placed = simd.select_u64s(self.swapped, swapped, pairs);
        subtract(simd, simd.xor_u64s(placed, self.negated), self.negated)
    }
}

/// The words of `pairs`, rounded to digits and left in place, as signed numbers.
#[inline(always)]
pub(super) fn digits<S: Simd>(simd: S, pairs: Pairs<S>) -> Point<S> {
    // A word in the low bits of 2⁵² adds its unsigned value; a bias of 2³¹ makes that signed.
    const BASE: f64 = (1u64 << 52) as f64;
    const BIAS: u32 = 1 << 31;
    let rounded = add(simd, pairs, splat(simd, BIAS + (1 << (DROPPED_BITS - 1))));
    let mut re = simd.and_u64s(rounded, splat(simd, u32::MAX << DROPPED_BITS));
    let mut im = re;
    for (re, im) in lanes_of(&mut re).iter_mut().zip(lanes_of(&mut im)) {
        (*re, *im) = (*re & REAL | BASE.to_bits(), *im >> 32 | BASE.to_bits());
    }
    let offset = simd.splat_f64s(BASE + f64::from(BIAS));
    Complex {
        re: simd.sub_f64s(simd.transmute_f64s_u64s(re), offset),
        im: simd.sub_f64s(simd.transmute_f64s_u64s(im), offset),
    }
}

/// A point's parts modulo 1, rounded to 32 bits.
#[inline(always)]
pub(super) fn fractions<S: Simd>(simd: S, point: Point<S>) -> Pairs<S> {
    let (mut re, mut im) = (fraction(simd, point.re), fraction(simd, point.im));
    for (re, im) in lanes_of(&mut re).iter_mut().zip(lanes_of(&mut im)) {
        *re = *re & REAL | *im << 32;
    }
    re
}

/// Leaves the fraction of `x` in each lane's low word. A product is a sum of at most 2¹² terms
/// below 2²¹, far below the 2⁵¹ at which this would fail.
#[inline(always)]
fn fraction<S: Simd>(simd: S, x: S::f64s) -> Pairs<S> {
    // Adding these rounds to a multiple of 1, and of 2⁻³².
    const TO_INTEGER: f64 = 1.5 * (1u64 << 52) as f64;
    const TO_WORD: f64 = 1.5 * (1u64 << 20) as f64;
    let shifted = simd.add_f64s(x, simd.splat_f64s(TO_INTEGER));
    let whole = simd.sub_f64s(shifted, simd.splat_f64s(TO_INTEGER + TO_WORD));
    simd.transmute_u64s_f64s(simd.sub_f64s(x, whole))
}

#[inline(always)]
pub(super) fn add<S: Simd>(simd: S, x: Pairs<S>, y: Pairs<S>) -> Pairs<S> {
    by_words::<S>(x, y, |x, y| simd.add_u32s(x, y))
}

#[inline(always)]
pub(super) fn subtract<S: Simd>(simd: S, x: Pairs<S>, y: Pairs<S>) -> Pairs<S> {
    by_words::<S>(x, y, |x, y| simd.sub_u32s(x, y))
}

/// Applies an operation on vectors of 32-bit words.
#[inline(always)]
fn by_words<S: Simd>(
    mut x: Pairs<S>,
    mut y: Pairs<S>,
    operation: impl Fn(S::u32s, S::u32s) -> S::u32s,
) -> Pairs<S> {
    for (x, y) in parts_of(&mut x).iter_mut().zip(parts_of(&mut y)) {
        *x = operation(*x, *y);
    }
    x
}

#[inline(always)]
fn splat<S: Simd>(simd: S, word: u32) -> Pairs<S> {
    simd.splat_u64s(cast([word; 2]))
}

/// A vector of the first of `elements`.
#[inline(always)]
pub(super) fn load<V: Pod, T: Pod>(elements: &[T]) -> V {
    pod_read_unaligned(&cast_slice(elements)[..size_of::<V>()])
}

#[inline(always)]
pub(super) fn lanes_of<V: Pod>(vector: &mut V) -> &mut [u64] {
    parts_of(vector)
}

#[inline(always)]
fn parts_of<V: Pod, T: Pod>(vector: &mut V) -> &mut [T] {
    cast_slice_mut(std::slice::from_mut(vector))
}
