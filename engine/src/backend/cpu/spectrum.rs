//! Bootstrap keys in the Fourier domain.

use bytemuck::{cast_slice, cast_slice_mut, zeroed_vec};
use pulp::{Simd, WithSimd};
use rayon::prelude::*;

use super::InstructionSet;
use super::fft::{self, Point, Twiddles};
use super::pages::Pages;
use crate::Parameters;

/// A real and an imaginary part.
pub(super) type KeyPoint = [f64; 2];

/// `[step][frequency][row][column]`: the order in which a step reads it, whatever the vectors.
pub(super) struct Spectra {
    points: Pages<KeyPoint>,
    step_length: usize,
}

impl Spectra {
    pub fn new(
        instructions: InstructionSet,
        parameters: &Parameters,
        twiddles: &Twiddles,
        words: &[u64],
    ) -> Self {
        let step_length = parameters.step_size() / 2;
        let mut points = Pages::zeroed(words.len() / 2);
        (points.par_chunks_mut(step_length).zip(words.par_chunks(2 * step_length)))
            .for_each(|(spectra, words)| instructions.run(Transform { twiddles, words, spectra }));
        Self { points, step_length }
    }

    pub fn steps(&self) -> impl Iterator<Item = &[KeyPoint]> {
        self.points.chunks(self.step_length)
    }
}

struct Transform<'a> {
    twiddles: &'a Twiddles,
    words: &'a [u64],
    spectra: &'a mut [KeyPoint],
}

impl WithSimd for Transform<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { twiddles, words, spectra } = self;
        let length = twiddles.points();
        let entries = spectra.len() / length;
        // A word is in units of 2⁻⁶⁴, a digit comes 2⁹ times too large, and joining gains M.
        let scale = 1.0 / ((1u128 << (64 + super::lanes::DROPPED_BITS)) * length as u128) as f64;

        let mut points: Vec<Point<S>> = zeroed_vec(length);
        for (group, polynomials) in words.chunks(S::F64_LANES * 2 * length).enumerate() {
            for (lane, polynomial) in polynomials.chunks(2 * length).enumerate() {
                for (at, point) in points.iter_mut().enumerate() {
                    for (vector, word) in
                        [(&mut point.re, polynomial[at]), (&mut point.im, polynomial[at + length])]
                    {
                        cast_slice_mut(std::slice::from_mut(vector))[lane] =
                            word.cast_signed() as f64 * scale;
                    }
                }
            }

            let (mut first_block, mut block_length) = (0, length);
            while block_length > 1 {
                for (index, block) in points.chunks_mut(block_length).enumerate() {
                    fft::pass::<S, false>(simd, block, &twiddles.of(simd, first_block + index));
                }
                (first_block, block_length) = (fft::quarter(first_block, 0), block_length / 4);
            }

            for (point, matrix) in points.iter().zip(spectra.chunks_mut(entries)) {
                let parts = [point.re, point.im];
                let (re, im) = cast_slice::<_, f64>(&parts).split_at(S::F64_LANES);
                for (lane, entry) in
                    matrix[group * S::F64_LANES..].iter_mut().take(S::F64_LANES).enumerate()
                {
                    *entry = [re[lane], im[lane]];
                }
            }
        }
    }
}
