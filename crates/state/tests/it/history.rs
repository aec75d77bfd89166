//! A store whose backend has no history.

use std::sync::Arc;

use state::backend::{Backend, Catalog, Contents, Holder, Lock, MemoryCatalog};
use state::{ComponentRecord, LockOptions, Store, StoreError, Write};

/// Implements only the required methods of `Backend`.
struct LatestOnlyBackend(Arc<dyn Backend>);

impl Backend for LatestOnlyBackend {
    fn location(&self) -> String {
        self.0.location()
    }

    fn read_contents(&self) -> Result<Contents, StoreError> {
        self.0.read_contents()
    }

    fn try_lock(&self, holder: &Holder) -> Result<(Box<dyn Lock>, Contents), StoreError> {
        self.0.try_lock(holder)
    }
}

#[tokio::test]
async fn reads_latest_state_and_reports_missing_history() {
    let backend = LatestOnlyBackend(MemoryCatalog::default().get_backend("default"));
    let store = Store::new("default", Arc::new(backend), Vec::new());
    let writer = store.acquire_writer(LockOptions::default()).await.unwrap();
    let write = Write::Component("component.app".parse().unwrap(), Some(ComponentRecord::default()));
    writer.commit_writes(vec![write]).await.unwrap();

    let latest = store.read_state().await.unwrap();
    assert_eq!(latest.components.len(), 1);
    assert_eq!(store.read_state_at(latest.serial).await.unwrap(), latest);
    let expected = "memory:default has no history: its backend stores only the latest state.";
    assert_eq!(store.read_state_at(0).await.unwrap_err().to_string(), expected);
    assert_eq!(store.read_history().await.unwrap_err().to_string(), expected);
}
