//! The SQLite backend, and the `Writer` on top of it.

mod damage;
mod failure;
mod history;
mod store;

use std::path::{Path, PathBuf};

use backends::open_local_stores;
use state::{LockOptions, STATE_DIR, State, Store, Write, Writer};

/// A temporary stack directory whose name needs escaping in a URI or a shell.
struct Stack(tempfile::TempDir);

impl Stack {
    fn new() -> Self {
        Stack(tempfile::Builder::new().prefix("é ?#%").tempdir().unwrap())
    }

    async fn with_writes(writes: Vec<Write>) -> Self {
        let stack = Stack::new();
        stack.commit_writes(writes).await;
        stack
    }

    fn dir(&self) -> &Path {
        self.0.path()
    }

    fn get_state_path(&self, name: &str) -> PathBuf {
        self.dir().join(STATE_DIR).join(name)
    }

    fn open_store(&self) -> Store {
        open_local_stores(self.dir()).get_store("default").unwrap()
    }

    async fn lock_store(&self, description: &str) -> Writer {
        self.open_store()
            .acquire_writer(LockOptions { description: description.into(), ..Default::default() })
            .await
            .unwrap()
    }

    async fn commit_writes(&self, writes: Vec<Write>) {
        let writer = self.lock_store("apply").await;
        writer.commit_writes(writes).await.unwrap();
        writer.close().await.unwrap();
    }

    async fn read_state(&self) -> State {
        self.open_store().read_state().await.unwrap()
    }
}
