//! The real scheduler, driven by simulated workers behind one simulated link.

mod pool;
mod resource;

use pool::Pool;
use veilhash_gates::BackendChoice;
use veilhash_scheduler::Work;

/// A stand-in for a GPU. Its speed is assumed, not measured.
const ACCELERATOR: Machine = Machine { gates_per_second: 100_000.0, width: 320, layer: 0.0 };

/// What one thread of a worker takes, in seconds.
#[derive(Clone, Copy)]
pub struct Thread {
    /// For each gate.
    pub gate: f64,
    /// For each layer beside its gates, as it waits for the bootstrap key to come from memory.
    pub layer: f64,
    /// The same for the keyswitch key, which a worker's threads share out.
    pub shared_layer: f64,
}

/// What a coordinator takes, in seconds.
#[derive(Clone, Copy)]
pub struct Coordinator {
    /// Of a core, for each byte that it sums and sends, or receives.
    pub byte: f64,
    /// Of a core, for each task beside its bytes.
    pub task: f64,
    /// From assigning a stage's shards to sending their first input.
    pub opening: f64,
}

/// A simulated worker.
#[derive(Clone, Copy)]
pub struct Machine {
    gates_per_second: f64,
    /// How many gates it computes at once.
    width: u64,
    /// The seconds of a layer beside its gates.
    layer: f64,
}

impl Machine {
    /// A worker on the CPU, whose threads are taken not to slow each other.
    pub fn cpu(threads: usize, Thread { gate, layer, shared_layer }: Thread) -> Self {
        let width = BackendChoice::cpu().width(threads) as u64;
        Self {
            gates_per_second: threads as f64 / gate,
            width,
            layer: layer + shared_layer / threads as f64,
        }
    }

    /// The seconds that it takes for a layer of so many gates.
    fn seconds(self, gates: u64) -> f64 {
        self.layer + gates.next_multiple_of(self.width) as f64 / self.gates_per_second
    }
}

/// Machines of 1, 4 and 16 threads in turn, with an accelerator as every 32nd.
pub fn mixed(count: usize, thread: Thread) -> Vec<Machine> {
    let machine = |number: usize| match number % 32 {
        0 => ACCELERATOR,
        _ => Machine::cpu([1, 4, 16][number % 3], thread),
    };
    (1..=count).map(machine).collect()
}

/// The seconds that a lone job takes on workers that hold its key.
pub fn lone_job(coordinator: Coordinator, machines: Vec<Machine>) -> f64 {
    let mut pool = Pool::new(coordinator, machines, true);
    pool.add_jobs(1);
    while pool.step() {}
    pool.finishes[0]
}

/// With a queue that never empties: the share of the time that workers compute, and the hashes
/// an hour. Both are taken over five minutes, after one in which workers fetch the key.
pub fn full_queue(coordinator: Coordinator, machines: Vec<Machine>) -> (f64, f64) {
    const START: f64 = 60.0;
    const END: f64 = 360.0;
    let count = machines.len();
    let mut pool = Pool::new(coordinator, machines, false);
    while pool.now < END {
        // The scheduler holds as many jobs as a coordinator takes from the queue, at the least.
        pool.add_jobs(8 + 2 * count + pool.finishes.len() - pool.jobs);
        pool.step();
    }
    let mut busy = 0.0;
    let mut gates = 0.0;
    for (period, its_gates) in pool.busy.iter().filter(|(period, _)| !period.is_empty()) {
        let seconds = (period.end.min(END) - period.start.max(START)).max(0.0);
        busy += seconds;
        gates += *its_gates as f64 * seconds / (period.end - period.start);
    }
    let per_hash = Work::Stages(0..pool.stages.len()).gates(&pool.stages) as f64;
    (busy / count as f64 / (END - START), gates / per_hash * 3600.0 / (END - START))
}

#[cfg(test)]
mod tests {
    use super::*;

    const THREAD: Thread = Thread { gate: 0.0021, layer: 0.01, shared_layer: 0.005 };
    const COORDINATOR: Coordinator = Coordinator { byte: 1e-9, task: 1e-4, opening: 0.003 };

    fn pools() -> [Vec<Machine>; 3] {
        let alike = |threads| vec![Machine::cpu(threads, THREAD); 256];
        [alike(1), alike(16), mixed(256, THREAD)]
    }

    #[test]
    fn a_full_queue_keeps_256_workers_busy() {
        for machines in pools() {
            let (busy, _) = full_queue(COORDINATOR, machines);
            assert!(busy >= 0.9, "{busy}");
        }
    }

    #[test]
    fn more_workers_never_slow_a_lone_job_by_a_twentieth() {
        for pool in pools() {
            let counts = (1..=40).chain([64, 80, 81, 128, 256]);
            let seconds: Vec<f64> =
                counts.map(|count| lone_job(COORDINATOR, pool[..count].to_vec())).collect();
            // The scheduler does not count a task's cost to the coordinator, nor a layer's beside
            // its gates.
            for (index, time) in seconds.iter().enumerate() {
                assert!(seconds[..index].iter().all(|fewer| *time < 1.05 * fewer), "{seconds:.2?}");
            }
        }
    }
}
