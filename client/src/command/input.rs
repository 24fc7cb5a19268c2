//! A file that is read more than once: first to check it, and then to use it.

use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use bytes::Bytes;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::files;

/// The limit on what comes through a pipe. It stays in memory, as it may be secret.
const MAX_PIPED_BYTES: u64 = 1 << 30;

#[derive(Clone)]
pub(super) struct Input {
    path: PathBuf,
    contents: Contents,
}

#[derive(Clone)]
enum Contents {
    OnDisk(Arc<File>),
    Piped(Bytes),
}

/// Reads a file from a position of its own, so that several readers can share the file.
struct FileReader {
    file: Arc<File>,
    position: u64,
}

impl Input {
    /// Opens a file, or with `-` reads standard input.
    pub fn open(path: &Path) -> Result<Self> {
        let contents = if files::is_regular(path) {
            let file = File::open(path).with_context(|| path.display().to_string())?;
            Contents::OnDisk(Arc::new(file))
        } else {
            Contents::Piped(files::read(path, MAX_PIPED_BYTES)?.into())
        };
        Ok(Self { path: path.to_owned(), contents })
    }

    /// The bytes, from the start.
    fn bytes(&self) -> Box<dyn Read + Send> {
        match self.contents.clone() {
            Contents::OnDisk(file) => Box::new(FileReader { file, position: 0 }),
            Contents::Piped(bytes) => Box::new(Cursor::new(bytes)),
        }
    }

    /// The text, from the start and without a byte-order mark. UTF-16 becomes UTF-8, and any other
    /// bytes stay as they are.
    pub fn text(&self) -> Box<dyn BufRead + Send> {
        Box::new(BufReader::new(decoded(self.bytes())))
    }
}

/// Reads bytes as [`Input::text`] does.
pub(super) fn decoded<R: Read>(bytes: R) -> impl Read + use<R> {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

impl fmt::Display for Input {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.path == Path::new("-") {
            formatter.write_str("standard input")
        } else {
            self.path.display().fmt(formatter)
        }
    }
}

impl Read for FileReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(buffer, self.position)?;
        self.position += count as u64;
        Ok(count)
    }
}
