//! A bootstrapper together with its CKKS secret, with which tests encrypt and decrypt.

use num_complex::Complex64;
use veilhash_keys::batch::{BatchKey, BatchSecrets, Cell, Chain, Layout};
use veilhash_keys::{Catalogue, KeyId, Parameters};
use veilhash_ring::Poly;

use crate::bootstrap::Bootstrapper;
use crate::ckks::Ciphertext;

pub struct Fixture {
    pub secret: Poly,
    pub bootstrapper: Bootstrapper,
}

impl Fixture {
    pub fn new(parameters: &'static Parameters, chain: &'static Chain) -> Self {
        let wire_key = vec![0; parameters.wire_dimension().0];
        let secrets = BatchSecrets::from_entropy(parameters, &wire_key, &[1; 32]);
        let file = secrets.file(KeyId([0; 32]));
        let catalogue = Catalogue(std::slice::from_ref(parameters));
        let key = BatchKey::open_on(&file, catalogue, |_| chain).unwrap();
        Self { secret: secrets.dense, bootstrapper: Bootstrapper::new(&key).unwrap() }
    }

    /// Lanes with an integer in each cell, under masks that are seeded.
    pub fn encrypt(
        &self,
        layout: Layout,
        level: usize,
        value: impl Fn(Cell) -> f64,
    ) -> Vec<Ciphertext> {
        let chain = self.bootstrapper.chain();
        let mut rng = fastrand::Rng::with_seed(1);
        let encrypt = |lane| {
            let slot = |slot| {
                let (z, row) = (slot / layout.rows_per_group, slot % layout.rows_per_group);
                if row < layout.rows { value(Cell { lane, z, row }) } else { 0.0 }
            };
            let plain = chain.encoder().encode_real(slot, chain.scale(level), chain.basis(level));
            let mask = Poly::uniform(chain.basis(level), |bytes| rng.fill(bytes));
            Ciphertext { chain, body: plain.plus(&mask.times(&self.secret)), mask }
        };
        (0..layout.lanes).map(encrypt).collect()
    }

    /// The coefficients of the phase, which must fit the first prime.
    pub fn phase(&self, ciphertext: &Ciphertext) -> Vec<i64> {
        ciphertext.body.minus(&ciphertext.mask.times(&self.secret)).coefficients()
    }

    pub fn slots(&self, ciphertext: &Ciphertext) -> Vec<Complex64> {
        let chain = ciphertext.chain;
        chain.encoder().decode(&self.phase(ciphertext), chain.scale(ciphertext.level()))
    }
}
