//! Bootstrap counts, limits and the noise accounting.

use veilhash_circuit::{
    Algorithm, Circuit, Content, Encoding, Layout, MAX_MESSAGE_BYTES, NoiseError, NoiseModel, Part,
    Request, RequestError, SolidityType,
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
        (keccak_of(vec![secret(SolidityType::Uint(32), 1, Encoding::Blocks)]), "8 bits wide"),
        (keccak_of(vec![secret(SolidityType::Int(0), 0, Encoding::Bits)]), "does not have"),
        (keccak_of(vec![not_a_bool]), "0 or 1"),
        (Request { length: Some(20), ..keccak.clone() }, "always gives 32 bytes"),
        (Request { length: Some(0), ..shake.clone() }, "from 1 to 4096"),
        (Request { length: Some(4097), ..shake }, "from 1 to 4096"),
        (Request { slice: Some(12..33), ..keccak.clone() }, "within the digest's 0..32"),
        (Request { slice: Some(4..4), ..keccak.clone() }, "at least one byte"),
        (Request { equals: Some(vec![0; 20]), ..keccak }, "has 20 bytes"),
    ] {
        let error: RequestError = Circuit::new(&request).unwrap_err();
        assert!(error.to_string().contains(message), "{error}");
    }
}

const QUIET: NoiseModel = NoiseModel {
    rotation: 0.0,
    quiet_rotation: 0.0,
    switching: 0.0,
    bit: 0.0,
    parity: 1.0,
    block: 1.0,
    slots: 1,
};

#[test]
fn a_margin_of_13_11_deviations_is_the_least_accepted() {
    let circuit = Circuit::new(&Request::secret_bytes(Algorithm::Keccak256, 32)).unwrap();
    let at = |deviations: f64| NoiseModel { switching: (16.0 * deviations).powi(-2), ..QUIET };
    let bound = circuit.failure_bound(&at(13.11)).unwrap();
    assert!((-128.1..-128.0).contains(&bound.log2_per_gate));
    // Two gates in five have the narrowest margin.
    let narrow = 0.4 * circuit.bootstraps() as f64;
    assert!((bound.log2_total - bound.log2_per_gate - narrow.log2()).abs() < 0.05);
    assert!(matches!(circuit.failure_bound(&at(13.10)), Err(NoiseError::Gate { .. })));
}

#[test]
fn taps_of_one_gate_are_bound_together() {
    // `Y0 = 4·l0 + 2·(l2 − l1 + p12)` takes all four taps of the gate of `l1`: 4² + 2² + 8².
    let circuit = Circuit::new(&Request::secret_bytes(Algorithm::Keccak256, 32)).unwrap();
    let model = NoiseModel { rotation: 1e-12, parity: 0.0, ..QUIET };
    let Err(NoiseError::Output { actual, .. }) = circuit.failure_bound(&model) else {
        panic!("no noise is allowed on the result");
    };
    assert_eq!((actual / model.rotation).round(), 84.0);
}

#[test]
fn message_wires_are_bound_together() {
    // θ sums up to eight message bits, each at four times its scale.
    let circuit = Circuit::new(&Request::secret_bytes(Algorithm::Keccak256, 135)).unwrap();
    let at = |weight: f64| NoiseModel { bit: (16.0 * 13.11 * weight).powi(-2), ..QUIET };
    assert!(circuit.failure_bound(&at(32.0)).is_ok());
    assert!(circuit.failure_bound(&at(31.0)).is_err());
}
