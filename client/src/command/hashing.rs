//! `hash` and `merkle`, which encrypt, have a service compute, and decrypt.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use veilhash_keys::{EngineKind, GroupPlan};
use veilhash_runtime::Signals;

use super::arguments::{DigestOptions, HashOptions};
use super::progress::ProgressDisplay;
use super::rows::ClearRows;
use super::service::Service;
use super::work::Work;
use super::{Environment, local, output};
use crate::upload::{KeyFile, Role};
use crate::{Client, Engine, Hash, Job, Rows, SecretKey, parallel};

pub(super) async fn hash(
    work: Work,
    digest: &DigestOptions,
    options: &HashOptions,
    environment: &Environment,
) -> Result<()> {
    // Making a key takes seconds, so the quick checks come first.
    let parameters = &environment.catalogue.0[0];
    let (rows, request) = work.check(digest, parameters)?;
    if options.job.engine.engine == Engine::Batch {
        GroupPlan::check(&request, parameters)?;
    }
    if options.simulate {
        return local::simulate(work, digest, options.json);
    }
    ensure!(
        options.server.url().is_some()
            || !(options.job.checked || options.job.arithmetic.is_some()),
        "--checked and --arithmetic choose among a server's workers; give --server"
    );
    let mut signals = Signals::listen()?;
    let service = Service::open(&options.server, environment).await?;
    let faster_engine = Work::faster_engine(rows, &request, parameters);
    let run = Run { service: &service, faster_engine, rows, digest, options, environment };
    let mut submitted = None;
    let outcome = tokio::select! {
        outcome = run.until_printed(work, &mut submitted) => Some(outcome),
        () = signals.next() => None,
    };
    let outcome = match outcome {
        Some(outcome) => outcome,
        None => interrupt(&service.client, submitted).await,
    };
    service.close().await;
    outcome
}

async fn interrupt(client: &Client, submitted: Option<Job>) -> Result<()> {
    if let Some(job) = submitted {
        client.clone().with_retry_timeout(Duration::ZERO).cancel(&job.id).await?;
    }
    bail!("interrupted")
}

/// One run of the command, whose messages have been checked.
struct Run<'a> {
    service: &'a Service,
    /// What `--engine auto` means for this work, if there is a batch key.
    faster_engine: EngineKind,
    rows: u64,
    digest: &'a DigestOptions,
    options: &'a HashOptions,
    environment: &'a Environment,
}

impl Run<'_> {
    async fn until_printed(&self, work: Work, submitted: &mut Option<Job>) -> Result<()> {
        let client = &self.service.client;
        let key = self.upload_keys().await?;
        let progress = ProgressDisplay::new();
        let job = submitted.insert(match &work {
            Work::One(message) => {
                let hash =
                    self.digest.hash(key.id(), message.layout, message.clone().into_parts(&key));
                client.submit(self.with_options(hash, &key)).await?
            }
            Work::Each(rows) => client.submit_rows(self.encrypted(rows, &key, &progress)).await?,
            Work::Tree(rows) => {
                client.submit_merkle_root(self.encrypted(rows, &key, &progress)).await?
            }
        });
        progress.until_ended(client, &job.id).await?;
        if let Work::Each(_) = work {
            let values = client.result_rows(&job.id).await?.decrypt(&key);
            let json = self.options.json;
            // On a thread of its own, so that an interrupt is heard while a reader is slow.
            parallel::unblock(move || output::values(values.map(|value| Ok(value?)), json)).await
        } else {
            output::value(&key.decrypt(&client.result(&job.id).await?)?, self.options.json)
        }
    }

    fn with_options(&self, hash: Hash, key: &SecretKey) -> Hash {
        self.options.job.apply(hash).verify_with(key)
    }

    fn encrypted(&self, rows: &ClearRows, key: &SecretKey, progress: &ProgressDisplay) -> Rows {
        let template =
            self.with_options(self.digest.hash(key.id(), rows.layout(), Vec::new()), key);
        let key = key.clone();
        let parts = rows.map(move |message| Ok(message.into_parts(&key)));
        template.try_rows(progress.while_encrypting(parts, self.rows))
    }

    /// Makes the keys that the job needs on first use, and uploads those that the server lacks.
    async fn upload_keys(&self) -> Result<SecretKey> {
        let client = &self.service.client;
        let engine = self.options.job.engine.engine;
        if engine == Engine::Batch {
            let cure = |error| anyhow!("{error} here; give --engine gates, or a --server");
            self.service.check_batch_memory().map_err(cure)?;
        }
        let environment = self.environment.clone();
        let key = parallel::unblock(move || environment.key_or_new()).await?;
        let home = self.environment.home()?;

        let stored = client.key(key.id()).await?;
        if stored.is_none() {
            let path = home.evaluation_key()?;
            let file =
                KeyFile::open(&path, Role::Key).with_context(|| path.display().to_string())?;
            ensure!(
                file.id().await? == key.id(),
                "{} is damaged, or belongs to another secret key",
                path.display()
            );
            client.upload(&file, &[]).await?;
        }

        let is_faster = self.faster_engine == EngineKind::Batch;
        let wants_batch_key = engine == Engine::Batch || (engine == Engine::Auto && is_faster);
        if !wants_batch_key || stored.is_some_and(|key| key.batch_key_id.is_some()) {
            return Ok(key);
        }
        let path = match home.batch_key()? {
            Some(path) => path,
            None if engine == Engine::Auto => return Ok(key),
            None => {
                eprintln!("Making a batch key, on first use");
                parallel::unblock(move || home.generate_batch_key()).await?
            }
        };
        match self.service.check_batch_memory() {
            Ok(()) => (client.upload_batch_key_file(key.id(), &path).await)
                .with_context(|| path.display().to_string())?,
            Err(error) => eprintln!("warning: running on gates, as {error:#}"),
        }
        Ok(key)
    }
}
