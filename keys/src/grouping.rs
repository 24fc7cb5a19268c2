//! Where a job's rows are cut into groups. That depends on the request alone, so that replicas give
//! the same bytes.

use veilhash_circuit::Request;

/// The most rows in a job.
pub const MAX_ROWS: u64 = 1_000_000;

/// The most bytes that a group's messages have together, inner ones too. It bounds the memory of the
/// group's plan.
const MAX_MESSAGE_BYTES: usize = 1 << 20;

/// The most bytes that the files of a group's parts have together. A worker holds them in the room
/// that its batch key's file took. They are enough for 256 rows of two `FheUint256`.
const MAX_FILE_BYTES: u64 = 560_000_000;

/// The most of those bytes that a coordinator holds in memory. Native messages stay within it.
const MAX_HELD_BYTES: u64 = 64 << 20;

/// The most bytes of digests that a group keeps between its stages. It bounds the size of its state.
const MAX_KEPT_BYTES: usize = 32 << 10;

const INNER_DIGEST_BYTES: usize = 32;

/// What the rows of one group take up so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct GroupRoom {
    rows: usize,
    message_bytes: usize,
    kept_bytes: usize,
    file_bytes: u64,
    held_bytes: u64,
}

impl GroupRoom {
    /// Counts a job's next row, a valid one, and tells whether it starts a new group. The first row
    /// does not. A group has at most `rows_per_group` rows.
    ///
    /// The row's encrypted parts take `file_bytes`, of which a coordinator holds `held_bytes`.
    pub fn overflows(
        &mut self,
        rows_per_group: usize,
        row: &Request,
        file_bytes: u64,
        held_bytes: u64,
    ) -> bool {
        let hashes = row.hashes();
        let message_bytes: usize = hashes.iter().map(|hash| hash.message.len()).sum();
        let kept_bytes = row.wanted().len() + INNER_DIGEST_BYTES * hashes.len().saturating_sub(1);
        let overflows = self.rows > 0
            && (self.rows == rows_per_group
                || self.message_bytes + message_bytes > MAX_MESSAGE_BYTES
                || self.kept_bytes + kept_bytes > MAX_KEPT_BYTES
                || self.file_bytes + file_bytes > MAX_FILE_BYTES
                || self.held_bytes + held_bytes > MAX_HELD_BYTES);
        if overflows {
            *self = Self::default();
        }
        self.rows += 1;
        self.message_bytes += message_bytes;
        self.kept_bytes += kept_bytes;
        self.file_bytes += file_bytes;
        self.held_bytes += held_bytes;
        overflows
    }
}

#[cfg(test)]
mod tests {
    use veilhash_circuit::Algorithm;

    use super::*;

    #[test]
    fn a_group_ends_at_its_number_of_rows_or_of_bytes() {
        let cuts = |length, file_bytes, held_bytes| {
            let row = Request::secret_bytes(Algorithm::Keccak256, length);
            let mut room = GroupRoom::default();
            (0..21).filter(|_| room.overflows(10, &row, file_bytes, held_bytes)).collect::<Vec<_>>()
        };
        assert_eq!(cuts(32, 1000, 1000), [10, 20]);
        assert_eq!(cuts(128 << 10, 1000, 1000), [8, 16]);
        assert_eq!(cuts(32, 10 << 20, 10 << 20), [6, 12, 18]);
        assert_eq!(cuts(32, 100 << 20, 0), [5, 10, 15, 20]);
        assert_eq!(cuts(32, 100 << 20, 100 << 20), Vec::from_iter(1..21));
    }

    #[test]
    fn long_digests_make_short_groups() {
        let row = Request { length: Some(4096), ..Request::secret_bytes(Algorithm::Shake128, 1) };
        let mut room = GroupRoom::default();
        assert_eq!((0..256).position(|_| room.overflows(256, &row, 0, 0)), Some(8));
    }
}
