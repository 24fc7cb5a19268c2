//! The scheduler's record of a job: its current step, and the workers' votes on each piece of it.

use std::collections::HashSet;

use crate::worker::{Candidate, WorkerEntry};
use crate::{EngineSpec, JobId, JobSpec, StageCost, Task, TicketId, Work};

#[derive(Debug)]
pub(crate) struct JobEntry {
    pub spec: JobSpec,
    /// The pieces of the current step. It is empty between steps.
    pub pieces: Vec<Piece>,
    /// The names of the workers on which a task of this job has failed. Retries avoid them.
    pub failed_on: HashSet<String>,
}

/// The part of a step that one task computes.
#[derive(Debug)]
pub(crate) struct Piece {
    pub work: Work,
    /// The tickets under which it is running, each with its worker's name.
    pub running: Vec<(TicketId, String)>,
    pub votes: Vec<Vote>,
    /// How many of its tasks have failed.
    pub attempts: u32,
    /// How many workers must return the same output for it to count.
    quorum: usize,
}

/// The hash of the output that a worker returned for a piece.
#[derive(Debug)]
pub(crate) struct Vote {
    pub worker: String,
    pub ticket: TicketId,
    pub hash: [u8; 32],
}

impl JobEntry {
    pub fn new(spec: JobSpec) -> Self {
        Self { spec, pieces: Vec::new(), failed_on: HashSet::new() }
    }

    /// Whether the worker has the job's arithmetic, or the job is bound to none yet.
    pub fn accepts(&self, worker: &WorkerEntry) -> bool {
        worker.engine(self.spec.arithmetic.as_deref()).is_some()
    }

    /// The engine on which a worker that the job accepts would run it.
    pub fn engine<'a>(&self, worker: &'a WorkerEntry) -> &'a EngineSpec {
        worker.engine(self.spec.arithmetic.as_deref()).expect("the job accepts the worker")
    }

    /// The one of these workers that runs the job fastest, if any can run it.
    pub fn fastest<'a>(
        &self,
        workers: impl Iterator<Item = Candidate<'a>>,
    ) -> Option<&'a WorkerEntry> {
        let speed = |worker| self.engine(worker).gates_per_second;
        (workers.map(|(_, worker)| worker))
            .filter(|worker| self.accepts(worker))
            .max_by(|one, other| speed(one).total_cmp(&speed(other)))
    }

    pub fn has_failed_on(&self, worker: &WorkerEntry) -> bool {
        self.failed_on.contains(&worker.spec.name)
    }

    /// How often the job's next task has failed.
    pub fn attempts(&self) -> u32 {
        self.pieces.iter().map(|piece| piece.attempts).max().unwrap_or(self.spec.attempts)
    }

    pub fn running_tickets(&self) -> impl Iterator<Item = &TicketId> {
        self.pieces.iter().flat_map(|piece| &piece.running).map(|(ticket, _)| ticket)
    }

    pub fn understaffed_piece(&self) -> Option<&Piece> {
        self.pieces.iter().find(|piece| piece.is_understaffed())
    }

    /// About how many gates one layer of its next task has. The task may open with cheap stages that
    /// convert inputs, so this goes by the largest of the next three.
    pub fn layer_gates(&self) -> u64 {
        let largest = self.stages_left().iter().take(3).max_by_key(|stage| stage.gates);
        largest.map_or(0, |stage| stage.gates / stage.depth.max(1))
    }

    pub fn stages_left(&self) -> &[StageCost] {
        &self.spec.stages[self.spec.next_stage..]
    }

    /// Makes a piece of each work. Attempts that failed before the job was added count against them.
    pub fn start_step(&mut self, works: impl IntoIterator<Item = Work>) {
        let attempts = std::mem::take(&mut self.spec.attempts);
        let quorum = if self.spec.checked { 2 } else { 1 };
        self.pieces = works
            .into_iter()
            .map(|work| Piece { work, running: Vec::new(), votes: Vec::new(), attempts, quorum })
            .collect();
    }

    pub fn piece_mut(&mut self, work: &Work) -> Option<&mut Piece> {
        self.pieces.iter_mut().find(|piece| piece.work == *work)
    }

    /// Counts an output. If that settles its piece, returns the workers that were outvoted.
    pub fn vote(&mut self, work: &Work, vote: Vote) -> Vec<String> {
        let Some(piece) = self.piece_mut(work) else { return Vec::new() };
        piece.votes.push(vote);
        let Some(winner) = piece.winner() else { return Vec::new() };
        piece
            .votes
            .iter()
            .filter(|vote| vote.hash != winner.hash)
            .map(|vote| vote.worker.clone())
            .collect()
    }

    /// If every piece is settled, ends the step and returns the tasks whose outputs count.
    pub fn complete_step(&mut self, id: JobId) -> Option<Vec<Task>> {
        let task = |piece: &Piece| {
            Some(Task { ticket: piece.winner()?.ticket, job: id, work: piece.work.clone() })
        };
        let tasks: Vec<Task> = self.pieces.iter().map(task).collect::<Option<_>>()?;
        self.spec.next_stage = match tasks.first()?.work {
            Work::Stages(ref stages) => stages.end,
            _ => self.spec.next_stage + 1,
        };
        self.pieces.clear();
        Some(tasks)
    }

    /// Whether this work makes the job's result. Shards never do, even of the last stage.
    pub fn is_finished_by(&self, work: &Work) -> bool {
        matches!(work, Work::Stages(stages) if stages.end == self.spec.stages.len())
    }

    pub fn gates_of(&self, work: &Work) -> u64 {
        work.gates(&self.spec.stages)
    }

    pub fn gates_left(&self) -> u64 {
        self.gates_of(&Work::Stages(self.spec.next_stage..self.spec.stages.len()))
    }

    /// How long a worker that the job accepts would take over the rest of it.
    pub fn seconds_left(&self, worker: &WorkerEntry) -> f64 {
        self.gates_left() as f64 / self.engine(worker).gates_per_second
    }

    /// How many gates are done, given the share of each running task that is done.
    pub fn gates_done(&self, progress: impl Fn(&TicketId) -> f64) -> u64 {
        let of_piece = |piece: &Piece| {
            let running: f64 = piece.running.iter().map(|(ticket, _)| progress(ticket)).sum();
            let share = (piece.agreeing() as f64 + running) / piece.quorum as f64;
            (self.gates_of(&piece.work) as f64 * share.min(1.0)) as u64
        };
        self.gates_of(&Work::Stages(0..self.spec.next_stage))
            + self.pieces.iter().map(of_piece).sum::<u64>()
    }
}

impl Piece {
    /// Whether it needs another worker: its votes and running tasks together cannot settle it.
    pub fn is_understaffed(&self) -> bool {
        self.agreeing() + self.running.len() < self.quorum
    }

    /// Whether its votes differ, and no worker is breaking the tie.
    pub fn is_disputed(&self) -> bool {
        self.votes.len() >= self.quorum && self.is_understaffed()
    }

    /// Whether the worker may vote on it, which no worker does twice.
    pub fn accepts(&self, worker: &WorkerEntry) -> bool {
        let mut asked = self
            .votes
            .iter()
            .map(|vote| &vote.worker)
            .chain(self.running.iter().map(|(_, name)| name));
        asked.all(|name| *name != worker.spec.name)
    }

    fn winner(&self) -> Option<&Vote> {
        self.votes.iter().find(|vote| self.support(vote) >= self.quorum)
    }

    /// The most votes that any one output has.
    fn agreeing(&self) -> usize {
        self.votes.iter().map(|vote| self.support(vote)).max().unwrap_or(0)
    }

    fn support(&self, vote: &Vote) -> usize {
        self.votes.iter().filter(|other| other.hash == vote.hash).count()
    }
}
