//! The rules that the dispatcher relies on, on a real SQLite store.

use std::assert_matches;
use std::time::Duration;

use bytes::Bytes;
use tempfile::TempDir;
use veilhash_circuit::{Algorithm, Request};
use veilhash_keys::{EngineKind, KeyId, KeyInfo, ResultFormat};
use veilhash_scheduler::JobId;

use super::*;
use crate::rows::{Groups, RowsMode};

const VACANCY: Vacancy = Vacancy { tenant: "t", below_class: 9, arithmetic: "one", workers: 1 };

async fn store() -> (Store, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    (Store::open(&crate::Config::embedded(folder.path()).store).await.unwrap(), folder)
}

async fn add_job(store: &Store, arithmetic: &str) -> JobId {
    add(store, NewJob { arithmetic: arithmetic.to_owned(), ..new_job() }).await
}

async fn add(store: &Store, job: NewJob) -> JobId {
    let id = job.id;
    assert!(store.add_jobs("t", &[job]).await.unwrap());
    id
}

fn new_job() -> NewJob {
    let request = Request::secret_bytes(Algorithm::Keccak256, 1);
    NewJob {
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
            rows: 0,
        },
        engine: EngineKind::Gates,
        gates: 1,
        checked: false,
        arithmetic: String::new(),
        reserved: 100,
        spec: StoredSpec { request, format: ResultFormat::Uint, sources: Vec::new(), groups: None },
        parts: Vec::new(),
        pages: 0,
    }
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
        compact: None,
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
    assert_matches!(store.read_blob(&blob).await, Err(StoreError::Damaged("part")));
    std::fs::remove_dir_all(blobs).unwrap();
    assert_matches!(store.read_blob(&blob).await, Err(StoreError::Mismatch(_)));
}

/// A job of two groups, and then one that waits for both.
async fn add_rows(store: &Store) -> Holder {
    let mut groups = Groups::new(RowsMode::Each);
    groups.push(1);
    groups.push(1);
    groups.start_level();
    groups.push(1);
    let mut job = NewJob { pages: 1, ..new_job() };
    job.spec.groups = Some(groups);
    write(store, &Holder::new("t", job.id), Role::Page).await;
    Holder::new("t", add(store, job).await)
}

#[tokio::test]
async fn groups_start_by_level_in_one_arithmetic_and_each_counts_once() {
    let (store, _folder) = store().await;
    let job = add_rows(&store).await;
    let claim = async |vacancy| store.claim("me", vacancy).await.unwrap();
    let finish = async |group: &JobRecord| {
        let finished =
            FinishedGroup { files: Vec::new(), replaces_files: false, gates: 7, next_open: 3 };
        store.finish_group(&job, ("me", group.claim()), &finished).await.unwrap()
    };
    let stale = claim(VACANCY).await.unwrap();
    assert_eq!(claim(Vacancy { arithmetic: "two", ..VACANCY }).await, None);
    store.requeue("me", stale.claim(), &Requeue::default()).await.unwrap();
    let [first, second] = [claim(VACANCY).await.unwrap(), claim(VACANCY).await.unwrap()];
    assert_eq!((first.id, claim(VACANCY).await), (stale.id, None));
    assert_eq!(store.count_jobs(Some("t")).await.unwrap(), (0, 1));
    assert_eq!(store.jobs("t", None, 9).await.unwrap().len(), 1);
    assert_eq!(store.job("t", first.id).await.unwrap(), None);

    assert_eq!(
        [finish(&stale).await, finish(&second).await, finish(&second).await],
        [None, Some(false), None]
    );
    assert_eq!(claim(VACANCY).await, None);
    assert_eq!(finish(&first).await, Some(false));
    assert_eq!(finish(&claim(VACANCY).await.unwrap()).await, Some(true));
    let ended = store.job("t", first.whole_job()).await.unwrap().unwrap();
    assert_eq!((ended.state, ended.done), (JobState::Succeeded, 21));
    assert_eq!(store.stored_bytes("t").await.unwrap(), 0, "its page and its reservation are gone");
}

#[tokio::test]
async fn a_group_fails_its_job_only_under_its_claim_and_leaves_nothing_behind() {
    let (store, _folder) = store().await;
    let job = add_rows(&store).await;
    let first = store.claim("me", VACANCY).await.unwrap().unwrap();
    let second = store.claim("me", VACANCY).await.unwrap().unwrap();
    let state = write(&store, &second.holder(), Role::Checkpoint).await;
    store.keep_checkpoint("me", &second, "circuit", "one", state).await.unwrap();
    assert!(!store.end_job(&first.holder(), None, &Ending::Cancelled).await.unwrap());
    assert!(!store.delete_job(&first.holder()).await.unwrap());

    let failure = Ending::Failed(JobFailure::new("REASON", "why"));
    for (owner, ends) in [("another", false), ("me", true)] {
        assert_eq!(
            store.end_job(&job, Some((owner, first.claim())), &failure).await.unwrap(),
            ends
        );
    }
    assert_eq!(store.database.renew("me", &lease(60)).await.unwrap().claims, []);
    assert_eq!(store.stored_bytes("t").await.unwrap(), 0);
}

#[tokio::test]
async fn a_job_that_was_running_in_a_store_of_version_2_goes_on_after_the_migration() {
    let folder = tempfile::tempdir().unwrap();
    let config = crate::Config::embedded(folder.path()).store;
    let old = Database::connect(&config, Purpose::Create).await.unwrap();
    let mut rows = old.begin(old.dialect.begin_exclusive).await.unwrap();
    old.migrate(&mut rows, 2).await.unwrap();
    let insert = sqlx::query(
        r#"INSERT INTO jobs VALUES ($1, 't', NULL, '', $2,
            '{"algorithm":"Keccak256","bootstraps":9,"log2_failure":-130.0,"rerandomized":false,
              "result":{"is_boolean":false,"length":32,"format":null}}',
            0, 1, 'one', 'running', 'dead', 4, 0, '', '', 1, NULL, 1, 0, 1, 'circuit', 100)"#,
    );
    let id = JobId::now_v7();
    insert.bind(id.to_string()).bind(KeyId::of(b"").to_string()).execute(&mut *rows).await.unwrap();
    rows.commit().await.unwrap();
    old.close().await;

    let store = Store::open(&config).await.unwrap();
    store.database.renew("me", &lease(60)).await.unwrap();
    let job = store.claim("me", VACANCY).await.unwrap().unwrap();
    assert_eq!(
        (job.id, job.engine, job.group, job.gates, job.done),
        (id, EngineKind::Gates, None, 9, 4)
    );
    assert_eq!((store.database.version().await.unwrap(), &*job.circuit), (3, "circuit"));
}
