//! Hybrid key switching. A key serves one level.

use std::slice::from_ref;

use rayon::prelude::*;
use veilhash_keys::Error;
use veilhash_keys::batch::{BatchKey, Chain, Decomposition, KeyName};
use veilhash_ring::{Automorphism, Limb, Line, NEAR, Poly, Prime, Rows, Sum, Table, Vectors};
use veilhash_ring::{prefetch, vectorize, without};

use super::Ciphertext;

/// A polynomial, cut into digits that each have the special primes too.
pub struct Digits<'a> {
    whole: &'a Poly,
    /// Each lacks its own primes, where it equals the whole.
    lifted: Vec<Poly>,
}

impl<'a> Digits<'a> {
    /// ModUp.
    pub fn new(whole: &'a Poly, decomposition: &Decomposition) -> Self {
        let lift = |digit: &Vec<_>| whole.lift(digit, &without(&decomposition.extended, digit));
        Self { whole, lifted: decomposition.digits.par_iter().map(lift).collect() }
    }

    /// Each digit's limb.
    pub fn limbs(&self, prime: &Prime) -> Vec<&[Line]> {
        let limbs = self.lifted.iter().map(|digit| digit.find_limb(prime));
        limbs.map(|limb| limb.unwrap_or_else(|| self.whole.limb(prime))).collect()
    }
}

/// What a key switch adds to its mask or its body, while that is in registers.
#[derive(Clone, Copy)]
pub enum Addend<'a> {
    Nothing,
    /// A polynomial over the level's primes, which is multiplied by `P`.
    Plain(&'a Poly),
    /// One that has the special primes, and the factor `P`, already.
    Extended(&'a Poly),
}

pub struct SwitchingKey {
    chain: &'static Chain,
    decomposition: Decomposition,
    /// For each digit, a mask and a body.
    rows: Table,
}

impl SwitchingKey {
    pub fn load(key: &BatchKey, name: KeyName) -> Result<Self, Error> {
        let decomposition = name.decomposition(key.chain).expect("a hybrid key");
        Ok(Self { chain: key.chain, decomposition, rows: Table::new(&key.rows(name)?) })
    }

    /// The same phase under the other secret.
    pub fn switch(&self, input: &Ciphertext) -> Ciphertext {
        let addends = [Addend::Nothing, Addend::Plain(&input.body)];
        self.times(&input.mask, addends).to_level(input.level(), 1)
    }

    /// An encryption of `−P · mask · old secret` under the new one, plus a mask and a body. It still
    /// has the special primes.
    pub fn times(&self, mask: &Poly, addends: [Addend; 2]) -> Ciphertext {
        let digits = Digits::new(mask, &self.decomposition);
        let polys = Poly::build_many(&self.decomposition.extended, |prime| {
            let special = prime.centre(self.decomposition.special_product(prime));
            let addends = addends.map(|addend| match addend {
                Addend::Nothing => None,
                Addend::Plain(poly) => poly.find_limb(prime).map(|limb| (limb, special)),
                Addend::Extended(poly) => Some((poly.limb(prime), 1.0)),
            });
            let (digits, rows) = (digits.limbs(prime), self.rows.rows(prime));
            let mut limbs = [prime.stale_limb(), prime.stale_limb()];
            vectorize!(prime.instruction_set, |simd| {
                inner_product(simd, prime, &digits, rows, addends, &mut limbs);
            });
            limbs.into()
        });
        Ciphertext::from_pairs(self.chain, polys).remove(0)
    }

    /// The bytes that it takes in memory.
    pub fn size(&self) -> usize {
        self.rows.size()
    }
}

/// `Σ digit · row`, as a mask and a body, each plus a limb times a constant.
#[inline(always)]
fn inner_product<S: Vectors>(
    simd: S,
    prime: &Prime,
    digits: &[&[Line]],
    rows: Rows,
    addends: [Option<(&[Line], f64)>; 2],
    [mask, body]: &mut [Limb; 2],
) {
    let modulus = prime.modulus(simd);
    for (i, (mask, body)) in mask.iter_mut().zip(body.iter_mut()).enumerate() {
        let mut sums = [Sum::zero(simd); 2];
        for (digit, row) in digits.iter().zip(rows.get(i).as_chunks::<2>().0) {
            rows.prefetch_after(row, 0, 1);
            prefetch(digit, i + NEAR);
            let digit = modulus.load(&digit[i]);
            sums[0].add_product(digit, modulus.load(&row[0]));
            sums[1].add_product(digit, modulus.load(&row[1]));
        }
        for (sum, addend) in sums.iter_mut().zip(addends) {
            if let Some((limb, weight)) = addend {
                prefetch(limb, i + NEAR);
                sum.add_product(modulus.load(&limb[i]), modulus.splat(weight));
            }
        }
        prefetch(from_ref(mask), NEAR);
        prefetch(from_ref(body), NEAR);
        *mask = sums[0].centred(modulus).line();
        *body = sums[1].centred(modulus).line();
    }
}

/// An automorphism, and the key that brings its result back under the secret.
pub struct AutomorphismKey {
    pub automorphism: Automorphism,
    pub key: SwitchingKey,
}

impl AutomorphismKey {
    /// For a rotation or the conjugation.
    pub fn load(key: &BatchKey, name: KeyName) -> Result<Self, Error> {
        let automorphism = name.automorphism(key.chain).expect("the key of an automorphism");
        Ok(Self { automorphism, key: SwitchingKey::load(key, name)? })
    }

    pub fn apply(&self, input: &Ciphertext) -> Ciphertext {
        self.apply_extended(input).to_level(input.level(), 1)
    }

    /// `P` times the image, before ModDown.
    pub fn apply_extended(&self, input: &Ciphertext) -> Ciphertext {
        let image = input.map(|poly| self.automorphism.apply(poly));
        self.key.times(&image.mask, [Addend::Nothing, Addend::Plain(&image.body)])
    }
}
