//! Sums and products of polynomials, which in NTT form go value by value.

use crate::{Line, MAX_TERMS, NEAR, Poly, Prime, Sum, prefetch, vectorize};

/// A new limb, whose line `i` is a value within 2^52, centred.
macro_rules! limb_from {
    ($prime:ident, |$modulus:ident, $i:ident| $value:expr) => {{
        let mut limb = $prime.stale_limb();
        vectorize!($prime.instruction_set, |simd| {
            let $modulus = $prime.modulus(simd);
            for ($i, line) in limb.iter_mut().enumerate() {
                *line = $modulus.reduce($value).line();
            }
        });
        limb
    }};
}

impl Poly {
    /// `self + other`.
    pub fn plus(&self, other: &Self) -> Self {
        Self::build(&self.basis(), |prime| {
            let (a, b) = (self.limb(prime), other.limb(prime));
            limb_from!(prime, |modulus, i| modulus.load(&a[i]) + modulus.load(&b[i]))
        })
    }

    /// `self − other`.
    pub fn minus(&self, other: &Self) -> Self {
        Self::build(&self.basis(), |prime| {
            let (a, b) = (self.limb(prime), other.limb(prime));
            limb_from!(prime, |modulus, i| modulus.load(&a[i]) - modulus.load(&b[i]))
        })
    }

    /// `self · other`.
    pub fn times(&self, other: &Self) -> Self {
        Self::build(&self.basis(), |prime| {
            let (a, b) = (self.limb(prime), other.limb(prime));
            limb_from!(prime, |modulus, i| modulus
                .product(modulus.load(&a[i]), modulus.load(&b[i])))
        })
    }

    /// Adds to the constant coefficient.
    pub fn plus_integer(&self, integer: i64) -> Self {
        Self::build(&self.basis(), |prime| {
            let (a, addend) = (self.limb(prime), prime.centre(prime.reduce(integer)));
            limb_from!(prime, |modulus, i| modulus.load(&a[i]) + modulus.splat(addend))
        })
    }

    /// Multiplies by the integer that has these residues.
    pub fn times_integer(&self, residue: impl Fn(&Prime) -> u64 + Sync) -> Self {
        Self::build(&self.basis(), |prime| {
            let (a, factor) = (self.limb(prime), prime.centre(residue(prime)));
            limb_from!(prime, |modulus, i| modulus
                .product(modulus.load(&a[i]), modulus.splat(factor)))
        })
    }

    /// Multiplies by `X^(degree / 2)`, whose NTT is a root of −1 and then its negative.
    pub fn times_i(&self) -> Self {
        Self::build(&self.basis(), |prime| {
            let (a, root) = (self.limb(prime), prime.imaginary_unit());
            limb_from!(prime, |modulus, i| {
                let root = if i < a.len() / 2 { root } else { -root };
                modulus.product(modulus.load(&a[i]), modulus.splat(root))
            })
        })
    }

    /// The sum of one or more polynomials, over the primes of the first.
    pub fn sum(terms: &[&Self]) -> Self {
        // Centred values are within 2^48, so this many add up exactly.
        assert!(terms.len() <= 32);
        Self::build(&terms[0].basis(), |prime| {
            let limbs: Vec<&[Line]> = terms.iter().map(|term| term.limb(prime)).collect();
            limb_from!(prime, |modulus, i| {
                let mut sum = modulus.splat(0.0);
                for limb in &limbs {
                    prefetch(limb, i + NEAR);
                    sum = sum + modulus.load(&limb[i]);
                }
                sum
            })
        })
    }

    /// `Σ a · b` over one or more pairs, and over the primes of the first factor.
    pub fn sum_of_products(pairs: &[(&Self, &Self)]) -> Self {
        Self::build(&pairs[0].0.basis(), |prime| {
            let pairs: Vec<_> = pairs.iter().map(|(a, b)| (a.limb(prime), b.limb(prime))).collect();
            let mut limb = prime.stale_limb();
            limb.fill(Line::default());
            vectorize!(prime.instruction_set, |simd| {
                let modulus = prime.modulus(simd);
                for pairs in pairs.chunks(MAX_TERMS) {
                    for (i, line) in limb.iter_mut().enumerate() {
                        let mut sum = Sum::of(modulus.load(line));
                        for (a, b) in pairs {
                            prefetch(a, i + NEAR / 4);
                            prefetch(b, i + NEAR / 4);
                            sum.add_product(modulus.load(&a[i]), modulus.load(&b[i]));
                        }
                        *line = sum.centred(modulus).line();
                    }
                }
            });
            limb
        })
    }
}
