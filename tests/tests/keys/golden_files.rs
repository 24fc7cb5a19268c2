//! The files in `tests/golden/files`, which release 0.1.0 wrote, still open and work.

use std::path::Path;

use sha3::{Digest, Keccak256};
use tfhe::prelude::*;
use tfhe::safe_serialization::safe_deserialize;
use tfhe::{ClientKey, FheUint8};
use veilhash_circuit::{Algorithm, Circuit, Content, Part, Request, SolidityType};
use veilhash_gates::{BackendChoice, Evaluator, Parts, Progress};
use veilhash_keys::evaluation::EvaluationKey;
use veilhash_keys::{
    Catalogue, CiphertextShape, Error, FileKind, JobDescription, KeyId, KeyInfo, Plaintext,
    ResultFormat, SecretKey, prepare_key,
};
use veilhash_tests::toy;

fn golden(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("golden/files").join(name)).unwrap()
}

fn secret_key() -> SecretKey {
    SecretKey::open(&golden("toy.secret"), toy::CATALOGUE).unwrap()
}

fn load(name: &str) -> Evaluator {
    Evaluator::load(&golden(name), toy::CATALOGUE, &BackendChoice::cpu()).unwrap()
}

/// The file of the first `length` bytes of the Keccak-256 digest of one encrypted part.
fn hash(key: &Evaluator, part: Part, file: Vec<u8>, length: usize) -> Vec<u8> {
    let request = Request {
        parts: vec![part],
        slice: Some(0..length),
        output: key.parameters().kind.output_encoding(),
        ..Request::secret_bytes(Algorithm::Keccak256, 0)
    };
    let circuit = Circuit::new(&request).unwrap();
    let job = JobDescription::new(request, ResultFormat::Uint, &[blake3::hash(&file).into()]);
    key.evaluate(&job, &circuit, &Parts::from([(0, file)]), &Progress::default()).unwrap().result
}

/// Like [`hash`], for a ciphertext that a caller sent.
fn hash_input(key: &Evaluator, file: Vec<u8>, length: usize) -> Vec<u8> {
    let shape = key.info().inspect(key.parameters(), &file).unwrap();
    hash(key, shape.part(None).unwrap(), file, length)
}

#[test]
fn secret_keys_decrypt_their_messages_and_are_written_unchanged() {
    for set in ["toy", "fast", "compact", "shared"] {
        let catalogue = if set == "toy" { toy::CATALOGUE } else { Catalogue::SECURE };
        let file = golden(&format!("{set}.secret"));
        let secret = SecretKey::open(&file, catalogue).unwrap();
        let message = secret.decrypt(&golden(&format!("{set}.messag")));
        assert_eq!(message, Ok(Plaintext::Bytes(b"hello".to_vec())), "{set}");
        assert!(*secret.to_file() == file, "{set}");
    }
}

#[test]
fn a_digest_decrypts() {
    let expected = Keccak256::digest(b"hello")[..2].to_vec();
    assert_eq!(secret_key().decrypt(&golden("toy.digest")), Ok(Plaintext::Bytes(expected)));
}

#[test]
fn an_evaluation_key_hashes_a_message_to_the_same_bytes() {
    let info = KeyInfo::of_native(&golden("toy.evalky"), toy::CATALOGUE).unwrap();
    assert_eq!(info.id, secret_key().id());
    assert!(hash_input(&load("toy.evalky"), golden("toy.messag"), 2) == golden("toy.digest"));
}

#[test]
fn a_full_digest_is_a_later_jobs_part() {
    let content = Content::Secret { length: 2, encoding: toy::NATIVE.kind.output_encoding() };
    let part = Part { kind: SolidityType::Bytes, content };
    let result = hash(&load("toy.evalky"), part, golden("toy.fulldg"), 32);
    let expected = Keccak256::digest(&Keccak256::digest(b"hello")[..2]).to_vec();
    assert_eq!(secret_key().decrypt(&result), Ok(Plaintext::Bytes(expected)));
}

#[test]
fn a_prepared_key_hashes_a_list_to_the_same_bytes() {
    let key = load("toy-tfhe-rs.prepky");
    assert!(key.info().compresses && key.info().rerandomizes && key.info().tag == b"golden");
    let result = hash_input(&key, golden("toy-tfhe-rs.list"), 1);
    assert!(result == golden("toy-tfhe-rs.result"));

    let client: ClientKey = safe_deserialize(&golden("toy-tfhe-rs.client")[..], 1 << 20).unwrap();
    let byte: FheUint8 = safe_deserialize(&result[..], 1 << 20).unwrap();
    assert_eq!(FheDecrypt::<u8>::decrypt(&byte, &client), Keccak256::digest([42])[0]);
}

#[test]
fn an_upload_is_prepared_to_the_same_bytes() {
    let upload = golden("toy-tfhe-rs.upload");
    let (_, prepared) =
        prepare_key(&upload[..], upload.len() as u64, KeyId::of(&upload), toy::CATALOGUE).unwrap();
    // Later versions add to the contents, which lie between 16 bytes of header and the checksum.
    let released = golden("toy-tfhe-rs.prepky");
    assert!(prepared[16..].starts_with(&released[16..released.len() - blake3::OUT_LEN]));
}

#[test]
fn each_kind_refuses_a_later_version_of_itself() {
    let later = |name: &str| {
        let mut file = golden(name);
        file.truncate(file.len() - blake3::OUT_LEN);
        file[14] = 9;
        file.extend(*blake3::hash(&file).as_bytes());
        file
    };
    let open_key = |name| EvaluationKey::open(&later(name), toy::CATALOGUE).err();
    for error in [
        SecretKey::open(&later("toy.secret"), toy::CATALOGUE).err(),
        secret_key().decrypt(&later("toy.digest")).err(),
        open_key("toy.evalky"),
    ] {
        assert_eq!(error, Some(Error::UnknownVersion { actual: 9, known: 1 }));
    }
    for error in [secret_key().decrypt(&later("toy.messag")).err(), open_key("toy-tfhe-rs.prepky")]
    {
        assert_eq!(error, Some(Error::UnknownVersion { actual: 9, known: 2 }));
    }
    assert!(FileKind::FullDigest.is_whole(&golden("toy.fulldg")));
    assert!(!FileKind::FullDigest.is_whole(&later("toy.fulldg")));
}

#[test]
fn results_are_told_from_other_files() {
    let digest = golden("toy.digest");
    assert!(FileKind::is_result(&digest) && FileKind::is_result(&golden("toy-tfhe-rs.result")));
    assert!(!FileKind::is_result(&digest[..digest.len() - 1]));
    for name in ["toy.messag", "toy.fulldg", "toy-tfhe-rs.client"] {
        assert!(!FileKind::is_result(&golden(name)), "{name}");
    }
}

#[test]
fn a_message_of_version_2_has_its_type_and_one_of_version_1_has_none() {
    for (name, kind) in
        [("toy.messag", SolidityType::Bytes), ("toy-typed.messag", SolidityType::String)]
    {
        assert_eq!(CiphertextShape::of_message(&golden(name)).unwrap().kind(), kind);
        assert_eq!(secret_key().decrypt(&golden(name)), Ok(Plaintext::Bytes(b"hello".to_vec())));
    }
}
