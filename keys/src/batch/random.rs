//! Secrets, errors and masks, as streams of BLAKE3 in its keyed mode.

use veilhash_ring::Poly;
use zeroize::Zeroizing;

use super::{Chain, RowShape};

/// Coefficients that are wiped when they are dropped.
pub type Coefficients = Zeroizing<Vec<i64>>;

/// A stream of random bytes. Those with different seeds or labels are independent.
pub struct Stream(blake3::OutputReader);

impl Stream {
    pub fn new(seed: &[u8; 32], purpose: &str, place: &[usize]) -> Self {
        let mut hasher = blake3::Hasher::new_keyed(seed);
        hasher.update(purpose.as_bytes()).update(&[0]);
        for &index in place {
            hasher.update(&(index as u64).to_le_bytes());
        }
        let stream = Self(hasher.finalize_xof());
        overwrite(&mut hasher, blake3::Hasher::new());
        stream
    }

    pub fn fill(&mut self, bytes: &mut [u8]) {
        self.0.fill(bytes);
    }

    /// Uniform in −1, 0 and 1.
    pub fn ternary(&mut self, length: usize) -> Coefficients {
        self.map_words(length, |word| (word % 3) as i64 - 1)
    }

    /// Uniform among the ternary vectors with `weight` non-zero coefficients.
    pub fn sparse_ternary(&mut self, length: usize, weight: usize) -> Coefficients {
        let mut secret = Zeroizing::new(vec![0; length]);
        let mut placed = 0;
        while placed < weight {
            let word = self.map_words(1, |word| word as i64);
            let coefficient = &mut secret[word[0].rem_euclid(length as i64) as usize];
            if *coefficient == 0 {
                *coefficient = word[0] >> 63 | 1;
                placed += 1;
            }
        }
        secret
    }

    /// A discrete Gaussian, by a scan of its whole table, which takes the same time for any value.
    pub fn gaussian(&mut self, length: usize, deviation: f64) -> Coefficients {
        let tails = tail_table(deviation);
        self.map_words(length, |word| {
            let uniform = word >> 1;
            let magnitude: u64 = tails.iter().map(|&tail| uniform.wrapping_sub(tail) >> 63).sum();
            magnitude as i64 * (2 * (word & 1) as i64 - 1)
        })
    }

    fn map_words(&mut self, length: usize, map: impl Fn(u64) -> i64) -> Coefficients {
        let mut words = Zeroizing::new(vec![[0; 8]; length]);
        self.fill(words.as_flattened_mut());
        Zeroizing::new(words.iter().map(|&word| map(u64::from_le_bytes(word))).collect())
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        overwrite(&mut self.0, blake3::Hasher::new().finalize_xof());
    }
}

/// Wipes a value that holds a seed, by a write that the compiler must take to be read.
fn overwrite<T>(value: &mut T, blank: T) {
    *value = blank;
    std::hint::black_box(value);
}

/// For each `k` from 1 up, the probability that `|x| ≥ k`, in units of 2^-63, while it is not 0.
fn tail_table(deviation: f64) -> Vec<u64> {
    let density = |k: usize| libm::exp(-0.5 * (k * k) as f64 / (deviation * deviation));
    // Beyond ten deviations, it is below 2^-63.
    let end = (10.0 * deviation) as usize + 2;
    let tail = |k: usize| 2.0 * (k..end).rev().map(density).sum::<f64>();
    let unit = libm::exp2(63.0) / (1.0 + tail(1));
    (1..end).map(|k| (tail(k) * unit) as u64).take_while(|&tail| tail > 0).collect()
}

/// Draws until no `|p(ζ)|²` is above `cap` times its expectation, for coefficients of that variance.
pub fn draw_capped(
    chain: &Chain,
    variance: f64,
    cap: f64,
    mut draw: impl FnMut() -> Coefficients,
) -> Coefficients {
    loop {
        let coefficients = draw();
        let mut slots = chain.encoder().decode(&coefficients, 1.0);
        let largest = slots.iter().map(|slot| slot.norm_sqr()).fold(0.0, f64::max);
        for slot in &mut slots {
            zeroize::Zeroize::zeroize(&mut slot.re);
            zeroize::Zeroize::zeroize(&mut slot.im);
        }
        if largest <= cap * variance * coefficients.len() as f64 {
            return coefficients;
        }
    }
}

/// The mask of one row of the key that is number `key` in the file.
pub fn masks(seed: &[u8; 32], key: usize, row: usize, shape: &RowShape) -> Vec<Poly> {
    let mut stream = Stream::new(seed, "mask", &[key, row]);
    (0..shape.rank).map(|_| Poly::uniform(&shape.basis, |bytes| stream.fill(bytes))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stream() -> Stream {
        Stream::new(&[7; 32], "test", &[])
    }

    #[test]
    fn errors_have_their_deviation() {
        let errors = stream().gaussian(100_000, 3.2);
        let moment = |k| errors.iter().map(|&e| (e as f64 / 3.2).powi(k)).sum::<f64>() / 1e5;
        for (k, expected, tolerance) in [(1, 0.0, 0.02), (2, 1.0, 0.02), (4, 3.0, 0.15)] {
            assert!((moment(k) - expected).abs() < tolerance, "moment {k} is {}", moment(k));
        }
    }

    #[test]
    fn secrets_are_ternary_and_balanced() {
        let counts = |secret: Coefficients| {
            [-1, 0, 1].map(|value| secret.iter().filter(|&&c| c == value).count())
        };
        assert!(counts(stream().ternary(30_000)).iter().all(|count| count.abs_diff(10_000) < 400));
        let [negative, zero, positive] = counts(stream().sparse_ternary(1024, 600));
        assert_eq!((zero, negative + positive), (424, 600));
        assert!(negative.abs_diff(positive) < 120);
    }

    #[test]
    fn a_polynomial_with_a_large_slot_is_drawn_again() {
        let chain = super::super::BatchParameters::SECURE.chain();
        let degree = chain.parameters().degree;
        let flat = Zeroizing::new((0..degree).map(|k| i64::from(k == 0)).collect::<Vec<_>>());
        let mut draws = vec![flat.clone(), Zeroizing::new(vec![1; degree])];
        assert!(draw_capped(chain, 1.0, 12.0, || draws.pop().expect("a draw")) == flat);
    }
}
