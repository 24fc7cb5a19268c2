//! Runs the `tfhe` crate on a tenant's files in a child process with a memory cap, as the crate can
//! abort on a malformed one.
//!
//! The child is this program, under a hidden subcommand. It takes the files on standard input, and
//! answers on standard output.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{ExitCode, Stdio};
use std::time::Duration;

use bytes::Bytes;
use bytesize::ByteSize;
use futures::{Stream, TryStreamExt};
use rustix::process::{Resource, Rlimit, setrlimit};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::AsyncWriteExt;

use crate::store::StoreError;

/// The child's exit code when it refuses its input and says why. Any other failure is a crash.
const REFUSED: u8 = 3;

/// How long a child may take.
const TIMEOUT: Duration = Duration::from_secs(600);

/// Starts child processes.
#[derive(Clone)]
pub(crate) struct Children {
    /// This program's file, unless it cannot act as a child.
    pub program: Option<PathBuf>,
    pub memory: ByteSize,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ChildError {
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// The first argument of every child's subcommand.
#[derive(clap::Args)]
pub(crate) struct ChildArguments {
    memory: u64,
}

impl Children {
    /// Runs a subcommand on `input`, and gives the answer and the file that it made. Dropping the
    /// future ends the child.
    pub async fn run<Answer: DeserializeOwned>(
        &self,
        subcommand: &str,
        arguments: &[String],
        mut input: impl Stream<Item = Result<Bytes, StoreError>> + Unpin,
    ) -> Result<(Answer, Bytes), ChildError> {
        let refused = |reason: &str| ChildError::Refused(reason.to_owned());
        let program = self
            .program
            .as_ref()
            .ok_or_else(|| refused("an embedded server takes native keys only"))?;
        let mut child = tokio::process::Command::new(program)
            .args([subcommand, &self.memory.0.to_string()])
            .args(arguments)
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .map_err(StoreError::Folder)?;
        let mut pipe = child.stdin.take().expect("standard input is piped");
        let feed = async move {
            // A child that stops reading has refused its input or crashed, and its exit tells which.
            while let Some(chunk) = input.try_next().await?
                && pipe.write_all(&chunk).await.is_ok()
            {}
            Ok(())
        };
        let both = async { tokio::join!(feed, child.wait_with_output()) };
        let in_time = tokio::time::timeout(TIMEOUT, both).await;
        let (fed, output): (Result<(), StoreError>, _) =
            in_time.map_err(|_| refused("reading it took too long"))?;
        let output = fed.and(output.map_err(StoreError::Folder))?;

        let complaint = crate::printable(String::from_utf8_lossy(&output.stderr).trim(), 1000);
        if output.status.code() == Some(REFUSED.into()) {
            return Err(ChildError::Refused(complaint));
        }
        let mut file = Bytes::from(output.stdout);
        let line =
            file.split_to(file.iter().position(|&byte| byte == b'\n').map_or(0, |end| end + 1));
        match serde_json::from_slice(&line) {
            Ok(answer) if output.status.success() => Ok((answer, file)),
            _ => {
                tracing::warn!(subcommand, status = %output.status, complaint, "a child process crashed");
                Err(refused(&format!(
                    "it is malformed, or takes more than {} to read",
                    self.memory
                )))
            }
        }
    }
}

impl ChildArguments {
    /// A child's `main`: limits its own memory, and does `work`. It writes the answer as a line of
    /// JSON, and then the file.
    pub fn serve<Answer: Serialize>(
        &self,
        work: impl FnOnce() -> Result<(Answer, Vec<u8>), veilhash_keys::Error>,
    ) -> ExitCode {
        let limit = |resource: Resource, most: u64| {
            setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) })
        };
        let run = || -> anyhow::Result<ExitCode> {
            limit(Resource::Data, self.memory)?;
            limit(Resource::Core, 0)?;
            match work() {
                Ok((answer, file)) => {
                    let mut output = io::stdout().lock();
                    writeln!(output, "{}", serde_json::to_string(&answer)?)?;
                    output.write_all(&file).and_then(|()| output.flush())?;
                    Ok(ExitCode::SUCCESS)
                }
                Err(error) => {
                    eprintln!("{error}");
                    Ok(REFUSED.into())
                }
            }
        };
        run().unwrap_or_else(|error| veilhash_runtime::report(Err(error)))
    }
}
