//! Paces a call to the store that is made over and over.

use crate::store::StoreError;

/// A chore runs once at a time: at every tick, and in between when it is woken.
#[derive(Debug)]
pub(crate) struct Chore {
    /// What it does, as in "cannot renew the lease".
    name: &'static str,
    is_due: bool,
    is_running: bool,
    is_failing: bool,
}

impl Chore {
    pub fn new(name: &'static str) -> Self {
        Self { name, is_due: false, is_running: false, is_failing: false }
    }

    pub fn tick(&mut self) {
        self.is_due = true;
    }

    /// Asks for a run soon. A chore that is failing waits for the next tick all the same.
    pub fn wake(&mut self) {
        self.is_due |= !self.is_failing;
    }

    pub fn is_running(&self) -> bool {
        self.is_running
    }

    /// Tells whether the caller should start a run now, and if so expects [`Self::finish`].
    pub fn start(&mut self) -> bool {
        let starts = self.is_due && !self.is_running;
        if starts {
            self.is_due = false;
            self.is_running = true;
        }
        starts
    }

    /// Ends a run. Only the first of several failures is logged, and the recovery.
    pub fn finish(&mut self, error: Option<&StoreError>) {
        match error {
            Some(error) if !self.is_failing => tracing::error!(%error, "cannot {}", self.name),
            None if self.is_failing => tracing::info!("can {} again", self.name),
            _ => {}
        }
        self.is_running = false;
        self.is_failing = error.is_some();
    }
}
