//! The `veilhash` command with a `tfhe-rs` key of its own making.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use veilhash_tests::serialized;

use crate::support::*;

/// A service that has the key of the cluster's home folder.
struct Holder {
    service: Service,
    key: String,
}

impl Holder {
    async fn start(workers: usize) -> Self {
        let mut service = Service::start(workers).await;
        service.cluster.set("VEILHASH_SERVER", &service.coordinator.address);
        let mut holder = Self { service, key: String::new() };
        holder.key = holder.run("keygen --parameters toy-tfhe-rs").unwrap();
        assert_eq!(holder.run("key upload").unwrap(), holder.key);
        holder
    }

    fn run(&self, line: &str) -> Result<String, String> {
        run(self.service.cluster.command("veilhash").args(line.split(' ')))
    }

    /// Submits a job, and fetches its result into `result.bin`.
    fn fetch(&self, job: &str) {
        let job = self.run(&format!("submit {job}")).unwrap();
        self.run(&format!("fetch {job} -o result.bin")).unwrap();
    }

    /// Asserts that a job's result decrypts to what `hash --simulate` prints for `clear`.
    #[track_caller]
    fn assert_gives(&self, job: &str, clear: &str) {
        self.fetch(job);
        let expected = self.run(&format!("hash --simulate {clear}")).unwrap();
        assert_eq!(self.run("decrypt result.bin").unwrap(), expected, "{job}");
    }

    async fn has_batch_key(&self, key: &str) -> bool {
        let key = self.service.client.key(key.parse().unwrap()).await.unwrap();
        key.unwrap().batch_key_id.is_some()
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.service.cluster.path(name), text).unwrap();
    }
}

const ENCRYPT: &str = "--home nowhere encrypt --public-key home/key/public.key";

#[tokio::test]
async fn submit_takes_what_encrypt_writes_in_the_same_layout() {
    let holder = Holder::start(1).await;
    holder.run(&format!("{ENCRYPT} int8:-2 string:hi uint16[]:[7,9] bool:true -o a.bin")).unwrap();
    assert!(!holder.service.cluster.path("nowhere").exists());
    assert_eq!(holder.run("decrypt a.bin").unwrap(), "0xfe\n0x6869\n0x0007\n0x0009\ntrue");
    assert_refused(holder.run("submit a.bin"), "holds 5 values");
    holder.assert_gives(
        "--packed int16:@a.bin#0 string:@a.bin#1 uint16[]:[@a.bin#2,@a.bin#3] bool:@a.bin#4 uint8:3",
        "--packed int16:-2 string:hi uint16[]:[7,9] bool:true uint8:3",
    );

    holder.write("rows.csv", "n\n1\n2\n");
    for message in ["hello", "--abi int8:-2 public:bool:true", "--rows rows.csv --abi uint8=n"] {
        holder.run(&format!("{ENCRYPT} {message} -o a.bin")).unwrap();
        holder.assert_gives("a.bin", message);
    }

    assert_refused(holder.run(&format!("{ENCRYPT} --rows rows.csv uint8:1 -o a.bin")), "--abi");
    assert_refused(holder.run(&format!("{ENCRYPT} public:uint8:1 -o a.bin")), "give a public one");
    assert_refused(holder.run(&format!("{ENCRYPT} uint8:1 oops -o a.bin")), "part 2");
    assert_refused(holder.run(&format!("{ENCRYPT} {} -o a.bin", "a".repeat(257))), "256 bytes");
    assert_refused(holder.run("encrypt --public-key home/key/client.key a -o a.bin"), "ClientKey");
}

#[tokio::test]
async fn a_mistyped_part_is_not_encrypted_as_text() {
    let holder = Holder::start(0).await;
    for kind in ["euint64", "uint61", "eaddress"] {
        let refused = holder.run(&format!("{ENCRYPT} {kind}:5 -o a.bin"));
        assert_refused(refused.clone(), kind);
        assert_refused(refused, "use --text");
    }
    holder.run(&format!("{ENCRYPT} --text a:b -o a.bin")).unwrap();
    assert_eq!(holder.run("decrypt a.bin").unwrap(), "0x613a62");
}

#[tokio::test]
async fn a_request_id_gives_the_same_job_for_values_that_are_encrypted_afresh() {
    let holder = Holder::start(0).await;
    for name in ["a.bin", "b.bin"] {
        holder.run(&format!("encrypt uint8:1 -o {name}")).unwrap();
    }
    // The first row has no secret of its own.
    holder.write("5.csv", "n\n@a.bin\n5\n");
    holder.write("6.csv", "n\n@a.bin\n6\n");
    for (id, job, others) in [
        ("one", "uint8:5 uint8:@a.bin", ["uint8:6 uint8:@a.bin", "uint8:5 uint8:@b.bin"]),
        ("rows", "uint8=n --rows 5.csv", ["uint8=n --rows 6.csv", "int8=n --rows 5.csv"]),
    ] {
        let submit = |job| holder.run(&format!("submit --request-id {id} --packed {job}"));
        assert_eq!(submit(job).unwrap(), submit(job).unwrap());
        for other in others {
            assert_refused(submit(other), "another spec");
        }
    }
}

#[tokio::test]
async fn a_proven_list_holds_for_the_metadata_that_encrypt_was_given() {
    let holder = Holder::start(1).await;
    holder.run("key crs --bits 8 -o crs.bin").unwrap();
    let proof = "--crs crs.bin --metadata string:alice uint256:1";
    holder.run(&format!("{ENCRYPT} bool:true uint16:515 {proof} -o a.bin")).unwrap();
    assert_eq!(holder.run("decrypt a.bin").unwrap(), "true\n0x0203");
    holder.assert_gives(&format!("uint16:@a.bin#1 {proof}"), "--packed uint16:515");
    assert_refused(holder.run(&format!("submit uint16:@a.bin#1 {proof}0")), "proof");
}

#[tokio::test]
async fn decrypt_reads_every_form_of_result() {
    let holder = Holder::start(1).await;
    holder.assert_gives("--packed uint8:1 --format list", "--packed uint8:1");

    // A form does not depend on the message, and a public one takes no time to hash.
    holder.write("rows.csv", "n\n1\n2\n");
    let one = "--packed public:uint8:1";
    let rows = "--rows rows.csv --packed public:uint8=n";
    for (message, format) in [(one, "uint"), (one, "halves"), (rows, "uint"), (rows, "list")] {
        holder.assert_gives(&format!("{message} --format {format}"), message);
    }
    let comparison = format!("{one} --slice 0..1 --equals 0x5f");
    holder.assert_gives(&comparison, &comparison);

    holder.fetch(&format!("{rows} --format halves"));
    assert_refused(holder.run("decrypt result.bin"), "give --format halves");
    let expected = holder.run(&format!("hash --simulate {rows}"));
    assert_eq!(holder.run("decrypt result.bin --format halves"), expected);

    let short_rows = format!("{rows} --slice 0..16");
    holder.fetch(&short_rows);
    let expected = holder.run(&format!("hash --simulate {short_rows}"));
    let line = "--home nowhere decrypt result.bin --format uint --client-key home/key/client.key";
    assert_eq!(holder.run(line), expected);

    holder.run("--home other keygen --parameters toy-tfhe-rs").unwrap();
    assert_refused(holder.run("--home other decrypt result.bin"), "under another key");
    holder.run("--home native keygen").unwrap();
    assert_refused(holder.run("--home native decrypt result.bin"), "give --client-key");
}

#[tokio::test]
async fn hash_and_merkle_work_under_the_key() {
    let holder = Holder::start(1).await;
    holder.write("rows.csv", "n,text\n1,a\n2,\n");
    holder.write("leaves.csv", "n\n1\n");
    for line in [
        // With no server, so the command runs its own.
        "hash hello --slice 0..3 --server=",
        "hash --rows rows.csv --packed public:uint8=n string=text",
        "merkle --rows leaves.csv --abi uint8=n",
    ] {
        assert_eq!(holder.run(line).unwrap(), holder.run(&format!("{line} --simulate")).unwrap());
    }
    assert!(holder.run("plan hello").unwrap().contains("toy-tfhe-rs"));
}

#[tokio::test]
async fn the_keys_files_are_private_and_are_never_overwritten() {
    let holder = Holder::start(0).await;
    assert_eq!(holder.run("key id").unwrap(), holder.key);
    let secret = holder.service.cluster.path("home/key/client.key");
    assert_eq!(secret.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    holder.run("key crs --bits 8 -o crs.bin").unwrap();
    for line in ["keygen", "keygen --parameters toy-tfhe-rs"] {
        assert_refused(holder.run(line), "already");
    }
    for name in ["home/key/client.key", "home/key/server.key", "home/key/public.key", "crs.bin"] {
        assert_refused(holder.run(&format!("encrypt a -o {name}")), "never overwritten");
    }
    assert_refused(holder.run("key upload home/key/client.key"), "this is a tfhe-rs ClientKey");
    assert_eq!(holder.run("key id").unwrap(), holder.key);
}

#[tokio::test]
async fn a_batch_key_is_made_for_the_key_at_hand_and_is_sent_for_that_key_alone() {
    let holder = Holder::start(1).await;
    assert_eq!(holder.run("keygen --batch").unwrap(), holder.key);
    holder.run("--home other keygen --parameters toy-tfhe-rs").unwrap();
    let other = holder.run("key upload other/key/server.key").unwrap();
    assert!(!holder.has_batch_key(&other).await);

    holder.run("key upload").unwrap();
    holder.write("rows.csv", "n\n1\n2\n");
    let rows = "--rows rows.csv --abi uint8=n";
    holder.assert_gives(&format!("{rows} --engine batch"), rows);
}

#[tokio::test]
async fn a_batch_key_is_made_from_a_client_key_that_the_crate_wrote() {
    let holder = Holder::start(0).await;
    let untagged = tfhe::ClientKey::generate(toy::config());
    let path = |name| holder.service.cluster.path(name);
    fs::write(path("secret.bin"), serialized(&untagged)).unwrap();
    fs::write(path("server.bin"), serialized(&tfhe::CompressedServerKey::new(&untagged))).unwrap();
    let from = "keygen --batch --from secret.bin";
    assert_refused(holder.run(from), "already");
    let line = format!("{from} --server-key home/key/server.key -o batch.bin");
    assert_refused(holder.run(&line), "home/key/server.key");

    holder.run(&format!("--home new {from} --server-key server.bin")).unwrap();
    assert_refused(holder.run("--home new hash hello"), "which the tfhe-rs key there lacks");
    holder
        .run("--home new key upload home/key/server.key --public-key home/key/public.key")
        .unwrap();
    assert!(!holder.has_batch_key(&holder.key).await);
    let key = holder.run("--home new key upload server.bin").unwrap();
    assert!(holder.has_batch_key(&key).await);

    holder.run("keygen --batch --from home/key/client.key -o batch.bin").unwrap();
    assert_refused(holder.run("key upload server.bin --batch-key batch.bin"), "another server key");
    holder.run("key upload --batch-key batch.bin").unwrap();
    assert!(holder.has_batch_key(&holder.key).await);
}
