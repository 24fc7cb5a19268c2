//! The real scheduler, driven by simulated workers behind one simulated link.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use uuid::Uuid;
use veilhash_circuit::{Algorithm, Circuit, Request};
use veilhash_keys::{Parameters, Wires};
use veilhash_scheduler::{
    Action, Event, JobSpec, Scheduler, Settings, StageCost, Task, Work, WorkerSpec,
};

use crate::case::BLOCK;
use crate::measure::{FAST, Sample, gate_seconds, heading, load};

/// 10 Gbit/s, each way.
const LINK: f64 = 1.25e9;
/// A call's round trip, in seconds.
const LATENCY: f64 = 0.001;
/// The coordinator's sums and copying on a round that is shared out, in bytes a second.
const SUMS: f64 = 400e6;
const KEY_BYTES: f64 = 112e6;
const KEY_SECONDS: f64 = 3.0;

/// A stand-in for a GPU. Its speed is assumed, not measured.
const ACCELERATOR: Machine = Machine { gates_per_second: 100_000.0, width: 320 };

#[derive(Clone, Copy)]
struct Machine {
    gates_per_second: f64,
    width: u64,
}

impl Machine {
    /// Threads are taken to scale perfectly.
    fn cpu(threads: u64, gate_seconds: f64) -> Self {
        Self { gates_per_second: threads as f64 / gate_seconds, width: 16 * threads }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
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
    /// When each direction of the link, and the coordinator's sums, are next free.
    free: [f64; 3],
    has_key: HashSet<usize>,
    tasks: HashMap<usize, Vec<Task>>,
    agenda: BinaryHeap<Reverse<(Duration, usize, Phase)>>,
    /// From when to when workers computed, and how fast.
    spells: Vec<(f64, f64, f64)>,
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
            let (worker, keys) = (
                Uuid::from_u128(index as u128),
                if have_the_key { vec![String::new()] } else { Vec::new() },
            );
            let spec = WorkerSpec {
                name: index.to_string(),
                arithmetic: String::new(),
                gates_per_second,
                width,
            };
            scheduler.handle(Duration::ZERO, Event::WorkerJoined(worker, spec));
            scheduler.handle(
                Duration::ZERO,
                Event::Heartbeat { worker, progress: 0.0, gates_per_second: None, keys },
            );
        }
        Self {
            scheduler,
            stages: StageCost::of(&circuit, wires.byte_length(1)),
            state_bytes: (0..=circuit.stages().len())
                .map(|done| wires.byte_length(circuit.state_len(done)) as f64)
                .collect(),
            now: 0.0,
            free: [0.0; 3],
            has_key: (0..machines.len()).filter(|_| have_the_key).collect(),
            machines,
            tasks: HashMap::new(),
            agenda: BinaryHeap::new(),
            spells: Vec::new(),
            finishes: Vec::new(),
            jobs: 0,
        }
    }

    /// The seconds that a lone job takes on workers that hold its key.
    fn lone_job(machines: Vec<Machine>) -> f64 {
        let mut simulation = Self::new(machines, true);
        simulation.add_jobs(1);
        while simulation.step() {}
        simulation.finishes[0]
    }

    /// With a queue that never empties: the share of the time that workers compute, and the hashes
    /// an hour. Both are taken over five minutes, after one in which workers fetch the key.
    fn full_queue(machines: Vec<Machine>) -> (f64, f64) {
        let (count, (start, end)) = (machines.len(), (60.0, 360.0));
        let mut simulation = Self::new(machines, false);
        let mut gates = 0.0;
        while simulation.now < end {
            // As many as a coordinator takes from the queue.
            simulation
                .add_jobs(8 + 2 * count + simulation.finishes.len() - simulation.jobs as usize);
            simulation.step();
        }
        let mut busy = 0.0;
        for &(from, to, speed) in &simulation.spells {
            let seconds = (to.min(end) - from.max(start)).max(0.0);
            (busy, gates) = (busy + seconds, gates + seconds * speed);
        }
        let per_hash = Work::Stages(0..simulation.stages.len()).gates(&simulation.stages) as f64;
        (busy / count as f64 / (end - start), gates / per_hash * 3600.0 / (end - start))
    }

    fn add_jobs(&mut self, count: usize) {
        let (tenant, key, stages) = (String::new(), String::new(), Arc::clone(&self.stages));
        let spec = JobSpec {
            tenant,
            key,
            size_class: 0,
            stages,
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
                        self.pass(0, self.now, KEY_BYTES / LINK) + KEY_SECONDS
                    } else {
                        self.now
                    };
                    self.plan(loaded, worker, Phase::KeyLoaded);
                }
                Action::Finish(..) => self.finishes.push(self.now),
                _ => {}
            }
        }
    }

    /// Moves to the next thing that happens, unless there is none.
    fn step(&mut self) -> bool {
        let Some(Reverse((time, worker, phase))) = self.agenda.pop() else { return false };
        self.now = time.as_secs_f64();
        let (machine, tasks) = (self.machines[worker], self.tasks[&worker].clone());
        let costs: Vec<[f64; 4]> =
            tasks.iter().map(|task| self.cost(&task.work, machine)).collect();
        let [sums, input, seconds, output] =
            [0, 1, 2, 3].map(|part| costs.iter().map(|cost| cost[part]).sum::<f64>());
        match phase {
            Phase::KeyLoaded => {
                let summed = self.pass(2, self.now, sums / SUMS);
                let start = self.pass(0, summed, input / LINK) + LATENCY;
                self.spells.push((start, start + seconds, machine.gates_per_second));
                self.plan(start + seconds, worker, Phase::Computed);
            }
            Phase::Computed => {
                let returned = self.pass(1, self.now, output / LINK) + LATENCY;
                self.plan(returned, worker, Phase::Returned);
            }
            Phase::Returned => {
                tasks.iter().for_each(|task| self.send(Event::Returned(task.ticket, [0; 32])))
            }
        }
        true
    }

    /// The bytes summed, the bytes in, the seconds computing, and the bytes out.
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
                let shape = &self.stages[*stage];
                let bytes = shape.bytes as f64 * shards.len() as f64 / shape.shards as f64;
                [bytes, bytes / 2.0, seconds(shape, work.gates(&self.stages)), bytes / 2.0]
            }
            Work::LoadKey => [0.0; 4],
        }
    }

    /// Takes a turn at a shared resource, and gives the time at which it ends.
    fn pass(&mut self, resource: usize, ready: f64, seconds: f64) -> f64 {
        self.free[resource] = self.free[resource].max(ready) + seconds;
        self.free[resource]
    }

    fn plan(&mut self, time: f64, worker: usize, phase: Phase) {
        self.agenda.push(Reverse((Duration::from_secs_f64(time), worker, phase)));
    }
}

/// Machines of 1, 4 and 16 threads in turn, with an accelerator as every 32nd.
fn mixed(count: usize, gate: f64) -> Vec<Machine> {
    (1..=count)
        .map(|number| {
            if number % 32 == 0 { ACCELERATOR } else { Machine::cpu([1, 4, 16][number % 3], gate) }
        })
        .collect()
}

pub fn tables() -> Result<()> {
    let gate =
        gate_seconds(&load(&FAST.1)?, &Sample::native(Algorithm::Keccak256, &BLOCK, &FAST.0)?)?;
    heading(
        &format!("Simulated pools, at {:.2} ms a gate a thread", 1e3 * gate),
        &["Workers", "A lone job", "Busy, full queue", "Hashes an hour"],
    );
    let row = |name: String, machines: Vec<Machine>| {
        let (busy, hourly) = Simulation::full_queue(machines.clone());
        println!(
            "| {name} | {:.1} s | {:.1}% | {hourly:.0} |",
            Simulation::lone_job(machines),
            100.0 * busy
        );
    };
    for (count, threads) in [(1, 1), (1, 16), (4, 4), (4, 16), (16, 16), (256, 1), (256, 16)] {
        row(format!("{count} × {threads} threads"), vec![Machine::cpu(threads, gate); count]);
    }
    row("256 mixed".to_owned(), mixed(256, gate));
    Ok(())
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
            let (busy, _) = Simulation::full_queue(machines);
            assert!(busy >= 0.9, "{busy}");
        }
    }

    #[test]
    fn a_lone_job_never_gets_slower_as_workers_are_added() {
        for pool in
            [vec![Machine::cpu(1, GATE); 256], vec![Machine::cpu(16, GATE); 256], mixed(256, GATE)]
        {
            let counts = (1..=40).chain([64, 80, 81, 128, 256]);
            let seconds: Vec<f64> =
                counts.map(|count| Simulation::lone_job(pool[..count].to_vec())).collect();
            assert!(seconds.windows(2).all(|pair| pair[1] <= pair[0] * 1.001), "{seconds:.2?}");
        }
    }
}
