//! Following, stopping and deleting jobs.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use tokio::sync::broadcast;
use veilhash_proto::v1 as api;

use super::{Call, Refusal, Replies, convert};
use crate::dispatch::Notice;
use crate::store::{Ending, Holder, JobRecord, JobState};
use veilhash_scheduler::JobId;

/// How often a watch looks for progress, and for endings on other coordinators.
const WATCH_PERIOD: Duration = Duration::from_millis(500);

/// How often a watch repeats a job that has not changed. Proxies cut a call that is silent for 60 s.
const WATCH_KEEPALIVE: Duration = Duration::from_secs(10);

impl Call {
    pub async fn get_job(
        self,
        request: api::GetJobRequest,
    ) -> Result<api::GetJobResponse, Refusal> {
        let job = self.job(convert::job_id(&request.job_id)?).await?;
        let (jobs_ahead, seconds_left) = self.outlook(&job).await?;
        let job = api::Job { jobs_ahead, seconds_left, ..self.describe(job).await? };
        Ok(api::GetJobResponse { job: Some(job) })
    }

    pub async fn watch_job(
        self,
        request: api::WatchJobRequest,
    ) -> Result<Replies<api::WatchJobResponse>, Refusal> {
        let id = convert::job_id(&request.job_id)?;
        let allowance = self.api.access.open_stream(&self.tenant)?;
        let endings = self.api.dispatcher.endings();
        let first = self.describe(self.job(id).await?).await?;
        let changes = stream::try_unfold(
            (self, endings, first.clone(), allowance),
            move |(call, mut endings, last, allowance)| async move {
                let next = call.next_change(id, &last, &mut endings).await?;
                Ok::<_, Refusal>(next.map(|job| (job.clone(), (call, endings, job, allowance))))
            },
        );
        Ok(stream::iter([Ok(first)])
            .chain(changes)
            .map(|job| Ok(api::WatchJobResponse { job: Some(job?) }))
            .boxed())
    }

    pub async fn list_jobs(
        self,
        request: api::ListJobsRequest,
    ) -> Result<api::ListJobsResponse, Refusal> {
        let (size, before) = convert::page(request.page_size, &request.page_token)?;
        let mut records = self.store().jobs(&self.tenant, before, size + 1).await?;
        let next_page_token = convert::end_page(&mut records, size, |job| job.id.to_string());
        let mut jobs = Vec::new();
        for record in records {
            jobs.push(self.describe(record).await?);
        }
        Ok(api::ListJobsResponse { jobs, next_page_token })
    }

    pub async fn cancel_job(
        self,
        request: api::CancelJobRequest,
    ) -> Result<api::CancelJobResponse, Refusal> {
        let id = convert::job_id(&request.job_id)?;
        let job = Holder::new(&self.tenant, id);
        if self.services().end_job(&job, None, &Ending::Cancelled).await? {
            self.api.dispatcher.notify(Notice::JobGone(id));
        }
        Ok(api::CancelJobResponse { job: Some(self.describe(self.job(id).await?).await?) })
    }

    pub async fn delete_job(
        self,
        request: api::DeleteJobRequest,
    ) -> Result<api::DeleteJobResponse, Refusal> {
        let id = convert::job_id(&request.job_id)?;
        if !self.store().delete_job(&Holder::new(&self.tenant, id)).await? {
            return Err(Refusal::JobInUse(self.job(id).await?.id));
        }
        self.api.dispatcher.notify(Notice::JobGone(id));
        self.services().result_lost.notify_one();
        Ok(api::DeleteJobResponse {})
    }

    pub async fn get_status(
        self,
        _: api::GetStatusRequest,
    ) -> Result<api::GetStatusResponse, Refusal> {
        let workers = self.store().database.workers().await?;
        let (queued_jobs, running_jobs) = self.store().count_jobs(Some(&self.tenant)).await?;
        Ok(api::GetStatusResponse {
            version: crate::VERSION.to_owned(),
            workers: workers.into_iter().map(convert::worker).collect(),
            queued_jobs,
            running_jobs,
            stored_bytes: self.store().stored_bytes(&self.tenant).await?,
        })
    }

    pub async fn job(&self, id: JobId) -> Result<JobRecord, Refusal> {
        self.store().job(&self.tenant, id).await?.ok_or(Refusal::NoJob(id))
    }

    /// The job as the API gives it, with the reason if it cannot start.
    pub async fn describe(&self, mut job: JobRecord) -> Result<api::Job, Refusal> {
        if job.state == JobState::Queued
            && let Some(obstacle) = self.obstacle(&job).await?
        {
            job.detail = obstacle;
        }
        if job.summary.result.is_none() {
            job.summary.result = self.store().spec(job.id).await?.map(|spec| spec.result_shape());
        }
        Ok(convert::job(job, self.services().timing.retention))
    }

    /// Waits until the job differs from `last`, or for [`WATCH_KEEPALIVE`], and describes it. Gives
    /// `None` if `last` had ended.
    async fn next_change(
        &self,
        id: JobId,
        last: &api::Job,
        endings: &mut broadcast::Receiver<JobId>,
    ) -> Result<Option<api::Job>, Refusal> {
        let since = Instant::now();
        while last.end_time.is_none() {
            let ends_here = async { while endings.recv().await.is_ok_and(|ended| ended != id) {} };
            tokio::select! {
                _ = tokio::time::timeout(WATCH_PERIOD, ends_here) => {}
                () = self.services().stopping.cancelled() => return Err(Refusal::Dismissed("the coordinator is stopping")),
            }
            self.api.access.tenant(&self.caller).await?;
            let job = self.describe(self.job(id).await?).await?;
            if job != *last || since.elapsed() >= WATCH_KEEPALIVE {
                return Ok(Some(job));
            }
        }
        Ok(None)
    }
}
