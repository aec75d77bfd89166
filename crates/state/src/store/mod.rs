//! One deployment's store: reading it, and locking it to write.

pub mod backend;
mod committer;
mod document;
mod error;
mod holder;
mod lock_info;
mod memory;
mod pending_recovery;
mod recovery;
mod session;
mod stack;
mod writer;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lang::Str;

pub use backend::Run;
use backend::{Backend, Contents, Holder, InterruptCheck};
pub use error::{Recovery, StoreError};
pub use lock_info::LockInfo;
use session::Session;
pub use stack::{PUBLISHED, STATE_DIR, Stores};
pub use writer::Writer;

use crate::{State, record, version};

/// Bounds of the delay between lock attempts. It grows with the elapsed time, since an attempt may be a billed
/// request.
const MIN_LOCK_RETRY: Duration = Duration::from_millis(25);
const MAX_LOCK_RETRY: Duration = Duration::from_secs(1);

/// A handle to one deployment's stored state. Creating it performs no I/O.
#[derive(Clone)]
pub struct Store {
    deployment: Str,
    backend: Arc<dyn Backend>,
    recovery_dirs: Arc<[PathBuf]>,
}

/// The description and timeout of a lock request.
#[derive(Clone, Debug, Default)]
pub struct LockOptions {
    /// Shown in the history and to other writers, so it must not contain secrets.
    pub description: String,
    /// How long to retry while another writer holds the lock.
    pub timeout: Duration,
}

impl Store {
    /// Creates a store on `backend`. If a commit fails, unsaved results are written to the first writable directory
    /// in `recovery_dirs`.
    pub fn new(deployment: impl Into<Str>, backend: Arc<dyn Backend>, recovery_dirs: Vec<PathBuf>) -> Self {
        Store { deployment: deployment.into(), backend, recovery_dirs: recovery_dirs.into() }
    }

    /// The name of the deployment whose state this is.
    pub fn deployment(&self) -> &Str {
        &self.deployment
    }

    /// The backend, for wrapping in another.
    pub fn backend(&self) -> &Arc<dyn Backend> {
        &self.backend
    }

    /// Reads the latest state, or the default if none exists. Takes no lock and creates no files.
    pub async fn read_state(&self) -> Result<State, StoreError> {
        run_blocking(self, |store| match store.backend.get_document_store() {
            Some(document) => document.read_state(),
            None => store.decode_contents(&store.read_contents()?),
        })
        .await
    }

    /// Reads the state as of `serial`. Any serial but the latest requires a backend with a history.
    pub async fn read_state_at(&self, serial: u64) -> Result<State, StoreError> {
        run_blocking(self, move |store| store.decode_contents(&store.read_contents_at(serial)?)).await
    }

    /// Lists the runs that changed the state, oldest first. Requires a backend with a history.
    pub async fn read_history(&self) -> Result<Vec<Run>, StoreError> {
        run_blocking(self, |store| {
            if store.backend.get_document_store().is_none() {
                store.read_contents()?;
            }
            store.backend.get_history()?.list_runs()
        })
        .await
    }

    /// Returns the current lock holder. Needs only read permission.
    pub async fn find_holder(&self) -> Result<Option<Holder>, StoreError> {
        run_blocking(self, |store| store.backend.find_holder()).await
    }

    /// Acquires the lock and loads the state. Dropping the future cancels the wait.
    pub async fn acquire_writer(&self, options: LockOptions) -> Result<Writer, StoreError> {
        let started = Instant::now();
        loop {
            let holder = Holder::from_current_process(options.description.clone());
            match run_blocking(self, move |store| store.try_acquire_writer(&holder)).await {
                Err(error) if error.is_lock_conflict() && started.elapsed() < options.timeout => {
                    tokio::time::sleep(compute_lock_retry_delay(started.elapsed())).await;
                }
                result => return result,
            }
        }
    }

    fn try_acquire_writer(&self, holder: &Holder) -> Result<Writer, StoreError> {
        let interrupt_check = InterruptCheck::default();
        let session = match self.backend.get_document_store() {
            Some(document) => document.open_session(holder, interrupt_check.clone())?,
            None => Box::new(Session::open(self, holder, interrupt_check.clone())?),
        };
        Writer::start(self.clone(), session, interrupt_check)
    }

    fn read_contents(&self) -> Result<Contents, StoreError> {
        self.verify_contents(self.backend.read_contents()?)
    }

    /// The latest serial requires no history, so that any store can load a recovery file after a failed commit.
    fn read_contents_at(&self, serial: u64) -> Result<Contents, StoreError> {
        match self.backend.get_history() {
            Ok(history) => self.verify_contents(history.read_at(serial)?),
            Err(error) => {
                Some(self.read_contents()?).filter(|latest| latest.head.serial == serial).ok_or(error)
            }
        }
    }

    /// Verifies the checksum of `contents`, and that no newer release wrote them.
    fn verify_contents(&self, contents: Contents) -> Result<Contents, StoreError> {
        if contents.head.serial > 0 {
            version::check_release(&contents.head.release)
                .map_err(|reason| StoreError::TooNew { location: self.backend.location(), reason })?;
        }
        let digests = contents.records.iter().map(|(key, body)| record::hash_record(key, body));
        if digests.fold(0, u64::wrapping_add) != contents.head.digest {
            return Err(StoreError::damaged(
                self.backend.location(),
                "its records do not match their checksum",
            ));
        }
        Ok(contents)
    }

    fn decode_contents(&self, contents: &Contents) -> Result<State, StoreError> {
        Ok(self.decode_with_unreferenced_keys(contents)?.0)
    }

    fn decode_with_unreferenced_keys(
        &self,
        Contents { head, records }: &Contents,
    ) -> Result<(State, Vec<String>), StoreError> {
        let (state, unreferenced_keys) = record::decode_state(records)
            .map_err(|error| StoreError::damaged(self.backend.location(), error))?;
        Ok((State { lineage: head.lineage.clone(), serial: head.serial, ..state }, unreferenced_keys))
    }

    fn build_unavailable_error(&self, reason: impl std::fmt::Display) -> StoreError {
        StoreError::unavailable(self.backend.location(), reason)
    }
}

/// Returns the delay before the next attempt to acquire a lock that has been held for `elapsed`.
pub fn compute_lock_retry_delay(elapsed: Duration) -> Duration {
    (elapsed / 8).clamp(MIN_LOCK_RETRY, MAX_LOCK_RETRY)
}

/// Runs `work` with a clone of `context` on the blocking thread pool.
async fn run_blocking<S: Clone + Send + 'static, T: Send + 'static>(
    context: &S,
    work: impl FnOnce(&S) -> Result<T, StoreError> + Send + 'static,
) -> Result<T, StoreError> {
    let context = context.clone();
    let join_result = tokio::task::spawn_blocking(move || work(&context)).await;
    join_result.map_err(|error| StoreError::unavailable("the store", error))?
}
