//! What a server reports: jobs, keys and workers.
//!
//! Every reply is parsed into these types, which is where its text is made fit for a terminal.

use std::time::Duration;

use prost_types::Timestamp;
use veilhash_proto::v1 as api;
use veilhash_runtime::printable;

use crate::{Algorithm, Engine, Error, JobId, JobState, KeyId, ResultFormat, WorkerState};

/// The limit on a text from the server. An honest server's texts are all shorter.
const MAX_TEXT_CHARACTERS: usize = 1000;

/// A job, as the server last described it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Job {
    /// The id that the server gave the job.
    pub id: JobId,
    /// The key that its ciphertexts are under.
    pub key_id: KeyId,
    /// The hash function.
    pub algorithm: Algorithm,
    /// Whether it waits, runs or has ended.
    pub state: JobState,
    /// Why it waits or why it failed, in words. Otherwise empty.
    pub detail: String,
    /// Why it failed, as a constant such as `SOURCE_UNAVAILABLE`. Otherwise empty.
    pub failure_reason: String,
    /// How many bootstraps its circuit has.
    pub bootstraps: u64,
    /// How many bootstraps are done. The number can fall if a worker is lost.
    pub bootstraps_done: u64,
    /// The probability that noise makes the result wrong is at most two to this power.
    pub log2_failure: f64,
    /// Whether its inputs are re-randomised.
    pub rerandomized: bool,
    /// Whether its tasks run on two workers.
    pub checked: bool,
    /// Its arithmetic version, such as `kernel-1`. Empty until that is settled.
    pub arithmetic: String,
    /// When it was submitted.
    pub create_time: Option<Timestamp>,
    /// When it ended, if it has.
    pub end_time: Option<Timestamp>,
    /// When the server will delete it with its result, if it has ended.
    pub expire_time: Option<Timestamp>,
    /// What its result holds, unless the server is too old to say.
    pub result: Option<ResultShape>,
    /// The form of its result, if its key is a `tfhe-rs` key.
    pub format: Option<ResultFormat>,
    /// What computes it. This is never [`Engine::Auto`].
    pub engine: Engine,
    /// How many rows it has, or zero if it is one message.
    pub rows: u64,
    /// How many rows' values its result holds, or zero if that is one value, as a Merkle root is.
    pub result_rows: u64,
    /// How many of the caller's jobs go before it, while it waits. Only
    /// [`Client::job`](crate::Client::job) gives this.
    pub jobs_ahead: Option<u64>,
    /// About how long it will still take, if the workers' speed is known. Only
    /// [`Client::job`](crate::Client::job) gives this.
    pub time_left: Option<Duration>,
}

/// What a job's result holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResultShape {
    /// The outcome of a comparison.
    Boolean,
    /// This many bytes of the digest.
    Bytes(usize),
}

/// An evaluation key that the server holds.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Key {
    /// The BLAKE3 hash of the uploaded file.
    pub id: KeyId,
    /// The name of its parameter set: `fast`, `compact`, `shared` or `tfhe-rs`.
    pub parameters: String,
    /// The bytes that the server stores for it.
    pub stored_bytes: u64,
    /// Whether it can read and write `tfhe-rs` compressed lists.
    pub compresses: bool,
    /// Whether jobs under it re-randomise their inputs.
    pub rerandomizes: bool,
    /// When it was uploaded.
    pub create_time: Option<Timestamp>,
    /// The `tfhe-rs` tags that values may carry besides the key's own.
    pub accepted_tags: Vec<Vec<u8>>,
    /// The BLAKE3 hash of its batch key's file, if one was uploaded.
    pub batch_key_id: Option<KeyId>,
    /// Whether an earlier release stored it without what compact lists need. Uploading it again adds
    /// that.
    pub outdated: bool,
}

/// A worker that is connected to the service.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Worker {
    /// The name of its credential, and its own.
    pub name: String,
    /// Its back end, such as `cpu (AVX2)`.
    pub backend: String,
    /// Its arithmetic version, such as `kernel-1`.
    pub arithmetic: String,
    /// Its arithmetic version on the batch engine, or empty if it does not run that engine.
    pub batch_arithmetic: String,
    /// How many threads it computes on.
    pub threads: u32,
    /// Its speed on its latest tasks, or zero before the first.
    pub gates_per_second: f64,
    /// What it is doing.
    pub state: WorkerState,
}

/// The service's workers, and the caller's share of its queue and storage.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Status {
    /// The release of the coordinator that answered.
    pub version: String,
    /// The workers of all coordinators.
    pub workers: Vec<Worker>,
    /// How many of the caller's jobs are queued.
    pub queued_jobs: u64,
    /// How many of the caller's jobs are running.
    pub running_jobs: u64,
    /// The bytes that the caller's keys and jobs take.
    pub stored_bytes: u64,
}

impl Job {
    /// The field [`state`](Self#structfield.state).
    pub fn state(&self) -> JobState {
        self.state
    }

    /// The field [`algorithm`](Self#structfield.algorithm).
    pub fn algorithm(&self) -> Algorithm {
        self.algorithm
    }

    /// How much of its work is done, from 0 to 1. The figure can fall if a worker is lost.
    pub fn progress(&self) -> f64 {
        match self.state {
            JobState::Succeeded => 1.0,
            _ => (self.bootstraps_done as f64 / self.bootstraps.max(1) as f64).min(1.0),
        }
    }

    pub(crate) fn from_reply(job: impl Into<Option<api::Job>>) -> Result<Self, Error> {
        let job = job.into().ok_or(Error::BadReply("it has no job"))?;
        Ok(Self {
            id: JobId(server_text(&job.id)),
            key_id: key_id(&job.key_id)?,
            algorithm: (job.algorithm().name().parse())
                .map_err(|_| Error::BadReply("a job's algorithm is unknown to this release"))?,
            state: job.state(),
            detail: server_text(&job.detail),
            failure_reason: server_text(&job.failure_reason),
            bootstraps: job.bootstraps,
            bootstraps_done: job.bootstraps_done,
            log2_failure: job.log2_failure,
            rerandomized: job.rerandomized,
            checked: job.checked,
            arithmetic: server_text(&job.arithmetic),
            create_time: job.create_time,
            end_time: job.end_time,
            expire_time: job.expire_time,
            result: job.result.map(|result| match result.is_boolean {
                true => ResultShape::Boolean,
                false => ResultShape::Bytes(result.length as usize),
            }),
            format: job.result.and_then(|result| match result.format() {
                api::ResultFormat::Unspecified => None,
                api::ResultFormat::Uint => Some(ResultFormat::Uint),
                api::ResultFormat::List => Some(ResultFormat::List),
                api::ResultFormat::Halves => Some(ResultFormat::Halves),
            }),
            engine: match job.engine() {
                api::Engine::Unspecified | api::Engine::Gates => Engine::Gates,
                api::Engine::Batch => Engine::Batch,
            },
            rows: job.rows,
            result_rows: job.result.map_or(0, |result| result.rows),
            jobs_ahead: job.jobs_ahead,
            time_left: job.seconds_left.and_then(|left| Duration::try_from_secs_f64(left).ok()),
        })
    }
}

impl Key {
    pub(crate) fn from_reply(key: impl Into<Option<api::Key>>) -> Result<Self, Error> {
        let key = key.into().ok_or(Error::BadReply("it has no key"))?;
        Ok(Self {
            id: key_id(&key.id)?,
            parameters: server_text(&key.parameters),
            stored_bytes: key.stored_bytes,
            compresses: key.compresses,
            rerandomizes: key.rerandomizes,
            outdated: key.outdated,
            create_time: key.create_time,
            batch_key_id: match key.batch_key_id.as_str() {
                "" => None,
                id => Some(key_id(id)?),
            },
            accepted_tags: key.accepted_tags.into_iter().map(Vec::from).collect(),
        })
    }
}

/// A key of no bytes, whose id is all zeros.
impl Default for Key {
    fn default() -> Self {
        Self {
            id: KeyId([0; 32]),
            parameters: String::new(),
            stored_bytes: 0,
            compresses: false,
            rerandomizes: false,
            create_time: None,
            accepted_tags: Vec::new(),
            batch_key_id: None,
            outdated: false,
        }
    }
}

impl Worker {
    /// The field [`state`](Self#structfield.state).
    pub fn state(&self) -> WorkerState {
        self.state
    }

    fn from_reply(worker: api::Worker) -> Self {
        Self {
            name: server_text(&worker.name),
            backend: server_text(&worker.backend),
            arithmetic: server_text(&worker.arithmetic),
            batch_arithmetic: server_text(&worker.batch_arithmetic),
            threads: worker.threads,
            gates_per_second: worker.gates_per_second,
            state: worker.state(),
        }
    }
}

impl Status {
    pub(crate) fn from_reply(status: api::GetStatusResponse) -> Self {
        Self {
            version: server_text(&status.version),
            workers: status.workers.into_iter().map(Worker::from_reply).collect(),
            queued_jobs: status.queued_jobs,
            running_jobs: status.running_jobs,
            stored_bytes: status.stored_bytes,
        }
    }
}

/// Text that a server chose, made fit for a terminal.
pub(crate) fn server_text(text: &str) -> String {
    printable(text, MAX_TEXT_CHARACTERS)
}

fn key_id(text: &str) -> Result<KeyId, Error> {
    text.parse().map_err(|_| Error::BadReply("a key's id is malformed"))
}
