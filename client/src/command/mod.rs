//! The `veilhash` command: parses the command line, and runs the subcommand.

mod arguments;
mod decrypt;
mod encrypt;
mod files;
mod hashing;
mod input;
mod keygen;
mod keys;
mod message;
mod output;
mod own_key;
mod plan;
mod progress;
mod remote;
mod rows;
mod service;
mod work;

use std::io;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{CommandFactory, FromArgMatches};

use arguments::{Cli, Command, KeyCommand, MerkleArguments};
use remote::Submission;
use rows::ClearRows;
use work::Work;

use crate::{Catalogue, Home, Layout};

/// The parameter sets and the home folder, which every subcommand shares.
#[derive(Clone)]
struct Environment {
    catalogue: Catalogue,
    home: Option<std::path::PathBuf>,
}

impl Environment {
    fn home(&self) -> Result<Home> {
        let default = || Some(dirs::data_dir()?.join("veilhash"));
        let folder = self
            .home
            .clone()
            .or_else(default)
            .context("there is no home folder; set VEILHASH_HOME")?;
        Ok(Home::new(folder, self.catalogue))
    }
}

/// Runs the program. The first parameter set in `catalogue` is the default.
pub fn main(catalogue: Catalogue) -> ExitCode {
    #[cfg(feature = "embedded")]
    if veilhash_server::is_child_process() {
        return veilhash_server::main(catalogue);
    }
    let matches =
        Cli::command().mut_arg("log_level", |level| level.default_value("warn")).get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    cli.log.start();
    // With a service inside the process, the command would otherwise wait on one that has died.
    veilhash_runtime::exit_on_panic();
    let outcome = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(run(cli.command, Environment { catalogue, home: cli.home }));
        runtime.shutdown_background();
        outcome
    });
    match outcome {
        // A reader that stops early, such as `head`, is no failure.
        Err(error)
            if error
                .downcast_ref()
                .is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        outcome => veilhash_runtime::report(outcome),
    }
}

async fn run(command: Command, environment: Environment) -> Result<()> {
    match command {
        Command::Hash { messages, digest, options } => {
            hashing::hash(messages.read()?, &digest, &options, &environment).await
        }
        Command::Merkle(arguments) => merkle(arguments, &environment).await,
        Command::Plan(arguments) => plan::plan(arguments, &environment),
        Command::Keygen(arguments) => keygen::keygen(arguments, &environment),
        Command::Encrypt(arguments) => encrypt::encrypt(arguments, &environment),
        Command::Decrypt(arguments) => decrypt::decrypt(arguments, &environment),
        Command::Key(KeyCommand::Id) => output::line(environment.home()?.key_id()?),
        Command::Key(KeyCommand::Crs(arguments)) => keygen::crs(arguments, &environment),
        Command::Key(KeyCommand::Upload(arguments)) => keys::upload(arguments, &environment).await,
        Command::Key(KeyCommand::List { server, json }) => {
            output::keys(&server.connect().await?.keys().await?, json)
        }
        Command::Key(KeyCommand::Delete { id, server }) => {
            Ok(server.connect().await?.delete_key(id).await?)
        }
        Command::Submit(arguments) => remote::submit(arguments, &environment).await,
        Command::Compare(arguments) => remote::compare(arguments, &environment).await,
        Command::Fetch { job, output, server } => {
            files::check_writable(&output)?;
            remote::fetch(&server.connect().await?, &job, &output).await
        }
        Command::Job { job, server, json } => {
            output::job(&server.connect().await?.job(&job).await?, json)
        }
        Command::Jobs { server, json } => {
            output::jobs(&server.connect().await?.jobs().await?, json)
        }
        Command::Cancel { job, server, json } => {
            output::job(&server.connect().await?.cancel(&job).await?, json)
        }
        Command::Delete { job, server } => Ok(server.connect().await?.delete_job(&job).await?),
        Command::Status { server, json } => {
            output::status(&server.connect().await?.status().await?, json)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "veilhash", &mut script);
            files::write("-".as_ref(), &script)
        }
    }
}

/// Prints a tree's root as `hash` prints a digest, or with `-o` does `submit` and `fetch`.
async fn merkle(arguments: MerkleArguments, environment: &Environment) -> Result<()> {
    let MerkleArguments { rows, abi, output, proofs, queue, digest, options } = arguments;
    work::check_tree(Layout::Abi, &digest)?;
    let Some(output) = output else {
        ensure!(
            queue.is_default() && proofs.crs.is_none(),
            "--key, --format, --request-id and --crs need -o FILE"
        );
        let work = Work::Tree(ClearRows::of_table(&rows, Layout::Abi, &abi)?);
        return hashing::hash(work, &digest, &options, environment).await;
    };
    files::check_writable(&output)?;
    let submission = Submission {
        digest: &digest,
        queue: &queue,
        job: &options.job,
        proofs: proofs.read()?,
        environment,
    };
    let rows = submission.table(&rows, Layout::Abi, &abi)?;
    let client = options.server.connect().await?;
    let job = client.submit_merkle_root(rows).await?;
    remote::fetch(&client, &job.id, &output).await
}
