//! Keccak's round as its specification writes it, over any kind of lane.

use std::array::from_fn;

const ROTATIONS: [u32; 25] =
    [0, 1, 62, 28, 27, 36, 44, 6, 55, 20, 3, 10, 43, 25, 39, 41, 45, 15, 21, 8, 18, 2, 61, 56, 14];

/// The operations of a round.
pub trait LaneOperations<L> {
    /// Rotates a lane towards its high bits.
    fn rotate(&self, lane: &L, by: u32) -> L;

    /// `one ⊕ other`
    fn xor(&mut self, one: &L, other: &L) -> L;

    /// θ's last XOR, whose result goes to χ.
    fn xor_for_chi(&mut self, one: &L, other: &L) -> L {
        self.xor(one, other)
    }

    /// `a ⊕ (¬b ∧ c)`
    fn chi(&mut self, lanes: [&L; 3]) -> L;
}

/// One round, without ι, which costs next to nothing.
pub fn round<L>(lanes: &mut impl LaneOperations<L>, a: &[L; 25]) -> [L; 25] {
    let c: [L; 5] = from_fn(|x| {
        (2..5).fold(lanes.xor(&a[x], &a[x + 5]), |parity, y| lanes.xor(&parity, &a[x + 5 * y]))
    });
    let d: [L; 5] = from_fn(|x| lanes.xor(&c[(x + 4) % 5], &lanes.rotate(&c[(x + 1) % 5], 1)));
    let b: [L; 25] = from_fn(|lane| {
        let source = (lane % 5 + 3 * (lane / 5)) % 5 + 5 * (lane % 5);
        let mixed = lanes.xor_for_chi(&a[source], &d[source % 5]);
        lanes.rotate(&mixed, ROTATIONS[source])
    });
    from_fn(|lane| lanes.chi([0, 1, 2].map(|by| &b[lane / 5 * 5 + (lane + by) % 5])))
}
