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
use crate::{Client, FormatError};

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

    let is_ours = |home: &crate::Home| home.key_id().is_ok_and(|own| own == id);
    if let Some(batch_key) = batch_key {
        let name = batch_key.path.display();
        let file = batch_key.into_file(&client).await?;
        client.upload_batch_key_file(id, file.path()).await.with_context(|| name.to_string())?;
    } else if let Some(home) = environment.home().ok().filter(is_ours)
        && let Some(path) = home.batch_key()?
    {
        let name = path.display();
        client.upload_batch_key_file(id, &path).await.with_context(|| name.to_string())?;
    }
    output::line(id)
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
