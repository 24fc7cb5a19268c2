//! Shares a few slots for heavy work among tenants.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A fair queue for heavy work. A tenant waits for one slot at a time, so however much work it
/// brings, another tenant waits for one piece of it at most.
#[derive(Debug)]
pub(crate) struct Turns {
    slots: Arc<Semaphore>,
    tenants: Mutex<HashMap<String, Arc<Semaphore>>>,
}

/// Holds a slot until it is dropped. Work on another thread must own its turn, as its caller may
/// hang up.
pub(crate) struct Turn {
    _slot: OwnedSemaphorePermit,
    _tenant: OwnedSemaphorePermit,
}

impl Turns {
    pub fn new(slots: usize) -> Self {
        Self { slots: Arc::new(Semaphore::new(slots)), tenants: Mutex::default() }
    }

    pub async fn take(&self, tenant: &str) -> Turn {
        const OPEN: &str = "the semaphores are never closed";
        let own = Arc::clone(
            (crate::lock(&self.tenants).entry(tenant.to_owned()))
                .or_insert_with(|| Arc::new(Semaphore::new(1))),
        );
        let _tenant = own.acquire_owned().await.expect(OPEN);
        Turn { _slot: Arc::clone(&self.slots).acquire_owned().await.expect(OPEN), _tenant }
    }
}

impl Turn {
    /// Runs `work` on a thread that may block, and gives the turn back with its output.
    pub async fn run<T: Send + 'static>(
        self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> (T, Self) {
        crate::blocking(move || (work(), self)).await
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_tenants_backlog_holds_another_up_for_one_turn() {
        let turns = Turns::new(1);
        let first = turns.take("busy").await;
        let mut second = Box::pin(turns.take("busy"));
        let mut other = Box::pin(turns.take("other"));
        assert!((&mut second).now_or_never().is_none() && (&mut other).now_or_never().is_none());
        drop(first);
        assert!((&mut second).now_or_never().is_none());
        assert!(other.now_or_never().is_some());
    }

    #[tokio::test]
    async fn work_whose_caller_hangs_up_keeps_its_slot_until_it_ends() {
        let turns = Turns::new(1);
        let (release, released) = std::sync::mpsc::channel::<()>();
        assert!(turns.take("a").await.run(move || released.recv()).now_or_never().is_none());
        assert!(turns.take("b").now_or_never().is_none());
        drop(release);
        turns.take("b").await;
    }
}
