//! Stores and running jobs across an upgrade.

use std::process::Command;

use sha2::Digest;
use veilhash::Coordinators;

use crate::support::*;

const GOLDEN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/golden");

/// A cluster on a copy of the store that release 0.1.0 left.
fn version_1() -> Cluster {
    let mut cluster = local_cluster();
    run(Command::new("cp")
        .arg("-r")
        .arg(format!("{GOLDEN}/store-1/data"))
        .arg(cluster.path("data")))
    .unwrap();
    cluster.set("VEILHASH_RETENTION", "1000years");
    cluster
}

#[tokio::test]
async fn a_store_of_version_1_is_backed_up_unchanged_and_restored_and_its_jobs_end_rightly() {
    let old = version_1();
    run(old.command("veilhash-server").args(["backup", "backup"])).unwrap();
    assert_refused(run(old.command("veilhash-server").args(["token", "list"])), "an older release");
    assert_eq!(old.count("versions").await, 1);
    let mut cluster = cluster().await;
    run(cluster.command("veilhash-server").arg("restore").arg(old.path("backup"))).unwrap();

    // Its tokens need TLS, and so a certificate.
    run(cluster.command("veilhash-server").args(["init", "secrets"])).unwrap();
    cluster.set("VEILHASH_RETENTION", "1000years");
    cluster.set("VEILHASH_TLS", "secrets/server");
    cluster.set("VEILHASH_CA", "secrets/worker/ca.pem");
    cluster.set("VEILHASH_TOKEN_FILE", "secrets/worker/token");
    let coordinator = cluster.coordinator().await;
    let _worker = cluster.worker(&coordinator);
    let token = std::fs::read_to_string(format!("{GOLDEN}/store-1/token")).unwrap();
    let authority = cluster.path("secrets/client/ca.pem");
    let coordinators = Coordinators::new(&coordinator.address, Some(&authority), Some(&token));
    let client = Client::connect_to(coordinators.unwrap()).await.unwrap();

    let [cancelled, chained, running, finished] = client.jobs().await.unwrap().try_into().unwrap();
    assert_eq!(cancelled.state(), JobState::Cancelled);
    let file = std::fs::read(format!("{GOLDEN}/files/toy.secret")).unwrap();
    let key = SecretKey::open(&file, toy::CATALOGUE).unwrap();
    let first = &sha3::Keccak256::digest("hello")[..2];
    let second = &sha2::Sha256::digest([&b"hello"[..], &[0; 250]].concat())[..2];
    let third = &sha3::Keccak256::digest([first, second].concat())[..2];
    for (job, expected) in [(finished, first), (running, second), (chained, third)] {
        let result = client.result(&job.id).await.unwrap();
        assert_eq!(key.decrypt(&result).unwrap(), Plaintext::Bytes(expected.to_vec()));
    }
}

#[tokio::test]
async fn a_store_of_version_1_takes_neither_empty_blobs_nor_an_empty_database() {
    for (half, words) in
        [("blobs", "none of the database's blobs"), ("veilhash.sqlite", "knows none of")]
    {
        let cluster = version_1();
        let moved = |name: &str| [cluster.path("data").join(name), cluster.path(name)];
        let names = if half == "blobs" { vec![half] } else { vec![half, "veilhash.sqlite-wal"] };
        for [from, to] in names.iter().map(|name| moved(name)) {
            std::fs::rename(from, to).unwrap();
        }
        assert_refused(cluster.refusal_to_start().await, words);
        for [to, from] in names.iter().map(|name| moved(name)) {
            std::fs::rename(from, to).unwrap();
        }
        assert_eq!(cluster.count("versions").await, 1);
        // With the files back, the coordinator opens the store, and fails only a later check.
        assert_refused(cluster.refusal_to_start().await, "only --tls enforces");
    }
}

/// A job with a checkpoint, whose coordinator is dead.
async fn interrupted() -> (Service, String) {
    let mut service = Service::on(local_cluster(), 1).await;
    let id = service.submit(&service.keccak(&[7; 200])).await;
    until("it has a checkpoint", async || {
        service.cluster.count("jobs WHERE arithmetic <> ''").await == 1
    })
    .await;
    service.coordinator.process.kill();
    (service, id)
}

#[tokio::test]
async fn a_checkpoint_of_another_circuit_is_not_used() {
    let (mut service, id) = interrupted().await;
    // Make the checkpoint one of a release with other stages: its state has the right size, but
    // means something else.
    service.cluster.execute("UPDATE blobs SET place = place + 1 WHERE role = 'checkpoint'").await;
    service.cluster.execute("UPDATE jobs SET circuit = 'another'").await;
    service.cluster.restart(&mut service.coordinator).await;
    assert_eq!(service.decrypted_result(&id).await, keccak256(&[7; 200]));
}

#[tokio::test]
async fn a_job_outlives_its_arithmetic_version() {
    let (mut service, id) = interrupted().await;
    service.cluster.execute("UPDATE jobs SET arithmetic = 'kernel-0'").await;
    service.cluster.restart(&mut service.coordinator).await;
    assert_eq!(service.decrypted_result(&id).await, keccak256(&[7; 200]));
    assert!(service.coordinator.process.log().contains("from_stage=0"));
}
