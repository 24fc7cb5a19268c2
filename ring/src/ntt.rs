//! The negacyclic NTT of one limb: depth first, and two layers a pass but for the three within a line.
//!
//! The butterflies form a binary tree whose root is node 1, and each node has one factor. The
//! output holds the value at `ψ^(2k + 1)` at the bit reversal of `k`. Two layers take four lines,
//! which leaves AVX2 half of its registers to work in.

use std::iter::successors;
use std::ops::RangeInclusive;

use crate::butterflies::{
    BLOCK, Factor, in_order, merge_lanes, merge_twice, split_lanes, split_twice,
};
use crate::scalar::{bit_reverse, centre, multiply};
use crate::{Lanes, Line, Modulus, Vectors, prefetch};

/// The degrees that have a transform, if they are powers of two.
pub const DEGREES: RangeInclusive<usize> = 1 << 9..=1 << 15;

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
        split_lanes::<S, 4>(modulus, factors, leaf, block, addend.map(|(limb, _)| &limb[start..]));
        split_lanes::<S, 2>(modulus, factors, leaf, block, None);
        split_lanes::<S, 1>(modulus, factors, leaf, block, None);
        let pairs = block.as_chunks_mut::<2>().0;
        if let Some((limb, weight)) = addend {
            let weight = Factor::new(modulus, weight);
            for (pair, addend) in pairs.iter_mut().zip(limb[start..].as_chunks::<2>().0) {
                let x = in_order(modulus, pair);
                for j in 0..2 {
                    pair[j] = modulus.reduce(x[j] + weight.times(modulus.load(&addend[j]))).line();
                }
            }
        } else {
            for pair in pairs {
                let [a, b] = in_order(modulus, pair);
                *pair = [modulus.reduce(a).line(), modulus.reduce(b).line()];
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
    for start in (0..lines).step_by(BLOCK) {
        let block = &mut values[start..][..BLOCK];
        let leaf = lines + start;
        let inputs = limb[start..][..BLOCK].as_chunks::<2>().0;
        for (pair, [a, b]) in block.as_chunks_mut::<2>().0.iter_mut().zip(inputs) {
            let x = Lanes::exchange::<2>(Lanes::exchange::<4>([modulus.load(a), modulus.load(b)]));
            *pair = [x[0].line(), x[1].line()];
        }
        merge_lanes::<S, 1>(modulus, factors, leaf, block);
        merge_lanes::<S, 2>(modulus, factors, leaf, block);
        merge_lanes::<S, 4>(modulus, factors, leaf, block);
        for (i, values) in block.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            (0..4).for_each(|line| prefetch(limb, start + BLOCK + 4 * i + line));
            merge_twice(modulus, factors, leaf / 4 + i, values, None);
        }
        for (i, values) in block.as_chunks_mut::<16>().0.iter_mut().enumerate() {
            merge_twice(modulus, factors, leaf / 16 + i, values, None);
        }
        // Every subtree that ends with this block, smallest first, but for the whole tree.
        let end = start + BLOCK;
        let mut size = BLOCK;
        while end & (size - 1) == 0 && size < lines {
            let node = (lines + start) >> size.ilog2();
            merge_twice(modulus, factors, node, &mut values[end - size..end], None);
            size *= 4;
        }
    }
    // The weight joins the factors of the last pass, where it costs least.
    let weight = Factor::new(modulus, weight);
    if lines.ilog2().is_multiple_of(2) {
        return merge_twice(modulus, factors, 1, values, Some(weight));
    }
    let (low, high) = values.split_at_mut(lines / 2);
    let factor = Factor::new(modulus, factors[1]).scaled(weight);
    for (a, b) in low.iter_mut().zip(high) {
        let [x, y] = factor.merge([modulus.load(a), modulus.load(b)]);
        (*a, *b) = (weight.times(x).line(), y.line());
    }
}
