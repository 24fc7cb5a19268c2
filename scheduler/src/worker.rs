//! The scheduler's record of a connected worker.

use std::collections::HashSet;
use std::time::Duration;

use crate::{EngineSpec, TicketId, WorkerId, WorkerSpec};

/// A worker that is considered for a task, with its id.
pub(crate) type Candidate<'a> = (WorkerId, &'a WorkerEntry);

#[derive(Debug)]
pub(crate) struct WorkerEntry {
    pub spec: WorkerSpec,
    /// The tickets of its assignment, which is the tasks that it was given together.
    pub tickets: Vec<TicketId>,
    /// The share of its assignment that is done.
    pub progress: f64,
    /// The keys that it has loaded.
    pub keys: HashSet<String>,
    /// Whether it is to leave once its assignment is done.
    pub draining: bool,
    pub last_heartbeat: Duration,
    /// When its assignment started, or `progress` last changed.
    pub last_progress: Duration,
}

impl WorkerEntry {
    pub fn new(spec: WorkerSpec, now: Duration) -> Self {
        Self {
            spec,
            tickets: Vec::new(),
            progress: 0.0,
            keys: HashSet::new(),
            draining: false,
            last_heartbeat: now,
            last_progress: now,
        }
    }

    pub fn is_idle(&self) -> bool {
        self.tickets.is_empty()
    }

    pub fn start_assignment(&mut self, now: Duration, tickets: Vec<TicketId>) {
        self.tickets = tickets;
        self.progress = 0.0;
        self.last_progress = now;
    }

    pub fn record_heartbeat(
        &mut self,
        now: Duration,
        progress: f64,
        speeds: &[Option<f64>],
        keys: Vec<String>,
    ) {
        if progress != self.progress {
            self.progress = progress;
            self.last_progress = now;
        }
        for (engine, speed) in self.spec.engines.iter_mut().zip(speeds) {
            engine.gates_per_second = speed.unwrap_or(engine.gates_per_second);
        }
        self.last_heartbeat = now;
        self.keys = keys.into_iter().collect();
    }

    /// Its engine of this arithmetic version, or with none named, its first.
    pub fn engine(&self, arithmetic: Option<&str>) -> Option<&EngineSpec> {
        let mut engines = self.spec.engines.iter();
        engines.find(|engine| arithmetic.is_none_or(|arithmetic| arithmetic == engine.arithmetic))
    }
}
