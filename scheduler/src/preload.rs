//! Has workers with nothing else to do load the key of a job that they could help with.

use crate::job::JobEntry;
use crate::worker::{Candidate, WorkerEntry};
use crate::{JobId, Scheduler, Work, WorkerId, shards};

/// How many workers may preload at once, so that keys do not crowd the coordinator's link.
const MAX_PRELOADING: usize = 2;

impl Scheduler {
    pub(crate) fn preload_keys(&mut self) {
        while self.preloading().count() < MAX_PRELOADING && self.idle().next().is_some() {
            let next = self.jobs.iter().find_map(|(&id, job)| Some((id, self.next_helper(job)?)));
            let Some((job, worker)) = next else { return };
            self.grant(worker, vec![(job, Work::LoadKey)]);
        }
    }

    /// The workers that are preloading a key, each with the job that it is for.
    pub(crate) fn preloading(&self) -> impl Iterator<Item = (JobId, Candidate<'_>)> {
        (self.tickets.values())
            .filter(|ticket| ticket.task.work == Work::LoadKey)
            .map(|ticket| (ticket.task.job, (ticket.worker, &self.workers[&ticket.worker])))
    }

    /// An idle worker without the job's key that would get shards of its next stage that has several.
    fn next_helper(&self, job: &JobEntry) -> Option<WorkerId> {
        if job.spec.checked {
            return None;
        }
        let stage = job.stages_left().iter().find(|stage| stage.shards > 1)?;
        let could_preload = |worker: &WorkerEntry| {
            worker.is_idle() && !worker.keys.contains(&job.spec.key) && !job.has_failed_on(worker)
        };
        // The rest is costly, so first see whether any worker could be the answer.
        self.idle().find(|(_, worker)| job.accepts(worker) && could_preload(worker))?;
        let is_on_job = |worker: &WorkerEntry| {
            job.running_tickets().any(|ticket| worker.tickets.contains(ticket))
        };
        let helpers: Vec<Candidate<'_>> = (self.in_service())
            .filter(|(_, worker)| job.accepts(worker) && (worker.is_idle() || is_on_job(worker)))
            .collect();
        let best = job.fastest(helpers.iter().copied())?;
        let shares = shards::share_out(job, stage, best, &helpers, &self.settings)?;
        shares.into_iter().map(|(id, _)| id).find(|id| could_preload(&self.workers[id]))
    }
}
