//! Faults of PostgreSQL and S3, staged by a proxy. `tests/scripts/shared-stores.sh` runs them.

use crate::proxy::Proxy;
use crate::support::*;

/// Routes the processes that start from now on through a proxy, to the server in a variable's URL.
async fn through_proxy(cluster: &mut Cluster, variable: &str) -> Proxy {
    let url = cluster.get(variable).expect("the shared stores are set").to_owned();
    let target = url.split(['/', '@']).find(|part| part.starts_with("127.0.0.1:")).unwrap();
    let proxy = Proxy::to(target).await;
    cluster.set(variable, url.replace(target, &proxy.address));
    proxy
}

async fn with_blob_timeout(timeout: &str) -> Cluster {
    let mut cluster = cluster().await;
    // An S3 server that has just started takes many seconds over its first writes.
    let first = cluster.coordinator().await;
    upload_new_key(&Client::connect(&first.address).await.unwrap()).await;
    for variable in ["VEILHASH_BLOB_TIMEOUT", "AWS_TIMEOUT"] {
        cluster.set(variable, timeout);
    }
    cluster
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_coordinator_loses_the_database_for_longer_than_its_lease() {
    let mut cluster = cluster().await;
    let other = cluster.coordinator().await;
    let proxy = through_proxy(&mut cluster, "VEILHASH_DATABASE").await;
    let mut service = Service::on(cluster, 1).await;
    let id = service.long_job_under_way().await;
    proxy.set_down(true);
    let observer = Client::connect(&other.address).await.unwrap();
    until("the other coordinator requeues the job", async || {
        observer.job(&id).await.unwrap().state() == JobState::Queued
    })
    .await;
    assert!(!service.coordinator.is_ready());
    proxy.set_down(false);
    service.assert_undisturbed(&id).await;
    assert_eq!(service.coordinator.process.status(), None);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn open_database_connections_go_silent_while_new_ones_work() {
    let mut cluster = cluster().await;
    cluster.set("VEILHASH_DATABASE_TIMEOUT", "4s");
    let proxy = through_proxy(&mut cluster, "VEILHASH_DATABASE").await;
    let service = Service::on(cluster, 1).await;
    let id = service.long_job_under_way().await;
    // Fills the pool. The silence then comes while the lease's renewal lists the workers.
    futures::future::join_all((0..64).map(|_| service.client.status())).await;
    proxy.silence_at(b"gates_per_second");
    until("it says that it is not ready", async || !service.coordinator.is_ready()).await;
    service.assert_undisturbed(&id).await;
    assert!(service.coordinator.is_ready());
}

#[tokio::test]
#[ignore = "needs S3"]
async fn a_silent_blob_store_holds_jobs_up_and_fails_none() {
    let mut cluster = with_blob_timeout("3s").await;
    let proxy = through_proxy(&mut cluster, "AWS_ENDPOINT").await;
    let mut service = Service::on(cluster, 0).await;
    let id = service.submit(&service.keccak(b"a")).await;
    proxy.silence_all();
    service.add_worker().await;
    service.until_job(&id, "it says why it waits", |job| job.detail.contains("try again")).await;
    until("it has been tried as often as would fail a job", async || {
        service.workers[0].log().matches("a task was given up").count()
            + service.coordinator.process.log().matches("a job is held up").count()
            >= 4
    })
    .await;
    proxy.silence();
    assert_eq!(service.decrypted_result(&id).await, keccak256(b"a"));
    assert_eq!(service.coordinator.metric("task_retries_total"), 0.0);
}

#[tokio::test]
#[ignore = "needs S3"]
async fn a_large_blob_crosses_a_link_too_slow_to_move_it_within_one_timeout() {
    let mut cluster = with_blob_timeout("5s").await;
    let proxy = through_proxy(&mut cluster, "AWS_ENDPOINT").await;
    let service = Service::on(cluster, 1).await;
    let (key, file) = SecretKey::generate(toy::CATALOGUE.find("compact").unwrap());
    proxy.slow_to(file.len() / 6);
    let hash = Hash::keccak256(service.client.upload_key(file).await.unwrap(), [Part::public("a")]);
    assert_eq!(key.decrypt(&service.client.hash(hash).await.unwrap()).unwrap(), keccak256(b"a"));
}
