//! Blind rotations, a vector of them at a time.

use bytemuck::{cast, zeroed_box};
use pulp::{Simd, WithSimd};

use super::fft::Twiddles;
use super::lanes::{add, lanes_of};
use super::spectrum::Spectra;
use super::step::{Polynomial, Scratch, Step};
use crate::Parameters;
use crate::backend::{Glwe, Rotation};

#[derive(Clone, Copy)]
pub(super) struct Rotate<'a> {
    pub parameters: &'a Parameters,
    pub twiddles: &'a Twiddles,
    pub key: &'a Spectra,
    pub merge: &'a Spectra,
    pub rotations: &'a [Rotation],
}

impl WithSimd for Rotate<'_> {
    type Output = Vec<Vec<Glwe>>;

    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        match (self.twiddles.points(), self.parameters.polynomials()) {
            (256, 8) => self.run::<S, 16, 8, 4>(simd),
            (256, 5) => self.run::<S, 16, 5, 5>(simd),
            (256, 2) => self.run::<S, 16, 2, 2>(simd),
            (1024, 2) => self.run::<S, 64, 2, 2>(simd),
            shape => unreachable!("no parameter set has the shape {shape:?}"),
        }
    }
}

impl Rotate<'_> {
    fn run<S: Simd, const LENGTH: usize, const ROWS: usize, const COLUMNS: usize>(
        self,
        simd: S,
    ) -> Vec<Vec<Glwe>> {
        let twiddles = self.twiddles;
        let scratch: &mut Scratch<S, LENGTH, ROWS, COLUMNS> = &mut zeroed_box();
        let mask_length = self.parameters.glwe_dimension.0;
        let blank = zeroed_box::<[Polynomial<S, LENGTH>; ROWS]>;
        let groups = || self.rotations.chunks(S::U64_LANES);

        let mut accumulators: Vec<_> = groups().map(|_| blank()).collect();
        for (group, accumulator) in groups().zip(&mut accumulators) {
            for (lane, rotation) in group.iter().enumerate() {
                write_lane::<S, LENGTH>(&mut accumulator[mask_length..], lane, &rotation.bodies);
            }
        }

        // Each step's key is fetched from memory once, for all the groups.
        let mut exponents = Vec::new();
        for (index, key) in self.key.steps().enumerate() {
            for (group, accumulator) in groups().zip(&mut accumulators) {
                exponents.clear();
                exponents.extend(group.iter().map(|rotation| rotation.mask[index]));
                simd.vectorize(Step {
                    simd,
                    twiddles,
                    scratch,
                    key,
                    exponents: &exponents,
                    source: None,
                    target: accumulator,
                });
            }
        }

        let mut outputs: Vec<Vec<Glwe>> = Vec::new();
        for (group, accumulator) in groups().zip(&accumulators) {
            let mut slots = vec![accumulator.clone()];
            // A GLWE keyswitch subtracts the mask's product with its key, and X^N is −1.
            for (key, body) in self.merge.steps().zip(&accumulator[mask_length + 1..]) {
                let mut merged = blank();
                let (exponents, source) = (&vec![32 * LENGTH; group.len()], Some(&**accumulator));
                simd.vectorize(Step {
                    simd,
                    twiddles,
                    scratch,
                    key,
                    exponents,
                    source,
                    target: &mut merged,
                });
                merged[mask_length]
                    .0
                    .as_flattened_mut()
                    .iter_mut()
                    .zip(body.0.as_flattened())
                    .for_each(|(sum, &pairs)| *sum = add(simd, *sum, pairs));
                slots.push(merged);
            }
            outputs.extend((0..group.len()).map(|lane| {
                slots
                    .iter_mut()
                    .map(|slot| read_lane::<S, LENGTH>(&mut slot[..=mask_length], lane))
                    .collect()
            }));
        }
        outputs
    }
}

/// Pads GLWE keyswitch keys with zeros to the shape of a bootstrap key's steps.
pub(super) fn merge_keys_as_steps(parameters: &Parameters, words: &[u64]) -> Vec<u64> {
    let (k, size) = (parameters.glwe_dimension.0, parameters.polynomial_size.0);
    let mut steps = vec![0; (parameters.slots - 1) * parameters.step_size()];
    let rows = (steps.chunks_mut(parameters.step_size()))
        .flat_map(|step| step.chunks_mut(parameters.polynomials() * size).take(k));
    for (row, glwe) in rows.zip(words.chunks((k + 1) * size)) {
        row[..glwe.len()].copy_from_slice(glwe);
    }
    steps
}

fn write_lane<S: Simd, const LENGTH: usize>(
    polynomials: &mut [Polynomial<S, LENGTH>],
    lane: usize,
    words: &[u32],
) {
    for (polynomial, words) in polynomials.iter_mut().zip(words.chunks(32 * LENGTH)) {
        for (at, pairs) in polynomial.0.as_flattened_mut().iter_mut().enumerate() {
            lanes_of(pairs)[lane] = cast([words[at], words[at + 16 * LENGTH]]);
        }
    }
}

fn read_lane<S: Simd, const LENGTH: usize>(
    polynomials: &mut [Polynomial<S, LENGTH>],
    lane: usize,
) -> Vec<u32> {
    let mut words = vec![0; 32 * LENGTH * polynomials.len()];
    for (polynomial, words) in polynomials.iter_mut().zip(words.chunks_mut(32 * LENGTH)) {
        for (at, pairs) in polynomial.0.as_flattened_mut().iter_mut().enumerate() {
            [words[at], words[at + 16 * LENGTH]] = cast(lanes_of(pairs)[lane]);
        }
    }
    words
}
