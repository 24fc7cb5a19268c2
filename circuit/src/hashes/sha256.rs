//! SHA-256 (FIPS 180-4, section 6.2).
//!
//! No gate is spent on noise alone. Schedule words and `e` end in a sum of two words, which comes
//! out fresh, and `a` enters later rounds only through gates.

use super::merkle_damgard::MerkleDamgard;
use super::word::Word;
use crate::netlist::ShardBuilder;

const ROUNDS: usize = 64;

pub(super) const SHA256: MerkleDamgard =
    MerkleDamgard { initial_state: || fractions_of_roots(2), expand, compress };

fn expand(shard: &mut ShardBuilder, block: &[Word]) -> Vec<Word> {
    let mut w = block.to_vec();
    for t in w.len()..ROUNDS {
        let early = &w[t - 15];
        let late = &w[t - 2];
        let s0 =
            shard.xor(&[&early.rotate_right(7), &early.rotate_right(18), &early.shift_right(3)]);
        let s1 =
            shard.xor(&[&late.rotate_right(17), &late.rotate_right(19), &late.shift_right(10)]);
        let older = shard.add_three([&w[t - 16], &s0, &w[t - 7]]);
        w.push(shard.add(&older, &s1));
    }
    w
}

fn compress(shard: &mut ShardBuilder, state: &[Word; 8], w: &[Word]) -> Vec<Word> {
    let mut working = state.clone();
    for (w, k) in w.iter().zip(fractions_of_roots::<ROUNDS>(3)) {
        let [a, b, c, d, e, f, g, h] = working;
        let s0 = shard.xor(&[2, 13, 22].map(|by| a.rotate_right(by)).each_ref());
        let s1 = shard.xor(&[6, 11, 25].map(|by| e.rotate_right(by)).each_ref());
        let choice = shard.choose(&e, &f, &g);
        let majority = shard.majority([&a, &b, &c]);
        let older = shard.add_three([&h, &Word::constant(k), w]);
        let t1 = shard.add_three([&older, &s1, &choice]);
        working = [shard.add_three([&t1, &s0, &majority]), a, b, c, shard.add(&d, &t1), e, f, g];
    }
    state.iter().zip(&working).map(|(before, after)| shard.add(before, after)).collect()
}

/// The first 32 fractional bits of the square or cube roots of the first primes.
fn fractions_of_roots<const COUNT: usize>(degree: u32) -> [u32; COUNT] {
    let mut primes = (2u128..).filter(|&n| (2..n).all(|divisor| n % divisor != 0));
    std::array::from_fn(|_| {
        let scaled = primes.next().unwrap_or_default() << (32 * degree);
        let root = (0..40).rev().fold(0u128, |root, bit| {
            let guess = root | 1 << bit;
            if guess.pow(degree) <= scaled { guess } else { root }
        });
        root as u32
    })
}
