//! Bidders' lists, with and without proofs, through a real service at toy size.

use std::fs;
use std::sync::LazyLock;

use tfhe::integer::U256;
use tfhe::integer::ciphertext::DataKind;
use tfhe::prelude::*;
use tfhe::safe_serialization::safe_deserialize;
use tfhe::zk::{CompactPkeCrs, CompactPkeProof, ZkComputeLoad};
use tfhe::{
    ClientKey, CompactCiphertextList, CompactPublicKey, CompressedServerKey, FheUint256,
    ProvenCompactCiphertextList, Tag, shortint,
};
use veilhash::alloy_primitives::{B256, keccak256};
use veilhash::{Engine, KeyId, ResultFormat};
use veilhash_keys::TfheValues;
use veilhash_proto::v1::submit_job_request::Content;

use crate::batch_tfhe_rs::batch_key;
use crate::grpc::{api, call, ciphertext};
use crate::support::*;
use crate::tfhe_rs::file;

/// A key in the form of Zama's network, with two bidders' proven lists.
struct Network {
    client: ClientKey,
    public_key: CompactPublicKey,
    server_key: Vec<u8>,
    crs: Vec<u8>,
    /// Each holds a `bool` and a `uint16`, and is bound to [`metadata`]. The second has two proofs.
    bids: [Vec<u8>; 2],
}

const AMOUNTS: [u16; 2] = [0x1234, 0xbeef];

static NETWORK: LazyLock<Network> = LazyLock::new(|| {
    let client = ClientKey::generate(toy::network());
    let public_key = CompactPublicKey::new(&client);
    let crs = CompactPkeCrs::from_config(toy::network().build(), 20).unwrap();
    let bid = |bidder: usize| {
        let mut builder = CompactCiphertextList::builder(&public_key);
        builder.push(true).push(AMOUNTS[bidder]).extend([7u8].into_iter().take(bidder));
        let load = [ZkComputeLoad::Verify, ZkComputeLoad::Proof][bidder];
        file(&builder.build_with_proof_packed(&crs, &metadata(bidder), load).unwrap())
    };
    let bids = [0, 1].map(bid);
    let server_key = file(&CompressedServerKey::new(&client));
    Network { client, public_key, server_key, crs: file(&crs), bids }
});

/// A text, a bidder's address and a chain's id.
fn metadata(bidder: usize) -> Vec<u8> {
    [&b"auction"[..], &[bidder as u8 + 1; 20], &[0; 31], &[9]].concat()
}

fn bid(bidder: usize, index: u64) -> Part {
    Part::encrypted(NETWORK.bids[bidder].clone()).index(index).proven(metadata(bidder))
}

fn unproven(amounts: impl Iterator<Item = u16>) -> Vec<u8> {
    file(&CompactCiphertextList::builder(&NETWORK.public_key).extend(amounts).build_packed())
}

async fn start(workers: usize) -> (Service, KeyId) {
    let public_key = file(&NETWORK.public_key);
    let service = Service::start(workers).await;
    let key = service.client.upload_key_pair(NETWORK.server_key.clone(), &public_key).await;
    (service, key.unwrap())
}

/// A proven list's pieces, its values' types and its tag.
type ListParts =
    (Vec<(shortint::ciphertext::CompactCiphertextList, CompactPkeProof)>, Vec<DataKind>, Tag);

/// Reads a value as another type that serialises alike.
fn mirror<T: serde::de::DeserializeOwned>(value: &impl serde::Serialize) -> T {
    bincode::deserialize(&bincode::serialize(value).unwrap()).unwrap()
}

fn decrypt(result: &[u8], client: &ClientKey) -> B256 {
    let value: FheUint256 = safe_deserialize(result, 1 << 30).unwrap();
    let mut bytes = B256::ZERO;
    FheDecrypt::<U256>::decrypt(&value, client).copy_to_be_byte_slice(&mut bytes.0);
    bytes
}

#[tokio::test]
async fn values_of_proven_and_unproven_lists_hash_to_the_same_bytes_on_any_worker() {
    let (service, key) = start(2).await;
    let parts = [
        bid(0, 1),
        bid(1, 0),
        Part::encrypted(unproven([0x0506].into_iter())),
        bid(1, 2),
        Part::public(vec![0; 129]),
        // This value straddles two of Keccak's blocks, in the middle of a ciphertext.
        bid(1, 1),
    ];
    let hash = Hash::keccak256(key, parts).crs(NETWORK.crs.clone());
    let jobs = service.client.submit_all([hash.clone(), hash.checked(true)]).await.unwrap();
    let result = service.result(&jobs[0].id).await.unwrap();
    let message = [&[0x12, 0x34, 1, 5, 6, 7][..], &[0; 129], &[0xbe, 0xef]].concat();
    assert_eq!(decrypt(&result, &NETWORK.client), keccak256(message));
    assert!(result == service.result(&jobs[1].id).await.unwrap());
}

#[tokio::test]
async fn a_proof_is_verified_or_its_list_is_refused() {
    let (service, key) = start(0).await;
    let Network { bids, crs, .. } = &*NETWORK;
    let submit = async |part: Part, crs: Option<&[u8]>| {
        let hash = Hash::keccak256(key, [bid(0, 0), part]);
        service.client.submit(crs.map(Vec::from).into_iter().fold(hash, Hash::crs)).await
    };
    // What is remembered of a valid proof must vouch for nothing else.
    submit(bid(1, 1), Some(crs)).await.unwrap();

    let proven = |file: Vec<u8>| Part::encrypted(file).index(1).proven(metadata(0));
    let mut changed = bids[0].clone();
    changed[200] ^= 1;
    for (part, words) in [
        (proven(bids[1].clone()), "part 2: the list's proof is not valid"),
        (proven(changed), "part 2: the list's proof is not valid"),
        (Part::encrypted(bids[0].clone()).index(1), "never skipped; give its metadata"),
        (proven(unproven(0..2)), "expected a tfhe-rs ProvenCompactCiphertextList"),
        (proven(bids[0][..1000].to_vec()), "cut short: it ends too early"),
        (proven([&bids[0][..], &vec![0; 4 << 20]].concat()), "the limit is 4194304"),
        (Part::public(vec![1]).proven("x"), "only a ciphertext takes"),
    ] {
        assert_refused(submit(part, Some(crs)).await, words);
    }

    let other = |config: tfhe::ConfigBuilder| {
        file(&CompactPkeCrs::from_config(config.build(), 20).unwrap())
    };
    let shorter = tfhe::shortint::parameters::CompactPublicKeyEncryptionParameters {
        encryption_lwe_dimension: tfhe::shortint::parameters::LweDimension(8),
        ..toy::PUBLIC_KEY
    };
    let shorter =
        toy::config().use_dedicated_compact_public_key_parameters((shorter, toy::CASTING));
    for (crs, words) in [
        (None, "never skipped; give its CRS"),
        (Some(other(toy::network())), "part 1: the list's proof is not valid"),
        (Some(other(shorter)), "made for other parameters"),
        (Some(crs[..5000].to_vec()), "the CRS is refused"),
        (Some(file(&NETWORK.client)), "expected a tfhe-rs CompactPkeCrs"),
    ] {
        assert_refused(submit(bid(1, 1), crs.as_deref()).await, words);
    }

    let replayed = [[bid(0, 1)], [proven(bids[1].clone())], [bid(1, 1)]];
    let rows = Hash::keccak256(key, []).crs(crs.clone()).rows(replayed);
    let error = service.client.submit_rows(rows).await.unwrap_err();
    assert_eq!(error.reason(), Some("INVALID_PROOF"));
    assert_refused(Err::<(), _>(error), "row 2: part 1: the list's proof");
    assert_eq!(service.client.jobs().await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_job_of_a_batch_can_be_repeated_without_its_neighbours_crs() {
    let (service, key) = start(0).await;
    let proven = Hash::keccak256(key, [bid(0, 0)]).crs(NETWORK.crs.clone());
    let plain = Hash::keccak256(key, [Part::encrypted(unproven(0..1))]).request_id("plain");
    let jobs = service.client.submit_all([proven, plain.clone()]).await.unwrap();
    assert_eq!(service.client.submit(plain).await.unwrap().id, jobs[1].id);
}

#[tokio::test]
async fn many_proofs_take_few_threads_and_each_must_hold() {
    // Each thread's stack takes 2 MiB of the verifier's memory.
    let cores = std::thread::available_parallelism().unwrap().get();
    let mut cluster = cluster().await;
    cluster.set("VEILHASH_KEY_INTAKE_MEMORY", format!("{}MiB", 128 + 48 * cores));
    let service = Service::on(cluster, 0).await;
    let Network { public_key, server_key, crs, .. } = &*NETWORK;
    let key = service.client.upload_key_pair(server_key.clone(), &file(public_key)).await.unwrap();
    let submit = async |list: &ProvenCompactCiphertextList| {
        let part = Part::encrypted(file(list)).index(0).proven(metadata(0));
        service.client.submit(Hash::keccak256(key, [part]).crs(crs.clone())).await
    };

    let opened: CompactPkeCrs = safe_deserialize(&crs[..], 1 << 30).unwrap();
    // These values fill one piece, so copies of it make a longer list.
    let prove = |metadata: &[u8]| {
        let mut builder = CompactCiphertextList::builder(public_key);
        let list = builder.push(1u16).push(true).push(true).build_with_proof_packed(
            &opened,
            metadata,
            ZkComputeLoad::Verify,
        );
        let (mut pieces, kinds, _): ListParts = mirror(&list.unwrap());
        (pieces.remove(0), kinds)
    };
    let ((valid, kinds), (foreign, _)) = (prove(&metadata(0)), prove(&metadata(1)));
    let ending_in = |last| {
        let pieces = Vec::from_iter(std::iter::repeat_n(&valid, 11).chain([last]));
        mirror(&(pieces, kinds.repeat(12), Tag::default()))
    };
    submit(&ending_in(&valid)).await.unwrap();
    assert_refused(submit(&ending_in(&foreign)).await, "proof is not valid");
}

#[tokio::test]
async fn the_command_commits_to_bids_that_each_have_their_own_metadata() {
    let (mut service, key) = start(2).await;
    service.cluster.set("VEILHASH_SERVER", &service.coordinator.address);
    let cluster = &service.cluster;
    let address = |bidder: u8| hex::encode([bidder + 1; 20]);
    let table = format!("bidder,bid\n0x{},@0.ct#1\n0x{},@1.ct#1\n", address(0), address(1));
    let Network { bids, crs, client, .. } = &*NETWORK;
    for (name, bytes) in
        [("bids.csv", table.as_bytes()), ("0.ct", &bids[0]), ("1.ct", &bids[1]), ("crs", crs)]
    {
        fs::write(cluster.path(name), bytes).unwrap();
    }
    let veilhash = |line: String| run(cluster.command("veilhash").args(line.split(' ')));
    let merkle = |chain: u8| {
        veilhash(format!(
            "merkle --key {key} --rows bids.csv --abi public:address=bidder uint16=bid -o root \
             --crs crs --metadata string:auction address=bidder uint256:{chain}"
        ))
    };
    assert_refused(merkle(8), "row 1: part 2: the list's proof is not valid");
    merkle(9).unwrap();
    let mut leaves = [0, 1].map(|bidder| {
        let words = [&[bidder as u8 + 1; 20][..], &AMOUNTS[bidder].to_be_bytes()];
        keccak256(keccak256(words.map(|word| B256::left_padding_from(word).0).concat()))
    });
    leaves.sort();
    let root = decrypt(&fs::read(cluster.path("root")).unwrap(), client);
    assert_eq!(root, keccak256(leaves.map(|leaf| leaf.0).concat()));

    let one = format!("submit --key {key} --abi uint16:@0.ct#1");
    assert_refused(veilhash(one.clone()), "give its metadata");
    veilhash(format!("{one} --crs crs --metadata bytes:0x{}", hex::encode(metadata(0)))).unwrap();
}

#[tokio::test]
async fn lists_feed_every_group_of_the_batch_engine() {
    let (service, key) = start(2).await;
    let client = &NETWORK.client;
    let batch_key = batch_key(client, Some(&NETWORK.server_key));
    service.client.upload_batch_key(key, batch_key.unwrap()).await.unwrap();

    // The first list is named again in the second group.
    let others = toy::TFHE_RS.batch.rows_per_group() as u16;
    let shared = Part::encrypted(unproven(100..100 + others));
    let cells = (0..others).map(|at| (shared.clone().index(at.into()), 100 + at));
    let bids = [0, 1].map(|bidder| (bid(bidder, 1), AMOUNTS[bidder]));
    let (cells, amounts): (Vec<_>, Vec<_>) = bids.into_iter().chain(cells).unzip();
    let template = Hash::keccak256(key, []).crs(NETWORK.crs.clone());
    let job = service.client.submit_rows(template.rows(cells.into_iter().map(|cell| [cell]))).await;
    let job = job.unwrap();
    assert_eq!(job.engine, Engine::Batch);
    let result = service.result(&job.id).await.unwrap();
    let values = TfheValues::new(&result[..], ResultFormat::Uint);
    let digests = values.map(|value| decrypt(&value.unwrap(), client));
    assert!(digests.eq(amounts.iter().map(|amount| keccak256(amount.to_be_bytes()))));
}

#[tokio::test]
async fn a_list_is_sent_once_and_only_its_values_are_stored() {
    let mut cluster = cluster().await;
    cluster.set("VEILHASH_MAX_IN_FLIGHT", "12MiB");
    let service = Service::on(cluster, 0).await;
    let public_key = file(&NETWORK.public_key);
    let key =
        service.client.upload_key_pair(NETWORK.server_key.clone(), &public_key).await.unwrap();
    let long = Part::encrypted(unproven(0..4000));
    let stored_by = async |list: &Part| {
        let before = service.client.status().await.unwrap().stored_bytes;
        let cells = (0..200).map(|index| list.clone().index(index));
        service.client.submit(Hash::keccak256(key, cells)).await.unwrap();
        service.client.status().await.unwrap().stored_bytes - before
    };
    // 200 copies of the long list would be far past the limit in flight.
    assert_eq!(stored_by(&long).await, stored_by(&Part::encrypted(unproven(0..200))).await);

    let spec = api::JobSpec {
        key_id: key.to_string(),
        rows: api::RowsMode::Each.into(),
        ..Default::default()
    };
    let part = |list, file| api::Part { list, index: Some(0), ..ciphertext(file) };
    let (sent, named) = (|list| part(list, unproven(0..1)), |list| part(list, Vec::new()));
    let send = async |parts: Vec<api::Part>| {
        service.send_rows(spec.clone(), parts.into_iter().map(|part| vec![part]).collect()).await
    };
    send(vec![sent(1), sent(2), named(1), named(2)]).await.unwrap();
    assert_refused(
        send(vec![sent(1), sent(2), sent(1), named(2)]).await,
        "row 4: part 1: no list has",
    );
    assert_refused(send(vec![sent(2)]).await, "without a gap");
    let vouched = api::Part { proof_metadata: Some("x".into()), ..named(1) };
    assert_refused(send(vec![sent(1), vouched]).await, "goes with its list's file");
    let mut late = call(spec.clone(), vec![vec![sent(1)]]);
    late.insert(1, Content::CrsChunk(NETWORK.crs.clone().into()));
    assert_refused(service.send(late).await, "before the spec");
}

#[tokio::test]
async fn a_key_that_the_last_release_stored_takes_lists_once_it_is_uploaded_again() {
    let golden = |kind: &str| {
        fs::read(format!("{}/golden/files/toy-tfhe-rs.{kind}", env!("CARGO_MANIFEST_DIR"))).unwrap()
    };
    let service = Service::restored(local_cluster(), 1).await;
    let key = service.client.upload_key(golden("upload")).await.unwrap();
    let released = golden("prepky");
    let name = format!("key/released-{}", blake3::hash(&released));
    fs::write(service.cluster.path("data/blobs").join(&name), &released).unwrap();
    let update = sqlx::query("UPDATE blobs SET name = $1, size = $2 WHERE role = 'key'");
    let update = update.bind(name).bind(released.len() as i64);
    update.execute(&mut service.cluster.connection().await).await.unwrap();
    service.cluster.execute("UPDATE keys SET info = json_remove(info, '$.compact')").await;

    let client: ClientKey = safe_deserialize(&golden("client")[..], 1 << 20).unwrap();
    let stored = Hash::keccak256(key, [Part::encrypted(golden("list"))]);
    let before = service.client.hash(stored.clone()).await.unwrap();
    let list =
        CompactCiphertextList::builder(&CompactPublicKey::new(&client)).push(5u8).build_packed();
    let hash = Hash::keccak256(key, [Part::encrypted(file(&list))]);
    assert_refused(service.client.submit(hash.clone()).await, "upload it again");
    assert!(service.client.accept_tags(key, ["older"]).await.unwrap().outdated);

    assert_eq!(service.client.upload_key(golden("upload")).await.unwrap(), key);
    let described = service.client.key(key).await.unwrap().unwrap();
    assert!(!described.outdated && described.accepted_tags == [b"older"]);
    assert_eq!(decrypt(&service.client.hash(hash).await.unwrap(), &client), keccak256([5]));
    assert!(service.client.hash(stored).await.unwrap() == before);
    assert_eq!(service.cluster.count("blobs WHERE role = 'key' AND expires IS NULL").await, 1);
}
