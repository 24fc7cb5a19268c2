//! What the scheduler is told, and what it answers.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;
use veilhash_circuit::{Circuit, Shard};

/// Names a job. Earlier jobs have lower ids.
pub type JobId = Uuid;

/// Names one connection of a worker.
pub type WorkerId = Uuid;

/// Names one run of a task.
pub type TicketId = u64;

/// The scheduler's constants.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// About how long a task of whole stages takes. It bounds the work that a fault loses, and how
    /// long a new job waits for a worker.
    pub task_time: Duration,
    /// How long a worker may be silent.
    pub worker_timeout: Duration,
    /// What the coordinator's link carries.
    pub link_bytes_per_second: f64,
}

/// All that the scheduler knows of a stage.
#[derive(Clone, Copy, Debug)]
pub struct StageCost {
    /// Its bootstraps.
    pub gates: u64,
    /// Its independent shards.
    pub shards: usize,
    /// The layers of gates in its deepest shard.
    pub depth: u64,
    /// The bytes that go to its shards and come back.
    pub bytes: u64,
}

impl StageCost {
    /// The costs of a circuit's stages, where one wire takes `wire_bytes`.
    pub fn of(circuit: &Circuit, wire_bytes: usize) -> Arc<[Self]> {
        let moved =
            |shard: &Shard| (wire_bytes * (shard.input_count() + shard.output_count())) as u64;
        (circuit.stages().iter())
            .map(|stage| Self {
                gates: stage.bootstraps(),
                shards: stage.shards().len(),
                depth: stage.shards().iter().map(Shard::depth).max().unwrap_or(0) as u64,
                bytes: stage.shards().iter().map(moved).sum(),
            })
            .collect()
    }
}

/// A job to schedule.
#[derive(Clone, Debug)]
pub struct JobSpec {
    /// Whose it is.
    pub tenant: String,
    /// Its key's handle.
    pub key: String,
    /// Among a tenant's jobs, lower classes go first.
    pub size_class: u32,
    /// Its circuit.
    pub stages: Arc<[StageCost]>,
    /// How many of the stages are done.
    pub next_stage: usize,
    /// How often its next task has failed already.
    pub attempts: u32,
    /// The arithmetic that it is bound to, if any yet.
    pub arithmetic: Option<String>,
    /// Whether two workers must agree on each task.
    pub checked: bool,
}

/// A worker that has joined.
#[derive(Clone, Debug)]
pub struct WorkerSpec {
    /// It outlasts a connection. Two workers of one name do not count as two opinions.
    pub name: String,
    /// Its arithmetic version.
    pub arithmetic: String,
    /// Its speed, measured or guessed.
    pub gates_per_second: f64,
    /// How many independent gates it needs to reach that speed.
    pub width: u64,
}

/// What a task is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Work {
    /// Whole stages. If they reach the circuit's end, the job's files too.
    Stages(Range<usize>),
    /// Some shards of one stage, whose sums the coordinator does.
    Shards {
        /// The stage.
        stage: usize,
        /// The shards.
        shards: Range<usize>,
    },
    /// Only to load the job's key, so that the worker can help with later stages.
    LoadKey,
}

impl Work {
    /// Its bootstraps, in a circuit of these stages.
    pub fn gates(&self, shapes: &[StageCost]) -> u64 {
        match self {
            Self::Stages(stages) => shapes[stages.clone()].iter().map(|stage| stage.gates).sum(),
            Self::Shards { stage, shards } => {
                shapes[*stage].gates * shards.len() as u64 / shapes[*stage].shards as u64
            }
            Self::LoadKey => 0,
        }
    }
}

/// Work under a ticket.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Task {
    /// The ticket.
    pub ticket: TicketId,
    /// The job.
    pub job: JobId,
    /// The work.
    pub work: Work,
}

/// Something that happened.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the variants' docs cover their fields")]
pub enum Event {
    /// Jobs are now this coordinator's to run.
    JobsAdded(Vec<(JobId, JobSpec)>),
    /// A job no longer is.
    JobRemoved(JobId),
    /// A worker connected.
    WorkerJoined(WorkerId, WorkerSpec),
    /// A worker is alive, has done this share of its assignment, and holds these keys.
    Heartbeat { worker: WorkerId, progress: f64, gates_per_second: Option<f64>, keys: Vec<String> },
    /// A worker wants no more tasks.
    WorkerDraining(WorkerId),
    /// A worker's connection ended.
    WorkerLeft(WorkerId),
    /// These are now the names of all workers that must be given no tasks.
    SetAside(HashSet<String>),
    /// A task gave a well-formed output with this hash.
    Returned(TicketId, [u8; 32]),
    /// A task failed, for this reason.
    Failed(TicketId, String),
    /// Time has passed.
    Tick,
}

/// Something to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Give a worker tasks under one key.
    Assign(WorkerId, Vec<Task>),
    /// Tell a worker to drop a task.
    Revoke(WorkerId, TicketId),
    /// Make a job's next state from the outputs of these tasks, in order.
    Advance(JobId, Vec<Task>),
    /// Store a job's result, which is this ticket's output. The scheduler has forgotten the job.
    Finish(JobId, TicketId),
    /// Record a job's failure. The scheduler has forgotten the job.
    Fail(JobId, Failure),
    /// Note that a job's task will run again, for this reason.
    Retry(JobId, String),
    /// End a worker's connection. The scheduler has forgotten the worker.
    Dismiss(WorkerId, Dismissal),
    /// Report a worker, by name, that was outvoted on a job.
    SetAside(String, JobId),
}

/// Why a job is given up.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// One of its tasks kept failing.
    #[error("one of its tasks failed {attempts} times, the last because {reason}")]
    Attempts {
        /// How often.
        attempts: u32,
        /// The last reason.
        reason: String,
    },
    /// These workers disagreed.
    #[error("workers {} disagree on a task, and there is no other worker to decide", .0.join(" and "))]
    Undecided(Vec<String>),
}

/// Why a worker's connection is ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dismissal {
    /// It was draining, and has no task left.
    Drained,
    /// It sent no heartbeat, or its task made no progress.
    Unresponsive,
}

/// What a worker is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum WorkerState {
    /// It waits for a task.
    Idle,
    /// It has a task.
    Busy,
    /// It takes no more tasks.
    Draining,
    /// It is given no more tasks.
    SetAside,
}
