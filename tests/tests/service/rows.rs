//! Jobs that have rows, on gates. Each secret row takes seconds, so most rows are public or empty.

use sha3::Digest;
use tfhe::prelude::*;
use tfhe::{CompressedCiphertextList, FheBool, FheUint8, FheUint16};
use veilhash_keys::{ResultFormat, TfheValues};
use veilhash_proto::v1::submit_job_request::Content;

use crate::grpc::api::Engine::{Gates, Unspecified};
use crate::grpc::*;
use crate::support::*;
use crate::tfhe_rs::{config, file, keys};

#[tokio::test]
async fn rows_of_any_length_take_public_secret_and_earlier_parts() {
    let service = Service::start(2).await;
    let rows = vec![vec![secret(b"a"), public(b"b")], vec![], vec![public(&[7; 140])]];
    let job = service.send_rows(each_row(Unspecified), rows).await.unwrap();
    assert_eq!((job.engine(), job.rows, job.result.unwrap().rows), (Gates, 3, 3));
    let later = vec![vec![result_of(&job, Some(2)), result_of(&job, Some(0))]];
    let later = service.send_rows(each_row(Gates), later).await.unwrap();
    let compared =
        message(Gates, vec![result_of(&job, Some(1)), public(&sha3::Keccak256::digest(b""))]);
    let compared = service.send_message(api::JobSpec { compare: true, ..compared }).await.unwrap();

    let messages = [b"ab".to_vec(), vec![], vec![7; 140]];
    assert_eq!(service.values(&job).await, digests(&messages));
    let digest = |row: usize| sha3::Keccak256::digest(&messages[row]);
    assert_eq!(service.values(&later).await, [keccak256(&[digest(2), digest(0)].concat())]);
    assert_eq!(service.value(&compared).await, Plaintext::Boolean(true));
    assert_eq!(service.client.jobs().await.unwrap().len(), 3, "groups are not listed");
    for (index, words) in [(None, "has 3 rows; give the index"), (Some(3), "its last is 2")] {
        assert_refused(
            service.send_message(message(Gates, vec![result_of(&job, index)])).await,
            words,
        );
    }
}

#[tokio::test]
async fn rows_give_the_same_bytes_after_faults() {
    let mut service = Service::start(2).await;
    service.assert_same_bytes_after_faults(Gates, &[vec![], vec![1], vec![]]).await;
}

#[tokio::test]
async fn a_bad_submission_names_its_row_and_leaves_nothing() {
    let service = Service::start(0).await;
    let stored = service.client.status().await.unwrap().stored_bytes;
    // Enough rows for a page to be written before the fault.
    let mut rows = vec![vec![secret(&[0; 100])]; 400];
    let mut cut_short = call(each_row(Gates), rows.clone());
    cut_short.pop();
    assert_refused(service.send(cut_short.clone()).await, "closed by a RowsEnd");
    cut_short.push(Content::End(api::RowsEnd { count: 401, ..Default::default() }));
    assert_refused(service.send(cut_short).await, "counts 401 rows, but 400 came");
    assert_refused(service.send_rows(each_row(Gates), vec![]).await, "no rows");
    rows.push(vec![public(b"a"), typed("address", secret(b"short"))]);
    assert_refused(service.send_rows(each_row(Gates), rows).await, "row 401: part 2");
    until("the pages are gone", async || service.objects("page").await.is_empty()).await;
    assert_eq!(service.client.status().await.unwrap().stored_bytes, stored);
}

#[tokio::test]
async fn rows_are_queued_once_under_a_request_id() {
    let service = Service::start(0).await;
    let spec = api::JobSpec { request_id: "once".to_owned(), ..each_row(Gates) };
    let encrypted_afresh = |mac: &'static [u8]| {
        let mut call = call(spec.clone(), secret_rows(&[vec![1], vec![2]]));
        call[3] = Content::End(api::RowsEnd { count: 2, value_mac: mac.into() });
        service.send(call)
    };
    let job = encrypted_afresh(b"mac").await.unwrap();
    assert_eq!(encrypted_afresh(b"mac").await.unwrap().id, job.id);
    assert_refused(encrypted_afresh(b"another").await, "another spec");
}

#[tokio::test]
async fn many_rows_fit_the_limits_run_a_few_at_a_time_and_are_cancelled_whole() {
    let mut cluster = local_cluster();
    cluster.set("VEILHASH_MAX_IN_FLIGHT", "9MiB");
    cluster.set("VEILHASH_MAX_QUEUED_JOBS", 2);
    let mut service = Service::on(cluster, 0).await;
    let stored = service.client.status().await.unwrap().stored_bytes;
    let value = secret(&[1; 8]);
    let row = |number: u32| vec![value.clone(), public(&number.to_be_bytes())];
    let job = service.send_rows(each_row(Gates), (0..100_000).map(row).collect()).await.unwrap();
    let reader = message(Gates, vec![result_of(&job, Some(0))]);
    assert_refused(service.send_message(reader).await, "too many rows to keep them");

    service.add_worker().await;
    until("its time is known", async || service.latest(&job).await.seconds_left.is_some()).await;
    assert!(service.cluster.count("jobs").await <= 1 + 10);
    let status = service.client.status().await.unwrap();
    assert_eq!((status.queued_jobs, status.running_jobs), (0, 1));
    let short = service.send_message(message(Gates, vec![public(b"a")])).await.unwrap();
    assert_eq!(service.value(&short).await, keccak256(b"a"), "a short job goes first");

    service.client.delete_job(&short.id).await.unwrap();
    service.client.cancel(&job.id).await.unwrap();
    assert_eq!(service.cluster.count("jobs").await, 1);
    until("its files go", async || service.client.status().await.unwrap().stored_bytes == stored)
        .await;
}

#[tokio::test]
async fn a_damaged_page_fails_its_job_and_names_the_row() {
    let mut service = Service::start(0).await;
    let job = service.send_rows(each_row(Gates), secret_rows(&[vec![1]])).await.unwrap();
    service.damage("page").await;
    service.add_worker().await;
    assert!(service.ended(&job).await.detail.starts_with("row 1: the stored page is damaged"));
}

#[tokio::test]
async fn a_queued_job_says_how_many_go_before_it() {
    let service = Service::start(0).await;
    let long = service
        .send_rows(each_row(Gates), secret_rows(&[vec![1], vec![2], vec![3]]))
        .await
        .unwrap();
    let short = service.send_message(message(Gates, vec![secret(b"a")])).await.unwrap();
    for (job, ahead) in [(&short, 0), (&long, 1)] {
        let job = service.latest(job).await;
        assert_eq!((job.jobs_ahead, job.seconds_left), (Some(ahead), None));
    }
}

#[tokio::test]
async fn rows_under_a_tfhe_rs_key_give_values_in_turn_or_one_list() {
    let service = Service::start(2).await;
    let (client, server) = keys(config());
    let key_id = service.client.upload_key(file(&server)).await.unwrap().to_string();
    let rows = vec![vec![public(&[1])], vec![ciphertext(file(&FheUint8::encrypt(2u8, &client)))]];
    let start =
        |byte: u8| u16::from_be_bytes(*sha3::Keccak256::digest([byte]).first_chunk().unwrap());
    let submit = async |format: api::ResultFormat, equals: Option<u16>| {
        let spec = api::JobSpec {
            key_id: key_id.clone(),
            slice: Some(api::ByteRange { start: 0, end: 2 }),
            equals: equals.map(|value| value.to_be_bytes().to_vec().into()),
            format: format.into(),
            ..each_row(Unspecified)
        };
        service.fetch(&service.send_rows(spec, rows.clone()).await.unwrap()).await
    };
    let limit = 1 << 30;

    let result = submit(api::ResultFormat::Uint, Some(start(2))).await;
    let outcome = |file: Result<Vec<u8>, _>| {
        let value: FheBool =
            tfhe::safe_serialization::safe_deserialize(&file.unwrap()[..], limit).unwrap();
        value.decrypt(&client)
    };
    let outcomes: Vec<bool> =
        TfheValues::new(&result[..], ResultFormat::Uint).map(outcome).collect();
    assert_eq!(outcomes, [false, true]);

    let result = submit(api::ResultFormat::List, None).await;
    let list: CompressedCiphertextList =
        tfhe::safe_serialization::safe_deserialize(&result[..], limit).unwrap();
    let value = |index| list.get::<FheUint16>(index).unwrap().unwrap().decrypt(&client);
    assert_eq!((list.len(), [value(0), value(1)]), (2, [start(1), start(2)]));
    assert_eq!(list.tag(), client.tag());

    let second = api::Part { index: Some(1), ..ciphertext(result) };
    let equals = Some(start(2).to_be_bytes().to_vec().into());
    let spec = api::JobSpec { key_id, compare: true, equals, ..message(Gates, vec![second]) };
    assert!(outcome(Ok::<_, veilhash_keys::Error>(
        service.fetch(&service.send_message(spec).await.unwrap()).await
    )));
}

#[tokio::test]
async fn a_job_cannot_be_deleted_while_unfinished_rows_take_its_result() {
    let service = Service::start(0).await;
    let source = service.send_message(message(Gates, vec![secret(b"a")])).await.unwrap();
    let rows = vec![vec![result_of(&source, None)]];
    let reader = service.send_rows(each_row(Gates), rows).await.unwrap();
    assert_refused(service.client.delete_job(&source.id).await, "unfinished rows take the result");
    service.client.cancel(&reader.id).await.unwrap();
    service.client.delete_job(&source.id).await.unwrap();
}

#[tokio::test]
async fn rows_whose_results_would_not_fit_are_refused_before_their_end() {
    let mut cluster = local_cluster();
    cluster.set("VEILHASH_MAX_STORED", 2 * KEYS.1.len() + (2 << 20));
    let service = Service::on(cluster, 0).await;
    let shake = api::JobSpec {
        algorithm: api::Algorithm::Shake128.into(),
        length: Some(4096),
        ..each_row(Gates)
    };
    // A page of rows and a few more, with no end.
    let mut endless = call(shake, vec![vec![public(&[0; 1000])]; 1100]);
    endless.pop();
    assert_refused(service.send(endless).await, "stored bytes is reached");
}
