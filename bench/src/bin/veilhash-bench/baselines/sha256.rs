//! SHA-256 written plainly on the `tfhe` crate's Boolean gates, with ripple-carry adders.

use std::array::from_fn;

use anyhow::{Result, ensure};
use tfhe::boolean::prelude::*;

use crate::measure::timed;

const TIMED_ROUNDS: usize = 2;

type BooleanWord = [Ciphertext; 32];

/// The seconds of one block on one thread. It times a few rounds and schedule words, scales them to
/// 64 and 48, and adds the final sums.
pub fn block_seconds() -> Result<f64> {
    let (client, server) = gen_keys();
    let clear: [u32; 8] = from_fn(|index| 0x9e37_79b9u32.wrapping_mul(index as u32 + 1));
    let mut state: [BooleanWord; 8] =
        clear.map(|word| from_fn(|bit| client.encrypt(word >> bit & 1 == 1)));
    let gates = BooleanGates(server);

    let (sum, addition) = timed(|| gates.add(&state[0], &state[1]));
    let sum = sum.iter().rfold(0, |word, bit| word << 1 | u32::from(client.decrypt(bit)));
    ensure!(sum == clear[0].wrapping_add(clear[1]), "the baseline is wrong");
    let mut words = 0.0;
    let mut rounds = 0.0;
    for _ in 0..TIMED_ROUNDS {
        let (w, seconds) = timed(|| gates.schedule([&state[0], &state[1], &state[2], &state[3]]));
        words += seconds;
        let (next, seconds) = timed(|| gates.round(state.clone(), &w));
        state = next;
        rounds += seconds;
    }
    Ok((48.0 * words + 64.0 * rounds) / TIMED_ROUNDS as f64 + 8.0 * addition)
}

struct BooleanGates(ServerKey);

impl BooleanGates {
    fn schedule(&self, [w16, w15, w7, w2]: [&BooleanWord; 4]) -> BooleanWord {
        let s0 = self.sigma(w15, [7, 18, 3], true);
        let s1 = self.sigma(w2, [17, 19, 10], true);
        [&s0, w7, &s1].into_iter().fold(w16.clone(), |sum, word| self.add(&sum, word))
    }

    fn round(
        &self,
        [a, b, c, d, e, f, g, h]: [BooleanWord; 8],
        w: &BooleanWord,
    ) -> [BooleanWord; 8] {
        let key = &self.0;
        let k: BooleanWord = from_fn(|bit| key.trivial_encrypt(0x428a_2f98u32 >> bit & 1 == 1));
        let choice: BooleanWord = from_fn(|bit| key.mux(&e[bit], &f[bit], &g[bit]));
        let majority: BooleanWord =
            from_fn(|bit| key.mux(&key.xor(&a[bit], &b[bit]), &c[bit], &a[bit]));
        let t1 = [&self.sigma(&e, [6, 11, 25], false), &choice, &k, w]
            .into_iter()
            .fold(h, |sum, word| self.add(&sum, word));
        let t2 = self.add(&self.sigma(&a, [2, 13, 22], false), &majority);
        [self.add(&t1, &t2), a, b, c, self.add(&d, &t1), e, f, g]
    }

    fn sigma(
        &self,
        x: &BooleanWord,
        [first, second, third]: [usize; 3],
        shifts: bool,
    ) -> BooleanWord {
        from_fn(|bit| {
            let two = self.0.xor(&x[(bit + first) % 32], &x[(bit + second) % 32]);
            if shifts && bit + third >= 32 { two } else { self.0.xor(&two, &x[(bit + third) % 32]) }
        })
    }

    fn add(&self, a: &BooleanWord, b: &BooleanWord) -> BooleanWord {
        let key = &self.0;
        let mut carry = key.trivial_encrypt(false);
        from_fn(|bit| {
            let differ = key.xor(&a[bit], &b[bit]);
            let sum = key.xor(&differ, &carry);
            carry = key.mux(&differ, &carry, &a[bit]);
            sum
        })
    }
}
