//! One row of χ in five gates: `y[i] = x[i] ⊕ (¬x[i+1] ∧ x[i+2])`.
//!
//! The inputs `X` and the outputs `Y` are at scale 1/2. `l_i` is the bit `x_i` and `p_ij` the bit
//! `x_i ⊕ x_j`, both clean, at scale 1/8. `o_j` is tap `j`.
//!
//! | Step | Gate input              | Margin | Outputs                                   |
//! |------|-------------------------|--------|-------------------------------------------|
//! | 1    | `X0 + 1/4`              | 1/4    | `l0 = o0`                                 |
//! | 1    | `X2 + 1/4`              | 1/4    | `l2 = o0`                                 |
//! | 2    | `X1 + 2·l0 + l2 + 1/16` | 1/16   | `l1 = o0`, `p01 = o2`, `p12 = o1 − o2 + o3` |
//! | 2    | `X3 + 2·l2 + 1/8`       | 1/8    | `l3 = o0`, `p23 = o2`                     |
//! | 3    | `X4 + 2·l3 + l0 + 1/16` | 1/16   | `l4 = o0`, `p34 = o2`, `p40 = o1 − o2 + o3` |

use crate::Torus;
use crate::netlist::{Margin, ShardBuilder, Sum};

pub(super) fn row(shard: &mut ShardBuilder, x: &[Sum; 5]) -> [Sum; 5] {
    let l0 = shard.refresh(Torus::EIGHTH, x[0].clone());
    let l2 = shard.refresh(Torus::EIGHTH, x[2].clone());
    let [l1, p01, p12] = between(shard, &l0, &x[1], &l2);
    let [l3, p23] = after(shard, &l2, &x[3]);
    let [l4, p34, p40] = between(shard, &l3, &x[4], &l0);

    // ¬b ∧ c = (c − b + (b ⊕ c)) / 2
    let l = [l0, l1, l2, l3, l4];
    let p = [p01, p12, p23, p34, p40];
    std::array::from_fn(|i| {
        let b = (i + 1) % 5;
        let c = (i + 2) % 5;
        4 * &l[i] + 2 * (&l[c] - &l[b] + &p[b])
    })
}

/// `x` as a clean bit, and its XOR with the clean bit on its left.
fn after(shard: &mut ShardBuilder, left: &Sum, x: &Sum) -> [Sum; 2] {
    if let Some(x) = x.public() {
        return [&Sum::default(), left].map(|bit| xor_public(x, bit));
    }
    let [o0, _, o2, _] = shard.threshold(x + 2 * left, Margin::Eighth);
    [o0, o2]
}

/// `x` as a clean bit, and its XORs with the clean bits on its left and on its right.
fn between(shard: &mut ShardBuilder, left: &Sum, x: &Sum, right: &Sum) -> [Sum; 3] {
    if let Some(x) = x.public() {
        return [&Sum::default(), left, right].map(|bit| xor_public(x, bit));
    }
    let [o0, o1, o2, o3] = shard.threshold(x + 2 * left + right, Margin::Sixteenth);
    let with_right = o1 - &o2 + o3;
    [o0, o2, with_right]
}

/// A public bit at scale 1/2 XOR a clean bit. It needs no gate.
fn xor_public(x: Torus, bit: &Sum) -> Sum {
    if x == Torus::ZERO { bit.clone() } else { Sum::from(Torus::EIGHTH) - bit }
}
