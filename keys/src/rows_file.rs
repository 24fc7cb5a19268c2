//! Files of rows, which are written and read a piece at a time: [`FileKind::RowsResult`] holds the
//! result of each group of rows, and [`FileKind::Rows`] holds encrypted messages.
//!
//! After the usual header come the inner files in row order, each after its length in eight
//! little-endian bytes. A length of zero ends them, and the BLAKE3 hash of all before follows.

use crate::{Error, FileKind};

/// The magic, the kind and the version.
const HEADER_BYTES: usize = 16;

const LENGTH_BYTES: usize = size_of::<u64>();

/// More than any inner file takes, so that a damaged length cannot fill the memory.
const MAX_INNER_BYTES: u64 = 1 << 28;

/// Makes a file of rows, in pieces to be sent or stored one after another.
pub struct RowsWriter {
    kind: FileKind,
    hasher: blake3::Hasher,
}

/// Takes a file of rows in chunks of any size, and gives its inner files.
///
/// Only [`RowsReader::finish`] shows that none was missing or out of order.
pub struct RowsReader {
    kind: FileKind,
    /// The bytes that have been pushed. Those before `taken` are in `hasher` already.
    buffer: Vec<u8>,
    taken: usize,
    hasher: blake3::Hasher,
}

impl RowsWriter {
    /// Starts a file of this kind.
    pub fn new(kind: FileKind) -> Self {
        Self { kind, hasher: blake3::Hasher::new() }
    }

    /// The piece that holds the next inner file, which must not be empty.
    pub fn piece(&mut self, file: &[u8]) -> Vec<u8> {
        let mut piece = Vec::new();
        if self.hasher.count() == 0 {
            piece.extend(&self.kind.clone().seal(&())[..HEADER_BYTES]);
        }
        piece.extend((file.len() as u64).to_le_bytes());
        piece.extend(file);
        self.hasher.update(&piece);
        piece
    }

    /// The last piece.
    pub fn finish(mut self) -> Vec<u8> {
        let mut piece = self.piece(&[]);
        piece.extend(self.hasher.finalize().as_bytes());
        piece
    }
}

impl RowsReader {
    /// Starts to read a file that must be of this kind.
    pub fn new(kind: FileKind) -> Self {
        Self { kind, buffer: Vec::new(), taken: 0, hasher: blake3::Hasher::new() }
    }

    /// Adds the file's next bytes.
    pub fn push(&mut self, chunk: &[u8]) {
        self.buffer.drain(..std::mem::take(&mut self.taken));
        self.buffer.extend(chunk);
    }

    /// The next inner file, or `None` if the bytes pushed so far hold no further one.
    pub fn next_file(&mut self) -> Result<Option<&[u8]>, Error> {
        if self.hasher.count() == 0 {
            let Some(header) = self.buffer.get(..HEADER_BYTES) else { return Ok(None) };
            // With its checksum, a header is a whole file that has no contents.
            self.kind.clone().open::<()>(&[header, blake3::hash(header).as_bytes()].concat())?;
            self.take(HEADER_BYTES);
        }
        let Some((length, rest)) = self.buffer[self.taken..].split_first_chunk() else {
            return Ok(None);
        };
        match u64::from_le_bytes(*length) {
            0 if rest.len() > blake3::OUT_LEN => Err(Error::Damaged),
            MAX_INNER_BYTES.. => Err(Error::Damaged),
            length if length == 0 || length > rest.len() as u64 => Ok(None),
            length => Ok(Some(&self.take(LENGTH_BYTES + length as usize)[LENGTH_BYTES..])),
        }
    }

    /// Refuses a file that does not end rightly after the inner files that were taken.
    pub fn finish(self) -> Result<(), Error> {
        let end = RowsWriter { kind: self.kind, hasher: self.hasher }.finish();
        if self.buffer[self.taken..] == end { Ok(()) } else { Err(Error::Damaged) }
    }

    fn take(&mut self, bytes: usize) -> &[u8] {
        let piece = &self.buffer[self.taken..][..bytes];
        self.taken += bytes;
        self.hasher.update(piece);
        piece
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GROUPS: [&[u8]; 3] = [b"one", b"two", b"the third"];

    fn pieces() -> Vec<Vec<u8>> {
        let mut writer = RowsWriter::new(FileKind::RowsResult);
        let mut pieces = GROUPS.map(|group| writer.piece(group)).to_vec();
        pieces.push(writer.finish());
        pieces
    }

    fn read(file: &[u8], chunk_bytes: usize) -> Result<Vec<Vec<u8>>, Error> {
        let mut reader = RowsReader::new(FileKind::RowsResult);
        let mut groups = Vec::new();
        for chunk in file.chunks(chunk_bytes) {
            reader.push(chunk);
            while let Some(group) = reader.next_file()? {
                groups.push(group.to_vec());
            }
        }
        reader.finish().map(|()| groups)
    }

    #[test]
    fn the_groups_come_back_from_chunks_of_any_size() {
        let file = pieces().concat();
        assert!(FileKind::RowsResult.is_whole(&file));
        for chunk_bytes in 1..=file.len() {
            assert_eq!(read(&file, chunk_bytes).unwrap(), GROUPS);
        }
    }

    #[test]
    fn a_file_that_is_cut_lengthened_or_reordered_is_refused() {
        let pieces = pieces();
        let file = pieces.concat();
        for length in 0..file.len() {
            assert_eq!(read(&file[..length], 7), Err(Error::Damaged));
        }
        for order in [&[0, 1, 3][..], &[0, 2, 1, 3], &[0, 1, 2, 3, 3]] {
            let file: Vec<u8> = order.iter().flat_map(|&piece| pieces[piece].clone()).collect();
            assert_eq!(read(&file, 7), Err(Error::Damaged));
        }
    }
}
