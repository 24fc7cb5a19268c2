//! Puts the lesser of two big-endian numbers first, in about four gates for each pair of bits.
//!
//! Two gates clean the pair's bits, one compares, and one swaps. A public number needs no cleaning.

use crate::Torus;
use crate::netlist::{Builder, Margin, ShardBuilder, Signal, Sum};

/// The two halves of `bytes` in order. Bits are at scale 1/2, low bit of each byte first.
pub(super) fn pair(builder: &mut Builder, bytes: &[[Signal; 8]]) -> Vec<Signal> {
    builder.call("sort", bytes.as_flattened(), |routine, bits| {
        routine.mark_as_conversion();
        routine.shard(bits.to_vec(), |shard, bits| {
            let (first, second) = bits.split_at(bits.len() / 2);
            let must_swap = is_greater(shard, first, second);
            let flips: Vec<Sum> =
                first.iter().zip(second).map(|(a, b)| and(shard, &must_swap, a + b)).collect();
            bits.iter().zip(flips.iter().cycle()).map(|(bit, flip)| bit + flip).collect()
        })
    })
}

/// Whether `first > second`, at scale 1/4.
///
/// An *order* is −1, 0 or 1 at scale 1/8. That of two neighbouring runs of bits is the sign of
/// twice the higher one's plus the lower one's, so a tree of gates finds that of the whole.
fn is_greater(shard: &mut ShardBuilder, first: &[Sum], second: &[Sum]) -> Sum {
    let from_lowest_bit = first.rchunks(8).flatten().zip(second.rchunks(8).flatten());
    let mut orders: Vec<Sum> = from_lowest_bit
        .map(|(a, b)| {
            shard.refresh(Torus::EIGHTH, a.clone()) - shard.refresh(Torus::EIGHTH, b.clone())
        })
        .collect();
    while orders.len() > 2 {
        let sign = |[low, high]: &[Sum; 2]| {
            let [negative, _, _, positive] = shard.threshold(low + 2 * high, Margin::Sixteenth);
            positive - negative
        };
        orders = orders.as_chunks().0.iter().map(sign).collect();
    }
    let whole = &orders[0] + 2 * &orders[1];
    let [.., positive] = shard.threshold_at(Torus::one_over(4), whole, Margin::Sixteenth);
    positive
}

/// `condition ∧ bit` at scale 1/2, from `condition` at scale 1/4 and `bit` at scale 1/2.
fn and(shard: &mut ShardBuilder, condition: &Sum, bit: Sum) -> Sum {
    let [bit, _, xor, _] = shard.threshold_at(Torus::one_over(4), bit + condition, Margin::Eighth);
    // a ∧ b = (a + b − (a ⊕ b)) / 2
    condition + bit - xor
}
