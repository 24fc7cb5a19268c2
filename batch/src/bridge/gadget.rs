//! Sums of products with the bridge's keys, whose rows are GLWE ciphertexts under the wire key.

use veilhash_keys::packed::Glwe;
use veilhash_ring::{Poly, Prime};

/// The word that stands for a whole turn of the torus.
const TURN: f64 = (1u64 << 32) as f64;

/// `Σ digit · row`, modulo the bridge's prime: a polynomial for each of a row's.
pub(super) struct Products(Vec<Poly>);

impl Products {
    pub fn new(prime: &'static Prime, polynomials: usize) -> Self {
        Self(vec![Poly::zero(&[prime]); polynomials])
    }

    pub fn add(&mut self, digits: &[Poly], rows: &[Vec<Poly>]) {
        for (at, sum) in self.0.iter_mut().enumerate() {
            let pairs: Vec<_> = digits.iter().zip(rows.iter().map(|row| &row[at])).collect();
            *sum = sum.plus(&Poly::sum_of_products(&pairs));
        }
    }

    /// The ciphertext of `body` less the products' phase.
    pub fn taken_from(self, body: impl IntoIterator<Item = u32>) -> Glwe {
        let mut glwe: Glwe = self.0.iter().flat_map(to_words).map(u32::wrapping_neg).collect();
        let mask_words = glwe.len() - glwe.len() / self.0.len();
        for (word, added) in glwe[mask_words..].iter_mut().zip(body) {
            *word = word.wrapping_add(added);
        }
        glwe
    }
}

/// The coefficients of a polynomial modulo one prime, as points of the torus.
pub(super) fn to_words(poly: &Poly) -> Vec<u32> {
    let factor = TURN / poly.basis()[0].value as f64;
    poly.coefficients().into_iter().map(|value| nearest(value as f64 * factor) as u32).collect()
}

/// The polynomial modulo `prime` whose coefficients are nearest to these points of the torus.
pub(super) fn from_words(words: impl Iterator<Item = u32>, prime: &'static Prime) -> Poly {
    let factor = prime.value as f64 / TURN;
    let values: Vec<i64> = words.map(|word| nearest(f64::from(word as i32) * factor)).collect();
    Poly::from_coefficients(&values, &[prime])
}

/// The first `bits` bits of a word, rounded, as a signed digit.
#[inline(always)]
pub(super) fn top_digit(word: u32, bits: u32) -> i32 {
    let dropped = u32::BITS - bits;
    word.wrapping_add(1 << (dropped - 1)) as i32 >> dropped
}

/// Unlike `f64::round`, this is no call into the platform's library.
fn nearest(value: f64) -> i64 {
    (value + 0.5f64.copysign(value)) as i64
}
