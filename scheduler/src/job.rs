//! A job, as the scheduler sees it: its current step, and who has said what about each piece.

use std::collections::HashSet;

use super::worker::Worker;
use super::{JobId, JobSpec, StageCost, Task, TicketId, Work};

#[derive(Debug)]
pub(super) struct Job {
    pub spec: JobSpec,
    /// The current step. There is none between steps.
    pub pieces: Vec<Piece>,
    /// The workers that have failed it, which are asked last.
    pub failed_on: HashSet<String>,
}

#[derive(Debug)]
pub(super) struct Piece {
    pub work: Work,
    /// Each ticket, with its worker's name.
    pub running: Vec<(TicketId, String)>,
    pub votes: Vec<Vote>,
    pub attempts: u32,
    /// How many workers must agree.
    quorum: usize,
}

#[derive(Debug)]
pub(super) struct Vote {
    pub worker: String,
    pub ticket: TicketId,
    pub hash: [u8; 32],
}

impl Job {
    pub fn new(spec: JobSpec) -> Self {
        Self { spec, pieces: Vec::new(), failed_on: HashSet::new() }
    }

    pub fn accepts(&self, worker: &Worker) -> bool {
        self.spec.arithmetic.as_ref().is_none_or(|arithmetic| *arithmetic == worker.spec.arithmetic)
    }

    pub fn stages_left(&self) -> &[StageCost] {
        &self.spec.stages[self.spec.next_stage..]
    }

    pub fn start_step(&mut self, works: impl Iterator<Item = Work>) {
        let attempts = std::mem::take(&mut self.spec.attempts);
        let quorum = if self.spec.checked { 2 } else { 1 };
        self.pieces = works
            .map(|work| Piece { work, running: Vec::new(), votes: Vec::new(), attempts, quorum })
            .collect();
    }

    pub fn piece(&mut self, work: &Work) -> Option<&mut Piece> {
        self.pieces.iter_mut().find(|piece| piece.work == *work)
    }

    /// Counts an output. If that settles its piece, gives the workers that said otherwise.
    pub fn vote(&mut self, work: &Work, vote: Vote) -> Vec<String> {
        let Some(piece) = self.piece(work) else { return Vec::new() };
        piece.votes.push(vote);
        let Some(winner) = piece.winner() else { return Vec::new() };
        piece
            .votes
            .iter()
            .filter(|vote| vote.hash != winner.hash)
            .map(|vote| vote.worker.clone())
            .collect()
    }

    /// If every piece is settled, ends the step and gives the tasks whose outputs count.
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

    pub fn is_finished_by(&self, work: &Work) -> bool {
        matches!(work, Work::Stages(stages) if stages.end == self.spec.stages.len())
    }

    pub fn gates_of(&self, work: &Work) -> u64 {
        work.gates(&self.spec.stages)
    }

    pub fn gates_left(&self) -> u64 {
        self.gates_of(&Work::Stages(self.spec.next_stage..self.spec.stages.len()))
    }

    /// `progress` gives the share of a ticket's task that is done.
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
    /// Whether it needs a worker more than it has.
    pub fn is_wanting(&self) -> bool {
        self.agreeing() + self.running.len() < self.quorum
    }

    /// Whether it waits for a tie to be broken.
    pub fn is_disputed(&self) -> bool {
        self.votes.len() >= self.quorum && self.is_wanting()
    }

    /// No worker gives two opinions on one piece.
    pub fn accepts(&self, worker: &Worker) -> bool {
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

    fn agreeing(&self) -> usize {
        self.votes.iter().map(|vote| self.support(vote)).max().unwrap_or(0)
    }

    fn support(&self, vote: &Vote) -> usize {
        self.votes.iter().filter(|other| other.hash == vote.hash).count()
    }
}
