//! The folder where a user's key lives.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use zeroize::Zeroizing;

use crate::{Catalogue, Error, Parameters, SecretKey};

/// A folder that holds at most one native key, laid out as the `veilhash` command's `--home` is.
#[derive(Clone, Debug)]
pub struct Home {
    folder: PathBuf,
    catalogue: Catalogue,
}

/// Holds both of a key's files, so that one rename makes them appear together.
const KEY_FOLDER: &str = "key";
const SECRET_KEY: &str = "secret.key";
const EVALUATION_KEY: &str = "evaluation.key";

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

    /// Makes a key and stores it, readable by its owner alone. It never replaces one.
    pub fn generate(&self, parameters: &'static Parameters) -> Result<SecretKey, Error> {
        let target = self.folder.join(KEY_FOLDER);
        let exists = || Error::KeyExists(self.folder.clone());
        if self.has_key() {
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
            fs::File::open(&unfinished)?.sync_all()?;
            // This fails if another process has made a key meanwhile.
            fs::rename(&unfinished, &target)?;
            fs::File::open(&self.folder)?.sync_all()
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

    fn path(&self, file: &str) -> Result<PathBuf, Error> {
        self.has_key()
            .then(|| self.folder.join(KEY_FOLDER).join(file))
            .ok_or_else(|| Error::NoKey(self.folder.clone()))
    }
}

fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
    file.write_all(bytes)?;
    file.sync_all()
}
