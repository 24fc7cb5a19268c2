//! A server that returns something other than the job's result.

use sha3::{Digest, Keccak256};
use tfhe::prelude::*;
use tfhe::{FheBool, FheUint8, FheUint16, FheUint128};
use veilhash::{Algorithm, Error, Hash, KeyId, Layout, Part, Plaintext, ResultFormat, Value};
use veilhash_proto::v1 as api;

use crate::mock::{JOB, Mock};
use crate::support::*;

fn boolean(value: bool) -> Vec<u8> {
    forged(KEY.0.id(), true, &[value.into()])
}

fn of_hello() -> Hash {
    Hash::keccak256(KEY.0.id(), [Part::secret("hello", &KEY.0)])
}

fn shape(length: u32) -> Option<api::ResultShape> {
    Some(api::ResultShape { length, ..Default::default() })
}

#[track_caller]
fn assert_wrong(outcome: Result<Vec<u8>, Error>, words: &str) {
    assert!(matches!(outcome, Err(Error::WrongResult { .. })), "{:?}", outcome.map(drop));
    assert_refused(outcome, words);
}

#[tokio::test(flavor = "multi_thread")]
async fn hash_prints_only_the_true_result() {
    let mock = Mock::start();
    let hello = Keccak256::digest("hello");
    let other = Keccak256::digest("other");
    let padded = [&b"hello"[..], &[0; 27]].concat();
    let equals_hello = format!("hash hello --equals 0x{}", hex::encode(hello));
    let shake = hex::decode("7f9c2ba4").unwrap();
    for (line, right, wrong_ones) in [
        (
            "hash hello",
            digest(&hello),
            vec![KEY.0.encrypt(b"hello"), digest(&padded), digest(&hello[..20]), digest(&other)],
        ),
        ("hash --packed public:string:hello", digest(&hello), vec![digest(&other)]),
        ("hash hello --slice 12..32", digest(&hello[12..]), vec![digest(&hello[..20])]),
        (&equals_hello, boolean(true), vec![boolean(false), digest(&[1]), digest(&hello)]),
        ("hash 0x -a shake128 --length 4", digest(&shake), vec![digest(&shake[..3])]),
    ] {
        for wrong in wrong_ones {
            let shown = KEY.0.decrypt(&wrong).unwrap().to_string();
            mock.script().result = wrong;
            let error = mock.run(line).unwrap_err();
            assert!(error.contains("is wrong") && !error.contains(&shown), "{line}: {error}");
        }
        let expected = format!("{}\n", KEY.0.decrypt(&right).unwrap());
        mock.script().result = right;
        assert_eq!(mock.run(line), Ok(expected));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_clear_digest_of_every_algorithm_is_its_circuits() {
    let mock = Mock::start();
    for algorithm in Algorithm::ALL.map(Algorithm::name) {
        let arguments = format!("-a {algorithm} --abi int8:-2 string:a public:bool:true");
        let simulated = mock.run(&format!("hash --simulate {arguments}")).unwrap();
        mock.script().result = digest(&hex::decode(&simulated.trim()[2..]).unwrap());
        assert_eq!(mock.run(&format!("hash {arguments}")), Ok(simulated));
    }
}

#[tokio::test]
async fn the_library_compares_with_the_clear_digest() {
    let mock = Mock::start();
    let client = mock.client().await;
    let key = &KEY.0;
    let from_a_file = Hash::keccak256(key.id(), [Part::encrypted(key.encrypt(b"hello"))]);
    let job = client.submit(of_hello()).await.unwrap();

    mock.script().result = digest(&Keccak256::digest("other"));
    assert_wrong(client.hash(of_hello()).await, "in the clear");
    assert_wrong(client.clone().result(&job.id).await, "in the clear");
    assert_wrong(client.hash(from_a_file.verify_with(key)).await, "in the clear");

    let hello = Keccak256::digest("hello");
    mock.script().result = digest(&hello);
    let result = client.result(&job.id).await.unwrap();
    assert_eq!(key.decrypt(&result), Ok(Plaintext::Bytes(hello.to_vec())));

    let parts = [Part::result_of(&job.id), Part::secret(Value::uint256(0), key)];
    let chained = Hash::keccak256(key.id(), parts).layout(Layout::Abi);
    assert_wrong(client.hash(chained.clone()).await, "in the clear");
    mock.script().result = digest(&Keccak256::digest([&hello[..], &[0; 32]].concat()));
    client.hash(chained).await.unwrap();
}

#[tokio::test]
async fn one_id_cannot_stand_for_two_jobs() {
    let mock = Mock::start();
    let client = mock.client().await;
    client.submit(of_hello()).await.unwrap();
    client.submit(of_hello()).await.unwrap();
    let other = Hash::keccak256(KEY.0.id(), [Part::secret("other", &KEY.0)]);
    assert_refused(client.submit(other).await, "the same id");
    assert_refused(client.submit_all([of_hello(), of_hello()]).await, "one job for each");
}

#[tokio::test]
async fn a_submitted_job_is_held_to_what_was_asked_whatever_the_server_says() {
    let mock = Mock::start();
    let client = mock.client().await;
    mock.script().shape = shape(20);
    let hash = Hash::keccak256(KEY.0.id(), [Part::encrypted(KEY.0.encrypt(b"hello"))]);
    let job = client.submit(hash).await.unwrap();
    mock.script().result = digest(&[0; 20]);
    assert_wrong(client.result(&job.id).await, "does not hold 32 bytes");
    mock.script().result = digest(&[0; 32]);
    client.result(&job.id).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn fetch_writes_only_a_result_of_its_jobs_kind_and_length() {
    let mock = Mock::start();
    let fetch = || mock.run(&format!("fetch {JOB} -o result.ct"));
    mock.script().shape = shape(1);
    for (wrong, words) in [
        (KEY.0.encrypt(b"a"), "not an encrypted result"),
        (digest(&[1])[..1000].to_vec(), "not an encrypted result"),
        (digest(&[1; 2]), "does not hold 1 bytes"),
        (boolean(true), "does not hold 1 bytes"),
        (forged(KeyId([0; 32]), false, &[1]), "another key"),
        (serialized(&FheUint8::encrypt(1u8, &*TFHE_RS_KEY)), "not a native result"),
        (vec![0; 65 << 20], "longer than any result"),
    ] {
        mock.script().result = wrong;
        assert_refused(fetch(), words);
        assert!(!mock.home.path().join("result.ct").exists());
    }
    mock.script().result = digest(&[1]);
    fetch().unwrap();
    assert!(std::fs::read(mock.home.path().join("result.ct")).unwrap() == digest(&[1]));
}

#[tokio::test]
async fn a_tfhe_rs_result_has_the_type_and_form_that_were_asked() {
    let mock = Mock::start();
    let client = mock.client().await;
    let key = &*TFHE_RS_KEY;
    let byte = serialized(&FheUint8::encrypt(1u8, key));
    let half = serialized(&FheUint128::encrypt(1u8, key));
    let hash = Hash::keccak256(KEY.0.id(), [Part::encrypted(byte.clone())]);
    let cases = [
        (hash.clone().slice(0..1), byte),
        (hash.clone().slice(0..2), serialized(&FheUint16::encrypt(1u8, key))),
        (hash.clone().slice(0..9), half.clone()),
        (hash.clone().equals([0; 32]), serialized(&FheBool::encrypt(true, key))),
        (hash.clone().format(ResultFormat::Halves), half.repeat(2)),
    ];
    for (hash, right) in &cases {
        for result in cases.iter().map(|(_, result)| result).chain([&digest(&[1])]) {
            mock.script().result = result.clone();
            assert_eq!(client.hash(hash.clone()).await.is_ok(), result == right);
        }
    }
    mock.script().result = half.repeat(2);
    assert_wrong(client.hash(hash.format(ResultFormat::List)).await, "not a tfhe-rs compressed");
}

#[test]
fn debug_output_shows_no_secret_value() {
    let shown = format!("{:?}", Hash::keccak256(KEY.0.id(), [Part::secret("secret", &KEY.0)]));
    assert!(!shown.contains("secret\"") && !shown.contains("115, 101, 99"), "{shown}");
}
