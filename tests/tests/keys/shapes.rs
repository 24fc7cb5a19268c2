//! The types that a ciphertext may take.

use veilhash_circuit::SolidityType;
use veilhash_keys::{CiphertextShape, Error, Plaintext, SecretKey};
use veilhash_tests::toy;

#[test]
fn a_message_takes_the_types_that_its_own_allows() {
    let key = SecretKey::generate(&toy::NATIVE).0;
    let kind = |name: &str| name.parse::<SolidityType>().unwrap();
    for (own, allowed, refused) in [
        ("string", "string bytes bytes8", "uint64 int64 bool uint256"),
        ("uint64", "uint64 int64 bytes bytes8 uint72 int256", "string bool"),
        ("int64", "int64 int256", "uint256 string"),
        ("bytes8", "uint64 string", "uint256"),
        ("bool", "bool bytes", "uint8 uint256 string"),
        ("", "uint64 string bytes8", "uint256 int256"),
    ] {
        let value = vec![1; if own == "bool" { 1 } else { 8 }];
        let file =
            if own.is_empty() { key.encrypt(&value) } else { key.encrypt_as(kind(own), &value) };
        assert_eq!(key.decrypt(&file), Ok(Plaintext::Bytes(value)));
        let shape = CiphertextShape::of_message(&file).unwrap();
        assert_eq!(shape.part(None).unwrap().kind, SolidityType::Bytes);
        for name in allowed.split(' ') {
            assert!(shape.part(Some(kind(name))).is_ok(), "{own} as {name}");
        }
        for name in refused.split(' ') {
            let error = shape.part(Some(kind(name))).unwrap_err();
            let is_of_type = matches!(error, Error::WrongType { .. } | Error::CannotWiden { .. });
            assert!(is_of_type, "{own} as {name}");
        }
    }
}
