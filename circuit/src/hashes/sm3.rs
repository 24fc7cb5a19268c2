//! SM3 (GB/T 32905-2016, section 5.3).

use super::merkle_damgard::MerkleDamgard;
use super::word::Word;
use crate::netlist::ShardBuilder;

const ROUNDS: usize = 64;
/// The rounds in which both Boolean functions are XOR.
const LINEAR_ROUNDS: usize = 16;

pub(super) const SM3: MerkleDamgard = MerkleDamgard {
    initial_state: || {
        [
            0x7380_166f,
            0x4914_b2b9,
            0x1724_42d7,
            0xda8a_0600,
            0xa96f_30bc,
            0x1631_38aa,
            0xe38d_ee4d,
            0xb0fb_0e4e,
        ]
    },
    expand,
    compress,
};

/// The words `W`, 68 of them, followed by the words `W′`.
fn expand(shard: &mut ShardBuilder, block: &[Word]) -> Vec<Word> {
    let mut w = block.to_vec();
    for j in w.len()..ROUNDS + 4 {
        // P₁ is linear, so the whole word is one XOR.
        let p1 = |x: &Word| [0, 15, 23].map(|by| x.rotate_left(by));
        let mut terms = [&w[j - 16], &w[j - 9], &w[j - 3].rotate_left(15)].map(p1).concat();
        terms.extend([w[j - 13].rotate_left(7), w[j - 6].clone()]);
        w.push(shard.xor(&terms.iter().collect::<Vec<_>>()));
    }
    for j in 0..ROUNDS {
        w.push(shard.xor(&[&w[j], &w[j + 4]]));
    }
    w
}

fn compress(shard: &mut ShardBuilder, state: &[Word; 8], expanded: &[Word]) -> Vec<Word> {
    let (w, w_prime) = expanded.split_at(ROUNDS + 4);
    let mut working = state.clone();
    for j in 0..ROUNDS {
        let [a, b, c, d, e, f, g, h] = working;
        let (t, ff, gg): (u32, Word, Word) = if j < LINEAR_ROUNDS {
            (0x79cc_4519, shard.xor(&[&a, &b, &c]), shard.xor(&[&e, &f, &g]))
        } else {
            (0x7a87_9d8a, shard.majority([&a, &b, &c]), shard.choose(&e, &f, &g))
        };
        let a12 = a.rotate_left(12);
        let t = Word::constant(t.rotate_left(j as u32));
        let ss1 = shard.add_three([&a12, &e, &t]).rotate_left(7);
        let ss2 = shard.xor(&[&ss1, &a12]);
        let older = [shard.add_three([&ff, &d, &w_prime[j]]), shard.add_three([&gg, &h, &w[j]])];
        let tt1 = shard.add(&older[0], &ss2);
        let tt2 = shard.add(&older[1], &ss1);
        let p0 = shard.xor(&[0, 9, 17].map(|by| tt2.rotate_left(by)).each_ref());
        working = [tt1, a, b.rotate_left(9), c, p0, e, f.rotate_left(19), g];
    }
    state.iter().zip(&working).map(|(before, after)| shard.xor(&[before, after])).collect()
}
