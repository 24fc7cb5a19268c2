//! The gRPC services. This file only authenticates the clients' calls and routes them.

mod access;
mod batch_key;
mod convert;
mod fingerprint;
mod jobs;
mod keys;
mod lists;
mod outlook;
mod pages;
mod parts;
mod refusal;
mod results;
mod row_stream;
mod rows;
mod session;
mod submission;
mod submit;
mod upload;
mod workers;

use std::sync::Arc;

use futures::stream::BoxStream;
use tonic::{Request, Response, Status, Streaming};
use veilhash_proto::v1 as api;
use veilhash_proto::v1::veilhash_service_server::VeilhashService;

use access::Caller;
pub(crate) use access::{Access, DEFAULT_TENANT, Guard};
use refusal::Refusal;
pub(crate) use workers::WorkerApi;

use crate::Dispatcher;
use crate::intake::Intake;
use crate::proofs::Proofs;
use crate::services::Services;
use crate::store::Store;

type Reply<T> = Result<Response<T>, Status>;
type Replies<T> = BoxStream<'static, Result<T, Status>>;

/// The service that tenants call.
#[derive(Clone)]
pub(crate) struct ClientApi {
    pub services: Arc<Services>,
    pub dispatcher: Dispatcher,
    pub access: Arc<Access>,
    pub intake: Arc<Intake>,
    pub proofs: Arc<Proofs>,
}

/// An authenticated call. It can reach only its own tenant's keys and jobs.
struct Call {
    tenant: String,
    caller: Caller,
    api: ClientApi,
}

impl ClientApi {
    /// Authenticates a request, and passes it to `answer` as a call of its tenant.
    async fn answer<In, Out, Answer>(
        &self,
        request: Request<In>,
        answer: impl FnOnce(Call, In) -> Answer,
    ) -> Reply<Out>
    where
        Answer: Future<Output = Result<Out, Refusal>>,
    {
        let caller = Caller::of(&request);
        let call = Call { tenant: self.access.tenant(&caller).await?, caller, api: self.clone() };
        Ok(Response::new(answer(call, request.into_inner()).await?))
    }
}

impl Call {
    fn services(&self) -> &Services {
        &self.api.services
    }

    fn store(&self) -> &Store {
        &self.api.services.store
    }

    /// Refuses to store `bytes` more if that would pass the tenant's limit.
    async fn check_room(&self, bytes: u64) -> Result<(), Refusal> {
        let limit = self.services().limits.max_stored;
        match self.store().stored_bytes(&self.tenant).await?.saturating_add(bytes) <= limit.0 {
            true => Ok(()),
            false => Err(Refusal::StorageQuota(limit)),
        }
    }
}

#[tonic::async_trait]
impl VeilhashService for ClientApi {
    type WatchJobStream = Replies<api::WatchJobResponse>;
    type FetchResultStream = Replies<api::FetchResultResponse>;

    async fn upload_key(
        &self,
        request: Request<Streaming<api::UploadKeyRequest>>,
    ) -> Reply<api::UploadKeyResponse> {
        self.answer(request, Call::upload_key).await
    }

    async fn get_key_upload(
        &self,
        request: Request<api::GetKeyUploadRequest>,
    ) -> Reply<api::GetKeyUploadResponse> {
        self.answer(request, Call::get_key_upload).await
    }

    async fn get_key(&self, request: Request<api::GetKeyRequest>) -> Reply<api::GetKeyResponse> {
        self.answer(request, Call::get_key).await
    }

    async fn list_keys(
        &self,
        request: Request<api::ListKeysRequest>,
    ) -> Reply<api::ListKeysResponse> {
        self.answer(request, Call::list_keys).await
    }

    async fn delete_key(
        &self,
        request: Request<api::DeleteKeyRequest>,
    ) -> Reply<api::DeleteKeyResponse> {
        self.answer(request, Call::delete_key).await
    }

    async fn submit_job(
        &self,
        request: Request<Streaming<api::SubmitJobRequest>>,
    ) -> Reply<api::SubmitJobResponse> {
        self.answer(request, Call::submit_job).await
    }

    async fn batch_submit_jobs(
        &self,
        request: Request<Streaming<api::BatchSubmitJobsRequest>>,
    ) -> Reply<api::BatchSubmitJobsResponse> {
        self.answer(request, Call::batch_submit_jobs).await
    }

    async fn get_job(&self, request: Request<api::GetJobRequest>) -> Reply<api::GetJobResponse> {
        self.answer(request, Call::get_job).await
    }

    async fn watch_job(
        &self,
        request: Request<api::WatchJobRequest>,
    ) -> Reply<Self::WatchJobStream> {
        self.answer(request, Call::watch_job).await
    }

    async fn list_jobs(
        &self,
        request: Request<api::ListJobsRequest>,
    ) -> Reply<api::ListJobsResponse> {
        self.answer(request, Call::list_jobs).await
    }

    async fn cancel_job(
        &self,
        request: Request<api::CancelJobRequest>,
    ) -> Reply<api::CancelJobResponse> {
        self.answer(request, Call::cancel_job).await
    }

    async fn delete_job(
        &self,
        request: Request<api::DeleteJobRequest>,
    ) -> Reply<api::DeleteJobResponse> {
        self.answer(request, Call::delete_job).await
    }

    async fn fetch_result(
        &self,
        request: Request<api::FetchResultRequest>,
    ) -> Reply<Self::FetchResultStream> {
        self.answer(request, Call::fetch_result).await
    }

    async fn get_status(
        &self,
        request: Request<api::GetStatusRequest>,
    ) -> Reply<api::GetStatusResponse> {
        self.answer(request, Call::get_status).await
    }
}
