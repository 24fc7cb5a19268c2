//! The commands that make and upload keys.

use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use tempfile::NamedTempFile;
use veilhash_keys::{BatchKeyInfo, KeyInfo};

use super::arguments::UploadArguments;
use super::{Environment, files, output};
use crate::client::MAX_CIPHERTEXT_BYTES;
use crate::upload::{KeyFile, Role};
use crate::{Client, Error, FormatError, Parameters, SecretKey};

/// How much of a piped key is copied between two checks of its size.
const SPOOL_STEP_BYTES: u64 = 64 << 20;

pub(super) fn keygen(name: Option<&str>, batch: bool, environment: &Environment) -> Result<()> {
    let parameters = environment.parameters(name, |parameters| parameters.is_native())?;
    let home = environment.home()?;
    let key = match home.generate(parameters) {
        Err(Error::KeyExists(_)) if batch => home.secret_key()?,
        key => key?,
    };
    let actual = key.parameters().name;
    ensure!(
        name.is_none_or(|name| name == actual),
        "the key at hand has the parameters {actual}; leave out --parameters to add a batch key to it"
    );
    if batch {
        home.generate_batch_key()?;
    }
    output::line(key.id())
}

pub(super) async fn upload(arguments: UploadArguments, environment: &Environment) -> Result<()> {
    let UploadArguments { file, public_key, accept_tag, batch_key, server } = arguments;
    let path = match file {
        Some(path) => path,
        None => environment.home()?.evaluation_key()?,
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

    let is_ours = |home: &crate::Home| home.secret_key().is_ok_and(|key| key.id() == id);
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

impl Environment {
    /// The user's key, made now if there is none.
    pub fn key_or_new(&self) -> Result<SecretKey> {
        let home = self.home()?;
        if !home.has_key() {
            eprintln!("Making a key, on first use");
            // If another process makes a key first, use that one.
            if let Err(error) = home.generate(&self.catalogue.0[0])
                && !matches!(error, Error::KeyExists(_))
            {
                return Err(error.into());
            }
        }
        Ok(home.secret_key()?)
    }

    /// Finds the parameter set of this name, or the first, among those that are `usable`.
    pub fn parameters(
        &self,
        name: Option<&str>,
        usable: fn(&&Parameters) -> bool,
    ) -> Result<&'static Parameters> {
        let sets = || self.catalogue.0.iter().filter(usable);
        sets().find(|parameters| name.is_none_or(|name| name == parameters.name)).ok_or_else(|| {
            let names: Vec<&str> = sets().map(|parameters| parameters.name).collect();
            anyhow!(
                "unknown parameters {:?}; choose one of {}",
                name.unwrap_or_default(),
                names.join(", ")
            )
        })
    }
}
