//! How the library sends rows, and what it accepts as their result.

use std::assert_matches;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use veilhash::alloy_primitives::keccak256;
use veilhash::{Error, FileKind, Hash, KeyId, Part, Plaintext, Rows, Value};
use veilhash_keys::RowsWriter;
use veilhash_proto::v1::submit_job_request::Content;
use veilhash_proto::v1::{self as api};

use crate::mock::{JOB, Mock};
use crate::support::*;

fn template() -> Hash {
    Hash::keccak256(KEY.0.id(), [])
}

fn of_texts<const N: usize>(template: Hash, texts: [&'static str; N]) -> Rows {
    template.rows(texts.map(|text| [Part::secret(text, &KEY.0)]))
}

fn digest_of(text: &str) -> Vec<u8> {
    digest(&keccak256(text)[..])
}

fn result_of(files: &[Vec<u8>]) -> Vec<u8> {
    let mut writer = RowsWriter::new(FileKind::RowsResult);
    let pieces: Vec<u8> = files.iter().flat_map(|file| writer.piece(file)).collect();
    [pieces, writer.finish()].concat()
}

fn end_of(submission: &[Content]) -> api::RowsEnd {
    let Some(Content::End(end)) = submission.last() else { panic!("the rows have no end") };
    end.clone()
}

#[tokio::test]
async fn a_cut_submission_is_repeated_alike_and_its_rows_are_read_once() {
    let mock = Mock::start();
    mock.script().cut_submission_after = Some(70);
    let read = Arc::new(AtomicU64::new(0));
    let counter = Arc::clone(&read);
    let rows = (0..200).map(move |number| {
        counter.fetch_add(1, Ordering::Relaxed);
        [Part::secret(Value::uint256(number), &KEY.0)]
    });
    mock.client().await.submit_rows(template().rows(rows)).await.unwrap();

    let script = mock.script();
    let [cut, whole] = &script.submissions[..] else { panic!("there are not two attempts") };
    assert_matches!(&cut[0], Content::Spec(spec) if !spec.request_id.is_empty());
    assert!(whole.starts_with(cut));
    assert_eq!(whole.iter().filter(|message| matches!(message, Content::Row(_))).count(), 200);
    assert_eq!((end_of(whole).count, read.load(Ordering::Relaxed)), (200, 200));
}

#[tokio::test]
async fn every_call_can_be_spawned() {
    let mock = Mock::start();
    mock.script().result = result_of(&[digest_of("a")]);
    let client = mock.client().await;
    let calls = tokio::spawn(async move {
        let job = client.submit_rows(of_texts(template(), ["a"])).await?;
        client.result(&job.id).await?;
        assert_refused(client.upload_batch_key_file(KEY.0.id(), "missing").await, "No such file");
        client.hash_rows(of_texts(template(), ["a"])).await
    });
    assert_eq!(calls.await.unwrap().unwrap().rows(), 1);
}

#[tokio::test]
async fn a_bad_row_or_a_failed_source_queues_nothing() {
    let mock = Mock::start();
    let client = mock.client().await;
    let length = |row| if row == 99 { 200_000 } else { 1 };
    let too_long = (0..200).map(move |row| [Part::public(vec![0; length(row)])]);
    let error = client.submit_rows(template().rows(too_long)).await.unwrap_err();
    assert_matches!(error, Error::Row { number: 100, .. });

    let failing = (0..200).map(|row| (row != 99).then(|| [Part::public(true)]).ok_or("a bad disk"));
    assert_refused(client.submit_rows(template().try_rows(failing)).await, "a bad disk");
    assert_refused(client.submit_rows(of_texts(template(), [])).await, "from 1 to 1000000 rows");
    assert!(mock.script().submissions.is_empty());
}

#[tokio::test]
async fn one_mac_stands_for_every_row() {
    let mock = Mock::start();
    let mac = async |request_id: &str, texts| {
        let rows = of_texts(template().request_id(request_id), texts);
        mock.client().await.submit_rows(rows).await.unwrap();
        end_of(&mock.script().submissions.pop().unwrap()).value_mac
    };
    let first = mac("x", ["a", "b"]).await;
    assert_eq!((first.len(), mac("x", ["a", "b"]).await), (32, first.clone()));
    for (request_id, texts) in [("y", ["a", "b"]), ("x", ["b", "a"]), ("x", ["a", "c"])] {
        assert_ne!(mac(request_id, texts).await, first);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_row_is_given_unless_all_are_right() {
    let mock = Mock::start();
    let [a, b, c] = ["a", "b", "c"].map(digest_of);
    let right = result_of(&[a.clone(), b.clone()]);
    let foreign = forged(KeyId([1; 32]), false, &keccak256("b")[..]);
    std::fs::write(mock.home.path().join("lines"), "a\nb\n").unwrap();
    for (result, words) in [
        (result_of(&[a.clone(), c]), "in the clear"),
        (result_of(&[b.clone(), a.clone()]), "in the clear"),
        (result_of(std::slice::from_ref(&a)), "1 rows, not 2"),
        (result_of(&[a.clone(), b.clone(), b]), "3 rows, not 2"),
        (result_of(&[a.clone(), digest(&[0; 20])]), "does not hold 32 bytes"),
        (result_of(&[a.clone(), foreign]), "another key"),
        (right[..right.len() - 1].to_vec(), "cut short"),
        (a, "not an encrypted result of rows"),
    ] {
        mock.script().result = result;
        assert_refused(mock.run("hash --lines lines"), words);
    }
    mock.script().result = right;
    assert_eq!(
        mock.run("hash --lines lines"),
        Ok(format!("{}\n{}\n", keccak256("a"), keccak256("b")))
    );
}

#[tokio::test]
async fn the_known_rows_are_checked_beside_an_unknown_one() {
    let mock = Mock::start();
    let client = mock.client().await;
    let rows = || template().rows([[Part::result_of("earlier")], [Part::secret("b", &KEY.0)]]);
    mock.script().result = result_of(&["any", "c"].map(digest_of));
    assert_refused(client.hash_rows(rows()).await, "in the clear");

    mock.script().result = result_of(&["any", "b"].map(digest_of));
    let last = client.hash_rows(rows()).await.unwrap().decrypt(&KEY.0).last().unwrap();
    assert_eq!(last.unwrap(), Plaintext::Bytes(keccak256("b").to_vec()));
}

#[tokio::test]
async fn another_clients_rows_are_checked_against_the_servers_description() {
    let mock = Mock::start();
    let client = mock.client().await;
    let shape = |rows| Some(api::ResultShape { length: 32, rows, ..Default::default() });
    mock.script().result = result_of(&["a", "b"].map(digest_of));
    for (rows, words) in [(3, "2 rows, not 3"), (0, "one value, not rows")] {
        mock.script().shape = shape(rows);
        assert_refused(client.result_rows(JOB).await, words);
    }
    mock.script().shape = shape(2);
    let whole = client.result(JOB).await.unwrap();
    assert_eq!(whole, mock.script().result);
}

#[tokio::test(flavor = "multi_thread")]
async fn merkle_prints_only_the_true_root() {
    let mock = Mock::start();
    std::fs::write(mock.home.path().join("rows"), "a\n1\n2\n3\n").unwrap();
    for options in ["", " --slice 4..8"] {
        let line = format!("merkle --rows rows --abi uint8=a{options}");
        let root = mock.run(&format!("{line} --simulate")).unwrap();
        let mut bytes = hex::decode(&root.trim()[2..]).unwrap();
        mock.script().result = digest(&bytes);
        assert_eq!(mock.run(&line), Ok(root));
        bytes[0] ^= 1;
        mock.script().result = digest(&bytes);
        assert_refused(mock.run(&line), "in the clear");
    }
}
