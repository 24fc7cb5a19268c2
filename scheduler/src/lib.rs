//! Decides which worker does what. It is a state machine: it is handed events and the time, and
//! has no sockets, storage or clock.
//!
//! A job advances in *steps*. A step is one piece of whole stages, or several pieces that share out
//! one stage's shards. A piece may run more than once, under a new ticket each time, and counts once.

mod assign;
mod job;
mod model;
mod split;
#[cfg(test)]
mod tests;
mod worker;

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

pub use assign::MAX_BATCH_JOBS;
use job::{Job, Vote};
pub use model::{
    Action, Dismissal, Event, Failure, JobId, JobSpec, Settings, StageCost, Task, TicketId, Work,
    WorkerId, WorkerSpec, WorkerState,
};
use worker::Worker;

/// How often a piece may be lost before its job fails, and spares the rest of the pool.
const MAX_ATTEMPTS: u32 = 3;

/// How long a task may go without finishing a gate, transfers and key loading included.
const STALL_TIMEOUT: Duration = Duration::from_secs(600);

/// The scheduler.
#[derive(Debug)]
pub struct Scheduler {
    settings: Settings,
    now: Duration,
    jobs: BTreeMap<JobId, Job>,
    workers: BTreeMap<WorkerId, Worker>,
    tickets: BTreeMap<TicketId, Ticket>,
    next_ticket: TicketId,
    /// The gates handed out for each tenant that has jobs. The one with the fewest goes next.
    served: BTreeMap<String, u64>,
    /// The names of workers that were outvoted.
    set_aside: HashSet<String>,
    actions: Vec<Action>,
}

#[derive(Debug)]
struct Ticket {
    worker: WorkerId,
    task: Task,
}

impl Scheduler {
    /// One with no jobs and no workers.
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            now: Duration::ZERO,
            jobs: BTreeMap::new(),
            workers: BTreeMap::new(),
            tickets: BTreeMap::new(),
            next_ticket: 1,
            served: BTreeMap::new(),
            set_aside: HashSet::new(),
            actions: Vec::new(),
        }
    }

    /// Takes an event at time `now`, and gives what is to be done, in order. Events about jobs,
    /// workers or tickets that it does not know are late, and ignored.
    pub fn handle(&mut self, now: Duration, event: Event) -> Vec<Action> {
        self.now = now;
        match event {
            Event::JobsAdded(jobs) => {
                jobs.into_iter().for_each(|(id, spec)| self.add_job(id, spec))
            }
            Event::JobRemoved(id) => self.remove_job(id),
            Event::WorkerJoined(id, spec) => {
                self.workers.insert(id, Worker::new(spec, now));
            }
            Event::Heartbeat { worker, progress, gates_per_second, keys } => {
                if let Some(worker) = self.workers.get_mut(&worker) {
                    worker.hear(now, progress, gates_per_second, keys);
                }
                return Vec::new();
            }
            Event::WorkerDraining(id) => {
                self.workers.entry(id).and_modify(|worker| worker.draining = true);
            }
            Event::WorkerLeft(id) => self.lose_worker(id, "was lost"),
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
        std::mem::take(&mut self.actions)
    }

    /// The task of a ticket, if that worker still holds it.
    pub fn task(&self, worker: WorkerId, ticket: TicketId) -> Option<&Task> {
        self.tickets
            .get(&ticket)
            .filter(|ticket| ticket.worker == worker)
            .map(|ticket| &ticket.task)
    }

    /// A job as it now stands.
    pub fn job(&self, id: JobId) -> Option<&JobSpec> {
        self.jobs.get(&id).map(|job| &job.spec)
    }

    /// How many of a job's gates are done, those of running tasks included.
    pub fn gates_done(&self, id: JobId) -> Option<u64> {
        let progress = |ticket: &TicketId| self.workers[&self.tickets[ticket].worker].progress;
        self.jobs.get(&id).map(|job| job.gates_done(progress))
    }

    /// What a worker is doing.
    pub fn worker_state(&self, id: WorkerId) -> Option<WorkerState> {
        self.workers.get(&id).map(|worker| match worker {
            _ if self.set_aside.contains(&worker.spec.name) => WorkerState::SetAside,
            Worker { draining: true, .. } => WorkerState::Draining,
            _ if worker.tickets.is_empty() => WorkerState::Idle,
            _ => WorkerState::Busy,
        })
    }

    /// The jobs that no worker here can go on with, each with how often its next task has failed.
    pub fn stalled_jobs(&self) -> Vec<(JobId, u32)> {
        let is_stalled = |job: &Job| {
            job.pieces.iter().all(|piece| piece.running.is_empty())
                && !self.in_service().any(|(_, worker)| self.can_take(job, worker))
        };
        let attempts = |job: &Job| {
            job.pieces.iter().map(|piece| piece.attempts).max().unwrap_or(job.spec.attempts)
        };
        self.jobs
            .iter()
            .filter(|(_, job)| is_stalled(job))
            .map(|(&id, job)| (id, attempts(job)))
            .collect()
    }

    /// The workers that can be given tasks, now or when they are free.
    pub fn workers_in_service(&self) -> impl Iterator<Item = &WorkerSpec> {
        self.in_service().map(|(_, worker)| &worker.spec)
    }

    fn in_service(&self) -> impl Iterator<Item = (WorkerId, &Worker)> {
        (self.workers.iter())
            .filter(|(_, worker)| !worker.draining && !self.set_aside.contains(&worker.spec.name))
            .map(|(&id, worker)| (id, worker))
    }

    fn add_job(&mut self, id: JobId, spec: JobSpec) {
        // A tenant that returns starts level with the others: idleness earns no credit.
        let least = self.served.values().copied().min().unwrap_or(0);
        self.served.entry(spec.tenant.clone()).or_insert(least);
        self.jobs.entry(id).or_insert_with(|| Job::new(spec));
    }

    fn remove_job(&mut self, id: JobId) {
        let Some(job) = self.jobs.remove(&id) else { return };
        if !self.jobs.values().any(|other| other.spec.tenant == job.spec.tenant) {
            self.served.remove(&job.spec.tenant);
        }
        self.revoke(|_, ticket| ticket.task.job == id);
    }

    fn fail_job(&mut self, id: JobId, failure: Failure) {
        self.remove_job(id);
        self.actions.push(Action::Fail(id, failure));
    }

    /// Takes tickets back, with no mark against their jobs.
    fn revoke(&mut self, which: impl Fn(&Worker, &Ticket) -> bool) {
        let held =
            self.tickets.values().filter(|ticket| which(&self.workers[&ticket.worker], ticket));
        for (worker, ticket) in
            held.map(|ticket| (ticket.worker, ticket.task.ticket)).collect::<Vec<_>>()
        {
            self.end_ticket(ticket);
            self.actions.push(Action::Revoke(worker, ticket));
        }
    }

    /// Gives the task and its worker, if the ticket was still held.
    fn end_ticket(&mut self, id: TicketId) -> Option<(Task, &mut Worker)> {
        let Ticket { worker, task } = self.tickets.remove(&id)?;
        if let Some(piece) = self.jobs.get_mut(&task.job).and_then(|job| job.piece(&task.work)) {
            piece.running.retain(|&(ticket, _)| ticket != id);
        }
        let worker = self.workers.get_mut(&worker)?;
        worker.tickets.retain(|&ticket| ticket != id);
        Some((task, worker))
    }

    fn count_output(&mut self, ticket: TicketId, hash: [u8; 32]) {
        let Some(key) =
            self.tickets.get(&ticket).map(|ticket| self.jobs[&ticket.task.job].spec.key.clone())
        else {
            return;
        };
        let Some((task, worker)) = self.end_ticket(ticket) else { return };
        worker.keys.insert(key);
        let (id, vote) = (task.job, Vote { worker: worker.spec.name.clone(), ticket, hash });
        let Some(job) = self.jobs.get_mut(&id) else { return };
        let outvoted = job.vote(&task.work, vote);
        match job.complete_step(id) {
            Some(tasks) if job.is_finished_by(&tasks[0].work) => {
                self.remove_job(id);
                self.actions.push(Action::Finish(id, tasks[0].ticket));
            }
            Some(tasks) => self.actions.push(Action::Advance(id, tasks)),
            None => {}
        }
        for name in outvoted {
            self.revoke(|worker, _| worker.spec.name == name);
            self.set_aside.insert(name.clone());
            self.actions.push(Action::SetAside(name, id));
        }
    }

    fn count_failure(&mut self, ticket: TicketId, what_happened: &str) {
        let Some((task, worker)) = self.end_ticket(ticket) else { return };
        let name = worker.spec.name.clone();
        let Some(job) = self.jobs.get_mut(&task.job) else { return };
        let reason = format!("worker {name} {what_happened}");
        job.failed_on.insert(name);
        let Some(piece) = job.piece(&task.work) else { return };
        piece.attempts += 1;
        match piece.attempts {
            attempts @ MAX_ATTEMPTS.. => {
                self.fail_job(task.job, Failure::Attempts { attempts, reason })
            }
            _ => self.actions.push(Action::Retry(task.job, reason)),
        }
    }

    fn lose_worker(&mut self, id: WorkerId, what_happened: &str) {
        for ticket in self.workers.get(&id).map(|worker| worker.tickets.clone()).unwrap_or_default()
        {
            self.count_failure(ticket, what_happened);
        }
        self.workers.remove(&id);
    }

    fn dismiss_unresponsive(&mut self) {
        let (now, timeout) = (self.now, self.settings.worker_timeout);
        self.dismiss(Dismissal::Unresponsive, |worker| {
            now > worker.heard + timeout
                || (!worker.tickets.is_empty() && now > worker.progressed + STALL_TIMEOUT)
        });
    }

    fn dismiss_drained(&mut self) {
        self.dismiss(Dismissal::Drained, |worker| worker.draining && worker.tickets.is_empty());
    }

    fn dismiss(&mut self, why: Dismissal, which: impl Fn(&Worker) -> bool) {
        let ids: Vec<WorkerId> =
            self.workers.iter().filter(|(_, worker)| which(worker)).map(|(&id, _)| id).collect();
        for id in ids {
            self.lose_worker(id, "stopped responding");
            self.actions.push(Action::Dismiss(id, why));
        }
    }

    fn fail_undecided(&mut self) {
        let undecided: Vec<(JobId, Vec<String>)> = (self.jobs.iter())
            .filter_map(|(&id, job)| {
                let piece = job.pieces.iter().find(|piece| piece.is_disputed())?;
                let can_decide = self
                    .in_service()
                    .any(|(_, worker)| job.accepts(worker) && piece.accepts(worker));
                (!can_decide)
                    .then(|| (id, piece.votes.iter().map(|vote| vote.worker.clone()).collect()))
            })
            .collect();
        undecided
            .into_iter()
            .for_each(|(id, workers)| self.fail_job(id, Failure::Undecided(workers)));
    }
}
