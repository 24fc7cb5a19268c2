//! RLWE ciphertexts, and what can be done to them without a key.

use veilhash_keys::batch::Chain;
use veilhash_ring::{Line, Poly, Prime};

/// An encryption of a polynomial. Its phase is `body − mask · secret`, as in TFHE.
///
/// No scale is stored: it is the level's own, or that times the other factor's between a product and
/// [`Self::to_level`]. Within a key switch it has special primes too, and so no level.
#[derive(Clone)]
pub struct Ciphertext {
    pub chain: &'static Chain,
    pub mask: Poly,
    pub body: Poly,
}

impl Ciphertext {
    /// A plaintext, as a ciphertext under any secret.
    pub fn trivial(chain: &'static Chain, body: Poly) -> Self {
        Self { chain, mask: Poly::zero(&body.basis()), body }
    }

    /// Takes polynomials two at a time: a mask, and then a body.
    pub fn from_pairs(chain: &'static Chain, polys: Vec<Poly>) -> Vec<Self> {
        let mut polys = polys.into_iter();
        std::iter::from_fn(|| Some(Self { chain, mask: polys.next()?, body: polys.next()? }))
            .collect()
    }

    /// The sum of one or more ciphertexts over the same primes.
    pub fn sum(terms: &[&Self]) -> Self {
        let sum = |poly: fn(&Self) -> &Poly| {
            Poly::sum(&terms.iter().map(|term| poly(term)).collect::<Vec<_>>())
        };
        Self { chain: terms[0].chain, mask: sum(|term| &term.mask), body: sum(|term| &term.body) }
    }

    pub fn level(&self) -> usize {
        self.chain.level_of(&self.body.basis()).expect("the primes of a level")
    }

    /// The mask's and the body's limbs, which are zero for a prime that it lacks.
    pub fn limbs_or_zero(&self, prime: &Prime) -> [&[Line]; 2] {
        [self.mask.limb_or_zero(prime), self.body.limb_or_zero(prime)]
    }

    pub fn map(&self, map: impl Fn(&Poly) -> Poly + Sync) -> Self {
        let (mask, body) = rayon::join(|| map(&self.mask), || map(&self.body));
        Self { chain: self.chain, mask, body }
    }

    /// Multiplies by `factor`, and by the modulus of `level` over its own. This is ModDown and
    /// rescaling in one.
    pub fn to_level(&self, level: usize, factor: i64) -> Self {
        self.map(|poly| poly.switch_modulus(self.chain.basis(level), factor))
    }

    /// Adds a real value to each slot, by its index.
    pub fn plus_slots(self, slot: impl FnMut(usize) -> f64) -> Self {
        let (chain, level) = (self.chain, self.level());
        let addend = chain.encoder().encode_real(slot, chain.scale(level), chain.basis(level));
        Self { body: self.body.plus(&addend), ..self }
    }

    pub fn plus_constant(self, constant: f64) -> Self {
        let integer = (constant * self.chain.scale(self.level())).round() as i64;
        Self { body: self.body.plus_integer(integer), ..self }
    }

    /// Costs a level.
    pub fn times_constant(&self, constant: f64) -> Self {
        let level = self.level();
        self.to_level(level - 1, (constant * self.chain.plain_scale(level)).round() as i64)
    }

    /// The same values at a level that is no higher. Dropping primes would keep the old scale, so
    /// this multiplies by 1 instead.
    pub fn at_level(&self, level: usize) -> Self {
        match self.level().checked_sub(level).expect("only a bootstrap raises the level") {
            0 => self.clone(),
            drop => (1..drop).fold(self.times_constant(1.0), |lower, _| lower.times_constant(1.0)),
        }
    }

    /// Exact and free of levels, as `X^slots` is `i` in every slot.
    pub fn times_i(&self) -> Self {
        self.map(Poly::times_i)
    }

    pub fn plus(&self, other: &Self) -> Self {
        self.zip(other, Poly::plus)
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.zip(other, Poly::minus)
    }

    fn zip(&self, other: &Self, map: impl Fn(&Poly, &Poly) -> Poly) -> Self {
        assert_eq!(self.body.basis(), other.body.basis());
        let mask = map(&self.mask, &other.mask);
        Self { chain: self.chain, mask, body: map(&self.body, &other.body) }
    }
}
