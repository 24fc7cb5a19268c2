//! The passes that the NTT is made of. `ntt` says how their factors are numbered.

use crate::{Lanes, Line, Modulus, NEAR, Vectors, prefetch};

/// The lines that take their last nine layers together.
pub const BLOCK: usize = 64;

/// A constant to multiply whole lines by.
#[derive(Clone, Copy)]
pub struct Factor<S: Vectors> {
    modulus: Modulus<S>,
    value: Lanes<S>,
    ratio: Lanes<S>,
}

impl<S: Vectors> Factor<S> {
    #[inline(always)]
    pub fn new(modulus: Modulus<S>, value: f64) -> Self {
        let value = modulus.splat(value);
        Self { modulus, value, ratio: value * modulus.reciprocal }
    }

    /// The product of two constants.
    #[inline(always)]
    pub fn scaled(self, weight: Self) -> Self {
        let value = self.modulus.reduce(weight.times(self.value));
        Self { value, ratio: value * self.modulus.reciprocal, ..self }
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
    pub fn times(self, x: Lanes<S>) -> Lanes<S> {
        self.modulus.product_with_ratio(x, self.value, self.ratio)
    }

    /// Cooley and Tukey's butterfly.
    #[inline(always)]
    pub fn split(self, [a, b]: [Lanes<S>; 2]) -> [Lanes<S>; 2] {
        let product = self.times(b);
        [a + product, a - product]
    }

    /// Gentleman and Sande's butterfly.
    #[inline(always)]
    pub fn merge(self, [a, b]: [Lanes<S>; 2]) -> [Lanes<S>; 2] {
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
pub fn split_twice<S: Vectors, const REDUCE: bool>(
    modulus: Modulus<S>,
    factors: &[f64],
    node: usize,
    values: &mut [Line],
) {
    let [parent, left, right] = Factor::family(modulus, factors, node);
    let is_large = values.len() > 4 * BLOCK;
    for lines in quarters(values) {
        if is_large {
            lines.iter().for_each(|line| prefetch(std::slice::from_ref(*line), NEAR));
        }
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

/// Undoes [`split_twice`], but for a factor of 4 and the weight. Values within `4p/3` stay so.
#[inline(always)]
pub fn merge_twice<S: Vectors>(
    modulus: Modulus<S>,
    factors: &[f64],
    node: usize,
    values: &mut [Line],
    weight: Option<Factor<S>>,
) {
    let [parent, mut left, mut right] = Factor::family(modulus, factors, node);
    let mut of_sums = parent;
    if let Some(weight) = weight {
        (of_sums, left, right) = (parent.scaled(weight), left.scaled(weight), right.scaled(weight));
    }
    for lines in quarters(values) {
        let [a, b] = left.merge([modulus.load(lines[0]), modulus.load(lines[1])]);
        let [c, d] = right.merge([modulus.load(lines[2]), modulus.load(lines[3])]);
        let [a, c] = of_sums.merge([a, c]);
        let [b, d] = parent.merge([b, d]);
        let a = if let Some(weight) = weight { weight.times(a) } else { modulus.reduce(a) };
        (*lines[0], *lines[1], *lines[2], *lines[3]) = (a.line(), b.line(), c.line(), d.line());
    }
}

/// The layer that pairs values `GAP` apart, in a block whose first line is node `leaf`.
///
/// It leaves each pair of lines exchanged, but for the last layer. Meanwhile it prefetches its own
/// factors for the next block, and the next block of `later`.
#[inline(always)]
pub fn split_lanes<S: Vectors, const GAP: usize>(
    modulus: Modulus<S>,
    factors: &[f64],
    leaf: usize,
    block: &mut [Line],
    later: Option<&[Line]>,
) {
    let factors = factors[4 / GAP * leaf..][..4 / GAP * BLOCK].chunks_exact(8 / GAP);
    for (i, (pair, factors)) in block.as_chunks_mut::<2>().0.iter_mut().zip(factors).enumerate() {
        prefetch(factors, 4 / GAP * BLOCK);
        if let Some(later) = later {
            (0..2).for_each(|line| prefetch(later, BLOCK + 2 * i + line));
        }
        let [a, b] = Lanes::exchange::<GAP>([modulus.load(&pair[0]), modulus.load(&pair[1])]);
        let product = modulus.product(b, Lanes::spread::<GAP>(modulus.simd, factors));
        let x = [a + product, a - product];
        let [a, b] = if GAP == 1 { Lanes::exchange::<1>(x) } else { x };
        *pair = [a.line(), b.line()];
    }
}

/// Undoes the exchanges that [`split_lanes`] has left.
#[inline(always)]
pub fn in_order<S: Vectors>(modulus: Modulus<S>, pair: &[Line; 2]) -> [Lanes<S>; 2] {
    Lanes::exchange::<4>(Lanes::exchange::<2>([modulus.load(&pair[0]), modulus.load(&pair[1])]))
}

/// Undoes [`split_lanes`], but for a factor of 2. The last of the three layers centres its sums.
#[inline(always)]
pub fn merge_lanes<S: Vectors, const GAP: usize>(
    modulus: Modulus<S>,
    factors: &[f64],
    leaf: usize,
    block: &mut [Line],
) {
    let factors = factors[4 / GAP * leaf..][..4 / GAP * BLOCK].chunks_exact(8 / GAP);
    for (pair, factors) in block.as_chunks_mut::<2>().0.iter_mut().zip(factors) {
        prefetch(factors, 4 / GAP * BLOCK);
        if GAP > 1 {
            // Between them, these two layers ask for the whole of the next block.
            prefetch(pair, BLOCK + GAP / 4);
        }
        let x = [modulus.load(&pair[0]), modulus.load(&pair[1])];
        let [a, b] = if GAP == 1 { Lanes::exchange::<1>(x) } else { x };
        let sum = if GAP == 4 { modulus.reduce(a + b) } else { a + b };
        let product = modulus.product(a - b, Lanes::spread::<GAP>(modulus.simd, factors));
        let [a, b] = Lanes::exchange::<GAP>([sum, product]);
        *pair = [a.line(), b.line()];
    }
}
