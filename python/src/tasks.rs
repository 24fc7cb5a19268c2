//! Runs long calls on other threads. The calling thread waits without the GIL, and wakes now and
//! then to run Python's signal handlers, which is how Ctrl-C gets through.

use std::pin::pin;
use std::sync::OnceLock;
use std::time::Duration;

use pyo3::prelude::*;
use tokio::runtime::Runtime;
use tokio_util::task::AbortOnDropHandle;

use crate::errors::{Error, exception};

const SIGNAL_PERIOD: Duration = Duration::from_millis(50);

/// The runtime, with the id of the process that has its threads.
static RUNTIME: OnceLock<(Runtime, u32)> = OnceLock::new();

/// A call that goes on by itself. Dropping it abandons the call.
pub struct Task<T>(AbortOnDropHandle<Result<T, veilhash::Error>>);

impl<T: Send + 'static> Task<T> {
    pub fn spawn(
        call: impl Future<Output = Result<T, veilhash::Error>> + Send + 'static,
    ) -> PyResult<Self> {
        Ok(Self(AbortOnDropHandle::new(runtime()?.spawn(call))))
    }

    pub fn join(self, py: Python<'_>) -> PyResult<T> {
        let outcome = wait(py, self.0)?;
        let outcome = outcome.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        outcome.map_err(exception)
    }
}

/// Makes an asynchronous call.
pub fn run<T: Send + 'static>(
    py: Python<'_>,
    call: impl Future<Output = Result<T, veilhash::Error>> + Send + 'static,
) -> PyResult<T> {
    Task::spawn(call)?.join(py)
}

/// Makes a call that blocks. After an interrupt it runs to its end, and its outcome is dropped.
pub fn compute<T: Send + 'static>(
    py: Python<'_>,
    call: impl FnOnce() -> Result<T, veilhash::Error> + Send + 'static,
) -> PyResult<T> {
    Task(AbortOnDropHandle::new(runtime()?.spawn_blocking(call))).join(py)
}

/// Waits for a future that does no work of its own, such as a channel's.
pub fn wait<T: Send>(py: Python<'_>, future: impl Future<Output = T> + Send) -> PyResult<T> {
    let runtime = runtime()?;
    let mut future = pin!(future);
    loop {
        py.check_signals()?;
        let period = async { tokio::time::timeout(SIGNAL_PERIOD, &mut future).await };
        if let Ok(output) = py.detach(|| runtime.block_on(period)) {
            return Ok(output);
        }
    }
}

/// Whether this process was forked from the one that has the runtime's threads.
pub fn is_forked() -> bool {
    RUNTIME.get().is_some_and(|(_, owner)| *owner != std::process::id())
}

fn runtime() -> PyResult<&'static Runtime> {
    if is_forked() {
        // A fork copies no threads, so the call would wait for ever.
        return Err(Error::new_err(
            "this process was forked after veilhash started its threads; use it only after the \
             fork, or use multiprocessing's \"spawn\"",
        ));
    }
    let start = || (Runtime::new().expect("threads can be started"), std::process::id());
    Ok(&RUNTIME.get_or_init(start).0)
}
