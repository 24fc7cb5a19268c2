//! `X → X^exponent`, which in NTT form moves whole lines and reorders their lanes.

use crate::lanes::Order;
use crate::scalar::{bit_reverse, power};
use crate::{Lanes, Line, NEAR, Poly, Vectors, WIDTH, prefetch, vectorize};

/// A map `X → X^exponent`, for an odd exponent.
pub struct Automorphism {
    /// For each line, the position that its first lane comes from.
    sources: Vec<u16>,
    /// Where all lanes come from, by the lane that the first comes from.
    orders: [Order; WIDTH],
}

impl Automorphism {
    /// The exponent `5^steps`. With slot `j` as the value at `ψ^(5^j)`, slot `j` of the result is
    /// slot `j + steps` of the input.
    pub fn rotation(steps: isize, degree: usize) -> Self {
        let steps = steps.rem_euclid(degree as isize / 2);
        Self::new(power(5, steps as u64, 2 * degree as u64) as usize, degree)
    }

    /// The exponent −1, which conjugates every slot.
    pub fn conjugation(degree: usize) -> Self {
        Self::new(2 * degree - 1, degree)
    }

    fn new(exponent: usize, degree: usize) -> Self {
        let reverse = |k| bit_reverse(k, degree);
        let source =
            |position| reverse(((2 * reverse(position) + 1) * exponent / 2) & (degree - 1));
        let firsts = (0..degree).step_by(WIDTH);
        let sources: Vec<u16> = firsts.map(|first| source(first) as u16).collect();
        let orders = std::array::from_fn(|lane| {
            let line = sources.iter().position(|&first| usize::from(first) % WIDTH == lane);
            line.map_or_else(Order::default, |i| Order::new(|j| source(WIDTH * i + j) % WIDTH))
        });
        Self { sources, orders }
    }

    /// Where line `i` of the image of any limb comes from.
    #[inline(always)]
    pub fn source(&self, i: usize) -> Source<'_> {
        let first = usize::from(self.sources[i]);
        let later = usize::from(self.sources[(i + NEAR) & (self.sources.len() - 1)]);
        Source { line: first / WIDTH, later: later / WIDTH, order: &self.orders[first % WIDTH] }
    }

    /// The image of a polynomial.
    pub fn apply(&self, poly: &Poly) -> Poly {
        Poly::build(&poly.basis(), |prime| {
            let values = poly.limb(prime);
            let mut image = prime.stale_limb();
            vectorize!(prime.instruction_set, |simd| {
                for (i, line) in image.iter_mut().enumerate() {
                    let source = self.source(i);
                    source.prefetch_later(values);
                    *line = source.read(simd, values).line();
                }
            });
            image
        })
    }
}

/// Where one line of an automorphism's image comes from.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    line: usize,
    /// Where the line that is [`NEAR`] further on comes from.
    later: usize,
    order: &'a Order,
}

impl Source<'_> {
    /// That line of the image of `limb`.
    #[inline(always)]
    pub fn read<S: Vectors>(self, simd: S, limb: &[Line]) -> Lanes<S> {
        Lanes::load_permuted(simd, &limb[self.line], self.order)
    }

    /// Asks the cache for what a later line of the image will need.
    #[inline(always)]
    pub fn prefetch_later(self, limb: &[Line]) {
        prefetch(limb, self.later);
    }
}
