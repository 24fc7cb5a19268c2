//! The scheduler's public types: the events that it takes, and the actions that it answers with.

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

/// The settings that the scheduler's decisions depend on.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// About how long a task of whole stages takes. It bounds the work that a fault loses, and how
    /// long a new job waits for a worker.
    pub task_time: Duration,
    /// How long a worker may send no heartbeat before it is dismissed.
    pub worker_timeout: Duration,
    /// The speed of the network link between the coordinator and its workers.
    pub link_bytes_per_second: f64,
}

/// What one stage of a circuit costs, which is all that the scheduler knows of it.
#[derive(Clone, Copy, Debug)]
pub struct StageCost {
    /// How many gates the stage has, or how many would take as long as it does.
    pub gates: u64,
    /// How many independent shards those gates form.
    pub shards: usize,
    /// How many layers of gates the deepest shard has.
    pub depth: u64,
    /// The gates in each shard's widest layer, added up.
    pub breadth: u64,
    /// The size of the shards' inputs and outputs, which travel if the stage is shared out.
    pub bytes: u64,
}

impl StageCost {
    /// The costs of a circuit's stages, where one wire takes `wire_bytes`.
    pub fn of(circuit: &Circuit, wire_bytes: usize) -> Arc<[Self]> {
        let moved =
            |shard: &Shard| (wire_bytes * (shard.input_count() + shard.output_count())) as u64;
        let widest_layer = |shard: &Shard| shard.layer_sizes().max().unwrap_or(0);
        (circuit.stages().iter())
            .map(|stage| Self {
                gates: stage.bootstraps(),
                shards: stage.shards().len(),
                depth: stage.shards().iter().map(Shard::depth).max().unwrap_or(0) as u64,
                breadth: stage.shards().iter().map(widest_layer).sum(),
                bytes: stage.shards().iter().map(moved).sum(),
            })
            .collect()
    }
}

/// A job to schedule.
#[derive(Clone, Debug)]
pub struct JobSpec {
    /// The tenant that submitted the job.
    pub tenant: String,
    /// The name of the job's key, as workers' heartbeats give it.
    pub key: String,
    /// Among a tenant's jobs, lower classes go first.
    pub size_class: u32,
    /// The costs of the stages of the job's circuit.
    pub stages: Arc<[StageCost]>,
    /// How many of the stages are done.
    pub next_stage: usize,
    /// How often the job's next task failed before the job was added.
    pub attempts: u32,
    /// The arithmetic version that the job's workers must have. If none, its first worker's.
    pub arithmetic: Option<String>,
    /// Whether two workers must agree on each task.
    pub checked: bool,
}

/// A worker that has joined.
#[derive(Clone, Debug)]
pub struct WorkerSpec {
    /// The worker's name, which outlasts a connection. Two workers of one name have one vote.
    pub name: String,
    /// What the worker computes with. A job that is bound to no arithmetic version takes the first.
    pub engines: Vec<EngineSpec>,
}

/// One of the ways in which a worker computes.
#[derive(Clone, Debug)]
pub struct EngineSpec {
    /// The arithmetic version. Engines of one version compute the same bytes.
    pub arithmetic: String,
    /// The engine's speed, measured or estimated.
    pub gates_per_second: f64,
    /// How many gates the engine computes at once. Zero if it runs one job at a time, and so takes no
    /// bundles.
    pub width: u64,
}

impl EngineSpec {
    /// How long it takes over `shards` of a stage's shards. A layer narrower than the engine takes
    /// as long as one that fills it, and the widest layer may overflow it while the others do not.
    pub(crate) fn seconds_for(&self, stage: &StageCost, shards: usize) -> f64 {
        let share = |gates: u64| gates as f64 * shards as f64 / stage.shards as f64;
        let overflow = (share(stage.breadth) - self.width as f64).max(0.0);
        let padded = (stage.depth * self.width) as f64 + overflow;
        share(stage.gates).max(padded) / self.gates_per_second
    }
}

/// What a task asks of its worker.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Work {
    /// Compute whole stages. If they reach the circuit's end, make the job's result too.
    Stages(Range<usize>),
    /// Compute some shards of one stage. The coordinator does the stage's sums.
    Shards {
        /// The stage's index in the circuit.
        stage: usize,
        /// The shards' indices in the stage.
        shards: Range<usize>,
    },
    /// Only load the job's key, so that the worker can help with later stages.
    LoadKey,
}

impl Work {
    /// How many gates this work has, in a circuit whose stages have these costs.
    pub fn gates(&self, costs: &[StageCost]) -> u64 {
        match self {
            Self::Stages(stages) => costs[stages.clone()].iter().map(|stage| stage.gates).sum(),
            Self::Shards { stage, shards } => {
                costs[*stage].gates * shards.len() as u64 / costs[*stage].shards as u64
            }
            Self::LoadKey => 0,
        }
    }
}

/// One run of some work on one worker.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Task {
    /// The number by which the worker and the coordinator refer to this run.
    pub ticket: TicketId,
    /// The job that the work belongs to.
    pub job: JobId,
    /// What the worker is to do.
    pub work: Work,
}

/// Something that happened, which the scheduler must know of.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the variants' docs cover their fields")]
pub enum Event {
    /// Jobs are now this coordinator's to run.
    JobsAdded(Vec<(JobId, JobSpec)>),
    /// A job is no longer this coordinator's to run, as after a cancellation.
    JobRemoved(JobId),
    /// A worker connected.
    WorkerJoined(WorkerId, WorkerSpec),
    /// A worker is alive, has done this share of its assignment, and holds these keys. `speeds`
    /// has the gates per second of each of its engines, where it has measured them.
    Heartbeat { worker: WorkerId, progress: f64, speeds: Vec<Option<f64>>, keys: Vec<String> },
    /// A worker wants to finish its assignment and leave.
    WorkerDraining(WorkerId),
    /// A worker's connection ended.
    WorkerLeft(WorkerId),
    /// These are the names of all the workers that must be given no tasks. They replace the names
    /// known so far, those of any [`Action::SetAside`] included.
    SetAside(HashSet<String>),
    /// A task gave a well-formed output with this hash.
    Returned(TicketId, [u8; 32]),
    /// A task failed, for this reason.
    Failed(TicketId, String),
    /// Time has passed, so unresponsive workers are to be dismissed.
    Tick,
}

/// Something that the scheduler's caller must do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Give an idle worker an assignment: tasks under one key, to run together.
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
    /// Record that the worker of this name was outvoted on this job, and gets no more tasks.
    SetAside(String, JobId),
}

/// Why a job is given up.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// One of the job's tasks kept failing.
    #[error("one of its tasks failed {attempts} times, the last because {reason}")]
    Attempts {
        /// How often the task failed.
        attempts: u32,
        /// Why it failed the last time.
        reason: String,
    },
    /// The workers of these names disagreed on a checked job, and no other could break the tie.
    #[error("workers {} disagree on a task, and there is no other worker to decide", .0.join(" and "))]
    Undecided(Vec<String>),
}

/// Why a worker's connection is ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dismissal {
    /// The worker was draining, and has no task left.
    Drained,
    /// The worker sent no heartbeat, or its task made no progress.
    Unresponsive,
}

/// What a worker is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum WorkerState {
    /// The worker waits for a task.
    Idle,
    /// The worker has a task.
    Busy,
    /// The worker is finishing its assignment, and will then leave.
    Draining,
    /// The worker was outvoted on a checked job, and gets no more tasks.
    SetAside,
}
