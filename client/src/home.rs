//! The folder where a user's key lives.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use veilhash_keys::{BatchKeyInfo, HEADER_LENGTH};
use zeroize::Zeroizing;

use crate::upload::Role;
use crate::{Catalogue, Error, FormatError, Parameters, SecretKey};

/// A folder that holds at most one native key, laid out as the `veilhash` command's `--home` is.
#[derive(Clone, Debug)]
pub struct Home {
    folder: PathBuf,
    catalogue: Catalogue,
}

/// Holds all of a key's files, so that they appear together, and are moved or removed together.
const KEY_FOLDER: &str = "key";
const SECRET_KEY: &str = "secret.key";
const EVALUATION_KEY: &str = "evaluation.key";
const BATCH_KEY: &str = "batch.key";

impl Home {
    /// Names a folder, which need not exist yet. `catalogue` has the parameter sets that its key
    /// may use: pass [`Catalogue::SECURE`].
    pub fn new(folder: impl Into<PathBuf>, catalogue: Catalogue) -> Self {
        Self { folder: folder.into(), catalogue }
    }

    /// Reads the secret key.
    pub fn secret_key(&self) -> Result<SecretKey, Error> {
        let path = self.path(SECRET_KEY)?;
        let file = Zeroizing::new(fs::read(&path).map_err(Error::file(&path))?);
        SecretKey::open(&file, self.catalogue)
            .map_err(|error| Error::file(&path)(io::Error::other(error)))
    }

    /// The path of the evaluation key, for [`Client::upload_key_file`](crate::Client::upload_key_file).
    pub fn evaluation_key(&self) -> Result<PathBuf, Error> {
        self.path(EVALUATION_KEY)
    }

    /// The path of the batch key if there is one, for
    /// [`Client::upload_batch_key_file`](crate::Client::upload_batch_key_file). One that is cut
    /// short, or that was made for another key, is an error.
    pub fn batch_key(&self) -> Result<Option<PathBuf>, Error> {
        let path = self.folder.join(KEY_FOLDER).join(BATCH_KEY);
        if !path.exists() {
            return Ok(None);
        }
        match check_batch_key(&path, &self.secret_key()?) {
            Err(error @ (Error::Format(_) | Error::ForeignBatchKey { .. })) => {
                Err(Error::UnfitBatchKey { path, reason: error.to_string() })
            }
            outcome => outcome.map(|()| Some(path)),
        }
    }

    /// Adds a batch key to the folder's key, and gives its path. It keeps one that is there already,
    /// unless that is damaged or was made for another key. It takes seconds, on all cores.
    pub fn generate_batch_key(&self) -> Result<PathBuf, Error> {
        let path = self.path(BATCH_KEY)?;
        let is_whole = match self.batch_key() {
            Ok(Some(_)) => matches_checksum(&path).map_err(Error::file(&path))?,
            Ok(None) | Err(Error::UnfitBatchKey { .. }) => false,
            Err(error) => return Err(error),
        };
        if is_whole {
            return Ok(path);
        }
        // Made before the secret key is read. If that key's folder is replaced meanwhile, this file
        // goes with it, and the rename fails.
        let folder = self.folder.join(KEY_FOLDER);
        let mut unfinished =
            tempfile::NamedTempFile::new_in(&folder).map_err(Error::file(&path))?;
        let batch_key = self.secret_key()?.generate_batch_key();
        let store = || {
            unfinished.write_all(&batch_key)?;
            unfinished.as_file().sync_all()?;
            unfinished.persist(&path)?;
            File::open(&folder)?.sync_all()
        };
        store().map_err(Error::file(&path))?;
        Ok(path)
    }

    /// Makes a key and stores it, readable by its owner alone. It never replaces one.
    pub fn generate(&self, parameters: &'static Parameters) -> Result<SecretKey, Error> {
        let target = self.folder.join(KEY_FOLDER);
        let exists = || Error::KeyExists(self.folder.clone());
        if self.has_key() {
            self.path(SECRET_KEY)?;
            return Err(exists());
        }
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.folder)
            .map_err(Error::file(&self.folder))?;
        let (key, evaluation_key) = SecretKey::generate(parameters);
        let store = || {
            let unfinished = tempfile::tempdir_in(&self.folder)?;
            write_private(&unfinished.path().join(SECRET_KEY), &key.to_file())?;
            write_private(&unfinished.path().join(EVALUATION_KEY), &evaluation_key)?;
            File::open(&unfinished)?.sync_all()?;
            // This fails if another process has made a key meanwhile.
            fs::rename(&unfinished, &target)?;
            File::open(&self.folder)?.sync_all()
        };
        match store() {
            Ok(()) => Ok(key),
            Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => Err(exists()),
            Err(error) => Err(Error::file(&target)(error)),
        }
    }

    /// Whether the folder holds a key.
    pub fn has_key(&self) -> bool {
        self.folder.join(KEY_FOLDER).exists()
    }

    /// The path of one of the key's files. A folder without the secret key serves only for the
    /// files that it has.
    fn path(&self, file: &str) -> Result<PathBuf, Error> {
        let folder = self.folder.join(KEY_FOLDER);
        let is_missing = |file| matches!(folder.join(file).try_exists(), Ok(false));
        if !self.has_key() {
            Err(Error::NoKey(self.folder.clone()))
        } else if is_missing(file) && is_missing(SECRET_KEY) {
            Err(Error::SecretKeyMissing(folder))
        } else {
            Ok(folder.join(file))
        }
    }
}

/// Checks a batch key's header and size, without reading the rest.
fn check_batch_key(path: &Path, key: &SecretKey) -> Result<(), Error> {
    let mut header = Vec::new();
    let file = File::open(path).map_err(Error::file(path))?;
    (&file).take(HEADER_LENGTH as u64).read_to_end(&mut header).map_err(Error::file(path))?;
    Role::BatchKeyOf(key.id()).check(&header)?;
    let size = file.metadata().map_err(Error::file(path))?.len();
    let is_whole = size == BatchKeyInfo::file_bytes(key.parameters());
    if is_whole { Ok(()) } else { Err(FormatError::Damaged.into()) }
}

/// Whether a file ends with the BLAKE3 hash of all before it.
fn matches_checksum(path: &Path) -> io::Result<bool> {
    let mut file = File::open(path)?;
    let mut checksum = [0; blake3::OUT_LEN];
    let sealed = file.metadata()?.len().saturating_sub(checksum.len() as u64);
    let hash = blake3::Hasher::new().update_reader((&file).take(sealed))?.finalize();
    file.read_exact(&mut checksum)?;
    Ok(hash == checksum)
}

fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
    file.write_all(bytes)?;
    file.sync_all()
}
