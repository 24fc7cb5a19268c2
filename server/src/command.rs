//! The command line of `veilhash-server`.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
use clap::{Args, CommandFactory, Parser, Subcommand};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use veilhash_keys::Catalogue;
use veilhash_runtime::{LogOptions, Signals, printable};

use crate::child::ChildArguments;
use crate::intake::{self, IntakeArguments};
use crate::store::{self, Copied, Database, Principal, StoreError};
use crate::{Config, Server, panics, proofs, secrets};

/// Veilhash's coordinator: takes keys and jobs from clients, and hands their work to workers
#[derive(Parser)]
#[command(name = "veilhash-server", version)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    log: LogOptions,
    #[command(flatten)]
    config: Config,
}

#[derive(Subcommand)]
enum Command {
    /// Make a new cluster's certificates and first tokens. Running it again changes nothing
    Init {
        /// Where to write them, in the folders server, worker and client
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// A name or address that the coordinator is reached by, besides localhost
        #[arg(long, env = "VEILHASH_HOSTS", value_delimiter = ',')]
        host: Vec<String>,
    },
    /// Issue, list and revoke tokens
    #[command(subcommand)]
    Token(TokenCommand),
    /// List and readmit the workers that were outvoted on a checked job
    #[command(subcommand)]
    SetAside(SetAsideCommand),
    /// Copy the store, which may be in use, into a new folder that --data can name
    Backup {
        /// The folder. It must not hold a store yet
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Fill an empty store, such as a new database and bucket, from a backup
    Restore {
        /// The backup, or the --data folder of a server that is not running
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Succeed if the coordinator at --metrics-listen is ready
    Health,
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    #[command(name = intake::SUBCOMMAND, hide = true)]
    TakeInKey(IntakeArguments),
    #[command(name = proofs::SUBCOMMAND, hide = true)]
    VerifyProofs(ChildArguments),
}

#[derive(Subcommand)]
enum TokenCommand {
    /// Print a new token. It cannot be shown again
    Create(TokenHolder),
    /// List the tokens' ids
    List,
    /// Revoke a token, and end the streams that are open under it
    Revoke {
        /// Its id, as `token list` shows it
        id: String,
    },
}

#[derive(Subcommand)]
enum SetAsideCommand {
    /// List their names, each with the job that it was outvoted on
    List,
    /// Let one have tasks again
    Readmit {
        /// Its name, as `set-aside list` shows it
        name: String,
    },
}

#[derive(Args)]
#[group(id = "holder", required = true, multiple = false)]
struct TokenHolder {
    /// For this tenant. Tokens of one tenant share its keys and jobs
    #[arg(long, value_name = "NAME", value_parser = parse_name)]
    tenant: Option<String>,
    /// For a worker, or a group of them, of this name
    #[arg(long, value_name = "NAME", value_parser = parse_name)]
    worker: Option<String>,
}

/// Whether a server started this process to read a tenant's files. A program that runs a server
/// inside itself then hands over to [`main`].
pub fn is_child_process() -> bool {
    let subcommand = std::env::args_os().nth(1);
    subcommand.is_some_and(|name| name == intake::SUBCOMMAND || name == proofs::SUBCOMMAND)
}

/// Runs `veilhash-server`, which accepts the parameter sets in `catalogue`.
pub fn main(catalogue: Catalogue) -> ExitCode {
    let Cli { command, log, config } = Cli::parse();
    veilhash_runtime::report(match command {
        Some(Command::TakeInKey(arguments)) => return intake::child(&arguments, catalogue),
        Some(Command::VerifyProofs(arguments)) => return proofs::child(&arguments),
        Some(Command::Completions { shell }) => {
            clap_complete::generate(
                shell,
                &mut Cli::command(),
                "veilhash-server",
                &mut io::stdout(),
            );
            Ok(())
        }
        Some(Command::Health) => health(&config),
        Some(Command::Init { folder, host }) => {
            with_database(Database::create(&config.store), async |database| {
                secrets::init(database, &folder, host).await
            })
        }
        Some(Command::Token(command)) => {
            with_database(Database::open(&config.store), async |database| {
                token(database, command).await
            })
        }
        Some(Command::SetAside(command)) => {
            with_database(Database::open(&config.store), async |database| {
                set_aside(database, command).await
            })
        }
        Some(Command::Backup { folder }) => {
            block_on(report(store::back_up(&config.store, &config.store.in_folder(folder))))
        }
        Some(Command::Restore { folder }) => {
            block_on(report(store::restore(&config.store.in_folder(folder), &config.store)))
        }
        None => {
            log.start();
            panics::end_the_process();
            block_on(serve(config, catalogue))
        }
    })
}

fn block_on(work: impl Future<Output = Result<()>>) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(work);
    // A thread may be stuck on a silent disk, or deep in a compile that nobody waits for.
    runtime.shutdown_background();
    outcome
}

fn with_database(
    open: impl Future<Output = Result<Database, StoreError>>,
    work: impl AsyncFnOnce(&Database) -> Result<()>,
) -> Result<()> {
    block_on(async {
        let database = open.await?;
        let outcome = work(&database).await;
        database.close().await;
        outcome
    })
}

async fn serve(config: Config, catalogue: Catalogue) -> Result<()> {
    // Each connection takes a file descriptor, so raise the limit. The usual soft limit of 1,024 is
    // there only for `select`.
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files })?;

    let mut signals = Signals::listen()?;
    let server = Server::start(config, catalogue, Some(std::env::current_exe()?)).await?;
    let has_failed = tokio::select! {
        () = signals.next() => false,
        () = server.failure() => true,
    };
    server.stop().await;
    ensure!(!has_failed, "one of the coordinator's tasks ended");
    Ok(())
}

async fn report(copy: impl Future<Output = Result<Copied, StoreError>>) -> Result<()> {
    let copied = copy.await?;
    eprintln!("Copied the database and {} blobs, {} in all", copied.blobs, ByteSize(copied.bytes));
    if !copied.damaged.is_empty() {
        bail!(
            "the copy can be used, but lacks these blobs, which are damaged or missing: {}",
            copied.damaged.join(", ")
        );
    }
    Ok(())
}

async fn set_aside(database: &Database, command: SetAsideCommand) -> Result<()> {
    match command {
        SetAsideCommand::List => {
            for (worker, job) in database.set_aside().await? {
                writeln!(io::stdout(), "{worker}  outvoted on job {job}")?;
            }
        }
        SetAsideCommand::Readmit { name } => ensure!(
            database.readmit(&name).await?,
            "no worker of that name is set aside; see `set-aside list`"
        ),
    }
    Ok(())
}

async fn token(database: &Database, command: TokenCommand) -> Result<()> {
    match command {
        TokenCommand::Create(TokenHolder { tenant, worker }) => {
            let principal = tenant
                .map(Principal::Tenant)
                .or(worker.map(Principal::Worker))
                .context("name a tenant or a worker")?;
            let token = secrets::new_token()?;
            eprintln!("Token {} for {principal}:", database.add_token(&token, &principal).await?);
            println!("{token}");
        }
        TokenCommand::List => {
            for credential in database.credentials().await? {
                let holder = printable(&credential.principal.to_string(), 100);
                let state = if credential.revoked { " (revoked)" } else { "" };
                writeln!(io::stdout(), "{}  {holder}{state}", credential.id)?;
            }
        }
        TokenCommand::Revoke { id } => {
            ensure!(database.revoke_token(&id).await?, "no token has that id; see `token list`")
        }
    }
    Ok(())
}

/// Asks `/readyz`, for container images that have no HTTP client.
fn health(config: &Config) -> Result<()> {
    let address = config.metrics_listen.context("give --metrics-listen")?;
    let mut connection =
        TcpStream::connect(address).with_context(|| format!("cannot reach {address}"))?;
    connection.set_read_timeout(Some(Duration::from_secs(5)))?;
    connection.write_all(b"GET /readyz HTTP/1.0\r\n\r\n")?;
    let mut status_line = [0; 12];
    connection.read_exact(&mut status_line)?;
    ensure!(status_line.ends_with(b" 200"), "the coordinator cannot reach its database");
    Ok(())
}

fn parse_name(name: &str) -> Result<String, &'static str> {
    let is_plain = !name.is_empty() && printable(name, 64) == name;
    is_plain.then(|| name.to_owned()).ok_or("a name is 1 to 64 printable characters")
}
