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
    let (mut stub, watch) = (
        service.stub().await,
        api::WatchJobRequest { job_id: service.submit(&service.keccak(b"a")).await },
    );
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
