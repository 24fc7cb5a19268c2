//! A program's logs, signals and last words.

use std::error::Error;
use std::io::{self, IsTerminal};
use std::process::ExitCode;

use tokio::signal::unix::{Signal, SignalKind, signal};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::describe;

/// The exit code of a Rust program whose main thread panics.
const PANIC_EXIT_CODE: i32 = 101;

/// How a program logs, to standard error.
#[derive(Clone, Debug, clap::Args)]
pub struct LogOptions {
    /// The least severe events to log: error, warn, info or debug
    #[arg(
        long,
        env = "VEILHASH_LOG_LEVEL",
        default_value = "info",
        value_name = "LEVEL",
        global = true
    )]
    log_level: tracing::Level,

    /// Log one JSON object a line
    #[arg(long, env = "VEILHASH_LOG_JSON", global = true, value_parser = clap::builder::BoolishValueParser::new())]
    log_json: bool,
}

impl LogOptions {
    /// Starts logging. Libraries log warnings at most: below that they may print headers.
    pub fn start(&self) {
        let filter = Targets::new()
            .with_target("veilhash", self.log_level)
            .with_default(self.log_level.min(tracing::Level::WARN));
        let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr);
        let lines = match self.log_json {
            true => lines.json().boxed(),
            false => lines.with_ansi(io::stderr().is_terminal()).with_target(false).boxed(),
        };
        tracing_subscriber::registry().with(lines).with(filter).init();
    }
}

/// Requests to stop: SIGTERM and SIGINT.
#[derive(Debug)]
pub struct Signals([Signal; 2]);

impl Signals {
    /// From now on, they no longer end the process.
    pub fn listen() -> io::Result<Self> {
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    /// Waits for the next one.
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
