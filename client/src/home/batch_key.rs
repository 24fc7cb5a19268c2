//! The batch key in a home folder.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use veilhash_keys::{BatchKeyInfo, HEADER_LENGTH};

use super::{BATCH_KEY, CLIENT_KEY, Home, KEY_FOLDER, in_file};
use crate::{ClientKey, Error, FormatError, KeyKind, Parameters};

impl Home {
    /// The path of the batch key if there is one, for
    /// [`Client::upload_batch_key_file`](crate::Client::upload_batch_key_file). One that is cut
    /// short, or that was made for another secret than the folder's, is an error.
    pub fn batch_key(&self) -> Result<Option<PathBuf>, Error> {
        let path = self.batch_key_path();
        if !path.exists() {
            return Ok(None);
        }
        match self.check_batch_key() {
            Err(error @ (Error::Format(_) | Error::ForeignBatchKey { .. })) => {
                Err(Error::UnfitBatchKey { path, reason: error.to_string() })
            }
            outcome => outcome.map(|()| Some(path)),
        }
    }

    /// Adds a batch key to the folder's key, and gives its path. It keeps one that is there already,
    /// unless that is damaged or was made for another key. It takes seconds, on all cores.
    pub fn generate_batch_key(&self) -> Result<PathBuf, Error> {
        let path = self.batch_key_path();
        if self.key_kind() != Some(KeyKind::TfheRs) {
            self.path(KeyKind::Native, BATCH_KEY)?;
        }
        let is_whole = match self.batch_key() {
            Ok(Some(_)) => matches_checksum(&path).map_err(Error::file(&path))?,
            Ok(None) | Err(Error::UnfitBatchKey { .. }) => false,
            Err(error) => return Err(error),
        };
        if is_whole {
            return Ok(path);
        }
        self.replace_batch_key(|| match self.key_kind() {
            Some(KeyKind::TfheRs) => {
                batch_key_of(&self.client_key()?, Some(&self.evaluation_key()?))
            }
            _ => Ok(self.secret_key()?.generate_batch_key()),
        })
    }

    /// Stores the batch key of a `tfhe-rs` secret that is kept elsewhere, and gives its path. The
    /// folder must hold no other key. `server_key` is as for [`ClientKey::generate_batch_key`].
    pub fn generate_batch_key_from(
        &self,
        key: &ClientKey,
        server_key: Option<&Path>,
    ) -> Result<PathBuf, Error> {
        let generate = || batch_key_of(key, server_key);
        if !self.has_key() {
            self.store(&[(BATCH_KEY, &generate()?)])?;
            Ok(self.batch_key_path())
        } else if self.client_key().is_ok_and(|own| own.to_file() == key.to_file()) {
            self.generate_batch_key()
        } else if self.batch_key_info().is_ok_and(|(info, _)| key.has_batch_key(&info)) {
            self.replace_batch_key(generate)
        } else {
            Err(Error::KeyExists(self.folder.clone()))
        }
    }

    /// What the batch key's header says, and its parameter set.
    pub(crate) fn batch_key_info(&self) -> Result<(BatchKeyInfo, &'static Parameters), Error> {
        let path = self.batch_key_path();
        let mut header = Vec::new();
        let file = File::open(&path).map_err(Error::file(&path))?;
        file.take(HEADER_LENGTH as u64).read_to_end(&mut header).map_err(Error::file(&path))?;
        let info = BatchKeyInfo::of_header(&header)?;
        let parameters = self.catalogue.find(&info.parameters)?;
        Ok((info, parameters))
    }

    fn batch_key_path(&self) -> PathBuf {
        self.folder.join(KEY_FOLDER).join(BATCH_KEY)
    }

    /// Checks the batch key's header and size, without reading the rest.
    fn check_batch_key(&self) -> Result<(), Error> {
        let path = self.batch_key_path();
        let is_native = self.key_kind() == Some(KeyKind::Native);
        let native_id = is_native.then(|| self.key_id()).transpose()?;
        let (info, parameters) = self.batch_key_info()?;
        match native_id {
            Some(expected) if expected != info.key => {
                return Err(Error::ForeignBatchKey { expected, actual: info.key });
            }
            None if path.with_file_name(CLIENT_KEY).exists()
                && !self.client_key()?.has_batch_key(&info) =>
            {
                let reason = "the batch key was made for another client key".to_owned();
                return Err(Error::UnfitBatchKey { path, reason });
            }
            _ => {}
        }
        let size = path.metadata().map_err(Error::file(&path))?.len();
        let is_whole = size == BatchKeyInfo::file_bytes(parameters);
        if is_whole { Ok(()) } else { Err(FormatError::Damaged.into()) }
    }

    fn replace_batch_key(
        &self,
        generate: impl FnOnce() -> Result<Vec<u8>, Error>,
    ) -> Result<PathBuf, Error> {
        let path = self.batch_key_path();
        // Made before the secret is read. If that key's folder is replaced meanwhile, this file goes
        // with it, and the rename fails.
        let folder = self.folder.join(KEY_FOLDER);
        let mut unfinished =
            tempfile::NamedTempFile::new_in(&folder).map_err(Error::file(&path))?;
        let batch_key = generate()?;
        let store = || {
            unfinished.write_all(&batch_key)?;
            unfinished.as_file().sync_all()?;
            unfinished.persist(&path)?;
            File::open(&folder)?.sync_all()
        };
        store().map_err(Error::file(&path))?;
        Ok(path)
    }
}

/// Makes a batch key, which is tied to the server key in that file.
pub(crate) fn batch_key_of(key: &ClientKey, server_key: Option<&Path>) -> Result<Vec<u8>, Error> {
    let Some(path) = server_key else { return Ok(key.generate_batch_key(None)?) };
    let mut file = File::open(path).map_err(Error::file(path))?;
    let size = file.metadata().map_err(Error::file(path))?.len();
    key.generate_batch_key(Some((&mut file, size))).map_err(|error| in_file(path)(error.into()))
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
