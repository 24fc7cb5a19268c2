//! What each key of a batch key encrypts. A row's phase is `body − Σ mask · secret`.

use std::slice;

use rayon::prelude::*;
use veilhash_ring::{Automorphism, Poly, Prime};

use super::random::{Stream, draw_capped, masks};
use super::{BatchKeyInfo, BatchSecrets, Decomposition, KeyName, RowShape, Ties};
use crate::KeyId;

impl BatchSecrets {
    /// The file of the batch key, as an addition to the key with that id. It is tied to no `tfhe-rs`
    /// key, so only tests have a use for it.
    #[doc(hidden)]
    pub fn file(&self, key: KeyId) -> Vec<u8> {
        let ties = (!self.parameters.is_native()).then(Ties::default);
        self.file_with(&BatchKeyInfo { ties, ..BatchKeyInfo::native(key, self.parameters) })
    }

    pub(super) fn file_with(&self, info: &BatchKeyInfo) -> Vec<u8> {
        let mut seed = [0; 32];
        Stream::new(&self.entropy, "seed", &[]).fill(&mut seed);
        let keys = KeyName::all(self.parameters, self.chain);
        info.seal(&seed, keys.iter().map(|(_, shape)| shape.bytes()).sum(), |mut bytes| {
            let writers = keys.iter().enumerate().map(|(index, (name, shape))| {
                let bytes = bytes.split_off_mut(..shape.bytes()).expect("the sizes add up");
                (*name, RowWriter { secrets: self, seed: &seed, index, shape, bytes })
            });
            let writers: Vec<_> = writers.collect();
            writers.into_par_iter().with_max_len(1).for_each(|(name, rows)| self.write(name, rows));
        })
    }

    fn write(&self, name: KeyName, rows: RowWriter) {
        let dense = || self.dense.modulo(&rows.shape.basis);
        let (from, to) = match name {
            KeyName::Raise => return self.write_raise(rows),
            KeyName::Packing(_) | KeyName::Entry(_) | KeyName::Exit => {
                return self.write_bridge(name, rows);
            }
            KeyName::ToSparse => (dense(), &self.sparse),
            KeyName::Relinearisation(_) => (negated(&dense().times(&self.dense)), &self.dense),
            KeyName::Conjugation | KeyName::Rotation { .. } => {
                (name.automorphism(self.chain).expect("it has one").apply(&dense()), &self.dense)
            }
        };
        rows.write_switching(&name.decomposition(self.chain).expect("a hybrid key"), &from, to);
    }

    /// For each diagonal `d` and its rotation `σ`, a row encrypts `−d · σ(sparse)`.
    fn write_raise(&self, rows: RowWriter) {
        let parameters = self.chain.parameters();
        let diagonals = self.chain.raise_diagonals();
        let minus_sparse = negated(&self.sparse.modulo(&rows.shape.basis));
        rows.write(slice::from_ref(&self.dense), |k| {
            let steps = (k as isize) << parameters.raise_layers.start;
            Automorphism::rotation(steps, parameters.degree)
                .apply(&minus_sparse)
                .times(&diagonals[k])
        });
    }
}

/// The place in the file of one key's rows.
pub(super) struct RowWriter<'a> {
    secrets: &'a BatchSecrets,
    seed: &'a [u8; 32],
    /// The key's number in the file, which gives it masks and errors of its own.
    index: usize,
    pub shape: &'a RowShape,
    bytes: &'a mut [u8],
}

impl RowWriter<'_> {
    /// Encrypts each row's message under `secret`, which has as many polynomials as the rank.
    pub fn write(self, secret: &[Poly], message: impl Fn(usize) -> Poly + Sync) {
        let Self { secrets, seed, index, shape, bytes } = self;
        assert_eq!(secret.len(), shape.rank);
        let parameters = secrets.chain.parameters();
        let (degree, deviation) = (shape.basis[0].degree, parameters.noise_deviation);
        bytes.par_chunks_mut(shape.row_bytes()).enumerate().for_each(|(row, bytes)| {
            let mut stream = Stream::new(&secrets.entropy, "error", &[index, row]);
            let mut draw = || stream.gaussian(degree, deviation);
            let error = if degree == parameters.degree {
                draw_capped(secrets.chain, deviation * deviation, parameters.error_cap, draw)
            } else {
                draw()
            };
            let error = Poly::from_coefficients(&error, &shape.basis);
            let masks = masks(seed, index, row, shape);
            let hidden = Poly::sum_of_products(&masks.iter().zip(secret).collect::<Vec<_>>());
            Poly::sum(&[&hidden, &error, &message(row)]).pack_into(bytes);
        });
    }

    /// A hybrid switching key. Row `j` encrypts `−P · from` modulo the primes of digit `j`, and 0
    /// modulo the others. `from` must have exactly the key's primes.
    pub fn write_switching(self, decomposition: &Decomposition, from: &Poly, to: &Poly) {
        self.write(slice::from_ref(to), |row| {
            from.times_integer(|prime: &Prime| {
                let in_digit = decomposition.digits[row].contains(&prime);
                if in_digit { prime.value - decomposition.special_product(prime) } else { 0 }
            })
        });
    }
}

fn negated(poly: &Poly) -> Poly {
    poly.times_integer(|prime| prime.reduce(-1))
}
