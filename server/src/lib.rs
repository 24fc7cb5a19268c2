//! Veilhash's coordinator. It takes keys and jobs from clients, keeps them, and hands their stages
//! to the workers that dial in. It never bootstraps, and never sees a secret key.

mod api;
mod child;
mod command;
mod config;
mod dispatch;
mod inputs;
mod intake;
mod metrics;
mod net;
mod panics;
mod plans;
mod program;
mod proofs;
mod rows;
mod secrets;
mod server;
mod services;
mod snapshot;
mod store;
mod stored_jobs;
mod turns;
mod upkeep;

pub use command::{is_child_process, main};
pub use config::Config;
pub use server::Server;
use veilhash_keys::EngineKind;
use veilhash_runtime::printable;

/// This program's release. A coordinator and its workers must be of the same one.
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The handle on the event loop that runs encrypted jobs.
type Dispatcher = dispatch::Dispatcher<snapshot::WireSnapshot>;

/// The engine that an arithmetic version belongs to.
fn engine_of(arithmetic: &str) -> EngineKind {
    if arithmetic.starts_with("ckks-") { EngineKind::Batch } else { EngineKind::Gates }
}

/// Runs work that would hold up other tasks on a thread of its own.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    joined(tokio::task::spawn_blocking(work).await).await
}

/// The output of a task that has ended. Its panic becomes the caller's.
async fn joined<T>(outcome: Result<T, tokio::task::JoinError>) -> T {
    match outcome.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(output) => output,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and will drop the caller too.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// Locks a mutex, and panics if it is poisoned: the earlier panic may have left half an update.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().expect("an earlier panic left the coordinator's state unsound")
}
