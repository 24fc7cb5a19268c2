//! Bootstrap counts, and the limits on a request.

use veilhash_circuit::{
    Algorithm, Circuit, Content, Encoding, Layout, MAX_MESSAGE_BYTES, Part, Request, RequestError,
    SolidityType,
};

fn bootstraps(request: &Request) -> u64 {
    Circuit::new(request).unwrap().bootstraps()
}

fn secret(kind: SolidityType, length: usize, encoding: Encoding) -> Part {
    Part { kind, content: Content::Secret { length, encoding } }
}

fn public(length: usize) -> Part {
    Part { kind: SolidityType::Bytes, content: Content::Public(vec![7; length]) }
}

fn keccak_of(parts: Vec<Part>) -> Request {
    Request { parts, ..Request::secret_bytes(Algorithm::Keccak256, 0) }
}

#[test]
fn a_keccak_block_takes_one_bootstrap_a_bit_and_a_fifth_of_the_last_round() {
    assert_eq!(bootstraps(&Request::secret_bytes(Algorithm::Keccak256, 135)), 23 * 1600 + 320);
    assert_eq!(bootstraps(&Request::secret_bytes(Algorithm::Keccak256, 136)), 47 * 1600 + 320);
    assert!(bootstraps(&Request::secret_bytes(Algorithm::Keccak256, 1)) < 22 * 1600 + 320);
}

#[test]
fn a_fully_encrypted_block_of_sha256_or_sm3() {
    for (algorithm, expected) in [(Algorithm::Sha256, 22_784), (Algorithm::Sm3, 22_400)] {
        let [two, three] =
            [128, 192].map(|length| bootstraps(&Request::secret_bytes(algorithm, length)));
        assert_eq!(three - two, expected, "{algorithm}");
    }
}

#[test]
fn public_bytes_cost_nothing() {
    let word = secret(SolidityType::Bytes, 32, Encoding::Bits);
    assert_eq!(bootstraps(&keccak_of(vec![public(1000)])), 0);
    assert!(bootstraps(&keccak_of(vec![public(10 * 136), word])) <= 37_120);
}

#[test]
fn converting_a_uint256_in_and_out_adds_about_one_percent() {
    let word = |encoding| secret(SolidityType::Uint(32), 32, encoding);
    let native = bootstraps(&keccak_of(vec![word(Encoding::Bits)]));
    let blocks = Request { output: Encoding::Blocks, ..keccak_of(vec![word(Encoding::Blocks)]) };
    assert_eq!(bootstraps(&blocks) - native, 128 + 256);
}

#[test]
fn extending_a_sign_costs_no_conversion() {
    let request = Request {
        layout: Layout::Abi,
        ..keccak_of(vec![secret(SolidityType::Int(1), 1, Encoding::Blocks)])
    };
    assert_eq!(Circuit::new(&request).unwrap().stages()[0].bootstraps(), 4);
}

#[test]
fn requests_past_a_limit_or_against_a_type_are_refused() {
    let keccak = Request::secret_bytes(Algorithm::Keccak256, 1);
    let shake = Request::secret_bytes(Algorithm::Shake128, 1);
    let not_a_bool = Part { kind: SolidityType::Bool, content: Content::Public(vec![2]) };
    for (request, message) in [
        (Request::secret_bytes(Algorithm::Sm3, MAX_MESSAGE_BYTES + 1), "the limit is 131072"),
        (
            Request { layout: Layout::Abi, ..Request::secret_bytes(Algorithm::Sm3, usize::MAX) },
            "the limit",
        ),
        (keccak_of(vec![public(0); 1025]), "1025 parts"),
        (keccak_of(vec![secret(SolidityType::Address, 1, Encoding::Blocks)]), "8 bits wide"),
        (keccak_of(vec![secret(SolidityType::Int(0), 0, Encoding::Bits)]), "does not have"),
        (keccak_of(vec![not_a_bool]), "0 or 1"),
        (Request { length: Some(20), ..keccak.clone() }, "always gives 32 bytes"),
        (Request { length: Some(0), ..shake.clone() }, "from 1 to 4096"),
        (Request { length: Some(4097), ..shake }, "from 1 to 4096"),
        (Request { slice: Some(12..33), ..keccak.clone() }, "within the digest's 0..32"),
        (Request { slice: Some(4..4), ..keccak.clone() }, "at least one byte"),
        (Request { equals: Some(vec![0; 20]), ..keccak }, "has 20 bytes"),
    ] {
        let error: RequestError = request.check().unwrap_err();
        assert!(error.to_string().contains(message), "{error}");
    }
}
