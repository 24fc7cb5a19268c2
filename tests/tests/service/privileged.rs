//! Faults that only root can stage: a full volume, and another user. `.ci/run` runs them.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use crate::support::*;

const NOBODY: u32 = 65534;

/// A small file system in memory, until it is dropped.
struct Volume(PathBuf);

impl Volume {
    fn mount(at: PathBuf) -> Self {
        std::fs::create_dir_all(&at).unwrap();
        run(Command::new("mount").args(["-t", "tmpfs", "-o", "size=64m", "tmpfs"]).arg(&at))
            .unwrap();
        Self(at)
    }

    /// Takes all the room that is left, and gives the file that does.
    fn fill(&self) -> PathBuf {
        let filler = self.0.join("filler");
        let error = std::fs::write(&filler, vec![1; 64 << 20]).unwrap_err();
        assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
        filler
    }
}

impl Drop for Volume {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_full_disk() {
    let cluster = local_cluster();
    let volume = Volume::mount(cluster.path("data/blobs"));
    let mut service = Service::on(cluster, 1).await;
    let public = Hash::keccak256(service.key.id(), [Part::public("a")]);
    let source = service.submit(&public).await;
    let digest = service.decrypted_result(&source).await;
    service.workers.clear();

    // The chained job must copy its source's result before it can start. The job after it needs no
    // room yet.
    let chained =
        service.submit(&Hash::keccak256(service.key.id(), [Part::result_of(&source)])).await;
    let other = service.submit(&public).await;
    let filler = volume.fill();
    assert_refused(service.client.submit(service.keccak(b"a")).await, "storage is full");
    service.add_worker().await;
    for (id, detail) in [
        (&chained, "waiting to try again: the server's storage is full"),
        (&other, "it is computed, but cannot be stored yet: the server's storage is full"),
    ] {
        service.until_job(id, detail, |job| job.detail == detail).await;
    }

    std::fs::remove_file(filler).unwrap();
    assert_eq!(service.decrypted_result(&other).await, digest);
    let Plaintext::Bytes(digest) = digest else { panic!("a digest is bytes") };
    assert_eq!(service.decrypted_result(&chained).await, keccak256(&digest));
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_backup_is_restored_from_a_read_only_volume_but_not_if_it_was_cut_short() {
    let service = Service::on(local_cluster(), 0).await;
    let id = service.submit(&service.keccak(b"a")).await;
    let volume = Volume::mount(service.cluster.path("volume"));
    let back_up = |name: &str| {
        run(service.cluster.command("veilhash-server").arg("backup").arg(volume.0.join(name)))
    };
    back_up("whole").unwrap();
    // This leaves room for an empty database, and none for the key.
    let filler = std::fs::File::options().write(true).open(volume.fill()).unwrap();
    filler.set_len(filler.metadata().unwrap().len() - 200_000).unwrap();
    assert_refused(back_up("cut"), "No space left");
    filler.set_len(0).unwrap();
    drop(filler);
    let mut cut = local_cluster();
    cut.set("VEILHASH_DATA", volume.0.join("cut").display());
    assert_refused(cut.refusal_to_start().await, "was cut short");

    run(Command::new("mount").args(["-o", "remount,ro"]).arg(&volume.0)).unwrap();
    let fresh = local_cluster();
    run(fresh.command("veilhash-server").arg("restore").arg(volume.0.join("whole"))).unwrap();
    Service::restored(fresh, 0).await.client.job(&id).await.unwrap();
}

#[tokio::test]
#[ignore = "needs root"]
async fn without_tls_another_user_gets_in_only_if_that_is_allowed() {
    let mut cluster = local_cluster();
    // The other user cannot reach the build's folder.
    let program = cluster.path("toy");
    std::fs::copy(env!("CARGO_BIN_EXE_veilhash-toy"), &program).unwrap();
    std::fs::set_permissions(cluster.path(""), std::fs::Permissions::from_mode(0o755)).unwrap();
    let as_nobody = |name: &str, arguments: &[&str]| {
        let mut command = Command::new(&program);
        command.arg0(name).args(arguments).env_clear().current_dir("/").uid(NOBODY).gid(NOBODY);
        command
    };

    let coordinator = cluster.coordinator().await;
    Client::connect(&coordinator.address).await.unwrap();
    let jobs = run(&mut as_nobody("veilhash", &["jobs", "--server", &coordinator.address]));
    assert_refused(jobs, "--allow-other-users");
    let mut join = as_nobody("veilhash-worker", &["--coordinator", &coordinator.worker_address]);
    let mut worker = Process::start(&mut join, cluster.path("intruder.log"));
    until("the worker gives up", async || worker.status().is_some()).await;
    assert!(worker.log().contains("--allow-other-users") && !worker.log().contains("joined"));

    cluster.set("VEILHASH_ALLOW_OTHER_USERS", "true");
    let open = cluster.coordinator().await;
    run(&mut as_nobody("veilhash", &["jobs", "--server", &open.address])).unwrap();
}
