//! The tests' harness: a scheduler on a mock clock, and jobs for it.

mod bundles;
mod checked;
mod engines;
mod faults;
mod policy;
mod random;
mod sharing;
mod steps;

use super::*;

const ROUND: StageCost =
    StageCost { gates: 1600, shards: 80, depth: 3, breadth: 640, bytes: 26_000_000 };
const OUTPUTS: StageCost = StageCost { gates: 0, shards: 1, depth: 0, breadth: 0, bytes: 0 };
const STAGES: usize = 6;
const TIMEOUT: Duration = Duration::from_secs(15);
const RIGHT: [u8; 32] = [1; 32];
const WRONG: [u8; 32] = [2; 32];

/// A scheduler, its clock, and every action so far. By default a worker does two rounds in a task.
struct Pool {
    scheduler: Scheduler,
    now: Duration,
    actions: Vec<Action>,
}

fn id(number: u128) -> uuid::Uuid {
    uuid::Uuid::from_u128(number)
}

/// A job of five rounds that can be shared out, and a last stage without gates.
fn job(tenant: &str) -> JobSpec {
    JobSpec {
        tenant: tenant.to_owned(),
        key: format!("{tenant}'s key"),
        size_class: 0,
        stages: [ROUND, ROUND, ROUND, ROUND, ROUND, OUTPUTS].into(),
        next_stage: 0,
        attempts: 0,
        arithmetic: None,
        checked: false,
    }
}

/// A job that cannot be shared out.
fn serial(tenant: &str) -> JobSpec {
    JobSpec { stages: [StageCost { shards: 1, ..ROUND }; STAGES].into(), ..job(tenant) }
}

/// A job whose layers have 11 gates, too few to keep a worker at full speed.
fn narrow(tenant: &str) -> JobSpec {
    let block = StageCost { gates: 22_784, shards: 1, depth: 1900, breadth: 16, bytes: 0 };
    JobSpec { stages: [block; STAGES].into(), ..job(tenant) }
}

/// Workers that hold tenant a's key.
fn with_the_key(workers: u128) -> Pool {
    let mut pool = Pool::with_workers(workers);
    (1..=workers).for_each(|worker| pool.beat(worker, 0.0, &["a's key"]));
    pool
}

impl Pool {
    fn with_workers(count: u128) -> Self {
        let settings = Settings {
            task_time: Duration::from_secs(10),
            worker_timeout: TIMEOUT,
            link_bytes_per_second: 1.25e9,
        };
        let mut pool =
            Self { scheduler: Scheduler::new(settings), now: Duration::ZERO, actions: Vec::new() };
        (1..=count).for_each(|worker| pool.join(worker, 400.0));
        pool
    }

    fn send(&mut self, event: Event) -> Vec<Action> {
        let actions = self.scheduler.handle(self.now, event);
        self.actions.extend(actions.clone());
        actions
    }

    fn join(&mut self, worker: u128, gates_per_second: f64) {
        self.join_with_width(worker, gates_per_second, 4);
    }

    fn join_with_width(&mut self, worker: u128, gates_per_second: f64, width: u64) {
        let engine = EngineSpec { arithmetic: "kernel-1".to_owned(), gates_per_second, width };
        self.join_with(worker, vec![engine]);
    }

    fn join_with(&mut self, worker: u128, engines: Vec<EngineSpec>) {
        let spec = WorkerSpec { name: worker.to_string(), engines };
        self.send(Event::WorkerJoined(id(worker), spec));
    }

    fn beat(&mut self, worker: u128, progress: f64, keys: &[&str]) {
        let keys = keys.iter().map(ToString::to_string).collect();
        self.send(Event::Heartbeat { worker: id(worker), progress, speeds: Vec::new(), keys });
    }

    fn add(&mut self, number: u128, spec: JobSpec) {
        self.send(Event::JobsAdded(vec![(id(number), spec)]));
    }

    /// Adds jobs in one event, numbered from 1.
    fn add_all(&mut self, specs: impl IntoIterator<Item = JobSpec>) {
        self.send(Event::JobsAdded((1..).map(id).zip(specs).collect()));
    }

    fn fail(&mut self, worker: u128) -> Vec<Action> {
        self.send(Event::Failed(self.task(worker).ticket, "out of memory".to_owned()))
    }

    fn tasks(&self, worker: u128) -> Vec<Task> {
        self.scheduler
            .tickets
            .values()
            .filter(|ticket| ticket.worker == id(worker))
            .map(|ticket| ticket.task.clone())
            .collect()
    }

    #[track_caller]
    fn task(&self, worker: u128) -> Task {
        let [task] = <[Task; 1]>::try_from(self.tasks(worker)).expect("one task");
        task
    }

    fn answer(&mut self, worker: u128, hash: [u8; 32]) -> Vec<Action> {
        self.send(Event::Returned(self.task(worker).ticket, hash))
    }

    /// Returns the right output for every task until there is none.
    fn run(&mut self) {
        while let Some(&ticket) = self.scheduler.tickets.keys().next() {
            assert!(self.actions.len() < 10_000, "the jobs never end");
            self.send(Event::Returned(ticket, RIGHT));
        }
    }

    fn finished(&self) -> Vec<u128> {
        self.actions
            .iter()
            .filter_map(|action| {
                if let Action::Finish(job, _) = action { Some(job.as_u128()) } else { None }
            })
            .collect()
    }

    fn failure(&self) -> Option<&Failure> {
        self.actions.iter().find_map(|action| {
            if let Action::Fail(_, failure) = action { Some(failure) } else { None }
        })
    }

    /// Asserts that a job finished once, and that what counted covers each of its stages once.
    #[track_caller]
    fn assert_computed(&self, job: u128) {
        assert_eq!(self.finished().iter().filter(|&&finished| finished == job).count(), 1);
        let mut next = 0;
        let mut granted = Vec::new();
        for action in &self.actions {
            let counted: Vec<&Task> = match action {
                Action::Assign(_, tasks) => {
                    granted.extend(tasks);
                    continue;
                }
                Action::Advance(of, tasks) if *of == id(job) => tasks.iter().collect(),
                Action::Finish(of, ticket) if *of == id(job) => {
                    granted.iter().copied().filter(|task| task.ticket == *ticket).collect()
                }
                _ => continue,
            };
            let mut shard = 0;
            for task in counted {
                match &task.work {
                    Work::Stages(stages) => {
                        assert_eq!(std::mem::replace(&mut next, stages.end), stages.start)
                    }
                    Work::Shards { stage, shards } => assert_eq!(
                        (*stage, std::mem::replace(&mut shard, shards.end)),
                        (next, shards.start)
                    ),
                    Work::LoadKey => panic!("loading a key is no step"),
                }
            }
            if shard > 0 {
                assert_eq!(shard, ROUND.shards);
                next += 1;
            }
        }
        assert_eq!(next, STAGES);
    }
}
