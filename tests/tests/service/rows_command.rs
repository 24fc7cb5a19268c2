//! The `veilhash` command with rows, trees and batch keys, against a real service.

use std::fs;

use tfhe::prelude::{CiphertextList, FheDecrypt, FheEncrypt};
use tfhe::safe_serialization::safe_deserialize;
use tfhe::{CompressedCiphertextList, CompressedCiphertextListBuilder, FheUint16};
use veilhash::alloy_primitives::keccak256;

use crate::support::*;
use crate::tfhe_rs::{config, file, keys};

const TABLE: &str = "--rows table.csv --abi uint16=amount public:string=name";

/// Runs the command in a cluster's folder. `line` has the arguments, separated by spaces.
fn veilhash(cluster: &Cluster, line: &str) -> Result<String, String> {
    run(cluster.command("veilhash").args(line.split(' ')))
}

fn json(cluster: &Cluster, line: &str) -> serde_json::Value {
    serde_json::from_str(&veilhash(cluster, &format!("{line} --json")).unwrap()).unwrap()
}

/// Waits for a job, and decrypts its result.
fn decrypted(cluster: &Cluster, job: &str) -> Result<String, String> {
    veilhash(cluster, &format!("fetch {job} -o result.ct"))?;
    veilhash(cluster, "decrypt result.ct")
}

/// A service that the command talks to, with the file of [`TABLE`].
async fn service(workers: usize) -> Service {
    let mut service = Service::start(workers).await;
    service.cluster.set("VEILHASH_SERVER", &service.coordinator.address);
    fs::write(service.cluster.path("table.csv"), "name;amount\nAl;1\n;2\nBo;3\n").unwrap();
    service
}

#[tokio::test]
async fn rows_by_hand_and_a_later_comparison() {
    let service = service(1).await;
    let cluster = &service.cluster;
    fs::write(cluster.path("lines.txt"), "hello\n0xbeef\n").unwrap();
    for line in ["keygen", "key upload", "encrypt --lines lines.txt -o rows.ct"] {
        veilhash(cluster, line).unwrap();
    }
    let job = veilhash(cluster, "submit rows.ct --request-id X").unwrap();
    assert_eq!(veilhash(cluster, "submit rows.ct --request-id X").unwrap(), job);
    let (hello, beef) = (keccak256("hello"), keccak256([0xbe, 0xef]));
    assert_eq!(decrypted(cluster, &job).unwrap(), format!("{hello}\n{beef}"));
    let facts = json(cluster, &format!("job {job}"));
    assert_eq!((&facts["rows"], &facts["engine"]), (&2.into(), &"gates".into()));

    for (other, outcome) in [(beef.to_string(), "true"), (format!("{job}#0"), "false")] {
        let comparison = veilhash(cluster, &format!("compare {job}#1 {other}")).unwrap();
        assert_eq!(decrypted(cluster, &comparison).unwrap(), outcome);
    }
}

#[tokio::test]
async fn a_request_id_covers_every_row_and_a_waiting_job_has_a_place() {
    let service = service(0).await;
    let cluster = &service.cluster;
    veilhash(cluster, "keygen").unwrap();
    veilhash(cluster, "key upload").unwrap();
    let submit = |id: &str| veilhash(cluster, &format!("submit --request-id {id} {TABLE}"));
    let job = submit("X").unwrap();
    assert_eq!(submit("X").unwrap(), job);
    fs::write(cluster.path("table.csv"), "name;amount\nAl;1\n;2\nBo;4\n").unwrap();
    assert_refused(submit("X"), &job);

    let second = submit("Y").unwrap();
    assert_eq!(json(cluster, &format!("job {second}"))["jobs_ahead"], 1);
}

#[tokio::test]
async fn a_batch_key_is_sent_unasked_and_plan_agrees_with_the_server() {
    let service = service(1).await;
    let cluster = &service.cluster;
    let key = veilhash(cluster, "keygen").unwrap();
    assert_eq!(json(cluster, &format!("plan {TABLE}"))["engine"], "gates");
    assert_eq!(veilhash(cluster, "keygen --batch").unwrap(), key);
    assert_eq!(veilhash(cluster, "key upload").unwrap(), key);
    veilhash(cluster, "keygen --batch --home other").unwrap();
    let foreign = veilhash(cluster, "key upload --batch-key other/key/batch.key");
    assert_refused(foreign, &format!("not for key {key}"));

    for (command, option) in [("hash", ""), ("merkle", " --merkle")] {
        let job = veilhash(cluster, &format!("submit{option} {TABLE}")).unwrap();
        let simulated = veilhash(cluster, &format!("{command} --simulate {TABLE}"));
        assert_eq!(decrypted(cluster, &job), simulated);
        let facts = json(cluster, &format!("job {job}"));
        let plan = json(cluster, &format!("plan{option} {TABLE}"));
        assert_eq!((&facts["engine"], &plan["engine"]), (&"batch".into(), &"batch".into()));
        let [actual, planned] = [facts, plan].map(|facts| facts["log2_failure"].as_f64().unwrap());
        assert!((0.0..0.11).contains(&(planned - actual)), "{planned} for {actual}");
    }
}

#[tokio::test]
async fn cells_name_the_values_of_a_tfhe_rs_key() {
    let service = service(1).await;
    let cluster = &service.cluster;
    let (client, server) = keys(config());
    let key = service.client.upload_key(file(&server)).await.unwrap();
    let [one, two, three] = [1u16, 2, 3].map(|number| FheUint16::encrypt(number, &client));
    let list = CompressedCiphertextListBuilder::new().push(three).push(two).build().unwrap();
    fs::write(cluster.path("one.ct"), file(&one)).unwrap();
    fs::write(cluster.path("list.ct"), file(&list)).unwrap();
    fs::write(cluster.path("two.csv"), "cell,value\n@one.ct,1\n@list.ct#1,2\n").unwrap();
    fs::write(cluster.path("one.csv"), "cell,value\n@list.ct#0,3\n").unwrap();

    let simulated = |command: &str, table: &str| {
        veilhash(
            cluster,
            &format!("{command} --simulate --slice 0..2 --rows {table} --abi uint16=value"),
        )
    };
    let options = format!("--key {key} --slice 0..2");
    let result = || fs::File::open(cluster.path("result.ct")).unwrap();
    let fetched = |parts: &str| {
        let job =
            veilhash(cluster, &format!("submit {options} --rows two.csv --abi {parts}")).unwrap();
        veilhash(cluster, &format!("fetch {job} -o result.ct")).unwrap();
        result()
    };
    let line = |value: FheUint16| format!("{:#06x}", FheDecrypt::<u16>::decrypt(&value, &client));

    let values = fetched("uint16=cell");
    let lines = [(); 2].map(|()| line(safe_deserialize(&values, 1 << 30).unwrap()));
    assert_eq!(Ok(lines.join("\n")), simulated("hash", "two.csv"));
    let list = fetched("public:uint16=value --format list");
    let list: CompressedCiphertextList = safe_deserialize(list, 1 << 30).unwrap();
    assert_eq!([0, 1].map(|row| line(list.get(row).unwrap().unwrap())), lines);

    let merkle = format!("merkle {options} --rows one.csv --abi uint16=cell -o result.ct");
    veilhash(cluster, &merkle).unwrap();
    let root = safe_deserialize(result(), 1 << 30).unwrap();
    assert_eq!(Ok(line(root)), simulated("merkle", "one.csv"));
}

#[test]
fn the_batch_engine_alone_makes_its_keys_and_a_stale_one_is_never_used() {
    let cluster = &local_cluster();
    fs::write(cluster.path("table.csv"), "name,amount\nAl,1\nBo,2\n").unwrap();
    let simulated = veilhash(cluster, &format!("merkle --simulate {TABLE}")).unwrap();
    assert_eq!(veilhash(cluster, &format!("merkle --engine batch {TABLE}")).unwrap(), simulated);

    let path = cluster.path("home/key/batch.key");
    let first = fs::read(&path).unwrap();
    veilhash(cluster, "keygen --batch").unwrap();
    assert!(fs::read(&path).unwrap() == first, "a whole batch key is kept");

    fs::remove_dir_all(cluster.path("home/key")).unwrap();
    veilhash(cluster, "keygen").unwrap();
    fs::write(&path, &first).unwrap();
    assert_refused(veilhash(cluster, "hash a"), "`veilhash keygen --batch` replaces it");
    veilhash(cluster, "keygen --batch").unwrap();
    let second = fs::read(&path).unwrap();
    assert!(second != first);

    fs::write(&path, &second[..second.len() - 1]).unwrap();
    assert_refused(veilhash(cluster, "hash a"), "cut short");
}

#[tokio::test]
async fn a_token_comes_from_a_file_and_an_unknown_authority_is_named() {
    let mut cluster = local_cluster();
    for (folder, data) in [("secrets", "data"), ("other", "other-data")] {
        run(cluster.command("veilhash-server").args(["init", folder, "--data", data])).unwrap();
    }
    cluster.set("VEILHASH_TLS", "secrets/server");
    let coordinator = cluster.coordinator().await;
    let status = |folder: &str| {
        let options = format!("--ca {folder}/client/ca.pem --token-file secrets/client/token");
        veilhash(&cluster, &format!("status --server {} {options}", coordinator.address))
    };
    assert!(status("secrets").unwrap().contains("No worker"));
    assert_refused(status("other"), "unknown certificate authority; give that cluster's ca.pem");
}
