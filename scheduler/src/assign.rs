//! Gives idle workers work: whose turn it is, and in what pieces.

use std::ops::Range;

use super::job::Job;
use super::worker::Worker;
use super::{Action, JobId, Scheduler, Task, Ticket, Work, WorkerId, split};

/// About how long a worker takes to fetch and expand a key.
const KEY_LOAD_SECONDS: f64 = 3.0;

/// How many workers may load keys just in case, so that keys do not crowd the link.
const MAX_LOADING: usize = 2;

/// The most jobs in one assignment.
pub const MAX_BATCH_JOBS: usize = 8;

/// How many times its width a layer must be to keep a worker at full speed.
const FULL_LAYER: u64 = 8;

/// How many times faster a busy worker must be before a job may wait for it.
const FAR_FASTER: f64 = 8.0;

type Candidate<'a> = (WorkerId, &'a Worker);

impl Scheduler {
    pub(super) fn assign(&mut self) {
        while let Some((id, contenders)) = self.next_in_turn() {
            if self.jobs[&id].pieces.is_empty() {
                self.start_step(id, contenders);
            } else {
                self.staff_piece(id);
            }
        }
        self.recruit_helpers();
    }

    fn idle(&self) -> impl Iterator<Item = Candidate<'_>> {
        self.in_service().filter(|(_, worker)| worker.tickets.is_empty())
    }

    /// The least served tenant's best job that an idle worker can take, and how many such there are.
    fn next_in_turn(&self) -> Option<(JobId, usize)> {
        let idle: Vec<Candidate<'_>> = self.idle().collect();
        let pacer = self.pacer(&idle);
        let can_go = |job: &Job| {
            let had_better_wait = |worker: &Worker| {
                pacer.is_some_and(|(pacer, seconds)| {
                    self.had_better_wait(job, worker, pacer, seconds)
                })
            };
            idle.iter().any(|(_, worker)| self.can_take(job, worker) && !had_better_wait(worker))
        };
        let turns: Vec<(u64, u32, JobId)> = (self.jobs.iter())
            .filter(|(_, job)| {
                job.pieces.is_empty() || job.pieces.iter().any(|piece| piece.is_wanting())
            })
            .filter(|(_, job)| can_go(job))
            .map(|(&id, job)| (self.served[&job.spec.tenant], job.spec.size_class, id))
            .collect();
        turns.iter().min().map(|&(_, _, id)| (id, turns.len()))
    }

    /// A worker that is far faster than all the idle ones, such as a GPU beside processors, and how
    /// soon it alone would end every job at hand.
    fn pacer(&self, idle: &[Candidate<'_>]) -> Option<(&Worker, f64)> {
        let (_, pacer) = fastest(self.in_service())?;
        let (_, best_idle) = fastest(idle.iter().copied())?;
        (pacer.spec.gates_per_second >= FAR_FASTER * best_idle.spec.gates_per_second).then(|| {
            let gates: u64 = self.jobs.values().map(Job::gates_left).sum();
            (pacer, gates as f64 / pacer.spec.gates_per_second)
        })
    }

    /// Whether the pacer, free in so many seconds, would end a job before `worker` ended one task.
    fn had_better_wait(&self, job: &Job, worker: &Worker, pacer: &Worker, seconds: f64) -> bool {
        let is_plain = job.pieces.is_empty() && job.failed_on.is_empty() && !job.spec.checked;
        let alone = job.gates_left() as f64 / worker.spec.gates_per_second;
        is_plain && job.accepts(pacer) && seconds < alone.min(self.settings.task_time.as_secs_f64())
    }

    pub(super) fn can_take(&self, job: &Job, worker: &Worker) -> bool {
        let is_peer = |other: &Worker| {
            other.spec.arithmetic == worker.spec.arithmetic && other.spec.name != worker.spec.name
        };
        let is_fresh = |worker: &Worker| !job.failed_on.contains(&worker.spec.name);
        let fits = |worker: &Worker| match job.pieces.iter().find(|piece| piece.is_wanting()) {
            Some(piece) => job.accepts(worker) && piece.accepts(worker),
            None => {
                job.accepts(worker)
                    && (!job.spec.checked || self.in_service().any(|(_, other)| is_peer(other)))
            }
        };
        // A retry waits for a worker that has not failed the job, if there is one.
        let is_retry = job.pieces.iter().any(|piece| piece.is_wanting() && piece.attempts > 0);
        fits(worker)
            && (!is_retry
                || is_fresh(worker)
                || !self.in_service().any(|(_, other)| is_fresh(other) && fits(other)))
    }

    /// The idle workers that can take a job, those that would end it soonest first.
    fn candidates(&self, job: &Job) -> Vec<Candidate<'_>> {
        let gates = job.gates_left() as f64;
        let seconds = |worker: &Worker| {
            let loading = if worker.keys.contains(&job.spec.key) { 0.0 } else { KEY_LOAD_SECONDS };
            loading + gates / worker.spec.gates_per_second
        };
        let mut candidates: Vec<Candidate<'_>> =
            self.idle().filter(|(_, worker)| self.can_take(job, worker)).collect();
        candidates.sort_by(|(_, one), (_, other)| seconds(one).total_cmp(&seconds(other)));
        candidates
    }

    /// Shares the job's next stage out if its fair part of the idle workers makes that pay, and
    /// otherwise gives whole stages to the best of them.
    fn start_step(&mut self, id: JobId, contenders: usize) {
        let job = &self.jobs[&id];
        let mut helpers = self.candidates(job);
        let (best, worker) = helpers[0];
        let fair_part = if job.spec.checked { 1 } else { (helpers.len() / contenders).max(1) };
        let is_crowded = contenders > helpers.len();
        helpers.retain(|(_, helper)| helper.spec.arithmetic == worker.spec.arithmetic);
        helpers.truncate(fair_part);

        let ready: Vec<Candidate<'_>> = helpers
            .iter()
            .copied()
            .filter(|(_, helper)| helper.keys.contains(&job.spec.key))
            .collect();
        let stage = job.spec.next_stage;
        if let Some(shares) = job
            .stages_left()
            .first()
            .and_then(|shape| split::shares(shape, worker, &ready, &self.settings))
        {
            let works =
                || shares.iter().map(|(_, shards)| Work::Shards { stage, shards: shards.clone() });
            self.job_mut(id).start_step(works());
            shares
                .iter()
                .zip(works())
                .for_each(|(&(worker, _), work)| self.grant(worker, vec![(id, work)]));
            return;
        }

        helpers.extend(self.loading().filter(|&(job, _)| job == id).map(|(_, helper)| helper));
        let mut tasks = vec![(id, Work::Stages(self.whole_stages(job, worker, &helpers)))];
        if is_crowded {
            tasks.extend(self.companions(id, worker));
        }
        tasks
            .iter()
            .for_each(|(id, work)| self.job_mut(*id).start_step([work.clone()].into_iter()));
        self.grant(best, tasks);
    }

    /// A task's worth of stages. It stops short of any that `helpers` could soon share.
    fn whole_stages(&self, job: &Job, worker: &Worker, helpers: &[Candidate<'_>]) -> Range<usize> {
        let (start, mut seconds) = (job.spec.next_stage, 0.0);
        let taken = job.stages_left().iter().enumerate().take_while(|&(index, stage)| {
            let is_first_with_gates = seconds == 0.0;
            seconds += worker.seconds_for(stage, stage.shards);
            let fits = is_first_with_gates
                || stage.gates == 0
                || seconds <= self.settings.task_time.as_secs_f64();
            index == 0 || (fits && split::shares(stage, worker, helpers, &self.settings).is_none())
        });
        start..start + taken.count()
    }

    /// Other jobs under the same key, until a layer of gates fills the worker several times over:
    /// only then is the key's trip through memory well spent.
    fn companions(&self, id: JobId, worker: &Worker) -> Vec<(JobId, Work)> {
        let width = |job: &Job| {
            let heaviest = job.stages_left().iter().take(3).max_by_key(|stage| stage.gates);
            heaviest.map_or(0, |stage| stage.gates / stage.depth.max(1))
        };
        let (first, mut filled) = (&self.jobs[&id], 0);
        let alike = |job: &Job| {
            job.spec.key == first.spec.key
                && job.spec.size_class == first.spec.size_class
                && job.pieces.is_empty()
                && !job.spec.checked
                // A job that failed before runs alone, or it could fail its companions again.
                && job.spec.attempts == 0
        };
        (self.jobs.iter())
            .filter(|&(&other, job)| {
                other != id && alike(first) && alike(job) && job.accepts(worker)
            })
            .take_while(|(_, job)| {
                let has_room = width(first) + filled < FULL_LAYER * worker.spec.width;
                filled += width(job);
                has_room
            })
            .take(MAX_BATCH_JOBS - 1)
            .map(|(&other, job)| (other, Work::Stages(self.whole_stages(job, worker, &[]))))
            .collect()
    }

    /// Gives a piece that was lost, or needs another opinion, a worker to itself.
    fn staff_piece(&mut self, id: JobId) {
        let job = &self.jobs[&id];
        let work = job
            .pieces
            .iter()
            .filter(|piece| piece.is_wanting())
            .map(|piece| (id, piece.work.clone()));
        self.grant(self.candidates(job)[0].0, work.take(1).collect());
    }

    /// Has workers that are still idle load the key of a job that they could speed up.
    fn recruit_helpers(&mut self) {
        while self.loading().count() < MAX_LOADING {
            let Some((worker, id)) = self.idle().next().and_then(|_| {
                self.jobs.iter().find_map(|(&id, job)| Some((self.recruit(job)?, id)))
            }) else {
                return;
            };
            self.grant(worker, vec![(id, Work::LoadKey)]);
        }
    }

    fn recruit(&self, job: &Job) -> Option<WorkerId> {
        let lacks_key = |worker: &Worker| {
            !worker.keys.contains(&job.spec.key) && !job.failed_on.contains(&worker.spec.name)
        };
        let is_free = |worker: &Worker| worker.tickets.is_empty() && lacks_key(worker);
        let stage = job
            .stages_left()
            .iter()
            .find(|stage| stage.shards > 1)
            .filter(|_| !job.spec.checked)?;
        let is_on_job = |worker: &Worker| {
            job.pieces
                .iter()
                .flat_map(|piece| &piece.running)
                .any(|(ticket, _)| worker.tickets.contains(ticket))
        };
        let helpers: Vec<Candidate<'_>> = (self.in_service())
            .filter(|(_, worker)| {
                job.accepts(worker) && (worker.tickets.is_empty() || is_on_job(worker))
            })
            .collect();
        let (_, fastest) = fastest(helpers.iter().copied())?;
        helpers.iter().find(|(_, worker)| is_free(worker))?;
        let shares = split::shares(stage, fastest, &helpers, &self.settings)?;
        shares.into_iter().map(|(id, _)| id).find(|id| is_free(&self.workers[id]))
    }

    /// The workers that are only loading a key, each with the job that it is for.
    fn loading(&self) -> impl Iterator<Item = (JobId, Candidate<'_>)> {
        (self.tickets.values().filter(|ticket| ticket.task.work == Work::LoadKey))
            .map(|ticket| (ticket.task.job, (ticket.worker, &self.workers[&ticket.worker])))
    }

    fn grant(&mut self, id: WorkerId, works: Vec<(JobId, Work)>) {
        let spec = self.workers[&id].spec.clone();
        let mut tasks = Vec::new();
        for (job_id, work) in works {
            let ticket = self.next_ticket;
            self.next_ticket += 1;
            let job = self.job_mut(job_id);
            job.spec.arithmetic = Some(spec.arithmetic.clone());
            job.piece(&work)
                .into_iter()
                .for_each(|piece| piece.running.push((ticket, spec.name.clone())));
            let (tenant, gates) = (job.spec.tenant.clone(), job.gates_of(&work));
            *self.served.entry(tenant).or_default() += gates;
            let task = Task { ticket, job: job_id, work };
            self.tickets.insert(ticket, Ticket { worker: id, task: task.clone() });
            tasks.push(task);
        }
        self.workers.entry(id).and_modify(|worker| {
            worker.tickets = tasks.iter().map(|task| task.ticket).collect();
            (worker.progress, worker.progressed) = (0.0, self.now);
        });
        self.actions.push(Action::Assign(id, tasks));
    }

    fn job_mut(&mut self, id: JobId) -> &mut Job {
        self.jobs.get_mut(&id).expect("only known jobs are assigned")
    }
}

fn fastest<'a>(workers: impl Iterator<Item = Candidate<'a>>) -> Option<Candidate<'a>> {
    workers.max_by(|(_, one), (_, other)| {
        one.spec.gates_per_second.total_cmp(&other.spec.gates_per_second)
    })
}
