//! The real scheduler, driven by simulated workers behind one simulated link.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;
use veilhash_circuit::{Algorithm, Circuit, Request};
use veilhash_keys::{Parameters, Wires};
use veilhash_scheduler::{
    Action, EngineSpec, Event, JobSpec, Scheduler, Settings, StageCost, Task, Work, WorkerSpec,
};

use crate::BLOCK;

/// The bytes a second of the coordinator's link: 10 Gbit/s in each direction.
const LINK: f64 = 1.25e9;
/// A call's round trip, in seconds.
const LATENCY: f64 = 0.001;
/// How fast the coordinator sums and copies a round that is shared out, in bytes a second.
const SUMS: f64 = 400e6;
/// The size of a `fast` key.
const KEY_BYTES: f64 = 112e6;
/// The time that a worker takes to load a key that it has fetched.
const KEY_SECONDS: f64 = 3.0;

/// A stand-in for a GPU. Its speed is assumed, not measured.
const ACCELERATOR: Machine = Machine { gates_per_second: 100_000.0, width: 320 };

/// A simulated worker.
#[derive(Clone, Copy)]
pub struct Machine {
    gates_per_second: f64,
    width: u64,
}

impl Machine {
    /// A worker on the CPU, whose threads are taken to scale perfectly.
    pub fn cpu(threads: u64, gate_seconds: f64) -> Self {
        Self { gates_per_second: threads as f64 / gate_seconds, width: 16 * threads }
    }
}

/// Machines of 1, 4 and 16 threads in turn, with an accelerator as every 32nd.
pub fn mixed(count: usize, gate_seconds: f64) -> Vec<Machine> {
    let machine = |number: usize| match number % 32 {
        0 => ACCELERATOR,
        _ => Machine::cpu([1, 4, 16][number % 3], gate_seconds),
    };
    (1..=count).map(machine).collect()
}

/// The seconds that a lone job takes on workers that hold its key.
pub fn lone_job(machines: Vec<Machine>) -> f64 {
    let mut simulation = Simulation::new(machines, true);
    simulation.add_jobs(1);
    while simulation.step() {}
    simulation.finishes[0]
}

/// With a queue that never empties: the share of the time that workers compute, and the hashes
/// an hour. Both are taken over five minutes, after one in which workers fetch the key.
pub fn full_queue(machines: Vec<Machine>) -> (f64, f64) {
    const START: f64 = 60.0;
    const END: f64 = 360.0;
    let count = machines.len();
    let mut simulation = Simulation::new(machines, false);
    while simulation.now < END {
        // The scheduler holds as many jobs as a coordinator takes from the queue.
        simulation.add_jobs(8 + 2 * count + simulation.finishes.len() - simulation.jobs as usize);
        simulation.step();
    }
    let mut busy = 0.0;
    let mut gates = 0.0;
    for &(from, to, speed) in &simulation.busy {
        let seconds = (to.min(END) - from.max(START)).max(0.0);
        busy += seconds;
        gates += seconds * speed;
    }
    let per_hash = Work::Stages(0..simulation.stages.len()).gates(&simulation.stages) as f64;
    (busy / count as f64 / (END - START), gates / per_hash * 3600.0 / (END - START))
}

/// Something that serves one user at a time, such as one direction of the link.
#[derive(Default)]
struct Resource {
    free_at: f64,
}

impl Resource {
    /// Uses the resource for `seconds`, from `ready` at the earliest. Returns when that ends.
    fn occupy(&mut self, ready: f64, seconds: f64) -> f64 {
        self.free_at = self.free_at.max(ready) + seconds;
        self.free_at
    }
}

/// A point that a worker reaches in its assignment.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Milestone {
    KeyLoaded,
    Computed,
    Returned,
}

struct Simulation {
    scheduler: Scheduler,
    machines: Vec<Machine>,
    stages: Arc<[StageCost]>,
    state_bytes: Vec<f64>,
    now: f64,
    to_workers: Resource,
    from_workers: Resource,
    /// The coordinator's sums on a stage whose shards are shared out.
    sums: Resource,
    has_key: HashSet<usize>,
    tasks: HashMap<usize, Vec<Task>>,
    /// When each busy worker reaches its next milestone, soonest first.
    agenda: BinaryHeap<Reverse<(Duration, usize, Milestone)>>,
    /// The start, the end and the gates a second of each period in which a worker computed.
    busy: Vec<(f64, f64, f64)>,
    /// When jobs finished.
    finishes: Vec<f64>,
    jobs: u128,
}

impl Simulation {
    fn new(machines: Vec<Machine>, have_the_key: bool) -> Self {
        let circuit = Circuit::new(&Request::secret_bytes(Algorithm::Keccak256, BLOCK.len()))
            .expect("the request is valid");
        let wires = Wires::new(&Parameters::FAST);
        let settings = Settings {
            task_time: Duration::from_secs(10),
            worker_timeout: Duration::MAX,
            link_bytes_per_second: LINK,
        };
        let mut scheduler = Scheduler::new(settings);
        for (index, &Machine { gates_per_second, width }) in machines.iter().enumerate() {
            let worker = Uuid::from_u128(index as u128);
            let keys = if have_the_key { vec![String::new()] } else { Vec::new() };
            let engine = EngineSpec { arithmetic: String::new(), gates_per_second, width };
            let spec = WorkerSpec { name: index.to_string(), engines: vec![engine] };
            scheduler.handle(Duration::ZERO, Event::WorkerJoined(worker, spec));
            scheduler.handle(
                Duration::ZERO,
                Event::Heartbeat { worker, progress: 0.0, speeds: Vec::new(), keys },
            );
        }
        Self {
            scheduler,
            stages: StageCost::of(&circuit, wires.byte_length(1)),
            state_bytes: (0..=circuit.stages().len())
                .map(|done| wires.byte_length(circuit.state_len(done)) as f64)
                .collect(),
            now: 0.0,
            to_workers: Resource::default(),
            from_workers: Resource::default(),
            sums: Resource::default(),
            has_key: (0..machines.len()).filter(|_| have_the_key).collect(),
            machines,
            tasks: HashMap::new(),
            agenda: BinaryHeap::new(),
            busy: Vec::new(),
            finishes: Vec::new(),
            jobs: 0,
        }
    }

    fn add_jobs(&mut self, count: usize) {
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
        let ids = self.jobs..self.jobs + count as u128;
        self.jobs = ids.end;
        if count > 0 {
            self.send(Event::JobsAdded(
                ids.map(|id| (Uuid::from_u128(id), spec.clone())).collect(),
            ));
        }
    }

    fn send(&mut self, event: Event) {
        for action in self.scheduler.handle(Duration::from_secs_f64(self.now), event) {
            match action {
                Action::Assign(worker, tasks) => {
                    let worker = worker.as_u128() as usize;
                    self.tasks.insert(worker, tasks);
                    let loaded = if self.has_key.insert(worker) {
                        self.to_workers.occupy(self.now, KEY_BYTES / LINK) + KEY_SECONDS
                    } else {
                        self.now
                    };
                    self.plan(loaded, worker, Milestone::KeyLoaded);
                }
                Action::Finish(..) => self.finishes.push(self.now),
                _ => {}
            }
        }
    }

    /// Moves to the next milestone, and returns whether there was one.
    fn step(&mut self) -> bool {
        let Some(Reverse((time, worker, milestone))) = self.agenda.pop() else { return false };
        self.now = time.as_secs_f64();
        let machine = self.machines[worker];
        let tasks = self.tasks[&worker].clone();
        let costs: Vec<[f64; 4]> =
            tasks.iter().map(|task| self.cost(&task.work, machine)).collect();
        let [sums, input, seconds, output] =
            [0, 1, 2, 3].map(|part| costs.iter().map(|cost| cost[part]).sum::<f64>());
        match milestone {
            Milestone::KeyLoaded => {
                let summed = self.sums.occupy(self.now, sums / SUMS);
                let start = self.to_workers.occupy(summed, input / LINK) + LATENCY;
                self.busy.push((start, start + seconds, machine.gates_per_second));
                self.plan(start + seconds, worker, Milestone::Computed);
            }
            Milestone::Computed => {
                let returned = self.from_workers.occupy(self.now, output / LINK) + LATENCY;
                self.plan(returned, worker, Milestone::Returned);
            }
            Milestone::Returned => {
                tasks.iter().for_each(|task| self.send(Event::Returned(task.ticket, [0; 32])))
            }
        }
        true
    }

    /// What some work costs: the bytes that the coordinator sums, the bytes that go to the worker,
    /// the seconds of computing, and the bytes that come back.
    fn cost(&self, work: &Work, machine: Machine) -> [f64; 4] {
        let seconds = |stage: &StageCost, gates: u64| {
            gates.max(stage.depth * machine.width) as f64 / machine.gates_per_second
        };
        match work {
            Work::Stages(stages) => {
                let seconds = self.stages[stages.clone()]
                    .iter()
                    .map(|stage| seconds(stage, stage.gates))
                    .sum();
                [0.0, self.state_bytes[stages.start], seconds, self.state_bytes[stages.end]]
            }
            Work::Shards { stage, shards } => {
                let cost = &self.stages[*stage];
                let bytes = cost.bytes as f64 * shards.len() as f64 / cost.shards as f64;
                [bytes, bytes / 2.0, seconds(cost, work.gates(&self.stages)), bytes / 2.0]
            }
            Work::LoadKey => [0.0; 4],
        }
    }

    fn plan(&mut self, time: f64, worker: usize, milestone: Milestone) {
        self.agenda.push(Reverse((Duration::from_secs_f64(time), worker, milestone)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GATE: f64 = 0.0023;

    #[test]
    fn a_full_queue_keeps_256_workers_busy() {
        for machines in
            [vec![Machine::cpu(1, GATE); 256], vec![Machine::cpu(16, GATE); 256], mixed(256, GATE)]
        {
            let (busy, _) = full_queue(machines);
            assert!(busy >= 0.9, "{busy}");
        }
    }

    #[test]
    fn a_lone_job_never_gets_slower_as_workers_are_added() {
        for pool in
            [vec![Machine::cpu(1, GATE); 256], vec![Machine::cpu(16, GATE); 256], mixed(256, GATE)]
        {
            let counts = (1..=40).chain([64, 80, 81, 128, 256]);
            let seconds: Vec<f64> = counts.map(|count| lone_job(pool[..count].to_vec())).collect();
            assert!(seconds.windows(2).all(|pair| pair[1] <= pair[0] * 1.001), "{seconds:.2?}");
        }
    }
}
