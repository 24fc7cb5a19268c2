//! What a worker keeps between tasks: loaded keys, and compiled circuits.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};

use bytesize::ByteSize;
use veilhash_circuit::{Circuit, Request};
use veilhash_gates::Evaluator;

const CIRCUITS: u64 = 16;

pub(crate) struct Caches {
    /// By the coordinator's handle, which no two tenants share.
    pub keys: Cache<String, Evaluator>,
    pub circuits: Cache<Request, Circuit>,
}

impl Caches {
    pub fn new(key_bytes: ByteSize) -> Self {
        Self { keys: Cache::new(key_bytes.0), circuits: Cache::new(CIRCUITS) }
    }
}

/// A few large values, of bounded total weight. The least recently used go first.
pub(crate) struct Cache<K, V> {
    capacity: u64,
    entries: Mutex<VecDeque<Entry<K, V>>>,
}

struct Entry<K, V> {
    key: K,
    value: Arc<V>,
    weight: u64,
}

impl<K: Clone + PartialEq, V> Cache<K, V> {
    fn new(capacity: u64) -> Self {
        Self { capacity, entries: Mutex::default() }
    }

    pub fn get(&self, key: &K) -> Option<Arc<V>> {
        let mut entries = self.entries();
        let place = entries.iter().position(|entry| entry.key == *key)?;
        entries.make_contiguous()[place..].rotate_left(1);
        entries.back().map(|entry| Arc::clone(&entry.value))
    }

    /// The new value stays even if it alone passes the capacity, as it is about to be used.
    pub fn insert(&self, key: K, value: V, weight: u64) -> Arc<V> {
        let (value, mut entries) = (Arc::new(value), self.entries());
        entries.retain(|entry| entry.key != key);
        while !entries.is_empty()
            && weight + entries.iter().map(|entry| entry.weight).sum::<u64>() > self.capacity
        {
            entries.pop_front();
        }
        entries.push_back(Entry { key, value: Arc::clone(&value), weight });
        value
    }

    /// The keys, and the total weight.
    pub fn contents(&self) -> (Vec<K>, u64) {
        let entries = self.entries();
        (
            entries.iter().map(|entry| entry.key.clone()).collect(),
            entries.iter().map(|entry| entry.weight).sum(),
        )
    }

    fn entries(&self) -> MutexGuard<'_, VecDeque<Entry<K, V>>> {
        self.entries.lock().expect("nothing panics while it is held")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_go_until_the_new_one_fits() {
        let cache = Cache::new(10);
        for key in ["a", "b", "c"] {
            cache.insert(key, (), 3);
        }
        assert!(cache.get(&"a").is_some());
        cache.insert("d", (), 4);
        assert_eq!(cache.contents(), (vec!["c", "a", "d"], 10));
        cache.insert("huge", (), 11);
        assert_eq!(cache.contents(), (vec!["huge"], 11));
    }
}
