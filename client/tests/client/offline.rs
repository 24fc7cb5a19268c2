//! The shipped command, as far as it goes without a server.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use sha3::{Digest, Keccak256};

use crate::support::*;

fn simulate(arguments: &[&str]) -> Result<String, String> {
    run(&[&["hash", "--simulate"], arguments].concat())
}

fn keccak(bytes: &[u8]) -> Result<String, String> {
    Ok(format!("0x{}\n", hex::encode(Keccak256::digest(bytes))))
}

#[test]
fn every_form_of_message() {
    assert!(simulate(&["0x1234"]).unwrap().starts_with("0x56570de2"));
    assert!(simulate(&["--text", "0x1234"]).unwrap().starts_with("0x1ac7d1b8"));
    for (arguments, bytes) in [
        (&["hello"][..], &b"hello"[..]),
        (&[""], b""),
        (&["0x"], b""),
        (&["0X12aB"], &[0x12, 0xab]),
        (&["1234"], b"1234"),
        (&[" héllo\n"], " héllo\n".as_bytes()),
        (&["--text", "-1"], b"-1"),
        (
            &[
                "--packed",
                "int16:-2",
                "public:bool:true",
                "string:\"a:b\"",
                "string:@me",
                "bytes:0x",
            ],
            b"\xff\xfe\x01\"a:b\"@me",
        ),
        (&["--packed", "uint16:0x102", "uint8:010", "bytes2:0XABcd"], &[1, 2, 10, 0xab, 0xcd]),
        (&["--abi", "int8:-1"], &[0xff; 32]),
    ] {
        assert_eq!(simulate(arguments), keccak(bytes), "{arguments:?}");
    }
    let home = tempfile::tempdir().unwrap();
    let untouched = b"\xef\xbb\xbf0x12\r\n\xff";
    fs::write(home.path().join("a file"), untouched).unwrap();
    assert_eq!(
        run_in(home.path(), &["hash", "--simulate", "--file", "a file"], b""),
        keccak(untouched)
    );
    assert_eq!(
        run_in(home.path(), &["hash", "--simulate", "--file", "-"], untouched),
        keccak(untouched)
    );
}

#[test]
fn algorithms_slices_and_comparisons() {
    assert!(simulate(&["", "--algorithm", "SHA3_256"]).unwrap().starts_with("0xa7ffc6f8"));
    assert!(
        simulate(&["", "--algorithm", "shake256", "--length", "137"])
            .unwrap()
            .ends_with("3b1fdd94\n")
    );
    assert_eq!(simulate(&["hello", "--slice", "1..3"]).unwrap(), "0x8aff\n");
    assert_eq!(simulate(&["hello", "--slice", "1..3", "--equals", "0x8aff"]).unwrap(), "true\n");
    assert_eq!(
        simulate(&["hello", "--equals", &format!("0x{}", "00".repeat(32))]).unwrap(),
        "false\n"
    );
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    for (arguments, words) in [
        (&["0x048be"][..], "odd length"),
        (&["0x048be"], "--text"),
        (&["0x12 34"], "--text"),
        (&["a", "--text", "b"], "cannot be used with"),
        (&["--file", "/dev/zero"], "limit of 131072 bytes"),
        (&["--file", "missing"], "missing: No such file"),
        (&["a", "--algorithm", "md5"], "choose one of keccak256"),
        (&["a", "--length", "20"], "only shake128 and shake256"),
        (&["a", "--slice", "12..33"], "within the digest"),
        (&["a", "--equals", "0x00"], "has 1 bytes"),
        (&["--abi", "bool:true", "uint8:256"], "part 2: \"256\" is not a valid uint8"),
        (&["--abi", "uint8:-1"], "not a valid uint8"),
        (&["--abi", "int8:128"], "not a valid int8"),
        (&["--abi", "uint256:1,000"], "not a valid uint256"),
        (&["--abi", "uint256:1.5"], "not a valid uint256"),
        (&["--abi", "uint256:"], "not a valid uint256"),
        (&["--abi", "address:0x1234"], "40 hex digits"),
        (&["--abi", "bytes4:0x1234"], "8 hex digits"),
        (&["--abi", "uint7:1"], "unknown type"),
        (&["--abi", "5"], "TYPE:VALUE"),
    ] {
        assert_refused(simulate(arguments), words);
    }
}

#[test]
fn a_plan_needs_no_key() {
    let plan: serde_json::Value =
        serde_json::from_str(&run(&["plan", &"a".repeat(135), "--json"]).unwrap()).unwrap();
    assert_eq!(plan["bootstraps"], 37_120);
    assert!(plan["log2_failure"].as_f64().unwrap() <= -128.0);
}

#[test]
fn toy_parameters_cannot_be_reached() {
    assert_refused(run(&["keygen", "--parameters", "toy"]), "choose one of fast, compact, shared");
}

#[test]
fn a_key_is_private_and_is_never_overwritten_or_sent() {
    let home = tempfile::tempdir().unwrap();
    let run = |arguments: &[&str]| run_in(home.path(), arguments, b"");
    assert_refused(run(&["encrypt", "a", "-o", "a.ct"]), "run `veilhash keygen`");
    assert_eq!(run(&["keygen", "--parameters", "compact"]).unwrap().trim().len(), 64);
    let secret = home.path().join("key/secret.key");
    let before = fs::read(&secret).unwrap();
    assert_eq!(secret.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    assert_refused(run(&["keygen"]), "already");
    assert_refused(run(&["encrypt", "a", "-o", "key/secret.key"]), "never overwritten");
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("--server={}", listener.local_addr().unwrap());
    assert_refused(run(&["key", "upload", "key/secret.key", &server]), "this is a secret key");
    assert_refused(run(&["submit", "key/secret.key", &server]), "this is a secret key");
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err(), "nothing was dialled");
    assert_eq!(fs::read(&secret).unwrap(), before);

    run(&["encrypt", "--packed", "uint16:258", "public:string:a", "-o", "a.ct"]).unwrap();
    assert_eq!(run(&["decrypt", "a.ct"]).unwrap(), "0x010261\n");
}

#[test]
fn no_kind_of_key_is_overwritten_under_any_name() {
    let home = home_with_key();
    let path = |name: &str| home.path().join(name);
    let client_key = &TFHE_RS_KEY;
    let keys = [
        ("secret", KEY.0.to_file().to_vec()),
        ("evaluation", KEY.1[..1000].to_vec()),
        ("prepared", b"VEILHASHprepky\x01\x00".to_vec()),
        ("of-a-later-release", b"VEILHASHnewkey\x01\x00".to_vec()),
        ("safe-serialised", serialized(&**client_key)),
        ("plain-bincode", bincode::serialize(&**client_key).unwrap()),
        ("pem", b"-----BEGIN PRIVATE KEY-----\n".to_vec()),
    ];
    for (name, key) in keys {
        fs::write(path(name), &key).unwrap();
        let [soft, hard] = ["soft", "hard"].map(|link| format!("{name}.{link}"));
        symlink(name, path(&soft)).unwrap();
        fs::hard_link(path(name), path(&hard)).unwrap();
        for output in [name, &soft, &hard] {
            let outcome = run_in(home.path(), &["encrypt", "a", "-o", output], b"");
            assert_refused(outcome, "never overwritten");
            assert!(fs::read(path(output)).unwrap() == key, "{output}");
        }
    }
}

#[test]
fn other_files_are_replaced_through_their_links_and_keep_their_mode() {
    let home = home_with_key();
    let path = |name: &str| home.path().join(name);
    let run = |arguments: &[&str]| run_in(home.path(), arguments, b"");
    fs::write(path("notes"), "héllo\n").unwrap();
    fs::set_permissions(path("notes"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink("notes", path("link")).unwrap();
    symlink("new", path("dangling")).unwrap();
    for (output, target) in [("link", "notes"), ("link", "notes"), ("dangling", "new")] {
        run(&["encrypt", "a", "-o", output]).unwrap();
        assert!(path(output).is_symlink());
        assert_eq!(run(&["decrypt", target]).unwrap(), "0x61\n");
    }
    assert_eq!(path("notes").metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert!(run(&["encrypt", "a", "-o", "/dev/stdout"]).unwrap().starts_with("VEILHASHmessag"));
}

#[test]
fn a_failed_write_leaves_the_earlier_file() {
    let home = home_with_key();
    let run = |arguments: &[&str]| run_in(home.path(), arguments, b"");
    run(&["encrypt", "a", "-o", "a.ct"]).unwrap();
    // With the signal ignored, a write past the limit fails as on a full disk.
    let small_disk = "trap '' XFSZ; ulimit -f 1";
    let long = ["encrypt", &"b".repeat(1000), "-o", "a.ct"];
    assert_refused(run_after(small_disk, home.path(), &long, b""), "File too large");
    assert_eq!(run(&["decrypt", "a.ct"]).unwrap(), "0x61\n");
    assert_eq!(fs::read_dir(home.path()).unwrap().count(), 2, "only the key and a.ct are there");
}

#[test]
fn a_workers_token_file_is_not_read() {
    let home = tempfile::tempdir().unwrap();
    let status = |setup| run_after(setup, home.path(), &["status", "--server", "no url"], b"");
    assert_eq!(status("export VEILHASH_TOKEN_FILE=worker/token"), status("true"));
    assert_refused(run(&["status", "--server", "no url", "--token-file", "mine"]), "mine: No such");
}

#[test]
fn a_key_folder_without_its_secret_key_is_named_with_the_cure() {
    let home = tempfile::tempdir().unwrap();
    fs::create_dir(home.path().join("key")).unwrap();
    fs::write(home.path().join("key/batch.key"), "").unwrap();
    for line in ["keygen", "keygen --batch", "key id", "key upload", "encrypt a -o a.ct"] {
        let outcome = run_in(home.path(), &line.split(' ').collect::<Vec<_>>(), b"");
        assert_refused(outcome, "/key has no secret.key; put that file back, or move the folder");
    }
}
