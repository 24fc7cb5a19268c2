//! Tests a batch key's primes and its file.

use std::assert_matches;
use std::sync::LazyLock;

use veilhash_ring::log_modulus;

use super::{BatchKey, BatchKeyInfo, BatchParameters, BatchSecrets, KeyName};
use crate::{Catalogue, Error, HEADER_LENGTH, KeyId, Parameters};

const CATALOGUE: Catalogue =
    Catalogue(&[Parameters { batch: &BatchParameters::INSECURE_TOY, ..Parameters::FAST }]);
const KEY: KeyId = KeyId([9; 32]);
const WIRE_KEY: [u64; 2048] = [1; _];

static FILE: LazyLock<Vec<u8>> = LazyLock::new(seeded_file);

fn seeded_file() -> Vec<u8> {
    BatchSecrets::from_entropy(&CATALOGUE.0[0], &WIRE_KEY, &[1; 32]).file(KEY)
}

/// The file after a change, with a checksum that matches.
fn resealed(change: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut file = FILE[..FILE.len() - blake3::OUT_LEN].to_vec();
    change(&mut file);
    file.extend(*blake3::hash(&file).as_bytes());
    file
}

/// A batch key's file holds no primes, so one that was made earlier opens only while these stay.
#[test]
fn the_shipped_primes_and_size_are_pinned() {
    let primes = BatchParameters::SECURE.chain().every_prime();
    let digest = blake3::hash(format!("{primes:?}").as_bytes()).to_hex();
    assert_eq!(
        (&digest[..16], BatchKeyInfo::file_bytes(&Parameters::FAST)),
        ("d1faca02701a3bdd", 560_853_124)
    );
}

#[test]
fn every_shipped_set_has_a_key_within_its_limits() {
    for parameters in Catalogue::SECURE.0 {
        assert_eq!(*parameters.batch, BatchParameters::SECURE);
        assert!(BatchKeyInfo::file_bytes(parameters) <= 600_000_000);
        for (name, shape) in KeyName::all(parameters, parameters.batch.chain()) {
            assert!(log_modulus(&shape.basis) <= parameters.batch.max_log_pq, "{name:?}");
        }
    }
}

#[test]
fn the_header_names_the_key_and_the_size_is_known() {
    let expected = BatchKeyInfo::native(KEY, &CATALOGUE.0[0]);
    assert_eq!(BatchKeyInfo::of_header(&FILE[..HEADER_LENGTH]), Ok(expected));
    assert_eq!(BatchKeyInfo::of_header(&FILE[..30]), Err(Error::Damaged));
    assert_eq!(FILE.len() as u64, BatchKeyInfo::file_bytes(&CATALOGUE.0[0]));
}

#[test]
fn the_entropy_alone_decides_the_bytes() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    assert!(pool.install(seeded_file) == *FILE);
    assert_eq!(&blake3::hash(&FILE).to_hex()[..16], "0d59346c51ddee30");
    let fresh = || {
        BatchSecrets::generate_file(
            &CATALOGUE.0[0],
            &BatchKeyInfo::native(KEY, &CATALOGUE.0[0]),
            &WIRE_KEY,
            &[],
        )
    };
    assert!(fresh() != fresh());
}

/// Two rows under one secret and one mask would give away the difference of their messages.
#[test]
fn no_two_rows_share_a_mask() {
    let key = BatchKey::open(&FILE, CATALOGUE).unwrap();
    let polys: Vec<_> = key.names().flat_map(|name| key.rows(name).unwrap()).collect();
    let start = |poly: &veilhash_ring::Poly| poly.limb(poly.basis()[0])[0].0.map(f64::to_bits);
    let starts: std::collections::HashSet<_> = polys.iter().map(start).collect();
    assert_eq!(starts.len(), polys.len());
}

#[test]
fn a_file_that_is_cut_or_malformed_is_refused() {
    assert_eq!(BatchKey::open(&FILE[..FILE.len() - 1], CATALOGUE).err(), Some(Error::Damaged));
    let other_set = BatchKey::open(&FILE, Catalogue::SECURE).err();
    assert_matches!(other_set, Some(Error::WrongSize { what: "batch key", .. }));

    let too_large = resealed(|file| file.last_chunk_mut::<8>().unwrap().fill(0xff));
    let key = BatchKey::open(&too_large, CATALOGUE).unwrap();
    assert_eq!(key.rows(KeyName::Exit).err(), Some(Error::Damaged));
}
