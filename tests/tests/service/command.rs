//! The `veilhash` command against a real service.

use crate::support::*;

const HELLO: &str = "0x1c8aff950685c2ed4bc3174f3472287b56d9517b9c948127319a09a7a36deac8";

#[test]
fn hash_alone_makes_a_key_and_a_service() {
    let cluster = local_cluster();
    assert_eq!(run(cluster.command("veilhash").args(["hash", "hello"])).unwrap(), HELLO);
    assert!(cluster.path("home/key/secret.key").exists() && !cluster.path("data").exists());
}

#[tokio::test]
async fn every_step_by_hand() {
    let mut service = Service::start(1).await;
    service.cluster.set("VEILHASH_SERVER", format!("http://{}", service.coordinator.address));
    let veilhash = |line: &str| run(service.cluster.command("veilhash").args(line.split(' ')));
    let json =
        |line: &str| serde_json::from_str::<serde_json::Value>(&veilhash(line).unwrap()).unwrap();

    let key = veilhash("keygen").unwrap();
    veilhash("encrypt hello -o hello.ct").unwrap();
    assert_refused(veilhash("submit hello.ct"), "upload it");
    assert_eq!(veilhash("key upload").unwrap(), key);
    assert!(veilhash("key list").unwrap().contains(&key));

    let job = veilhash("submit hello.ct").unwrap();
    let line = format!(
        "submit --key {key} --slice 0..4 --abi job:{job} bytes5:@hello.ct public:uint8:3 bool:true"
    );
    let chained = veilhash(&line).unwrap();
    veilhash(&format!("fetch {job} -o digest.ct")).unwrap();
    assert_eq!(veilhash("decrypt digest.ct").unwrap(), HELLO);
    veilhash(&format!("fetch {chained} -o digest.ct")).unwrap();
    let in_the_clear = format!(
        "hash --simulate --slice 0..4 --abi bytes32:{HELLO} bytes5:0x68656c6c6f uint8:3 bool:true"
    );
    assert_eq!(veilhash("decrypt digest.ct"), veilhash(&in_the_clear));
    assert_eq!(veilhash(&format!("hash hello --equals {HELLO}")).unwrap(), "true");

    assert_refused(veilhash("submit digest.ct"), "this is an encrypted digest");
    assert_refused(veilhash("submit --packed uint256:@hello.ct"), "40 bits wide");
    assert_refused(veilhash("submit hello.ct --format list"), "only tfhe-rs keys");
    assert_eq!(json(&format!("cancel {job} --json"))["state"], "succeeded");
    assert_eq!(json("jobs --json")[2]["id"], job);
    assert!(json("status --json")["workers"][0]["backend"].as_str().unwrap().starts_with("cpu"));
    veilhash(&format!("delete {job}")).unwrap();
    assert_refused(veilhash(&format!("fetch {job} -o digest.ct")), "there is no job");
    veilhash(&format!("key delete {key}")).unwrap();
    assert!(!veilhash("key list").unwrap().contains(&key));
}

#[tokio::test]
async fn a_wrong_address_is_named_at_once() {
    let service = Service::start(0).await;
    let status = |server: &str| {
        run(service.cluster.command("veilhash").args(["status", "--server", server]))
    };
    assert_refused(status(&format!("127.0.0.1:{}", veilhash_tests::free_port())), "cannot reach");
    assert_refused(
        status(&service.coordinator.worker_address),
        "not a Veilhash server's port for clients",
    );
    assert_refused(status("ftp://localhost"), "not a server's URL");
    assert_refused(
        run(service
            .cluster
            .command("veilhash-worker")
            .arg("--backend=cuda")
            .env("CUDA_VISIBLE_DEVICES", "")),
        "the NVIDIA driver",
    );
}

#[tokio::test]
async fn a_request_id_gives_the_same_job_for_the_same_values_only() {
    let mut service = Service::start(0).await;
    service.cluster.set("VEILHASH_SERVER", &service.coordinator.address);
    let veilhash = |line: &str| run(service.cluster.command("veilhash").args(line.split(' ')));
    veilhash("keygen").unwrap();
    veilhash("key upload").unwrap();

    let job = veilhash("submit --request-id X uint256:1").unwrap();
    assert_eq!(veilhash("submit --request-id X uint256:1").unwrap(), job);
    for other in ["uint256:2", "int256:1", "public:uint256:1", "uint256:1 --slice 0..1"] {
        assert_refused(veilhash(&format!("submit --request-id X {other}")), &job);
    }
    assert_ne!(veilhash("submit --request-id Y uint256:1").unwrap(), job);
}

/// The file is sparse: a terabyte that takes no room on disk.
#[tokio::test]
async fn a_huge_key_is_refused_unread() {
    let service = Service::start(0).await;
    let path = service.cluster.path("huge.key");
    std::fs::write(&path, SecretKey::generate(&toy::NATIVE).1).unwrap();
    std::fs::File::options().write(true).open(&path).unwrap().set_len(1 << 40).unwrap();
    assert_refused(service.client.upload_key_file(path, None).await, "limit of 2.0 GiB");
}
