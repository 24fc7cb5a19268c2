//! How hybrid key switching cuts a polynomial into digits, and which special primes it adds.

use veilhash_ring::{Basis, Prime, log_modulus};

use super::Chain;

/// With `P` this many bits above every digit, the key's noise is below that of rounding.
const MARGIN_BITS: f64 = 4.0;

/// The digits and special primes of one switching key.
#[derive(Clone, Debug)]
pub struct Decomposition {
    /// The level's primes, in runs. The last run is the longest, and has the small primes.
    pub digits: Vec<Basis>,
    /// The factors of `P`.
    pub special: Basis,
    /// The level's primes and the special ones.
    pub extended: Basis,
}

impl Decomposition {
    /// The one that needs the fewest NTTs. Noise may be `2^spare_bits` times that of rounding.
    pub fn new(chain: &Chain, level: usize, spare_bits: f64) -> Self {
        let (basis, special) = (chain.basis(level), chain.special_primes(level));
        let choices = (1..=basis.len()).filter_map(|count| {
            let edge = |j: usize| j * basis.len() / count;
            let digits: Vec<_> = (0..count).map(|j| basis[edge(j)..edge(j + 1)].to_vec()).collect();
            let widest = digits.iter().map(|digit| log_modulus(digit)).fold(0.0, f64::max);
            let mut prefixes = (1..=special.len()).map(|length| &special[..length]);
            let special = prefixes.find(|p| log_modulus(p) >= widest + MARGIN_BITS - spare_bits)?;
            Some(Self { digits, special: special.to_vec(), extended: [basis, special].concat() })
        });
        let transforms = |choice: &Self| (choice.digits.len() + 2) * choice.extended.len();
        choices.min_by_key(transforms).expect("the top level leaves room for special primes")
    }

    /// `P` modulo `prime`.
    pub fn special_product(&self, prime: &Prime) -> u64 {
        prime.residue_of(&self.special)
    }
}
