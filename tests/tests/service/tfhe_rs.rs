//! An fhEVM backend's keys and values, at toy size. The `tfhe` crate makes and decrypts them all.

use sha3::Digest;
use tfhe::core_crypto::prelude::NormalizedHammingWeightBound;
use tfhe::integer::{IntegerCiphertext, U256};
use tfhe::prelude::*;
use tfhe::safe_serialization::{safe_deserialize, safe_deserialize_conformant};
use tfhe::shortint::parameters::{LweDimension, ReRandomizationParameters};
use tfhe::xof_key_set::CompressedXofKeySet;
use tfhe::*;
use veilhash::{Layout, ResultFormat, SolidityType};
pub use veilhash_tests::serialized as file;
pub use veilhash_tests::toy::config;
use veilhash_tests::toy::{LEGACY, with_public_key};

use crate::support::{Algorithm, Hash, Part, Service, assert_refused, cluster, toy};

pub fn part(value: &(impl serde::Serialize + Versionize + named::Named)) -> Part {
    Part::encrypted(file(value))
}

/// Makes tagged keys, and sets the server key as this thread's.
pub fn keys(config: ConfigBuilder) -> (ClientKey, CompressedServerKey) {
    let mut client = ClientKey::generate(config);
    client.tag_mut().set_u64(7);
    let server = CompressedServerKey::new(&client);
    set_server_key(server.decompress());
    (client, server)
}

pub fn list(value: impl HlCompressible) -> CompressedCiphertextList {
    CompressedCiphertextListBuilder::new().push(value).build().unwrap()
}

pub fn read_uint256(result: &[u8], client: &ClientKey) -> FheUint256 {
    let value: FheUint256 =
        safe_deserialize_conformant(result, 1 << 30, &toy::CRATE_PARAMETERS.into()).unwrap();
    assert_eq!(value.tag(), client.tag());
    value
}

pub fn bytes(value: &FheUint256, client: &ClientKey) -> Vec<u8> {
    let mut bytes = vec![0; 32];
    FheDecrypt::<U256>::decrypt(value, client).copy_to_be_byte_slice(&mut bytes);
    bytes
}

pub fn keccak(message: &[u8]) -> Vec<u8> {
    sha3::Keccak256::digest(message).to_vec()
}

#[tokio::test]
async fn every_form_of_input() {
    let service = Service::start(1).await;
    let (client, server) = keys(config());
    let key = service.client.upload_key(file(&server)).await.unwrap();
    let uint = FheUint16::encrypt(0x0102u16, &client);
    let int = FheInt8::encrypt(-3i8, &client);
    let yes = FheBool::encrypt(true, &client);
    let inputs: [(Part, &[u8]); 16] = [
        (part(&uint), &[1, 2]),
        (part(&(&uint * 3u16)), &[3, 6]),
        (part(&FheUint8::encrypt_trivial(9u8)), &[9]),
        (part(&CompressedFheUint32::encrypt(0xa1b2c3d4u32, &client)), &[0xa1, 0xb2, 0xc3, 0xd4]),
        (part(&uint.compress()), &[1, 2]),
        (
            part(&list(FheUint64::encrypt(u64::MAX - 1, &client))),
            &[255, 255, 255, 255, 255, 255, 255, 254],
        ),
        (part(&int), &[0xfd]),
        (part(&int.compress()), &[0xfd]),
        (part(&list(int.clone())), &[0xfd]),
        (part(&yes), &[1]),
        (part(&uint.lt(5u16)), &[0]),
        (part(&CompressedFheBool::encrypt(true, &client)), &[1]),
        (part(&yes.compress()), &[1]),
        (part(&list(yes)), &[1]),
        (Part::public(vec![5; 100]), &[5; 100]),
        // This value straddles two of Keccak's blocks.
        (
            part(&list(FheUint128::encrypt(u128::from_be_bytes(*b"0123456789abcdef"), &client))),
            b"0123456789abcdef",
        ),
    ];
    let (parts, message): (Vec<Part>, Vec<&[u8]>) = inputs.into_iter().unzip();
    let digest =
        read_uint256(&service.client.hash(Hash::keccak256(key, parts)).await.unwrap(), &client);
    assert_eq!(bytes(&digest, &client), keccak(&message.concat()));

    let negated: FheUint256 = list(!digest).get(0).unwrap().unwrap();
    assert!(
        bytes(&negated, &client)
            .into_iter()
            .eq(keccak(&message.concat()).into_iter().map(|byte| !byte))
    );
}

#[tokio::test]
async fn every_form_of_result() {
    let service = Service::start(2).await;
    let (client, server) = keys(config());
    let key = service.client.upload_key(file(&server)).await.unwrap();
    let owner =
        part(&FheUint160::encrypt(U256::from(0xabu64), &client)).of_type(SolidityType::Address);
    let hash = Hash::keccak256(key, [owner.clone()]).layout(Layout::Abi);
    let preimage = [&[0; 31][..], &[0xab]].concat();
    let expected = keccak(&preimage);
    let first = service.submit(&hash.clone().format(ResultFormat::Halves)).await;
    let jobs = service.client.submit_all([
        hash.clone().format(ResultFormat::List),
        hash.clone().slice(12..32),
        hash.clone().equals(&expected),
        Hash::new(Algorithm::Sha256, key, [Part::result_of(&first), owner.clone()]),
        Hash::new(Algorithm::Sm3, key, [owner])
            .slice(0..3)
            .equals([0; 3])
            .format(ResultFormat::List),
    ]);
    let mut results = Vec::new();
    for id in
        [first.clone()].into_iter().chain(jobs.await.unwrap().into_iter().map(|job| job.id.into()))
    {
        results.push(service.result(&id).await.unwrap());
    }

    let mut halves = &results[0][..];
    for half in expected.chunks(16) {
        let value: FheUint128 =
            safe_deserialize_conformant(&mut halves, 1 << 30, &toy::CRATE_PARAMETERS.into())
                .unwrap();
        assert_eq!(FheDecrypt::<u128>::decrypt(&value, &client).to_be_bytes(), half);
    }
    let [digests, booleans]: [CompressedCiphertextList; 2] =
        [1, 5].map(|at| safe_deserialize(&results[at][..], 1 << 30).unwrap());
    assert_eq!(
        (bytes(&digests.get(0).unwrap().unwrap(), &client), digests.tag()),
        (expected.clone(), client.tag())
    );
    let address: FheUint160 =
        safe_deserialize_conformant(&results[2][..], 1 << 30, &toy::CRATE_PARAMETERS.into())
            .unwrap();
    assert_eq!(bytes(&FheUint256::cast_from(address), &client)[12..], expected[12..]);
    let matches: FheBool =
        safe_deserialize_conformant(&results[3][..], 1 << 30, &toy::CRATE_PARAMETERS.into())
            .unwrap();
    assert!(matches.decrypt(&client) && matches.tag() == client.tag());
    assert_eq!(
        bytes(&read_uint256(&results[4], &client), &client),
        sha2::Sha256::digest([&expected, &preimage[12..]].concat())[..]
    );
    assert!(!booleans.get::<FheBool>(0).unwrap().unwrap().decrypt(&client));
}

#[tokio::test]
async fn every_form_of_key_and_of_rerandomisation() {
    let service = Service::start(2).await;
    let check = async |client: &ClientKey, key_file: Vec<u8>, rerandomized: bool| {
        let key = service.client.upload_key(key_file).await.unwrap();
        let hash = Hash::keccak256(key, [part(&list(FheUint8::encrypt(5u8, client)))]);
        let jobs = service.client.submit_all([hash.clone(), hash]).await.unwrap();
        let result = service.result(&jobs[0].id).await.unwrap();
        assert_eq!(
            (jobs[0].rerandomized, bytes(&read_uint256(&result, client), client)),
            (rerandomized, keccak(&[5]))
        );
        assert!(result == service.result(&jobs[1].id).await.unwrap(), "same request, same bytes");
    };

    let (client, server) = keys(config());
    check(&client, file(&server.decompress()), false).await;
    let (client, server) = keys(with_public_key(LEGACY));
    assert_refused(service.client.upload_key(file(&server)).await, "--public-key");
    check(&client, [file(&server), file(&CompactPublicKey::new(&client))].concat(), true).await;
    let (client, server) =
        keys(with_public_key(ReRandomizationParameters::DerivedCPKWithoutKeySwitch));
    check(&client, file(&server), true).await;

    let weight = NormalizedHammingWeightBound::new(1.0).unwrap();
    let (client, set) = CompressedXofKeySet::generate(
        with_public_key(LEGACY).build(),
        vec![1; 16],
        128,
        weight,
        Tag::from("xof"),
    )
    .unwrap();
    set_server_key(set.decompress().into_raw_parts().1);
    check(&client, file(&set), true).await;
}

#[tokio::test]
async fn rerandomising_changes_the_wires() {
    let service = Service::start(1).await;
    let (client, server) = keys(config());
    let plain = service.client.upload_key(file(&server)).await.unwrap();
    let paired = service
        .client
        .upload_key_pair(file(&server), &file(&CompactPublicKey::new(&client)))
        .await
        .unwrap();
    let input = part(&FheUint8::encrypt(5u8, &client));
    let one = service.client.hash(Hash::keccak256(plain, [input.clone()])).await.unwrap();
    let other = service.client.hash(Hash::keccak256(paired, [input])).await.unwrap();
    assert!(one != other && bytes(&read_uint256(&other, &client), &client) == keccak(&[5]));
}

#[tokio::test]
async fn bad_values_get_clear_errors() {
    let service = Service::start(0).await;
    let (client, server) = keys(config());
    let key = service.client.upload_key(file(&server)).await.unwrap();
    let byte = FheUint8::encrypt(1u8, &client);
    let mut foreign = byte.clone();
    foreign.tag_mut().set_u64(8);
    let (mut radix, id, tag, metadata) = byte.clone().into_raw_parts();
    let blocks = vec![radix.blocks()[0].clone(); 1028];
    let too_wide = FheUint8::from_raw_parts(blocks.into(), id, tag.clone(), metadata.clone());
    radix.blocks_mut()[0].degree = shortint::parameters::Degree::new(6);
    let mut real = ClientKey::generate(ConfigBuilder::default());
    real.tag_mut().set_u64(7);
    let two = CompressedCiphertextListBuilder::new()
        .push(byte.clone())
        .push(byte.clone())
        .build()
        .unwrap();
    for (part, words) in [
        (part(&byte).of_type(SolidityType::Address), "8 bits wide, but its type address takes 160"),
        (part(&byte).of_type(SolidityType::Bool), "it is a uint8, which cannot be a bool"),
        (part(&FheUint6::encrypt(1u8, &client)), "has 6 bits"),
        (part(&too_wide), "has 2056 bits"),
        (part(&foreign), "with --accept-tag 0x0800000000000000"),
        (part(&FheUint8::from_raw_parts(radix, id, tag, metadata)), "it has carries"),
        (part(&FheUint8::encrypt(1u8, &real)), "it has other parameters"),
        (part(&two), "holds 2 values"),
        (Part::encrypted(file(&byte)[..5000].to_vec()), "malformed or cut short"),
        (Part::encrypted(service.key.encrypt(b"a")), "expected a tfhe-rs value"),
        (part(&client), "this is a tfhe-rs ClientKey"),
    ] {
        assert_refused(service.client.submit(Hash::keccak256(key, [part])).await, words);
    }
    assert_refused(
        service.client.submit(Hash::keccak256(service.key.id(), [part(&byte)])).await,
        "this is a tfhe-rs FheUint",
    );
    assert_refused(
        service
            .client
            .submit(Hash::keccak256(key, [part(&byte)]).slice(0..4).format(ResultFormat::Halves))
            .await,
        "halves need",
    );
}

#[tokio::test]
async fn bad_keys_get_clear_errors_and_the_coordinator_lives() {
    let mut cluster = cluster().await;
    cluster.set("VEILHASH_KEY_INTAKE_MEMORY", "200MB");
    let service = Service::on(cluster, 0).await;
    let (client, server) = keys(config());
    let upload = async |file: Vec<u8>| service.client.upload_key(file).await;
    assert_refused(upload(file(&client)).await, "this is a tfhe-rs ClientKey");
    assert_refused(upload(file(&server)[..10_000].to_vec()).await, "malformed or cut short");
    assert_refused(upload([file(&server), vec![0; 300]].concat()).await, "neither a Veilhash file");
    let other =
        shortint::ClassicPBSParameters { lwe_dimension: LweDimension(3), ..toy::CRATE_PARAMETERS };
    assert_refused(
        upload(file(&keys(ConfigBuilder::with_custom_parameters(other)).1)).await,
        "dimension 3 to",
    );

    // A Fourier key's length is a number in the file, and the `tfhe` crate allocates that much
    // without checking it.
    let mut bomb = file(&server.decompress());
    let shape: Vec<u8> = [512u64, 8].iter().flat_map(|number| number.to_le_bytes()).collect();
    let at = bomb.windows(16).position(|window| window == shape).unwrap();
    bomb[at + 11] = 1;
    assert_refused(upload(bomb).await, "the key is refused");
    upload(file(&server)).await.unwrap();
}

#[tokio::test]
async fn a_value_of_another_tag_gets_in_once_the_keys_owner_names_the_tag() {
    let mut service = Service::start(1).await;
    let (client, server) = keys(config());
    let key = service.client.upload_key(file(&server)).await.unwrap();
    let mut value = FheUint8::encrypt(9u8, &client);
    value.tag_mut().set_data(b"before");
    let hash = Hash::keccak256(key, [part(&value)]);
    assert_refused(service.client.submit(hash.clone()).await, "--accept-tag");

    service.client.accept_tags(key, ["before"]).await.unwrap();
    service.cluster.restart(&mut service.coordinator).await;
    let before = service.client.status().await.unwrap().stored_bytes;
    let job = service.client.submit(hash).await.unwrap();
    let reserved = service.client.status().await.unwrap().stored_bytes - before;
    let result = service.result(&job.id).await.unwrap();
    assert_eq!(bytes(&read_uint256(&result, &client), &client), keccak(&[9]));
    assert!(service.client.status().await.unwrap().stored_bytes - before <= reserved);
    assert_refused(service.client.accept_tags(service.key.id(), ["before"]).await, "tfhe-rs");
}
