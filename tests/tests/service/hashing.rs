//! Jobs through the library: algorithms, parts, chains, and results that do not depend on workers.

use sha3::Digest;
use shake::ExtendableOutput;
use veilhash::{Layout, SolidityType};

use crate::support::*;

#[tokio::test]
async fn every_family_of_hash_and_an_empty_message() {
    let service = Service::start(1).await;
    let of = |algorithm, message: &[u8]| {
        Hash::new(algorithm, service.key.id(), [Part::secret(message.to_vec(), service.key)])
    };
    let mut shake = vec![0; 137];
    shake::Shake256::digest_xof(b"a", &mut shake);
    for (hash, expected) in [
        (of(Algorithm::Keccak256, b""), sha3::Keccak256::digest(b"").to_vec()),
        (of(Algorithm::Sha3_512, &[1; 72]), sha3::Sha3_512::digest([1; 72]).to_vec()),
        (of(Algorithm::Shake256, b"a").length(137), shake),
        (of(Algorithm::Sha256, &[2; 56]), sha2::Sha256::digest([2; 56]).to_vec()),
        (of(Algorithm::Sm3, b"abc"), sm3::Sm3::digest(b"abc").to_vec()),
    ] {
        assert_eq!(service.decrypted(hash).await, Plaintext::Bytes(expected));
    }
}

#[tokio::test]
async fn two_keys_in_turn_on_one_worker_whose_cache_holds_one() {
    let mut cluster = cluster().await;
    cluster.set("VEILHASH_KEY_CACHE", "1");
    let service = Service::on(cluster, 1).await;
    let other = upload_new_key(&service.client).await;
    for key in [service.key, &other, service.key] {
        let result = service
            .client
            .hash(Hash::keccak256(key.id(), [Part::secret("hello", key)]))
            .await
            .unwrap();
        assert_eq!(key.decrypt(&result).unwrap(), keccak256(b"hello"));
    }
    assert_eq!(service.coordinator.metric("key_cache_misses_total"), 3.0);
}

#[tokio::test]
async fn the_bytes_do_not_depend_on_workers_or_on_other_jobs() {
    let mut cluster = cluster().await;
    cluster.set("VEILHASH_LINK_SPEED", "1TB");
    let mut service = Service::on(cluster, 1).await;
    let sha256 =
        Hash::new(Algorithm::Sha256, service.key.id(), [Part::secret("hello", service.key)]);
    let keccak = service.keccak(b"hello");
    let alone = [
        service.client.hash(sha256.clone()).await.unwrap(),
        service.client.hash(keccak.clone()).await.unwrap(),
    ];

    let before = service.coordinator.metric("assignments_total");
    for job in service.client.submit_all(vec![sha256; 3]).await.unwrap() {
        assert!(service.result(&job.id).await.unwrap() == alone[0]);
    }
    assert!(
        service.coordinator.metric("assignments_total") - before < 3.0,
        "the three jobs shared their batches"
    );

    // A checked job without gates has both new workers load the key. As they have not measured
    // themselves they count as slow, so the next job's first round is shared out.
    service.workers.clear();
    service.add_worker().await;
    service.add_worker().await;
    service.client.hash(Hash::keccak256(service.key.id(), []).checked(true)).await.unwrap();
    assert!(service.client.hash(keccak).await.unwrap() == alone[1]);
    for log in service.workers.iter().map(Process::log) {
        assert!(log.matches("computed").count() > log.matches("computed gates=0 ").count());
    }
}

#[tokio::test]
async fn parts_slices_comparisons_and_results_that_do_not_exist_yet() {
    let mut service = Service::start(0).await;
    let key = &service.key;
    let id = key.id();
    let negative = Value::parse(SolidityType::Int(1), "-2").unwrap();
    let first = Hash::keccak256(id, [Part::secret(negative, key), Part::public(true)])
        .layout(Layout::Abi)
        .slice(12..32);
    let first = service.submit(&first).await;
    let address =
        &sha3::Keccak256::digest([&[0xff; 31][..], &[0xfe], &[0; 31], &[1]].concat())[12..];

    let parts = [Part::result_of(&first).of_type(SolidityType::Address)];
    let expected = sha2::Sha256::digest([&[0; 12], address].concat());
    let second = service
        .submit(&Hash::new(Algorithm::Sha256, id, parts).layout(Layout::Abi).equals(expected))
        .await;
    let third =
        service.submit(&Hash::keccak256(id, [Part::result_of(&second)]).equals([0; 32])).await;
    assert_eq!(
        service.client.job(&second).await.unwrap().detail,
        format!("waiting for job {first}")
    );

    service.add_worker().await;
    for (job, expected) in [
        (third, Plaintext::Boolean(false)),
        (second, Plaintext::Boolean(true)),
        (first, Plaintext::Bytes(address.to_vec())),
    ] {
        assert_eq!(service.decrypted_result(&job).await, expected);
    }
}

#[tokio::test]
async fn a_job_fails_and_says_why_when_its_source_has_no_result() {
    let service = Service::start(0).await;
    let after = |source: &str| Hash::keccak256(service.key.id(), [Part::result_of(source)]);
    let [cancelled, deleted] =
        [service.submit(&service.keccak(b"a")).await, service.submit(&service.keccak(b"b")).await];
    let [child, orphan] =
        [service.submit(&after(&cancelled)).await, service.submit(&after(&deleted)).await];
    let grandchild = service.submit(&after(&child)).await;

    let other = upload_new_key(&service.client).await;
    assert_refused(
        service.client.submit(Hash::keccak256(other.id(), [Part::result_of(&child)])).await,
        "is under key",
    );
    service.client.cancel(&cancelled).await.unwrap();
    service.client.delete_job(&deleted).await.unwrap();
    assert_refused(service.result(&child).await, &format!("job {cancelled}, which was cancelled"));
    assert_refused(service.result(&grandchild).await, &format!("job {child}, which failed"));
    assert_refused(service.result(&orphan).await, "has expired or was deleted");
    assert_refused(service.client.submit(after(&cancelled)).await, "was cancelled");
}

#[tokio::test]
async fn a_job_goes_only_to_workers_of_its_arithmetic() {
    let service = Service::start(1).await;
    let id = service.submit(&service.keccak(b"a").slice(0..1).arithmetic("reference-1")).await;
    service
        .until_job(&id, "it says why it waits", |job| {
            job.detail.contains("none with arithmetic reference-1")
        })
        .await;
    let _reference = service.cluster.worker_with(&[
        "--coordinator",
        &service.coordinator.worker_address,
        "--backend=reference",
    ]);
    assert_eq!(service.decrypted_result(&id).await, Plaintext::Bytes(vec![0x3a]));
}
