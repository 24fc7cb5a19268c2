//! Matches jobs with idle workers: whose turn it is, and which worker may take it.

use crate::job::JobEntry;
use crate::worker::{Candidate, WorkerEntry};
use crate::{JobId, Scheduler};

/// About how long a worker takes to fetch and expand a key.
const KEY_LOAD_SECONDS: f64 = 3.0;

/// How many times faster than every idle worker a busy one must be before a job may wait for it.
const FAR_FASTER: f64 = 8.0;

impl Scheduler {
    /// Hands out tasks until no idle worker can take one.
    pub(crate) fn assign(&mut self) {
        while let Some((id, ready_jobs)) = self.next_in_turn() {
            let job = &self.jobs[&id];
            match job.understaffed_piece() {
                Some(piece) => {
                    let (worker, _) = self.candidates(job)[0];
                    self.grant(worker, vec![(id, piece.work.clone())]);
                }
                None => self.start_step(id, ready_jobs),
            }
        }
    }

    /// Whether a worker may run the job's next task, now or once it is free.
    pub(crate) fn can_take(&self, job: &JobEntry, worker: &WorkerEntry) -> bool {
        if !job.accepts(worker) {
            return false;
        }
        let can_check_it = |other: &WorkerEntry| {
            job.accepts(other)
                && job.engine(other).arithmetic == job.engine(worker).arithmetic
                && other.spec.name != worker.spec.name
        };
        let fits = |worker: &WorkerEntry| {
            job.accepts(worker)
                && match job.understaffed_piece() {
                    Some(piece) => piece.accepts(worker),
                    None => {
                        !job.spec.checked || self.in_service().any(|(_, other)| can_check_it(other))
                    }
                }
        };
        // A retry waits for a worker that has not failed the job, if there is one.
        let is_retry = job.pieces.iter().any(|piece| piece.is_understaffed() && piece.attempts > 0);
        let awaits_another = is_retry
            && job.has_failed_on(worker)
            && self.in_service().any(|(_, other)| !job.has_failed_on(other) && fits(other));
        fits(worker) && !awaits_another
    }

    /// The idle workers that can take a job, starting with the one that would finish it soonest.
    pub(crate) fn candidates(&self, job: &JobEntry) -> Vec<Candidate<'_>> {
        let gates = job.gates_left() as f64;
        let seconds = |worker: &WorkerEntry| {
            let loading = if worker.keys.contains(&job.spec.key) { 0.0 } else { KEY_LOAD_SECONDS };
            loading + gates / job.engine(worker).gates_per_second
        };
        let mut candidates: Vec<Candidate<'_>> =
            self.idle().filter(|(_, worker)| self.can_take(job, worker)).collect();
        candidates.sort_by(|(_, one), (_, other)| seconds(one).total_cmp(&seconds(other)));
        candidates
    }

    /// The job that goes next, and how many jobs are ready for an idle worker. The least served
    /// tenant comes first, then the lowest size class, then the oldest job.
    fn next_in_turn(&self) -> Option<(JobId, usize)> {
        let idle: Vec<Candidate<'_>> = self.idle().collect();
        let would_run = |job: &JobEntry| {
            let wait = self.wait_for_far_faster_worker(job, &idle);
            idle.iter().any(|(_, worker)| {
                self.can_take(job, worker)
                    && wait.is_none_or(|seconds| self.task_seconds(job, worker) <= seconds)
            })
        };
        let turns: Vec<(u64, u32, JobId)> = (self.jobs.iter())
            .filter(|(_, job)| job.pieces.is_empty() || job.understaffed_piece().is_some())
            .filter(|(_, job)| would_run(job))
            .map(|(&id, job)| (self.gates_served[&job.spec.tenant], job.spec.size_class, id))
            .collect();
        turns.iter().min().map(|&(_, _, id)| (id, turns.len()))
    }

    /// If a busy worker is far faster at a job than every idle one, as a GPU is beside processors: how
    /// long it would take to finish all the jobs that it can run. A job in mid-step, one that has
    /// failed and one that is checked never wait for it.
    fn wait_for_far_faster_worker(&self, job: &JobEntry, idle: &[Candidate<'_>]) -> Option<f64> {
        let may_wait = job.pieces.is_empty() && job.failed_on.is_empty() && !job.spec.checked;
        let idle_speed = job.engine(job.fastest(idle.iter().copied())?).gates_per_second;
        let worker = job.fastest(self.in_service())?;
        (may_wait && job.engine(worker).gates_per_second >= FAR_FASTER * idle_speed).then(|| {
            let backlog = self.jobs.values().filter(|job| job.accepts(worker));
            backlog.map(|job| job.seconds_left(worker)).sum()
        })
    }

    /// About how long a worker would take over the job's next task.
    fn task_seconds(&self, job: &JobEntry, worker: &WorkerEntry) -> f64 {
        job.seconds_left(worker).min(self.settings.task_time.as_secs_f64())
    }
}
