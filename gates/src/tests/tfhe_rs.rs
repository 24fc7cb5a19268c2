//! Both ends of a job under the `tfhe` crate's default key.

use tfhe::integer::IntegerCiphertext;
use tfhe::prelude::*;
use tfhe::safe_serialization::{safe_deserialize, safe_deserialize_conformant, safe_serialize};
use tfhe::shortint::client_key::atomic_pattern::AtomicPatternClientKey;
use tfhe::shortint::parameters::{
    COMP_PARAM_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128,
    PARAM_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128,
};
use tfhe::{
    ClientKey, CompressedCiphertextList, CompressedCiphertextListBuilder, CompressedServerKey,
    ConfigBuilder, FheUint32, FheUint32ConformanceParams, FheUint256,
};
use veilhash_circuit::{Content, Encoding, Part, SolidityType, run_shards};
use veilhash_keys::evaluation::narrow;

use super::gates::refreshing;
use super::noise::{Estimate, Measurements, keyswitch_noise, modulus_switch_noise};
use super::*;

pub(super) fn file(
    value: &(impl serde::Serialize + tfhe::Versionize + tfhe::named::Named),
) -> Vec<u8> {
    let mut file = Vec::new();
    safe_serialize(value, &mut file, 1 << 31).unwrap();
    file
}

pub(super) fn prepare(key: &[u8]) -> Result<Vec<u8>, veilhash_keys::Error> {
    prepare_key(key, key.len() as u64, KeyId::of(key), Catalogue::SECURE)
        .map(|(_, prepared)| prepared)
}

#[test]
fn compressed_values_go_in_and_come_out() {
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
    let circuit = Circuit::new(&request).unwrap();
    let progress = Progress::default();
    for (key, input) in
        [(file(&key), file(&list)), (file(&key.decompress()), file(&value.compress()))]
    {
        let evaluator =
            Evaluator::load(&prepare(&key).unwrap(), Catalogue::SECURE, &BackendChoice::cpu())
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
                    &JobDescription::new(request.clone(), format, &[]),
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
    }
}

/// The crate's formulas are for keys as it makes them. Ours is folded, and a `ServerKey` has also
/// been through the crate's FFT and back.
#[test]
fn a_folded_key_keeps_each_gate_below_the_limit() {
    let client = ClientKey::generate(ConfigBuilder::default());
    let key = prepare(&file(&tfhe::ServerKey::new(&client))).unwrap();
    let evaluator = Evaluator::load(&key, Catalogue::SECURE, &BackendChoice::cpu()).unwrap();
    let (wire_key, lwe_key, ..) =
        match client.clone().into_raw_parts().0.into_raw_parts().atomic_pattern {
            AtomicPatternClientKey::Standard(key) => key.into_raw_parts(),
            _ => unreachable!("the default is the standard pattern"),
        };
    let phase = |wire: &Wire| super::phase(wire, wire_key.as_ref());
    let model = Parameters::TFHE_RS.noise_model();
    let progress = Progress::default();

    // Zeros, each through one gate, and then in pairs through a block's two.
    let zeros = |_| {
        let value = FheUint256::encrypt(0u8, &client).into_raw_parts().0;
        value
            .blocks()
            .iter()
            .map(|block| block.ct.as_ref().iter().copied().map(narrow).collect())
            .collect::<Vec<Wire>>()
    };
    let mut gates = evaluator.gates(&progress);
    let zeros = (0..8).flat_map(zeros).collect::<Vec<_>>();
    let bits = refreshing(128).1.stages()[0].run(&mut gates, Vec::new(), zeros).unwrap();
    let request = Request {
        length: Some(128),
        output: Encoding::Blocks,
        ..Request::secret_bytes(Algorithm::Shake128, 32)
    };
    let circuit = Circuit::new(&request).unwrap();
    let outputs = &circuit.stages().last().unwrap().shards()[0];
    let blocks = run_shards(&mut gates, vec![(outputs, bits.clone())]).unwrap().concat();

    let lwe_keys = [lwe_key.into_container()];
    let measurements = Measurements {
        tap: Estimate::new(bits.iter().map(phase), 1),
        low_noise_tap: Some(Estimate::new(blocks.iter().map(phase), 1)),
        keyswitch: keyswitch_noise(&evaluator, &key, wire_key.as_ref(), &lwe_keys),
        modulus_switch: modulus_switch_noise(&evaluator, &lwe_keys),
    };
    measurements.check(&Parameters::TFHE_RS);
    // A block may have 1.5 times the variance that the crate's own bootstrap leaves.
    assert!(model.low_noise_rotation < model.block / 1.5);
}
