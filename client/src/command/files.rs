//! Files that users name. `-` is standard input or output.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use veilhash_keys::{FileKind, HEADER_LENGTH};

/// Above every ciphertext that the service reads or writes.
pub(super) const MAX_CIPHERTEXT_BYTES: u64 = 64 << 20;

/// A file of at most `limit` bytes.
pub(super) fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    read_checked(path, limit, |_| Ok(()))
}

/// The same, if its first bytes pass `check`. A secret key is thus refused before it is read.
pub(super) fn read_checked(
    path: &Path,
    limit: u64,
    check: impl FnOnce(&[u8]) -> Result<(), veilhash_keys::Error>,
) -> Result<Vec<u8>> {
    let read = || {
        let source: Box<dyn Read> =
            if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
        let (mut source, mut bytes) = (source.take(limit.saturating_add(1)), Vec::new());
        source.by_ref().take(HEADER_LENGTH as u64).read_to_end(&mut bytes)?;
        check(&bytes)?;
        source.read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= limit, "it is longer than the limit of {limit} bytes");
        Ok(bytes)
    };
    read().with_context(|| path.display().to_string())
}

/// Writes a file, but never over a key.
pub(super) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if path == "-" {
        return Ok(io::stdout().write_all(bytes).and_then(|()| io::stdout().flush())?);
    }
    check_writable(path)?;
    std::fs::write(path, bytes).with_context(|| path.display().to_string())
}

/// Refuses a path that holds a key, or whose folder is missing.
pub(super) fn check_writable(path: &Path) -> Result<()> {
    let folder = path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."));
    ensure!(folder.is_dir(), "{}: there is no such folder", folder.display());
    let mut header = Vec::new();
    if path.is_file() {
        File::open(path)
            .and_then(|file| file.take(HEADER_LENGTH as u64).read_to_end(&mut header))
            .with_context(|| path.display().to_string())?;
    }
    let is_key = match FileKind::of(&header) {
        Ok(FileKind::TfheRs(name)) => name.contains("Key"),
        kind => matches!(kind, Ok(FileKind::SecretKey | FileKind::EvaluationKey)),
    };
    ensure!(!is_key, "{} holds a key, which is never overwritten", path.display());
    Ok(())
}
