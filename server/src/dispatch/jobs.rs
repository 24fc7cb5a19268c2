//! A claimed job's stay in the loop: it is loaded, it runs, and it is released, to end or to be
//! requeued. The scheduler has a job exactly while it runs.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use veilhash_scheduler::{Event, JobId, JobSpec, Task, TicketId};

use super::event_loop::{Answer, EventLoop};
use super::{JobStore, Loaded, Outcome, Output, Setback, Snapshot};
use crate::store::{Claim, GroupOf, JobProgress, JobRecord, Requeue, StoreError};

/// How often the delay before a job is claimed again may double.
const MAX_DOUBLINGS: u64 = 5;

pub(super) struct HeldJob<S> {
    /// Its row when it was claimed.
    pub record: Arc<JobRecord>,
    /// The arithmetic version that it is bound to, if any yet.
    pub arithmetic: Option<String>,
    /// What its row should say.
    progress: JobProgress,
    phase: Phase<S>,
}

enum Phase<S> {
    Loading,
    /// It has waited since this time for jobs that it could share a bundle with.
    Loaded(Loaded<S>, Instant),
    Running(Running<S>),
    Releasing {
        release: Arc<Release<S>>,
        is_in_flight: bool,
    },
}

pub(super) struct Running<S> {
    /// Its key's handle.
    pub key: String,
    pub snapshot: S,
    /// The gates of all its stages.
    gates: u64,
    /// What the tasks of the current step have given so far.
    pub outputs: HashMap<TicketId, Output>,
    /// How many stages its stored checkpoint has done.
    saved_stage: usize,
    /// When the next checkpoint is due. None while one is being written.
    checkpoint_due: Option<Instant>,
}

/// The write that ends a claim. It is repeated until it succeeds or the claim is lost.
enum Release<S> {
    End(Outcome),
    /// With a state to checkpoint first, and its arithmetic version.
    Requeue(Requeue, Option<(S, String)>),
}

impl<S> HeldJob<S> {
    pub fn running(&mut self) -> Option<&mut Running<S>> {
        if let Phase::Running(running) = &mut self.phase { Some(running) } else { None }
    }
}

impl<J: JobStore> EventLoop<J> {
    /// The job of a claim, if the loop holds it under that very claim.
    pub fn held(&mut self, claim: Claim) -> Option<&mut HeldJob<J::Snapshot>> {
        self.jobs.get_mut(&claim.job).filter(|job| job.record.claim() == claim)
    }

    /// A job that the scheduler has just named.
    pub fn scheduled(&mut self, id: JobId) -> &mut Running<J::Snapshot> {
        let job = self.jobs.get_mut(&id).and_then(HeldJob::running);
        job.expect("the scheduler has only jobs that are running")
    }

    /// Takes a job that has just been claimed, in place of any earlier claim on it. It is bound to
    /// `arithmetic`, if that is given, and goes on from its checkpoint if that is of the same version.
    pub fn load(&mut self, record: JobRecord, arithmetic: Option<String>) {
        let may_resume = record.arithmetic == arithmetic;
        self.schedule(Event::JobRemoved(record.id));
        let record = Arc::new(record);
        let claim = record.claim();
        let job = HeldJob {
            record: Arc::clone(&record),
            arithmetic,
            progress: JobProgress { claim, done: record.done, detail: record.detail.clone() },
            phase: Phase::Loading,
        };
        self.jobs.insert(record.id, job);
        self.call(
            |store| async move { Answer::Loaded(claim, store.load(&record, may_resume).await) },
        );
    }

    pub fn on_loaded(&mut self, claim: Claim, loaded: Result<Loaded<J::Snapshot>, Setback>) {
        let Some(job) = self.held(claim) else { return };
        match loaded {
            Ok(loaded) => job.phase = Phase::Loaded(loaded, Instant::now()),
            Err(setback) => self.set_back(claim.job, setback),
        }
    }

    /// Hands loaded jobs to the scheduler. Jobs that could share a bundle wait a little for each
    /// other, as the first would otherwise go to a worker alone.
    pub fn start_loaded_jobs(&mut self) {
        let bundle = |job: &JobRecord| (job.key.0, job.size_class);
        let loading: BTreeSet<_> = (self.jobs.values())
            .filter(|job| matches!(job.phase, Phase::Loading))
            .map(|job| bundle(&job.record))
            .collect();
        let mut specs = Vec::new();
        for (&id, job) in &mut self.jobs {
            let Phase::Loaded(loaded, since) = &job.phase else { continue };
            if loading.contains(&bundle(&job.record)) && since.elapsed() < self.timing.period() {
                continue;
            }
            let stage = loaded.snapshot.stage();
            let group = job.record.group.map(|group| group.number);
            tracing::info!(job = %job.record.whole_job(), group, from_stage = stage, "a job starts");
            let spec = JobSpec {
                tenant: job.record.tenant.clone(),
                key: loaded.key.clone(),
                size_class: job.record.size_class,
                stages: Arc::clone(&loaded.stages),
                next_stage: stage,
                attempts: job.record.attempts,
                arithmetic: job.arithmetic.clone(),
                checked: job.record.checked,
            };
            specs.push((id, spec));
            job.progress.detail.clear();
            job.phase = Phase::Running(Running {
                key: loaded.key.clone(),
                snapshot: loaded.snapshot.clone(),
                gates: loaded.stages.iter().map(|stage| stage.gates).sum(),
                outputs: HashMap::new(),
                saved_stage: stage,
                checkpoint_due: Some(Instant::now() + self.timing.checkpoint_interval),
            });
        }
        if !specs.is_empty() {
            self.schedule(Event::JobsAdded(specs));
        }
    }

    /// Ends a job's step with the outputs of these tasks, and checkpoints it if that is due.
    pub fn advance(&mut self, id: JobId, tasks: &[Task]) {
        let running = self.scheduled(id);
        let mut outputs = std::mem::take(&mut running.outputs);
        let wires = |task: &Task| outputs.remove(&task.ticket).expect(COUNTED).wires;
        running.snapshot =
            running.snapshot.after(&tasks[0].work, tasks.iter().map(wires).collect());
        if running.checkpoint_due.take_if(|due| *due <= Instant::now()).is_none() {
            return;
        }
        let snapshot = running.snapshot.clone();
        let record = Arc::clone(&self.jobs[&id].record);
        let arithmetic = self.arithmetic(id);
        self.call(|store| async move {
            let stage = snapshot.stage();
            let saved = store.checkpoint(&record, snapshot, &arithmetic).await;
            Answer::Checkpointed(record.claim(), stage, saved)
        });
    }

    /// Records a checkpoint's outcome. A failure only means more to redo after a crash.
    pub fn on_checkpointed(&mut self, claim: Claim, stage: usize, saved: Result<(), StoreError>) {
        let due = Instant::now() + self.timing.checkpoint_interval;
        let Some(running) = self.held(claim).and_then(HeldJob::running) else { return };
        running.checkpoint_due = Some(due);
        match saved {
            Ok(()) => running.saved_stage = stage,
            Err(error) => tracing::warn!(job = %claim.job, %error, "a checkpoint was not written"),
        }
    }

    /// Ends a job that the scheduler has finished, with the output of this ticket.
    pub fn finish(&mut self, id: JobId, ticket: TicketId) {
        let running = self.scheduled(id);
        let output = running.outputs.remove(&ticket).expect(COUNTED);
        let gates = running.gates;
        self.end(id, Outcome::Succeeded { output, arithmetic: self.arithmetic(id), gates });
    }

    /// Ends a job that the scheduler does not have.
    pub fn end(&mut self, id: JobId, outcome: Outcome) {
        self.release(id, Arc::new(Release::End(outcome)));
    }

    /// Fails a job that cannot go on, or makes way for others until it can.
    pub fn set_back(&mut self, id: JobId, setback: Setback) {
        match setback {
            Setback::Final(failure) => {
                self.schedule(Event::JobRemoved(id));
                self.end(id, Outcome::Failed(failure));
            }
            Setback::Passing(reason) => {
                let delay = self.retry_delay(self.jobs[&id].record.claim());
                let detail = format!("waiting to try again: {reason}");
                self.requeue(id, Requeue { attempts: None, delay, detail });
            }
        }
    }

    /// How long a job that was set back stays in the queue: the longer, the more often it was claimed.
    pub fn retry_delay(&self, claim: Claim) -> Duration {
        self.timing.period() * (1 << (claim.number - 1).min(MAX_DOUBLINGS))
    }

    /// Requeues the jobs that no worker here can run, so that another coordinator's may.
    pub fn requeue_stalled_jobs(&mut self) {
        for (id, attempts) in self.scheduler.stalled_jobs() {
            self.requeue(id, Requeue { attempts: Some(attempts), ..Requeue::default() });
        }
    }

    /// Releases every job, for stopping.
    pub fn requeue_all_jobs(&mut self) {
        self.retry_releases();
        let unreleased =
            self.jobs.iter().filter(|(_, job)| !matches!(job.phase, Phase::Releasing { .. }));
        for id in unreleased.map(|(&id, _)| id).collect::<Vec<_>>() {
            self.requeue(id, Requeue::default());
        }
    }

    pub fn retry_releases(&mut self) {
        let failed = self.jobs.iter().filter_map(|(&id, job)| match &job.phase {
            Phase::Releasing { release, is_in_flight: false } => Some((id, Arc::clone(release))),
            _ => None,
        });
        for (id, release) in failed.collect::<Vec<_>>() {
            self.release(id, release);
        }
    }

    pub fn on_released(&mut self, claim: Claim, released: Result<(), StoreError>) {
        let Some(job) = self.held(claim) else { return };
        let Phase::Releasing { release, is_in_flight } = &mut job.phase else { return };
        let Err(error) = released else { return self.forget(claim.job) };
        tracing::error!(job = %claim.job, %error, "a job could not be ended or requeued");
        *is_in_flight = false;
        if let Release::End(_) = **release {
            job.progress.detail =
                format!("it is computed, but cannot be stored yet: {}", error.summary());
        }
    }

    /// Stops all work on a job that has ended, or is no longer this coordinator's.
    pub fn forget(&mut self, id: JobId) {
        self.schedule(Event::JobRemoved(id));
        let job = self.jobs.remove(&id);
        let _ = self.endings.send(job.map_or(id, |job| job.record.whole_job()));
        self.admission.wake();
    }

    /// As [`Self::forget`], and the same for each of the job's groups.
    pub fn forget_with_groups(&mut self, id: JobId) {
        let groups = self.jobs.values().filter_map(|job| job.record.group);
        let groups: Vec<JobId> = groups.filter(|group| group.job == id).map(GroupOf::id).collect();
        // The last first, so that a worker that is freed is not given one that is about to go.
        groups.into_iter().rev().chain([id]).for_each(|id| self.forget(id));
    }

    /// What the jobs' rows should say now.
    pub fn job_progress(&mut self) -> Vec<JobProgress> {
        for (&id, job) in &mut self.jobs {
            job.progress.done = self.scheduler.gates_done(id).unwrap_or(job.progress.done);
        }
        self.jobs.values().map(|job| job.progress.clone()).collect()
    }

    fn requeue(&mut self, id: JobId, requeue: Requeue) {
        self.schedule(Event::JobRemoved(id));
        let unsaved = match &self.jobs[&id].phase {
            Phase::Running(running) if running.snapshot.stage() > running.saved_stage => {
                Some((running.snapshot.clone(), self.arithmetic(id)))
            }
            _ => None,
        };
        self.release(id, Arc::new(Release::Requeue(requeue, unsaved)));
    }

    fn release(&mut self, id: JobId, release: Arc<Release<J::Snapshot>>) {
        let job = self.jobs.get_mut(&id).expect("only held jobs are released");
        job.phase = Phase::Releasing { release: Arc::clone(&release), is_in_flight: true };
        let record = Arc::clone(&job.record);
        self.call(|store| async move {
            let released = match &*release {
                Release::End(outcome) => store.end(&record, outcome).await,
                Release::Requeue(requeue, unsaved) => {
                    if let Some((snapshot, arithmetic)) = unsaved
                        && let Err(error) =
                            store.checkpoint(&record, snapshot.clone(), arithmetic).await
                    {
                        tracing::warn!(job = %record.id, %error, "a checkpoint was not written");
                    }
                    store.requeue(record.claim(), requeue).await
                }
            };
            Answer::Released(record.claim(), released)
        });
    }

    fn arithmetic(&self, id: JobId) -> String {
        self.jobs[&id].arithmetic.clone().expect("a job is bound when its first task is assigned")
    }
}

const COUNTED: &str = "the scheduler counts only outputs that are held";
