//! Grants tickets and ends them, keeping the jobs' and the workers' records of them in step.

use crate::worker::WorkerEntry;
use crate::{Action, JobId, Scheduler, Task, TicketId, Work, WorkerId};

/// A task that a worker holds.
#[derive(Debug)]
pub(crate) struct HeldTask {
    pub worker: WorkerId,
    pub task: Task,
}

impl Scheduler {
    /// The task of a ticket, if that worker still holds it.
    pub fn task(&self, worker: WorkerId, ticket: TicketId) -> Option<&Task> {
        let ticket = self.tickets.get(&ticket)?;
        (ticket.worker == worker).then_some(&ticket.task)
    }

    /// Gives an idle worker one assignment, which binds its jobs to that worker's arithmetic.
    pub(crate) fn grant(&mut self, id: WorkerId, assignment: Vec<(JobId, Work)>) {
        let name = self.workers[&id].spec.name.clone();
        let mut tasks = Vec::new();
        for (job_id, work) in assignment {
            let ticket = self.next_ticket;
            self.next_ticket += 1;
            let arithmetic = self.jobs[&job_id].engine(&self.workers[&id]).arithmetic.clone();
            let job = self.job_mut(job_id);
            job.spec.arithmetic = Some(arithmetic);
            if let Some(piece) = job.piece_mut(&work) {
                piece.running.push((ticket, name.clone()));
            }
            let tenant = job.spec.tenant.clone();
            let gates = job.gates_of(&work);
            *self.gates_served.entry(tenant).or_default() += gates;
            let task = Task { ticket, job: job_id, work };
            self.tickets.insert(ticket, HeldTask { worker: id, task: task.clone() });
            tasks.push(task);
        }
        let tickets = tasks.iter().map(|task| task.ticket).collect();
        self.workers.entry(id).and_modify(|worker| worker.start_assignment(self.now, tickets));
        self.actions.push(Action::Assign(id, tasks));
    }

    /// Takes back the tasks that `is_revoked` picks. They do not count as failed attempts.
    pub(crate) fn revoke(&mut self, is_revoked: impl Fn(&WorkerEntry, &Task) -> bool) {
        let revoked: Vec<(WorkerId, TicketId)> = (self.tickets.iter())
            .filter(|(_, ticket)| is_revoked(&self.workers[&ticket.worker], &ticket.task))
            .map(|(&id, ticket)| (ticket.worker, id))
            .collect();
        for (worker, ticket) in revoked {
            self.end_ticket(ticket);
            self.actions.push(Action::Revoke(worker, ticket));
        }
    }

    /// Forgets a ticket. Returns its task and its worker, unless it had ended already.
    pub(crate) fn end_ticket(&mut self, id: TicketId) -> Option<(Task, WorkerId)> {
        let HeldTask { worker, task } = self.tickets.remove(&id)?;
        if let Some(piece) = self.jobs.get_mut(&task.job).and_then(|job| job.piece_mut(&task.work))
        {
            piece.running.retain(|&(ticket, _)| ticket != id);
        }
        self.workers.get_mut(&worker)?.tickets.retain(|&ticket| ticket != id);
        Some((task, worker))
    }
}
