//! The keys that a worker has loaded, by the coordinator's handles, which no two tenants share.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytesize::ByteSize;
use veilhash_batch::BatchEvaluator;
use veilhash_gates::Evaluator;

use crate::Options;
use crate::cache::Cache;

/// The default size of the key cache: room for five or six keys of the largest kinds.
const KEY_CACHE: ByteSize = ByteSize::gib(2);

/// The default size of the key cache on a device with memory of its own, where loading a key costs
/// more than a hash.
const DEVICE_KEY_CACHE: ByteSize = ByteSize::gib(8);

/// Evaluation keys and batch keys. Once a batch key has been asked for, the two kinds share one limit.
pub(crate) struct Keys<G = Evaluator, B = BatchEvaluator> {
    pub gates: Cache<String, G>,
    /// Each weighs `batch_key_bytes`, which includes the memory that it works in.
    pub batch: Cache<String, B>,
    batch_key_bytes: u64,
    batch_file_bytes: u64,
    /// The most that batch keys have taken. The engine keeps that memory for reuse, so it stays taken.
    batch_peak: AtomicU64,
    /// The limit on both kinds together.
    room: u64,
    /// Whether evaluation keys are on a device, and so take none of that room.
    are_on_device: bool,
}

impl Keys {
    /// The caches of a back end, which may have so much memory of its own.
    pub fn new(options: &Options, device_memory: Option<usize>) -> Self {
        let capacity = match device_memory {
            Some(free) => options.key_cache.unwrap_or(DEVICE_KEY_CACHE).0.min(free as u64 / 2),
            None => options.key_cache.unwrap_or(KEY_CACHE.min(ByteSize(options.memory.0 / 2))).0,
        };
        let room = options.room_with_batch_keys();
        Self {
            gates: Cache::new(capacity),
            batch: Cache::new(room),
            batch_key_bytes: options.batch_key_bytes(),
            batch_file_bytes: options.batch_file_bytes(),
            batch_peak: AtomicU64::new(0),
            room,
            are_on_device: device_memory.is_some(),
        }
    }
}

impl<G, B> Keys<G, B> {
    /// Evicts keys so that another batch key fits. That comes before its file is fetched.
    pub fn make_room_for_batch_key(&self) {
        self.batch.shrink_to(self.room.saturating_sub(self.batch_key_bytes));
        let taken = self.batch.contents().1 + self.batch_key_bytes;
        let needed = match self.batch_peak.fetch_max(taken, Ordering::Relaxed) {
            0 => taken,
            // The new key reuses the engine's memory, but its file cannot.
            peak => taken.max(peak + self.batch_file_bytes),
        };
        self.leave_free(needed);
    }

    pub fn insert_batch_key(&self, handle: String, key: B) -> Arc<B> {
        self.batch.insert(handle, key, self.batch_key_bytes)
    }

    /// Adds an evaluation key. Only other evaluation keys make way for it.
    pub fn insert_gate_key(&self, handle: String, key: G, bytes: u64) -> Arc<G> {
        match self.batch_peak.load(Ordering::Relaxed) {
            0 => {}
            peak => self.leave_free(peak + bytes),
        }
        self.gates.insert(handle, key, bytes)
    }

    /// The handles of all keys, and the bytes that they take.
    pub fn contents(&self) -> (Vec<String>, u64) {
        let (gate_keys, gate_bytes) = self.gates.contents();
        let (batch_keys, batch_bytes) = self.batch.contents();
        ([gate_keys, batch_keys].concat(), gate_bytes + batch_bytes)
    }

    /// Evicts evaluation keys until they leave so much of the room.
    fn leave_free(&self, bytes: u64) {
        if !self.are_on_device {
            self.gates.shrink_to(self.room.saturating_sub(bytes));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_key_outlasts_evaluation_keys_and_both_kinds_stay_within_their_room() {
        let keys: Keys<(), ()> = Keys {
            gates: Cache::new(20),
            batch: Cache::new(33),
            batch_key_bytes: 25,
            batch_file_bytes: 3,
            batch_peak: AtomicU64::new(0),
            room: 33,
            are_on_device: false,
        };
        let load_gate_key = |handle: &str, bytes| keys.insert_gate_key(handle.into(), (), bytes);
        let load_batch_key = |handle: &str| {
            keys.make_room_for_batch_key();
            assert!(keys.contents().1 <= 8);
            keys.insert_batch_key(handle.into(), ());
        };
        for handle in ["a", "b", "c", "d"] {
            load_gate_key(handle, 4);
        }
        load_batch_key("X");
        assert_eq!(keys.contents().0, ["c", "d", "X"]);
        load_gate_key("e", 4);
        assert_eq!(keys.contents().0, ["d", "e", "X"]);
        load_batch_key("Y");
        assert_eq!(keys.contents().0, ["e", "Y"], "its file needed room too");
        load_gate_key("large", 9);
        assert_eq!(keys.contents().0, ["large", "Y"]);

        // A fetch that is cancelled leaves no batch key, but the engine's memory is still taken.
        keys.make_room_for_batch_key();
        for handle in ["f", "g", "h"] {
            load_gate_key(handle, 4);
        }
        assert_eq!(keys.contents().0, ["g", "h"]);
    }
}
