//! Both ends of a job under the `tfhe` crate's default key.

use tfhe::prelude::*;
use tfhe::safe_serialization::{safe_deserialize, safe_deserialize_conformant, safe_serialize};
use tfhe::shortint::parameters::{
    COMP_PARAM_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128,
    PARAM_MESSAGE_2_CARRY_2_KS_PBS_GAUSSIAN_2M128, PARAM_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128,
};
use tfhe::{
    ClientKey, CompressedCiphertextList, CompressedCiphertextListBuilder, CompressedServerKey,
    ConfigBuilder, FheUint32, FheUint32ConformanceParams,
};
use veilhash_circuit::{Content, Encoding, Part, SolidityType};

use super::*;

fn file(value: &(impl serde::Serialize + tfhe::Versionize + tfhe::named::Named)) -> Vec<u8> {
    let mut file = Vec::new();
    safe_serialize(value, &mut file, 1 << 31).unwrap();
    file
}

fn prepare(key: &[u8]) -> Result<Vec<u8>, Error> {
    prepare_key(key, key.len() as u64, KeyId::of(key), Catalogue::SECURE)
        .map(|(_, prepared)| prepared)
}

#[test]
fn compressed_values_go_in_and_come_out_with_nominal_noise() {
    let config = ConfigBuilder::default()
        .enable_compression(COMP_PARAM_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128);
    let client = ClientKey::generate(config);
    let key = CompressedServerKey::new(&client);
    tfhe::set_server_key(key.decompress());
    let value = FheUint32::encrypt(0xdead_beef_u32, &client);
    let list = CompressedCiphertextListBuilder::new().push(value.clone()).build().unwrap();

    let part = Part {
        kind: SolidityType::Uint(4),
        content: Content::Secret { length: 4, encoding: Encoding::Blocks },
    };
    let request = Request {
        parts: vec![part],
        slice: Some(8..12),
        output: Encoding::Blocks,
        ..Request::secret_bytes(Algorithm::Keccak256, 0)
    };
    let (circuit, progress) = (Circuit::new(&request).unwrap(), Progress::default());
    let (integer_key, ..) = client.clone().into_raw_parts();
    let mut errors = Vec::new();
    for (key, input) in
        [(file(&key), file(&list)), (file(&key.decompress()), file(&value.compress()))]
    {
        let evaluator =
            Evaluator::load(&prepare(&key).unwrap(), Catalogue::SECURE, BackendChoice::fastest())
                .unwrap();
        // The first stage and the last, without the hash between them. ι does not reach the slice.
        let bits = first_stage(&evaluator, request.clone(), input);
        let blocks = circuit
            .stages()
            .last()
            .unwrap()
            .run(&mut evaluator.gates(&progress), bits, Vec::new())
            .unwrap();
        let result = |format| {
            evaluator
                .finish(
                    &Job::new(request.clone(), format, &[]),
                    &circuit,
                    blocks.clone(),
                    &progress,
                )
                .unwrap()
                .result
        };

        let conformance =
            FheUint32ConformanceParams::from(PARAM_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128);
        let uint: FheUint32 =
            safe_deserialize_conformant(&result(ResultFormat::Uint)[..], 1 << 30, &conformance)
                .unwrap();
        assert_eq!(FheDecrypt::<u32>::decrypt(&(&uint + 1u32), &client), 0xdead_bef0);
        let list: CompressedCiphertextList =
            safe_deserialize(&result(ResultFormat::List)[..], 1 << 30).unwrap();
        assert_eq!(
            FheDecrypt::<u32>::decrypt(&list.get::<FheUint32>(0).unwrap().unwrap(), &client),
            0xdead_beef
        );

        let shortint: &tfhe::shortint::ClientKey = integer_key.as_ref();
        let error = |block: &tfhe::shortint::Ciphertext| {
            Torus(((shortint.decrypt_no_decode(block).0 << 5).cast_signed() >> 37) as u32)
        };
        errors.extend(
            tfhe::integer::IntegerCiphertext::blocks(&uint.into_raw_parts().0)
                .iter()
                .map(error)
                .collect::<Vec<_>>(),
        );
    }
    // With 32 samples, three times the variance is out of reach unless the noise is above nominal.
    assert!(variance(errors.into_iter()) < 3.0 * Parameters::TFHE_RS.noise_model().rotation);
}

#[test]
fn a_key_with_other_parameters_is_refused_by_name() {
    let client = ClientKey::generate(ConfigBuilder::with_custom_parameters(
        PARAM_MESSAGE_2_CARRY_2_KS_PBS_GAUSSIAN_2M128,
    ));
    let message = prepare(&file(&CompressedServerKey::new(&client))).unwrap_err().to_string();
    let dimension = PARAM_MESSAGE_2_CARRY_2_KS_PBS_GAUSSIAN_2M128.lwe_dimension.0;
    assert!(
        message.contains(&format!("dimension {dimension}")) && message.contains("dimension 918"),
        "{message}"
    );
    assert!(matches!(prepare(&file(&client)), Err(Error::WrongKind { .. })));
}
