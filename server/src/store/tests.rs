//! The rules that the dispatcher relies on, on a real SQLite store.

use std::time::Duration;

use bytes::Bytes;
use tempfile::TempDir;
use veilhash_circuit::{Algorithm, Request};
use veilhash_keys::{KeyId, KeyInfo, ResultFormat};
use veilhash_scheduler::JobId;

use super::*;

const VACANCY: Vacancy = Vacancy { tenant: "t", below_class: 9, arithmetic: "one", workers: 1 };

async fn store() -> (Store, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    (Store::open(&crate::Config::embedded(folder.path()).store).await.unwrap(), folder)
}

async fn add_job(store: &Store, arithmetic: &str) -> JobId {
    let request = Request::secret_bytes(Algorithm::Keccak256, 1);
    let job = NewJob {
        id: JobId::now_v7(),
        request_id: String::new(),
        fingerprint: String::new(),
        key: KeyId::of(b""),
        summary: Summary {
            algorithm: request.algorithm,
            bootstraps: 1,
            log2_failure: -128.0,
            rerandomized: false,
            result: None,
        },
        checked: false,
        arithmetic: arithmetic.to_owned(),
        reserved: 100,
        spec: StoredSpec { request, format: ResultFormat::Uint, sources: Vec::new() },
        parts: Vec::new(),
    };
    let id = job.id;
    assert!(store.add_jobs("t", &[job]).await.unwrap());
    id
}

async fn write(store: &Store, holder: &Holder, role: Role) -> Blob {
    store.write_blob(holder, role, 0, Bytes::from_static(b"bytes")).await.unwrap()
}

fn lease(seconds: u64) -> Report {
    Report { lease: Duration::from_secs(seconds), ..Report::default() }
}

#[tokio::test]
async fn no_write_under_an_earlier_claim_takes_effect_even_from_the_same_owner() {
    let (store, _folder) = store().await;
    let id = add_job(&store, "").await;
    let stale = store.claim("me", VACANCY).await.unwrap().unwrap();
    store.requeue("me", stale.claim(), &Requeue::default()).await.unwrap();
    let current = store.claim("me", VACANCY).await.unwrap().unwrap();
    assert_eq!((stale.claims, current.claims), (1, 2));

    let holder = current.holder();
    let progress = JobProgress { claim: stale.claim(), done: 5, detail: "stale".to_owned() };
    let renewal = store.database.renew("me", &Report { jobs: vec![progress], ..lease(60) }).await;
    assert_eq!(renewal.unwrap().claims, [current.claim()]);
    store.requeue("me", stale.claim(), &Requeue::default()).await.unwrap();
    let state = write(&store, &holder, Role::Checkpoint).await;
    store.keep_checkpoint("me", &stale, "circuit", "two", state).await.unwrap();
    let copy = write(&store, &holder, Role::Part).await;
    store.keep_sources("me", stale.claim(), &[copy]).await.unwrap();
    for fence in [("me", stale.claim()), ("another", current.claim())] {
        assert!(!store.end_job(&holder, Some(fence), &Ending::Cancelled).await.unwrap());
    }
    assert_eq!(store.job("t", id).await.unwrap().as_ref(), Some(&current));
    assert_eq!(store.stored_bytes("t").await.unwrap(), 100, "only its reservation");

    for ends in [true, false] {
        let fence = Some(("me", current.claim()));
        assert_eq!(store.end_job(&holder, fence, &Ending::Cancelled).await.unwrap(), ends);
    }
    assert_eq!(store.stored_bytes("t").await.unwrap(), 0);
}

#[tokio::test]
async fn a_job_is_requeued_when_its_owner_has_no_lease_and_waits_out_its_delay() {
    let (store, _folder) = store().await;
    let id = add_job(&store, "").await;
    store.claim("dead", VACANCY).await.unwrap().unwrap();
    assert_eq!(store.claim("me", VACANCY).await.unwrap(), None);
    store.database.renew("me", &lease(60)).await.unwrap();
    let claim = store.claim("me", VACANCY).await.unwrap().unwrap().claim();

    let delay = Duration::from_secs(3600);
    let requeue = Requeue { attempts: Some(2), delay, detail: "why".to_owned() };
    store.requeue("me", claim, &requeue).await.unwrap();
    assert_eq!(store.claim("me", VACANCY).await.unwrap(), None);
    let job = store.job("t", id).await.unwrap().unwrap();
    assert_eq!((job.state, job.attempts, &*job.detail), (JobState::Queued, 2, "why"));
}

#[tokio::test]
async fn a_checkpoint_does_not_pin_a_job_to_its_arithmetic_but_its_caller_does() {
    let (store, _folder) = store().await;
    add_job(&store, "one").await;
    let free = add_job(&store, "").await;
    let other = Vacancy { arithmetic: "two", ..VACANCY };
    let job = store.claim("me", other).await.unwrap().unwrap();
    assert_eq!(job.id, free);
    let state = write(&store, &job.holder(), Role::Checkpoint).await;
    store.keep_checkpoint("me", &job, "circuit", "zero", state).await.unwrap();
    store.requeue("me", job.claim(), &Requeue::default()).await.unwrap();

    let job = store.claim("me", other).await.unwrap().unwrap();
    assert_eq!((job.id, job.arithmetic.as_deref(), &*job.circuit), (free, Some("zero"), "circuit"));
    assert_eq!(store.claim("me", other).await.unwrap(), None);
}

#[tokio::test]
async fn an_old_report_of_damage_does_not_drop_a_key_that_was_uploaded_again() {
    let (store, _folder) = store().await;
    let info = KeyInfo {
        id: KeyId::of(b""),
        parameters: String::new(),
        tag: Vec::new(),
        accepted_tags: Vec::new(),
        compresses: false,
        rerandomizes: false,
    };
    let key = Holder::new("t", info.id);
    let upload = async || {
        let file = write(&store, &key, Role::Key).await;
        store.add_key("t", &info, file.clone()).await.unwrap();
        file
    };
    let damaged = upload().await;
    assert!(!store.drop_damaged_key(&key, &damaged).await.unwrap());
    assert!(store.key("t", info.id).await.unwrap().is_none());
    upload().await;
    assert!(store.drop_damaged_key(&key, &damaged).await.unwrap());
    assert!(store.key("t", info.id).await.unwrap().is_some());
}

#[tokio::test]
async fn a_blob_is_damaged_if_it_is_cut_short_but_not_if_the_whole_volume_is_gone() {
    let (store, folder) = store().await;
    let blob = write(&store, &Holder::new("t", "job"), Role::Part).await;
    let blobs = folder.path().join("blobs");
    std::fs::write(blobs.join(&blob.name), "").unwrap();
    assert!(matches!(store.read_blob(&blob).await, Err(StoreError::Damaged("part"))));
    std::fs::remove_dir_all(blobs).unwrap();
    assert!(matches!(store.read_blob(&blob).await, Err(StoreError::Mismatch(_))));
}
