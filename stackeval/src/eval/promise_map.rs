//! Promises for keys that no object owns.

use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;
use lang::Failed;
use parking_lot::Mutex;

use super::{Lazy, Main, Pending};

/// Computes one value for each key, at most once.
pub(super) struct PromiseMap<K, V>(Mutex<HashMap<K, Arc<Lazy<V>>>>);

impl<K, V> Default for PromiseMap<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone + Eq + Hash, V: Clone + Send + Sync + 'static> PromiseMap<K, V> {
    /// Returns the value for `key`. The first call starts `work`.
    pub async fn get_or_compute(
        &self,
        main: &Arc<Main>,
        key: K,
        work: fn(Arc<K>, Arc<Main>) -> Pending<'static, V>,
    ) -> Result<V, Failed> {
        let promise = self.0.lock().entry(key.clone()).or_insert_with(|| Arc::new(Lazy::new())).clone();
        let value = main.compute_once(&promise, &Arc::new(key), work);
        value.await
    }
}
