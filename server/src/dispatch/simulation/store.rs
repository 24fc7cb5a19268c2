//! A store in memory, with the rules of the real one, whose calls delay, fail and go silent.
//! `store/tests.rs` holds the real store to the same rules.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use tokio::time::{Instant, sleep};
use veilhash_circuit::Algorithm;
use veilhash_keys::{EngineKind, KeyId};
use veilhash_scheduler::{JobId, Task, Work};

use super::SECOND;
use super::engine::{STAGE, STAGES, State};
use super::worker::BATCH;
use crate::dispatch::{JobStore, Loaded, Outcome, Setback};
use crate::engine_of;
use crate::store::{
    Claim, JobFailure, JobRecord, JobState, Renewal, Report, Requeue, StoreError, Summary, Vacancy,
    WorkerRecord, within,
};

/// Longer than the lease, as by default.
pub const TIMEOUT: Duration = Duration::from_secs(8);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StoreCall {
    Renew,
    Resign,
    Tenants,
    Claim,
    Load,
    Checkpoint,
    Requeue,
    End,
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// It takes effect after the first time, and is answered after the second.
    Slow(Duration, Duration),
    /// It fails, and has no effect.
    Refused,
    /// It takes effect, and fails all the same.
    AnswerLost,
    /// It is never answered, and takes effect after this time, if ever.
    Silent(Option<Duration>),
}

#[derive(Clone)]
pub struct Row {
    pub record: JobRecord,
    pub owner: Option<u32>,
    pub not_before: Instant,
    pub checkpoint: Option<State>,
    result: Bytes,
    /// The stage that it was loaded at, each time.
    pub loads: Vec<usize>,
    /// What happens when it is loaded, and when a task reads its parts.
    pub load_setback: Option<Setback>,
    pub load_time: Duration,
    pub part_setback: Option<Setback>,
    /// Whether every worker fails its tasks.
    pub defeats_workers: bool,
    /// Of a job that has rows: the first group of each level but the first.
    pub levels: Vec<u64>,
}

pub struct Tables {
    pub jobs: BTreeMap<JobId, Row>,
    leases: BTreeMap<u32, (Instant, Vec<WorkerRecord>)>,
    pub set_aside: BTreeSet<String>,

    pub dice: fastrand::Rng,
    /// How often a call, or a worker's read of a blob, meets a fault.
    pub fault_rate: f64,
    /// Faults for the next calls of a kind, last first.
    pub next_faults: BTreeMap<StoreCall, Vec<Fault>>,
    /// The coordinators whose calls all go unanswered.
    pub cut_off: BTreeSet<u32>,
    pub key_setback: Option<Setback>,

    pub calls: BTreeMap<StoreCall, usize>,
    pub assignments: Vec<(&'static str, Vec<Task>)>,
    pub outputs_counted: usize,
    /// How many writes came under a claim that no longer held.
    pub fenced_writes: usize,
    numbers: u32,
}

impl Row {
    #[track_caller]
    pub fn assert_succeeded(&self) {
        let record = &self.record;
        assert_eq!(record.state, JobState::Succeeded, "{}", record.detail);
        let arithmetic = record.arithmetic.as_ref().unwrap();
        assert_eq!(arithmetic == BATCH, record.engine == EngineKind::Batch);
        if record.group_count > 0 {
            return;
        }
        let expected = State::first(record.id).compute(&Work::Stages(0..STAGES), arithmetic);
        assert_eq!(self.result, expected.result);
    }
}

impl Tables {
    pub fn new(seed: u64) -> Self {
        Self {
            jobs: BTreeMap::new(),
            leases: BTreeMap::new(),
            set_aside: BTreeSet::new(),
            dice: fastrand::Rng::with_seed(seed),
            fault_rate: 0.0,
            next_faults: BTreeMap::new(),
            cut_off: BTreeSet::new(),
            key_setback: None,
            calls: BTreeMap::new(),
            assignments: Vec::new(),
            outputs_counted: 0,
            fenced_writes: 0,
            numbers: 0,
        }
    }

    /// An id that is the same in every run of a seed.
    pub fn new_number(&mut self) -> u32 {
        self.numbers += 1;
        self.numbers
    }

    pub fn add_job(&mut self, tenant: &str) -> JobId {
        // The last four bytes are left for the numbers of its groups.
        let id = JobId::from_u128(u128::from(self.new_number()) << 80);
        let record = JobRecord {
            id,
            tenant: tenant.to_owned(),
            fingerprint: String::new(),
            key: KeyId::of(tenant.as_bytes()),
            summary: Summary {
                algorithm: Algorithm::Keccak256,
                bootstraps: STAGES as u64 * STAGE.gates,
                log2_failure: -128.0,
                rerandomized: false,
                result: None,
                rows: 0,
            },
            engine: EngineKind::Gates,
            batch_key: None,
            gates: STAGES as u64 * STAGE.gates,
            group_count: 0,
            group: None,
            size_class: 1,
            checked: false,
            arithmetic: None,
            any_arithmetic: true,
            circuit: String::new(),
            state: JobState::Queued,
            claims: 0,
            done: 0,
            attempts: 0,
            reason: String::new(),
            detail: String::new(),
            created: 0,
            ended: None,
        };
        let row = Row {
            record,
            owner: None,
            not_before: Instant::now(),
            checkpoint: None,
            result: Bytes::new(),
            loads: Vec::new(),
            load_setback: None,
            load_time: Duration::ZERO,
            part_setback: None,
            defeats_workers: false,
            levels: Vec::new(),
        };
        self.jobs.insert(id, row);
        id
    }

    pub fn row(&mut self, id: JobId) -> &mut Row {
        self.jobs.get_mut(&id).unwrap()
    }

    /// Tells whether the job had not ended yet.
    pub fn cancel(&mut self, id: JobId) -> bool {
        let was_unfinished = self.row(id).record.ended.is_none();
        if was_unfinished {
            self.end_with_groups(id, JobState::Cancelled);
        }
        was_unfinished
    }

    pub fn count(&self, state: JobState) -> usize {
        self.jobs.values().filter(|row| row.record.state == state).count()
    }

    pub fn read_key(&mut self) -> Option<Setback> {
        self.key_setback.clone().or_else(|| self.read_blob())
    }

    pub fn read_part(&mut self, id: JobId) -> Option<Setback> {
        self.jobs[&id].part_setback.clone().or_else(|| self.read_blob())
    }

    fn read_blob(&mut self) -> Option<Setback> {
        (self.dice.f64() < self.fault_rate / 4.0).then(|| broken().into())
    }

    fn fault(&mut self, owner: u32, call: StoreCall) -> Fault {
        *self.calls.entry(call).or_default() += 1;
        if self.cut_off.contains(&owner) {
            return Fault::Silent(None);
        }
        if let Some(fault) = self.next_faults.get_mut(&call).and_then(Vec::pop) {
            return fault;
        }
        let dice = &mut self.dice;
        let kind = if dice.f64() < self.fault_rate { dice.u8(1..=6) } else { 0 };
        let mut up_to = |milliseconds| Duration::from_millis(dice.u64(0..milliseconds));
        match kind {
            0 => Fault::Slow(up_to(10), up_to(10)),
            1 => Fault::Slow(up_to(6000), Duration::ZERO),
            2 => Fault::Slow(Duration::ZERO, up_to(6000)),
            3 => Fault::Refused,
            4 => Fault::AnswerLost,
            5 => Fault::Silent(None),
            _ => Fault::Silent(Some(up_to(25_000))),
        }
    }

    fn renew(&mut self, owner: u32, report: Report) -> Renewal {
        self.leases.insert(owner, (Instant::now() + report.lease, report.workers));
        for job in report.jobs {
            if let Some(row) = self.held(owner, job.claim) {
                row.record.done = job.done;
                row.record.detail = job.detail;
            }
        }
        self.set_aside.extend(report.outvoted.into_iter().map(|(worker, _)| worker));
        self.leases.retain(|_, (end, _)| *end >= Instant::now());
        for row in self.jobs.values_mut() {
            if row.owner.is_some_and(|owner| !self.leases.contains_key(&owner)) {
                row.requeue(&Requeue::default());
            }
        }
        let owned = self.jobs.values().filter(|row| row.owner == Some(owner));
        Renewal {
            claims: owned.map(|row| row.record.claim()).collect(),
            workers: self.leases.values().flat_map(|(_, workers)| workers.clone()).collect(),
            set_aside: self.set_aside.iter().cloned().collect(),
        }
    }

    fn claim(&mut self, owner: u32, vacancy: Vacancy<'_>) -> Option<JobRecord> {
        let fits = |row: &&Row| {
            let job = &row.record;
            job.state == JobState::Queued
                && job.tenant == vacancy.tenant
                && job.size_class < vacancy.below_class
                && (job.any_arithmetic || job.arithmetic.as_deref() == Some(vacancy.arithmetic))
                && usize::from(job.checked) < vacancy.workers
                && job.engine == engine_of(vacancy.arithmetic)
                && row.not_before <= Instant::now()
                && (job.group_count == 0 || self.may_start_group(row))
        };
        let job = &self.jobs.values().filter(fits).min_by_key(|row| row.record.size_class)?.record;
        let id =
            if job.group_count > 0 { self.start_group(job.id, vacancy.arithmetic) } else { job.id };
        let row = self.row(id);
        row.owner = Some(owner);
        row.record.state = JobState::Running;
        row.record.claims += 1;
        Some(row.record.clone())
    }

    fn held(&mut self, owner: u32, claim: Claim) -> Option<&mut Row> {
        let row = self.jobs.get_mut(&claim.job)?;
        let holds = row.owner == Some(owner) && row.record.claim() == claim;
        self.fenced_writes += usize::from(!holds);
        holds.then_some(row)
    }
}

impl Row {
    fn requeue(&mut self, requeue: &Requeue) {
        self.owner = None;
        self.not_before = Instant::now() + requeue.delay;
        self.record.state = JobState::Queued;
        self.record.attempts = requeue.attempts.unwrap_or(self.record.attempts);
        self.record.detail.clone_from(&requeue.detail);
    }

    pub fn end(&mut self, state: JobState) {
        assert_eq!(self.record.ended.replace(0), None, "a job ended twice");
        self.owner = None;
        self.record.state = state;
    }
}

/// One coordinator's way to the tables.
pub struct StoreHandle {
    pub tables: Arc<Mutex<Tables>>,
    pub owner: u32,
}

impl StoreHandle {
    /// The effect has a task of its own, as a statement that was sent outlives its sender.
    async fn call<T: Send + 'static>(
        &self,
        call: StoreCall,
        effect: impl FnOnce(&mut Tables, u32) -> T + Send + 'static,
    ) -> Result<T, StoreError> {
        let owner = self.owner;
        let tables = Arc::clone(&self.tables);
        let fault = tables.lock().unwrap().fault(owner, call);
        let take_effect = |delay| {
            tokio::spawn(async move {
                sleep(delay).await;
                effect(&mut tables.lock().unwrap(), owner)
            })
        };
        let answer = async {
            match fault {
                Fault::Slow(before, after) => {
                    let answer = take_effect(before).await.unwrap();
                    sleep(after).await;
                    Ok(answer)
                }
                Fault::Refused => Err(broken()),
                Fault::AnswerLost => {
                    take_effect(Duration::ZERO).await.map(|_| Err(broken())).unwrap()
                }
                Fault::Silent(delay) => {
                    let _late = delay.map(take_effect);
                    std::future::pending().await
                }
            }
        };
        within("database", TIMEOUT, answer).await
    }
}

impl JobStore for StoreHandle {
    type Snapshot = State;

    async fn renew(&self, report: &Report) -> Result<Renewal, StoreError> {
        let report = report.clone();
        self.call(StoreCall::Renew, |tables, owner| tables.renew(owner, report)).await
    }

    async fn resign(&self) -> Result<(), StoreError> {
        self.call(StoreCall::Resign, |tables, owner| drop(tables.leases.remove(&owner))).await
    }

    async fn tenants_with_queued_jobs(&self) -> Result<Vec<String>, StoreError> {
        self.call(StoreCall::Tenants, |tables, _| {
            let queued = tables.jobs.values().filter(|row| row.record.state == JobState::Queued);
            Vec::from_iter(queued.map(|row| row.record.tenant.clone()).collect::<BTreeSet<_>>())
        })
        .await
    }

    async fn claim(&self, vacancy: Vacancy<'_>) -> Result<Option<JobRecord>, StoreError> {
        let Vacancy { below_class, workers, .. } = vacancy;
        let [tenant, arithmetic] = [vacancy.tenant, vacancy.arithmetic].map(str::to_owned);
        self.call(StoreCall::Claim, move |tables, owner| {
            tables.claim(
                owner,
                Vacancy { tenant: &tenant, below_class, arithmetic: &arithmetic, workers },
            )
        })
        .await
    }

    async fn load(&self, job: &JobRecord, may_resume: bool) -> Result<Loaded<State>, Setback> {
        let id = job.id;
        let claimed_with = job.arithmetic.clone();
        let load_time = self.tables.lock().unwrap().jobs[&id].load_time;
        sleep(load_time).await;
        let read = self.call(StoreCall::Load, move |tables, _| {
            let row = tables.row(id);
            // A claim that has lapsed may find a later one's checkpoint. Its writes are fenced.
            let resumes = may_resume && row.record.arithmetic == claimed_with;
            let state = row.checkpoint.filter(|_| resumes).unwrap_or(State::first(id));
            row.loads.push(state.stage);
            row.load_setback.clone().map_or(Ok(state), Err)
        });
        let snapshot = read.await??;
        Ok(Loaded { key: job.key.to_string(), stages: [STAGE; STAGES].into(), snapshot })
    }

    async fn checkpoint(
        &self,
        job: &JobRecord,
        state: State,
        arithmetic: &str,
    ) -> Result<(), StoreError> {
        let claim = job.claim();
        let arithmetic = arithmetic.to_owned();
        self.call(StoreCall::Checkpoint, move |tables, owner| {
            let Some(row) = tables.held(owner, claim) else { return };
            row.checkpoint = Some(state);
            row.record.arithmetic = Some(arithmetic);
            row.record.attempts = 0;
        })
        .await
    }

    async fn requeue(&self, claim: Claim, requeue: &Requeue) -> Result<(), StoreError> {
        let requeue = requeue.clone();
        self.call(StoreCall::Requeue, move |tables, owner| {
            tables.held(owner, claim).into_iter().for_each(|row| row.requeue(&requeue));
        })
        .await
    }

    async fn end(&self, job: &JobRecord, outcome: &Outcome) -> Result<(), StoreError> {
        let claim = job.claim();
        let outcome = outcome.clone();
        self.call(StoreCall::End, move |tables, owner| {
            let Some(row) = tables.held(owner, claim) else { return };
            match outcome {
                Outcome::Succeeded { output, arithmetic, .. } => {
                    row.result = output.result;
                    row.record.arithmetic = Some(arithmetic);
                    row.end(JobState::Succeeded);
                    if let Some(group) = row.record.group {
                        tables.finish_group(group.job);
                    }
                }
                Outcome::Failed(JobFailure { reason, detail }) => {
                    let job = row.record.whole_job();
                    tables.row(job).record.reason = reason.to_owned();
                    tables.row(job).record.detail = detail;
                    tables.end_with_groups(job, JobState::Failed);
                }
            }
        })
        .await
    }
}

/// The error of a full disk.
pub fn broken() -> StoreError {
    std::io::Error::from(std::io::ErrorKind::StorageFull).into()
}

/// A call that takes effect at once, and is answered after so many seconds.
pub fn answered_after(seconds: u32) -> Fault {
    Fault::Slow(Duration::ZERO, seconds * SECOND)
}
