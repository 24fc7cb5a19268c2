//! Thousands of seeded schedules of faults. After each, every acknowledged job must have ended
//! once and rightly, and every coordinator must still work.

use std::collections::BTreeSet;
use std::panic::catch_unwind;

use veilhash_keys::EngineKind;

use super::store::TIMEOUT;
use super::worker::honest;
use super::*;

/// How many faults, submissions and cancellations a schedule has, half a second apart on average.
const STEPS: usize = 50;

/// Each coordinator's workers.
const NAMES: [[&str; 3]; 2] = [["a1", "a2", "a3"], ["b1", "b2", "b3"]];

/// What the schedules must have met between them, or they prove nothing.
#[derive(Debug, Default, PartialEq)]
struct Coverage {
    succeeded: usize,
    cancelled: usize,
    resumed: usize,
    fenced_writes: usize,
    set_aside: usize,
    groups_on_batch: usize,
}

struct Schedule {
    cluster: Cluster,
    dice: fastrand::Rng,
    coordinators: Vec<Coordinator>,
    /// For each coordinator and name, what cuts that worker off.
    workers: [[Option<CancellationToken>; 3]; 2],
    /// Whether workers misbehave too. If they do not, no job may fail.
    has_bad_workers: bool,
    jobs: Vec<JobId>,
    cancelled: BTreeSet<JobId>,
    /// The jobs whose callers named an arithmetic version.
    pinned: BTreeSet<JobId>,
}

impl Schedule {
    async fn run(seed: u64) -> Coverage {
        let cluster = Cluster::new(seed);
        let mut schedule = Self {
            coordinators: vec![cluster.coordinator().await, cluster.coordinator().await],
            cluster,
            dice: fastrand::Rng::with_seed(!seed),
            workers: Default::default(),
            has_bad_workers: seed % 2 == 1,
            jobs: Vec::new(),
            cancelled: BTreeSet::new(),
            pinned: BTreeSet::new(),
        };
        schedule.cluster.tables().fault_rate = [0.02, 0.1, 0.3][seed as usize % 3];
        for _ in 0..STEPS {
            schedule.step().await;
            sleep(Duration::from_millis(schedule.dice.u64(0..1000))).await;
        }
        schedule.recover().await
    }

    async fn step(&mut self) {
        let side = self.dice.usize(0..2);
        let slot = self.dice.usize(0..3);
        match self.dice.u8(0..40) {
            0..7 => self.submit(side),
            7 => self.cancel(side),
            8..10 => drop(self.cluster.tables().cut_off.insert(self.coordinators[side].owner)),
            10..13 => drop(self.cluster.tables().cut_off.remove(&self.coordinators[side].owner)),
            13..15 => {
                let old = self.coordinators.remove(side);
                if self.dice.bool() {
                    old.kill().await
                } else {
                    old.stop().await
                }
                self.coordinators.insert(side, self.cluster.coordinator().await);
            }
            15..19 if self.has_bad_workers => {
                self.workers[side][slot].take().inspect(CancellationToken::cancel);
            }
            _ => {
                let traits = match self.dice.u8(0..8) {
                    0 if self.has_bad_workers => {
                        Traits { is_frozen: true, ..honest(NAMES[side][slot]) }
                    }
                    1 => Traits { arithmetic: "two", ..honest(NAMES[side][slot]) },
                    2 => Traits { width: 1000, ..honest(NAMES[side][slot]) },
                    _ => honest(NAMES[side][slot]),
                };
                let traits = Traits { runs_batch: self.dice.u8(0..4) > 0, ..traits };
                // Two liars could outvote an honest worker, which no scheduler can prevent.
                self.connect(
                    side,
                    slot,
                    Traits { lies: self.has_bad_workers && slot == 0, ..traits },
                );
            }
        }
    }

    fn submit(&mut self, side: usize) {
        let id = self.cluster.submit(&self.coordinators[side], ["x", "y"][self.dice.usize(0..2)]);
        self.jobs.push(id);
        let mut tables = self.cluster.tables();
        let row = tables.row(id);
        let record = &mut row.record;
        if self.dice.u8(0..4) == 0 {
            record.group_count = self.dice.u64(1..5);
            row.levels = (1..record.group_count).filter(|_| self.dice.bool()).collect();
        }
        record.size_class = self.dice.u32(0..2);
        record.checked = self.dice.u8(0..4) == 0;
        match self.dice.u8(0..8) {
            0 => {
                record.arithmetic = Some("one".to_owned());
                record.any_arithmetic = false;
                self.pinned.insert(id);
            }
            1..3 => record.engine = EngineKind::Batch,
            _ => {}
        }
    }

    fn cancel(&mut self, side: usize) {
        let Some(&id) = self.dice.choice(&self.jobs) else { return };
        if self.cluster.tables().cancel(id) {
            self.cancelled.insert(id);
            self.coordinators[side].dispatcher.notify(Notice::JobGone(id));
        }
    }

    /// Fills a worker's place, if it is empty.
    fn connect(&mut self, side: usize, slot: usize, traits: Traits) {
        let place = &mut self.workers[side][slot];
        if place.as_ref().is_none_or(CancellationToken::is_cancelled) {
            *place = Some(self.cluster.worker(&self.coordinators[side], traits));
        }
    }

    /// Ends all faults, and checks what becomes of the jobs.
    async fn recover(mut self) -> Coverage {
        self.cluster.tables().fault_rate = 0.0;
        self.cluster.tables().cut_off.clear();
        for name in ["c1", "c2"] {
            self.cluster.worker(&self.coordinators[0], Traits { runs_batch: true, ..honest(name) });
        }
        // A job that has rows stays with the arithmetic version of its first group.
        for name in ["d1", "d2"] {
            self.cluster
                .worker(&self.coordinators[1], Traits { arithmetic: "two", ..honest(name) });
        }
        sleep(TIMEOUT + 2 * SECOND).await;
        let all_ended =
            |tables: &Tables| tables.jobs.values().all(|row| row.record.ended.is_some());
        self.cluster.until("every job has ended", all_ended).await;
        assert!(self.coordinators.iter().all(|coordinator| coordinator.dispatcher.is_ready()));
        for coordinator in self.coordinators {
            coordinator.kill().await;
        }
        self.cluster.check_workers();

        let tables = self.cluster.tables();
        for (id, row) in &tables.jobs {
            let record = &row.record;
            match record.state {
                _ if self.cancelled.contains(id) => assert_eq!(record.state, JobState::Cancelled),
                JobState::Cancelled => assert!(self.cancelled.contains(&record.whole_job())),
                JobState::Failed if self.has_bad_workers => {
                    assert!(["TASK_KEEPS_FAILING", "WORKERS_DISAGREE"].contains(&&*record.reason));
                }
                _ => row.assert_succeeded(),
            }
            assert!(!self.pinned.contains(id) || record.arithmetic.as_deref() == Some("one"));
            assert_eq!(record.arithmetic, tables.jobs[&record.whole_job()].record.arithmetic);
        }
        assert!(tables.set_aside.iter().all(|name| self.has_bad_workers && name.ends_with('1')));
        Coverage {
            succeeded: tables.count(JobState::Succeeded),
            cancelled: self.cancelled.len(),
            resumed: tables.jobs.values().filter(|row| row.loads.iter().any(|&at| at > 0)).count(),
            fenced_writes: tables.fenced_writes,
            set_aside: tables.set_aside.len(),
            groups_on_batch: (tables.jobs.values())
                .filter(|row| row.record.group.is_some() && row.record.engine == EngineKind::Batch)
                .count(),
        }
    }
}

/// `VEILHASH_SCHEDULES` sets how many there are.
#[test]
fn every_acknowledged_job_ends_once_and_rightly() {
    let count = std::env::var("VEILHASH_SCHEDULES").map_or(3000, |count| count.parse().unwrap());
    let mut total = Coverage::default();
    for seed in 0..count {
        let met = catch_unwind(|| simulate(Schedule::run(seed)));
        let met = met.unwrap_or_else(|_| panic!("the schedule of seed {seed} failed"));
        total.succeeded += met.succeeded;
        total.cancelled += met.cancelled;
        total.resumed += met.resumed;
        total.fenced_writes += met.fenced_writes;
        total.set_aside += met.set_aside;
        total.groups_on_batch += met.groups_on_batch;
    }
    println!("{count} schedules: {total:?}");
    let Coverage { succeeded, cancelled, resumed, fenced_writes, set_aside, groups_on_batch } =
        total;
    assert!(succeeded as u64 > 5 * count);
    assert!(
        [cancelled, resumed, fenced_writes, set_aside, groups_on_batch]
            .iter()
            .all(|&times| times > 0)
    );
}

#[test]
fn a_seed_gives_the_same_run_again() {
    for seed in 0..10 {
        assert_eq!(simulate(Schedule::run(seed)), simulate(Schedule::run(seed)));
    }
}
