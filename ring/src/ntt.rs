//! The negacyclic NTT of one limb: depth first, and two layers a pass.
//!
//! The butterflies form a binary tree whose root is node 1, and each node has one factor. The
//! output holds the value at `ψ^(2k + 1)` at the bit reversal of `k`. Two layers take four lines,
//! which leaves AVX2 half of its registers to work in.

use std::iter::successors;
use std::ops::RangeInclusive;

use crate::scalar::{bit_reverse, centre, multiply};
use crate::{Lanes, Line, Modulus, Vectors, prefetch};

/// The degrees that have a transform, if they are powers of two.
pub const DEGREES: RangeInclusive<usize> = 1 << 9..=1 << 15;

/// The lines that take their last nine layers together.
const BLOCK: usize = 64;

/// A limb, and a centred constant to multiply it by.
pub type Weighted<'a> = (&'a [Line], f64);

/// Each node's factor, centred.
pub struct Twiddles {
    pub forward: Vec<f64>,
    pub inverse: Vec<f64>,
}

impl Twiddles {
    /// From `ψ`, a root of unity of order `2 · degree` modulo `p`.
    pub fn new(root: u64, degree: usize, p: u64) -> Self {
        let powers = successors(Some(1), |&x| Some(multiply(x, root, p)));
        let powers: Vec<f64> = powers.take(degree + 1).map(|x| centre(x, p)).collect();
        let exponents = (0..degree).map(|node| bit_reverse(node, degree));
        Self {
            forward: exponents.clone().map(|k| powers[k]).collect(),
            inverse: exponents.map(|k| -powers[degree - k]).collect(),
        }
    }
}

/// Transforms centred values in place, and adds `addend` to the result.
///
/// A layer takes values within `b` to within `17b/16 + p/2`. So ten leave them within `7.6p`, which
/// a product can still take, and one reduction in the fifth layer from the end is enough.
#[inline(always)]
pub fn forward<S: Vectors>(
    modulus: Modulus<S>,
    factors: &[f64],
    values: &mut [Line],
    addend: Option<Weighted>,
) {
    let lines = values.len();
    if lines.ilog2() % 2 == 1 {
        let (low, high) = values.split_at_mut(lines / 2);
        let factor = Factor::new(modulus, factors[1]);
        for (a, b) in low.iter_mut().zip(high) {
            let [x, y] = factor.split([modulus.load(a), modulus.load(b)]);
            (*a, *b) = (x.line(), y.line());
        }
    }
    for start in (0..lines).step_by(BLOCK) {
        // Every subtree that begins with this block, largest first.
        let mut size = 1 << (lines.ilog2() & !1);
        while size >= BLOCK {
            if start & (size - 1) == 0 {
                let node = (lines + start) >> size.ilog2();
                split_twice::<S, false>(modulus, factors, node, &mut values[start..][..size]);
            }
            size /= 4;
        }
        let block = &mut values[start..][..BLOCK];
        let leaf = lines + start;
        for (i, values) in block.as_chunks_mut::<16>().0.iter_mut().enumerate() {
            split_twice::<S, false>(modulus, factors, leaf / 16 + i, values);
        }
        for (i, values) in block.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            split_twice::<S, true>(modulus, factors, leaf / 4 + i, values);
        }
        split_lanes::<S, 4>(modulus, factors, leaf, block);
        split_lanes::<S, 2>(modulus, factors, leaf, block);
        split_lanes::<S, 1>(modulus, factors, leaf, block);
        for (i, pair) in block.as_chunks_mut::<2>().0.iter_mut().enumerate() {
            let x = Lanes::exchange::<1>([modulus.load(&pair[0]), modulus.load(&pair[1])]);
            let mut x = Lanes::exchange::<4>(Lanes::exchange::<2>(x));
            for j in 0..2 {
                if let Some((limb, weight)) = addend {
                    let index = start + 2 * i + j;
                    prefetch(limb, index + BLOCK);
                    x[j] =
                        x[j] + modulus.product(modulus.load(&limb[index]), modulus.splat(weight));
                }
                pair[j] = modulus.reduce(x[j]).line();
            }
        }
    }
}

/// Writes the coefficients, within `4p/3`, of `degree · limb · weight`.
#[inline(always)]
pub fn inverse<S: Vectors>(
    modulus: Modulus<S>,
    factors: &[f64],
    (limb, weight): Weighted,
    values: &mut [Line],
) {
    let lines = values.len();
    let weight = Factor::new(modulus, weight);
    for start in (0..lines).step_by(BLOCK) {
        let block = &mut values[start..][..BLOCK];
        let leaf = lines + start;
        let inputs = limb[start..][..BLOCK].as_chunks::<2>().0;
        for (pair, input) in block.as_chunks_mut::<2>().0.iter_mut().zip(inputs) {
            for line in BLOCK..BLOCK + 2 {
                prefetch(input, line);
                prefetch(pair, line);
            }
            let x = [weight.times(modulus.load(&input[0])), weight.times(modulus.load(&input[1]))];
            let x = Lanes::exchange::<1>(Lanes::exchange::<2>(Lanes::exchange::<4>(x)));
            *pair = [x[0].line(), x[1].line()];
        }
        merge_lanes::<S, 1>(modulus, factors, leaf, block);
        merge_lanes::<S, 2>(modulus, factors, leaf, block);
        merge_lanes::<S, 4>(modulus, factors, leaf, block);
        for (i, values) in block.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            merge_twice(modulus, factors, leaf / 4 + i, values);
        }
        for (i, values) in block.as_chunks_mut::<16>().0.iter_mut().enumerate() {
            merge_twice(modulus, factors, leaf / 16 + i, values);
        }
        // Every subtree that ends with this block, smallest first.
        let end = start + BLOCK;
        let mut size = BLOCK;
        while end & (size - 1) == 0 {
            let node = (lines + start) >> size.ilog2();
            merge_twice(modulus, factors, node, &mut values[end - size..end]);
            size *= 4;
        }
    }
    if lines.ilog2() % 2 == 1 {
        let (low, high) = values.split_at_mut(lines / 2);
        let factor = Factor::new(modulus, factors[1]);
        for (a, b) in low.iter_mut().zip(high) {
            let [x, y] = factor.merge([modulus.load(a), modulus.load(b)]);
            (*a, *b) = (modulus.reduce(x).line(), y.line());
        }
    }
}

/// A constant to multiply whole lines by.
#[derive(Clone, Copy)]
struct Factor<S: Vectors> {
    modulus: Modulus<S>,
    value: Lanes<S>,
    ratio: Lanes<S>,
}

impl<S: Vectors> Factor<S> {
    #[inline(always)]
    fn new(modulus: Modulus<S>, value: f64) -> Self {
        let value = modulus.splat(value);
        Self { modulus, value, ratio: value * modulus.reciprocal }
    }

    /// Those of a node and its two children.
    #[inline(always)]
    fn family(modulus: Modulus<S>, factors: &[f64], node: usize) -> [Self; 3] {
        let children = &factors[2 * node..][..2];
        [
            Self::new(modulus, factors[node]),
            Self::new(modulus, children[0]),
            Self::new(modulus, children[1]),
        ]
    }

    #[inline(always)]
    fn times(self, x: Lanes<S>) -> Lanes<S> {
        self.modulus.product_with_ratio(x, self.value, self.ratio)
    }

    /// Cooley and Tukey's butterfly.
    #[inline(always)]
    fn split(self, [a, b]: [Lanes<S>; 2]) -> [Lanes<S>; 2] {
        let product = self.times(b);
        [a + product, a - product]
    }

    /// Gentleman and Sande's butterfly.
    #[inline(always)]
    fn merge(self, [a, b]: [Lanes<S>; 2]) -> [Lanes<S>; 2] {
        [a + b, self.times(a - b)]
    }
}

/// The lines that stand a quarter of `values` apart.
#[inline(always)]
fn quarters(values: &mut [Line]) -> impl Iterator<Item = [&mut Line; 4]> {
    let quarter = values.len() / 4;
    let (low, high) = values.split_at_mut(2 * quarter);
    let ((a, b), (c, d)) = (low.split_at_mut(quarter), high.split_at_mut(quarter));
    a.iter_mut().zip(b).zip(c).zip(d).map(|(((a, b), c), d)| [a, b, c, d])
}

/// The top two layers of the subtree of `node`. `REDUCE` centres the values that are only added.
#[inline(always)]
fn split_twice<S: Vectors, const REDUCE: bool>(
    modulus: Modulus<S>,
    factors: &[f64],
    node: usize,
    values: &mut [Line],
) {
    let [parent, left, right] = Factor::family(modulus, factors, node);
    for lines in quarters(values) {
        let (mut a, mut b) = (modulus.load(lines[0]), modulus.load(lines[1]));
        if REDUCE {
            (a, b) = (modulus.reduce(a), modulus.reduce(b));
        }
        let [b, d] = parent.split([b, modulus.load(lines[3])]);
        let [a, c] = parent.split([a, modulus.load(lines[2])]);
        let [a, b] = left.split([a, b]);
        let [c, d] = right.split([c, d]);
        (*lines[0], *lines[1], *lines[2], *lines[3]) = (a.line(), b.line(), c.line(), d.line());
    }
}

/// Undoes [`split_twice`], but for a factor of 4. Values within `4p/3` stay so.
#[inline(always)]
fn merge_twice<S: Vectors>(modulus: Modulus<S>, factors: &[f64], node: usize, values: &mut [Line]) {
    let [parent, left, right] = Factor::family(modulus, factors, node);
    for lines in quarters(values) {
        let [a, b] = left.merge([modulus.load(lines[0]), modulus.load(lines[1])]);
        let [c, d] = right.merge([modulus.load(lines[2]), modulus.load(lines[3])]);
        let [a, c] = parent.merge([a, c]);
        let [b, d] = parent.merge([b, d]);
        let a = modulus.reduce(a);
        (*lines[0], *lines[1], *lines[2], *lines[3]) = (a.line(), b.line(), c.line(), d.line());
    }
}

/// The layer that pairs values `GAP` apart, in a block whose first line is node `leaf`. It leaves
/// each pair of lines exchanged.
#[inline(always)]
fn split_lanes<S: Vectors, const GAP: usize>(
    modulus: Modulus<S>,
    factors: &[f64],
    leaf: usize,
    block: &mut [Line],
) {
    let factors = factors[4 / GAP * leaf..][..4 / GAP * BLOCK].chunks_exact(8 / GAP);
    for (pair, factors) in block.as_chunks_mut::<2>().0.iter_mut().zip(factors) {
        let [a, b] = Lanes::exchange::<GAP>([modulus.load(&pair[0]), modulus.load(&pair[1])]);
        let product = modulus.product(b, Lanes::spread::<GAP>(modulus.simd, factors));
        *pair = [(a + product).line(), (a - product).line()];
    }
}

/// Undoes [`split_lanes`], but for a factor of 2. The last of the three layers centres its sums.
#[inline(always)]
fn merge_lanes<S: Vectors, const GAP: usize>(
    modulus: Modulus<S>,
    factors: &[f64],
    leaf: usize,
    block: &mut [Line],
) {
    let factors = factors[4 / GAP * leaf..][..4 / GAP * BLOCK].chunks_exact(8 / GAP);
    for (pair, factors) in block.as_chunks_mut::<2>().0.iter_mut().zip(factors) {
        let (a, b) = (modulus.load(&pair[0]), modulus.load(&pair[1]));
        let sum = if GAP == 4 { modulus.reduce(a + b) } else { a + b };
        let product = modulus.product(a - b, Lanes::spread::<GAP>(modulus.simd, factors));
        let [a, b] = Lanes::exchange::<GAP>([sum, product]);
        *pair = [a.line(), b.line()];
    }
}
