//! What the client sends, what it tries again, and what it passes on of a server's replies.

use std::assert_matches;
use std::fs::File;
use std::sync::Mutex;

use axum::body::Body;
use axum::response::{Html, IntoResponse, Response};
use http::StatusCode;
use veilhash::{Code, Error, Hash, KeyId, Parameters, Part, RequestError, SecretKey, Value};

use crate::mock::{JOB, Mock, refusal};
use crate::support::*;

fn page(status: u16) -> Response {
    (StatusCode::from_u16(status).unwrap(), Html("<html>An error page</html>")).into_response()
}

fn refused(code: Code, reason: &str) -> Response {
    refusal(code, reason, reason).into_http()
}

fn grpc_body(bytes: &'static [u8]) -> Response {
    ([("content-type", "application/grpc")], Body::from(bytes)).into_response()
}

/// A file that starts as an evaluation key does, and takes no room on disk.
fn sparse_key(mock: &Mock, size: u64) {
    let path = mock.home.path().join("large.key");
    std::fs::write(&path, &KEY.1[..1000]).unwrap();
    File::options().write(true).open(path).unwrap().set_len(size).unwrap();
}

fn upload_in_little_memory(mock: &Mock) -> Result<String, String> {
    let arguments = ["key", "upload", "large.key", "--server", &mock.url];
    run_after("ulimit -d 100000", mock.home.path(), &arguments, b"")
}

/// Each answer comes once, so a call that is made again succeeds.
#[tokio::test(flavor = "multi_thread")]
async fn only_what_can_pass_is_tried_again() {
    let mock = Mock::start();
    for (answer, words) in [
        (page(413), "too large (HTTP 413)"),
        (StatusCode::PAYLOAD_TOO_LARGE.into_response(), "too large (HTTP 413)"),
        (page(400), "HTTP 400"),
        (page(302), "HTTP 302"),
        (page(200), "HTTP 200, not gRPC"),
        (grpc_body(b"\0\0\0\0\x01\xff"), "not a message of the API"),
        (refused(Code::OutOfRange, "STREAM_FAILED"), "STREAM_FAILED"),
        (refused(Code::PermissionDenied, "OTHER_USER"), "OTHER_USER"),
    ] {
        mock.script().interruptions.push_back(answer);
        assert_refused(mock.run("submit bool:true"), words);
    }
    for answer in [
        page(429),
        page(502),
        page(504),
        grpc_body(b"\0\0\0\0\x09cut"),
        refused(Code::Unknown, "STREAM_FAILED"),
        refused(Code::ResourceExhausted, "BUSY"),
        refused(Code::Unavailable, "DISMISSED"),
    ] {
        mock.script().interruptions.push_back(answer);
        assert_eq!(mock.run("submit bool:true").unwrap().trim(), JOB);
    }
}

#[tokio::test]
async fn an_oversized_spec_is_refused_with_its_cause() {
    let mock = Mock::start();
    let client = mock.client().await;
    let of = |part| Hash::keccak256(KEY.0.id(), [part]);
    let error = client.submit(of(Part::public(vec![0; 5_000_000]))).await.unwrap_err();
    assert_matches!(error, Error::Request(RequestError::MessageTooLong { actual: 5_000_000 }));
    let long_id = of(Part::public(true)).request_id("a".repeat(5_000_000));
    assert_refused(client.submit(long_id).await, "too large");

    let longest = [Part::public(vec![0; 128 << 10]), Part::encrypted(KEY.0.encrypt(b""))];
    client.submit(Hash::keccak256(KEY.0.id(), longest)).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_past_the_limit_is_refused_before_it_is_read() {
    let mock = Mock::start();
    mock.script().has_key = false;
    sparse_key(&mock, 1 << 40);
    assert_refused(upload_in_little_memory(&mock), "past the limit");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_larger_than_memory_is_uploaded_and_resumed() {
    let mock = Mock::start();
    mock.script().has_key = false;
    mock.script().cut_upload_after = Some(3 << 20);
    sparse_key(&mock, 120_000_000);
    let id = upload_in_little_memory(&mock).unwrap();
    let script = mock.script();
    assert_eq!(script.upload.count(), 120_000_000);
    assert_eq!(id.trim(), script.upload.finalize().to_string());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_piped_key_is_uploaded() {
    let mock = Mock::start();
    mock.script().has_key = false;
    let arguments = ["key", "upload", "-", "--server", &mock.url];
    let id = run_in(mock.home.path(), &arguments, &KEY.1).unwrap();
    assert_eq!(id.trim(), KEY.0.id().to_string());
    assert_eq!(KeyId(mock.script().upload.finalize().into()), KEY.0.id());
}

#[tokio::test(flavor = "multi_thread")]
async fn tags_go_with_a_new_key_and_alone_for_a_stored_one() {
    let mock = Mock::start();
    let client = mock.client().await;
    mock.script().has_key = false;
    assert_refused(client.accept_tags(KEY.0.id(), ["a"]).await, "there is no key");
    mock.run("key upload --accept-tag old --accept-tag 0x00ff --accept-tag 0x").unwrap();
    assert_eq!(mock.script().tags, [&b"old"[..], b"\0\xff", b""]);
    assert!(mock.run("key list").unwrap().contains("old 0x00ff 0x\n"));

    mock.script().has_key = true;
    mock.run("key upload --accept-tag older").unwrap();
    assert_eq!(mock.script().tags, ["older"]);
    assert_eq!(client.accept_tags(KEY.0.id(), ["a"]).await.unwrap().accepted_tags, [b"a"]);
    assert_eq!(mock.script().upload.count(), KEY.1.len() as u64, "the file was sent once");
    assert_refused(mock.run("key upload --accept-tag 0x123"), "odd length");
}

#[tokio::test]
async fn a_mac_shows_only_whether_the_whole_request_is_the_same() {
    let mock = Mock::start();
    let macs = async |key: &SecretKey, request_id: &str, [first, second, public]: [u128; 3]| {
        let secret = |number| Part::secret(Value::uint256(number), key);
        let parts = [secret(first), secret(second), Part::public(Value::uint256(public))];
        let hash = Hash::keccak256(KEY.0.id(), parts).request_id(request_id);
        mock.client().await.submit(hash).await.unwrap();
        let parts = mock.script().specs.pop().unwrap().parts;
        assert!(parts[0].value_mac == parts[1].value_mac && parts[2].value_mac.is_empty());
        parts[0].value_mac.clone()
    };
    let mac = macs(&KEY.0, "x", [1, 2, 3]).await;
    assert_eq!(mac.len(), 32);
    assert_eq!(macs(&KEY.0, "x", [1, 2, 3]).await, mac);
    for values in [[0, 2, 3], [1, 0, 3], [2, 1, 3], [1, 2, 0]] {
        assert_ne!(macs(&KEY.0, "x", values).await, mac);
    }
    assert_ne!(macs(&KEY.0, "y", [1, 2, 3]).await, mac);
    let (other_key, _) = SecretKey::generate(&Parameters::COMPACT);
    assert_ne!(macs(&other_key, "x", [1, 2, 3]).await, mac);
    assert!(macs(&KEY.0, "", [1, 2, 3]).await.is_empty());
}

#[tokio::test]
async fn an_observer_sees_only_changes() {
    let mock = Mock::start();
    mock.script().progress = vec![1, 1, 1, 2, 2, 1];
    let seen = Mutex::new(Vec::new());
    let client = mock.client().await;
    client.watch(JOB, |job| seen.lock().unwrap().push(job.bootstraps_done)).await.unwrap();
    assert_eq!(*seen.lock().unwrap(), [1, 2, 1, 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_servers_text_cannot_steer_the_terminal() {
    let mock = Mock::start();
    let text = "a\u{202e}b\u{1b}c\u{2066}d";
    mock.script().text = text.to_owned();
    mock.script().tags = vec![text.into()];
    mock.script().progress = vec![0];
    let assert_clean = |output: String| {
        assert!(output.contains("a b c d"), "{output:?}");
        assert!(output.is_ascii() && !output.contains('\u{1b}'), "{output:?}");
    };
    for line in ["status", "jobs", "key list", "cancel 1"] {
        assert_clean(mock.run(line).unwrap());
        assert_clean(mock.run(&format!("{line} --json")).unwrap());
    }
    assert_clean(mock.run("fetch 1 -o result.ct").unwrap_err());
    for status in [refusal(Code::NotFound, text, text), tonic::Status::not_found(text)] {
        mock.script().interruptions.push_back(status.into_http());
        assert_clean(mock.run("jobs").unwrap_err());
    }
}
