//! The clear evaluation against independent implementations.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sha3::Digest;
use shake::ExtendableOutput;
use veilhash_circuit::{
    Algorithm, Circuit, Content, Encoding, Layout, Part, Request, SolidityType,
};

fn oracle(algorithm: Algorithm, message: &[u8], length: usize) -> Vec<u8> {
    let mut digest = vec![0; length];
    match algorithm {
        Algorithm::Keccak256 => digest = sha3::Keccak256::digest(message).to_vec(),
        Algorithm::Sha3_224 => digest = sha3::Sha3_224::digest(message).to_vec(),
        Algorithm::Sha3_256 => digest = sha3::Sha3_256::digest(message).to_vec(),
        Algorithm::Sha3_384 => digest = sha3::Sha3_384::digest(message).to_vec(),
        Algorithm::Sha3_512 => digest = sha3::Sha3_512::digest(message).to_vec(),
        Algorithm::Shake128 => shake::Shake128::digest_xof(message, &mut digest),
        Algorithm::Shake256 => shake::Shake256::digest_xof(message, &mut digest),
        Algorithm::Sha256 => digest = sha2::Sha256::digest(message).to_vec(),
        Algorithm::Sm3 => digest = sm3::Sm3::digest(message).to_vec(),
    }
    digest
}

fn simulate(algorithm: Algorithm, message: &[u8], length: usize) -> Vec<u8> {
    let request =
        Request { length: Some(length), ..Request::secret_bytes(algorithm, message.len()) };
    Circuit::new(&request).unwrap().simulate(&[message])
}

fn agrees(algorithm: Algorithm, message_length: usize, length: usize) {
    let message: Vec<u8> = (0..message_length).map(|index| (index * 167 + 13) as u8).collect();
    assert_eq!(
        simulate(algorithm, &message, length),
        oracle(algorithm, &message, length),
        "{algorithm} of {message_length} bytes to {length}"
    );
}

const RATES: [(Algorithm, usize); 7] = [
    (Algorithm::Keccak256, 136),
    (Algorithm::Sha3_224, 144),
    (Algorithm::Sha3_256, 136),
    (Algorithm::Sha3_384, 104),
    (Algorithm::Sha3_512, 72),
    (Algorithm::Shake128, 168),
    (Algorithm::Shake256, 136),
];

#[test]
fn answers_that_other_implementations_got_wrong() {
    let hex = |algorithm, message: &[u8], length| hex::encode(simulate(algorithm, message, length));
    assert!(hex(Algorithm::Keccak256, b"", 32).starts_with("c5d24601"));
    assert!(hex(Algorithm::Sha3_256, b"", 32).starts_with("a7ffc6f8"));
    assert!(hex(Algorithm::Keccak256, &[b'a'; 135], 32).starts_with("34367dc2"));
    assert!(hex(Algorithm::Keccak256, &[b'a'; 136], 32).starts_with("a6c4d403"));
    assert!(hex(Algorithm::Shake256, b"", 137).ends_with("3b1fdd94"));
    assert!(hex(Algorithm::Sha256, &[b'a'; 55], 32).starts_with("9f4390f8"));
}

#[test]
fn messages_around_every_rate() {
    for (algorithm, rate) in RATES {
        for length in
            [0, 1, rate - 2, rate - 1, rate, rate + 1, 2 * rate - 1, 2 * rate, 2 * rate + 1]
        {
            agrees(algorithm, length, algorithm.default_length());
        }
    }
}

#[test]
fn shake_outputs_around_the_rate() {
    for (algorithm, rate) in RATES.into_iter().filter(|(algorithm, _)| algorithm.is_extendable()) {
        for length in [1, rate - 1, rate, rate + 1, 2 * rate, 2 * rate + 1] {
            agrees(algorithm, 0, length);
            agrees(algorithm, 3, length);
        }
    }
}

#[test]
fn sha256_of_every_length_to_130() {
    (0..=130).for_each(|length| agrees(Algorithm::Sha256, length, 32));
}

#[test]
fn sm3_of_every_length_to_130() {
    (0..=130).for_each(|length| agrees(Algorithm::Sm3, length, 32));
}

fn part(bytes: &[u8], encoding: Option<Encoding>) -> Part {
    let content = match encoding {
        Some(encoding) => Content::Secret { length: bytes.len(), encoding },
        None => Content::Public(bytes.to_vec()),
    };
    Part { kind: SolidityType::Bytes, content }
}

#[test]
fn a_message_too_irregular_to_fit_every_block() {
    let pieces: Vec<Vec<u8>> =
        (0..40).map(|index| vec![index as u8 + 1; 1 + index % 2 * 250]).collect();
    let parts =
        pieces.iter().map(|piece| part(piece, (piece.len() == 1).then_some(Encoding::Bits)));
    for algorithm in [Algorithm::Keccak256, Algorithm::Sha256, Algorithm::Sm3] {
        let request =
            Request { parts: parts.clone().collect(), ..Request::secret_bytes(algorithm, 0) };
        let digest = Circuit::new(&request).unwrap().simulate(&pieces);
        assert_eq!(digest, oracle(algorithm, &pieces.concat(), 32), "{algorithm}");
    }
}

fn encoding() -> impl Strategy<Value = Encoding> {
    prop::sample::select(vec![Encoding::Bits, Encoding::Parities, Encoding::Blocks])
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_mix_of_parts_slices_and_comparisons(
        algorithm in prop::sample::select(Algorithm::ALL.to_vec()),
        pieces in prop::collection::vec((prop::collection::vec(any::<u8>(), 0..70), prop::option::of(encoding())), 0..5),
        (start, length) in (0..14usize, 1..14usize),
        flipped_bit in prop::option::of(prop::option::of(any::<prop::sample::Index>())),
        output in encoding(),
    ) {
        let bytes: Vec<&[u8]> = pieces.iter().map(|(bytes, _)| bytes.as_slice()).collect();
        let wanted = oracle(algorithm, &bytes.concat(), 32)[start..start + length].to_vec();
        let equals = flipped_bit.map(|flip| {
            let mut value = wanted.clone();
            if let Some(bit) = flip.map(|bit| bit.index(8 * length)) {
                value[bit / 8] ^= 1 << (bit % 8);
            }
            value
        });
        let expected = equals.as_ref().map_or(wanted.clone(), |value| vec![u8::from(*value == wanted)]);
        let request = Request {
            parts: pieces.iter().map(|(bytes, encoding)| part(bytes, *encoding)).collect(),
            slice: Some(start..start + length),
            equals,
            output,
            ..Request::secret_bytes(algorithm, 0)
        };
        prop_assert_eq!(Circuit::new(&request).unwrap().simulate(&bytes), expected);
    }
}

#[test]
fn a_signs_copies_may_lie_in_another_block_than_its_byte() {
    let content = Content::Secret { length: 1, encoding: Encoding::Bits };
    let request = Request {
        layout: Layout::Abi,
        parts: vec![Part { kind: SolidityType::Int(1), content }; 5],
        ..Request::secret_bytes(Algorithm::Keccak256, 0)
    };
    // The last word spans bytes 128 to 159, and a block ends at 136.
    let bytes = [1u8, 0x80, 2, 3, 0xfe];
    let word = |byte: u8| [vec![if byte < 0x80 { 0 } else { 0xff }; 31], vec![byte]].concat();
    assert_eq!(
        Circuit::new(&request).unwrap().simulate(&bytes.map(|byte| [byte])),
        oracle(Algorithm::Keccak256, &bytes.map(word).concat(), 32)
    );
}
