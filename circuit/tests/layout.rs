//! Arrays, tuples and widening, against `alloy`'s encoder.

use std::assert_matches;

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::{Address, B256, I256, U256};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use veilhash_circuit::{
    Byte, Content, Encoding, Layout, MAX_DEPTH, MAX_NESTED_PARTS, Part, PartType, Request,
    RequestError, SolidityType, TypeError,
};

fn any_type() -> impl Strategy<Value = DynSolType> {
    let elementary = prop_oneof![
        Just(DynSolType::Bool),
        Just(DynSolType::Address),
        Just(DynSolType::Bytes),
        Just(DynSolType::String),
        (1..=32usize).prop_map(|length| DynSolType::Uint(8 * length)),
        (1..=32usize).prop_map(|length| DynSolType::Int(8 * length)),
        (1..=32usize).prop_map(DynSolType::FixedBytes),
    ];
    elementary.prop_recursive(4, 16, 3, |inner| {
        prop_oneof![
            inner.clone().prop_map(|element| DynSolType::Array(element.into())),
            (inner.clone(), 1..4usize)
                .prop_map(|(element, length)| DynSolType::FixedArray(element.into(), length)),
            vec(inner, 2..4).prop_map(DynSolType::Tuple),
        ]
    })
}

fn value_of(kind: DynSolType) -> BoxedStrategy<DynSolValue> {
    use DynSolValue as V;
    let word = any::<[u8; 32]>();
    match kind {
        DynSolType::Bool => any::<bool>().prop_map(V::Bool).boxed(),
        DynSolType::Address => any::<[u8; 20]>().prop_map(|a| Address::new(a).into()).boxed(),
        DynSolType::Bytes => vec(any::<u8>(), 0..70).prop_map(V::Bytes).boxed(),
        DynSolType::String => ".{0,40}".prop_map(V::String).boxed(),
        DynSolType::Uint(bits) => {
            word.prop_map(move |w| V::Uint(U256::from_be_bytes(w) >> (256 - bits), bits)).boxed()
        }
        DynSolType::Int(bits) => {
            word.prop_map(move |w| V::Int(I256::from_be_bytes(w).asr(256 - bits), bits)).boxed()
        }
        DynSolType::FixedBytes(length) => word
            .prop_map(move |w| V::FixedBytes(B256::right_padding_from(&w[..length]), length))
            .boxed(),
        DynSolType::Array(element) => vec(value_of(*element), 0..4).prop_map(V::Array).boxed(),
        DynSolType::FixedArray(element, length) => {
            vec(value_of(*element), length).prop_map(V::FixedArray).boxed()
        }
        DynSolType::Tuple(members) => {
            members.into_iter().map(value_of).collect::<Vec<_>>().prop_map(V::Tuple).boxed()
        }
        other => unreachable!("{other} is never drawn"),
    }
}

/// A value as a part in which every third leaf is public. `leaves` gathers the leaves' bytes.
fn part(value: &DynSolValue, leaves: &mut Vec<Vec<u8>>) -> Part {
    let (kind, elements) = match value {
        DynSolValue::Array(elements) => (SolidityType::Array, elements),
        DynSolValue::FixedArray(elements) => (SolidityType::FixedArray, elements),
        DynSolValue::Tuple(members) => (SolidityType::Tuple, members),
        leaf => {
            let bytes = leaf.abi_encode_packed();
            let content = match leaves.len() % 3 {
                2 => Content::Public(bytes.clone()),
                _ => Content::Secret { length: bytes.len(), encoding: Encoding::Bits },
            };
            leaves.push(bytes);
            return Part { kind: leaf.sol_type_name().unwrap().parse().unwrap(), content };
        }
    };
    let elements = elements.iter().map(|element| part(element, leaves)).collect();
    Part { kind, content: Content::Elements(elements) }
}

/// The message that a request hashes, given the bytes of its leaves.
fn message(layout: Layout, parts: Vec<Part>, leaves: &[Vec<u8>]) -> Result<Vec<u8>, RequestError> {
    let request = Request::keccak256(layout, parts, Encoding::Parities);
    request.check()?;
    let byte = |byte: &Byte| match *byte {
        Byte::Public(byte) => byte,
        Byte::Secret(at) => leaves[at.part][at.index],
        Byte::SignOf(at) => 0xff * (leaves[at.part][at.index] >> 7),
        Byte::Digest { .. } => panic!("there is no inner hash"),
    };
    let message: Vec<u8> = request.hashes()[0].message.iter().map(byte).collect();
    assert_eq!((message.len(), request.leaves().count()), (request.message_length(), leaves.len()));
    Ok(message)
}

fn encode(layout: Layout, values: &[DynSolValue]) -> Result<Vec<u8>, RequestError> {
    let mut leaves = Vec::new();
    let parts = values.iter().map(|value| part(value, &mut leaves)).collect();
    message(layout, parts, &leaves)
}

/// What Solidity packs, which is the words of an array's elements. `alloy`'s own packing pads a
/// negative number with zeros, and `bytesN` on the wrong side.
fn packed(value: &DynSolValue) -> Option<Vec<u8>> {
    fn words(value: &DynSolValue) -> Option<Vec<u8>> {
        match value {
            DynSolValue::FixedArray(elements) => concat(elements, words),
            other => other.as_word().map(|word| word.to_vec()),
        }
    }
    match value {
        DynSolValue::Array(elements) | DynSolValue::FixedArray(elements) => concat(elements, words),
        DynSolValue::Tuple(members) => concat(members, packed),
        leaf => Some(leaf.abi_encode_packed()),
    }
}

fn concat(values: &[DynSolValue], each: fn(&DynSolValue) -> Option<Vec<u8>>) -> Option<Vec<u8>> {
    values.iter().map(each).collect::<Option<Vec<_>>>().map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 512, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_values_in_both_encodings(values in vec(any_type().prop_flat_map(value_of), 1..4)) {
        let expected = DynSolValue::Tuple(values.clone()).abi_encode_params();
        prop_assert_eq!(encode(Layout::Abi, &values), Ok(expected));
        prop_assert_eq!(encode(Layout::Packed, &values).ok(), concat(&values, packed));
    }

    #[test]
    fn any_type_is_read_as_it_is_written(kind in any_type()) {
        let name = kind.to_string();
        prop_assert_eq!(name.parse::<PartType>().unwrap().to_string(), name);
    }
}

#[test]
fn a_narrow_integer_fills_its_type_in_both_encodings() {
    let narrow =
        |kind| Part { kind, content: Content::Secret { length: 1, encoding: Encoding::Bits } };
    let parts = || vec![narrow(SolidityType::Uint(3)), narrow(SolidityType::Int(2))];
    let leaves = [vec![0x80], vec![0x80]];
    assert_eq!(message(Layout::Packed, parts(), &leaves).unwrap(), [0, 0, 0x80, 0xff, 0x80]);
    let words = [&[0; 31][..], &[0x80], &[0xff; 31], &[0x80]].concat();
    assert_eq!(message(Layout::Abi, parts(), &leaves).unwrap(), words);
}

#[test]
fn arrays_may_be_long_and_deep_within_the_limits() {
    let array = |length| [DynSolValue::Array(vec![true.into(); length])];
    assert_eq!(encode(Layout::Packed, &array(4096)).unwrap().len(), 32 * 4096);
    let actual = MAX_NESTED_PARTS + 1;
    let refused = encode(Layout::Packed, &array(MAX_NESTED_PARTS));
    assert_eq!(refused, Err(RequestError::TooManyNestedParts { actual }));

    let nested = |depth| [(0..depth).fold(true.into(), |inner, _| DynSolValue::Array(vec![inner]))];
    assert!(encode(Layout::Abi, &nested(MAX_DEPTH)).is_ok());
    assert_eq!(encode(Layout::Abi, &nested(MAX_DEPTH + 1)), Err(RequestError::TooDeep { part: 1 }));
    let name = |depth| format!("bool{}", "[]".repeat(depth)).parse::<PartType>().map(drop);
    assert_eq!((name(MAX_DEPTH), name(MAX_DEPTH + 1)), (Ok(()), Err(TypeError::TooDeep)));
    assert_eq!(name(100_000), Err(TypeError::TooLong { actual: 200_004 }));
}

#[test]
fn types_that_solidity_lacks_are_refused() {
    let brackets = "(".repeat(4096);
    for name in ["", "()", "uint7", "uint08", "bytes33", "bool[0]", "bool[", "a.b", &brackets] {
        assert_matches!(name.parse::<PartType>(), Err(TypeError::Unknown(_)), "{name:.9}");
    }
}

#[test]
fn elements_must_fit_their_array_or_tuple() {
    let pair: PartType = "(uint,bool[2])".parse().unwrap();
    let members = pair.elements(2).unwrap();
    assert_eq!(PartType::resolve("", Some(members[1])).unwrap().as_ref(), Some(members[1]));
    assert!(PartType::resolve("uint256", Some(members[0])).is_ok());
    for (error, words) in [
        (PartType::resolve("uint8", Some(members[0])).err(), "uint8, where uint256 belongs"),
        (pair.elements(3).err(), "takes 2 elements, not 3"),
        (members[1].elements(1).err(), "bool[2] takes 2 elements, not 1"),
        (members[0].elements(1).err(), "uint256 has no elements"),
    ] {
        assert!(error.unwrap().to_string().contains(words), "{words}");
    }
}
