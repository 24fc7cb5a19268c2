//! The commands that talk to a server.

use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use tempfile::NamedTempFile;
use veilhash_keys::KeyInfo;
use veilhash_runtime::Signals;

use super::arguments::{
    DigestOptions, FormatName, JobOptions, ServerOptions, SubmitArguments, UploadArguments,
};
use super::message::{ClearMessage, PartReader};
use super::progress::ProgressDisplay;
use super::{Environment, files, output};
use crate::client::MAX_CIPHERTEXT_BYTES;
use crate::upload::KeyFile;
use crate::{Client, Coordinators, Hash, Parameters, ResultFormat, SecretKey};

const DEFAULT_SERVER: &str = "http://127.0.0.1:7810";

/// How much of a piped key is copied between two checks of its size.
const SPOOL_STEP_BYTES: u64 = 64 << 20;

impl ServerOptions {
    pub async fn connect(&self) -> Result<Client> {
        let url = self.url().unwrap_or(DEFAULT_SERVER);
        Ok(Client::connect_to(Coordinators::new(url, self.ca.as_deref(), self.token.as_deref())?)
            .await?)
    }

    fn url(&self) -> Option<&str> {
        self.server.as_deref().filter(|url| !url.is_empty())
    }
}

impl JobOptions {
    fn apply(&self, hash: Hash) -> Hash {
        hash.checked(self.checked).arithmetic(self.arithmetic.clone().unwrap_or_default())
    }
}

pub(super) async fn hash(
    message: ClearMessage,
    digest: &DigestOptions,
    job: &JobOptions,
    server: &ServerOptions,
    environment: &Environment,
) -> Result<()> {
    // Making a key takes seconds, so the quick checks come first.
    message.request(digest, &Parameters::FAST).check()?;
    let remote = match server.url() {
        Some(_) => Some(server.connect().await?),
        None => None,
    };
    ensure!(
        remote.is_some() || !(job.checked || job.arithmetic.is_some()),
        "--checked and --arithmetic choose among a server's workers; give --server"
    );
    let key = environment.key_or_new()?;
    let hash = digest.hash(key.id(), message.layout, message.into_parts(&key));
    let hash = job.apply(hash).verify_with(&key);
    let result = match remote {
        Some(client) => run(&client, hash, &key, environment).await?,
        None => run_embedded(hash, &key, environment).await?,
    };
    output::line(key.decrypt(&result)?)
}

#[cfg(feature = "embedded")]
async fn run_embedded(hash: Hash, key: &SecretKey, environment: &Environment) -> Result<Vec<u8>> {
    let (service, client) = crate::Embedded::start(environment.catalogue).await?;
    let result = run(&client, hash, key, environment).await;
    service.stop().await;
    result
}

#[cfg(not(feature = "embedded"))]
async fn run_embedded(_: Hash, _: &SecretKey, _: &Environment) -> Result<Vec<u8>> {
    bail!("this build has no server of its own; give --server")
}

/// Uploads the key if it is missing, submits the job and waits for its result. An interrupt cancels the job.
async fn run(
    client: &Client,
    hash: Hash,
    key: &SecretKey,
    environment: &Environment,
) -> Result<Vec<u8>> {
    let mut signals = Signals::listen()?;
    let mut submitted = None;
    let work = async {
        if client.key(key.id()).await?.is_none() {
            let path = environment.home()?.evaluation_key()?;
            let file = KeyFile::open(&path, None).with_context(|| path.display().to_string())?;
            ensure!(
                file.id().await? == key.id(),
                "{} is damaged, or belongs to another secret key",
                path.display()
            );
            client.upload(&file, &[]).await?;
        }
        wait(client, submitted.insert(client.submit(hash).await?.id)).await
    };
    tokio::select! {
        result = work => return result,
        () = signals.next() => {}
    }
    if let Some(id) = submitted {
        client.clone().with_retry_timeout(Duration::ZERO).cancel(&id).await?;
    }
    bail!("interrupted")
}

async fn wait(client: &Client, id: &str) -> Result<Vec<u8>> {
    let progress = ProgressDisplay::new();
    client.watch(id, |job| progress.show(job)).await?;
    Ok(client.result(id).await?)
}

pub(super) async fn upload(arguments: UploadArguments, environment: &Environment) -> Result<()> {
    let UploadArguments { file, public_key, accept_tag, server } = arguments;
    let path = match file {
        Some(path) => path,
        None => environment.home()?.evaluation_key()?,
    };
    let source = files::open_checked(&path, |header| KeyInfo::kind_of_upload(header).map(drop))?;
    let public_key = public_key
        .map(|path| files::read_checked(&path, MAX_CIPHERTEXT_BYTES, KeyInfo::check_public_key))
        .transpose()?;
    let client = server.connect().await?;
    let file = if path.as_os_str() != "-" && path.is_file() {
        KeyFile::open(&path, public_key.as_deref())?
    } else {
        KeyFile::open(spool(source, &client).await?.path(), public_key.as_deref())?
    };
    let tags: Vec<Bytes> = accept_tag.into_iter().map(Bytes::from).collect();
    output::line(client.upload(&file, &tags).await?)
}

/// Copies a piped key to a temporary file, as an upload reads its file more than once.
async fn spool(mut pipe: impl Read, client: &Client) -> Result<NamedTempFile> {
    let failed = "the key cannot be copied to a temporary file";
    let mut copy = NamedTempFile::new().context(failed)?;
    while io::copy(&mut pipe.by_ref().take(SPOOL_STEP_BYTES), &mut copy).context(failed)? > 0 {
        client.check_key_size(copy.as_file().metadata()?.len()).await?;
    }
    Ok(copy)
}

pub(super) async fn submit(arguments: SubmitArguments, environment: &Environment) -> Result<()> {
    let SubmitArguments { input, key, digest, format, request_id, job, server } = arguments;
    let reader = PartReader::new(key, environment);
    let (layout, parts) = input.read(&reader)?;
    let key = reader.key()?;
    let format = match format {
        FormatName::Uint => ResultFormat::Uint,
        FormatName::List => ResultFormat::List,
        FormatName::Halves => ResultFormat::Halves,
    };
    let hash = job
        .apply(digest.hash(key, layout, parts))
        .format(format)
        .request_id(request_id.unwrap_or_default());
    output::line(server.connect().await?.submit(hash).await?.id)
}

pub(super) async fn fetch(id: &str, output: &Path, server: &ServerOptions) -> Result<()> {
    files::check_writable(output)?;
    files::write(output, &wait(&server.connect().await?, id).await?)
}
