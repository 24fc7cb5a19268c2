//! What is refused of `tfhe-rs` keys and values, at toy size and without a service.

use std::assert_matches;

use tfhe::core_crypto::prelude::NormalizedHammingWeightBound;
use tfhe::integer::IntegerCiphertext;
use tfhe::prelude::*;
use tfhe::shortint::parameters::{Degree, ReRandomizationParameters};
use tfhe::xof_key_set::CompressedXofKeySet;
use tfhe::{
    ClientKey, CompactPublicKey, CompressedCiphertextListBuilder, CompressedFheBool,
    CompressedFheInt8, CompressedServerKey, FheBool, FheInt8, FheUint8, Tag,
};
use veilhash_circuit::{Algorithm, Circuit, Request};
use veilhash_gates::{BackendChoice, Evaluator, Parts, Progress, Run};
use veilhash_keys::{Error, JobDescription, KeyId, KeyInfo, ResultFormat, SecretKey, prepare_key};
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
        info.set_accepted_tags(&toy::TFHE_RS, vec![b"another".to_vec()]).unwrap();
        let refusal = info.inspect(&toy::TFHE_RS, &value).unwrap_err().to_string();
        assert!(refusal.ends_with("--accept-tag 0x"), "{refusal}");

        info.set_accepted_tags(&toy::TFHE_RS, vec![b"another".to_vec(), Vec::new()]).unwrap();
        let part = info.inspect(&toy::TFHE_RS, &value).unwrap().part(None).unwrap();
        let request =
            Request { parts: vec![part], ..Request::secret_bytes(Algorithm::Keccak256, 0) };
        let circuit = &Circuit::new(&request).unwrap();
        let job = &JobDescription::new(request, ResultFormat::Uint, &[]);
        let parts = &Parts::from([(0, value)]);
        let mut runs = [Run { job, circuit, parts, stages: 0..1, state: Vec::new() }];
        assert_eq!(worker.advance(&mut runs, &Progress::default()), Ok(()));
    }
}

#[test]
fn accepted_tags_have_limits_and_need_a_tfhe_rs_key() {
    let (mut info, _) = prepare(&file(&keys().1)).unwrap();
    let most = vec![vec![1; 256]; 16];
    assert_eq!(info.set_accepted_tags(&toy::TFHE_RS, most.clone()), Ok(()));
    assert_eq!(
        info.set_accepted_tags(&toy::TFHE_RS, vec![vec![1]; 17]),
        Err(Error::TooManyTags { limit: 16, actual: 17 })
    );
    assert_eq!(
        info.set_accepted_tags(&toy::TFHE_RS, vec![vec![1; 257]]),
        Err(Error::TagTooLong { limit: 256, actual: 257 })
    );
    assert_eq!(info.accepted_tags, most);

    let (_, native) = SecretKey::generate(&toy::NATIVE);
    let mut native = KeyInfo::of_native(&native, toy::CATALOGUE).unwrap();
    assert_eq!(native.set_accepted_tags(&toy::NATIVE, vec![vec![1]]), Err(Error::NoTags));
    assert_eq!(native.set_accepted_tags(&toy::NATIVE, Vec::new()), Ok(()));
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
        assert_matches!(refusal, Err(Error::UnfitPublicKey(_)));
        assert!(prepare(&[set, own].concat()).unwrap().0.rerandomizes);
    }
}

/// A value's file, in which the last degree that is `old` reads `new`.
fn with_degree(mut file: Vec<u8>, old: u64, new: u64) -> Vec<u8> {
    // Each number follows a version of four bytes, and a degree is followed by the moduli or noise.
    let numbers = |degree: u64| [&degree.to_le_bytes()[..], &[0; 4], &4u64.to_le_bytes()].concat();
    let at = file.windows(20).rposition(|window| window == numbers(old)).unwrap();
    file[at..][..20].copy_from_slice(&numbers(new));
    file
}

#[test]
fn a_degree_above_what_the_type_holds_is_refused_in_every_form() {
    let (client, server) = keys();
    let (info, _) = prepare(&file(&server)).unwrap();
    let mut accepted = Vec::new();
    let mut expect_refusal = |form: &str, value: Vec<u8>| match info.inspect(&toy::TFHE_RS, &value)
    {
        Ok(_) => accepted.push(form.to_owned()),
        Err(error) => assert!(error.to_string().contains("has degree"), "{form}: {error}"),
    };
    for degree in [2, 3] {
        let mut block = FheUint8::encrypt(2u8, &client).into_raw_parts().0.blocks()[0].clone();
        block.degree = Degree::new(degree);
        // The `tfhe` crate has no way to make such a boolean, but it reads one.
        let parts = (block, Tag::default(), tfhe::ReRandomizationMetadata::default());
        let boolean: FheBool = bincode::deserialize(&bincode::serialize(&parts).unwrap()).unwrap();
        expect_refusal("plain", file(&boolean));
        expect_refusal("switched", file(&boolean.compress()));
        let seeded = file(&CompressedFheBool::encrypt(true, &client));
        expect_refusal("seeded", with_degree(seeded, 1, degree));
    }
    let pairs = file(&FheUint8::encrypt(1u8, &client).compress());
    expect_refusal("a switched pair of blocks", with_degree(pairs, 15, 16));
    assert!(accepted.is_empty(), "{accepted:?}");
}

#[test]
fn the_booleans_that_the_crate_computes_are_accepted() {
    let (client, server) = keys();
    let (info, _) = prepare(&file(&server)).unwrap();
    let yes = FheBool::encrypt(true, &client);
    let byte = FheUint8::encrypt(200u8, &client);
    let signed = FheInt8::encrypt(-100i8, &client);
    let list = CompressedCiphertextListBuilder::new().push(yes.clone()).build().unwrap();
    let booleans = [
        FheBool::encrypt_trivial(true),
        list.get(0).unwrap().unwrap(),
        yes.compress().decompress(),
        !&yes,
        &yes & &yes,
        &yes | &yes,
        &yes ^ &yes,
        &yes & true,
        &yes | true,
        &yes ^ true,
        yes.eq(&yes),
        yes.ne(false),
        yes.select(&yes, &!&yes),
        byte.eq(&byte),
        byte.ne(3u8),
        byte.ge(&byte),
        signed.lt(&signed),
        byte.is_even(),
        (&byte).overflowing_add(&byte).1,
        (&byte).overflowing_sub(&byte).1,
        (&byte).overflowing_mul(&byte).1,
        (&signed).overflowing_add(&signed).1,
        (&signed).overflowing_mul(&signed).1,
        byte.checked_ilog2().1,
    ];
    for (index, boolean) in booleans.iter().enumerate() {
        for value in [file(boolean), file(&boolean.compress())] {
            assert_eq!(info.inspect(&toy::TFHE_RS, &value).err(), None, "boolean {index}");
        }
    }
}
