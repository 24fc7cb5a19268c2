//! Matches jobs with idle workers: whose turn it is, and which worker may take it.

use crate::job::JobEntry;
use crate::worker::{Candidate, WorkerEntry, fastest};
use crate::{JobId, Scheduler};

/// About how long a worker takes to fetch and expand a key.
const KEY_LOAD_SECONDS: f64 = 3.0;

/// How many times faster than every idle worker a busy one must be before a job may wait for it.
const FAR_FASTER: f64 = 8.0;

/// A busy worker that is far faster than every idle one, such as a GPU beside processors.
struct FarFasterWorker<'a> {
    worker: &'a WorkerEntry,
    /// How long it would take to finish all the jobs by itself.
    backlog_seconds: f64,
}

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
        let can_check_it = |other: &WorkerEntry| {
            other.spec.arithmetic == worker.spec.arithmetic && other.spec.name != worker.spec.name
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
            loading + gates / worker.spec.gates_per_second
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
        let faster = self.far_faster_worker(&idle);
        let would_run_on = |job: &JobEntry, worker: &WorkerEntry| {
            self.can_take(job, worker)
                && !faster.as_ref().is_some_and(|faster| self.should_wait(job, worker, faster))
        };
        let turns: Vec<(u64, u32, JobId)> = (self.jobs.iter())
            .filter(|(_, job)| job.pieces.is_empty() || job.understaffed_piece().is_some())
            .filter(|(_, job)| idle.iter().any(|(_, worker)| would_run_on(job, worker)))
            .map(|(&id, job)| (self.gates_served[&job.spec.tenant], job.spec.size_class, id))
            .collect();
        turns.iter().min().map(|&(_, _, id)| (id, turns.len()))
    }

    fn far_faster_worker(&self, idle: &[Candidate<'_>]) -> Option<FarFasterWorker<'_>> {
        let worker = fastest(self.in_service())?;
        let best_idle = fastest(idle.iter().copied())?;
        (worker.spec.gates_per_second >= FAR_FASTER * best_idle.spec.gates_per_second).then(|| {
            let gates: u64 = self.jobs.values().map(JobEntry::gates_left).sum();
            FarFasterWorker { worker, backlog_seconds: gates as f64 / worker.spec.gates_per_second }
        })
    }

    /// Whether `faster` would finish the job before `idle` finished even one task of it. A job in
    /// mid-step, one that has failed and one that is checked never wait.
    fn should_wait(
        &self,
        job: &JobEntry,
        idle: &WorkerEntry,
        faster: &FarFasterWorker<'_>,
    ) -> bool {
        let may_wait = job.pieces.is_empty() && job.failed_on.is_empty() && !job.spec.checked;
        let job_seconds = job.gates_left() as f64 / idle.spec.gates_per_second;
        let task_seconds = job_seconds.min(self.settings.task_time.as_secs_f64());
        may_wait && job.accepts(faster.worker) && faster.backlog_seconds < task_seconds
    }
}
