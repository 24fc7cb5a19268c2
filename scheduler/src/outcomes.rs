//! Counts tasks' outputs and failures, and so advances, finishes or fails their jobs.

use crate::job::{JobEntry, Vote};
use crate::{Action, Failure, JobId, Scheduler, TicketId};

/// How often one piece may fail before its job does, so that a job cannot kill every worker in turn.
const MAX_ATTEMPTS: u32 = 3;

impl Scheduler {
    /// Counts a task's output as its worker's vote on the piece, and sets aside whoever is outvoted.
    pub(crate) fn count_output(&mut self, ticket: TicketId, hash: [u8; 32]) {
        let Some((task, worker)) = self.end_ticket(ticket) else { return };
        let Some(worker) = self.workers.get_mut(&worker) else { return };
        let Some(job) = self.jobs.get_mut(&task.job) else { return };
        worker.keys.insert(job.spec.key.clone());
        let outvoted =
            job.vote(&task.work, Vote { worker: worker.spec.name.clone(), ticket, hash });
        match job.complete_step(task.job) {
            Some(tasks) if job.is_finished_by(&tasks[0].work) => {
                self.remove_job(task.job);
                self.actions.push(Action::Finish(task.job, tasks[0].ticket));
            }
            Some(tasks) => self.actions.push(Action::Advance(task.job, tasks)),
            None => {}
        }
        for name in outvoted {
            self.revoke(|worker, _| worker.spec.name == name);
            self.set_aside.insert(name.clone());
            self.actions.push(Action::SetAside(name, task.job));
        }
    }

    /// Counts a failed attempt at a task's piece. `what_happened` follows the worker's name in the
    /// reason that is given.
    pub(crate) fn count_failure(&mut self, ticket: TicketId, what_happened: &str) {
        let Some((task, worker)) = self.end_ticket(ticket) else { return };
        let Some(job) = self.jobs.get_mut(&task.job) else { return };
        let name = &self.workers[&worker].spec.name;
        let reason = format!("worker {name} {what_happened}");
        job.failed_on.insert(name.clone());
        // Loading a key is no piece, so its failure costs the job no attempt.
        let Some(piece) = job.piece_mut(&task.work) else { return };
        piece.attempts += 1;
        match piece.attempts {
            attempts @ MAX_ATTEMPTS.. => {
                self.fail_job(task.job, Failure::Attempts { attempts, reason })
            }
            _ => self.actions.push(Action::Retry(task.job, reason)),
        }
    }

    /// Fails each checked job whose workers disagree, if no other worker could break the tie.
    pub(crate) fn fail_undecided(&mut self) {
        let undecided: Vec<(JobId, Vec<String>)> = (self.jobs.iter())
            .filter_map(|(&id, job)| Some((id, self.deadlocked_voters(job)?)))
            .collect();
        for (id, workers) in undecided {
            self.fail_job(id, Failure::Undecided(workers));
        }
    }

    fn deadlocked_voters(&self, job: &JobEntry) -> Option<Vec<String>> {
        let piece = job.pieces.iter().find(|piece| piece.is_disputed())?;
        let can_decide =
            self.in_service().any(|(_, worker)| job.accepts(worker) && piece.accepts(worker));
        (!can_decide).then(|| piece.votes.iter().map(|vote| vote.worker.clone()).collect())
    }

    fn fail_job(&mut self, id: JobId, failure: Failure) {
        self.remove_job(id);
        self.actions.push(Action::Fail(id, failure));
    }
}
