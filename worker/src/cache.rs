//! A cache for what a worker keeps between tasks: loaded keys, and compiled circuits.

use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard};

use lru::LruCache;

/// Values of bounded total weight. The least recently used are evicted first.
pub(crate) struct Cache<K, V> {
    capacity: u64,
    /// Each value with its weight.
    entries: Mutex<LruCache<K, (Arc<V>, u64)>>,
}

impl<K: Clone + Eq + Hash, V> Cache<K, V> {
    pub fn new(capacity: u64) -> Self {
        Self { capacity, entries: Mutex::new(LruCache::unbounded()) }
    }

    pub fn get(&self, key: &K) -> Option<Arc<V>> {
        self.entries().get(key).map(|(value, _)| Arc::clone(value))
    }

    /// Adds a value. It stays even if it alone passes the capacity, as it is about to be used.
    pub fn insert(&self, key: K, value: V, weight: u64) -> Arc<V> {
        let value = Arc::new(value);
        let mut entries = self.entries();
        entries.put(key, (Arc::clone(&value), weight));
        while entries.len() > 1 && Self::weight(&entries) > self.capacity {
            entries.pop_lru();
        }
        value
    }

    /// Evicts values until those that are left weigh at most `most`.
    pub fn shrink_to(&self, most: u64) {
        let mut entries = self.entries();
        while Self::weight(&entries) > most {
            entries.pop_lru();
        }
    }

    /// The keys, least recently used first, and the total weight.
    pub fn contents(&self) -> (Vec<K>, u64) {
        let entries = self.entries();
        (entries.iter().rev().map(|(key, _)| key.clone()).collect(), Self::weight(&entries))
    }

    fn weight(entries: &LruCache<K, (Arc<V>, u64)>) -> u64 {
        entries.iter().map(|(_, (_, weight))| weight).sum()
    }

    fn entries(&self) -> MutexGuard<'_, LruCache<K, (Arc<V>, u64)>> {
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
