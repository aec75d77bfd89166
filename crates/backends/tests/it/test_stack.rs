//! A temporary stack directory with state settings and an environment.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use backends::{Environment, KEY_VARIABLE, Storage, URL_VARIABLE};
use state::{LockOptions, State, Store, Write, Writer};

pub const KEY: &str = "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=";
pub const OTHER_KEY: &str = "Hx4dHBsaGRgXFhUUExIREA8ODQwLCgkIBwYFBAMCAQA=";

pub struct TestStack {
    dir: tempfile::TempDir,
    pub environment: Environment,
    /// If set, it is used instead of opening the storage that the settings name.
    memory_storage: Option<Arc<Storage>>,
}

pub fn build_lock_options(description: &str) -> LockOptions {
    LockOptions { description: description.into(), timeout: Duration::from_secs(120) }
}

impl TestStack {
    /// `settings` is the body of the `state` block.
    pub fn new(settings: &str) -> Self {
        let mut environment = Environment::from_iter(
            testsupport::servers::AWS_CREDENTIALS.map(|(name, value)| (name.into(), value.into())),
        );
        environment
            .extend([(KEY_VARIABLE.into(), KEY.into()), ("PATH".into(), std::env::var("PATH").unwrap())]);
        let stack = TestStack { dir: tempfile::tempdir().unwrap(), environment, memory_storage: None };
        stack.write_settings(settings);
        stack
    }

    /// A local store with no key, and so unencrypted.
    pub fn without_key() -> Self {
        TestStack::new("").with_variable(KEY_VARIABLE, "")
    }

    pub fn in_memory() -> Self {
        let mut stack = TestStack::new("");
        stack.memory_storage = Some(Arc::new(Storage::in_memory(stack.dir(), stack.environment.clone())));
        stack
    }

    pub fn from_url(url: &str) -> Self {
        TestStack::new("").with_variable(URL_VARIABLE, url)
    }

    pub fn with_variable(mut self, name: &str, value: &str) -> Self {
        self.environment.insert(name.into(), value.into());
        self
    }

    pub fn write_settings(&self, settings: &str) {
        std::fs::write(self.dir().join("cairn.hcl"), format!("state {{\n{settings}\n}}\n")).unwrap();
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn open_storage(&self) -> Arc<Storage> {
        let open_storage = || Arc::new(Storage::open(self.dir(), self.environment.clone()).unwrap());
        self.memory_storage.clone().unwrap_or_else(open_storage)
    }

    pub fn open_store(&self) -> Store {
        self.open_storage().open_stores().unwrap().get_store("default").unwrap()
    }

    pub async fn lock_store(&self, description: &str) -> Writer {
        self.open_store().acquire_writer(build_lock_options(description)).await.unwrap()
    }

    pub async fn commit_writes(&self, writes: Vec<Write>) {
        let writer = self.lock_store("apply").await;
        writer.commit_writes(writes).await.unwrap();
        writer.close().await.unwrap();
    }

    pub async fn read_state(&self) -> State {
        self.open_store().read_state().await.unwrap()
    }

    /// Returns the error message from reading the state.
    pub async fn get_read_error(&self) -> String {
        let read = async { self.open_storage().open_stores()?.get_store("default")?.read_state().await };
        read.await.unwrap_err().to_string()
    }
}
