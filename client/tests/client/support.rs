//! Runs the command, and holds the keys that the tests share.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use tempfile::TempDir;
use veilhash::{KeyId, Parameters, SecretKey};

/// A native key and its evaluation key's file.
pub static KEY: LazyLock<(SecretKey, Vec<u8>)> =
    LazyLock::new(|| SecretKey::generate(&Parameters::COMPACT));

pub static TFHE_RS_KEY: LazyLock<tfhe::ClientKey> =
    LazyLock::new(|| tfhe::ClientKey::generate(tfhe::ConfigBuilder::default()));

/// A home folder that holds [`KEY`].
pub fn home_with_key() -> TempDir {
    let home = tempfile::tempdir().unwrap();
    std::fs::create_dir(home.path().join("key")).unwrap();
    std::fs::write(home.path().join("key/secret.key"), KEY.0.to_file()).unwrap();
    std::fs::write(home.path().join("key/evaluation.key"), &KEY.1).unwrap();
    home
}

/// Runs the command in an empty home folder.
pub fn run(arguments: &[&str]) -> Result<String, String> {
    run_in(tempfile::tempdir().unwrap().path(), arguments, b"")
}

/// Gives standard output if the command succeeds. If not, it must have printed nothing there, and
/// this gives standard error.
pub fn run_in(home: &Path, arguments: &[&str], input: &[u8]) -> Result<String, String> {
    run_after("true", home, arguments, input)
}

/// Like [`run_in`], after shell commands that set the process's limits.
pub fn run_after(
    limits: &str,
    home: &Path,
    arguments: &[&str],
    input: &[u8],
) -> Result<String, String> {
    let mut child = Command::new("/bin/sh")
        .args(["-c", &format!("{limits}; exec \"$0\" \"$@\""), env!("CARGO_BIN_EXE_veilhash")])
        .args(arguments)
        .env_clear()
        .env("VEILHASH_HOME", home)
        // Threads' stacks count against a limit on memory.
        .env("TOKIO_WORKER_THREADS", "2")
        .current_dir(home)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() {
        return Ok(text(&output.stdout));
    }
    assert_eq!(text(&output.stdout), "");
    Err(text(&output.stderr))
}

#[track_caller]
pub fn assert_refused<T, E: ToString>(outcome: Result<T, E>, words: &str) {
    let Err(error) = outcome else { panic!("expected a refusal with {words:?}") };
    assert!(error.to_string().contains(words), "expected {words:?} in: {}", error.to_string());
}

pub fn serialized(
    value: &(impl serde::Serialize + tfhe::Versionize + tfhe::named::Named),
) -> Vec<u8> {
    let mut file = Vec::new();
    tfhe::safe_serialization::safe_serialize(value, &mut file, u64::MAX).unwrap();
    file
}

/// A result that decrypts to `bytes`. With masks of zeros, forging one takes no key.
pub fn forged(key: KeyId, is_boolean: bool, bytes: &[u8]) -> Vec<u8> {
    let mask = vec![0u16; Parameters::COMPACT.lwe_dimension.0];
    let bits = bytes.iter().flat_map(|byte| (0..8).map(move |bit| u16::from(byte >> bit & 1)));
    let words: Vec<u16> = bits.flat_map(|bit| mask.iter().copied().chain([bit << 15])).collect();
    let mut file = b"VEILHASHdigest\x01\x00".to_vec();
    file.extend(bincode::serialize(&(key, is_boolean, words)).unwrap());
    file.extend(*blake3::hash(&file).as_bytes());
    file
}

pub fn digest(bytes: &[u8]) -> Vec<u8> {
    forged(KEY.0.id(), false, bytes)
}
