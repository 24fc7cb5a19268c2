//! Reads and writes the files that users name. `-` is standard input or output.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, BufWriter, Cursor, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use veilhash_keys::{FileKind, HEADER_LENGTH};

use crate::client::MAX_CIPHERTEXT_BYTES;
use crate::{Crs, FormatError};

/// As many symbolic links in a row as Linux follows.
const MAX_LINKS: usize = 40;

/// Reads a file of at most `limit` bytes.
pub(super) fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    read_checked(path, limit, |_| Ok(()))
}

/// Reads a file of at most `limit` bytes, if its header passes `check`.
pub(super) fn read_checked(
    path: &Path,
    limit: u64,
    check: impl FnOnce(&[u8]) -> Result<(), FormatError>,
) -> Result<Vec<u8>> {
    read_rest(open_checked(path, check)?, limit).with_context(|| path.display().to_string())
}

/// Reads the file of a common reference string.
pub(super) fn read_crs(path: &Path) -> Result<Vec<u8>> {
    read_checked(path, MAX_CIPHERTEXT_BYTES, Crs::check_header)
}

/// Reads an open file of at most `limit` bytes.
pub(super) fn read_rest(file: impl Read, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(limit + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= limit, "it is longer than the limit of {limit} bytes");
    Ok(bytes)
}

/// Like [`open_checked`], and tells what the file says that it holds.
pub(super) fn open(
    path: &Path,
    check: impl FnOnce(&[u8]) -> Result<(), FormatError>,
) -> Result<(Option<FileKind>, Box<dyn Read + Send>)> {
    let mut kind = None;
    let file = open_checked(path, |header| {
        kind = FileKind::of(header).ok();
        check(header)
    })?;
    Ok((kind, file))
}

/// Opens a file if its header passes `check`. A secret key is thus refused before it is read.
pub(super) fn open_checked(
    path: &Path,
    check: impl FnOnce(&[u8]) -> Result<(), FormatError>,
) -> Result<Box<dyn Read + Send>> {
    let open = || -> Result<Box<dyn Read + Send>> {
        let mut source: Box<dyn Read + Send> =
            if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
        let header = read_header(&mut source)?;
        check(&header)?;
        Ok(Box::new(Cursor::new(header).chain(source)))
    };
    open().with_context(|| path.display().to_string())
}

/// Whether a path names a file that can be read more than once, unlike a pipe.
pub(super) fn is_regular(path: &Path) -> bool {
    path != "-" && path.is_file()
}

/// Writes a file, but never over a key. If that fails, an earlier file of the name stays as it was.
pub(super) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_with(path, |file| Ok(file.write_all(bytes)?))
}

/// Like [`write`], for a file that `fill` makes a piece at a time.
pub(super) fn write_with(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let fill = |file: &mut dyn Write| {
        let mut file = BufWriter::new(file);
        fill(&mut file)?;
        Ok(file.flush()?)
    };
    if path == "-" {
        return fill(&mut io::stdout());
    }
    check_writable(path)?;
    let written = match file_to_replace(path) {
        Some(target) => replace(&target, fill),
        None => File::create(path).map_err(Into::into).and_then(|mut file| fill(&mut file)),
    };
    written.with_context(|| path.display().to_string())
}

/// Refuses a path that cannot be written, or whose file is or may be a key.
pub(super) fn check_writable(path: &Path) -> Result<()> {
    let name = path.display();
    if path == "-" {
        return Ok(());
    }
    ensure!(folder_of(path).is_dir(), "{}: there is no such folder", folder_of(path).display());
    ensure!(!path.is_dir(), "{name} is a folder");
    if !path.is_file() {
        return Ok(());
    }
    // Opened for writing too, as a rename would not respect a read-only file.
    let file = OpenOptions::new().read(true).write(true).open(path);
    let header = file.and_then(read_header).with_context(|| name.to_string())?;
    match FileKind::of(&header) {
        Ok(FileKind::Message | FileKind::Digest | FileKind::FullDigest) => Ok(()),
        Ok(FileKind::PackedDigests | FileKind::Rows | FileKind::RowsResult) => Ok(()),
        Ok(FileKind::TfheRs(type_name)) if type_name.starts_with("zk::") => {
            bail!("{name} holds a CRS, which is never overwritten")
        }
        Ok(FileKind::TfheRs(type_name)) if !type_name.contains("Key") => Ok(()),
        Ok(_) => bail!("{name} holds a key, which is never overwritten"),
        Err(_) if is_ordinary_text(&header) => Ok(()),
        // A `tfhe-rs` key that plain `bincode` wrote has no header to know it by.
        Err(_) => {
            bail!("{name} may hold a key, which is never overwritten; remove it if it does not")
        }
    }
}

/// Whether a header is text, other than a private key in PEM.
fn is_ordinary_text(header: &[u8]) -> bool {
    header.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace())
        && !String::from_utf8_lossy(header).contains("PRIVATE KEY")
}

/// The regular file, new or not, that a path leads to through symbolic links. A device, a pipe or an
/// open file such as `/dev/stdout` gives `None`, as it can only be written in place.
fn file_to_replace(path: &Path) -> Option<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let folder = folder_of(&path).canonicalize().ok()?;
        match fs::read_link(&path) {
            _ if folder.starts_with("/proc") => return None,
            Ok(target) => path = folder.join(target),
            Err(_) => return (path.is_file() || !path.exists()).then_some(path),
        }
    }
    None
}

/// Writes a new file beside `target`, and renames it once it is whole.
fn replace(target: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut new = tempfile::Builder::new()
        .prefix(".veilhash-")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder_of(target))?;
    if let Ok(earlier) = target.metadata() {
        new.as_file().set_permissions(earlier.permissions())?;
    }
    fill(new.as_file_mut())?;
    new.as_file().sync_all()?;
    Ok(new.persist(target).map(drop)?)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.is_empty()).unwrap_or(Path::new("."))
}

fn read_header(source: impl Read) -> io::Result<Vec<u8>> {
    let mut header = Vec::new();
    source.take(HEADER_LENGTH as u64).read_to_end(&mut header)?;
    Ok(header)
}
