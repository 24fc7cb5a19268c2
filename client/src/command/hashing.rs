//! `hash` and `merkle`, which encrypt, have a service compute, and decrypt.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use veilhash_keys::{EngineKind, GroupPlan};
use veilhash_runtime::Signals;

use super::arguments::{DigestOptions, HashOptions};
use super::own_key::Encryptor;
use super::progress::ProgressDisplay;
use super::rows::ClearRows;
use super::service::Service;
use super::work::Work;
use super::{Environment, output};
use crate::{
    Client, ClientKey, Engine, Error, Hash, Job, KeyId, Layout, Part, Plaintext, ResultFormat,
    Rows, SecretKey, parallel,
};

pub(super) async fn hash(
    work: Work,
    digest: &DigestOptions,
    options: &HashOptions,
    environment: &Environment,
) -> Result<()> {
    // Making a key takes seconds, so the quick checks come first.
    let parameters = environment.default_parameters();
    let (rows, request) = work.check(digest, parameters)?;
    if options.job.engine.engine == Engine::Batch {
        GroupPlan::check(&request)?;
    }
    if options.simulate {
        return simulate(&work, digest, options.json);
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

/// Prints what `hash` would, for work that has been checked. One message goes through its circuit.
/// Rows go through the ordinary hash functions, as each circuit takes milliseconds.
fn simulate(work: &Work, digest: &DigestOptions, json: bool) -> Result<()> {
    match work {
        Work::One(message) => output::value(&message.simulate(digest)?, json),
        Work::Each(_) => output::values(work.results(digest), json),
        Work::Tree(_) => work.results(digest).try_for_each(|root| output::value(&root?, json)),
    }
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

/// The user's key, which the server has.
struct Keys {
    id: KeyId,
    encryptor: Encryptor,
    decryptor: Decryptor,
}

enum Decryptor {
    Native(SecretKey),
    TfheRs(ClientKey),
}

impl Run<'_> {
    async fn until_printed(&self, work: Work, submitted: &mut Option<Job>) -> Result<()> {
        let client = &self.service.client;
        let keys = self.upload_keys().await?;
        let progress = ProgressDisplay::new();
        let job = submitted.insert(match &work {
            Work::One(message) => {
                let parts = message.clone().into_parts(|value| keys.encryptor.leaf(value))?;
                client.submit(self.hash(&keys, message.layout, parts)).await?
            }
            Work::Each(rows) => client.submit_rows(self.encrypted(rows, &keys, &progress)).await?,
            Work::Tree(rows) => {
                client.submit_merkle_root(self.encrypted(rows, &keys, &progress)).await?
            }
        });
        progress.until_ended(client, &job.id).await?;

        let json = self.options.json;
        if let Work::Each(_) = work {
            let result = client.result_rows(&job.id).await?;
            let values: Box<dyn Iterator<Item = _> + Send> = match keys.decryptor {
                Decryptor::Native(key) => Box::new(result.decrypt(&key).map(|row| Ok(row?))),
                Decryptor::TfheRs(key) => {
                    let decrypt = move || key.decrypt_rows(result, ResultFormat::Uint);
                    let values = parallel::unblock(decrypt).await.unwrap_or_default();
                    Box::new(self.checked(values, &work, job)?.into_iter().map(Ok))
                }
            };
            // On a thread of its own, so that an interrupt is heard while a reader is slow.
            return parallel::unblock(move || output::values(values, json)).await;
        }
        let result = client.result(&job.id).await?;
        let value = match keys.decryptor {
            Decryptor::Native(key) => key.decrypt(&result)?,
            Decryptor::TfheRs(key) => {
                self.checked(key.decrypt(&result).into_iter().collect(), &work, job)?.remove(0)
            }
        };
        output::value(&value, json)
    }

    /// Compares what a `tfhe-rs` result decrypts to with the clear results, as the library does under
    /// a native key. The error is the same whether or not it decrypts at all, as a dishonest server
    /// can make that depend on the secret.
    fn checked(
        &self,
        mut values: Vec<Plaintext>,
        work: &Work,
        job: &Job,
    ) -> Result<Vec<Plaintext>> {
        let expected: Vec<Plaintext> = work.results(self.digest).collect::<Result<_>>()?;
        for pair in values.iter_mut().zip(&expected) {
            // A result fills the narrowest `FheUint` that holds it, from the right.
            if let (Plaintext::Bytes(value), Plaintext::Bytes(expected)) = pair {
                value.drain(..value.len().saturating_sub(expected.len()));
            }
        }
        let reason = "it differs from the result computed in the clear".to_owned();
        ensure!(values == expected, Error::wrong_result(&job.id)(reason));
        Ok(values)
    }

    fn hash(&self, keys: &Keys, layout: Layout, parts: Vec<Part>) -> Hash {
        let hash = self.options.job.apply(self.digest.hash(keys.id, layout, parts));
        match &keys.decryptor {
            Decryptor::Native(key) => hash.verify_with(key),
            Decryptor::TfheRs(_) => hash,
        }
    }

    fn encrypted(&self, rows: &ClearRows, keys: &Keys, progress: &ProgressDisplay) -> Rows {
        let encryptor = keys.encryptor.clone();
        let parts = rows.map(move |message| message.into_parts(|value| encryptor.leaf(value)));
        self.hash(keys, rows.layout(), Vec::new())
            .try_rows(progress.while_encrypting(parts, self.rows))
    }

    /// Makes the keys that the job needs on first use, and uploads those that the server lacks.
    async fn upload_keys(&self) -> Result<Keys> {
        let client = &self.service.client;
        let engine = self.options.job.engine.engine;
        if engine == Engine::Batch {
            let cure = |error| anyhow!("{error} here; give --engine gates, or a --server");
            self.service.check_batch_memory().map_err(cure)?;
        }
        let environment = self.environment.clone();
        let home = parallel::unblock(move || environment.home_with_key()).await?;
        let encryptor = Encryptor::of(&home)?;
        let decryptor = match &encryptor {
            Encryptor::Native(key) => Decryptor::Native(key.clone()),
            Encryptor::TfheRs(..) => Decryptor::TfheRs(home.client_key()?),
        };
        let keys = Keys { id: home.key_id()?, encryptor, decryptor };

        let stored = client.key(keys.id).await?;
        if stored.is_none() {
            let file = home.key_file()?;
            ensure!(
                file.id().await? == keys.id,
                "{} is damaged, or belongs to another secret key",
                home.evaluation_key()?.display()
            );
            client.upload(&file, &[]).await?;
        }

        let is_faster = self.faster_engine == EngineKind::Batch;
        let wants_batch_key = engine == Engine::Batch || (engine == Engine::Auto && is_faster);
        if !wants_batch_key || stored.is_some_and(|key| key.batch_key_id.is_some()) {
            return Ok(keys);
        }
        let path = match home.batch_key()? {
            Some(path) => path,
            None if engine == Engine::Auto => return Ok(keys),
            None => {
                eprintln!("Making a batch key, on first use");
                parallel::unblock(move || home.generate_batch_key()).await?
            }
        };
        match self.service.check_batch_memory() {
            Ok(()) => (client.upload_batch_key_file(keys.id, &path).await)
                .with_context(|| path.display().to_string())?,
            Err(error) => eprintln!("warning: running on gates, as {error:#}"),
        }
        Ok(keys)
    }
}
