//! Counts the gates of a run, and lets another thread cancel it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use crate::Error;

/// A run's progress, and the switch that stops it. Other threads may use both while it runs.
#[derive(Debug, Default)]
pub struct Progress {
    gates: AtomicU64,
    cancelled: AtomicBool,
}

impl Progress {
    /// The number of gates that have run.
    pub fn gates(&self) -> u64 {
        self.gates.load(Ordering::Relaxed)
    }

    /// Fails if the run has been cancelled.
    pub(crate) fn check(&self) -> Result<(), Error> {
        if self.cancelled.load(Ordering::Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    pub(crate) fn count(&self, gates: usize) {
        self.gates.fetch_add(gates as u64, Ordering::Relaxed);
    }

    /// Makes the run end with [`Error::Cancelled`] after its current batches.
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }
}
