//! Measures how fast an engine is.

use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

/// Totals over past tasks, in which each task counts half as much as the next.
#[derive(Default)]
pub(crate) struct Speed(Mutex<RecentWork>);

#[derive(Clone, Copy, Default)]
struct RecentWork {
    gates: f64,
    seconds: f64,
}

impl Speed {
    pub fn record(&self, gates: u64, time: Duration) {
        let mut recent = self.recent();
        if gates > 0 {
            recent.gates = recent.gates / 2.0 + gates as f64;
            recent.seconds = recent.seconds / 2.0 + time.as_secs_f64();
        }
    }

    /// The speed of recent tasks, or zero before the first one.
    pub fn gates_per_second(&self) -> f64 {
        let RecentWork { gates, seconds } = *self.recent();
        if gates > 0.0 { gates / seconds } else { 0.0 }
    }

    fn recent(&self) -> MutexGuard<'_, RecentWork> {
        self.0.lock().expect("nothing panics while it is held")
    }
}
