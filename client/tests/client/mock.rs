//! A server behind a proxy, both of which answer as a test tells them to.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::middleware::{Next, from_fn_with_state};
use axum::response::IntoResponse;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use tempfile::TempDir;
use tonic::service::Routes;
use tonic::transport::server::{Server, TcpIncoming};
use tonic::{Code, Request, Response, Status, Streaming};
use tonic_types::{ErrorDetails, StatusExt};
use veilhash::Client;
use veilhash_proto::v1::batch_submit_jobs_request::Content;
use veilhash_proto::v1::veilhash_service_server::{VeilhashService, VeilhashServiceServer};
use veilhash_proto::v1::*;

use crate::support::{KEY, home_with_key, run_in};

/// The id of every job.
pub const JOB: &str = "0190c0de-0000-7000-8000-000000000001";

const MAX_KEY_BYTES: u64 = 2 << 30;

/// What the mock answers, and what it has received.
#[derive(Default)]
pub struct Script {
    /// Answers for the next calls, in place of the server's. `GetStatus` is spared.
    pub interruptions: VecDeque<axum::response::Response>,
    pub result: Vec<u8>,
    pub shape: Option<ResultShape>,
    /// The `bootstraps_done` of the reports before a job's end.
    pub progress: Vec<u64>,
    /// Fills every free text of a reply.
    pub text: String,
    pub has_key: bool,
    pub tags: Vec<bytes::Bytes>,
    /// The bytes of the upload so far, and how many more arrive before it is cut off once.
    pub upload: blake3::Hasher,
    pub cut_upload_after: Option<u64>,
    pub specs: Vec<JobSpec>,
    /// The messages of each submission of rows, and how many arrive before one is cut off once.
    pub submissions: Vec<Vec<submit_job_request::Content>>,
    pub cut_submission_after: Option<usize>,
}

pub struct Mock {
    script: SharedScript,
    pub url: String,
    pub home: TempDir,
}

#[derive(Clone, Default)]
struct SharedScript(Arc<Mutex<Script>>);

impl Mock {
    /// Serves until the test's runtime ends.
    pub fn start() -> Self {
        let script = SharedScript::default();
        let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let url = format!("http://{}", incoming.local_addr().unwrap());
        let routes = Routes::new(VeilhashServiceServer::new(script.clone()))
            .into_axum_router()
            .layer(from_fn_with_state(script.clone(), proxy));
        tokio::spawn(Server::builder().add_routes(routes.into()).serve_with_incoming(incoming));
        script.lock().has_key = true;
        Self { script, url, home: home_with_key() }
    }

    pub fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock()
    }

    pub async fn client(&self) -> Client {
        Client::connect(&self.url).await.unwrap()
    }

    /// Runs the command against the mock. `line` has the arguments, separated by spaces.
    pub fn run(&self, line: &str) -> Result<String, String> {
        let arguments: Vec<&str> = line.split(' ').chain(["--server", &self.url]).collect();
        run_in(self.home.path(), &arguments, b"")
    }
}

/// A refusal as a Veilhash server words it.
pub fn refusal(code: Code, reason: &str, message: &str) -> Status {
    let details = ErrorDetails::with_error_info(reason, veilhash_proto::ERROR_DOMAIN, []);
    Status::with_error_details(code, message, details)
}

async fn proxy(
    axum::extract::State(script): axum::extract::State<SharedScript>,
    request: axum::extract::Request,
    server: Next,
) -> impl IntoResponse {
    let is_spared = request.uri().path().ends_with("/GetStatus");
    let interruption = if is_spared { None } else { script.lock().interruptions.pop_front() };
    match interruption {
        Some(answer) => answer,
        None => server.run(request).await,
    }
}

impl SharedScript {
    fn lock(&self) -> MutexGuard<'_, Script> {
        self.0.lock().unwrap()
    }

    fn ended_job(&self) -> Job {
        let script = self.lock();
        Job {
            id: JOB.to_owned(),
            key_id: KEY.0.id().to_string(),
            algorithm: Algorithm::Keccak256.into(),
            state: JobState::Succeeded.into(),
            detail: script.text.clone(),
            failure_reason: script.text.clone(),
            arithmetic: script.text.clone(),
            end_time: Some(Default::default()),
            result: script.shape,
            ..Default::default()
        }
    }

    fn key(&self) -> Key {
        let script = self.lock();
        Key {
            id: KEY.0.id().to_string(),
            parameters: script.text.clone(),
            accepted_tags: script.tags.clone(),
            ..Default::default()
        }
    }
}

type Reply<T> = Result<Response<T>, Status>;
type Replies<T> = BoxStream<'static, Result<T, Status>>;

#[tonic::async_trait]
impl VeilhashService for SharedScript {
    type WatchJobStream = Replies<WatchJobResponse>;
    type FetchResultStream = Replies<FetchResultResponse>;

    async fn upload_key(
        &self,
        request: Request<Streaming<UploadKeyRequest>>,
    ) -> Reply<UploadKeyResponse> {
        let mut messages = request.into_inner();
        let first = messages.message().await?.unwrap();
        if first.size > MAX_KEY_BYTES {
            return Err(refusal(Code::InvalidArgument, "TOO_LARGE", "the key is past the limit"));
        }
        if first.key_id.is_empty() {
            return Err(refusal(Code::FailedPrecondition, "UPLOAD_INCOMPLETE", "nothing is here"));
        }
        while let Some(message) = messages.message().await? {
            let mut script = self.lock();
            let received = script.upload.update(&message.chunk).count();
            if script.cut_upload_after.take_if(|&mut cut| received >= cut).is_some() {
                return Err(Status::unavailable("the upload is cut off"));
            }
        }
        self.lock().tags = first.accepted_tags;
        Ok(Response::new(UploadKeyResponse { key: Some(self.key()) }))
    }

    async fn get_key_upload(&self, _: Request<GetKeyUploadRequest>) -> Reply<GetKeyUploadResponse> {
        Ok(Response::new(GetKeyUploadResponse { received_bytes: self.lock().upload.count() }))
    }

    async fn get_key(&self, _: Request<GetKeyRequest>) -> Reply<GetKeyResponse> {
        if !self.lock().has_key {
            return Err(refusal(Code::NotFound, "KEY_NOT_FOUND", "there is no key"));
        }
        Ok(Response::new(GetKeyResponse { key: Some(self.key()) }))
    }

    async fn list_keys(&self, _: Request<ListKeysRequest>) -> Reply<ListKeysResponse> {
        Ok(Response::new(ListKeysResponse { keys: vec![self.key()], ..Default::default() }))
    }

    async fn delete_key(&self, _: Request<DeleteKeyRequest>) -> Reply<DeleteKeyResponse> {
        Ok(Response::new(DeleteKeyResponse {}))
    }

    async fn submit_job(
        &self,
        request: Request<Streaming<SubmitJobRequest>>,
    ) -> Reply<SubmitJobResponse> {
        let mut messages = request.into_inner();
        let mut received = Vec::new();
        while let Some(message) = messages.message().await? {
            received.extend(message.content);
            let mut script = self.lock();
            if script.cut_submission_after.take_if(|&mut cut| received.len() == cut).is_some() {
                script.submissions.push(received);
                return Err(Status::unavailable("the submission is cut off"));
            }
        }
        if !matches!(received.last(), Some(submit_job_request::Content::End(_))) {
            return Err(refusal(Code::InvalidArgument, "INVALID_REQUEST", "the rows have no end"));
        }
        self.lock().submissions.push(received);
        Ok(Response::new(SubmitJobResponse { job: Some(self.ended_job()) }))
    }

    async fn batch_submit_jobs(
        &self,
        request: Request<Streaming<BatchSubmitJobsRequest>>,
    ) -> Reply<BatchSubmitJobsResponse> {
        let messages: Vec<_> = (request.into_inner().try_collect().await)
            .map_err(|status| refusal(status.code(), "STREAM_FAILED", status.message()))?;
        for message in messages {
            if let Some(Content::Spec(spec)) = message.content {
                self.lock().specs.push(spec);
            }
        }
        Ok(Response::new(BatchSubmitJobsResponse { jobs: vec![self.ended_job()] }))
    }

    async fn get_job(&self, _: Request<GetJobRequest>) -> Reply<GetJobResponse> {
        Ok(Response::new(GetJobResponse { job: Some(self.ended_job()) }))
    }

    async fn watch_job(&self, _: Request<WatchJobRequest>) -> Reply<Self::WatchJobStream> {
        let progress = self.lock().progress.clone();
        let running = |bootstraps_done| Job { bootstraps_done, end_time: None, ..self.ended_job() };
        let jobs: Vec<Job> = progress.into_iter().map(running).chain([self.ended_job()]).collect();
        let reports = stream::iter(jobs).map(|job| Ok(WatchJobResponse { job: Some(job) }));
        Ok(Response::new(reports.boxed()))
    }

    async fn list_jobs(&self, _: Request<ListJobsRequest>) -> Reply<ListJobsResponse> {
        Ok(Response::new(ListJobsResponse { jobs: vec![self.ended_job()], ..Default::default() }))
    }

    async fn cancel_job(&self, _: Request<CancelJobRequest>) -> Reply<CancelJobResponse> {
        Ok(Response::new(CancelJobResponse { job: Some(self.ended_job()) }))
    }

    async fn delete_job(&self, _: Request<DeleteJobRequest>) -> Reply<DeleteJobResponse> {
        Ok(Response::new(DeleteJobResponse {}))
    }

    async fn fetch_result(&self, _: Request<FetchResultRequest>) -> Reply<Self::FetchResultStream> {
        let chunks = veilhash_runtime::chunks(self.lock().result.clone().into());
        let pieces = stream::iter(chunks).map(|chunk| Ok(FetchResultResponse { chunk }));
        Ok(Response::new(pieces.boxed()))
    }

    async fn get_status(&self, _: Request<GetStatusRequest>) -> Reply<GetStatusResponse> {
        let text = self.lock().text.clone();
        let worker = Worker {
            name: text.clone(),
            backend: text.clone(),
            arithmetic: text.clone(),
            ..Default::default()
        };
        let status =
            GetStatusResponse { version: text, workers: vec![worker], ..Default::default() };
        Ok(Response::new(status))
    }
}
