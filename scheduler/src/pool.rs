//! The pool of workers: which of them can be given tasks, and which must leave.

use std::time::Duration;

use crate::worker::{Candidate, WorkerEntry};
use crate::{Action, Dismissal, Scheduler, WorkerId, WorkerSpec, WorkerState};

/// How long a task may go without finishing a gate, transfers and key loading included.
pub(crate) const STALL_TIMEOUT: Duration = Duration::from_secs(600);

impl Scheduler {
    /// What a worker is doing, if it is connected.
    pub fn worker_state(&self, id: WorkerId) -> Option<WorkerState> {
        self.workers.get(&id).map(|worker| match worker {
            _ if self.set_aside.contains(&worker.spec.name) => WorkerState::SetAside,
            _ if worker.draining => WorkerState::Draining,
            _ if worker.is_idle() => WorkerState::Idle,
            _ => WorkerState::Busy,
        })
    }

    /// The workers that can be given tasks, now or when they are free.
    pub fn workers_in_service(&self) -> impl Iterator<Item = &WorkerSpec> {
        self.in_service().map(|(_, worker)| &worker.spec)
    }

    /// The workers that are neither draining nor set aside.
    pub(crate) fn in_service(&self) -> impl Iterator<Item = Candidate<'_>> {
        (self.workers.iter())
            .filter(|(_, worker)| !worker.draining && !self.set_aside.contains(&worker.spec.name))
            .map(|(&id, worker)| (id, worker))
    }

    /// The workers that can be given a task now.
    pub(crate) fn idle(&self) -> impl Iterator<Item = Candidate<'_>> {
        self.in_service().filter(|(_, worker)| worker.is_idle())
    }

    /// Forgets a worker. Each task that it held counts as a failed attempt.
    pub(crate) fn remove_worker(&mut self, id: WorkerId, what_happened: &str) {
        let Some(worker) = self.workers.get(&id) else { return };
        for ticket in worker.tickets.clone() {
            self.count_failure(ticket, what_happened);
        }
        self.workers.remove(&id);
    }

    pub(crate) fn dismiss_unresponsive(&mut self) {
        let now = self.now;
        let timeout = self.settings.worker_timeout;
        self.dismiss(Dismissal::Unresponsive, |worker| {
            now > worker.last_heartbeat + timeout
                || (!worker.is_idle() && now > worker.last_progress + STALL_TIMEOUT)
        });
    }

    pub(crate) fn dismiss_drained(&mut self) {
        self.dismiss(Dismissal::Drained, |worker| worker.draining && worker.is_idle());
    }

    fn dismiss(&mut self, why: Dismissal, must_leave: impl Fn(&WorkerEntry) -> bool) {
        let leaving: Vec<WorkerId> = (self.workers.iter())
            .filter(|(_, worker)| must_leave(worker))
            .map(|(&id, _)| id)
            .collect();
        for id in leaving {
            self.remove_worker(id, "stopped responding");
            self.actions.push(Action::Dismiss(id, why));
        }
    }
}
