//! Plans a job's next step: one stage shared among workers, or whole stages on one of them.

use std::ops::Range;

use crate::job::JobEntry;
use crate::worker::{Candidate, WorkerEntry};
use crate::{JobId, Scheduler, Work, shards};

/// The most jobs in one assignment.
pub const MAX_BUNDLE_JOBS: usize = 8;

/// A worker reaches full speed on a layer of gates that is this many times its width.
const FULL_LAYER: u64 = 32;

impl Scheduler {
    /// Starts the next step of a job, which is one of `ready_jobs` that want an idle worker. It shares
    /// the next stage out if the job's fair share of those workers makes that faster, and otherwise
    /// gives whole stages to the best of them.
    pub(crate) fn start_step(&mut self, id: JobId, ready_jobs: usize) {
        let job = &self.jobs[&id];
        let mut helpers = self.candidates(job);
        let (best_id, best) = helpers[0];
        let fair_share = if job.spec.checked { 1 } else { (helpers.len() / ready_jobs).max(1) };
        let workers_are_scarce = ready_jobs > helpers.len();
        helpers.retain(|(_, helper)| job.engine(helper).arithmetic == job.engine(best).arithmetic);
        helpers.truncate(fair_share);

        let key_holders: Vec<Candidate<'_>> = (helpers.iter().copied())
            .filter(|(_, helper)| helper.keys.contains(&job.spec.key))
            .collect();
        let shares = (job.stages_left().first())
            .and_then(|stage| shards::share_out(job, stage, best, &key_holders, &self.settings));
        if let Some(shares) = shares {
            let stage = job.spec.next_stage;
            let work = |shards: &Range<usize>| Work::Shards { stage, shards: shards.clone() };
            self.job_mut(id).start_step(shares.iter().map(|(_, shards)| work(shards)));
            for (worker, shards) in &shares {
                self.grant(*worker, vec![(id, work(shards))]);
            }
            return;
        }

        helpers.extend(self.preloading().filter(|&(job, _)| job == id).map(|(_, helper)| helper));
        let mut assignment = vec![(id, self.whole_stages(job, best, &helpers))];
        if workers_are_scarce {
            assignment.extend(self.bundle_with(id, best));
        }
        for (id, work) in &assignment {
            self.job_mut(*id).start_step([work.clone()]);
        }
        self.grant(best_id, assignment);
    }

    /// As many of a job's next stages as `worker` does in the task time, and at least one. They stop
    /// short of a stage that `helpers` could share.
    fn whole_stages(
        &self,
        job: &JobEntry,
        worker: &WorkerEntry,
        helpers: &[Candidate<'_>],
    ) -> Work {
        let mut seconds = 0.0;
        let taken = job.stages_left().iter().enumerate().take_while(|&(index, stage)| {
            let is_first_with_gates = seconds == 0.0;
            seconds += job.engine(worker).seconds_for(stage, stage.shards);
            let fits = is_first_with_gates
                || stage.gates == 0
                || seconds <= self.settings.task_time.as_secs_f64();
            index == 0
                || (fits
                    && shards::share_out(job, stage, worker, helpers, &self.settings).is_none())
        });
        Work::Stages(job.spec.next_stage..job.spec.next_stage + taken.count())
    }

    /// Other jobs under the same key to run together with this one, until their layers keep the worker
    /// at full speed. Each layer streams the whole key through memory, however few gates it has.
    fn bundle_with(&self, id: JobId, worker: &WorkerEntry) -> Vec<(JobId, Work)> {
        let first = &self.jobs[&id];
        let can_bundle = |job: &JobEntry| {
            job.spec.key == first.spec.key
                && job.spec.size_class == first.spec.size_class
                && job.pieces.is_empty()
                && !job.spec.checked
                // A job that has failed runs alone, or it could fail the rest of its bundle again.
                && job.spec.attempts == 0
        };
        let shares_engine = |job: &JobEntry| {
            job.accepts(worker) && job.engine(worker).arithmetic == first.engine(worker).arithmetic
        };
        let mut layer_gates = first.layer_gates();
        (self.jobs.iter())
            .filter(|&(&other, job)| {
                other != id && can_bundle(first) && can_bundle(job) && shares_engine(job)
            })
            .take_while(|(_, job)| {
                let has_room = layer_gates < FULL_LAYER * first.engine(worker).width;
                layer_gates += job.layer_gates();
                has_room
            })
            .take(MAX_BUNDLE_JOBS - 1)
            .map(|(&other, job)| (other, self.whole_stages(job, worker, &[])))
            .collect()
    }
}
