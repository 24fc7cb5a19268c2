//! A worker, as the scheduler sees it.

use std::collections::HashSet;
use std::time::Duration;

use super::{StageCost, TicketId, WorkerSpec};

#[derive(Debug)]
pub(super) struct Worker {
    pub spec: WorkerSpec,
    /// Its assignment. It is idle if there is none.
    pub tickets: Vec<TicketId>,
    /// The share of its assignment that is done.
    pub progress: f64,
    pub keys: HashSet<String>,
    pub draining: bool,
    pub heard: Duration,
    pub progressed: Duration,
}

impl Worker {
    pub fn new(spec: WorkerSpec, now: Duration) -> Self {
        Self {
            spec,
            tickets: Vec::new(),
            progress: 0.0,
            keys: HashSet::new(),
            draining: false,
            heard: now,
            progressed: now,
        }
    }

    pub fn hear(
        &mut self,
        now: Duration,
        progress: f64,
        gates_per_second: Option<f64>,
        keys: Vec<String>,
    ) {
        if progress != self.progress {
            (self.progress, self.progressed) = (progress, now);
        }
        self.spec.gates_per_second = gates_per_second.unwrap_or(self.spec.gates_per_second);
        (self.heard, self.keys) = (now, keys.into_iter().collect());
    }

    /// How long it takes over `shards` of a stage's shards. A layer narrower than the worker takes
    /// as long as one that fills it.
    pub fn seconds_for(&self, stage: &StageCost, shards: usize) -> f64 {
        let gates = stage.gates as f64 * shards as f64 / stage.shards as f64;
        gates.max((stage.depth * self.spec.width) as f64) / self.spec.gates_per_second
    }
}
