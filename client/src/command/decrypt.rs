//! `decrypt`, which prints what a file holds, under either kind of key.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use veilhash_keys::join_halves;

use super::arguments::{DecryptArguments, FormatName};
use super::{Environment, files, output};
use crate::client::MAX_CIPHERTEXT_BYTES;
use crate::rows::inner_files;
use crate::{ClientKey, FileKind, KeyKind, Plaintext, SecretKey, decrypt_rows, parallel};

/// A file whose header has been read.
struct Encrypted<'a> {
    path: &'a Path,
    kind: Option<FileKind>,
    bytes: Box<dyn Read + Send>,
}

pub(super) fn decrypt(arguments: DecryptArguments, environment: &Environment) -> Result<()> {
    let DecryptArguments { file: path, client_key, format, json } = arguments;
    let (kind, bytes) = files::open(&path, |_| Ok(()))?;
    let is_tfhe_rs = matches!(kind, Some(FileKind::TfheRs(_)));
    let file = Encrypted { path: &path, kind, bytes };
    let key = match client_key {
        Some(path) => environment.client_key(&path)?,
        None if is_tfhe_rs || environment.default_parameters().kind == KeyKind::TfheRs => {
            environment.home()?.client_key().context("give --client-key FILE")?
        }
        None => return file.print_native(&environment.home()?.secret_key()?, json),
    };
    let is_rows = file.kind == Some(FileKind::Rows);
    match &file.values(&key, format).with_context(|| path.display().to_string())?[..] {
        [value] if !is_rows => output::value(value, json),
        values => output::values(values.iter().cloned().map(Ok), json),
    }
}

impl Encrypted<'_> {
    fn print_native(self, key: &SecretKey, json: bool) -> Result<()> {
        let Self { path, kind, bytes } = self;
        let name = || path.display().to_string();
        match kind {
            Some(FileKind::RowsResult) => {
                check_whole(FileKind::RowsResult, path).with_context(name)?;
                output::values(decrypt_rows(bytes, key).map(|row| row.with_context(name)), json)
            }
            Some(FileKind::Rows) => {
                check_whole(FileKind::Rows, path).with_context(name)?;
                let decrypt =
                    |row: std::io::Result<Vec<u8>>| -> Result<_> { Ok(key.decrypt(&row?)?) };
                let rows = parallel::map(inner_files(FileKind::Rows, bytes), decrypt);
                output::values(rows.map(|row| row.with_context(name)), json)
            }
            _ => {
                let file = files::read_rest(bytes, MAX_CIPHERTEXT_BYTES).with_context(name)?;
                output::value(&key.decrypt(&file).with_context(name)?, json)
            }
        }
    }

    /// Every value under a `tfhe-rs` key. None is printed before all have been read.
    fn values(self, key: &ClientKey, format: Option<FormatName>) -> Result<Vec<Plaintext>> {
        if self.kind == Some(FileKind::Rows) {
            let rows = inner_files(FileKind::Rows, self.bytes);
            return parallel::map(rows, |row| Ok(key.decrypt(&row?)?)).collect();
        }
        let values = key.decrypt_rows(self.bytes, format.unwrap_or(FormatName::Uint).into())?;
        let may_be_halves =
            format.is_none() && self.kind == Some(FileKind::TfheRs("FheUint".to_owned()));
        let Some(digests) = join_halves(&values).filter(|_| may_be_halves) else {
            return Ok(values);
        };
        ensure!(
            digests.len() == 1,
            "it holds pairs of FheUint128; give --format halves if each pair is a digest, or \
             --format uint if each value is a row"
        );
        Ok(digests)
    }
}

/// Refuses a damaged file of rows before any row is printed. A pipe cannot be read twice.
fn check_whole(kind: FileKind, path: &Path) -> Result<()> {
    if files::is_regular(path) {
        inner_files(kind, File::open(path)?).try_for_each(|inner| inner.map(drop))?;
    }
    Ok(())
}
