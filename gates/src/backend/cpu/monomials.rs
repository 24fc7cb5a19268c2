//! The spectrum of `X^a − 1`, with another `a` in each lane.
//!
//! At frequency `e` it is `ζ^(a·e) − 1`. A frequency is its segment's first one plus an offset
//! that all segments share, so two short lists of roots and one product give them all.

use std::ops::Range;

use bytemuck::Zeroable;
use pulp::Simd;

use super::fft::{self, Point, Twiddles};

#[derive(Zeroable)]
#[zeroable(bound = "")]
#[repr(C, align(64))]
pub(super) struct Monomials<S: Simd, const LENGTH: usize> {
    firsts: [Point<S>; 16],
    offsets: [Point<S>; LENGTH],
}

impl<S: Simd, const LENGTH: usize> Monomials<S, LENGTH> {
    /// Sets the exponent of some lanes.
    #[inline(always)]
    pub fn set(&mut self, twiddles: &Twiddles, lanes: Range<usize>, a: usize) {
        let roots = &twiddles.roots[..64 * LENGTH];
        let frequencies = &twiddles.frequencies[..16 * LENGTH];
        let set = |point: &mut Point<S>, frequency: usize| {
            let root = roots[a * frequency % roots.len()];
            for (parts, part) in fft::lanes::<S>(point).into_iter().zip(root) {
                parts[lanes.clone()].fill(part);
            }
        };
        for (segment, first) in self.firsts.iter_mut().enumerate() {
            set(first, frequencies[segment * LENGTH]);
        }
        for (at, offset) in self.offsets.iter_mut().enumerate() {
            set(offset, frequencies[at] - frequencies[0]);
        }
    }

    #[inline(always)]
    pub fn less_one(&self, simd: S, segment: usize, at: usize) -> Point<S> {
        let minus_one = fft::splat(simd, [-1.0, 0.0]);
        fft::multiply_add(simd, self.firsts[segment], self.offsets[at], minus_one)
    }
}
