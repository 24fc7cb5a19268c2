//! Gathers what a claimed job computes on: its key, its rows with their parts, and its program.

mod parts;

use std::collections::BTreeMap;

use bytes::Bytes;
use veilhash_circuit::Request;
use veilhash_keys::{EngineKind, JobDescription, Parameters, PlanError, ResultFormat, Wires};
use veilhash_scheduler::Work;

pub(crate) use parts::PartFile;
use parts::{RowInputs, group_rows, single_row};

use crate::dispatch::Setback;
use crate::program::Program;
use crate::rows::RowsMode;
use crate::services::Services;
use crate::store::{Blob, Holder, JobFailure, JobRecord, Role, StoreError, StoredSpec};

/// What stays the same while a job runs.
pub(crate) struct JobInputs {
    pub key: KeyFile,
    /// Each row, as the engine describes it to workers.
    pub descriptions: Vec<Bytes>,
    /// The encrypted parts, by their row and their place in it.
    parts: BTreeMap<(usize, usize), PartFile>,
    pub program: Program,
    /// The program's fingerprint, in hex.
    pub fingerprint: String,
    /// Whether two workers must agree on each task.
    pub is_checked: bool,
}

/// The key that a job's engine computes with.
#[derive(Clone)]
pub(crate) struct KeyFile {
    pub holder: Holder,
    /// The file's pieces, of which there is at least one.
    pub blobs: Vec<Blob>,
    /// For the batch key of a `tfhe-rs` key, the evaluation key, which reads and writes its values.
    pub companion: Option<Box<KeyFile>>,
}

impl JobInputs {
    /// Gathers the inputs of a job that `owner` has claimed.
    pub async fn load(services: &Services, owner: &str, job: &JobRecord) -> Result<Self, Setback> {
        let store = &services.store;
        let Some(key) = store.key(&job.tenant, job.key).await? else { return Err(no_key("key")) };
        let parameters = services.catalogue.find(&key.info.parameters).map_err(unsupported)?;
        let spec = store.spec(job.whole_job()).await?.ok_or(StoreError::Damaged("row"))?;
        let format = format_of(job, &spec);
        // Get the parts before compiling. If the store makes the job wait, no compile is wasted.
        let rows = match job.group {
            Some(group) => group_rows(store, &job.tenant, group).await?,
            None => vec![single_row(store, owner, job, spec).await?],
        };

        let mut requests = Vec::new();
        let mut descriptions = Vec::new();
        let mut parts = BTreeMap::new();
        for (row, RowInputs { request, files }) in rows.into_iter().enumerate() {
            let hashes: Vec<_> = files.values().map(PartFile::hash).collect::<Result<_, _>>()?;
            descriptions
                .push(JobDescription::new(request.clone(), format, &hashes).encode().into());
            parts.extend(files.into_iter().map(|(place, file)| ((row, place), file)));
            requests.push(request);
        }
        let (program, fingerprint) =
            compile(services, job, requests, parameters).await.map_err(unsupported)?;
        let key = KeyFile::find(services, job, parameters).await?;
        let fingerprint = hex::encode(fingerprint);
        Ok(Self { key, descriptions, parts, program, fingerprint, is_checked: job.checked })
    }

    /// The encrypted parts that a task reads, each with its row and its place.
    pub fn input_parts(&self, work: &Work) -> Vec<((usize, usize), PartFile)> {
        let Work::Stages(stages) = work else { return Vec::new() };
        let read = self.program.parts_read(stages.clone()).into_iter();
        read.filter_map(|at| Some((at, self.parts.get(&at)?.clone()))).collect()
    }
}

impl KeyFile {
    /// The name by which workers fetch and cache it.
    pub fn handle(&self) -> String {
        let own = &self.blobs[0].name;
        self.companion.as_ref().map_or_else(|| own.clone(), |key| format!("{own} {}", key.handle()))
    }

    async fn find(
        services: &Services,
        job: &JobRecord,
        parameters: &Parameters,
    ) -> Result<Self, Setback> {
        let store = &services.store;
        let evaluation_key = async {
            let holder = Holder::new(&job.tenant, job.key);
            let blobs = vec![store.blob(&holder, Role::Key).await?];
            Ok(Self { holder, blobs, companion: None })
        };
        if job.engine == EngineKind::Gates {
            return evaluation_key.await;
        }
        let holder = Holder::new(&job.tenant, job.batch_key.ok_or_else(|| no_key("batch key"))?);
        let blobs = store.blobs(&holder, Role::BatchKey).await?;
        if blobs.is_empty() {
            return Err(no_key("batch key"));
        }
        let companion = match parameters.is_native() {
            true => None,
            false => Some(Box::new(evaluation_key.await?)),
        };
        Ok(Self { holder, blobs, companion })
    }
}

async fn compile(
    services: &Services,
    job: &JobRecord,
    rows: Vec<Request>,
    parameters: &'static Parameters,
) -> Result<(Program, [u8; 32]), PlanError> {
    let plans = &services.plans;
    if job.engine == EngineKind::Batch {
        let plan = plans.group(&job.tenant, rows, parameters).await?;
        let fingerprint = plan.fingerprint();
        return Ok((Program::Group(plan), fingerprint));
    }
    let (circuit, fingerprint) = plans.circuit(&job.tenant, &rows[0], parameters).await?;
    Ok((Program::Circuit(circuit, Wires::new(parameters)), fingerprint))
}

/// The format of a job's result, or of a group's. Below a Merkle root, nobody fetches one.
fn format_of(job: &JobRecord, spec: &StoredSpec) -> ResultFormat {
    let is_below_root = job.group.zip(spec.groups.as_ref()).is_some_and(|(group, groups)| {
        groups.mode == RowsMode::MerkleRoot && group.number + 1 < groups.count()
    });
    if is_below_root { ResultFormat::default() } else { spec.format }
}

fn no_key(what: &str) -> Setback {
    let detail = format!("its {what} is no longer stored; upload it and submit again");
    Setback::Final(JobFailure::new("KEY_NOT_FOUND", detail))
}

fn unsupported(error: impl ToString) -> Setback {
    Setback::Final(JobFailure::new("UNSUPPORTED", error))
}
