//! Checks a submitted job against its key and the earlier jobs that it reads, and works out its cost.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use veilhash_circuit::{Part, Request};
use veilhash_keys::{
    CiphertextShape, Cost, EngineKind, GroupPlan, KeyInfo, Parameters, PlanError, ResultFormat,
};
use veilhash_proto::v1 as api;
use veilhash_proto::v1::part::Value;
use veilhash_scheduler::JobId;

use super::lists::{Lists, Position, is_from_list};
use super::parts::{self, in_part};
use super::{Call, Refusal, convert};
use crate::engine_of;
use crate::proofs::CrsFile;
use crate::store::{JobFailure, JobState, NewJob, Source, StoredSpec, Summary};

/// The most earlier jobs whose results one job takes.
const MAX_SOURCES: usize = 10_000;

/// A native message up to this size is checked sooner than another thread could be woken for it.
const QUICK_MESSAGE_BYTES: usize = 16 << 10;

/// A job that is being checked.
pub(super) struct Submission<'a> {
    pub call: &'a Call,
    pub spec: &'a api::JobSpec,
    pub id: JobId,
    pub parameters: &'static Parameters,
    format: ResultFormat,
    pub key: Arc<KeyInfo>,
    has_batch_key: bool,
    earlier: HashMap<JobId, Earlier>,
    lists: Lists<'a>,
    /// The risk of expanding, on gates, the values that were taken from lists.
    expansion: Cost,
}

/// What a job needs to know of an earlier one whose result it takes.
#[derive(Clone, Copy)]
struct Earlier {
    shape: CiphertextShape,
    /// How many rows' values the result holds. Zero for one value.
    rows: u64,
    /// About the size of one value as a part.
    part_bytes: u64,
}

/// The encrypted parts of one message.
#[derive(Default)]
pub(super) struct Secrets {
    /// The files that the caller sent, each with its part's place.
    pub files: Vec<(usize, Bytes)>,
    pub sources: Vec<Source>,
    /// About what the files of `sources` will take.
    pub source_bytes: u64,
}

impl Secrets {
    pub fn bytes(&self) -> u64 {
        self.source_bytes + self.files.iter().map(|(_, file)| file.len() as u64).sum::<u64>()
    }
}

impl<'a> Submission<'a> {
    pub async fn new(
        call: &'a Call,
        spec: &'a api::JobSpec,
        crs: Option<CrsFile>,
    ) -> Result<Self, Refusal> {
        let key = call.key(convert::key_id(&spec.key_id)?).await?;
        let parameters =
            call.services().catalogue.find(&key.info.parameters).map_err(Refusal::invalid)?;
        let info = Arc::new(key.info);
        Ok(Self {
            call,
            spec,
            id: JobId::now_v7(),
            parameters,
            format: convert::format(spec.format)?,
            has_batch_key: key.batch_key.is_some(),
            lists: Lists::new(call, Arc::clone(&info), parameters, crs),
            expansion: Cost::NOTHING,
            key: info,
            earlier: HashMap::new(),
        })
    }

    /// Checks the parts of one message, which may be a `row`. `hold` is told how much memory the
    /// job's lists and this message's values from them take, whenever that changes.
    pub async fn parts(
        &mut self,
        parts: &[api::Part],
        row: Option<u64>,
        mut hold: impl FnMut(u64) -> Result<(), Refusal>,
    ) -> Result<(Vec<Part>, Secrets), Refusal> {
        let mut value_bytes = 0;
        let mut secrets = Secrets::default();
        let mut shapes = Vec::new();
        let leaves: Vec<(usize, &api::Part)> = parts::leaves(parts).collect();
        for (place, (number, part)) in leaves.into_iter().enumerate() {
            match &part.value {
                Some(Value::Ciphertext(file)) if is_from_list(part, file) => {
                    let value =
                        self.lists.value(part, file, Position { row, part: number }).await?;
                    value_bytes += value.file.len() as u64;
                    hold(self.list_bytes() + value_bytes)?;
                    self.expansion += Cost { log2_failure: value.log2_failure, ..Cost::NOTHING };
                    secrets.files.push((place, value.file.into()));
                    shapes.push(value.shape);
                }
                Some(Value::Ciphertext(file)) => {
                    let shape = self.inspect(file.clone()).await;
                    shapes.push(shape.map_err(|error| Refusal::BadPart(number, error))?);
                    secrets.files.push((place, file.clone()));
                }
                Some(Value::JobId(id)) => {
                    let job = convert::job_id(id)?;
                    let earlier = self.earlier(job).await?;
                    let row = earlier.row(job, part.index).map_err(|why| in_part(number, why))?;
                    secrets.sources.push(Source { part: place, job, row });
                    secrets.source_bytes += earlier.part_bytes;
                    shapes.push(earlier.shape);
                }
                _ => {}
            }
        }
        Ok((parts::typed(parts, shapes)?, secrets))
    }

    /// The memory that the job's lists take.
    pub fn list_bytes(&self) -> u64 {
        self.lists.memory()
    }

    /// What the spec asks for, of these parts.
    pub fn request(&self, parts: Vec<Part>) -> Result<Request, Refusal> {
        let spec = self.spec;
        let request = Request {
            algorithm: convert::algorithm(spec.algorithm)?,
            length: spec.length.map(|length| length as usize),
            layout: convert::layout(spec.layout)?,
            parts,
            slice: spec.slice.map(|slice| slice.start as usize..slice.end as usize),
            equals: spec.equals.as_ref().map(|value| value.to_vec()),
            output: self.parameters.kind.output_encoding(),
        };
        if !spec.compare {
            return Ok(request);
        }
        let comparison = Request::comparison(request.parts, request.equals, request.output);
        let comparison = comparison.map_err(PlanError::from)?;
        match (request.length, request.slice) {
            (None, None) => Ok(comparison),
            _ => {
                Err(Refusal::invalid("a comparison hashes nothing, so it takes no length or slice"))
            }
        }
    }

    /// The engine for a job whose result comes from this request. It depends on nothing but the spec
    /// and the uploaded keys, so that replicas agree.
    pub fn engine(&self, request: &Request, has_more_rows: bool) -> Result<EngineKind, Refusal> {
        request.check().map_err(PlanError::from)?;
        self.key.check_format(self.parameters, request, self.format).map_err(Refusal::invalid)?;
        let arithmetic = &self.spec.arithmetic;
        let implied = (!arithmetic.is_empty()).then(|| engine_of(arithmetic));
        let named = convert::engine(self.spec.engine)?;
        if let Some((named, implied)) = named.zip(implied).filter(|(one, other)| one != other) {
            return Err(Refusal::Invalid(format!(
                "the arithmetic version {arithmetic} belongs to the engine {implied}, not to {named}"
            )));
        }
        let fitness = GroupPlan::check(request);
        match (named.or(implied), fitness) {
            (Some(EngineKind::Batch), Err(unfit)) => Err(Refusal::invalid(unfit)),
            (Some(EngineKind::Batch), _) if !self.has_batch_key => {
                Err(Refusal::NoBatchKey(self.key.id))
            }
            (Some(engine), _) => Ok(engine),
            (None, Ok(())) if self.has_batch_key && has_more_rows => Ok(EngineKind::Batch),
            (None, Ok(())) if self.has_batch_key => {
                Ok(EngineKind::faster_for(request, self.parameters))
            }
            (None, _) => Ok(EngineKind::Gates),
        }
    }

    /// What one group costs, unless it is too noisy. On gates a group has one row.
    pub async fn cost(&self, engine: EngineKind, rows: Vec<Request>) -> Result<Cost, Refusal> {
        let plans = &self.call.services().plans;
        let tenant = &self.call.tenant;
        if engine == EngineKind::Batch {
            let mut cost = Cost::of_group(&plans.group(tenant, rows, self.parameters).await?);
            cost.result_bytes += 2 * self.key.tag.len() as u64;
            return Ok(cost);
        }
        let mut cost = plans.cost(tenant, &rows[0], self.parameters).await?;
        if self.format == ResultFormat::List {
            cost.result_bytes = self.parameters.list_bytes(&rows[0]);
        }
        // Each half of a result carries the key's tag, which may be of any length.
        cost.result_bytes += 2 * self.key.tag.len() as u64;
        Ok(cost)
    }

    /// About the size of a request's result as a later job's part.
    pub fn part_bytes(&self, engine: EngineKind, request: &Request) -> Result<u64, Refusal> {
        Ok(match engine {
            EngineKind::Gates => self.parameters.full_digest_bytes(request),
            EngineKind::Batch => {
                // Only the result's size matters, so an empty message stands in for a long one.
                let empty =
                    Request { layout: Default::default(), parts: Vec::new(), ..request.clone() };
                GroupPlan::new(&[empty], self.parameters)?.full_digest_bytes()
            }
        })
    }

    /// What is stored of the job's spec, if it has no rows.
    pub fn stored_spec(&self, request: Request, sources: Vec<Source>) -> StoredSpec {
        StoredSpec { request, format: self.format, sources, groups: None }
    }

    /// The job, without its files, once all its proofs are verified. It reserves the room for the files
    /// that it will make.
    pub async fn new_job(
        &mut self,
        fingerprint: String,
        spec: StoredSpec,
        engine: EngineKind,
        mut cost: Cost,
    ) -> Result<NewJob, Refusal> {
        self.lists.verify().await?;
        if engine == EngineKind::Gates {
            cost += self.expansion;
        }
        Ok(NewJob {
            id: self.id,
            request_id: self.spec.request_id.clone(),
            fingerprint,
            key: self.key.id,
            summary: Summary {
                algorithm: spec.request.algorithm,
                bootstraps: cost.bootstraps,
                log2_failure: cost.log2_failure,
                rerandomized: self.key.rerandomizes,
                result: Some(spec.result_shape()),
                rows: 0,
            },
            engine,
            gates: cost.gates,
            checked: self.spec.checked,
            arithmetic: self.spec.arithmetic.clone(),
            reserved: cost.result_bytes + cost.full_digest_bytes,
            spec,
            parts: Vec::new(),
            pages: 0,
        })
    }

    /// Checks a ciphertext against the key, and gives its shape.
    async fn inspect(&self, file: Bytes) -> Result<CiphertextShape, veilhash_keys::Error> {
        let key = Arc::clone(&self.key);
        let parameters = self.parameters;
        let is_quick = parameters.is_native() && file.len() <= QUICK_MESSAGE_BYTES;
        let contained = move || crate::panics::contain(|| key.inspect(parameters, &file));
        let inspected = if is_quick { contained() } else { crate::blocking(contained).await };
        inspected.unwrap_or(Err(veilhash_keys::Error::Damaged))
    }

    async fn earlier(&mut self, id: JobId) -> Result<Earlier, Refusal> {
        if let Some(earlier) = self.earlier.get(&id) {
            return Ok(*earlier);
        }
        if self.earlier.len() == MAX_SOURCES {
            return Err(Refusal::Invalid(format!(
                "a job takes the results of at most {MAX_SOURCES} jobs"
            )));
        }
        let job = self.call.job(id).await?;
        if job.key != self.key.id {
            return Err(Refusal::BadSource(format!(
                "job {id} is under key {}, not under this job's",
                job.key
            )));
        }
        if matches!(job.state, JobState::Failed | JobState::Cancelled) {
            return Err(Refusal::BadSource(JobFailure::stranded(id, Some(&job)).detail));
        }
        let spec = self.call.store().spec(id).await?.ok_or(Refusal::NoJob(id))?;
        if spec.groups.as_ref().is_some_and(|groups| !groups.keeps_digests) {
            return Err(Refusal::BadSource(format!(
                "job {id} has too many rows to keep them for later jobs; submit fewer at a time, or use the batch engine"
            )));
        }
        let earlier = Earlier {
            shape: CiphertextShape::of_result(&spec.request),
            rows: spec.result_shape().rows,
            part_bytes: self.part_bytes(job.engine, &spec.request)?,
        };
        self.earlier.insert(id, earlier);
        Ok(earlier)
    }
}

impl Earlier {
    /// The row that a part's index picks.
    fn row(self, job: JobId, index: Option<u64>) -> Result<u64, String> {
        match (index, self.rows.max(1)) {
            (None, 1) => Ok(0),
            (Some(index), values) if index < values => Ok(index),
            (None, rows) => {
                Err(format!("job {job} has {rows} rows; give the index of one, from 0"))
            }
            (Some(index), values) => {
                Err(format!("job {job} has no index {index}; its last is {}", values - 1))
            }
        }
    }
}
