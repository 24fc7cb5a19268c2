//! Keys and ciphertexts at the shipped parameters.

use std::assert_matches;

use tfhe::safe_serialization::safe_serialize;
use tfhe::shortint::parameters::PARAM_MESSAGE_2_CARRY_2_KS_PBS_GAUSSIAN_2M128;
use tfhe::{ClientKey, CompressedServerKey, ConfigBuilder};

use crate::*;

fn prepare(
    key: &(impl serde::Serialize + tfhe::Versionize + tfhe::named::Named),
) -> Result<KeyInfo, Error> {
    let mut file = Vec::new();
    safe_serialize(key, &mut file, 1 << 31).unwrap();
    prepare_key(&file[..], file.len() as u64, KeyId::of(&file), Catalogue::SECURE)
        .map(|(info, _)| info)
}

#[test]
fn messages_around_a_polynomials_length_decrypt() {
    let (secret, _) = SecretKey::generate(&Parameters::COMPACT);
    for length in [0, 1, 63, 64, 65, 128, 1000] {
        let bytes: Vec<u8> = (0..length).map(|index| (index * 89 + 7) as u8).collect();
        assert_eq!(secret.decrypt(&secret.encrypt(&bytes)), Ok(Plaintext::Bytes(bytes)));
    }
}

#[test]
fn a_key_with_other_parameters_is_refused_by_name() {
    let client = ClientKey::generate(ConfigBuilder::with_custom_parameters(
        PARAM_MESSAGE_2_CARRY_2_KS_PBS_GAUSSIAN_2M128,
    ));
    let message = prepare(&CompressedServerKey::new(&client)).unwrap_err().to_string();
    let dimension = PARAM_MESSAGE_2_CARRY_2_KS_PBS_GAUSSIAN_2M128.lwe_dimension.0;
    assert!(
        message.contains(&format!("dimension {dimension}")) && message.contains("dimension 918"),
        "{message}"
    );
    assert_matches!(prepare(&client), Err(Error::WrongKind { .. }));
}
