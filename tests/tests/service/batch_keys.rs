//! Uploading, replacing and deleting batch keys.

use crate::grpc::api::Engine::Batch;
use crate::grpc::*;
use crate::support::*;

fn sized(size: usize) -> api::UploadKeyRequest {
    api::UploadKeyRequest { size: size as u64, ..Default::default() }
}

async fn stored_bytes(service: &Service) -> u64 {
    service.client.status().await.unwrap().stored_bytes
}

#[tokio::test]
async fn a_batch_key_that_is_cut_damaged_or_another_keys_is_refused() {
    let service = Service::start(0).await;
    let before = stored_bytes(&service).await;
    let whole = batch_key();
    let cut = &whole[..whole.len() - 1];
    let mut damaged = whole.to_vec();
    damaged[1000] ^= 1;
    let foreign = SecretKey::generate(&toy::NATIVE).0.generate_batch_key();
    for (file, size, words) in [
        (cut, cut.len(), "cut short"),
        (cut, 0, "cut short"),
        (&damaged, 0, "damaged"),
        (&foreign, 0, "it was made for key"),
        (&KEYS.1, 0, "this is an evaluation key"),
        (&[], 0, "the batch key is refused"),
    ] {
        assert_refused(service.send_batch_key(file, sized(size)).await, words);
    }
    assert_eq!(stored_bytes(&service).await, before);
}

#[tokio::test]
async fn an_upload_is_resumed_and_the_batch_key_goes_with_its_key() {
    let service = Service::start(0).await;
    let key_id = blake3::hash(batch_key()).to_string();
    let first = api::UploadKeyRequest { key_id: key_id.clone(), ..sized(batch_key().len()) };
    let (start, rest) = batch_key().split_at(5000);
    assert_refused(
        service.send_batch_key(start, first.clone()).await,
        "5000 bytes of the key are here",
    );
    let key = service
        .send_batch_key(rest, api::UploadKeyRequest { offset: 5000, ..first })
        .await
        .unwrap();
    assert_eq!((key.batch_key_id, key.stored_bytes), (key_id, stored_bytes(&service).await));
    service.client.delete_key(service.key.id()).await.unwrap();
    assert_eq!(stored_bytes(&service).await, 0);
}

#[tokio::test]
async fn a_second_batch_key_replaces_the_first_but_not_for_queued_jobs() {
    let mut service = Service::with_batch_key(cluster().await, 0).await;
    let spec = message(Batch, vec![secret(b"a")]);
    let queued = service.send_message(spec.clone()).await.unwrap();
    let second = service.key.generate_batch_key();
    let key = service.send_batch_key(&second, sized(0)).await.unwrap();
    assert_eq!(key.batch_key_id, blake3::hash(&second).to_string());
    let later = service.send_message(spec.clone()).await.unwrap();
    service.add_worker().await;
    assert_eq!(service.value(&later).await, keccak256(b"a"));
    assert!(service.fetch(&queued).await != service.fetch(&later).await);
    let second_alone = (KEYS.1.len() + second.len() * 3 / 2) as u64;
    until("the first goes", async || stored_bytes(&service).await < second_alone).await;

    service.send_batch_key(batch_key(), sized(0)).await.unwrap();
    let again = service.send_message(spec).await.unwrap();
    assert!(service.fetch(&again).await == service.fetch(&queued).await);
}

#[tokio::test]
async fn a_stored_batch_key_that_is_damaged_is_mended_by_uploading_it_again() {
    let mut service = Service::with_batch_key(cluster().await, 0).await;
    until("other uploads are swept", async || {
        service.objects("segment").await.len() == batch_key().len().div_ceil(8 << 20)
    })
    .await;
    service.damage("segment").await;
    service.add_worker().await;
    let spec = message(Batch, vec![secret(b"a")]);
    let job = service.send_message(spec.clone()).await.unwrap();
    assert_eq!(service.ended(&job).await.failure_reason, "STORAGE_DAMAGED");
    assert_refused(service.send_message(spec.clone()).await, "has no batch key");
    service.send_batch_key(batch_key(), sized(0)).await.unwrap();
    assert_eq!(service.value(&service.send_message(spec).await.unwrap()).await, keccak256(b"a"));
}
