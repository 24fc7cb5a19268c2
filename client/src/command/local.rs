//! The commands that need no server.

use std::fs::File;
use std::path::Path;

use alloy_primitives::keccak256;
use anyhow::{Context, Result};
use veilhash_keys::RowsWriter;

use super::arguments::DigestOptions;
use super::progress::ProgressDisplay;
use super::work::Work;
use super::{Environment, files, output};
use crate::client::MAX_CIPHERTEXT_BYTES;
use crate::rows::{inner_files, merkle_root};
use crate::{FileKind, Parameters, Plaintext, decrypt_rows, parallel};

/// Prints what `hash` would, for work that has been checked. One message goes through its circuit.
/// Rows go through the ordinary hash functions, as each circuit takes milliseconds.
pub(super) fn simulate(work: Work, digest: &DigestOptions, json: bool) -> Result<()> {
    match work {
        Work::One(message) => output::value(&message.simulate(digest)?, json),
        Work::Each(rows) => output::values(rows.map(|message| message.result(digest)), json),
        Work::Tree(rows) => {
            let leaves = rows.map(|message| match message.result(&DigestOptions::default())? {
                Plaintext::Bytes(digest) => Ok(keccak256(digest)),
                Plaintext::Boolean(_) => unreachable!("nothing is compared"),
            });
            let root = merkle_root(leaves.collect::<Result<_>>()?).context("there are no rows")?;
            output::value(&digest.result_of(root), json)
        }
    }
}

pub(super) fn encrypt(work: Work, output: &Path, environment: &Environment) -> Result<()> {
    let (count, _) = work.check(&DigestOptions::default(), &Parameters::FAST)?;
    let key = environment.home()?.secret_key()?;
    match work {
        Work::One(message) => files::write(output, &message.encrypt(&key)?),
        Work::Each(rows) | Work::Tree(rows) => files::write_with(output, |file| {
            let progress = ProgressDisplay::new();
            let mut writer = RowsWriter::new(FileKind::Rows);
            for row in progress.while_encrypting(rows.map(|message| message.encrypt(&key)), count) {
                file.write_all(&writer.piece(&row?))?;
            }
            Ok(file.write_all(&writer.finish())?)
        }),
    }
}

pub(super) fn decrypt(path: &Path, json: bool, environment: &Environment) -> Result<()> {
    let name = || path.display().to_string();
    let (kind, file) = files::open(path, |_| Ok(()))?;
    let key = environment.home()?.secret_key()?;
    match kind {
        Some(FileKind::RowsResult) => {
            check_whole(FileKind::RowsResult, path).with_context(name)?;
            output::values(decrypt_rows(file, &key).map(|row| row.with_context(name)), json)
        }
        Some(FileKind::Rows) => {
            check_whole(FileKind::Rows, path).with_context(name)?;
            let decrypt = |row: std::io::Result<Vec<u8>>| -> Result<_> { Ok(key.decrypt(&row?)?) };
            let rows = parallel::map(inner_files(FileKind::Rows, file), decrypt);
            output::values(rows.map(|row| row.with_context(name)), json)
        }
        _ => {
            let file = files::read_rest(file, MAX_CIPHERTEXT_BYTES).with_context(name)?;
            output::value(&key.decrypt(&file).with_context(name)?, json)
        }
    }
}

/// Refuses a damaged file of rows before any row is printed. A pipe cannot be read twice.
fn check_whole(kind: FileKind, path: &Path) -> Result<()> {
    if files::is_regular(path) {
        inner_files(kind, File::open(path)?).try_for_each(|inner| inner.map(drop))?;
    }
    Ok(())
}
