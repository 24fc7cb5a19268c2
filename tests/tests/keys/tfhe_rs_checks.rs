//! What is refused of `tfhe-rs` keys and values, at toy size and without a service.

use tfhe::core_crypto::prelude::NormalizedHammingWeightBound;
use tfhe::prelude::*;
use tfhe::shortint::parameters::ReRandomizationParameters;
use tfhe::xof_key_set::CompressedXofKeySet;
use tfhe::{
    ClientKey, CompactPublicKey, CompressedCiphertextListBuilder, CompressedFheBool,
    CompressedFheInt8, CompressedServerKey, FheBool, FheInt8, FheUint8, Tag,
};
use veilhash_circuit::{Algorithm, Circuit, Request};
use veilhash_gates::{BackendChoice, Evaluator, Parts, Progress, Run};
use veilhash_keys::{Error, Job, KeyId, KeyInfo, ResultFormat, SecretKey, prepare_key};
use veilhash_tests::toy::{LEGACY, config, with_public_key};
use veilhash_tests::{serialized as file, toy};

fn prepare(upload: &[u8]) -> Result<(KeyInfo, Vec<u8>), Error> {
    prepare_key(upload, upload.len() as u64, KeyId::of(upload), toy::CATALOGUE)
}

/// An untagged client key, and its server key, which becomes this thread's.
fn keys() -> (ClientKey, CompressedServerKey) {
    let client = ClientKey::generate(config());
    let server = CompressedServerKey::new(&client);
    tfhe::set_server_key(server.decompress());
    (client, server)
}

#[test]
fn an_accepted_tag_passes_the_coordinator_and_the_worker() {
    let (client, mut server) = keys();
    server.tag_mut().set_data(b"migrated");
    let (mut info, prepared) = prepare(&file(&server)).unwrap();
    let worker = Evaluator::load(&prepared, toy::CATALOGUE, &BackendChoice::cpu()).unwrap();
    let byte = FheUint8::encrypt(1u8, &client);
    for value in [
        file(&byte),
        file(&byte.compress()),
        file(&FheInt8::encrypt(1i8, &client)),
        file(&CompressedFheInt8::encrypt(1i8, &client)),
        file(&FheBool::encrypt(true, &client)),
        file(&CompressedFheBool::encrypt(true, &client)),
        file(&CompressedCiphertextListBuilder::new().push(byte).build().unwrap()),
    ] {
        info.accept_tags(vec![b"another".to_vec()]).unwrap();
        let refusal = info.inspect(&toy::TFHE_RS, &value).unwrap_err().to_string();
        assert!(refusal.ends_with("--accept-tag 0x"), "{refusal}");

        info.accept_tags(vec![b"another".to_vec(), Vec::new()]).unwrap();
        let part = info.inspect(&toy::TFHE_RS, &value).unwrap().part(None).unwrap();
        let request =
            Request { parts: vec![part], ..Request::secret_bytes(Algorithm::Keccak256, 0) };
        let circuit = &Circuit::new(&request).unwrap();
        let job = &Job::new(request, ResultFormat::Uint, &[]);
        let parts = &Parts::from([(0, value)]);
        let mut runs = [Run { job, circuit, parts, stages: 0..1, state: Vec::new() }];
        assert_eq!(worker.advance(&mut runs, &Progress::default()), Ok(()));
    }
}

#[test]
fn accepted_tags_have_limits_and_need_a_tfhe_rs_key() {
    let (mut info, _) = prepare(&file(&keys().1)).unwrap();
    let most = vec![vec![1; 256]; 16];
    assert_eq!(info.accept_tags(most.clone()), Ok(()));
    assert_eq!(
        info.accept_tags(vec![vec![1]; 17]),
        Err(Error::TooManyTags { limit: 16, actual: 17 })
    );
    assert_eq!(
        info.accept_tags(vec![vec![1; 257]]),
        Err(Error::TagTooLong { limit: 256, actual: 257 })
    );
    assert_eq!(info.accepted_tags, most);

    let (_, native) = SecretKey::generate(&toy::NATIVE);
    let mut native = KeyInfo::of_native(&native, toy::CATALOGUE).unwrap();
    assert_eq!(native.accept_tags(vec![vec![1]]), Err(Error::NoTags));
    assert_eq!(native.accept_tags(Vec::new()), Ok(()));
}

#[test]
fn a_huge_tag_gets_a_short_error() {
    let (client, server) = keys();
    let (info, _) = prepare(&file(&server)).unwrap();
    let mut value = FheBool::encrypt(true, &client);
    value.tag_mut().set_data(&[1; 100_000]);
    assert!(info.inspect(&toy::TFHE_RS, &file(&value)).unwrap_err().to_string().len() < 2000);
}

#[test]
fn a_key_that_was_stored_without_accepted_tags_has_none() {
    let (info, _) = prepare(&file(&keys().1)).unwrap();
    let mut stored = serde_json::to_value(&info).unwrap();
    stored.as_object_mut().unwrap().remove("accepted_tags").unwrap();
    assert_eq!(serde_json::from_value::<KeyInfo>(stored).unwrap(), info);
}

#[test]
fn a_key_with_a_rerandomisation_keyswitch_needs_its_public_key() {
    let client = ClientKey::generate(with_public_key(LEGACY));
    let server = CompressedServerKey::new(&client);
    for key in [file(&server), file(&server.decompress())] {
        let refusal = prepare(&key).map(|(info, _)| info).unwrap_err().to_string();
        assert!(refusal.contains("--public-key"), "{refusal}");
        let pair = [key, file(&CompactPublicKey::new(&client))].concat();
        assert!(prepare(&pair).unwrap().0.rerandomizes);
    }
}

#[test]
fn an_uploaded_public_key_cannot_replace_an_xof_sets_own() {
    let generate = |rerandomization, seed| {
        let config = with_public_key(rerandomization).build();
        let weight = NormalizedHammingWeightBound::new(1.0).unwrap();
        let generated =
            CompressedXofKeySet::generate(config, vec![seed; 16], 128, weight, Tag::default());
        let (_, set) = generated.unwrap();
        (file(&set), file(&set.decompress_parts::<CompactPublicKey>()))
    };
    for rerandomization in [LEGACY, ReRandomizationParameters::DerivedCPKWithoutKeySwitch] {
        let (set, own) = generate(rerandomization, 1);
        let (_, foreign) = generate(rerandomization, 2);
        let refusal = prepare(&[&set[..], &foreign].concat()).map(|(info, _)| info);
        assert!(matches!(refusal, Err(Error::UnfitPublicKey(_))), "{refusal:?}");
        assert!(prepare(&[set, own].concat()).unwrap().0.rerandomizes);
    }
}
