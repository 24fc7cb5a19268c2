//! A `tfhe-rs` key's holder and those who encrypt for it, against the `tfhe` crate itself.

use std::assert_matches;
use std::sync::LazyLock;

use tfhe::integer::U256;
use tfhe::prelude::*;
use tfhe::safe_serialization::safe_deserialize;
use tfhe::{
    CompactCiphertextList, CompactPublicKey, CompressedCiphertextListBuilder, CompressedServerKey,
    FheBool, FheInt16, FheUint16, FheUint128, FheUint256, ProvenCompactCiphertextList,
};
use veilhash::alloy_primitives::aliases::I16;
use veilhash::{
    Catalogue, ClientKey, Crs, FormatError, Plaintext, PublicKey, PublishedKeys, ResultFormat,
    Value,
};
use veilhash_tests::{serialized, toy};

static KEYS: LazyLock<(ClientKey, PublishedKeys)> =
    LazyLock::new(|| ClientKey::generate(&toy::TFHE_RS));

fn load<T: serde::de::DeserializeOwned + tfhe::Unversionize + tfhe::named::Named>(
    file: &[u8],
) -> T {
    safe_deserialize(file, 1 << 30).unwrap()
}

/// Gives the crate the server key on this thread, and loads the client key in it.
fn crates_key() -> tfhe::ClientKey {
    tfhe::set_server_key(load::<CompressedServerKey>(&KEYS.1.server_key).decompress());
    load(KEYS.0.to_file())
}

fn public_key() -> PublicKey {
    PublicKey::open(&KEYS.1.public_key, toy::CATALOGUE).unwrap()
}

fn bytes(bytes: &[u8]) -> Plaintext {
    Plaintext::Bytes(bytes.to_vec())
}

#[test]
fn the_crate_expands_and_computes_on_what_the_public_key_encrypts() {
    let key = crates_key();
    let minus_two = Value::from(I16::try_from(-2).unwrap());
    let file = public_key().encrypt([true.into(), minus_two, Value::uint256(258), "hi".into()]);
    let list = load::<CompactCiphertextList>(&file.unwrap()).expand().unwrap();
    assert!(list.get::<FheBool>(0).unwrap().unwrap().decrypt(&key));
    let sum = list.get::<FheInt16>(1).unwrap().unwrap() + 5i16;
    assert_eq!(FheDecrypt::<i16>::decrypt(&sum, &key), 3);
    let number: U256 = list.get::<FheUint256>(2).unwrap().unwrap().decrypt(&key);
    assert_eq!(number, U256::from(258u64));
    let text: u16 = list.get::<FheUint16>(3).unwrap().unwrap().decrypt(&key);
    assert_eq!(&text.to_be_bytes(), b"hi");
}

#[test]
fn the_crate_verifies_a_proof_for_its_own_metadata_only() {
    let crs_file = public_key().generate_crs(16).unwrap();
    let crs = Crs::open(&crs_file).unwrap();
    let list = public_key().encrypt_with_proof(["abc"], &crs, b"sender").unwrap();
    let list: ProvenCompactCiphertextList = load(&list);
    let verify = |metadata| list.verify(&load(&crs_file), &load(&KEYS.1.public_key), metadata);
    assert!(verify(b"sender").is_valid() && verify(b"sendex").is_invalid());

    let other = serialized(&CompactPublicKey::new(&tfhe::ClientKey::generate(toy::config())));
    let refusal =
        PublicKey::open(&other, toy::CATALOGUE).unwrap().encrypt_with_proof([true], &crs, b"");
    assert_matches!(refusal, Err(FormatError::CannotProve(_)));
}

#[test]
fn a_compact_list_decrypts_to_its_values_at_every_width() {
    let texts =
        [1, 3, 31, 32, 33, 256].map(|length| (0..=255).rev().take(length).collect::<Vec<u8>>());
    let values = [true.into()].into_iter().chain(texts.clone().map(Value::from));
    let file = public_key().encrypt(values).unwrap();
    let decrypted = KEYS.0.decrypt_rows(&file[..], ResultFormat::List).unwrap();
    assert_eq!(decrypted[0], Plaintext::Boolean(true));
    assert_eq!(decrypted[1..], texts.map(Plaintext::Bytes));

    for length in [0, 257] {
        let refusal = public_key().encrypt([vec![0; length]]);
        assert_eq!(refusal, Err(FormatError::ValueLength { actual: length, limit: 256 }));
    }
    assert_eq!(public_key().encrypt([true; 0]), Err(FormatError::EmptyList));
}

#[test]
fn every_form_that_the_crate_writes_decrypts() {
    let key = crates_key();
    let ours = &KEYS.0;
    let number = FheUint16::encrypt(0x1234u16, &key);
    let flag = FheBool::encrypt(true, &key);
    assert_eq!(ours.decrypt(&serialized(&number)), Ok(bytes(&[0x12, 0x34])));
    assert_eq!(ours.decrypt(&serialized(&flag)), Ok(Plaintext::Boolean(true)));

    let halves = [u128::MAX, 0].map(|half| FheUint128::encrypt(half, &key));
    let file = halves.each_ref().map(serialized).concat();
    let digest = bytes(&[[0xff; 16], [0; 16]].concat());
    assert_eq!(ours.decrypt(&file), Ok(digest.clone()));
    assert_eq!(ours.decrypt_rows(&file.repeat(2)[..], ResultFormat::Halves), Ok(vec![digest; 2]));
    assert_eq!(ours.decrypt_rows(&file[..], ResultFormat::Uint).unwrap().len(), 2);

    let mut list = CompressedCiphertextListBuilder::new();
    let list = list.push(flag).push(halves[0].clone()).push(number).build().unwrap();
    let values = ours.decrypt_rows(&serialized(&list)[..], ResultFormat::List);
    assert_eq!(
        values,
        Ok(vec![Plaintext::Boolean(true), bytes(&[0xff; 16]), bytes(&[0x12, 0x34])])
    );
}

#[test]
fn a_value_under_another_key_is_refused_by_its_tag_or_else_by_its_blocks() {
    let mut other = tfhe::ClientKey::generate(toy::config());
    let decrypt = |key: &_| KEYS.0.decrypt(&serialized(&FheUint128::encrypt(1u8, key)));
    assert_matches!(decrypt(&other), Err(FormatError::WrongTag { .. }));
    *other.tag_mut() = load::<tfhe::ClientKey>(KEYS.0.to_file()).tag().clone();
    assert_eq!(decrypt(&other), Err(FormatError::Garbled));
}

#[test]
fn a_cut_or_changed_file_never_panics() {
    let key = crates_key();
    let number = FheUint16::encrypt(7u16, &key);
    let compressed = CompressedCiphertextListBuilder::new().push(number).build().unwrap();
    let decrypt: fn(&[u8]) -> bool = |file| KEYS.0.decrypt(file).is_ok();
    let encrypt: fn(&[u8]) -> bool =
        |file| PublicKey::open(file, toy::CATALOGUE).and_then(|key| key.encrypt([true])).is_ok();
    let open: fn(&[u8]) -> bool = |file| ClientKey::open(file, toy::CATALOGUE).is_ok();
    for (file, is_read) in [
        (serialized(&compressed), decrypt),
        (public_key().encrypt(["hi"]).unwrap(), decrypt),
        (KEYS.1.public_key.clone(), encrypt),
        (KEYS.0.to_file().to_vec(), open),
    ] {
        assert!(is_read(&file));
        for place in 0..file.len() {
            assert!(!is_read(&file[..place]));
            for byte in [0, 1, 0xff] {
                let mut changed = file.clone();
                changed[place] = byte;
                is_read(&changed);
            }
        }
    }
}

#[test]
fn toy_keys_are_refused_by_the_shipped_catalogue() {
    let client_key = ClientKey::open(KEYS.0.to_file(), Catalogue::SECURE);
    assert_matches!(client_key, Err(FormatError::UnsupportedKey { .. }));
    let public_key = PublicKey::open(&KEYS.1.public_key, Catalogue::SECURE);
    assert_matches!(public_key, Err(FormatError::UnsupportedKey { .. }));
}
