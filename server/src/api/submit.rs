//! Submitting jobs: reading them off the stream, checking them, and storing them.

use std::collections::HashSet;

use bytes::{Bytes, BytesMut};
use prost::Message;
use tonic::Streaming;
use veilhash_circuit::{Content, MAX_PARTS, Part, Request, RequestError, SolidityType};
use veilhash_keys::{CiphertextShape, KeyInfo, Parameters, PlanError};
use veilhash_proto::v1 as api;
use veilhash_proto::v1::part::Value;

use super::access::{Allowance, next};
use super::{Call, Refusal, convert};
use crate::dispatch::Notice;
use crate::store::{Holder, JobFailure, JobState, NewJob, Role, Source, StoredSpec, Summary};
use veilhash_scheduler::JobId;

/// The most jobs in a batch.
pub(super) const MAX_BATCH: usize = 1000;

const MAX_NAME_LENGTH: usize = 128;
const MAX_MAC_LENGTH: usize = 64;

/// One message of a `SubmitJob` or `BatchSubmitJobs` stream.
pub(super) enum Submitted {
    Spec(api::JobSpec),
    Chunk(api::PartChunk),
}

/// A job that has been checked, and the files of its encrypted parts.
type Checked = (NewJob, Vec<(Role, u64, Bytes)>);

impl Call {
    pub async fn submit<T>(
        &self,
        mut stream: Streaming<T>,
        read: fn(T) -> Option<Submitted>,
        most: usize,
    ) -> Result<Vec<api::Job>, Refusal> {
        let mut allowance = self.api.access.open_stream(&self.tenant)?;
        let specs = receive(&mut stream, read, most, &mut allowance).await?;
        let mut request_ids = HashSet::new();
        if specs
            .iter()
            .any(|spec| !spec.request_id.is_empty() && !request_ids.insert(&spec.request_id))
        {
            return Err(Refusal::invalid("two jobs of the batch have the same request id"));
        }

        // The loop repeats only if a concurrent submission takes one of the request ids. The next
        // pass then finds that submission's job.
        let ids = loop {
            if let Some(ids) = self.queue(&specs).await? {
                break ids;
            }
        };
        self.api.dispatcher.notify(Notice::JobsQueued);
        let mut jobs = Vec::new();
        for id in ids {
            jobs.push(self.describe(self.job(id).await?).await?);
        }
        Ok(jobs)
    }

    /// Stores the jobs, and gives their ids. Gives `None` if a concurrent submission took one of
    /// their request ids.
    async fn queue(&self, specs: &[api::JobSpec]) -> Result<Option<Vec<JobId>>, Refusal> {
        let mut ids = Vec::new();
        let mut checked = Vec::new();
        for spec in specs {
            let fingerprint = fingerprint(spec)?;
            match self.store().job_by_request_id(&self.tenant, &spec.request_id).await? {
                Some(earlier) if earlier.fingerprint == fingerprint => ids.push(earlier.id),
                Some(earlier) => return Err(Refusal::RequestIdReused(earlier.id)),
                None => {
                    checked.push(self.check(spec, fingerprint).await?);
                    ids.extend(checked.last().map(|(job, _)| job.id));
                }
            }
        }
        if checked.is_empty() {
            return Ok(Some(ids));
        }

        let limit = self.services().limits.max_queued_jobs;
        let mut unfinished = checked.len() as u64;
        for state in [JobState::Queued, JobState::Running] {
            unfinished += self.store().count_jobs(Some(&self.tenant), state).await?;
        }
        if unfinished > limit {
            return Err(Refusal::QueueFull(limit));
        }
        let bytes = |(job, files): &Checked| {
            job.reserved + files.iter().map(|(_, _, file)| file.len() as u64).sum::<u64>()
        };
        self.check_room(checked.iter().map(bytes).sum()).await?;
        let mut jobs = Vec::new();
        for (job, files) in checked {
            let parts = self.store().write_blobs(&Holder::new(&self.tenant, job.id), files).await?;
            jobs.push(NewJob { parts, ..job });
        }
        if !self.store().add_jobs(&self.tenant, &jobs).await? {
            self.store()
                .discard(&jobs.into_iter().flat_map(|job| job.parts).collect::<Vec<_>>())
                .await?;
            return Ok(None);
        }
        for job in jobs {
            tracing::info!(job = %job.id, tenant = self.tenant, bootstraps = job.summary.bootstraps, "a job was queued");
        }
        Ok(Some(ids))
    }

    async fn check(&self, spec: &api::JobSpec, fingerprint: String) -> Result<Checked, Refusal> {
        let key = self.key(convert::key_id(&spec.key_id)?).await?.info;
        let parameters =
            self.services().catalogue.find(&key.parameters).map_err(Refusal::invalid)?;
        let mut parts = Vec::new();
        let mut files = Vec::new();
        let mut sources = Vec::new();
        let mut copied_bytes = 0;
        for (place, part) in spec.parts.iter().enumerate() {
            let in_part = |error: &dyn std::fmt::Display| {
                Refusal::Invalid(format!("part {}: {error}", place + 1))
            };
            let kind = (!part.r#type.is_empty())
                .then(|| part.r#type.parse())
                .transpose()
                .map_err(|error| in_part(&error))?;
            let shape = match part.value.as_ref().ok_or_else(|| in_part(&"it has no value"))? {
                Value::PublicValue(bytes) => {
                    parts.push(Part {
                        kind: kind.unwrap_or(SolidityType::Bytes),
                        content: Content::Public(bytes.to_vec()),
                    });
                    continue;
                }
                Value::Ciphertext(file) => {
                    files.push((Role::Part, place as u64, file.clone()));
                    inspect(&key, parameters, file).await
                }
                Value::Elements(_) | Value::Hash(_) => {
                    return Err(in_part(&"it holds other parts"));
                }
                Value::JobId(id) => {
                    let job = convert::job_id(id)?;
                    let earlier = self.source(job, &key).await?;
                    sources.push(Source { part: place, job });
                    copied_bytes += parameters.full_digest_bytes(&earlier);
                    Ok(CiphertextShape::of_result(&earlier))
                }
            };
            parts.push(
                shape
                    .and_then(|shape| shape.part(kind))
                    .map_err(|error| Refusal::BadPart(place + 1, error))?,
            );
        }

        let request = Request {
            algorithm: convert::algorithm(spec.algorithm)?,
            length: spec.length.map(|length| length as usize),
            layout: convert::layout(spec.layout)?,
            parts,
            slice: spec.slice.map(|slice| slice.start as usize..slice.end as usize),
            equals: spec.equals.as_ref().map(|value| value.to_vec()),
            output: parameters.kind.output_encoding(),
        };
        let cost = self.services().plans.cost(&self.tenant, &request, parameters).await?;
        let format = convert::format(spec.format)?;
        key.check_format(parameters, &request, format).map_err(Refusal::invalid)?;
        // Each half of a result carries the key's tag, which may be of any length.
        let result_bytes = parameters.result_bytes(&request) + 2 * key.tag.len() as u64;
        let reserved = copied_bytes + parameters.full_digest_bytes(&request) + result_bytes;
        let stored = StoredSpec { request, format, sources };
        let job = NewJob {
            id: JobId::now_v7(),
            request_id: spec.request_id.clone(),
            fingerprint,
            key: key.id,
            summary: Summary {
                algorithm: stored.request.algorithm,
                bootstraps: cost.bootstraps,
                log2_failure: cost.failure.log2_total,
                rerandomized: key.rerandomizes,
                result: Some(stored.result_shape()),
            },
            checked: spec.checked,
            arithmetic: spec.arithmetic.clone(),
            reserved,
            spec: stored,
            parts: Vec::new(),
        };
        Ok((job, files))
    }

    /// The request of an earlier job whose result is to be a part.
    async fn source(&self, id: JobId, key: &KeyInfo) -> Result<Request, Refusal> {
        let earlier = self.job(id).await?;
        if earlier.key != key.id {
            return Err(Refusal::BadSource(format!(
                "job {id} is under key {}, not under this job's",
                earlier.key
            )));
        }
        if matches!(earlier.state, JobState::Failed | JobState::Cancelled) {
            return Err(Refusal::BadSource(JobFailure::stranded(id, Some(&earlier)).detail));
        }
        Ok(self.store().spec(id).await?.ok_or(Refusal::NoJob(id))?.request)
    }
}

/// Checks a ciphertext against its key, and tells what it holds.
async fn inspect(
    key: &KeyInfo,
    parameters: &'static Parameters,
    file: &Bytes,
) -> Result<CiphertextShape, veilhash_keys::Error> {
    let key = key.clone();
    let file = file.clone();
    let inspected =
        crate::blocking(move || crate::panics::contain(|| key.inspect(parameters, &file)));
    inspected.await.unwrap_or(Err(veilhash_keys::Error::Damaged))
}

/// Reads the specs off a stream, and joins each ciphertext's chunks.
async fn receive<T>(
    stream: &mut Streaming<T>,
    read: fn(T) -> Option<Submitted>,
    most: usize,
    allowance: &mut Allowance,
) -> Result<Vec<api::JobSpec>, Refusal> {
    let mut specs: Vec<api::JobSpec> = Vec::new();
    while let Some(message) = next(stream).await? {
        match read(message)
            .ok_or_else(|| Refusal::invalid("a message has neither a spec nor a chunk"))?
        {
            Submitted::Spec(_) if specs.len() == most => {
                return Err(Refusal::Invalid(format!("this call takes at most {most} jobs")));
            }
            Submitted::Spec(spec) if spec.parts.len() > MAX_PARTS => {
                return Err(PlanError::from(RequestError::TooManyParts {
                    actual: spec.parts.len(),
                })
                .into());
            }
            Submitted::Spec(spec) => {
                allowance.hold((spec.encoded_len() + size_of_val(&spec.parts[..])) as u64)?;
                specs.push(spec);
            }
            Submitted::Chunk(chunk) => {
                allowance.hold(chunk.data.len() as u64)?;
                let part =
                    specs.last_mut().and_then(|spec| spec.parts.get_mut(chunk.part as usize));
                let Some(api::Part { value: Some(Value::Ciphertext(file)), .. }) = part else {
                    return Err(Refusal::invalid(
                        "a chunk continues no ciphertext of the latest spec",
                    ));
                };
                let mut longer = BytesMut::from(std::mem::take(file));
                longer.extend_from_slice(&chunk.data);
                *file = longer.freeze();
            }
        }
    }
    if specs.is_empty() { Err(Refusal::invalid("the call has no spec")) } else { Ok(specs) }
}

/// A hash of the whole spec, in which a value's MAC stands for its ciphertext. The spec's two free
/// texts are checked here, before they reach the store.
fn fingerprint(spec: &api::JobSpec) -> Result<String, Refusal> {
    for (name, text) in [("request id", &spec.request_id), ("arithmetic", &spec.arithmetic)] {
        if text.len() > MAX_NAME_LENGTH
            || !text.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic())
        {
            return Err(Refusal::Invalid(format!(
                "the {name} must be at most {MAX_NAME_LENGTH} printable ASCII characters"
            )));
        }
    }
    let mut hashed = spec.clone();
    for part in &mut hashed.parts {
        if part.value_mac.len() > MAX_MAC_LENGTH {
            return Err(Refusal::Invalid(format!(
                "a value's MAC has at most {MAX_MAC_LENGTH} bytes"
            )));
        }
        if let Some(Value::Ciphertext(file)) = &mut part.value {
            *file = match part.value_mac.is_empty() {
                true => Bytes::copy_from_slice(blake3::hash(file).as_bytes()),
                false => Bytes::new(),
            };
        }
    }
    Ok(blake3::hash(&hashed.encode_to_vec()).to_string())
}
