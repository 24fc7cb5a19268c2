//! Jobs on the batch engine, and the choice between the engines.

use sha3::{Digest, Keccak256};

use crate::grpc::api::Engine::{Batch, Gates, Unspecified};
use crate::grpc::*;
use crate::support::*;

/// More than one group's worth of messages. One of them has two blocks.
fn messages() -> Vec<Vec<u8>> {
    [0, 1, 2, 31, 32, 135, 5, 6, 7, 136].map(|length| vec![length as u8; length]).into()
}

#[tokio::test]
async fn the_engine_follows_from_the_request_and_the_uploaded_keys() {
    let service = Service::start(0).await;
    let plain = |engine| message(engine, vec![secret(b"a")]);
    let engine = async |spec| service.send_message(spec).await.map(|job| job.engine());
    assert_eq!(engine(plain(Unspecified)).await.unwrap(), Gates);
    assert_refused(engine(plain(Batch)).await, "veilhash keygen --batch");

    service.send_batch_key(batch_key(), Default::default()).await.unwrap();
    let sha256 =
        |engine| api::JobSpec { algorithm: api::Algorithm::Sha256.into(), ..plain(engine) };
    let named = |engine, name: &str| api::JobSpec { arithmetic: name.to_owned(), ..plain(engine) };
    for (spec, expected) in [
        (plain(Unspecified), Batch),
        (plain(Gates), Gates),
        (sha256(Unspecified), Gates),
        (named(Unspecified, "kernel-1"), Gates),
        (named(Unspecified, "ckks-1"), Batch),
    ] {
        assert_eq!(engine(spec).await.unwrap(), expected);
    }
    // Gates pay nothing for a public message, but only one row is judged by what it holds.
    for (rows, expected) in [(1, Gates), (2, Batch)] {
        let job = service.send_rows(each_row(Unspecified), vec![vec![public(b"a")]; rows]).await;
        assert_eq!(job.unwrap().engine(), expected);
    }
    assert_refused(engine(sha256(Batch)).await, "use gates");
    assert_refused(engine(named(Batch, "kernel-1")).await, "belongs to the engine gates");
}

#[tokio::test]
async fn either_engine_takes_the_results_of_the_other() {
    let service = Service::with_batch_key(cluster().await, 2).await;
    let rows = service.send_rows(each_row(Unspecified), secret_rows(&messages())).await.unwrap();
    let on_gates = message(Gates, vec![result_of(&rows, Some(9))]);
    let on_gates = service.send_message(on_gates).await.unwrap();
    let parts = vec![result_of(&on_gates, None), public(b"!"), result_of(&rows, Some(3))];
    let on_batch = service.send_message(message(Batch, parts)).await.unwrap();

    assert_eq!(service.values(&rows).await, digests(&messages()));
    assert_eq!(service.latest(&rows).await.arithmetic, "ckks-1");
    let twice = Keccak256::digest(Keccak256::digest(&messages()[9]));
    let joined = [&twice[..], b"!", &Keccak256::digest(&messages()[3])].concat();
    assert_eq!(service.value(&on_batch).await, keccak256(&joined));
}

#[tokio::test]
async fn rows_give_the_same_bytes_after_faults() {
    let mut service = Service::with_batch_key(cluster().await, 2).await;
    service.assert_same_bytes_after_faults(Batch, &messages()).await;
}

#[tokio::test]
async fn a_worker_without_the_memory_runs_gates_alone_and_a_job_that_waits_says_so() {
    let mut service = Service::with_batch_key(cluster().await, 0).await;
    let address = &service.coordinator.worker_address;
    let small =
        service.cluster.worker_with(&["--coordinator", address, "--backend=cpu", "--memory=100MB"]);
    let job = service.send_message(message(Batch, vec![secret(b"a")])).await.unwrap();
    let on_gates = service.send_message(message(Gates, vec![secret(b"b")])).await.unwrap();
    assert_eq!(service.value(&on_gates).await, keccak256(b"b"));
    until("it says why", async || {
        service.latest(&job).await.detail.contains("the memory for the batch engine")
    })
    .await;
    assert!(small.log().contains("running gates alone"));
    service.add_worker().await;
    assert_eq!(service.value(&job).await, keccak256(b"a"));
}

#[tokio::test]
async fn a_backup_holds_a_batch_key_and_rows_that_are_under_way() {
    let service = Service::with_batch_key(cluster().await, 1).await;
    let job = service.send_rows(each_row(Batch), secret_rows(&messages())).await.unwrap();
    until("it is under way", async || service.latest(&job).await.bootstraps_done > 0).await;
    run(service.cluster.command("veilhash-server").args(["backup", "backup"])).unwrap();
    let copy = cluster().await;
    run(copy.command("veilhash-server").arg("restore").arg(service.cluster.path("backup")))
        .unwrap();
    assert!(Service::restored(copy, 1).await.fetch(&job).await == service.fetch(&job).await);
}
