//! Veilhash's coordinator. It takes keys and jobs from clients, keeps them, and hands their stages
//! to the workers that dial in. It never bootstraps, and never sees a secret key.

mod api;
mod command;
mod config;
mod dispatch;
mod intake;
mod metrics;
mod plans;
mod secrets;
mod server;
mod store;

pub use command::main;
pub use config::Config;
pub use server::Server;

/// The release. A coordinator and its workers must have the same.
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Runs work that would hold up other tasks on a thread of its own.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(output) => output,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and will drop the caller too.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// Someone else's text, made fit for a log or a terminal.
fn printable(text: &str, max_characters: usize) -> String {
    text.chars()
        .take(max_characters)
        .map(|character| if character.is_control() { ' ' } else { character })
        .collect()
}

/// Locks a mutex. A panic while one is held may have left half an update, so it spreads.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().expect("an earlier panic left the coordinator's state unsound")
}
