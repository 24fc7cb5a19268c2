//! The command line of `veilhash-server`.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Args, CommandFactory, Parser, Subcommand};
use veilhash_keys::Catalogue;
use veilhash_runtime::{LogOptions, Signals};

use crate::intake::{self, IntakeArguments};
use crate::store::{Principal, Store};
use crate::{Config, Server, secrets};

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
    /// Succeed if the coordinator at --metrics-listen is ready
    Health,
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    #[command(name = intake::SUBCOMMAND, hide = true)]
    TakeInKey(IntakeArguments),
}

#[derive(Subcommand)]
enum TokenCommand {
    /// Print a new token. It cannot be shown again
    Create(Holder),
    /// List the tokens' ids
    List,
    /// Revoke a token, and end the streams that are open under it
    Revoke {
        /// Its id, as `token list` shows it
        id: String,
    },
}

#[derive(Args)]
#[group(id = "holder", required = true, multiple = false)]
struct Holder {
    /// For this tenant. Tokens of one tenant share its keys and jobs
    #[arg(long, value_name = "NAME", value_parser = parse_name)]
    tenant: Option<String>,
    /// For a worker, or a group of them, of this name
    #[arg(long, value_name = "NAME", value_parser = parse_name)]
    worker: Option<String>,
}

/// The whole program, for the parameter sets in `catalogue`.
pub fn main(catalogue: Catalogue) -> ExitCode {
    let Cli { command, log, config } = Cli::parse();
    veilhash_runtime::report(match command {
        Some(Command::TakeInKey(arguments)) => return intake::child(&arguments, catalogue),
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
        Some(Command::Init { folder, host }) => block_on(async {
            secrets::init(&Store::open(&config.store).await?, &folder, host).await
        }),
        Some(Command::Token(command)) => {
            block_on(async { token(&Store::open(&config.store).await?, command).await })
        }
        None => {
            log.start();
            block_on(serve(config, catalogue))
        }
    })
}

fn block_on(work: impl Future<Output = Result<()>>) -> Result<()> {
    tokio::runtime::Runtime::new()?.block_on(work)
}

async fn serve(config: Config, catalogue: Catalogue) -> Result<()> {
    let mut signals = Signals::listen()?;
    let server = Server::start(config, catalogue, Some(std::env::current_exe()?)).await?;
    signals.next().await;
    server.stop().await;
    Ok(())
}

async fn token(store: &Store, command: TokenCommand) -> Result<()> {
    match command {
        TokenCommand::Create(Holder { tenant, worker }) => {
            let principal = tenant
                .map(Principal::Tenant)
                .or(worker.map(Principal::Worker))
                .context("name a tenant or a worker")?;
            let token = secrets::new_token()?;
            eprintln!("Token {} for {principal}:", store.add_token(&token, &principal).await?);
            println!("{token}");
        }
        TokenCommand::List => {
            for credential in store.credentials().await? {
                let state = if credential.revoked { " (revoked)" } else { "" };
                writeln!(io::stdout(), "{}  {}{state}", credential.id, credential.principal)?;
            }
        }
        TokenCommand::Revoke { id } => {
            ensure!(store.revoke_token(&id).await?, "no token has that id; see `token list`")
        }
    }
    Ok(())
}

/// For images that have no HTTP client.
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
    let is_plain = (1..=64).contains(&name.chars().count()) && !name.contains(char::is_control);
    is_plain.then(|| name.to_owned()).ok_or("a name is 1 to 64 printable characters")
}
