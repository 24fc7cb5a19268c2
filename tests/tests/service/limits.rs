//! The limits on what one tenant, or one peer, can take of a coordinator.

use futures::stream;
use veilhash_proto::v1 as api;
use veilhash_proto::v1::submit_job_request::Content;

use crate::support::*;

async fn limited(name: &str, value: &str) -> Service {
    let mut cluster = cluster().await;
    cluster.set(name, value);
    Service::on(cluster, 0).await
}

#[tokio::test]
async fn a_key_past_the_limit_is_refused_before_it_is_sent() {
    let service = Service::start(0).await;
    let header = api::UploadKeyRequest { size: (2 << 30) + 1, ..Default::default() };
    let endless = futures::StreamExt::chain(stream::iter([header]), stream::pending());
    assert_refused(
        service.stub().await.upload_key(endless).await,
        "larger than the limit of 2.0 GiB",
    );
}

#[tokio::test]
async fn queued_jobs() {
    let service = limited("VEILHASH_MAX_QUEUED_JOBS", "2").await;
    let jobs = service.client.submit_all(vec![service.keccak(b"a"); 2]).await.unwrap();
    assert_refused(service.client.submit(service.keccak(b"a")).await, "limit of 2 unfinished jobs");
    service.client.cancel(&jobs[0].id).await.unwrap();
    service.submit(&service.keccak(b"a")).await;
}

#[tokio::test]
async fn stored_bytes() {
    let service = limited("VEILHASH_MAX_STORED", "1MB").await;
    assert_refused(
        service.client.submit(service.keccak(&[0; 30_000])).await,
        "stored bytes is reached",
    );
    service.submit(&service.keccak(b"a")).await;
}

#[tokio::test]
async fn streams() {
    let service = limited("VEILHASH_MAX_STREAMS", "2").await;
    let mut stub = service.stub().await;
    let watch = api::WatchJobRequest { job_id: service.submit(&service.keccak(b"a")).await };
    let open = (
        stub.watch_job(watch.clone()).await.unwrap(),
        stub.watch_job(watch.clone()).await.unwrap(),
    );
    assert_refused(stub.watch_job(watch.clone()).await.map(drop), "too many calls");
    drop(open);
    until("there is room again", async || stub.watch_job(watch.clone()).await.is_ok()).await;
}

#[tokio::test]
async fn an_endless_submission_and_too_many_parts() {
    let service = limited("VEILHASH_MAX_IN_FLIGHT", "16MiB").await;
    let part = api::Part {
        value: Some(api::part::Value::Ciphertext(Default::default())),
        ..Default::default()
    };
    let spec = |parts| {
        Content::Spec(api::JobSpec { parts: vec![part.clone(); parts], ..Default::default() })
    };
    let chunks = std::iter::repeat_n(
        Content::Chunk(api::PartChunk { part: 0, data: vec![0; 1 << 20].into() }),
        10_000,
    );
    for (first, words) in
        [(spec(1), "larger than the limit of 16.0 MiB"), (spec(1025), "the limit is 1024")]
    {
        let messages = std::iter::once(first)
            .chain(chunks.clone())
            .map(|content| api::SubmitJobRequest { content: Some(content) });
        assert_refused(service.stub().await.submit_job(stream::iter(messages)).await, words);
    }
    assert_refused(
        service.client.submit(service.keccak(&vec![0; 131_073])).await,
        "the limit is 131072",
    );
}

#[tokio::test]
async fn results_count_as_stored_bytes_from_their_submission() {
    let mut service = limited("VEILHASH_MAX_STORED", "2MB").await;
    // This job has no part to store, but its result has over 500 kB.
    let public = Hash::keccak256(service.key.id(), [Part::public("a")]);
    assert_refused(
        service.client.submit_all(vec![public.clone(); 4]).await,
        "stored bytes is reached",
    );
    let jobs = service.client.submit_all(vec![public; 2]).await.unwrap();
    let reserved = service.client.status().await.unwrap().stored_bytes;
    service.add_worker().await;
    for job in jobs {
        service.result(&job.id).await.unwrap();
    }
    let stored = service.client.status().await.unwrap().stored_bytes;
    assert!(stored <= reserved && reserved < stored * 5 / 4, "{stored} of {reserved}");
}

#[tokio::test]
async fn dropped_submissions_take_no_more_memory_than_one_and_leave_none_behind() {
    let service = Service::start(0).await;
    let process = &service.coordinator.process;
    let idle = process.memory();
    service.submit(&slow_to_compile(service.key, 0)).await;
    let one = process.peak_memory() - idle;
    for seed in 1..=12 {
        let submission = service.client.submit(slow_to_compile(service.key, seed));
        let _ = tokio::time::timeout(std::time::Duration::from_millis(60), submission).await;
    }
    service.submit(&slow_to_compile(service.key, 13)).await;
    let peak = process.peak_memory() - idle;
    let left = process.memory().saturating_sub(idle);
    assert!(peak < 2 * one && left < one / 2, "one took {one}, all {peak}, and {left} are left");
}

#[tokio::test]
async fn idle_connections_cannot_use_up_the_files() {
    let service = Service::start(0).await;
    let coordinator = &service.coordinator;
    coordinator.process.limit_files(128);
    let mut idle = Vec::new();
    for address in [&coordinator.metrics_address, &coordinator.address, &coordinator.worker_address]
    {
        for _ in 0..130 {
            idle.push(tokio::net::TcpStream::connect(address).await.unwrap());
        }
    }
    assert!(coordinator.is_ready());
    let client = Client::connect(&coordinator.address).await.unwrap();
    client
        .with_retry_timeout(std::time::Duration::ZERO)
        .submit(service.keccak(b"a"))
        .await
        .unwrap();
}
