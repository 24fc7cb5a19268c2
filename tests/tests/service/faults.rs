//! Processes that die, connections that break and blobs that rot, while jobs run.

use rustix::process::Signal;

use crate::proxy::Proxy;
use crate::support::*;

#[tokio::test]
async fn a_worker_killed() {
    let mut service = Service::start(1).await;
    let id = service.long_job_under_way().await;
    service.workers[0].kill();
    service.add_worker().await;
    service.assert_undisturbed(&id).await;
    assert_eq!(service.coordinator.metric("task_retries_total"), 1.0);
}

#[tokio::test]
async fn a_worker_frozen_then_answering_late() {
    let mut service = Service::start(1).await;
    let id = service.long_job_under_way().await;
    service.workers[0].signal(Signal::STOP);
    service.add_worker().await;
    until("its task is given to the other", async || {
        service.coordinator.metric("task_retries_total") > 0.0
    })
    .await;
    service.workers[0].signal(Signal::CONT);
    service.assert_undisturbed(&id).await;
    until("it joins again", async || service.workers[0].log().matches("joined").count() == 2).await;
}

#[tokio::test]
async fn the_coordinator_killed_mid_job() {
    let mut service = Service::start(1).await;
    let id = service.long_job_under_way().await;
    until("a checkpoint has replaced another", async || {
        service.objects("checkpoint").await.len() > 1
    })
    .await;
    service.cluster.restart(&mut service.coordinator).await;
    service.result(&id).await.unwrap();
    let log = service.coordinator.process.log();
    assert!(
        log.contains("from_stage=") && !log.contains("from_stage=0"),
        "it went on from its checkpoint"
    );
    service.assert_undisturbed(&id).await;
}

#[tokio::test]
async fn the_coordinator_killed_between_writing_a_blob_and_its_row() {
    let mut cluster = local_cluster();
    cluster.set("VEILHASH_UPLOAD_LIFETIME", "8s");
    let mut service = Service::on(cluster, 1).await;
    // A trigger that never returns holds the coordinator at just that point.
    let stall = "CREATE TRIGGER stall BEFORE UPDATE OF ended ON jobs BEGIN
        SELECT (WITH RECURSIVE forever AS (SELECT 1 UNION ALL SELECT 1 FROM forever) SELECT count(*) FROM forever); END";
    service.cluster.execute(stall).await;
    let hash = long_hash();
    let id = service.submit(&hash).await;
    until("the result is written", async || !service.objects("digest").await.is_empty()).await;
    let orphan = service.objects("result").await.remove(0);
    service.coordinator.process.kill();
    service.cluster.execute("DROP TRIGGER stall").await;

    service.cluster.restart(&mut service.coordinator).await;
    service.assert_undisturbed(&id).await;
    until("the orphan is swept", async || !service.objects("result").await.contains(&orphan)).await;
}

#[tokio::test]
async fn the_clients_connection_lost_while_it_waits() {
    let service = Service::start(1).await;
    let proxy = Proxy::to(&service.coordinator.address).await;
    let client = Client::connect(&proxy.address).await.unwrap();
    let hash = long_hash();
    let id = client.submit(hash.clone()).await.unwrap().id;
    let cut_the_first = |job: &Job| {
        if job.bootstraps_done > 0 && proxy.connections() == 1 {
            proxy.cut();
        }
    };
    assert_eq!(client.watch(&id, cut_the_first).await.unwrap().state(), JobState::Succeeded);
    assert_eq!(proxy.connections(), 2);
    service.assert_undisturbed(&id).await;
}

#[tokio::test]
async fn a_worker_draining_on_sigterm() {
    let mut service = Service::start(1).await;
    let id = service.long_job_under_way().await;
    service.workers[0].signal(Signal::TERM);
    assert!(service.workers[0].exit().await.success());
    service.add_worker().await;
    service.assert_undisturbed(&id).await;
    assert_eq!(service.coordinator.metric("task_retries_total"), 0.0);
}

#[tokio::test]
async fn no_worker_at_all() {
    let mut service = Service::start(0).await;
    let job = service.client.submit(service.keccak(b"a")).await.unwrap();
    assert_eq!(
        (job.state(), &*job.detail),
        (JobState::Queued, "waiting for a worker: none is connected")
    );
    service.add_worker().await;
    assert_eq!(service.decrypted_result(&job.id).await, keccak256(b"a"));
}

#[tokio::test]
async fn a_cancel_that_races_the_end_and_frees_the_worker() {
    let mut cluster = cluster().await;
    cluster.set("VEILHASH_TASK_TIME", "10days");
    let service = Service::on(cluster, 1).await;
    // This job's one task would take many minutes.
    let endless = service.submit(&service.keccak(&[0; 100_000])).await;
    service.until_job(&endless, "it is under way", |job| job.bootstraps_done > 0).await;
    assert_eq!(service.client.cancel(&endless).await.unwrap().state(), JobState::Cancelled);

    // A public message takes no gate, so its end comes within milliseconds.
    for pause in 0..30 {
        let id = service.submit(&Hash::keccak256(service.key.id(), [Part::public("a")])).await;
        tokio::time::sleep(std::time::Duration::from_millis(pause)).await;
        match service.client.cancel(&id).await.unwrap().state() {
            JobState::Succeeded => assert_eq!(service.decrypted_result(&id).await, keccak256(b"a")),
            _ => assert_refused(service.result(&id).await, "was cancelled"),
        }
    }
    assert_eq!(service.decrypted(service.keccak(b"a")).await, keccak256(b"a"));
}

#[tokio::test]
async fn blobs_that_cannot_be_written() {
    // A file where a folder of blobs belongs makes those writes fail.
    let service = Service::on(local_cluster(), 1).await;
    let folder = |role: &str| service.cluster.path("data/blobs").join(role);
    ["part", "checkpoint", "result"]
        .iter()
        .for_each(|role| std::fs::write(folder(role), "").unwrap());
    let impatient = service.client.clone().with_retry_timeout(std::time::Duration::ZERO);
    assert_refused(impatient.submit(service.keccak(b"a")).await, "storage failed");
    assert_eq!(service.client.jobs().await.unwrap(), []);

    std::fs::remove_file(folder("part")).unwrap();
    let id = service.long_job_under_way().await;
    service
        .until_job(&id, "it says what holds it up", |job| {
            job.detail.contains("cannot be stored yet")
        })
        .await;
    ["checkpoint", "result"].iter().for_each(|role| std::fs::remove_file(folder(role)).unwrap());
    service.assert_undisturbed(&id).await;
}

#[tokio::test]
async fn a_panic_in_any_task_ends_the_process() {
    let mut cluster = local_cluster();
    cluster.set("VEILHASH_TOY_PANICS", "1");
    let mut service = Service::on(cluster, 0).await;
    let impatient = service.client.clone().with_retry_timeout(std::time::Duration::ZERO);
    impatient.submit(service.keccak(b"a")).await.unwrap_err();
    until("the coordinator exits", async || service.coordinator.process.status().is_some()).await;
    assert!(!service.coordinator.process.exit().await.success());
    assert!(service.coordinator.process.log().contains("a staged panic"));
}

#[tokio::test]
async fn the_head_of_a_long_chain_cancelled() {
    let mut cluster = cluster().await;
    cluster.set("VEILHASH_LEASE", "10s");
    let service = Service::on(cluster, 0).await;
    let mut chain = vec![service.submit(&service.keccak(b"a")).await];
    for link in 0..19 {
        let next = Hash::keccak256(service.key.id(), [Part::result_of(&chain[link])]);
        chain.push(service.submit(&next).await);
    }
    service.client.cancel(&chain[0]).await.unwrap();
    let head = &chain[0];
    let source = &chain[18];
    assert_refused(
        service.result(&chain[19]).await,
        &format!("job {source}, which failed for want of job {head}, which was cancelled"),
    );
}

#[tokio::test]
async fn a_damaged_stored_checkpoint() {
    let mut service = Service::start(1).await;
    let id = service.long_job_under_way().await;
    until("a checkpoint has replaced another", async || {
        service.objects("checkpoint").await.len() > 1
    })
    .await;
    service.coordinator.process.kill();
    service.damage("checkpoint").await;
    service.cluster.restart(&mut service.coordinator).await;
    service.assert_undisturbed(&id).await;
    assert!(service.coordinator.process.log().contains("starts over"));
}

#[tokio::test]
async fn a_damaged_stored_key_part_or_result() {
    let mut service = Service::start(0).await;
    let (key, file) = SecretKey::generate(&toy::NATIVE);
    let hash = Hash::keccak256(
        service.client.upload_key(file.clone()).await.unwrap(),
        [Part::secret("a", &key)],
    );
    let id = service.submit(&hash).await;
    service.damage("key").await;
    service.add_worker().await;
    assert_refused(service.result(&id).await, "the stored key is damaged");

    service.workers.clear();
    service.client.upload_key(file).await.unwrap();
    let id = service.submit(&hash).await;
    until("the old part is swept", async || service.objects("part").await.len() == 1).await;
    service.damage("part").await;
    service.add_worker().await;
    assert_refused(service.result(&id).await, "the stored part is damaged");

    let id = service.submit(&hash).await;
    assert_eq!(key.decrypt(&service.result(&id).await.unwrap()).unwrap(), keccak256(b"a"));
    service.damage("result").await;
    assert_refused(service.result(&id).await, "the stored result is damaged");
}
