//! From one set of primes to another.
//!
//! With `F` the product of the primes `q_j`, the centred remainder of `x` modulo `F` is
//! `Σ share_j · F/q_j − wraps · F`, where `share_j = x · q_j/F mod q_j` and `wraps` is
//! `Σ share_j / q_j`, rounded. That sum is taken in `f64`, in a fixed order and from canonical
//! shares. So it depends on the residues alone, though a remainder within `2^-48 · F` of `±F/2`
//! may come out on the other side.

use rayon::prelude::*;

use crate::modular::rounded_product;
use crate::poly::{TASK_VALUES, each_prime};
use crate::{Lanes, Limb, Line, MAX_TERMS, Poly, Prime, Sum, Vectors, WIDTH};
use crate::{prefetch, vectorize, without};

/// The lines that go to every target prime before the next are read.
const TILE: usize = 16;
/// The lines whose sums are in registers together.
const ABREAST: usize = 2;

impl Poly {
    /// Takes the centred remainder modulo the product of `from` to the other primes `to`.
    pub fn lift(&self, from: &[&'static Prime], to: &[&'static Prime]) -> Self {
        let mut lifted = self.remainder(from, to, |_| 1, |_| 1);
        lifted.update(|prime, limb| prime.forward(limb, None));
        lifted
    }

    /// `self · factor · Q′ / Q`, rounded, where `Q` is its modulus and `Q′` the product of `to`.
    ///
    /// `Q′` need not divide `Q`: the polynomial is multiplied by the primes that it gains, and
    /// divided by those that it drops, of which there must be some.
    pub fn switch_modulus(&self, to: &[&'static Prime], factor: i64) -> Self {
        let gained = without(to, &self.basis());
        let dropped = without(&self.basis(), to);
        let above = |p: &Prime| p.product([p.reduce(factor), p.residue_of(&gained)]);
        let below = |p: &Prime| p.inverse(p.residue_of(&dropped));
        let mut result = self.remainder(&dropped, to, above, |p| p.value - below(p));
        result.update(|prime, limb| {
            let weight = prime.centre(prime.product([above(prime), below(prime)]));
            prime.forward(limb, self.find_limb(prime).map(|own| (own, weight)));
        });
        result
    }

    /// The coefficients, not yet in NTT form, of `after · (before · self mod F)`.
    fn remainder(
        &self,
        from: &[&'static Prime],
        to: &[&'static Prime],
        before: impl Fn(&Prime) -> u64 + Sync,
        after: impl Fn(&Prime) -> u64,
    ) -> Self {
        assert!((1..MAX_TERMS).contains(&from.len()), "the shares and the wraps fit one sum");
        let share = |p: &'static Prime| {
            let cofactor = p.residue_of(&without(from, &[p]));
            (p, p.backward(self.limb(p), p.product([before(p), p.inverse(cofactor)])))
        };
        let shares: Vec<_> = each_prime(from).map(share).collect();
        let cofactors: Vec<_> = from.iter().map(|&prime| without(from, &[prime])).collect();
        let target = |&prime: &&'static Prime| {
            let of_shares = cofactors.iter().map(|cofactor| prime.residue_of(cofactor));
            // A lone share is the remainder itself.
            let of_wraps = (from.len() > 1).then(|| prime.value - prime.residue_of(from));
            let after = after(prime);
            let weight = |weight| prime.centre(prime.product([weight, after]));
            Target { prime, weights: of_shares.chain(of_wraps).map(weight).collect() }
        };
        combine(&shares, &to.iter().map(target).collect::<Vec<_>>())
    }
}

/// A prime to convert to.
struct Target {
    prime: &'static Prime,
    /// What each share, and then the wraps, are multiplied by.
    weights: Vec<f64>,
}

/// Each target's weighted sum. Threads share the coefficients, as every target reads every share.
fn combine(shares: &[(&Prime, Limb)], targets: &[Target]) -> Poly {
    let first = shares[0].0;
    let mut limbs: Vec<_> = targets.iter().map(|t| (t.prime, t.prime.stale_limb())).collect();
    let span = first.lines().min(TASK_VALUES / WIDTH / 8);
    let mut tasks: Vec<Vec<&mut [Line]>> = (0..first.lines() / span).map(|_| Vec::new()).collect();
    for (_, limb) in &mut limbs {
        tasks.iter_mut().zip(limb.chunks_mut(span)).for_each(|(task, lines)| task.push(lines));
    }
    tasks.into_par_iter().enumerate().with_max_len(1).for_each(|(task, mut outputs)| {
        vectorize!(first.instruction_set, |simd| {
            let mut terms = [[[Line::default(); ABREAST]; MAX_TERMS]; TILE / ABREAST];
            for start in (0..span).step_by(TILE) {
                read_terms(simd, shares, task * span + start, &mut terms);
                for (target, output) in targets.iter().zip(&mut outputs) {
                    weigh_terms(simd, &terms, target, &mut output[start..][..TILE]);
                }
            }
        });
    });
    Poly { limbs }
}

/// For each step through a tile: the canonical shares, and then the wraps.
type Terms = [[[Line; ABREAST]; MAX_TERMS]; TILE / ABREAST];

#[inline(always)]
fn read_terms<S: Vectors>(simd: S, shares: &[(&Prime, Limb)], start: usize, terms: &mut Terms) {
    for (step, terms) in terms.iter_mut().enumerate() {
        let mut fractions = [Lanes::splat(simd, 0.0); ABREAST];
        for ((prime, share), term) in shares.iter().zip(&mut *terms) {
            let modulus = prime.modulus(simd);
            let share = &share[start + step * ABREAST..][..ABREAST];
            for i in 0..ABREAST {
                prefetch(share, i + TILE);
                let share = modulus.reduce(modulus.load(&share[i]));
                fractions[i] = share.mul_add(modulus.reciprocal, fractions[i]);
                term[i] = share.line();
            }
        }
        for (wraps, fraction) in terms[shares.len()].iter_mut().zip(fractions) {
            *wraps = rounded_product(fraction, Lanes::splat(simd, 1.0)).line();
        }
    }
}

#[inline(always)]
fn weigh_terms<S: Vectors>(simd: S, terms: &Terms, target: &Target, output: &mut [Line]) {
    let modulus = target.prime.modulus(simd);
    for (terms, output) in terms.iter().zip(output.as_chunks_mut::<ABREAST>().0) {
        let mut sums = [Sum::zero(simd); ABREAST];
        for (term, &weight) in terms.iter().zip(&target.weights) {
            for i in 0..ABREAST {
                sums[i].add_product(modulus.load(&term[i]), modulus.splat(weight));
            }
        }
        for i in 0..ABREAST {
            prefetch(output, i + TILE);
            output[i] = sums[i].centred(modulus).line();
        }
    }
}
