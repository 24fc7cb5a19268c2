//! Submitting jobs: reading them off the stream, and queuing them once.

use std::collections::HashSet;

use bytes::BytesMut;
use prost::Message;
use tonic::Streaming;
use veilhash_proto::v1::{self as api, batch_submit_jobs_request, submit_job_request};
use veilhash_scheduler::JobId;

use super::access::{Allowance, next};
use super::fingerprint::Fingerprint;
use super::submission::{Secrets, Submission};
use super::{Call, Refusal, convert, parts};
use crate::dispatch::Notice;
use crate::proofs::CrsFile;
use crate::store::{Holder, NewJob, Role};

/// The most jobs in a batch.
const MAX_BATCH: usize = 1000;

impl Call {
    pub async fn submit_job(
        self,
        mut stream: Streaming<api::SubmitJobRequest>,
    ) -> Result<api::SubmitJobResponse, Refusal> {
        use submit_job_request::Content;
        let mut specs = Specs::new(&self, 1)?;
        while let Some(message) = next(&mut stream).await? {
            match message.content {
                Some(Content::Spec(spec)) => match convert::rows_mode(spec.rows)? {
                    Some(mode) if specs.specs.is_empty() => {
                        let crs = specs.crs()?;
                        let id =
                            self.submit_rows(&spec, crs, mode, stream, specs.allowance).await?;
                        return Ok(api::SubmitJobResponse {
                            job: self.announce(vec![id]).await?.pop(),
                        });
                    }
                    _ => specs.add(spec)?,
                },
                Some(Content::Chunk(chunk)) => specs.extend(&chunk)?,
                Some(Content::CrsChunk(chunk)) => specs.extend_crs(&chunk)?,
                Some(Content::Row(_) | Content::End(_)) => {
                    return Err(Refusal::invalid("rows must follow a spec that sets `rows`"));
                }
                None => return Err(no_content()),
            }
        }
        Ok(api::SubmitJobResponse { job: self.submit(specs).await?.pop() })
    }

    pub async fn batch_submit_jobs(
        self,
        mut stream: Streaming<api::BatchSubmitJobsRequest>,
    ) -> Result<api::BatchSubmitJobsResponse, Refusal> {
        use batch_submit_jobs_request::Content;
        let mut specs = Specs::new(&self, MAX_BATCH)?;
        while let Some(message) = next(&mut stream).await? {
            match message.content.ok_or_else(no_content)? {
                Content::Spec(spec) => specs.add(spec)?,
                Content::Chunk(chunk) => specs.extend(&chunk)?,
                Content::CrsChunk(chunk) => specs.extend_crs(&chunk)?,
            }
        }
        Ok(api::BatchSubmitJobsResponse { jobs: self.submit(specs).await? })
    }

    /// The job that was submitted before with this request id and this fingerprint, if any.
    pub async fn repeated(
        &self,
        request_id: &str,
        fingerprint: &str,
    ) -> Result<Option<JobId>, Refusal> {
        match self.store().job_by_request_id(&self.tenant, request_id).await? {
            Some(earlier) if earlier.fingerprint != fingerprint => {
                Err(Refusal::RequestIdReused(earlier.id))
            }
            earlier => Ok(earlier.map(|earlier| earlier.id)),
        }
    }

    /// Refuses to queue so many more jobs if that would pass the tenant's limit.
    pub async fn check_queue(&self, jobs: usize) -> Result<(), Refusal> {
        let limit = self.services().limits.max_queued_jobs;
        let (queued, running) = self.store().count_jobs(Some(&self.tenant)).await?;
        if queued + running + jobs as u64 > limit { Err(Refusal::QueueFull(limit)) } else { Ok(()) }
    }

    /// Queues jobs whose files have been written, unless a concurrent submission has taken one of
    /// their request ids. Tells whether it did.
    pub async fn add_jobs(&self, jobs: &[NewJob]) -> Result<bool, Refusal> {
        let is_queued = self.store().add_jobs(&self.tenant, jobs).await?;
        for job in jobs.iter().filter(|_| is_queued) {
            tracing::info!(job = %job.id, tenant = self.tenant, engine = %job.engine, bootstraps = job.summary.bootstraps, "a job was queued");
        }
        Ok(is_queued)
    }

    async fn submit(&self, specs: Specs) -> Result<Vec<api::Job>, Refusal> {
        let Specs { specs, mut allowance, next_crs, .. } = specs;
        if !next_crs.is_empty() {
            return Err(Refusal::invalid("a CRS must come before the specs that it serves"));
        }
        if specs.is_empty() {
            return Err(Refusal::invalid("the call has no spec"));
        }
        let mut request_ids = HashSet::new();
        if specs
            .iter()
            .any(|(spec, _)| !spec.request_id.is_empty() && !request_ids.insert(&spec.request_id))
        {
            return Err(Refusal::invalid("two jobs of the batch have the same request id"));
        }
        // The loop repeats only if a concurrent submission takes one of the request ids. The next
        // pass then finds that submission's job.
        loop {
            if let Some(ids) = self.queue(&specs, &mut allowance).await? {
                return self.announce(ids).await;
            }
        }
    }

    /// Tells the event loop of jobs that have been queued, and describes them.
    async fn announce(&self, ids: Vec<JobId>) -> Result<Vec<api::Job>, Refusal> {
        self.api.dispatcher.notify(Notice::JobsQueued);
        let mut jobs = Vec::new();
        for id in ids {
            jobs.push(self.describe(self.job(id).await?).await?);
        }
        Ok(jobs)
    }

    /// Stores the jobs, and gives their ids. Gives `None` if a concurrent submission took one of
    /// their request ids.
    async fn queue(
        &self,
        specs: &[(api::JobSpec, Option<CrsFile>)],
        allowance: &mut Allowance,
    ) -> Result<Option<Vec<JobId>>, Refusal> {
        let mut ids = Vec::new();
        let mut checked = Vec::new();
        for (spec, crs) in specs {
            let fingerprint = Fingerprint::new(spec, crs.as_ref())?.finish();
            match self.repeated(&spec.request_id, &fingerprint).await? {
                Some(earlier) => ids.push(earlier),
                None => {
                    checked.push(self.check(spec, crs.clone(), fingerprint, allowance).await?);
                    ids.extend(checked.last().map(|(job, _)| job.id));
                }
            }
        }
        if checked.is_empty() {
            return Ok(Some(ids));
        }

        self.check_queue(checked.len()).await?;
        self.check_room(checked.iter().map(|(job, secrets)| job.reserved + secrets.bytes()).sum())
            .await?;
        let mut jobs = Vec::new();
        for (job, Secrets { files, source_bytes, .. }) in checked {
            let files: Vec<_> =
                files.into_iter().map(|(place, file)| (Role::Part, place as u64, file)).collect();
            let parts = self.store().write_blobs(&Holder::new(&self.tenant, job.id), files).await?;
            jobs.push(NewJob { parts, reserved: job.reserved + source_bytes, ..job });
        }
        if self.add_jobs(&jobs).await? {
            return Ok(Some(ids));
        }
        let parts: Vec<_> = jobs.into_iter().flat_map(|job| job.parts).collect();
        self.store().discard(&parts).await?;
        Ok(None)
    }

    async fn check(
        &self,
        spec: &api::JobSpec,
        crs: Option<CrsFile>,
        fingerprint: String,
        allowance: &mut Allowance,
    ) -> Result<(NewJob, Secrets), Refusal> {
        let mut submission = Submission::new(self, spec, crs).await?;
        let held = allowance.held();
        let hold = |bytes| allowance.hold_at_least(held + bytes);
        let (parts, secrets) = submission.parts(&spec.parts, None, hold).await?;
        let request = submission.request(parts)?;
        let engine = submission.engine(&request, false)?;
        let cost = submission.cost(engine, vec![request.clone()]).await?;
        let stored = submission.stored_spec(request, secrets.sources.clone());
        Ok((submission.new_job(fingerprint, stored, engine, cost).await?, secrets))
    }
}

/// The specs that a call has sent so far, with their ciphertexts' chunks joined.
struct Specs {
    /// Each spec, with the CRS that came last before it if it has proofs.
    specs: Vec<(api::JobSpec, Option<CrsFile>)>,
    crs: Option<CrsFile>,
    /// What has come of a CRS since the latest spec.
    next_crs: BytesMut,
    most: usize,
    allowance: Allowance,
}

impl Specs {
    fn new(call: &Call, most: usize) -> Result<Self, Refusal> {
        Ok(Self {
            specs: Vec::new(),
            crs: None,
            next_crs: BytesMut::new(),
            most,
            allowance: call.api.access.open_stream(&call.tenant)?,
        })
    }

    fn add(&mut self, mut spec: api::JobSpec) -> Result<(), Refusal> {
        if self.specs.len() == self.most {
            return Err(Refusal::Invalid(format!("this call takes at most {} jobs", self.most)));
        }
        if convert::rows_mode(spec.rows)?.is_some() {
            return Err(Refusal::invalid("only SubmitJob takes rows"));
        }
        let parts = std::mem::take(&mut spec.parts);
        self.allowance.hold(spec.encoded_len() as u64 + parts::memory(&parts)?)?;
        // Another job's CRS must not enter this one's fingerprint.
        let has_proofs = parts::leaves(&parts).any(|(_, part)| part.proof_metadata.is_some());
        let crs = self.crs()?.filter(|_| has_proofs);
        self.specs.push((api::JobSpec { parts, ..spec }, crs));
        Ok(())
    }

    /// The CRS of the next spec.
    fn crs(&mut self) -> Result<Option<CrsFile>, Refusal> {
        if !self.next_crs.is_empty() {
            let crs = CrsFile::new(self.next_crs.split().freeze());
            self.crs = Some(crs.map_err(|error| Refusal::BadCrs(error.to_string()))?);
        }
        Ok(self.crs.clone())
    }

    fn extend_crs(&mut self, chunk: &[u8]) -> Result<(), Refusal> {
        self.allowance.hold(chunk.len() as u64)?;
        self.next_crs.extend_from_slice(chunk);
        Ok(())
    }

    fn extend(&mut self, chunk: &api::PartChunk) -> Result<(), Refusal> {
        self.allowance.hold(chunk.data.len() as u64)?;
        parts::append(self.specs.last_mut().map_or(&mut [], |(spec, _)| &mut spec.parts), chunk)
    }
}

fn no_content() -> Refusal {
    Refusal::invalid("a message has neither a spec nor a chunk")
}
