//! The batch engine under a `tfhe-rs` key. The `tfhe` crate makes, computes on and decrypts every value.

use std::io::Read;
use std::result::Result;

use tfhe::conformance::ParameterSetConformant;
use tfhe::integer::ciphertext::DataKind;
use tfhe::prelude::*;
use tfhe::safe_serialization::{safe_deserialize, safe_deserialize_conformant};
use tfhe::shortint::parameters::{
    CompressedCiphertextConformanceParams, ReRandomizationParameters,
};
use tfhe::*;
use veilhash::{Engine, KeyId, ResultFormat};
use veilhash_keys::{Error, TfheValues};

use crate::grpc::api::Engine::{Batch, Gates, Unspecified};
use crate::grpc::{api, ciphertext, each_row, message, public, result_of, typed};
use crate::support::{Hash, Part, Service, assert_refused, toy};
use crate::tfhe_rs::{bytes, config, file, keccak, keys, list, read_uint256};

const LIMIT: u64 = 1 << 30;

/// A service that has a `tfhe-rs` key and its batch key.
struct Backend {
    service: Service,
    client: ClientKey,
    key: KeyId,
}

pub fn batch_key(client: &ClientKey, server: Option<&[u8]>) -> Result<Vec<u8>, Error> {
    let client = veilhash::ClientKey::open(&file(client), toy::CATALOGUE).unwrap();
    let mut server = server.map(|file| (file, file.len() as u64));
    let server = server.as_mut().map(|(file, size)| (file as &mut dyn Read, *size));
    client.generate_batch_key(server)
}

fn value(value: &(impl serde::Serialize + Versionize + named::Named)) -> api::Part {
    ciphertext(file(value))
}

fn values(result: &[u8], format: ResultFormat) -> Vec<Vec<u8>> {
    TfheValues::new(result, format).map(Result::unwrap).collect()
}

/// Whether a list is as the crate would write it. Only the list inside it has such a check.
fn is_conformant(list: &CompressedCiphertextList) -> bool {
    let inner = bincode::serialize(&list.clone().into_raw_parts().0).unwrap();
    let inner: shortint::ciphertext::CompressedCiphertextList =
        bincode::deserialize(&inner).unwrap();
    let block = toy::CRATE_PARAMETERS.to_shortint_conformance_param();
    inner.is_conformant(&CompressedCiphertextConformanceParams {
        ct_params: core_crypto::prelude::GlweCiphertextConformanceParams {
            glwe_dim: toy::COMPRESSION.packing_ks_glwe_dimension(),
            polynomial_size: toy::COMPRESSION.packing_ks_polynomial_size(),
            ct_modulus: toy::CRATE_PARAMETERS.ciphertext_modulus,
        },
        lwe_per_glwe: toy::COMPRESSION.lwe_per_glwe(),
        message_modulus: block.message_modulus,
        carry_modulus: block.carry_modulus,
        degree: block.degree,
        noise_level: block.noise_level,
        atomic_pattern: block.atomic_pattern,
    })
}

impl Backend {
    /// Its key has the form of Zama's, and so re-randomises.
    async fn start(workers: usize) -> Self {
        Self::with_key(workers, toy::network(), true).await
    }

    async fn with_key(workers: usize, config: ConfigBuilder, uploads_public_key: bool) -> Self {
        let service = Service::start(workers).await;
        let (client, server) = keys(config);
        let public = uploads_public_key.then(|| file(&CompactPublicKey::new(&client)));
        let upload = [file(&server), public.unwrap_or_default()].concat();
        let key = service.client.upload_key(upload).await.unwrap();
        let batch_key = batch_key(&client, Some(&file(&server))).unwrap();
        service.client.upload_batch_key(key, batch_key).await.unwrap();
        Self { service, client, key }
    }

    async fn send_rows(&self, spec: api::JobSpec, rows: Vec<Vec<api::Part>>) -> api::Job {
        let spec = api::JobSpec { key_id: self.key.to_string(), ..spec };
        let job = self.service.send_rows(spec, rows).await.unwrap();
        assert_eq!(job.engine(), Batch);
        job
    }

    async fn send_message(&self, spec: api::JobSpec) -> api::Job {
        let spec = api::JobSpec { key_id: self.key.to_string(), ..spec };
        self.service.send_message(spec).await.unwrap()
    }

    /// A row for each of the bytes below `count`.
    fn rows(&self, count: u8) -> Vec<Vec<api::Part>> {
        (0..count).map(|byte| vec![value(&FheUint8::encrypt(byte, &self.client))]).collect()
    }

    fn digest(&self, file: &[u8]) -> Vec<u8> {
        bytes(&read_uint256(file, &self.client), &self.client)
    }
}

#[tokio::test]
async fn rows_of_every_form_give_values_that_the_crate_computes_on() {
    let backend = Backend::start(1).await;
    let client = &backend.client;
    let uint = FheUint16::encrypt(0x0102u16, client);
    let yes = FheBool::encrypt(true, client);
    let two = CompressedCiphertextListBuilder::new().push(yes.clone()).push(uint.clone()).build();
    let wide = [&[0; 16][..], &[0xee; 16]].concat();
    let rows: [(Vec<api::Part>, Vec<u8>); 11] = [
        (vec![value(&FheUint256::encrypt(u128::MAX / 255 * 0xee, client))], wide.clone()),
        (vec![value(&(&uint * 3u16)), value(&FheUint8::encrypt_trivial(9u8))], vec![3, 6, 9]),
        (vec![value(&CompressedFheUint16::encrypt(0xa1b2u16, client))], vec![0xa1, 0xb2]),
        (vec![value(&uint.compress())], vec![1, 2]),
        (vec![value(&list(uint.clone()))], vec![1, 2]),
        (vec![api::Part { index: Some(1), ..value(&two.unwrap()) }], vec![1, 2]),
        (vec![value(&FheInt8::encrypt(-3i8, client))], vec![0xfd]),
        (vec![value(&yes), value(&yes.compress()), value(&list(yes.clone()))], vec![1; 3]),
        (vec![public(b"open")], b"open".to_vec()),
        // This value straddles two of Keccak's blocks.
        (vec![public(&[5; 135]), value(&uint)], [&[5; 135][..], &[1, 2]].concat()),
        // Its sign fills the wider type.
        (
            vec![typed("int32", value(&FheInt8::encrypt(-3i8, client)))],
            vec![0xff, 0xff, 0xff, 0xfd],
        ),
    ];
    let (rows, messages): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    let job = backend.send_rows(each_row(Unspecified), rows).await;
    let files = values(&backend.service.fetch(&job).await, ResultFormat::Uint);
    let digests: Vec<_> = files.iter().map(|file| backend.digest(file)).collect();
    assert_eq!(digests, Vec::from_iter(messages.iter().map(|message| keccak(message))));
    assert!(job.rerandomized && job.log2_failure < -128.0);

    let [one, other] = [0, 9].map(|row| read_uint256(&files[row], client));
    let mixed: FheUint256 = list(&one ^ other).get(0).unwrap().unwrap();
    let expected = digests[0].iter().zip(&digests[9]).map(|(one, other)| one ^ other);
    assert!(bytes(&mixed, client).into_iter().eq(expected));
    assert_eq!(bytes(&list(one).get(0).unwrap().unwrap(), client), keccak(&wide));
}

/// Each key puts other terms of a value, and of its re-randomising, under the public key's secret.
#[tokio::test]
async fn compact_lists_enter_under_every_form_of_key() {
    let derived = ReRandomizationParameters::DerivedCPKWithoutKeySwitch;
    tokio::join!(
        hash_compact_lists(toy::network(), true),
        hash_compact_lists(toy::with_public_key(derived), false),
        hash_compact_lists(config(), false),
    );
}

async fn hash_compact_lists(config: ConfigBuilder, uploads_public_key: bool) {
    let backend = Backend::with_key(1, config, uploads_public_key).await;
    let public_key = CompactPublicKey::new(&backend.client);
    let mut builder = CompactCiphertextList::builder(&public_key);
    // After the boolean, each value starts in the middle of a packed ciphertext.
    builder.push(true).push(0x9abcu16).push(u128::MAX / 15 * 7).push(-3i8).push(false);
    let [packed, unpacked] = [builder.build_packed(), builder.build()].map(|list| file(&list));
    let at = |list: &Vec<u8>, index| api::Part { index: Some(index), ..ciphertext(list.clone()) };
    let all = [&[1, 0x9a, 0xbc][..], &[0x77; 16], &[0xfd, 0]].concat();
    let plain = value(&FheUint8::encrypt(0x5du8, &backend.client));
    let booleans = mislabelled_booleans(&public_key);
    let rows: [(Vec<api::Part>, Vec<u8>); 5] = [
        ((0..5).map(|index| at(&packed, index)).collect(), all.clone()),
        ((0..5).map(|index| at(&unpacked, index)).collect(), all),
        (vec![plain, at(&packed, 3)], vec![0x5d, 0xfd]),
        (vec![public(&[5; 135]), at(&packed, 1)], [&[5; 135][..], &[0x9a, 0xbc]].concat()),
        ((0..4).map(|index| at(&booleans, index)).collect(), vec![0, 1, 1, 1]),
    ];
    let (rows, messages): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    let job = backend.send_rows(each_row(Unspecified), rows).await;
    let files = values(&backend.service.fetch(&job).await, ResultFormat::Uint);
    let digests: Vec<_> = files.iter().map(|file| backend.digest(file)).collect();
    assert_eq!(digests, Vec::from_iter(messages.iter().map(|message| keccak(message))));
    assert!(job.log2_failure < -128.0);
}

/// A list that calls the blocks 0, 1, 2 and 3 booleans. No proof would show that.
fn mislabelled_booleans(public_key: &CompactPublicKey) -> Vec<u8> {
    let list = CompactCiphertextList::builder(public_key).push(0b11_10_01_00u8).build_packed();
    let (blocks, _, tag): (shortint::ciphertext::CompactCiphertextList, Vec<DataKind>, Tag) =
        bincode::deserialize(&bincode::serialize(&list).unwrap()).unwrap();
    let relabelled = bincode::serialize(&(blocks, vec![DataKind::Boolean; 4], tag)).unwrap();
    file(&bincode::deserialize::<CompactCiphertextList>(&relabelled).unwrap())
}

#[tokio::test]
async fn every_form_of_result() {
    let backend = Backend::start(2).await;
    let client = &backend.client;
    let digest = |byte: usize| keccak(&[byte as u8]);
    let fetch = async |rows, format: api::ResultFormat, end: u32, equals: Option<Vec<u8>>| {
        let spec = api::JobSpec {
            format: format.into(),
            slice: Some(api::ByteRange { start: 0, end }),
            equals: equals.map(Into::into),
            ..each_row(Batch)
        };
        backend.service.fetch(&backend.send_rows(spec, backend.rows(rows)).await).await
    };
    let (halves, outcomes, slices, booleans) = tokio::join!(
        fetch(2, api::ResultFormat::Halves, 32, None),
        fetch(2, api::ResultFormat::Uint, 32, Some(digest(1))),
        fetch(9, api::ResultFormat::List, 3, None),
        fetch(10, api::ResultFormat::List, 1, Some(digest(8)[..1].to_vec())),
    );

    let mut halves = &halves[..];
    for half in [digest(0), digest(1)].concat().chunks(16) {
        let value: FheUint128 =
            safe_deserialize_conformant(&mut halves, LIMIT, &toy::CRATE_PARAMETERS.into()).unwrap();
        assert_eq!(FheDecrypt::<u128>::decrypt(&value, client).to_be_bytes(), half);
    }
    let outcomes = values(&outcomes, ResultFormat::Uint).into_iter().map(|file| -> FheBool {
        safe_deserialize_conformant(&file[..], LIMIT, &toy::CRATE_PARAMETERS.into()).unwrap()
    });
    assert!(outcomes.map(|outcome| outcome.decrypt(client)).eq([false, true]));

    let [slices, booleans]: [CompressedCiphertextList; 2] =
        [slices, booleans].map(|file| safe_deserialize(&file[..], LIMIT).unwrap());
    assert!(is_conformant(&slices) && slices.tag() == client.tag());
    assert_eq!((slices.len(), booleans.len()), (9, 10));
    for row in 0..9 {
        let slice: u32 = slices.get::<FheUint32>(row).unwrap().unwrap().decrypt(client);
        assert_eq!(slice.to_be_bytes()[..], [&[0], &digest(row)[..3]].concat());
    }
    // A group of eight booleans does not fill a ciphertext, so this list was cut into values.
    for row in 0..10 {
        assert_eq!(booleans.get::<FheBool>(row).unwrap().unwrap().decrypt(client), row == 8);
    }
}

#[tokio::test]
async fn either_engine_takes_the_results_of_the_other() {
    let backend = Backend::start(2).await;
    let rows = backend.send_rows(each_row(Batch), backend.rows(3)).await;
    let on_gates = backend.send_message(message(Gates, vec![result_of(&rows, Some(2))])).await;
    let parts = vec![result_of(&on_gates, None), result_of(&rows, Some(1))];
    let on_batch = backend.send_message(message(Unspecified, parts)).await;
    assert_eq!(on_batch.engine(), Batch);
    let expected = keccak(&[keccak(&keccak(&[2])), keccak(&[1])].concat());
    assert_eq!(backend.digest(&backend.service.fetch(&on_batch).await), expected);
}

#[tokio::test]
async fn a_merkle_root_comes_as_a_list() {
    let backend = Backend::start(1).await;
    let spec = api::JobSpec {
        rows: api::RowsMode::MerkleRoot.into(),
        format: api::ResultFormat::List.into(),
        ..each_row(Batch)
    };
    let result = backend.service.fetch(&backend.send_rows(spec, backend.rows(2)).await).await;
    let list: CompressedCiphertextList = safe_deserialize(&result[..], LIMIT).unwrap();
    let mut leaves = [0, 1].map(|byte| keccak(&keccak(&[&[0; 31][..], &[byte]].concat())));
    leaves.sort();
    assert_eq!(bytes(&list.get(0).unwrap().unwrap(), &backend.client), keccak(&leaves.concat()));
}

#[tokio::test]
async fn workers_on_different_back_ends_agree_on_the_bytes() {
    let mut backend = Backend::start(0).await;
    let address = &backend.service.coordinator.worker_address;
    let _reference =
        backend.service.cluster.worker_with(&["--coordinator", address, "--backend=reference"]);
    backend.service.add_worker().await;
    let part = Part::encrypted(file(&list(FheUint8::encrypt(5u8, &backend.client))));
    let hash = Hash::keccak256(backend.key, [part]).engine(Engine::Batch).checked(true);
    assert_eq!(backend.digest(&backend.service.client.hash(hash).await.unwrap()), keccak(&[5]));
}

#[tokio::test]
async fn a_batch_key_goes_only_with_the_key_that_it_was_made_for() {
    let service = Service::start(0).await;
    let (client, server) = keys(config());
    let (_, other) = keys(config());
    let upload = async |file| service.client.upload_key(file).await.unwrap();
    let add = async |key, file: &[u8]| service.client.upload_batch_key(key, file.to_vec()).await;

    // The two keys have the same tag, so only the named server key tells them apart.
    let tied = batch_key(&client, Some(&file(&server))).unwrap();
    assert_refused(add(upload(file(&other)).await, &tied).await, "made for another server key");
    let foreign = batch_key(&client, Some(&file(&other)));
    assert_eq!(foreign.unwrap_err(), Error::ForeignServerKey);
    let compressed = upload(file(&server)).await;
    let paired = [file(&server.decompress()), file(&CompactPublicKey::new(&client))].concat();
    let paired = upload(paired).await;
    add(compressed, &tied).await.unwrap();
    add(paired, &tied).await.unwrap();
    service.client.delete_key(compressed).await.unwrap();
    let stored = service.client.status().await.unwrap().stored_bytes;
    assert!(stored > tied.len() as u64, "the other key still needs the batch key");

    let mut retagged = client.clone();
    retagged.tag_mut().set_u64(8);
    assert_refused(add(paired, &batch_key(&retagged, None).unwrap()).await, "another tag");
    add(paired, &batch_key(&client, None).unwrap()).await.unwrap();
    assert_refused(add(service.key.id(), &tied).await, "with the parameters toy-tfhe-rs");
}

#[tokio::test]
async fn a_batch_key_for_a_key_without_a_tag_names_its_server_key() {
    let service = Service::start(0).await;
    let [client, other] = [(); 2].map(|()| ClientKey::generate(config()));
    assert_eq!(batch_key(&client, None).unwrap_err(), Error::UnnamedServerKey);
    let tied = batch_key(&client, Some(&file(&CompressedServerKey::new(&client)))).unwrap();
    let other = service.client.upload_key(file(&CompressedServerKey::new(&other))).await.unwrap();
    assert_refused(service.client.upload_batch_key(other, tied).await, "another server key");
}

#[test]
fn a_server_key_must_cast_from_the_client_keys_own_public_key() {
    let (client, _) = keys(toy::network());
    let (_, other_secret, ..) = keys(toy::network()).0.into_raw_parts();
    let (a, _, b, c, d, e, f, g, tag) = client.clone().into_raw_parts();
    let changed = ClientKey::from_raw_parts(a, other_secret, b, c, d, e, f, g, tag);
    let server = file(&CompressedServerKey::new(&changed));
    assert_eq!(batch_key(&client, Some(&server)).unwrap_err(), Error::ForeignServerKey);
}
