//! Tests the files that pass between a client and the engine.

use std::assert_matches;

use veilhash_keys::Error;

use super::*;

/// The file of a 256-bit digest that holds `bytes`.
fn digest_file(fixture: &Fixture, bytes: &[u8]) -> Vec<u8> {
    let job = JobDescription::new(
        Request::secret_bytes(Algorithm::Keccak256, 32),
        ResultFormat::Uint,
        &[],
    );
    let circuit = Circuit::new(&job.request).unwrap();
    fixture
        .evaluator
        .finish(&job, &circuit, fixture.parities(bytes), &Progress::default())
        .unwrap()
        .result
}

#[test]
fn files_keep_to_their_sizes_and_decrypt() {
    for (fixture, key_limit) in
        [(&FAST, 200_000_000), (&COMPACT, 20_000_000), (&SHARED, 20_000_000)]
    {
        let bytes = message(32);
        let secret = &fixture.secret;
        let encrypted = secret.encrypt(&bytes);
        let digest = digest_file(fixture, &bytes);
        println!(
            "{}: key {}, message {}, digest {}",
            secret.parameters().name,
            fixture.file.len(),
            encrypted.len(),
            digest.len()
        );
        assert!(
            fixture.file.len() <= key_limit && encrypted.len() <= 4_000 && digest.len() <= 400_000
        );

        let reopened = SecretKey::open(&secret.to_file(), Catalogue::SECURE).unwrap();
        assert_eq!(reopened.id(), KeyInfo::of_native(&fixture.file, Catalogue::SECURE).unwrap().id);
        for file in [encrypted, digest] {
            assert_eq!(reopened.decrypt(&file), Ok(Plaintext::Bytes(bytes.clone())));
        }
    }
}

#[test]
fn no_two_encryptions_share_a_mask() {
    let [one, other] = [(); 2].map(|()| COMPACT.parities(&[0; 128]));
    assert!(one[0] != other[0] && one[0] != one[512]);
}

#[test]
fn a_wrong_key_kind_or_version_is_an_error() {
    let secret = &COMPACT.secret;
    let digest = digest_file(&COMPACT, &message(32));
    assert_matches!(SHARED.secret.decrypt(&digest), Err(Error::WrongKey { .. }));
    assert_matches!(SHARED.secret.decrypt(&secret.encrypt(b"a")), Err(Error::WrongKey { .. }));
    assert_matches!(
        secret.decrypt(&COMPACT.file),
        Err(Error::WrongKind { actual: FileKind::EvaluationKey, .. })
    );
    assert_matches!(
        KeyInfo::kind_of_upload(&secret.to_file()),
        Err(Error::WrongKind { actual: FileKind::SecretKey, .. })
    );
    assert_matches!(CiphertextShape::check_header(&secret.to_file()), Err(Error::WrongKind { .. }));
    assert_eq!(secret.decrypt(b"hello"), Err(Error::UnknownFile));

    let mut later = digest.clone();
    later[14] = 2;
    assert_eq!(
        secret.decrypt(&resealed(later)),
        Err(Error::UnknownVersion { actual: 2, known: 1 })
    );
}

#[test]
fn a_damaged_digest_is_never_a_plausible_one() {
    let digest = digest_file(&COMPACT, &message(32));
    for at in [20, 60, digest.len() / 2, digest.len() - 1] {
        let mut flipped = digest.clone();
        flipped[at] ^= 0x80;
        assert_eq!(COMPACT.secret.decrypt(&flipped), Err(Error::Damaged));
        assert_eq!(COMPACT.secret.decrypt(&digest[..at]), Err(Error::Damaged));
    }
    // A whole file with the right key's id, but made under another key.
    let mut noise = digest;
    blake3::Hasher::new().finalize_xof().fill(&mut noise[100..]);
    assert_eq!(COMPACT.secret.decrypt(&resealed(noise)), Err(Error::Garbled));
}

/// A release of the `tfhe` crate that grew other masks from a seed would spoil every stored file.
#[test]
fn a_seed_grows_the_masks_of_format_version_1() {
    let file = sealed("messag", &(COMPACT.secret.id(), vec![(7u128, vec![0u32; 8])]));
    let wires =
        first_stage(&COMPACT.evaluator, Request::secret_bytes(Algorithm::Keccak256, 1), file);
    assert_eq!(
        &blake3::hash(&Wires::new(&Parameters::COMPACT).encode(&wires)).to_hex()[..16],
        "1c1e7042622a3c1e"
    );
}

fn resealed(mut file: Vec<u8>) -> Vec<u8> {
    file.truncate(file.len() - 32);
    file.extend(*blake3::hash(&file).as_bytes());
    file
}
