//! Bootstrap keys in the Fourier domain.

use bytemuck::zeroed_vec;
use pulp::{Simd, WithSimd};
use rayon::prelude::*;
use veilhash_keys::Parameters;
use veilhash_keys::evaluation::{GateKeys, ROTATION_BASE_LOG, RotationKey};

use super::fft::{self, Number, Point, Twiddles};
use super::pages::Pages;
use super::{InstructionSet, transposed};

/// A step of a key at one frequency. Each row has its entries' real parts, then their imaginary ones.
pub(super) type Matrix<const SIZE: usize> = [[[f64; SIZE]; 2]; SIZE];

pub(super) struct Spectra {
    pub shape: Parameters,
    pub twiddles: Twiddles,
    /// The spectra, as a [`Matrix`] for each step and frequency: the order in which a rotation
    /// reads them, whatever the vectors' width.
    parts: Pages<f64>,
}

impl Spectra {
    pub fn new(
        instructions: InstructionSet,
        parameters: &Parameters,
        keys: &dyn GateKeys,
        key: RotationKey,
    ) -> Self {
        let shape = key.shape(parameters);
        let twiddles = Twiddles::new(shape.polynomial_size.0 / 2);
        let size = shape.polynomials();
        let mut parts = Pages::zeroed(keys.steps(key) * shape.step_size());
        parts.par_chunks_mut(shape.step_size()).enumerate().for_each(|(step, parts)| {
            let mut spectra = zeroed_vec(parts.len() / 2);
            transform(instructions, &twiddles, &keys.step(key, step), &mut spectra);
            for (row, entries) in parts.chunks_mut(2 * size).zip(spectra.chunks(size)) {
                for (column, &entry) in entries.iter().enumerate() {
                    [row[column], row[size + column]] = entry;
                }
            }
        });
        Self { shape, twiddles, parts }
    }

    pub fn steps(&self) -> impl Iterator<Item = &[f64]> {
        self.parts.chunks(self.shape.step_size())
    }

    /// Whether its rotations can run on [transposed] accumulators.
    pub fn is_transposable(&self) -> bool {
        self.shape.polynomials() == transposed::POLYNOMIALS
    }
}

/// The spectra of one step's polynomials, as `[frequency][polynomial]`.
pub(in crate::backend) fn transform(
    instructions: InstructionSet,
    twiddles: &Twiddles,
    words: &[u64],
    spectra: &mut [Number],
) {
    instructions.run(Transform { twiddles, words, spectra });
}

struct Transform<'a> {
    twiddles: &'a Twiddles,
    words: &'a [u64],
    spectra: &'a mut [Number],
}

impl WithSimd for Transform<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { twiddles, words, spectra } = self;
        let length = twiddles.points();
        let entries = spectra.len() / length;
        // A word is in units of 2⁻⁶⁴, and a digit comes as a fraction of the base.
        let value =
            |word: u64| word.cast_signed() as f64 / (1u64 << (64 - ROTATION_BASE_LOG.0)) as f64;

        let mut points: Vec<Point<S>> = zeroed_vec(length);
        for (group, polynomials) in words.chunks(S::F64_LANES * 2 * length).enumerate() {
            for (lane, polynomial) in polynomials.chunks(2 * length).enumerate() {
                for (at, point) in points.iter_mut().enumerate() {
                    let [re, im] = fft::lanes::<S>(point);
                    (re[lane], im[lane]) = (value(polynomial[at]), value(polynomial[at + length]));
                }
            }

            let mut first_block = 0;
            let mut stride = length / 4;
            while stride > 0 {
                for (index, block) in points.chunks_mut(4 * stride).enumerate() {
                    let w = twiddles.of(simd, first_block + index);
                    for at in 0..stride {
                        let [a, b, c, d] = [0, 1, 2, 3].map(|q| at + q * stride);
                        [block[a], block[b], block[c], block[d]] =
                            fft::split(simd, [block[a], block[b], block[c], block[d]], &w);
                    }
                }
                (first_block, stride) = (fft::quarter(first_block, 0), stride / 4);
            }

            for (point, matrix) in points.iter_mut().zip(spectra.chunks_mut(entries)) {
                let [re, im] = fft::lanes::<S>(point);
                for (lane, entry) in
                    matrix[group * S::F64_LANES..].iter_mut().take(S::F64_LANES).enumerate()
                {
                    *entry = [re[lane], im[lane]];
                }
            }
        }
    }
}
