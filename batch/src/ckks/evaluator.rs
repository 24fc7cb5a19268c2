//! Products, rotations and conjugation: the operations that need a key.

use std::collections::BTreeMap;

use rayon::prelude::*;
use veilhash_keys::Error;
use veilhash_keys::batch::{BIT_LEVEL, BatchKey, Chain, KeyName, PARITY_LEVEL, SUM_LEVEL};
use veilhash_ring::{NEAR, Poly, Sum, prefetch, vectorize};

use super::{Addend, AutomorphismKey, Ciphertext, SwitchingKey};

pub struct Evaluator {
    pub chain: &'static Chain,
    /// By level.
    relinearisations: BTreeMap<usize, SwitchingKey>,
    /// Those of the rounds and of packing, and the conjugation. Matrices hold their own.
    automorphisms: BTreeMap<KeyName, AutomorphismKey>,
}

impl Evaluator {
    pub fn new(key: &BatchKey) -> Result<Self, Error> {
        let relinearisations = (SUM_LEVEL + 1..PARITY_LEVEL + 1)
            .into_par_iter()
            .map(|level| Ok((level, SwitchingKey::load(key, KeyName::Relinearisation(level))?)));
        let names = key.names().filter(|name| match name {
            KeyName::Rotation { level, .. } => (SUM_LEVEL..=BIT_LEVEL).contains(level),
            name => *name == KeyName::Conjugation,
        });
        let automorphisms = (names.collect::<Vec<_>>().into_par_iter())
            .map(|name| Ok((name, AutomorphismKey::load(key, name)?)));
        Ok(Self {
            chain: key.chain,
            relinearisations: relinearisations.collect::<Result<_, Error>>()?,
            automorphisms: automorphisms.collect::<Result<_, Error>>()?,
        })
    }

    /// Slot `j` of the result is slot `j + steps` of the input. The batch key must have that rotation
    /// at the input's level.
    pub fn rotate(&self, input: &Ciphertext, steps: isize) -> Ciphertext {
        self.rotation(steps, input.level()).map_or_else(|| input.clone(), |key| key.apply(input))
    }

    /// The key of a rotation, unless it moves nothing.
    pub fn rotation(&self, steps: isize, level: usize) -> Option<&AutomorphismKey> {
        self.chain.parameters().rotation(steps, level).map(|name| &self.automorphisms[&name])
    }

    /// At [`PARITY_LEVEL`].
    pub fn conjugate(&self, input: &Ciphertext) -> Ciphertext {
        self.automorphisms[&KeyName::Conjugation].apply(input)
    }

    /// `factor · a · b`, one level down.
    pub fn multiply(&self, factor: i64, a: &Ciphertext, b: &Ciphertext) -> Ciphertext {
        self.product(a, b, None).to_level(a.level() - 1, factor)
    }

    /// `a · b + c`, one level down.
    pub fn multiply_add(&self, a: &Ciphertext, b: &Ciphertext, c: &Ciphertext) -> Ciphertext {
        self.product(a, b, Some(c)).to_level(a.level() - 1, 1)
    }

    /// The bytes that its keys take in memory.
    pub fn size(&self) -> usize {
        let automorphisms = self.automorphisms.values().map(|automorphism| &automorphism.key);
        automorphisms.chain(self.relinearisations.values()).map(SwitchingKey::size).sum()
    }

    /// `P · (a · b + c)`, before ModDown.
    fn product(&self, a: &Ciphertext, b: &Ciphertext, c: Option<&Ciphertext>) -> Ciphertext {
        let level = a.level();
        assert!(b.level() == level && c.is_none_or(|c| c.level() == level));
        let [square, mask, body] = &tensor(a, b, c)[..] else { unreachable!("it has three terms") };
        self.relinearisations[&level].times(square, [Addend::Plain(mask), Addend::Plain(body)])
    }
}

/// The phase of `a · b + c`, as what multiplies `secret²`, `−secret` and 1.
fn tensor(a: &Ciphertext, b: &Ciphertext, c: Option<&Ciphertext>) -> Vec<Poly> {
    let scale = a.chain.scale(a.level()).round() as i64;
    Poly::build_many(&a.body.basis(), |prime| {
        let [a, b] = [a, b].map(|factor| factor.limbs_or_zero(prime));
        let c = c.map(|c| c.limbs_or_zero(prime));
        let one = prime.centre(prime.reduce(scale));
        let [mut square, mut mask, mut body] = [(); 3].map(|()| prime.stale_limb());
        vectorize!(prime.instruction_set, |simd| {
            let modulus = prime.modulus(simd);
            for i in 0..prime.lines() {
                for limb in [a[0], a[1], b[0], b[1], &square, &mask, &body] {
                    prefetch(limb, i + NEAR);
                }
                let (a_mask, a_body) = (modulus.load(&a[0][i]), modulus.load(&a[1][i]));
                let (b_mask, b_body) = (modulus.load(&b[0][i]), modulus.load(&b[1][i]));
                square[i] = modulus.reduce(modulus.product(a_mask, b_mask)).line();
                let mut sums = [Sum::zero(simd); 2];
                sums[0].add_product(a_mask, b_body);
                sums[0].add_product(a_body, b_mask);
                sums[1].add_product(a_body, b_body);
                if let Some([c_mask, c_body]) = c {
                    sums[0].add_product(modulus.load(&c_mask[i]), modulus.splat(one));
                    sums[1].add_product(modulus.load(&c_body[i]), modulus.splat(one));
                }
                mask[i] = sums[0].centred(modulus).line();
                body[i] = sums[1].centred(modulus).line();
            }
        });
        vec![square, mask, body]
    })
}
