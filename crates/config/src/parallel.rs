//! Runs blocking work on scoped threads.
//!
//! `rayon` is unsuitable: the jobs block on sockets, file locks and [`Memo`], which would stall a work-stealing pool,
//! and each call needs its own thread count, which is often one.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;

use parking_lot::Mutex;

/// The maximum number of concurrent downloads.
pub const MAX_CONCURRENT_DOWNLOADS: usize = 8;

/// A stack size that suffices to parse a file at the nesting limit.
const STACK_BYTES: usize = 16 << 20;

/// Calls `task` for each item on up to `thread_count` threads, including the current one. The results are in the
/// order of `items`.
pub fn map_items<T: Sync, R: Send>(
    items: &[T],
    thread_count: usize,
    task: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let results: Vec<Mutex<Option<R>>> = items.iter().map(|_| Mutex::new(None)).collect();
    let next_index = AtomicUsize::new(0);
    let run_worker = || {
        let take_index =
            || Some(next_index.fetch_add(1, Ordering::Relaxed)).filter(|&index| index < items.len());
        while let Some(index) = take_index() {
            *results[index].lock() = Some(task(&items[index]));
        }
    };
    thread::scope(|scope| {
        for _ in 1..thread_count.min(items.len()) {
            // If a thread cannot be spawned, the others process its items.
            thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, run_worker).ok();
        }
        run_worker();
    });
    results.into_iter().filter_map(Mutex::into_inner).collect()
}

/// Computes the value of each key once. A caller blocks only while its own key is being computed.
pub struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceLock<V>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    /// Returns the value of `key`, which `compute` supplies on the first call.
    pub fn get_or_compute(&self, key: K, compute: impl FnOnce() -> V) -> V {
        let cell = Arc::clone(self.0.lock().entry(key).or_default());
        cell.get_or_init(compute).clone()
    }

    /// Returns the value of `key` if it has been computed, without blocking.
    pub fn get(&self, key: &K) -> Option<V> {
        self.0.lock().get(key)?.get().cloned()
    }

    /// Sets the value of `key`.
    pub fn insert(&self, key: K, value: V) {
        self.0.lock().insert(key, Arc::new(value.into()));
    }

    /// Discards all values.
    pub fn clear(&self) {
        self.0.lock().clear();
    }
}
