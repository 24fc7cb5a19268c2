//! The files that a job ends with: their sizes, and what they show without the secret key.

use tfhe::prelude::*;
use tfhe::{ClientKey, CompressedServerKey, ConfigBuilder, FheBool, FheUint32, FheUint256};
use veilhash_circuit::{Algorithm, Circuit, Request};
use veilhash_gates::{BackendChoice, Evaluator, Parts, Progress};
use veilhash_keys::evaluation::ResultFiles;
use veilhash_keys::{
    JobDescription, KeyId, Parameters, ResultEncoding, ResultFile, ResultFormat, SecretKey,
    prepare_key,
};
use veilhash_tests::{serialized, toy};

/// Requests for a boolean, for 3 bytes and for 32. Their message is empty, so they cost little.
fn requests(parameters: &Parameters) -> [Request; 3] {
    let whole = Request {
        parts: Vec::new(),
        output: parameters.kind.output_encoding(),
        ..Request::secret_bytes(Algorithm::Keccak256, 0)
    };
    [
        Request { equals: Some(vec![0; 32]), ..whole.clone() },
        Request { slice: Some(0..3), ..whole.clone() },
        whole,
    ]
}

fn load(file: &[u8]) -> Evaluator {
    Evaluator::load(file, toy::CATALOGUE, &BackendChoice::cpu()).unwrap()
}

/// Runs a job, checks its full digest's size and its result's shape, and returns the result.
fn checked_result(key: &Evaluator, request: &Request, format: ResultFormat) -> Vec<u8> {
    let circuit = Circuit::new(request).unwrap();
    let job = JobDescription::new(request.clone(), format, &[]);
    let ResultFiles { result, full_digest } =
        key.evaluate(&job, &circuit, &Parts::default(), &Progress::default()).unwrap();
    assert_eq!(key.parameters().full_digest_bytes(request), full_digest.len() as u64);

    let file = ResultFile::read(&result).unwrap();
    assert_eq!(file.holds_boolean(), request.equals.is_some());
    assert_eq!(file.holds_bytes(request.result_length()), request.equals.is_none());
    assert!(ResultFile::read(&result[..result.len() - 1]).is_none());
    assert!(ResultFile::read(&[&result[..], &[0]].concat()).is_none());
    assert!(ResultFile::read(&full_digest).is_none());
    result
}

#[track_caller]
fn assert_close_bound(bound: u64, size: usize) {
    let size = size as u64;
    assert!((size..size + size / 50 + 1024).contains(&bound), "{bound} for {size} bytes");
}

#[test]
fn native_files_have_the_sizes_that_were_foretold() {
    let (secret, file) = SecretKey::generate(&toy::NATIVE);
    let key = load(&file);
    for request in requests(&toy::NATIVE) {
        let result = checked_result(&key, &request, ResultFormat::Uint);
        assert_eq!(toy::NATIVE.result_bytes(&request), result.len() as u64);
        let file = ResultFile::read(&result).unwrap();
        assert_eq!(file.form(), ResultEncoding::Native);
        assert_eq!(file.key(), Some(secret.id()));
    }
}

#[test]
fn tfhe_rs_files_fit_their_bounds_in_every_format_with_a_long_tag() {
    let mut client = ClientKey::generate(toy::config());
    client.tag_mut().set_data(&[7; 256]);
    let upload = serialized(&CompressedServerKey::new(&client));
    let (_, prepared) =
        prepare_key(&upload[..], upload.len() as u64, KeyId::of(&upload), toy::CATALOGUE).unwrap();
    let key = load(&prepared);
    for request in requests(&toy::TFHE_RS) {
        let mut largest = 0;
        for format in [ResultFormat::Uint, ResultFormat::List, ResultFormat::Halves] {
            if key.info().check_format(&toy::TFHE_RS, &request, format).is_ok() {
                let result = checked_result(&key, &request, format);
                let file = ResultFile::read(&result).unwrap();
                assert_eq!(file.form(), ResultEncoding::TfheRs(format));
                assert!(file.key().is_none() && !file.holds_bytes(5));
                largest = largest.max(result.len());
            }
        }
        assert_close_bound(toy::TFHE_RS.result_bytes(&request), largest);
    }
}

#[test]
fn the_shipped_tfhe_rs_bound_fits_the_crates_own_values() {
    let client = ClientKey::generate(ConfigBuilder::default());
    let values = [
        serialized(&FheBool::encrypt(true, &client)),
        serialized(&FheUint32::encrypt(1u8, &client)),
        serialized(&FheUint256::encrypt(1u8, &client)),
    ];
    for (request, value) in requests(&Parameters::TFHE_RS).iter().zip(values) {
        assert_close_bound(Parameters::TFHE_RS.result_bytes(request), value.len());
    }
}
