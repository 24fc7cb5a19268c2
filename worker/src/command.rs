//! The command line of `veilhash-worker`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use bytesize::ByteSize;
use clap::{CommandFactory, Parser, Subcommand};
use veilhash_keys::Catalogue;
use veilhash_runtime::{Coordinators, LogOptions, Signals};

use crate::{BackendOption, Options, Worker};

/// Veilhash's worker: takes tasks from a coordinator and computes them
///
/// On SIGTERM it finishes its task and exits. A second signal ends it at once.
#[derive(Parser)]
#[command(name = "veilhash-worker", version)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,

    /// A coordinator's port for workers. Of several, separated by commas, any that answers is used
    #[arg(
        long,
        env = "VEILHASH_COORDINATOR",
        default_value = "http://127.0.0.1:7811",
        value_name = "URL"
    )]
    coordinator: String,

    /// How many threads compute [default: one for each processor]
    #[arg(long, env = "VEILHASH_THREADS", value_name = "N")]
    threads: Option<NonZeroUsize>,

    /// What runs the gates
    #[arg(long, env = "VEILHASH_BACKEND", default_value = "auto")]
    backend: BackendOption,

    /// The memory for cached keys. The key in use is kept whatever its size
    /// [default: 2 GiB, or 8 GiB on each GPU; never more than half a GPU's free memory]
    #[arg(long, env = "VEILHASH_KEY_CACHE", value_name = "SIZE")]
    key_cache: Option<ByteSize>,

    /// The memory that the worker may use. With too little for the batch engine, it runs gates alone
    /// [default: the machine's, or its container's limit]
    #[arg(long, env = "VEILHASH_MEMORY", value_name = "SIZE")]
    memory: Option<ByteSize>,

    /// The certificate of the cluster's authority [default: the system's roots]
    #[arg(long, env = "VEILHASH_CA", value_name = "FILE")]
    ca: Option<PathBuf>,

    /// The file that holds this worker's token
    #[arg(long, env = "VEILHASH_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,

    /// This worker's token, if it is not in a file
    #[arg(long, env = "VEILHASH_TOKEN", hide_env_values = true)]
    token: Option<String>,

    /// Its name in the status [default: the host's name and the process's id]
    #[arg(long, env = "VEILHASH_WORKER_NAME")]
    name: Option<String>,

    /// A file that exists while the worker is in a coordinator's pool, for probes
    #[arg(long, env = "VEILHASH_READY_FILE", value_name = "FILE")]
    ready_file: Option<PathBuf>,

    #[command(flatten)]
    log: LogOptions,
}

#[derive(Subcommand)]
enum Command {
    /// Check every GPU against the CPU, and exit
    Check,
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// Runs `veilhash-worker`, which accepts the parameter sets in `catalogue`.
pub fn main(catalogue: Catalogue) -> ExitCode {
    let cli = Cli::parse();
    if let Some(Command::Completions { shell }) = cli.command {
        clap_complete::generate(
            shell,
            &mut Cli::command(),
            "veilhash-worker",
            &mut std::io::stdout(),
        );
        return ExitCode::SUCCESS;
    }
    share_one_heap();
    cli.log.start();
    let is_check = matches!(cli.command, Some(Command::Check));
    veilhash_runtime::report(if is_check { check(catalogue) } else { run(cli, catalogue) })
}

/// By default glibc gives each thread a heap, and what one has freed is of no use to the others.
/// A worker's memory would then grow with its threads.
fn share_one_heap() {
    #[cfg(target_env = "gnu")]
    #[expect(unsafe_code)]
    // SAFETY: it sets a limit, and no other thread has started.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

fn check(catalogue: Catalogue) -> Result<()> {
    for backend in BackendOption::Cuda.choose(catalogue)? {
        println!("{backend} gives the CPU's bytes");
    }
    Ok(())
}

fn run(cli: Cli, catalogue: Catalogue) -> Result<()> {
    let read = |path: &PathBuf| {
        std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
    };
    let token = cli.token_file.as_ref().map(read).transpose()?.or(cli.token);
    let defaults = Options::new(
        Coordinators::new(&cli.coordinator, cli.ca.as_deref(), token.as_deref())?,
        catalogue,
    );
    let worker = Worker::new(Options {
        backend: cli.backend,
        threads: cli.threads.unwrap_or(defaults.threads),
        key_cache: cli.key_cache,
        memory: cli.memory.unwrap_or(defaults.memory),
        name: cli.name.unwrap_or(defaults.name),
        ready_file: cli.ready_file,
        ..defaults
    })?;

    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let outcome = runtime.block_on(async {
        let mut signals = Signals::listen()?;
        let signalled_twice = async {
            signals.next().await;
            tracing::info!("draining; signal again to stop at once");
            worker.drain();
            signals.next().await;
        };
        tokio::select! {
            outcome = worker.run() => outcome,
            () = signalled_twice => Ok(()),
        }
    });
    runtime.shutdown_background();
    outcome
}
