//! The flags that set up a program's log.

use std::io::{self, IsTerminal};

use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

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
