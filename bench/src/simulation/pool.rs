//! Takes simulated workers through their assignments, one event at a time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;
use veilhash_circuit::{Algorithm, Circuit, Request, Stage};
use veilhash_keys::{Parameters, Wires};
use veilhash_scheduler::{
    Action, EngineSpec, Event, JobSpec, Scheduler, Settings, StageCost, Task, Work, WorkerSpec,
};

use super::resource::Resource;
use super::{Coordinator, Machine};
use crate::BLOCK;

/// The bytes a second of the coordinator's link: 10 Gbit/s in each direction.
const LINK: f64 = 1.25e9;
/// A call's round trip, in seconds.
const LATENCY: f64 = 0.001;
/// The coordinator's cores. One transfer uses at most one of them.
const CORES: usize = 2;
/// The size of a `fast` key.
const KEY_BYTES: u64 = 112_000_000;
/// The time that a worker takes to load a key that it has fetched.
const KEY_SECONDS: f64 = 3.0;
/// The seconds between the starts of workers that lack the key. Simulated times never vary, so
/// workers that started together would want the link at the same moments for ever.
const START_GAP: f64 = 0.13;

/// The scheduler, its workers, and what lies between them.
pub(super) struct Pool {
    pub now: f64,
    pub stages: Arc<[StageCost]>,
    /// The periods in which a worker computed, each with its gates.
    pub busy: Vec<(Range<f64>, u64)>,
    /// When jobs finished.
    pub finishes: Vec<f64>,
    /// How many jobs have been added.
    pub jobs: usize,
    scheduler: Scheduler,
    coordinator: Coordinator,
    workers: Vec<Worker>,
    /// The gates in each layer of each stage.
    layers: Vec<Vec<u64>>,
    /// The size of the state after each number of stages.
    state_bytes: Vec<u64>,
    to_workers: Resource,
    from_workers: Resource,
    /// The coordinator's cores. They sum and copy bytes while the link carries those before.
    processor: Resource,
    /// When each wait ends, with its worker, soonest first.
    timers: BinaryHeap<Reverse<(Duration, usize)>>,
}

struct Worker {
    machine: Machine,
    has_key: bool,
    tasks: Vec<Task>,
    /// The phases of its assignment that have not started, last first.
    phases: Vec<Phase>,
    /// How many timers and resources its current phase still waits for.
    awaited: usize,
}

/// A part of an assignment. Transfers are in bytes, and the rest in seconds.
enum Phase {
    Fetch(u64),
    Wait(f64),
    Compute(f64),
    Return(u64),
}

impl Pool {
    pub fn new(coordinator: Coordinator, machines: Vec<Machine>, has_key: bool) -> Self {
        let circuit = Circuit::new(&Request::secret_bytes(Algorithm::Keccak256, BLOCK.len()))
            .expect("the request is valid");
        let wires = Wires::new(&Parameters::FAST);
        let mut scheduler = Scheduler::new(Settings {
            task_time: Duration::from_secs(10),
            worker_timeout: Duration::MAX,
            link_bytes_per_second: LINK,
        });
        for (index, &Machine { gates_per_second, width, .. }) in machines.iter().enumerate() {
            let worker = Uuid::from_u128(index as u128);
            let keys = if has_key { vec![String::new()] } else { Vec::new() };
            let engine = EngineSpec { arithmetic: String::new(), gates_per_second, width };
            let spec = WorkerSpec { name: index.to_string(), engines: vec![engine] };
            scheduler.handle(Duration::ZERO, Event::WorkerJoined(worker, spec));
            scheduler.handle(
                Duration::ZERO,
                Event::Heartbeat { worker, progress: 0.0, speeds: Vec::new(), keys },
            );
        }
        let worker = |machine| Worker {
            machine,
            has_key,
            tasks: Vec::new(),
            phases: Vec::new(),
            awaited: 0,
        };
        Self {
            now: 0.0,
            stages: StageCost::of(&circuit, wires.byte_length(1)),
            busy: Vec::new(),
            finishes: Vec::new(),
            jobs: 0,
            scheduler,
            coordinator,
            layers: circuit.stages().iter().map(layer_sizes).collect(),
            workers: machines.into_iter().map(worker).collect(),
            state_bytes: (0..=circuit.stages().len())
                .map(|done| wires.byte_length(circuit.state_len(done)) as u64)
                .collect(),
            to_workers: Resource::new(LINK, 1),
            from_workers: Resource::new(LINK, 1),
            processor: Resource::new(coordinator.byte.recip(), CORES),
            timers: BinaryHeap::new(),
        }
    }

    pub fn add_jobs(&mut self, count: usize) {
        let spec = JobSpec {
            tenant: String::new(),
            key: String::new(),
            size_class: 0,
            stages: Arc::clone(&self.stages),
            next_stage: 0,
            attempts: 0,
            arithmetic: None,
            checked: false,
        };
        let ids = self.jobs..self.jobs + count;
        self.jobs = ids.end;
        if count > 0 {
            let jobs = ids.map(|id| (Uuid::from_u128(id as u128), spec.clone()));
            self.send(Event::JobsAdded(jobs.collect()));
        }
    }

    /// Moves to the next end of a transfer or of a wait, and returns whether there was one.
    pub fn step(&mut self) -> bool {
        let timer = self.timers.peek().map(|Reverse((time, _))| (time.as_secs_f64(), None));
        let transfers = [&mut self.to_workers, &mut self.from_workers, &mut self.processor]
            .map(|resource| Some((resource.next_end()?, Some(resource))));
        let ends = transfers.into_iter().chain([timer]).flatten();
        let Some((time, resource)) = ends.min_by(|(one, _), (other, _)| one.total_cmp(other))
        else {
            return false;
        };
        let worker = match resource {
            Some(resource) => resource.end(),
            None => self.timers.pop().map(|Reverse((_, worker))| worker),
        };
        let worker = worker.expect("it has a next end");
        self.now = self.now.max(time);
        self.workers[worker].awaited -= 1;
        if self.workers[worker].awaited == 0 {
            self.start_next_phase(worker);
        }
        true
    }

    fn send(&mut self, event: Event) {
        for action in self.scheduler.handle(Duration::from_secs_f64(self.now), event) {
            match action {
                Action::Assign(worker, tasks) => self.assign(worker.as_u128() as usize, tasks),
                Action::Finish(..) => self.finishes.push(self.now),
                _ => {}
            }
        }
    }

    fn assign(&mut self, index: usize, tasks: Vec<Task>) {
        let works = || tasks.iter().map(|task| &task.work);
        let input = works().map(|work| self.bytes(work, |stages| stages.start)).sum();
        let output = works().map(|work| self.bytes(work, |stages| stages.end)).sum();
        let seconds = works().map(|work| self.seconds(work, self.workers[index].machine)).sum();
        let is_shared = matches!(tasks[0].work, Work::Shards { .. });
        let opening = if is_shared { self.coordinator.opening } else { 0.0 };
        let worker = &mut self.workers[index];
        if !std::mem::replace(&mut worker.has_key, true) {
            worker.phases.push(Phase::Wait(index as f64 * START_GAP));
            worker.phases.extend([Phase::Fetch(KEY_BYTES), Phase::Wait(KEY_SECONDS)]);
        }
        worker.phases.extend([
            Phase::Wait(LATENCY + opening),
            Phase::Fetch(input),
            Phase::Compute(seconds),
            Phase::Return(output),
            Phase::Wait(LATENCY),
        ]);
        worker.phases.reverse();
        worker.tasks = tasks;
        self.start_next_phase(index);
    }

    /// The seconds for which a machine computes some work.
    fn seconds(&self, work: &Work, machine: Machine) -> f64 {
        match work {
            Work::Stages(stages) => self.layers[stages.clone()]
                .iter()
                .flatten()
                .map(|&gates| machine.seconds(gates))
                .sum(),
            Work::Shards { stage, shards } => {
                let share = |gates| gates * shards.len() as u64 / self.stages[*stage].shards as u64;
                self.layers[*stage].iter().map(|&gates| machine.seconds(share(gates))).sum()
            }
            Work::LoadKey => 0.0,
        }
    }

    /// The bytes that some work moves one way. `edge` picks the state that whole stages move.
    fn bytes(&self, work: &Work, edge: fn(&Range<usize>) -> usize) -> u64 {
        match work {
            Work::Stages(stages) => self.state_bytes[edge(stages)],
            Work::Shards { stage, shards } => {
                let cost = &self.stages[*stage];
                cost.bytes / 2 * shards.len() as u64 / cost.shards as u64
            }
            Work::LoadKey => 0,
        }
    }

    fn start_next_phase(&mut self, index: usize) {
        match self.workers[index].phases.pop() {
            Some(Phase::Fetch(bytes)) => {
                self.to_workers.start(self.now, index, bytes);
                self.process(index, bytes);
            }
            Some(Phase::Return(bytes)) => {
                self.from_workers.start(self.now, index, bytes);
                self.process(index, bytes);
            }
            Some(Phase::Wait(seconds)) => self.wait(index, seconds),
            Some(Phase::Compute(seconds)) => {
                let tasks = &self.workers[index].tasks;
                let gates = tasks.iter().map(|task| task.work.gates(&self.stages)).sum();
                self.busy.push((self.now..self.now + seconds, gates));
                self.wait(index, seconds);
            }
            None => {
                for task in std::mem::take(&mut self.workers[index].tasks) {
                    self.send(Event::Returned(task.ticket, [0; 32]));
                }
            }
        }
    }

    /// Has the coordinator work on bytes that are on the link. Their transfer ends when both have.
    fn process(&mut self, index: usize, bytes: u64) {
        let Coordinator { byte, task, .. } = self.coordinator;
        // Each of a task's two transfers bears half its cost.
        self.processor.start(self.now, index, bytes + (task / 2.0 / byte) as u64);
        self.workers[index].awaited = 2;
    }

    fn wait(&mut self, index: usize, seconds: f64) {
        self.timers.push(Reverse((Duration::from_secs_f64(self.now + seconds), index)));
        self.workers[index].awaited = 1;
    }
}

/// The gates in each layer of a stage, whose shards run in step.
fn layer_sizes(stage: &Stage) -> Vec<u64> {
    let of_shards =
        |depth| stage.shards().iter().filter_map(move |shard| shard.layer_sizes().nth(depth));
    (0..).map(|depth| of_shards(depth).sum()).take_while(|&gates| gates > 0).collect()
}
