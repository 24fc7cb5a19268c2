//! The library's results in the clear.

use std::assert_matches;

use veilhash::alloy_primitives::{U256, keccak256};
use veilhash::{Algorithm, Error, Hash, KeyId, Part, Plaintext, Rows, Value};

const KEY: KeyId = KeyId([0; 32]);

fn numbers(hash: Hash, count: u128) -> Rows {
    hash.rows((0..count).map(|number| [Part::public(Value::uint256(number))]))
}

#[test]
fn rows_and_their_root() {
    let digests = [0, 1].map(|number| keccak256(U256::from(number).to_be_bytes::<32>()));
    let hash = || Hash::keccak256(KEY, []);
    assert_eq!(
        numbers(hash().equals(digests[1]), 2).simulate().unwrap(),
        [false, true].map(Plaintext::Boolean)
    );
    let mut leaves = digests.map(keccak256);
    leaves.sort();
    assert_eq!(
        numbers(hash().slice(12..32), 2).simulate_merkle_root().unwrap(),
        Plaintext::Bytes(keccak256(leaves.concat())[12..].to_vec())
    );
}

#[test]
fn what_cannot_be_simulated_is_refused() {
    let hash = || Hash::keccak256(KEY, []);
    let earlier = Hash::keccak256(KEY, [Part::result_of("job")]);
    assert_matches!(earlier.simulate(), Err(Error::UnknownValue));
    assert_matches!(numbers(hash(), 0).simulate(), Err(Error::RowCount));
    let past_the_end = numbers(hash().slice(0..33), 1);
    assert_matches!(past_the_end.simulate_merkle_root(), Err(Error::Request(_)));
    let sha256 = numbers(Hash::new(Algorithm::Sha256, KEY, []), 1);
    assert_matches!(sha256.simulate_merkle_root(), Err(Error::NotATree));
}
