//! Inner hashes, sorted pairs, comparisons and Merkle trees, evaluated in the clear.

use sha3::{Digest, Keccak256};
use veilhash_circuit::merkle::{self, Node};
use veilhash_circuit::{
    Algorithm, Circuit, Content, Encoding, Layout, Part, Request, RequestError, SolidityType,
};

fn secret(length: usize, encoding: Encoding) -> Part {
    Part { kind: SolidityType::Bytes, content: Content::Secret { length, encoding } }
}

fn public(bytes: &[u8]) -> Part {
    Part { kind: SolidityType::Bytes, content: Content::Public(bytes.to_vec()) }
}

fn request(layout: Layout, parts: Vec<Part>) -> Request {
    Request::keccak256(layout, parts, Encoding::Parities)
}

fn keccak(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    Keccak256::digest(bytes).to_vec()
}

fn in_order(mut pair: [[u8; 32]; 2]) -> Vec<u8> {
    pair.sort();
    pair.concat()
}

#[test]
fn inner_digests_may_nest_and_straddle_blocks() {
    let inner = |parts| Part::hash(Layout::Packed, parts);
    let leaves: [&[u8]; 5] = [&[9; 120], &[1; 140], b"public", b"deep", b"last"];
    let parts = vec![
        public(leaves[0]),
        inner(vec![secret(140, Encoding::Bits)]),
        inner(vec![inner(vec![public(leaves[2])]), inner(vec![secret(4, Encoding::Blocks)])]),
        secret(4, Encoding::Parities),
    ];
    let second = keccak([keccak(leaves[2]), keccak(leaves[3])].concat());
    let message = [leaves[0], &keccak(leaves[1]), &second, leaves[4]].concat();

    let keccak256 = request(Layout::Packed, parts);
    assert_eq!(keccak256.hashes().len(), 4, "the hash of public bytes is computed in the clear");
    assert_eq!(Circuit::new(&keccak256).unwrap().simulate(&leaves), keccak(&message));
    let sha256 = Circuit::new(&Request { algorithm: Algorithm::Sha256, ..keccak256 }).unwrap();
    assert_eq!(sha256.simulate(&leaves), sha2::Sha256::digest(&message).to_vec());
}

#[test]
fn the_state_does_not_grow_with_the_number_of_inner_hashes() {
    let parts = vec![Part::hash(Layout::Packed, vec![secret(1, Encoding::Bits)]); 80];
    let circuit = Circuit::new(&request(Layout::Packed, parts)).unwrap();
    // Two of Keccak's states, and the five digests that a block may touch.
    let limit = 2 * 1600 + 5 * 256;
    assert!((0..=circuit.stages().len()).all(|stages| circuit.state_len(stages) <= limit));
}

#[test]
fn a_pair_is_sorted_by_its_highest_bit_that_differs() {
    let pair = vec![secret(32, Encoding::Bits), secret(32, Encoding::Blocks)];
    let circuit = Circuit::new(&request(Layout::Sorted, pair)).unwrap();
    let base: [u8; 32] = keccak("base").try_into().unwrap();
    for bit in 0..256 {
        // Every lower bit differs too, which must not count.
        let mut other = base;
        other[31 - bit / 8] ^= 0xff >> (7 - bit % 8);
        other[32 - bit / 8..].iter_mut().for_each(|byte| *byte = !*byte);
        let pair = if bit % 3 == 0 { [base, other] } else { [other, base] };
        assert_eq!(circuit.simulate(&pair), keccak(in_order(pair)), "bit {bit}");
    }
    assert_eq!(circuit.simulate(&[base; 2]), keccak([base; 2].concat()));
}

#[test]
fn either_half_of_a_pair_may_be_public_and_any_hash_may_follow() {
    let [low, high] = [[0x7f; 32], [0x80; 32]];
    for pair in [[low, high], [high, low]] {
        let hidden = || secret(32, Encoding::Parities);
        for parts in [
            [hidden(), public(&pair[1])],
            [public(&pair[0]), hidden()],
            [public(&pair[0]), public(&pair[1])],
        ] {
            let node = Request::node_of_merkle_tree(parts, Encoding::Parities);
            assert_eq!(Circuit::new(&node).unwrap().simulate(&pair), keccak(in_order(pair)));
            let sha256 = Circuit::new(&Request { algorithm: Algorithm::Sha256, ..node }).unwrap();
            assert_eq!(sha256.simulate(&pair), sha2::Sha256::digest(in_order(pair)).to_vec());
        }
    }
}

#[test]
fn sorting_takes_four_gates_for_a_pair_of_bits_and_three_if_one_is_public() {
    let gates = |second| {
        let parts = vec![secret(32, Encoding::Bits), second];
        Circuit::new(&request(Layout::Sorted, parts)).unwrap().stages()[1].bootstraps()
    };
    assert_eq!(gates(secret(32, Encoding::Bits)), 4 * 256 - 1);
    assert_eq!(gates(public(&[0x5a; 32])), 3 * 256 - 1);
}

#[test]
fn a_comparison_sees_every_bit_and_hashes_nothing() {
    let value = [0xa5; 32];
    let result = || secret(32, Encoding::Parities);
    let compile = |parts, equals| {
        Circuit::new(&Request::comparison(parts, equals, Encoding::Blocks).unwrap()).unwrap()
    };
    let with_value = compile(vec![result()], Some(value.to_vec()));
    let with_result = compile(vec![result(), result()], None);
    assert_eq!((with_value.bootstraps(), with_result.bootstraps()), (599, 855));
    for circuit in [with_value, with_result] {
        assert_eq!(circuit.simulate(&[value; 2]), [1]);
        for bit in 0..256 {
            let mut other = value;
            other[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(circuit.simulate(&[other, value]), [0], "bit {bit}");
        }
    }
}

#[test]
fn pairs_operands_and_inner_hashes_are_checked() {
    let bytes = |length| secret(length, Encoding::Bits);
    let compare = |parts, equals| Request::comparison(parts, equals, Encoding::Parities)?.check();
    let empty_hashes = vec![Part::hash(Layout::Packed, Vec::new()); 1000];
    let lone_half = vec![Part::hash(Layout::Sorted, vec![bytes(32)])];
    for (outcome, expected) in [
        (
            request(Layout::Sorted, vec![bytes(31), bytes(33)]).check(),
            RequestError::NotAPair { actual: vec![31, 33] },
        ),
        (request(Layout::Abi, lone_half).check(), RequestError::NotAPair { actual: vec![32] }),
        (
            request(Layout::Packed, empty_hashes).check(),
            RequestError::MessageTooLong { actual: 1000 * (32 + 136) },
        ),
        (compare(vec![bytes(4)], None), RequestError::NotTwoOperands { actual: 1 }),
        (compare(vec![bytes(4); 2], Some(vec![0; 4])), RequestError::NotTwoOperands { actual: 3 }),
        (
            compare(vec![bytes(4), bytes(5)], None),
            RequestError::UnequalOperands { first: 4, second: 5 },
        ),
        (
            compare(vec![bytes(4)], Some(vec![0; 5])),
            RequestError::WrongComparand { expected: 4, actual: 5 },
        ),
        (compare(vec![bytes(0); 2], None), RequestError::BadLength { actual: 0 }),
    ] {
        assert_eq!(outcome, Err(expected));
    }
}

#[test]
fn a_leaf_is_hashed_twice() {
    let amount = Part { kind: SolidityType::Uint(32), ..secret(1, Encoding::Bits) };
    let leaf = Circuit::new(&Request::leaf_of_merkle_tree(vec![amount], Encoding::Parities));
    assert_eq!(leaf.unwrap().simulate(&[[7]]), keccak(keccak([&[0; 31][..], &[7]].concat())));
}

#[test]
fn a_tree_has_one_shape_by_its_levels_and_by_its_root() {
    let join = |[left, right]: [String; 2]| format!("({left} {right})");
    let root = |leaves: usize| merkle::root((0..leaves).map(|row| row.to_string()).collect(), join);
    assert_eq!(root(0), None);
    assert_eq!(root(1).unwrap(), "0");
    assert_eq!(root(5).unwrap(), "(((1 0) 4) (3 2))");

    for leaves in 2..40 {
        let mut inner = vec![None; leaves - 1];
        for node in merkle::levels(leaves).flatten() {
            inner[node] = Some(join(merkle::children(node, leaves).map(|child| match child {
                Node::Leaf(row) => row.to_string(),
                Node::Inner(node) => inner[node].take().expect("a child comes first, and once"),
            })));
        }
        assert_eq!(inner[0], root(leaves));
    }
}
