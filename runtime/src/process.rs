//! How a program ends: on a signal, with an error, or on a panic.

use std::error::Error;
use std::io;
use std::process::ExitCode;

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::describe;

/// The exit code of a Rust program whose main thread panics.
const PANIC_EXIT_CODE: i32 = 101;

/// The signals that ask a program to stop: SIGTERM and SIGINT.
#[derive(Debug)]
pub struct Signals([Signal; 2]);

impl Signals {
    /// Starts listening. From then on, the signals no longer end the process by themselves.
    pub fn listen() -> io::Result<Self> {
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    /// Waits for the next signal.
    pub async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}

/// Prints an error with its causes, and gives the exit code.
pub fn report(outcome: Result<(), impl AsRef<dyn Error>>) -> ExitCode {
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    eprintln!("error: {}", describe(error.as_ref()));
    ExitCode::FAILURE
}

/// Makes a panic in any thread or task end the process, after it is printed as usual. Otherwise the
/// other tasks would go on without the one that panicked.
pub fn exit_on_panic() {
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        print(panic);
        std::process::exit(PANIC_EXIT_CODE);
    }));
}
