//! Polynomials modulo a product of primes, always in NTT form.

use bytemuck::{cast_slice, cast_slice_mut};
use rayon::prelude::*;

use crate::{Basis, DEGREES, Limb, Line, Prime, WIDTH, vectorize};

/// The fewest values that are worth handing to another thread.
pub(crate) const TASK_VALUES: usize = 1 << 15;

static ZEROS: [Line; *DEGREES.end() / WIDTH] = [Line([0.0; WIDTH]); _];

/// A polynomial, as a limb for each prime.
///
/// An operation runs over the primes of `self`. The other operands may have more, which is how one
/// secret serves every level.
#[derive(Clone)]
pub struct Poly {
    pub(crate) limbs: Vec<(&'static Prime, Limb)>,
}

impl Poly {
    /// From a function that gives each prime's limb, centred.
    pub fn build(basis: &[&'static Prime], limb: impl Fn(&'static Prime) -> Limb + Sync) -> Self {
        Self { limbs: each_prime(basis).map(|prime| (prime, limb(prime))).collect() }
    }

    /// Several polynomials, from a function that gives all their limbs for one prime.
    pub fn build_many(
        basis: &[&'static Prime],
        limbs: impl Fn(&'static Prime) -> Vec<Limb> + Sync,
    ) -> Vec<Self> {
        let by_prime: Vec<Vec<Limb>> = each_prime(basis).map(&limbs).collect();
        let mut polys = vec![Self { limbs: Vec::new() }; by_prime[0].len()];
        for (&prime, limbs) in basis.iter().zip(by_prime) {
            polys.iter_mut().zip(limbs).for_each(|(poly, limb)| poly.limbs.push((prime, limb)));
        }
        polys
    }

    /// The zero polynomial.
    pub fn zero(basis: &[&'static Prime]) -> Self {
        Self::build(basis, |prime| {
            let mut limb = prime.stale_limb();
            limb.fill(Line::default());
            limb
        })
    }

    /// From as many coefficients as the degree, each within 2^52.
    pub fn from_coefficients(coefficients: &[i64], basis: &[&'static Prime]) -> Self {
        assert_eq!(coefficients.len(), basis[0].degree);
        let mut floats = basis[0].stale_limb();
        for (float, &coefficient) in cast_slice_mut(&mut floats).iter_mut().zip(coefficients) {
            *float = coefficient as f64;
        }
        Self::build(basis, |prime| {
            let mut limb = centred(prime, &floats);
            prime.forward(&mut limb, None);
            limb
        })
    }

    /// The coefficients modulo the first prime, within half of it.
    pub fn coefficients(&self) -> Vec<i64> {
        let (prime, limb) = &self.limbs[0];
        let values = centred(prime, &prime.backward(limb, 1));
        cast_slice::<_, f64>(&values).iter().map(|&value| value as i64).collect()
    }

    /// Its primes.
    pub fn basis(&self) -> Basis {
        self.limbs.iter().map(|limb| limb.0).collect()
    }

    /// Its values modulo a prime, if it has that one.
    pub fn find_limb(&self, prime: &Prime) -> Option<&[Line]> {
        self.limbs.iter().find(|limb| limb.0 == prime).map(|limb| &limb.1[..])
    }

    /// Its values modulo one of its primes.
    pub fn limb(&self, prime: &Prime) -> &[Line] {
        self.find_limb(prime).expect("an operand has every prime of the result")
    }

    /// For a polynomial that is about to be multiplied by the primes that it lacks.
    pub fn limb_or_zero(&self, prime: &Prime) -> &[Line] {
        self.find_limb(prime).unwrap_or(&ZEROS[..prime.lines()])
    }

    /// The same polynomial modulo some of its primes.
    pub fn modulo(&self, basis: &[&'static Prime]) -> Self {
        Self::build(basis, |prime| centred(prime, self.limb(prime)))
    }

    /// Changes each limb in place.
    pub(crate) fn update(&mut self, update: impl Fn(&Prime, &mut Limb) + Sync) {
        let least = self.limbs.first().map_or(1, |limb| TASK_VALUES / limb.0.degree);
        let limbs = self.limbs.par_iter_mut().with_min_len(least).with_max_len(least);
        limbs.for_each(|(prime, limb)| update(prime, limb));
    }
}

/// The primes, in tasks as small as pay, so that threads finish together.
pub(crate) fn each_prime(
    basis: &[&'static Prime],
) -> impl IndexedParallelIterator<Item = &'static Prime> {
    let least = basis.first().map_or(1, |prime| TASK_VALUES / prime.degree);
    basis.par_iter().copied().with_min_len(least).with_max_len(least)
}

fn centred(prime: &Prime, values: &[Line]) -> Limb {
    let mut limb = prime.stale_limb();
    vectorize!(prime.instruction_set, |simd| {
        let modulus = prime.modulus(simd);
        for (line, value) in limb.iter_mut().zip(values) {
            *line = modulus.reduce(modulus.load(value)).line();
        }
    });
    limb
}
