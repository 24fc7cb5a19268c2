//! Workers on the CUDA back end, over `tests/emulator/`. `tests/scripts/cuda.sh` runs these.

use std::os::unix::fs::symlink;

use tfhe::prelude::*;
use tfhe::{FheUint8, FheUint16};

use crate::support::*;
use crate::tfhe_rs::{config, file, keys, list, part};

/// A service without workers, whose GPUs have these compute capabilities.
async fn service(gpus: &str) -> Service {
    let mut cluster = local_cluster();
    cluster.set("EMULATED_GPUS", gpus);
    cluster.set("EMULATED_FAULT", cluster.path("fault").display());
    // The emulator runs one launch at a time for all its GPUs, and slowly.
    cluster.set("VEILHASH_WORKER_TIMEOUT", "60s");
    // No job is cut into several tasks, however busy the machine is.
    cluster.set("VEILHASH_TASK_TIME", "1h");
    Service::on(cluster, 0).await
}

async fn worker(service: &Service, backend: &str) -> Process {
    let address = &service.coordinator.worker_address;
    let worker = service.cluster.worker_with(&["--coordinator", address, "--backend", backend]);
    until("the worker joins", async || worker.log().contains("joined")).await;
    worker
}

fn stage_fault(service: &Service, fault: &str) {
    std::fs::write(service.cluster.path("fault"), fault).unwrap();
}

fn refusal(service: &Service) -> Result<String, String> {
    run(service.cluster.command("veilhash-worker").arg("--backend=cuda"))
}

fn check(cluster: &Cluster) -> Result<String, String> {
    run(cluster.command("veilhash-worker").arg("check"))
}

#[tokio::test]
#[ignore = "needs the emulator"]
async fn a_gpu_gives_every_hash_the_bytes_that_a_cpu_gives() {
    let mut service = service("90").await;
    let (client, server) = keys(config());
    let key = service.client.upload_key(file(&server)).await.unwrap();
    let value = FheUint16::encrypt(0x0102u16, &client);
    let parts =
        [part(&value), part(&value.compress()), part(&list(FheUint8::encrypt(3u8, &client)))];
    let hashes = [
        service.keccak(&[7; 136]),
        Hash::new(
            Algorithm::Sha256,
            service.key.id(),
            [Part::encrypted(service.key.encrypt(b"abc"))],
        ),
        service.keccak(b"hello").slice(0..1).equals([0x1c]),
        Hash::keccak256(key, parts),
    ];
    let results = async |service: &Service| {
        let mut results = Vec::new();
        for job in service.client.submit_all(hashes.clone()).await.unwrap() {
            results.push(service.result(&job.id).await.unwrap());
        }
        results
    };

    let gpu = worker(&service, "cuda").await;
    let on_gpu = results(&service).await;
    let decrypted = |at: usize| service.key.decrypt(&on_gpu[at]).unwrap();
    assert_eq!(decrypted(0), keccak256(&[7; 136]));
    assert_eq!(
        decrypted(1),
        Plaintext::Bytes(<sha2::Sha256 as sha2::Digest>::digest(b"abc").to_vec())
    );
    assert_eq!(decrypted(2), Plaintext::Boolean(true));
    // One task a job, and jobs of one key in one bundle.
    let bundles = gpu.log().matches("computed").count();
    assert!((2..hashes.len()).contains(&bundles), "{bundles} bundles");

    drop(gpu);
    service.add_worker().await;
    assert!(results(&service).await == on_gpu);
}

#[tokio::test]
#[ignore = "needs the emulator"]
async fn auto_takes_every_gpu_that_will_do_and_cuda_insists_on_all() {
    let service = service("90,75,80").await;
    let worker = worker(&service, "auto").await;
    until("both GPUs join", async || service.client.status().await.unwrap().workers.len() == 2)
        .await;
    let mut backends: Vec<String> = service
        .client
        .status()
        .await
        .unwrap()
        .workers
        .into_iter()
        .map(|worker| worker.backend)
        .collect();
    backends.sort();
    assert_eq!(backends, ["cuda (GPU 0, emulated)", "cuda (GPU 2, emulated)"]);
    assert!(worker.log().contains("compute capability 7.5"));
    assert_refused(refusal(&service), "cannot use GPU 1: it has compute capability 7.5");
}

#[tokio::test]
#[ignore = "needs the emulator"]
async fn a_gpu_that_is_absent_or_miscalculates_is_not_used() {
    for (gpus, reason) in [("", "offers no GPU"), ("90", "gives other bytes than the CPU")] {
        let service = service(gpus).await;
        stage_fault(&service, "rotate_narrow");
        let log = worker(&service, "auto").await.log();
        assert!(log.contains(reason) && log.contains("chose the CPU"), "{log}");
        assert_refused(refusal(&service), reason);
    }
}

#[test]
#[ignore = "needs the emulator"]
fn the_check_notices_any_rotation_kernel_that_miscalculates() {
    let mut cluster = local_cluster();
    cluster.set("EMULATED_FAULT", cluster.path("fault").display());
    for kernel in ["rotate_narrow", "rotate_wide", "rotate_dense", "rotate_low_noise"] {
        std::fs::write(cluster.path("fault"), kernel).unwrap();
        assert_refused(check(&cluster), "gives other bytes than the CPU");
    }
}

#[test]
#[ignore = "needs the emulator"]
fn a_driver_for_cuda_12_gets_nvrtc_12_though_13_is_installed() {
    let mut cluster = local_cluster();
    cluster.set("EMULATED_CUDA", 12);
    assert!(check(&cluster).unwrap().contains("gives the CPU's bytes"));

    // Cargo puts folders of its own on the path.
    let emulator = std::env::split_paths(cluster.get("LD_LIBRARY_PATH").unwrap())
        .find(|folder| folder.join("libcuda.so").exists())
        .unwrap();
    for library in ["libcuda.so", "libnvrtc.so.13"] {
        symlink(emulator.join(library), cluster.path(library)).unwrap();
    }
    cluster.set("LD_LIBRARY_PATH", cluster.path("").display());
    assert_refused(check(&cluster), "is for CUDA 12, and cannot load what NVRTC 13 compiles");
}

#[tokio::test]
#[ignore = "needs the emulator"]
async fn another_worker_takes_the_task_of_a_gpu_that_is_full_or_broken() {
    for (fault, reason, is_lost) in
        [("memory", "out of memory", false), ("crash", "LAUNCH_FAILED", true)]
    {
        let mut service = service("90").await;
        let mut gpu = worker(&service, "cuda").await;
        service.add_worker().await;
        stage_fault(&service, fault);
        assert_eq!(service.decrypted(service.keccak(b"hello")).await, keccak256(b"hello"));
        assert!(gpu.log().contains(reason), "{}", gpu.log());
        if is_lost {
            assert!(!gpu.exit().await.success() && gpu.log().contains("is lost"));
        } else {
            stage_fault(&service, "");
            service.workers.clear();
            assert_eq!(service.decrypted(service.keccak(b"a")).await, keccak256(b"a"));
        }
    }
}
