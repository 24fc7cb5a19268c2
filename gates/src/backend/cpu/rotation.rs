//! Runs blind rotations: one in each lane of a vector, and [transposed] if too few are left for that.

use bytemuck::{zeroed_box, zeroed_vec};
use pulp::{Simd, WithSimd};

use super::accumulator::{Accumulator, Kernel, Pass};
use super::monomials::Monomials;
use super::spectrum::Spectra;
use super::transposed::{self, Transposed};
use crate::backend::{Glwe, Rotation};

/// How many steps one vector of accumulators takes before the next vector's turn. The accumulators
/// then stay in the L2 cache, and those steps of the key in L3.
const STEPS_IN_A_ROW: usize = 8;

/// A batch of rotations under one key.
#[derive(Clone, Copy)]
pub(super) struct Rotate<'a> {
    pub key: &'a Spectra,
    pub merge: &'a Spectra,
    pub is_low_noise: bool,
    pub rotations: &'a [Rotation],
}

impl WithSimd for Rotate<'_> {
    type Output = Vec<Vec<Glwe>>;

    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        match (self.key.twiddles.points(), self.key.shape.polynomials()) {
            (256, 8) => SizedRotate::<S, 16, 8, 4> { simd, task: self }.run(),
            (256, 5) => SizedRotate::<S, 16, 5, 5> { simd, task: self }.run(),
            (256, 2) => SizedRotate::<S, 16, 2, 2> { simd, task: self }.run(),
            (1024, 2) => SizedRotate::<S, 64, 2, 2> { simd, task: self }.run(),
            shape => unreachable!("no parameter set has the shape {shape:?}"),
        }
    }
}

/// A [`Rotate`] whose sizes are known to the compiler.
struct SizedRotate<'a, S, const LENGTH: usize, const ROWS: usize, const COLUMNS: usize> {
    simd: S,
    task: Rotate<'a>,
}

impl<S: Simd, const LENGTH: usize, const ROWS: usize, const COLUMNS: usize>
    SizedRotate<'_, S, LENGTH, ROWS, COLUMNS>
{
    /// `N`, the coefficients of a polynomial.
    const SIZE: usize = 32 * LENGTH;

    fn run(&self) -> Vec<Vec<Glwe>> {
        let mut accumulators: Vec<Vec<u32>> =
            self.task.rotations.iter().map(|rotation| rotation.accumulator.clone()).collect();
        if self.task.is_low_noise {
            self.rotate_low_noise(&mut accumulators);
        } else if const { ROWS == transposed::POLYNOMIALS && S::F64_LANES > 1 }
            && transposed::pays(accumulators.len() % S::F64_LANES, S::F64_LANES)
        {
            let in_whole_vectors = accumulators.len() / S::F64_LANES * S::F64_LANES;
            let (whole, rest) = accumulators.split_at_mut(in_whole_vectors);
            self.rotate(whole);
            let simd = self.simd;
            let task = Rotate { rotations: &self.task.rotations[in_whole_vectors..], ..self.task };
            if const { S::F64_LANES == 8 } {
                SizedRotate::<S, 16, 1, 1> { simd, task }.rotate_transposed(rest);
            } else if const { S::F64_LANES == 4 } {
                SizedRotate::<S, 16, 2, 1> { simd, task }.rotate_transposed(rest);
            } else {
                SizedRotate::<S, 16, 4, 1> { simd, task }.rotate_transposed(rest);
            }
        } else {
            self.rotate(&mut accumulators);
        }
        accumulators.chunks(S::F64_LANES).flat_map(|group| self.merge(group)).collect()
    }

    fn rotate(&self, words: &mut [Vec<u32>]) {
        let Rotate { key, rotations, .. } = self.task;
        let twiddles = &key.twiddles;
        let start = |group: &[Vec<u32>]| {
            let mut accumulator = zeroed_box();
            self.start(&mut accumulator, group);
            accumulator
        };
        let mut accumulators: Vec<_> = words.chunks(S::F64_LANES).map(start).collect();

        let monomials: &mut Monomials<S, LENGTH> = &mut zeroed_box();
        let steps: Vec<(usize, &[f64])> = key.steps().enumerate().collect();
        for some_steps in steps.chunks(STEPS_IN_A_ROW) {
            for (group, accumulator) in rotations.chunks(S::F64_LANES).zip(&mut accumulators) {
                for &(step, key) in some_steps {
                    for (lane, rotation) in group.iter().enumerate() {
                        monomials.set(twiddles, lane..lane + 1, rotation.mask[step]);
                    }
                    self.pass(accumulator, Pass::Multiply(key, Some(monomials)));
                    if step + 1 < steps.len() {
                        self.pass(accumulator, Pass::Round);
                    }
                }
            }
        }

        for (group, accumulator) in words.chunks_mut(S::F64_LANES).zip(&mut accumulators) {
            group.iter_mut().for_each(|words| words.fill(0));
            self.finish(accumulator, group);
        }
    }

    /// Rotates by the textbook step, `x ← x + key ⊡ round(X^a · x − x)`, which is slower and leaves
    /// half the variance.
    fn rotate_low_noise(&self, words: &mut [Vec<u32>]) {
        let scratch = &mut zeroed_box();
        let mut differences = vec![vec![0; ROWS * Self::SIZE]; S::F64_LANES];
        let groups = self.task.rotations.chunks(S::F64_LANES).zip(words.chunks_mut(S::F64_LANES));
        for (rotations, group) in groups {
            for (step, key) in self.task.key.steps().enumerate() {
                for ((rotation, words), difference) in
                    rotations.iter().zip(&*group).zip(&mut differences)
                {
                    for (x, difference) in
                        words.chunks(Self::SIZE).zip(difference.chunks_mut(Self::SIZE))
                    {
                        times_monomial_less_one(x, rotation.mask[step], difference);
                    }
                }
                self.add_product(scratch, key, &differences[..group.len()], group);
            }
        }
    }

    /// Each slot of each accumulator, under the first slot's key.
    fn merge(&self, group: &[Vec<u32>]) -> Vec<Vec<Glwe>> {
        let mask_length = self.task.key.shape.wire_dimension().0;
        let glwe_length = mask_length + Self::SIZE;
        let mut outputs: Vec<Vec<Glwe>> =
            group.iter().map(|words| vec![words[..glwe_length].to_vec()]).collect();
        for (key, slot) in self.task.merge.steps().zip(1..) {
            // A GLWE keyswitch subtracts the mask's product with its key.
            let negated = |words: &Vec<u32>| words.iter().map(|word| word.wrapping_neg()).collect();
            let masks: Vec<Vec<u32>> = group.iter().map(negated).collect();
            let body = |words: &Vec<u32>| {
                [&vec![0; mask_length], &words[mask_length + slot * Self::SIZE..][..Self::SIZE]]
                    .concat()
            };
            let mut merged: Vec<Glwe> = group.iter().map(body).collect();
            self.add_product(&mut zeroed_box(), key, &masks, &mut merged);
            outputs.iter_mut().zip(merged).for_each(|(slots, glwe)| slots.push(glwe));
        }
        outputs
    }

    /// `sums += key ⊡ round(factors)`, as far as the sums go.
    fn add_product(
        &self,
        scratch: &mut Accumulator<S, LENGTH, ROWS>,
        key: &[f64],
        factors: &[Vec<u32>],
        sums: &mut [Vec<u32>],
    ) {
        self.start(scratch, factors);
        self.pass(scratch, Pass::Multiply(key, None));
        self.finish(scratch, sums);
    }

    fn start(&self, accumulator: &mut Accumulator<S, LENGTH, ROWS>, group: &[Vec<u32>]) {
        group.iter().enumerate().for_each(|(lane, words)| accumulator.write(lane, words));
        self.pass(accumulator, Pass::Start);
    }

    fn finish(&self, accumulator: &mut Accumulator<S, LENGTH, ROWS>, sums: &mut [Vec<u32>]) {
        self.pass(accumulator, Pass::Finish);
        sums.iter_mut().enumerate().for_each(|(lane, words)| accumulator.add_to(lane, words));
    }

    fn pass(&self, accumulator: &mut Accumulator<S, LENGTH, ROWS>, pass: Pass<'_, S, LENGTH>) {
        let simd = self.simd;
        let twiddles = &self.task.key.twiddles;
        simd.vectorize(Kernel::<S, LENGTH, ROWS, COLUMNS> { simd, twiddles, accumulator, pass });
    }
}

impl<S: Simd, const ROWS: usize> SizedRotate<'_, S, { transposed::LENGTH }, ROWS, 1> {
    /// [`Self::rotate`] on transposed accumulators, each of `ROWS` vectors.
    fn rotate_transposed(&self, words: &mut [Vec<u32>]) {
        let Self { simd, task: Rotate { key, rotations, .. } } = *self;
        let twiddles = &key.twiddles;
        let mut accumulators: Vec<Transposed<S, ROWS>> = zeroed_vec(words.len());
        for (accumulator, words) in accumulators.iter_mut().zip(&*words) {
            let polynomials = |lane| words.chunks(Self::SIZE).skip(lane).step_by(S::F64_LANES);
            let lane = |lane| polynomials(lane).collect::<Vec<_>>().concat();
            self.start(accumulator, &(0..S::F64_LANES).map(lane).collect::<Vec<_>>());
        }

        let monomials = &mut zeroed_vec(words.len());
        for (step, key) in key.steps().enumerate() {
            for (monomials, rotation) in monomials.iter_mut().zip(rotations) {
                Monomials::set(monomials, twiddles, 0..S::F64_LANES, rotation.mask[step]);
            }
            simd.vectorize(transposed::Step {
                simd,
                twiddles,
                key,
                is_first: step == 0,
                accumulators: &mut accumulators,
                monomials,
            });
        }

        for (accumulator, words) in accumulators.iter_mut().zip(words) {
            let mut lanes = vec![vec![0; ROWS * Self::SIZE]; S::F64_LANES];
            self.finish(accumulator, &mut lanes);
            for (index, polynomial) in words.chunks_mut(Self::SIZE).enumerate() {
                let row = &lanes[index % S::F64_LANES][index / S::F64_LANES * Self::SIZE..];
                polynomial.copy_from_slice(&row[..Self::SIZE]);
            }
        }
    }
}

/// `(X^a − 1) · x`, modulo `X^N + 1`.
fn times_monomial_less_one(x: &[u32], a: usize, product: &mut [u32]) {
    let shift = a % x.len();
    let is_negated = a >= x.len();
    let (straight, wrapped) = x.split_at(x.len() - shift);
    for (first, moved, is_negated) in [(0, wrapped, !is_negated), (shift, straight, is_negated)] {
        for ((product, own), &moved) in product[first..].iter_mut().zip(&x[first..]).zip(moved) {
            *product = if is_negated { moved.wrapping_neg() } else { moved }.wrapping_sub(*own);
        }
    }
}
