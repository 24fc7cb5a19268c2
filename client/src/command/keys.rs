//! `key upload`, which sends a key from a file, a pipe or the home folder.

use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result};
use bytes::Bytes;
use tempfile::NamedTempFile;
use veilhash_keys::{BatchKeyInfo, KeyInfo};

use super::arguments::UploadArguments;
use super::{Environment, files, output};
use crate::client::MAX_CIPHERTEXT_BYTES;
use crate::upload::{KeyFile, Role};
use crate::{Client, FormatError, Home, KeyId};

/// How much of a piped key is copied between two checks of its size.
const SPOOL_STEP_BYTES: u64 = 64 << 20;

pub(super) async fn upload(arguments: UploadArguments, environment: &Environment) -> Result<()> {
    let UploadArguments { file, public_key, accept_tag, batch_key, server } = arguments;
    let (path, public_key) = match file {
        Some(path) => (path, public_key),
        None => {
            let home = environment.home()?;
            (home.evaluation_key()?, home.public_key_path().ok())
        }
    };
    let key = Source::open(&path, |header| KeyInfo::kind_of_upload(header).map(drop))?;
    let public_key = public_key
        .map(|path| files::read_checked(&path, MAX_CIPHERTEXT_BYTES, KeyInfo::check_public_key))
        .transpose()?;
    let batch_key = (batch_key.as_deref())
        .map(|path| Source::open(path, |header| BatchKeyInfo::of_header(header).map(drop)))
        .transpose()?;

    let client = server.connect().await?;
    let file = key.into_file(&client).await?;
    let file = KeyFile::open(file.path(), Role::Key)?.with_public_key(public_key.as_deref())?;
    let tags: Vec<Bytes> = accept_tag.into_iter().map(Bytes::from).collect();
    let id = client.upload(&file, &tags).await?;

    if let Some(batch_key) = batch_key {
        let name = batch_key.path.display();
        let file = batch_key.into_file(&client).await?;
        client.upload_batch_key_file(id, file.path()).await.with_context(|| name.to_string())?;
    } else if let Ok(home) = environment.home() {
        upload_own_batch_key(&client, id, &home).await?;
    }
    output::line(id)
}

/// Sends the home folder's batch key, if it is that of the uploaded key `id`.
async fn upload_own_batch_key(client: &Client, id: KeyId, home: &Home) -> Result<()> {
    let is_own_key = home.key_id().is_ok_and(|own| own == id);
    if !is_own_key && !may_have_batch_key_of(client, id, home).await? {
        return Ok(());
    }
    let Some(path) = home.batch_key()? else { return Ok(()) };
    match client.upload_batch_key_file(id, &path).await {
        Err(error) if !is_own_key && error.reason() == Some("INVALID_KEY") => {
            eprintln!("{} was not sent: {error}", path.display());
            Ok(())
        }
        outcome => outcome.with_context(|| path.display().to_string()),
    }
}

/// Whether to offer the home folder's batch key for a key that `keygen` did not make. A `tfhe-rs`
/// key has another id for each form of its file, so only the server can match the two.
async fn may_have_batch_key_of(client: &Client, id: KeyId, home: &Home) -> Result<bool> {
    let Ok((_, parameters)) = home.batch_key_info() else { return Ok(false) };
    Ok(!parameters.is_native()
        && client.key(id).await?.is_some_and(|key| key.parameters == parameters.name))
}

/// A key's file or pipe, whose header has been checked.
struct Source<'a> {
    path: &'a Path,
    bytes: Box<dyn Read + Send>,
}

/// A key's regular file, which an upload can read more than once.
enum RegularFile<'a> {
    Named(&'a Path),
    CopyOfPipe(NamedTempFile),
}

impl<'a> Source<'a> {
    fn open(path: &'a Path, check: fn(&[u8]) -> Result<(), FormatError>) -> Result<Self> {
        Ok(Self { path, bytes: files::open_checked(path, check)? })
    }

    /// Copies a pipe to a temporary file, as far as the server's limit allows.
    async fn into_file(mut self, client: &Client) -> Result<RegularFile<'a>> {
        if files::is_regular(self.path) {
            return Ok(RegularFile::Named(self.path));
        }
        let failed = "the key cannot be copied to a temporary file";
        let mut copy = NamedTempFile::new().context(failed)?;
        let pipe = &mut self.bytes;
        while io::copy(&mut pipe.take(SPOOL_STEP_BYTES), &mut copy).context(failed)? > 0 {
            client.check_key_size(copy.as_file().metadata()?.len()).await?;
        }
        Ok(RegularFile::CopyOfPipe(copy))
    }
}

impl RegularFile<'_> {
    fn path(&self) -> &Path {
        match self {
            Self::Named(path) => path,
            Self::CopyOfPipe(copy) => copy.path(),
        }
    }
}
