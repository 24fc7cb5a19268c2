//! The `veilhash` command: parses the command line, and runs the subcommand.

mod arguments;
mod files;
mod local;
mod message;
mod output;
mod progress;
mod remote;

use std::io;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, FromArgMatches};

use arguments::{Cli, Command, KeyCommand};

use crate::{Catalogue, Home};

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
        Command::Hash { message, digest, simulate: true, .. } => {
            local::simulate(message.read()?, &digest)
        }
        Command::Hash { message, digest, job, server, .. } => {
            remote::hash(message.read()?, &digest, &job, &server, &environment).await
        }
        Command::Plan { message, digest, parameters, json } => {
            local::plan(message.read()?, &digest, parameters.as_deref(), json, &environment)
        }
        Command::Keygen { parameters } => local::keygen(parameters.as_deref(), &environment),
        Command::Encrypt { message, output } => {
            local::encrypt(message.read()?, &output, &environment)
        }
        Command::Decrypt { file } => local::decrypt(&file, &environment),
        Command::Key(KeyCommand::Upload(arguments)) => {
            remote::upload(arguments, &environment).await
        }
        Command::Key(KeyCommand::List { server, json }) => {
            output::keys(&server.connect().await?.keys().await?, json)
        }
        Command::Key(KeyCommand::Delete { id, server }) => {
            Ok(server.connect().await?.delete_key(id).await?)
        }
        Command::Submit(arguments) => remote::submit(arguments, &environment).await,
        Command::Fetch { job, output, server } => remote::fetch(&job, &output, &server).await,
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
