//! What is stored of a job, and the ways in which it can end.

use serde::{Deserialize, Serialize};
use sqlx::Row;
use sqlx::any::AnyRow;
use veilhash_circuit::{Algorithm, Encoding, Request};
use veilhash_keys::{KeyId, ResultFormat};
use veilhash_scheduler::JobId;

use super::{Blob, Claim, Holder, StoreError, from_json, parse};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum JobState {
    Queued,
    Running,
    Succeeded,
    Failed,
    Cancelled,
}

impl JobState {
    const NAMES: [(Self, &'static str); 5] = [
        (Self::Queued, "queued"),
        (Self::Running, "running"),
        (Self::Succeeded, "succeeded"),
        (Self::Failed, "failed"),
        (Self::Cancelled, "cancelled"),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }
}

/// What a job computes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredSpec {
    pub request: Request,
    pub format: ResultFormat,
    pub sources: Vec<Source>,
}

/// A part that is an earlier job's result.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Source {
    pub part: usize,
    pub job: JobId,
}

/// What never changes of a job's description.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Summary {
    pub algorithm: Algorithm,
    pub bootstraps: u64,
    pub log2_failure: f64,
    pub rerandomized: bool,
    /// None for a job that version 1 of the store took.
    pub result: Option<StoredResultShape>,
}

/// What a job's result holds, for a client to check the file against.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredResultShape {
    pub is_boolean: bool,
    /// In bytes. Zero for a boolean.
    pub length: usize,
    /// None under a native key.
    pub format: Option<ResultFormat>,
}

impl StoredSpec {
    pub fn result_shape(&self) -> StoredResultShape {
        let is_boolean = self.request.equals.is_some();
        StoredResultShape {
            is_boolean,
            length: if is_boolean { 0 } else { self.request.result_length() },
            format: (self.request.output == Encoding::Blocks).then_some(self.format),
        }
    }
}

/// A job's row.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct JobRecord {
    pub id: JobId,
    pub tenant: String,
    /// Tells a repeated submission from a different one.
    pub fingerprint: String,
    pub key: KeyId,
    pub summary: Summary,
    /// Shorter jobs have lower classes, and go first.
    pub size_class: u32,
    pub checked: bool,
    /// The arithmetic version that the caller named, or else that of its checkpoint or result.
    pub arithmetic: Option<String>,
    /// Whether the caller named no arithmetic version, so that the job may start over on another.
    pub any_arithmetic: bool,
    /// The fingerprint of the circuit that its checkpoint belongs to.
    pub circuit: String,
    pub state: JobState,
    /// How often it has been claimed.
    pub claims: u64,
    /// How many of its bootstraps are done.
    pub done: u64,
    /// How often its next task had failed when it was last put back in the queue.
    pub attempts: u32,
    /// Why it failed, as a constant.
    pub reason: String,
    /// Why it waits or why it failed, in words.
    pub detail: String,
    /// In milliseconds since 1970, as is `ended`.
    pub created: i64,
    pub ended: Option<i64>,
}

impl JobRecord {
    pub fn holder(&self) -> Holder {
        Holder::new(&self.tenant, self.id)
    }

    /// The latest claim on the job.
    pub fn claim(&self) -> Claim {
        Claim { job: self.id, number: self.claims }
    }

    pub(super) fn from_row(row: &AnyRow) -> Result<Self, StoreError> {
        let text = |column: &str| row.try_get::<String, _>(column);
        let number = |column: &str| row.try_get::<i64, _>(column);
        let state = text("state")?;
        let state = JobState::NAMES.iter().find(|(_, name)| *name == state);
        Ok(Self {
            id: parse(&text("id")?)?,
            tenant: text("tenant")?,
            fingerprint: text("fingerprint")?,
            key: parse(&text("key_id")?)?,
            summary: from_json(&text("summary")?)?,
            size_class: number("size_class")? as u32,
            checked: number("quorum")? > 1,
            arithmetic: Some(text("arithmetic")?).filter(|arithmetic| !arithmetic.is_empty()),
            any_arithmetic: number("any_arithmetic")? == 1,
            circuit: text("circuit")?,
            state: state.ok_or(StoreError::Damaged("row"))?.0,
            claims: number("claim")? as u64,
            done: number("done")? as u64,
            attempts: number("attempts")? as u32,
            reason: text("reason")?,
            detail: text("detail")?,
            created: number("created")?,
            ended: row.try_get("ended")?,
        })
    }
}

/// A job that has been checked, and is about to be queued.
#[derive(Debug)]
pub(crate) struct NewJob {
    pub id: JobId,
    /// The request id, or empty if the caller gave none.
    pub request_id: String,
    pub fingerprint: String,
    pub key: KeyId,
    pub summary: Summary,
    pub checked: bool,
    /// The arithmetic version, or empty if the caller named none.
    pub arithmetic: String,
    /// The bytes that it will store later: its result, and its copies of earlier jobs' results.
    pub reserved: u64,
    pub spec: StoredSpec,
    pub parts: Vec<Blob>,
}

/// How a job ends.
#[derive(Clone, Debug)]
pub(crate) enum Ending {
    Succeeded { files: Vec<Blob>, arithmetic: String },
    Failed(JobFailure),
    Cancelled,
}

impl Ending {
    pub fn state(&self) -> JobState {
        match self {
            Self::Succeeded { .. } => JobState::Succeeded,
            Self::Failed(_) => JobState::Failed,
            Self::Cancelled => JobState::Cancelled,
        }
    }
}

/// Why a job failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct JobFailure {
    /// A constant, for programs.
    pub reason: &'static str,
    /// Words, for people.
    pub detail: String,
}

impl JobFailure {
    pub fn new(reason: &'static str, detail: impl ToString) -> Self {
        Self { reason, detail: detail.to_string() }
    }

    /// For a job that takes the result of job `source`, which will never have one. However long
    /// a chain of such jobs is, each names its own source and the job that began the trouble.
    pub fn stranded(source: JobId, record: Option<&JobRecord>) -> Self {
        const REASON: &str = "SOURCE_UNAVAILABLE";
        const TAKES: &str = "it takes the result of ";
        const LACKS: &str = "failed for want of ";
        let fate = match record {
            None => "has expired or was deleted".to_owned(),
            Some(record) if record.state == JobState::Cancelled => "was cancelled".to_owned(),
            Some(record) if record.reason == REASON => {
                let cause = record.detail.trim_start_matches(TAKES);
                format!("{LACKS}{}", cause.split_once(LACKS).map_or(cause, |(_, first)| first))
            }
            Some(record) => format!("failed: {}", record.detail),
        };
        Self::new(REASON, format!("{TAKES}job {source}, which {fate}"))
    }
}
