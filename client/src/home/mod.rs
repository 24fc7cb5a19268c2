//! The folder where a user's key lives.

mod batch_key;

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

#[cfg(feature = "command")]
pub(crate) use batch_key::batch_key_of;
use zeroize::Zeroizing;

use crate::upload::{KeyFile, Role};
use crate::{
    Catalogue, ClientKey, Error, FormatError, KeyId, KeyKind, Parameters, PublicKey, SecretKey,
};

/// A folder that holds at most one key, native or `tfhe-rs`, laid out as the `veilhash` command's
/// `--home` is.
#[derive(Clone, Debug)]
pub struct Home {
    folder: PathBuf,
    catalogue: Catalogue,
}

/// Holds all of a key's files, so that they appear together, and are moved or removed together.
const KEY_FOLDER: &str = "key";
const BATCH_KEY: &str = "batch.key";

// The files of a native key.
const SECRET_KEY: &str = "secret.key";
const EVALUATION_KEY: &str = "evaluation.key";

// The files of a `tfhe-rs` key.
const CLIENT_KEY: &str = "client.key";
const SERVER_KEY: &str = "server.key";
const PUBLIC_KEY: &str = "public.key";

impl Home {
    /// Names a folder, which need not exist yet. `catalogue` has the parameter sets that its key
    /// may use: pass [`Catalogue::SECURE`].
    pub fn new(folder: impl Into<PathBuf>, catalogue: Catalogue) -> Self {
        Self { folder: folder.into(), catalogue }
    }

    /// Reads a native key's secret.
    pub fn secret_key(&self) -> Result<SecretKey, Error> {
        self.read(KeyKind::Native, SECRET_KEY, SecretKey::open)
    }

    /// Reads a `tfhe-rs` key's secret.
    pub fn client_key(&self) -> Result<ClientKey, Error> {
        self.read(KeyKind::TfheRs, CLIENT_KEY, ClientKey::open)
    }

    /// Reads a `tfhe-rs` key's public key.
    pub fn public_key(&self) -> Result<PublicKey, Error> {
        self.read(KeyKind::TfheRs, PUBLIC_KEY, PublicKey::open)
    }

    /// The path of a `tfhe-rs` key's public key, which is for those who encrypt.
    pub fn public_key_path(&self) -> Result<PathBuf, Error> {
        self.path(KeyKind::TfheRs, PUBLIC_KEY)
    }

    /// The path of the evaluation key, or of a `tfhe-rs` key's server key.
    /// [`Client::upload_home_key`](crate::Client::upload_home_key) sends it.
    pub fn evaluation_key(&self) -> Result<PathBuf, Error> {
        match self.key_kind() {
            Some(KeyKind::TfheRs) => self.path(KeyKind::TfheRs, SERVER_KEY),
            _ => self.path(KeyKind::Native, EVALUATION_KEY),
        }
    }

    /// The id that the key has on a server. That of a `tfhe-rs` key is a hash of its server key and
    /// any public key, so it takes no secret.
    pub fn key_id(&self) -> Result<KeyId, Error> {
        if self.key_kind() != Some(KeyKind::TfheRs) {
            return Ok(self.secret_key()?.id());
        }
        let mut hasher = blake3::Hasher::new();
        for path in [self.evaluation_key()?].into_iter().chain(self.public_key_path()) {
            let read = File::open(&path).and_then(|file| hasher.update_reader(file).map(drop));
            read.map_err(Error::file(&path))?;
        }
        Ok(KeyId(hasher.finalize().into()))
    }

    /// What is uploaded as the key.
    pub(crate) fn key_file(&self) -> Result<KeyFile, Error> {
        let path = self.evaluation_key()?;
        let file = KeyFile::open(&path, Role::Key).map_err(in_file(&path))?;
        let Ok(path) = self.public_key_path() else { return Ok(file) };
        let public_key = fs::read(&path).map_err(Error::file(&path))?;
        file.with_public_key(Some(&public_key)).map_err(in_file(&path))
    }

    /// Makes a native key and stores it, readable by its owner alone. It never replaces a key.
    pub fn generate(&self, parameters: &'static Parameters) -> Result<SecretKey, Error> {
        self.check_empty()?;
        let (key, evaluation_key) = SecretKey::generate(parameters);
        self.store(&[(SECRET_KEY, &key.to_file()), (EVALUATION_KEY, &evaluation_key)])?;
        Ok(key)
    }

    /// Does the same for a `tfhe-rs` key, whose three files the `tfhe` crate reads too.
    pub fn generate_client_key(&self, parameters: &'static Parameters) -> Result<ClientKey, Error> {
        self.check_empty()?;
        let (key, published) = ClientKey::generate(parameters);
        self.store(&[
            (CLIENT_KEY, key.to_file()),
            (SERVER_KEY, &published.server_key),
            (PUBLIC_KEY, &published.public_key),
        ])?;
        Ok(key)
    }

    /// Whether the folder holds a key.
    pub fn has_key(&self) -> bool {
        self.folder.join(KEY_FOLDER).exists()
    }

    /// The kind of key that the folder holds some files of.
    pub fn key_kind(&self) -> Option<KeyKind> {
        let has = |file| self.folder.join(KEY_FOLDER).join(file).exists();
        let is_tfhe_rs = !has(SECRET_KEY)
            && ([CLIENT_KEY, SERVER_KEY, PUBLIC_KEY].into_iter().any(has)
                || self.batch_key_info().is_ok_and(|(_, set)| set.kind == KeyKind::TfheRs));
        self.has_key().then_some(if is_tfhe_rs { KeyKind::TfheRs } else { KeyKind::Native })
    }

    /// Refuses a folder that holds a key, or the remains of one.
    fn check_empty(&self) -> Result<(), Error> {
        match self.key_kind() {
            None => return Ok(()),
            Some(KeyKind::Native) => drop(self.path(KeyKind::Native, SECRET_KEY)?),
            Some(KeyKind::TfheRs) => {}
        }
        Err(Error::KeyExists(self.folder.clone()))
    }

    /// Writes all of a new key's files, or none.
    fn store(&self, files: &[(&str, &[u8])]) -> Result<(), Error> {
        let target = self.folder.join(KEY_FOLDER);
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.folder)
            .map_err(Error::file(&self.folder))?;
        let store = || {
            let unfinished = tempfile::tempdir_in(&self.folder)?;
            for (name, bytes) in files {
                write_private(&unfinished.path().join(name), bytes)?;
            }
            File::open(&unfinished)?.sync_all()?;
            // This fails if another process has made a key meanwhile.
            fs::rename(&unfinished, &target)?;
            File::open(&self.folder)?.sync_all()
        };
        store().map_err(|error| match error.kind() {
            io::ErrorKind::DirectoryNotEmpty => Error::KeyExists(self.folder.clone()),
            _ => Error::file(&target)(error),
        })
    }

    fn read<T>(
        &self,
        kind: KeyKind,
        file: &str,
        open: fn(&[u8], Catalogue) -> Result<T, FormatError>,
    ) -> Result<T, Error> {
        let path = self.path(kind, file)?;
        let file = Zeroizing::new(fs::read(&path).map_err(Error::file(&path))?);
        open(&file, self.catalogue).map_err(|error| in_file(&path)(error.into()))
    }

    /// The path of one of the files of a key of this kind. A folder without the secret serves only
    /// for the files that it has.
    fn path(&self, expected: KeyKind, file: &str) -> Result<PathBuf, Error> {
        let folder = self.folder.join(KEY_FOLDER);
        let is_missing = |file| matches!(folder.join(file).try_exists(), Ok(false));
        match self.key_kind() {
            None => Err(Error::NoKey(self.folder.clone())),
            Some(actual) if actual != expected => {
                Err(Error::OtherKeyKind { folder: self.folder.clone(), expected, actual })
            }
            Some(KeyKind::Native) if is_missing(file) && is_missing(SECRET_KEY) => {
                Err(Error::SecretKeyMissing(folder))
            }
            Some(KeyKind::TfheRs) if is_missing(file) => {
                Err(Error::KeyFileMissing(folder.join(file)))
            }
            Some(_) => Ok(folder.join(file)),
        }
    }
}

/// Names the file in an error about its contents.
fn in_file(path: &Path) -> impl FnOnce(Error) -> Error {
    move |error| match error {
        Error::Format(error) => Error::file(path)(io::Error::other(error)),
        error => error,
    }
}

fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
    file.write_all(bytes)?;
    file.sync_all()
}
