//! Rows and batch keys through the bare API, without the library's checks and retries.

use std::sync::LazyLock;

use futures::{TryStreamExt, stream};
use tonic::Status;
use veilhash_keys::{FileKind, RowsReader};
pub use veilhash_proto::v1 as api;
use veilhash_proto::v1::part::Value;
use veilhash_proto::v1::submit_job_request::Content;

use crate::support::*;

/// The batch key of every [`Service`]'s key.
pub fn batch_key() -> &'static [u8] {
    static FILE: LazyLock<Vec<u8>> = LazyLock::new(|| KEYS.0.generate_batch_key());
    &FILE
}

pub fn ciphertext(file: Vec<u8>) -> api::Part {
    api::Part { value: Some(Value::Ciphertext(file.into())), ..Default::default() }
}

pub fn secret(bytes: &[u8]) -> api::Part {
    ciphertext(KEYS.0.encrypt(bytes))
}

pub fn public(bytes: &[u8]) -> api::Part {
    api::Part { value: Some(Value::PublicValue(bytes.to_vec().into())), ..Default::default() }
}

pub fn result_of(job: &api::Job, index: Option<u64>) -> api::Part {
    api::Part { value: Some(Value::JobId(job.id.clone())), index, ..Default::default() }
}

pub fn typed(kind: &str, part: api::Part) -> api::Part {
    api::Part { r#type: kind.to_owned(), ..part }
}

/// A job of one message.
pub fn message(engine: api::Engine, parts: Vec<api::Part>) -> api::JobSpec {
    api::JobSpec {
        key_id: KEYS.0.id().to_string(),
        engine: engine.into(),
        parts,
        ..Default::default()
    }
}

/// A job that hashes each of its rows.
pub fn each_row(engine: api::Engine) -> api::JobSpec {
    api::JobSpec { rows: api::RowsMode::Each.into(), ..message(engine, Vec::new()) }
}

/// A row for each message, which is its one secret part.
pub fn secret_rows(messages: &[Vec<u8>]) -> Vec<Vec<api::Part>> {
    messages.iter().map(|message| vec![secret(message)]).collect()
}

pub fn digests(messages: &[Vec<u8>]) -> Vec<Plaintext> {
    messages.iter().map(|message| keccak256(message)).collect()
}

/// All the messages of a call that submits rows.
pub fn call(spec: api::JobSpec, rows: Vec<Vec<api::Part>>) -> Vec<Content> {
    let end = api::RowsEnd { count: rows.len() as u64, ..Default::default() };
    let rows = rows.into_iter().map(|parts| Content::Row(api::Row { parts }));
    [Content::Spec(spec)].into_iter().chain(rows).chain([Content::End(end)]).collect()
}

impl Service {
    pub async fn with_batch_key(cluster: Cluster, workers: usize) -> Self {
        let service = Self::on(cluster, workers).await;
        service.send_batch_key(batch_key(), Default::default()).await.unwrap();
        service
    }

    /// Uploads a batch key for the service's key, after the first message `first`.
    pub async fn send_batch_key(
        &self,
        file: &[u8],
        first: api::UploadKeyRequest,
    ) -> Result<api::Key, Status> {
        let first = api::UploadKeyRequest { batch_key_of: self.key.id().to_string(), ..first };
        let chunks = veilhash_runtime::chunks(file.to_vec().into())
            .map(|chunk| api::UploadKeyRequest { chunk, ..Default::default() });
        let messages: Vec<_> = [first].into_iter().chain(chunks).collect();
        Ok(self.stub().await.upload_key(stream::iter(messages)).await?.into_inner().key.unwrap())
    }

    pub async fn send(&self, call: Vec<Content>) -> Result<api::Job, Status> {
        let messages =
            call.into_iter().map(|content| api::SubmitJobRequest { content: Some(content) });
        let messages: Vec<_> = messages.collect();
        Ok(self.stub().await.submit_job(stream::iter(messages)).await?.into_inner().job.unwrap())
    }

    pub async fn send_message(&self, spec: api::JobSpec) -> Result<api::Job, Status> {
        self.send(vec![Content::Spec(spec)]).await
    }

    pub async fn send_rows(
        &self,
        spec: api::JobSpec,
        rows: Vec<Vec<api::Part>>,
    ) -> Result<api::Job, Status> {
        self.send(call(spec, rows)).await
    }

    /// The job as `GetJob` describes it now.
    pub async fn latest(&self, job: &api::Job) -> api::Job {
        let request = api::GetJobRequest { job_id: job.id.clone() };
        self.stub().await.get_job(request).await.unwrap().into_inner().job.unwrap()
    }

    pub async fn ended(&self, job: &api::Job) -> api::Job {
        let request = api::WatchJobRequest { job_id: job.id.clone() };
        let changes = self.stub().await.watch_job(request).await.unwrap().into_inner();
        let last = changes.try_fold(None, async |_, change| Ok(change.job));
        tokio::time::timeout(TIMEOUT, last).await.expect("the job ends").unwrap().unwrap()
    }

    /// Waits for a job to succeed, and gives its result.
    pub async fn fetch(&self, job: &api::Job) -> Vec<u8> {
        let ended = self.ended(job).await;
        assert_eq!(ended.state(), api::JobState::Succeeded, "{}", ended.detail);
        let request = api::FetchResultRequest { job_id: job.id.clone() };
        let chunks = self.stub().await.fetch_result(request).await.unwrap().into_inner();
        chunks.map_ok(|reply| reply.chunk.to_vec()).try_concat().await.unwrap()
    }

    /// The result of a job that gives one value.
    pub async fn value(&self, job: &api::Job) -> Plaintext {
        self.key.decrypt(&self.fetch(job).await).unwrap()
    }

    /// The result of a job that gives a value for each row.
    pub async fn values(&self, job: &api::Job) -> Vec<Plaintext> {
        let mut reader = RowsReader::new(FileKind::RowsResult);
        reader.push(&self.fetch(job).await);
        let mut values = Vec::new();
        while let Some(group) = reader.next_file().unwrap() {
            values.extend(self.key.decrypt_rows(group).unwrap());
        }
        reader.finish().unwrap();
        values
    }

    /// Asserts that rows give the same bytes when they are checked, and when a worker and the
    /// coordinator are killed under them. The service must have two workers.
    pub async fn assert_same_bytes_after_faults(
        &mut self,
        engine: api::Engine,
        messages: &[Vec<u8>],
    ) {
        let rows = secret_rows(messages);
        let checked = api::JobSpec { checked: true, ..each_row(engine) };
        let checked = self.send_rows(checked, rows.clone()).await.unwrap();
        assert_eq!(self.values(&checked).await, digests(messages));

        let job = self.send_rows(each_row(engine), rows).await.unwrap();
        until("the job is under way", async || self.latest(&job).await.bootstraps_done > 0).await;
        self.workers[0].kill();
        self.cluster.restart(&mut self.coordinator).await;
        assert!(self.fetch(&job).await == self.fetch(&checked).await);
    }
}
