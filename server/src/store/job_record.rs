//! What is stored of a job, and the ways in which it can end.

use serde::{Deserialize, Serialize};
use sqlx::Row;
use sqlx::any::AnyRow;
use veilhash_circuit::{Algorithm, Encoding, Request};
use veilhash_keys::{EngineKind, KeyId, ResultEncoding, ResultFormat};
use veilhash_scheduler::JobId;

use super::{Blob, Claim, Holder, StoreError, from_json, parse, parse_if_any};
use crate::rows::Groups;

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
    /// Of a job that has rows: the request of the first row, or of the Merkle root.
    pub request: Request,
    pub format: ResultFormat,
    /// Of a job that has rows: one part for each earlier job, as the pages list them all.
    pub sources: Vec<Source>,
    #[serde(default)]
    pub groups: Option<Groups>,
}

/// A part that is an earlier job's result.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Source {
    pub part: usize,
    pub job: JobId,
    /// Which of that job's rows. Zero if its result is one value.
    #[serde(default)]
    pub row: u64,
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
    /// Zero for one message.
    #[serde(default)]
    pub rows: u64,
}

/// What a job's result holds, for a client to check the file against.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredResultShape {
    pub is_boolean: bool,
    /// In bytes. Zero for a boolean.
    pub length: usize,
    /// None under a native key.
    pub format: Option<ResultFormat>,
    /// How many rows' values it holds. Zero for one value.
    #[serde(default)]
    pub rows: u64,
}

impl StoredResultShape {
    pub fn encoding(&self) -> ResultEncoding {
        self.format.map_or(ResultEncoding::Native, ResultEncoding::TfheRs)
    }
}

impl StoredSpec {
    pub fn result_shape(&self) -> StoredResultShape {
        let is_boolean = self.request.equals.is_some();
        StoredResultShape {
            is_boolean,
            length: if is_boolean { 0 } else { self.request.result_length() },
            format: (self.request.output == Encoding::Blocks).then_some(self.format),
            rows: self.groups.as_ref().map_or(0, Groups::result_rows),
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
    pub engine: EngineKind,
    /// The batch key that it runs under, on the batch engine.
    pub batch_key: Option<KeyId>,
    /// It takes as long as this many gates.
    pub gates: u64,
    /// How many groups its rows are cut into. Zero for one message.
    pub group_count: u64,
    /// Set if this is one group of a job. Its summary and its gates are then the whole job's.
    pub group: Option<GroupOf>,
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
    /// How many of its gates are done.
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

/// Which group of which job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct GroupOf {
    pub job: JobId,
    /// From zero.
    pub number: u64,
}

impl GroupOf {
    /// The id that the group runs under: its job's, with its number in place of the random end. So it
    /// takes its turn by its job's age. Its UUID version, 8, keeps it apart from any job's.
    pub fn id(self) -> JobId {
        let mut bytes = self.job.into_bytes();
        bytes[12..].copy_from_slice(&(self.number as u32).to_be_bytes());
        uuid::Builder::from_bytes(bytes).with_version(uuid::Version::Custom).into_uuid()
    }
}

impl JobRecord {
    /// The job that its tenant knows: itself, or the one that it is a group of.
    pub fn whole_job(&self) -> JobId {
        self.group.map_or(self.id, |group| group.job)
    }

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
        let summary: Summary = from_json(&text("summary")?)?;
        let group = match row.try_get::<Option<String>, _>("parent")? {
            Some(job) => {
                Some(GroupOf { job: parse(&job)?, number: number("group_number")? as u64 })
            }
            None => None,
        };
        Ok(Self {
            id: parse(&text("id")?)?,
            tenant: text("tenant")?,
            fingerprint: text("fingerprint")?,
            key: parse(&text("key_id")?)?,
            summary,
            engine: parse(&text("engine")?)?,
            batch_key: parse_if_any(&text("batch_key")?)?,
            gates: match number("gates")? {
                0 => summary.bootstraps,
                gates => gates as u64,
            },
            group_count: number("group_count")? as u64,
            group,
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
    pub engine: EngineKind,
    /// It takes as long as this many gates.
    pub gates: u64,
    pub checked: bool,
    /// The arithmetic version, or empty if the caller named none.
    pub arithmetic: String,
    /// The bytes that it will store later: its result, and its copies of earlier jobs' results.
    pub reserved: u64,
    pub spec: StoredSpec,
    pub parts: Vec<Blob>,
    /// How many pages of rows have been written for it.
    pub pages: u64,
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
