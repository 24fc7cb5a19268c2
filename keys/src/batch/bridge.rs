//! The keys that lead from wires to the CKKS secret and back, and the noise that they add.
//!
//! Those under the wire key have a mask for each of its `k` polynomials, so they are GLWE ciphertexts
//! like any other under that key, only modulo one prime.

use std::iter::once;

use veilhash_ring::{Poly, Prime};
use zeroize::Zeroizing;

use super::generate::RowWriter;
use super::{BatchKey, BatchSecrets, Chain, KeyName, PackingKey, RowShape, TOP_LEVEL};
use crate::noise::digit_power;
use crate::{Error, Parameters};

/// How many bits of each word of a wire's mask are packed. More would cut the rounding error but
/// multiply the key's noise; with these, the two are about equal.
pub const PACKING_BITS: u32 = 21;

/// On the way out, each word of a mask is cut into two digits of this many bits.
pub const EXIT_DIGIT_BITS: u32 = u32::BITS / 2;

/// The bridge's keys under the wire key. Each row is a mask, and then a body.
pub struct BridgeKey {
    /// Row `i` encrypts the wire key's bit `i`, over `2^PACKING_BITS` of the torus.
    pub packing: Vec<Vec<Poly>>,
    /// The same for the list key's bits. A native key has none.
    pub list_packing: Vec<Vec<Poly>>,
    /// The prime of those two, in the wires' ring.
    pub small_prime: &'static Prime,
    /// For each digit, the CKKS secret under the spread wire key.
    pub exit: Vec<Vec<Poly>>,
    /// The prime of `exit`, in the large ring.
    pub large_prime: &'static Prime,
}

/// The variances, on the torus, that the bridge adds to a wire.
#[derive(Clone, Copy, Debug)]
pub struct BridgeNoise {
    /// Of packing it into a GLWE ciphertext.
    pub packing: f64,
    /// Of rounding that ciphertext to the modulus of level 0, before its key switches.
    pub entry_rounding: f64,
    /// Of the way from level 0 to a wire.
    pub exit: f64,
}

impl BatchKey<'_> {
    /// Reads the bridge's keys under the wire key.
    pub fn bridge(&self) -> Result<BridgeKey, Error> {
        let polynomials = self.parameters.glwe_dimension.0 + 1;
        let rows = |name| -> Result<Vec<Vec<Poly>>, Error> {
            let mut polys = self.rows(name)?.into_iter();
            let rows = 0..polys.len() / polynomials;
            Ok(rows.map(|_| polys.by_ref().take(polynomials).collect()).collect())
        };
        Ok(BridgeKey {
            packing: rows(KeyName::Packing(PackingKey::Wire))?,
            list_packing: match self.parameters.is_native() {
                true => Vec::new(),
                false => rows(KeyName::Packing(PackingKey::List))?,
            },
            small_prime: self.chain.wire_prime(),
            exit: rows(KeyName::Exit)?,
            large_prime: large_prime(self.chain),
        })
    }
}

impl BridgeNoise {
    /// The noise under a key of this set.
    pub fn new(parameters: &Parameters) -> Self {
        let chain = parameters.batch.chain();
        let wire_dimension = parameters.wire_dimension().0;
        let degree = parameters.batch.degree;
        // No coefficient of either secret is above 1 in magnitude.
        let rounding = |words: usize, modulus: f64| (words + 1) as f64 / 12.0 / modulus.powi(2);
        let error = (parameters.batch.noise_deviation / large_prime(chain).value as f64).powi(2);
        let products = |terms: usize, bits: u32| terms as f64 * digit_power(bits as usize) * error;
        let to_words = |words: usize| rounding(words, 2f64.powi(32));
        Self {
            packing: rounding(wire_dimension, f64::from(1 << PACKING_BITS))
                + products(wire_dimension * parameters.polynomial_size.0, PACKING_BITS)
                + to_words(wire_dimension),
            entry_rounding: rounding(wire_dimension, chain.q0().value as f64),
            exit: to_words(degree)
                + products(2 * degree, EXIT_DIGIT_BITS)
                + to_words(wire_dimension),
        }
    }
}

impl BatchSecrets {
    pub(super) fn write_bridge(&self, name: KeyName, rows: RowWriter) {
        let basis = rows.shape.basis.clone();
        let degree = basis[0].degree;
        let size = self.parameters.polynomial_size.0;
        let spread = |polynomial: &[i64]| {
            let mut coefficients = Zeroizing::new(vec![0; degree]);
            let places = coefficients.iter_mut().step_by(degree / size);
            places.zip(polynomial).for_each(|(place, &bit)| *place = bit);
            Poly::from_coefficients(&coefficients, &basis)
        };
        let wire_key: Vec<Poly> = self.wire.chunks(size).map(spread).collect();
        let fraction = |bits: u32| (basis[0].value + (1 << (bits - 1))) >> bits;
        match name {
            KeyName::Entry(polynomial) => {
                let digits = name.decomposition(self.chain).expect("an entry key is a hybrid one");
                rows.write_switching(&digits, &wire_key[polynomial], &self.dense);
            }
            KeyName::Packing(key) => rows.write(&wire_key, |row| {
                let bits = if key == PackingKey::Wire { &self.wire } else { &self.list };
                let bit = bits.get(row).unwrap_or(&0);
                Poly::zero(&basis).plus_integer(bit * fraction(PACKING_BITS) as i64)
            }),
            _ => rows.write(&wire_key, |digit| {
                let bits = EXIT_DIGIT_BITS * (digit as u32 + 1);
                self.dense.modulo(&basis).times_integer(|_| fraction(bits))
            }),
        }
    }
}

/// The bridge's keys, in the order of the file.
pub(super) fn keys(parameters: &Parameters, chain: &Chain) -> Vec<(KeyName, RowShape)> {
    let rank = parameters.glwe_dimension.0;
    let packing =
        RowShape { basis: vec![chain.wire_prime()], rows: parameters.wire_dimension().0, rank };
    let exit = RowShape { basis: vec![large_prime(chain)], rows: 2, rank };
    let entry = (0..rank).map(KeyName::Entry).map(|name| (name, name.shape(chain)));
    let secrets =
        once(PackingKey::Wire).chain((!parameters.is_native()).then_some(PackingKey::List));
    let packing = secrets.map(|key| (KeyName::Packing(key), packing.clone()));
    packing.chain(entry).chain([(KeyName::Exit, exit)]).collect()
}

fn large_prime(chain: &Chain) -> &'static Prime {
    chain.basis(TOP_LEVEL)[0]
}
