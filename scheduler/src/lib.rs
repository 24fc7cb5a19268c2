//! Decides which worker does what. It is a state machine: it is handed events and the time, answers
//! with actions, and has no sockets, storage or clock.
//!
//! A job's circuit is a sequence of *stages*, and a stage's *shards* are independent of each other.
//! A job advances in *steps*. A step is one *piece* of whole stages, or several pieces that share
//! out one stage's shards. Each run of a piece on a worker is a *task* with a *ticket* of its own.
//! A piece may run more than once, and counts once.

mod assign;
mod job;
mod model;
mod outcomes;
mod pool;
mod preload;
mod shards;
mod step;
#[cfg(test)]
mod tests;
mod tickets;
mod worker;

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use job::JobEntry;
pub use model::{
    Action, Dismissal, EngineSpec, Event, Failure, JobId, JobSpec, Settings, StageCost, Task,
    TicketId, Work, WorkerId, WorkerSpec, WorkerState,
};
pub use step::MAX_BUNDLE_JOBS;
use tickets::HeldTask;
use worker::WorkerEntry;

/// One coordinator's jobs and workers, and which worker holds which task.
#[derive(Debug)]
pub struct Scheduler {
    settings: Settings,
    /// The time of the event that is being handled.
    now: Duration,
    jobs: BTreeMap<JobId, JobEntry>,
    workers: BTreeMap<WorkerId, WorkerEntry>,
    tickets: BTreeMap<TicketId, HeldTask>,
    next_ticket: TicketId,
    /// The gates handed out for each tenant that has jobs. The tenant with the fewest goes next.
    gates_served: BTreeMap<String, u64>,
    /// The names of the workers that get no tasks, because they were outvoted on a checked job.
    set_aside: HashSet<String>,
    /// The answer so far to the event that is being handled.
    actions: Vec<Action>,
}

impl Scheduler {
    /// Makes a scheduler with no jobs and no workers.
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            now: Duration::ZERO,
            jobs: BTreeMap::new(),
            workers: BTreeMap::new(),
            tickets: BTreeMap::new(),
            next_ticket: 1,
            gates_served: BTreeMap::new(),
            set_aside: HashSet::new(),
            actions: Vec::new(),
        }
    }

    /// Takes an event at time `now`, and returns the actions to carry out, in order. An event about
    /// an unknown job, worker or ticket has come too late, and is ignored.
    pub fn handle(&mut self, now: Duration, event: Event) -> Vec<Action> {
        self.now = now;
        match event {
            Event::JobsAdded(jobs) => {
                jobs.into_iter().for_each(|(id, spec)| self.add_job(id, spec))
            }
            Event::JobRemoved(id) => self.remove_job(id),
            Event::WorkerJoined(id, spec) => {
                self.workers.insert(id, WorkerEntry::new(spec, now));
            }
            Event::Heartbeat { worker, progress, speeds, keys } => {
                if let Some(worker) = self.workers.get_mut(&worker) {
                    worker.record_heartbeat(now, progress, &speeds, keys);
                }
                // Heartbeats are frequent, so what they change waits for the next other event.
                return Vec::new();
            }
            Event::WorkerDraining(id) => {
                self.workers.entry(id).and_modify(|worker| worker.draining = true);
            }
            Event::WorkerLeft(id) => self.remove_worker(id, "was lost"),
            Event::SetAside(names) => {
                self.revoke(|worker, _| names.contains(&worker.spec.name));
                self.set_aside = names;
            }
            Event::Returned(ticket, hash) => self.count_output(ticket, hash),
            Event::Failed(ticket, reason) => {
                self.count_failure(ticket, &format!("reported: {reason}"))
            }
            Event::Tick => self.dismiss_unresponsive(),
        }
        self.dismiss_drained();
        self.fail_undecided();
        self.assign();
        self.preload_keys();
        std::mem::take(&mut self.actions)
    }

    /// A job's spec, with its next stage and its arithmetic brought up to date.
    pub fn job(&self, id: JobId) -> Option<&JobSpec> {
        self.jobs.get(&id).map(|job| &job.spec)
    }

    /// Whether a worker is computing some of a job.
    pub fn is_running(&self, id: JobId) -> bool {
        self.jobs.get(&id).is_some_and(|job| job.running_tickets().next().is_some())
    }

    /// How many of a job's gates are done, counting the reported progress of its running tasks.
    pub fn gates_done(&self, id: JobId) -> Option<u64> {
        let progress = |ticket: &TicketId| self.workers[&self.tickets[ticket].worker].progress;
        self.jobs.get(&id).map(|job| job.gates_done(progress))
    }

    /// The jobs that no connected worker can continue, each with how often its next task has failed.
    pub fn stalled_jobs(&self) -> Vec<(JobId, u32)> {
        let is_stalled = |job: &JobEntry| {
            job.running_tickets().next().is_none()
                && !self.in_service().any(|(_, worker)| self.can_take(job, worker))
        };
        (self.jobs.iter())
            .filter(|(_, job)| is_stalled(job))
            .map(|(&id, job)| (id, job.attempts()))
            .collect()
    }

    fn add_job(&mut self, id: JobId, spec: JobSpec) {
        // A tenant that returns starts level with the least served one: idleness earns no credit.
        let least = self.gates_served.values().copied().min().unwrap_or(0);
        self.gates_served.entry(spec.tenant.clone()).or_insert(least);
        self.jobs.entry(id).or_insert_with(|| JobEntry::new(spec));
    }

    fn remove_job(&mut self, id: JobId) {
        let Some(job) = self.jobs.remove(&id) else { return };
        if !self.jobs.values().any(|other| other.spec.tenant == job.spec.tenant) {
            self.gates_served.remove(&job.spec.tenant);
        }
        self.revoke(|_, task| task.job == id);
    }

    fn job_mut(&mut self, id: JobId) -> &mut JobEntry {
        self.jobs.get_mut(&id).expect("only known jobs are assigned")
    }
}
