//! Reads uploaded keys, one at a time.
//!
//! The `tfhe` crate can abort on a malformed key, so its keys are read by a child process with a
//! memory cap. The child takes the upload on standard input, and writes a line of JSON with the
//! key's facts, then the prepared key.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{ExitCode, Stdio};
use std::time::Duration;

use bytes::Bytes;
use bytesize::ByteSize;
use futures::{Stream, TryStreamExt};
use rustix::process::{Resource, Rlimit, setrlimit};
use tokio::io::AsyncWriteExt;
use veilhash_keys::{Catalogue, KeyId, KeyInfo, KeyKind};

use crate::store::StoreError;
use crate::turns::Turns;

pub(crate) const SUBCOMMAND: &str = "take-in-key";

/// The child's exit code when it refuses a key and says why. Any other failure is a crash.
const REFUSED: u8 = 3;

/// How long the child may take over a key.
const TIMEOUT: Duration = Duration::from_secs(600);

/// The limit on a native key's file, which is read in the coordinator's own memory. It is well
/// above the size of any shipped set's key.
pub(crate) const MAX_NATIVE_KEY: ByteSize = ByteSize::mb(200);

pub(crate) struct Intake {
    catalogue: Catalogue,
    program: Option<PathBuf>,
    memory: ByteSize,
    turns: Turns,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum IntakeError {
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

#[derive(clap::Args)]
pub(crate) struct IntakeArguments {
    key: KeyId,
    size: u64,
    memory: u64,
}

impl Intake {
    pub fn new(catalogue: Catalogue, program: Option<PathBuf>, memory: ByteSize) -> Self {
        Self { catalogue, program, memory, turns: Turns::new(1) }
    }

    /// Checks an uploaded key, and gives its description and the file that workers load.
    pub async fn read(
        &self,
        tenant: &str,
        kind: KeyKind,
        (id, size): (KeyId, u64),
        mut upload: impl Stream<Item = Result<Bytes, StoreError>> + Unpin,
    ) -> Result<(KeyInfo, Bytes), IntakeError> {
        let turn = self.turns.take(tenant).await;
        if kind.needs_preparing() {
            let in_time = tokio::time::timeout(TIMEOUT, self.prepare(id, size, upload)).await;
            return in_time.unwrap_or_else(|_| {
                Err(IntakeError::Refused("reading it took too long".to_owned()))
            });
        }
        let catalogue = self.catalogue;
        let mut file = Vec::with_capacity(size as usize);
        while let Some(chunk) = upload.try_next().await? {
            file.extend(chunk);
        }
        let read = move || KeyInfo::of_native(&file, catalogue).map(|info| (info, file.into()));
        let (outcome, _) = turn.run(move || crate::panics::contain(read)).await;
        let outcome = outcome.unwrap_or(Err(veilhash_keys::Error::Damaged));
        outcome.map_err(|error| IntakeError::Refused(error.to_string()))
    }

    /// Has a child process read a `tfhe-rs` key.
    async fn prepare(
        &self,
        id: KeyId,
        size: u64,
        mut upload: impl Stream<Item = Result<Bytes, StoreError>> + Unpin,
    ) -> Result<(KeyInfo, Bytes), IntakeError> {
        let refused = |reason: &str| IntakeError::Refused(reason.to_owned());
        let program = self
            .program
            .as_ref()
            .ok_or_else(|| refused("an embedded server takes native keys only"))?;
        let mut child = tokio::process::Command::new(program)
            .args([
                SUBCOMMAND.to_owned(),
                id.to_string(),
                size.to_string(),
                self.memory.0.to_string(),
            ])
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .map_err(StoreError::Folder)?;
        let mut input = child.stdin.take().expect("standard input is piped");
        let feed = async move {
            // A child that stops reading has refused the key or crashed, and its exit tells which.
            while let Some(chunk) = upload.try_next().await?
                && input.write_all(&chunk).await.is_ok()
            {}
            Ok(())
        };
        let (fed, output): (Result<(), StoreError>, _) =
            tokio::join!(feed, child.wait_with_output());
        let output = fed.and(output.map_err(StoreError::Folder))?;

        let complaint = crate::printable(String::from_utf8_lossy(&output.stderr).trim(), 1000);
        if output.status.code() == Some(REFUSED.into()) {
            return Err(IntakeError::Refused(complaint));
        }
        let mut file = Bytes::from(output.stdout);
        let line =
            file.split_to(file.iter().position(|&byte| byte == b'\n').map_or(0, |end| end + 1));
        match serde_json::from_slice(&line) {
            Ok(info) if output.status.success() => Ok((info, file)),
            _ => {
                tracing::warn!(status = %output.status, complaint, "the process that read a key crashed");
                Err(refused(&format!(
                    "it is malformed, or takes more than {} to read",
                    self.memory
                )))
            }
        }
    }
}

/// The child's `main`: limits its own memory, reads one key, and writes it out.
pub(crate) fn child(arguments: &IntakeArguments, catalogue: Catalogue) -> ExitCode {
    let limit = |resource: Resource, most: u64| {
        setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) })
    };
    let run = || -> anyhow::Result<ExitCode> {
        limit(Resource::Data, arguments.memory)?;
        limit(Resource::Core, 0)?;
        match veilhash_keys::prepare_key(
            io::stdin().lock(),
            arguments.size,
            arguments.key,
            catalogue,
        ) {
            Ok((info, file)) => {
                let mut output = io::stdout().lock();
                writeln!(output, "{}", serde_json::to_string(&info)?)?;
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
