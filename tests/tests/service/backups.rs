//! Backing a store up, restoring it, and refusing a database and blobs that do not belong together.

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use crate::support::*;

fn server(cluster: &Cluster, arguments: &[&str]) -> Result<String, String> {
    run(cluster.command("veilhash-server").args(arguments))
}

/// The same database as `rows`, with the blobs of `blobs`.
fn mixed(rows: &Cluster, blobs: &Cluster) -> Cluster {
    let mut mixed = local_cluster();
    mixed.environment.clone_from(&rows.environment);
    mixed.set("VEILHASH_DATA", mixed.path("data").display());
    std::fs::create_dir(mixed.path("data")).unwrap();
    let link = |from: &Cluster, name: &str| {
        std::os::unix::fs::symlink(from.path(name), mixed.path(name)).unwrap();
    };
    link(rows, "data/veilhash.sqlite");
    match blobs.get("VEILHASH_BLOBS") {
        Some(url) => mixed.set("VEILHASH_BLOBS", url),
        None => {
            std::fs::create_dir_all(blobs.path("data/blobs")).unwrap();
            link(blobs, "data/blobs");
        }
    }
    mixed
}

#[tokio::test]
async fn the_wrong_blobs_are_refused_and_nothing_is_lost() {
    let mut service = Service::start(0).await;
    let id = service.submit(&service.keccak(b"a").slice(0..1)).await;
    service.coordinator.process.kill();
    let empty = cluster().await;
    let other = Service::start(0).await;
    for (blobs, words) in [(&empty, "have no identity"), (&other.cluster, "another database")] {
        assert_refused(mixed(&service.cluster, blobs).refusal_to_start().await, words);
    }
    service.cluster.restart(&mut service.coordinator).await;
    service.add_worker().await;
    assert_eq!(service.decrypted_result(&id).await, Plaintext::Bytes(vec![0x3a]));
}

#[tokio::test]
async fn blobs_that_vanish_under_a_running_server_cost_no_key_and_no_job() {
    let mut service = Service::on(local_cluster(), 0).await;
    let id = service.submit(&service.keccak(b"a").slice(0..1)).await;
    let [blobs, away] = ["data/blobs", "away"].map(|name| service.cluster.path(name));
    std::fs::rename(&blobs, &away).unwrap();
    service.add_worker().await;
    service.until_job(&id, "it says why it waits", |job| job.detail.contains("try again")).await;
    let _ = std::fs::remove_dir_all(&blobs);
    std::fs::rename(away, blobs).unwrap();
    assert_eq!(service.decrypted_result(&id).await, Plaintext::Bytes(vec![0x3a]));
}

#[tokio::test]
async fn a_backup_of_a_busy_store_restores_whole() {
    let service = Service::start(1).await;
    let public = Hash::keccak256(service.key.id(), [Part::public("a")]);
    let finished = service.submit(&public).await;
    let result = service.result(&finished).await.unwrap();
    let running = service.long_job_under_way().await;
    let queued =
        service.submit(&Hash::keccak256(service.key.id(), [Part::result_of(&finished)])).await;

    let folder = service.cluster.path("backup");
    server(&service.cluster, &["backup", "backup"]).unwrap();
    assert_refused(server(&service.cluster, &["backup", "backup"]), "holds a store already");
    let Service { cluster: _lost, workers, coordinator, .. } = service;
    drop((workers, coordinator));

    let fresh = cluster().await;
    server(&fresh, &["restore", folder.to_str().unwrap()]).unwrap();
    let restored = Service::restored(fresh, 1).await;
    assert!(restored.result(&finished).await.unwrap() == result);
    restored.assert_undisturbed(&running).await;
    let Plaintext::Bytes(digest) = keccak256(b"a") else { panic!("a digest is bytes") };
    assert_eq!(restored.decrypted_result(&queued).await, keccak256(&digest));

    let mut in_place = local_cluster();
    in_place.set("VEILHASH_DATA", folder.display());
    let in_place = Service::restored(in_place, 0).await;
    assert!(in_place.result(&finished).await.unwrap() == result);
}

#[tokio::test]
async fn nothing_is_swept_while_a_backup_runs() {
    let service = Service::on(local_cluster(), 1).await;
    let id = service.submit(&Hash::keccak256(service.key.id(), [Part::public("a")])).await;
    let result = service.result(&id).await.unwrap();

    // The backup copies keys first, in their order. Pipes in place of two of them tell when it has
    // read the rows, and then hold it up.
    let mut pipes = Vec::new();
    for _ in 0..2 {
        let key = upload_new_key(&service.client).await.id().to_string();
        let name =
            service.objects("key").await.into_iter().find(|name| name.as_ref().ends_with(&key));
        let file = service.cluster.path("data/blobs").join(name.unwrap().as_ref());
        std::fs::remove_file(&file).unwrap();
        run(std::process::Command::new("mkfifo").arg(&file)).unwrap();
        pipes.push(file);
    }
    let let_it_read = async |pipe| {
        let mut writer = None;
        until("the backup opens a key", async || {
            writer = tokio::net::unix::pipe::OpenOptions::new().open_sender(pipe).ok();
            writer.is_some()
        })
        .await;
        writer
    };
    let mut command = service.cluster.command("veilhash-server");
    let mut backup =
        Process::start(command.args(["backup", "backup"]), service.cluster.path("backup.log"));
    let _first = let_it_read(&pipes[0]).await;
    service.client.delete_job(&id).await.unwrap();
    // Give the sweeper time for several runs.
    tokio::time::sleep(std::time::Duration::from_millis(1500)).await;
    let _second = let_it_read(&pipes[1]).await;
    assert!(!backup.exit().await.success());
    assert!(backup.log().contains("lacks these blobs") && !backup.log().contains("result/"));
    until("the result is swept after it", async || service.objects("result").await.is_empty())
        .await;

    let mut copy = local_cluster();
    copy.set("VEILHASH_DATA", service.cluster.path("backup").display());
    let coordinator = copy.coordinator().await;
    let client = Client::connect(&coordinator.address).await.unwrap();
    assert!(client.result(&id).await.unwrap() == result);
}

#[tokio::test]
async fn a_stopped_servers_database_is_one_private_file() {
    let mut service = Service::on(local_cluster(), 0).await;
    service.submit(&service.keccak(b"a")).await;
    service.coordinator.process.signal(Signal::TERM);
    assert!(service.coordinator.process.exit().await.success());
    let file = service.cluster.path("data/veilhash.sqlite");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let copy = local_cluster();
    std::fs::create_dir(copy.path("data")).unwrap();
    std::fs::copy(file, copy.path("data/veilhash.sqlite")).unwrap();
    assert_eq!(copy.count("jobs").await, 1);
}

#[test]
fn the_database_is_in_the_data_folder_however_that_is_written() {
    let cluster = local_cluster();
    std::fs::create_dir_all(cluster.path("one/two")).unwrap();
    for (typed, meant) in
        [("../../data", "data"), ("../../50%41 ?#", "50%41 ?#"), ("a:b", "one/two/a:b")]
    {
        let mut init = cluster.command("veilhash-server");
        run(init.current_dir(cluster.path("one/two")).args(["init", "secrets", "--data", typed]))
            .unwrap();
        assert!(cluster.path(meant).join("veilhash.sqlite").metadata().unwrap().len() > 0);
    }
}

#[tokio::test]
async fn only_init_and_the_server_make_a_store() {
    let cluster = cluster().await;
    for arguments in
        [&["token", "create", "--tenant=a"][..], &["token", "list"], &["backup", "copy"]]
    {
        assert_refused(server(&cluster, arguments), "there is no store in");
    }
    assert!(!cluster.path("data").exists() && !cluster.path("copy").exists());
}
