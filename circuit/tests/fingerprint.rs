//! A circuit's fingerprint changes with the circuit, and with nothing else.

use std::collections::HashSet;

use veilhash_circuit::{Algorithm, Circuit, Content, Encoding, Part, Request, SolidityType};

fn fingerprint(request: &Request) -> [u8; 32] {
    Circuit::new(request).unwrap().fingerprint()
}

fn keccak_of(contents: &[Content]) -> Request {
    let part = |content: &Content| Part { kind: SolidityType::Bytes, content: content.clone() };
    let parts = contents.iter().map(part).collect();
    Request { parts, ..Request::secret_bytes(Algorithm::Keccak256, 0) }
}

fn secret(length: usize, encoding: Encoding) -> Content {
    Content::Secret { length, encoding }
}

#[test]
fn different_circuits_have_different_fingerprints() {
    let word = keccak_of(&[secret(32, Encoding::Bits)]);
    let requests = [
        word.clone(),
        // Only the padding's constants differ.
        Request { algorithm: Algorithm::Sha3_256, ..word.clone() },
        Request { algorithm: Algorithm::Sha256, ..word.clone() },
        Request { slice: Some(0..8), ..word.clone() },
        Request { slice: Some(8..16), ..word.clone() },
        // Only the offsets of one stage's arguments differ.
        Request { equals: Some(vec![0; 32]), ..word.clone() },
        Request { equals: Some(vec![1; 32]), ..word.clone() },
        Request { output: Encoding::Blocks, ..word },
        keccak_of(&[secret(32, Encoding::Blocks)]),
        // Only the wires of the message that the first stage reads differ.
        keccak_of(&[secret(16, Encoding::Bits), secret(16, Encoding::Bits)]),
        // These have no stage, so only their outputs differ.
        keccak_of(&[Content::Public(vec![1])]),
        keccak_of(&[Content::Public(vec![2])]),
    ];
    let fingerprints: HashSet<_> = requests.iter().map(fingerprint).collect();
    assert_eq!(fingerprints.len(), requests.len());
}

#[test]
fn requests_that_compile_to_one_circuit_share_its_fingerprint() {
    let bytes = Request::secret_bytes(Algorithm::Keccak256, 32);
    let mut uint = Request { slice: Some(0..32), ..bytes.clone() };
    uint.parts[0].kind = SolidityType::Uint(32);
    assert_eq!(fingerprint(&bytes), fingerprint(&uint));
}

/// When this value changes, an upgrade makes running jobs start again from their first stage.
#[test]
fn the_fingerprint_of_a_keccak_block_is_pinned() {
    assert_eq!(
        hex::encode(fingerprint(&Request::secret_bytes(Algorithm::Keccak256, 32))),
        "43444e47b33524db7d804c5e8d958ebc8818cfc24e726328ac808e7502fb3627"
    );
}
