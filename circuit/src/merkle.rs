//! OpenZeppelin's `StandardMerkleTree` with `sortLeaves: false`.
//!
//! A tree of `n` leaves is an array of `2n − 1` hashes. The `n − 1` inner nodes come first, with
//! the root at 0, and the leaves follow in reverse. Node `i` joins nodes `2i + 1` and `2i + 2`.

use std::ops::Range;

use crate::{Encoding, Layout, Part, Request};

/// A node of a tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// The leaf of this row.
    Leaf(usize),
    /// The inner node at this position of the array.
    Inner(usize),
}

/// The two nodes that an inner node joins.
pub fn children(node: usize, leaves: usize) -> [Node; 2] {
    [2 * node + 1, 2 * node + 2].map(|position| match position < leaves - 1 {
        true => Node::Inner(position),
        false => Node::Leaf(2 * (leaves - 1) - position),
    })
}

/// The inner nodes of each level, from the deepest to the root's. A level joins only leaves and
/// nodes of the level before. A tree of one leaf has no level: that leaf is its root.
pub fn levels(leaves: usize) -> impl Iterator<Item = Range<usize>> {
    let depth = leaves.next_power_of_two().ilog2();
    (0..depth).rev().map(move |level| (1 << level) - 1..((2 << level) - 1).min(leaves - 1))
}

/// The root over `leaves`, if there are any, where `join` makes an inner node of its children.
pub fn root<T>(leaves: Vec<T>, mut join: impl FnMut([T; 2]) -> T) -> Option<T> {
    // Read backwards, the array is a queue: each pair at its front makes the node at its back.
    let mut queue = std::collections::VecDeque::from(leaves);
    loop {
        let right = queue.pop_front()?;
        let Some(left) = queue.pop_front() else { return Some(right) };
        queue.push_back(join([left, right]));
    }
}

impl Request {
    /// `keccak256(bytes.concat(keccak256(abi.encode(parts))))`.
    pub fn leaf_of_merkle_tree(parts: Vec<Part>, output: Encoding) -> Self {
        Self::keccak256(Layout::Packed, vec![Part::hash(Layout::Abi, parts)], output)
    }

    /// The Keccak-256 digest of two nodes, the lesser first.
    pub fn node_of_merkle_tree(children: [Part; 2], output: Encoding) -> Self {
        Self::keccak256(Layout::Sorted, children.into(), output)
    }
}
