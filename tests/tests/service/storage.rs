//! What the store keeps: acknowledged jobs, request ids, batches, uploads, and results until they
//! expire.

use futures::stream;
use veilhash::KeyId;
use veilhash_proto::v1 as api;

use crate::support::*;

#[tokio::test]
async fn what_was_acknowledged_outlives_the_coordinator() {
    let mut service = Service::start(0).await;
    let id = service.submit(&service.keccak(b"a")).await;
    service.cluster.restart(&mut service.coordinator).await;
    service.add_worker().await;
    let result = service.result(&id).await.unwrap();
    service.cluster.restart(&mut service.coordinator).await;
    assert!(service.result(&id).await.unwrap() == result);
    assert_eq!(service.key.decrypt(&result).unwrap(), keccak256(b"a"));
}

#[tokio::test]
async fn a_request_id_gives_the_same_job_and_refuses_another_body() {
    let service = Service::start(0).await;
    let id = "it's \"1\"; DROP TABLE jobs; --";
    let hash = service.keccak(b"a").request_id(id);
    let twins = futures::future::join_all((0..8).map(|_| service.submit(&hash))).await;
    assert!(twins.iter().all(|twin| *twin == twins[0]));
    assert_refused(
        service.client.submit(service.keccak(b"a").request_id(id)).await,
        "another spec",
    );
    assert_refused(service.client.submit(hash.slice(0..1)).await, "another spec");
    assert_eq!(service.client.jobs().await.unwrap().len(), 1);
    until("the twins' parts are swept", async || service.objects("part").await.len() == 1).await;
}

#[tokio::test]
async fn a_batch_is_all_or_nothing_and_lists_come_in_pages() {
    let service = Service::start(0).await;
    let hash = service.keccak(b"a");
    assert_refused(
        service.client.submit_all([hash.clone(), Hash::keccak256(KeyId([0; 32]), [])]).await,
        "there is no key",
    );
    let mut expected: Vec<veilhash::JobId> = service
        .client
        .submit_all(vec![hash; 5])
        .await
        .unwrap()
        .into_iter()
        .map(|job| job.id)
        .collect();

    let mut stub = service.stub().await;
    let mut page_token = String::new();
    for size in [2, 2, 1] {
        let page = stub
            .list_jobs(api::ListJobsRequest { page_size: 2, page_token })
            .await
            .unwrap()
            .into_inner();
        assert_eq!(page.jobs.len(), size);
        page.jobs.iter().for_each(|job| assert_eq!(job.id, expected.pop().unwrap()));
        page_token = page.next_page_token;
    }
    assert_eq!(page_token, "");
}

#[tokio::test]
async fn an_interrupted_upload_resumes_and_is_checked_against_its_id() {
    let mut service = Service::start(0).await;
    let (key, file) = SecretKey::generate(&toy::NATIVE);
    let upload = |id: KeyId, bytes: &[u8]| {
        stream::iter([api::UploadKeyRequest {
            key_id: id.to_string(),
            size: file.len() as u64,
            chunk: bytes.to_vec().into(),
            ..Default::default()
        }])
    };
    assert_refused(
        service.stub().await.upload_key(upload(KeyId([0; 32]), &file)).await,
        "not the 0000",
    );
    assert_refused(
        service.stub().await.upload_key(upload(key.id(), &file[..1000])).await,
        "1000 bytes of the key are here",
    );

    service.cluster.restart(&mut service.coordinator).await;
    let asked = service
        .stub()
        .await
        .get_key_upload(api::GetKeyUploadRequest { key_id: key.id().to_string() })
        .await;
    assert_eq!(asked.unwrap().into_inner().received_bytes, 1000);
    assert_eq!(service.client.upload_key(file).await.unwrap(), key.id());
    until("the segments are swept", async || service.objects("segment").await.is_empty()).await;
}

#[tokio::test]
async fn a_key_larger_than_a_grpc_message_reaches_a_worker() {
    let service = Service::start(1).await;
    let (key, file) = SecretKey::generate(toy::CATALOGUE.find("compact").unwrap());
    assert!(file.len() > 3 * (4 << 20));
    // A public message takes no bootstrap, but a worker must load the key to finish it.
    let hash = Hash::keccak256(service.client.upload_key(file).await.unwrap(), [Part::public("a")]);
    assert_eq!(key.decrypt(&service.client.hash(hash).await.unwrap()).unwrap(), keccak256(b"a"));
}

#[tokio::test]
async fn results_expire_and_nothing_is_left_behind() {
    let mut cluster = cluster().await;
    cluster.set("VEILHASH_RETENTION", "3s");
    let service = Service::on(cluster, 1).await;
    let cancelled = service.long_job_under_way().await;
    assert_refused(
        service.client.delete_key(service.key.id()).await,
        "1 unfinished jobs use the key",
    );
    service.client.cancel(&cancelled).await.unwrap();
    let id = service.submit(&service.keccak(b"a")).await;
    service.result(&id).await.unwrap();
    service.client.delete_key(service.key.id()).await.unwrap();

    until("storage is empty", async || service.objects("").await == ["identity".into()]).await;
    assert_refused(service.client.job(&id).await, "it may have expired");
    assert_eq!(
        (service.client.jobs().await.unwrap(), service.client.status().await.unwrap().stored_bytes),
        (vec![], 0)
    );
}
