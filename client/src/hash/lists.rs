//! Numbers the `tfhe-rs` lists of a job, so that each crosses the wire once.

use std::collections::HashMap;

use bytes::Bytes;
use veilhash_keys::ListKind;

use super::{Hash, Leaf, Origin, Part};

/// The most bytes of lists that the server is asked to keep, unless one list alone is larger. Past
/// it the numbers start again, and a list that is named after that is sent again.
const MAX_KEPT_BYTES: usize = 32 << 20;

/// The number by which parts share a list.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ListNumber {
    pub number: u32,
    /// Whether this part brings the list's file.
    pub is_first_use: bool,
}

/// The lists that the server keeps for one job.
#[derive(Default)]
pub(crate) struct SentLists {
    /// Each list's number, by its file's hash and its proofs' metadata.
    numbers: HashMap<(blake3::Hash, Option<Bytes>), u32>,
    /// The hashes of the files that were sent, by address and length, so that parts which share a
    /// file's memory need not hash it. Holding the file keeps its address from being used again.
    hashes: HashMap<(usize, usize), (blake3::Hash, Bytes)>,
    bytes: usize,
}

impl SentLists {
    /// Numbers the lists in the job's next message.
    pub fn number(&mut self, mut hash: Hash) -> Hash {
        let parts = std::mem::take(&mut hash.parts).into_iter();
        let mut number_leaf = |leaf: Leaf| match &leaf.origin {
            Origin::Encrypted(file) if leaf.index.is_some() || ListKind::is_compact(file) => {
                Leaf { list: Some(self.number_of(file, &leaf.proof_metadata)), ..leaf }
            }
            _ => leaf,
        };
        Hash { parts: parts.map(|part| Part(part.0.map(&mut number_leaf))).collect(), ..hash }
    }

    fn number_of(&mut self, file: &Bytes, metadata: &Option<Bytes>) -> ListNumber {
        let address = (file.as_ptr().addr(), file.len());
        let hash = self.hashes.get(&address).map_or_else(|| blake3::hash(file), |known| known.0);
        let list = (hash, metadata.clone());
        if let Some(&number) = self.numbers.get(&list) {
            return ListNumber { number, is_first_use: false };
        }
        if self.bytes + file.len() > MAX_KEPT_BYTES {
            *self = Self::default();
        }
        self.bytes += file.len();
        let number = self.numbers.len() as u32 + 1;
        self.numbers.insert(list, number);
        self.hashes.insert(address, (hash, file.clone()));
        ListNumber { number, is_first_use: true }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_sent_again_only_with_other_metadata_or_once_the_server_has_dropped_it() {
        let mut lists = SentLists::default();
        let mut number = |byte: u8, length: usize, metadata: Option<&'static str>| {
            let list = lists.number_of(&vec![byte; length].into(), &metadata.map(Bytes::from));
            (list.number, list.is_first_use)
        };
        assert_eq!(number(1, 10, None), (1, true));
        assert_eq!(number(2, 10, None), (2, true));
        assert_eq!(number(1, 10, None), (1, false));
        assert_eq!(number(1, 10, Some("")), (3, true));
        assert_eq!(number(3, MAX_KEPT_BYTES - 20, None), (1, true));
        assert_eq!(number(2, 10, None), (2, true));
    }
}
