//! What a task starts from and ends with, and how far it is, on either engine.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use veilhash_gates::Progress;
use veilhash_keys::evaluation::ResultFiles;
use veilhash_proto::worker as api;

/// A task, and what it starts from.
#[derive(Default)]
pub(crate) struct TaskInput {
    pub task: api::Task,
    /// Each row's description.
    pub rows: BTreeMap<usize, Vec<u8>>,
    pub wires: Vec<u8>,
    /// The files of the parts, by their row and their place in it.
    pub parts: BTreeMap<(usize, usize), Vec<u8>>,
}

/// What a task ends with: wires, or if it finishes its job, the two files.
#[derive(Default)]
pub(crate) struct TaskOutput {
    pub wires: Vec<u8>,
    pub result: Vec<u8>,
    pub full_digest: Vec<u8>,
}

impl TaskOutput {
    pub fn of_wires(wires: Vec<u8>) -> Self {
        Self { wires, ..Self::default() }
    }
}

impl From<ResultFiles> for TaskOutput {
    fn from(ResultFiles { result, full_digest }: ResultFiles) -> Self {
        Self { wires: Vec::new(), result, full_digest }
    }
}

/// An assignment's progress, and the means to cancel it.
#[derive(Default)]
pub(crate) struct Meter {
    /// Counts and cancels the work of gates.
    pub progress: Progress,
    /// What the batch engine has done, reckoned in gates.
    batch_gates: AtomicU64,
    is_cancelled: AtomicBool,
    /// All the gates of the assignment, once they are known.
    total_gates: AtomicU64,
}

impl Meter {
    pub fn expect(&self, gates: u64) {
        self.total_gates.fetch_add(gates, Ordering::Relaxed);
    }

    /// Counts the batch engine's work, and tells whether it is to go on.
    pub fn count_batch(&self, gates: u64) -> bool {
        self.batch_gates.fetch_add(gates, Ordering::Relaxed);
        !self.is_cancelled.load(Ordering::Relaxed)
    }

    pub fn cancel(&self) {
        self.progress.cancel();
        self.is_cancelled.store(true, Ordering::Relaxed);
    }

    pub fn gates_done(&self) -> u64 {
        self.progress.gates() + self.batch_gates.load(Ordering::Relaxed)
    }

    /// The share of the gates that are done.
    pub fn share(&self) -> f64 {
        self.gates_done() as f64 / self.total_gates.load(Ordering::Relaxed).max(1) as f64
    }
}

pub(crate) fn range(range: Option<api::Range>) -> Range<usize> {
    range.map_or(0..0, |range| range.start as usize..range.end as usize)
}
