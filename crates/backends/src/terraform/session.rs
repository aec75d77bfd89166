//! The lock holder's side of a workspace: a commit goes to the journal, and the uploader sends it on.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lang::{Diagnostic, Hint};
use parking_lot::{Condvar, Mutex};
use state::backend::files::write_durable_file;
use state::backend::{INTERRUPTED_TIMEOUT, InterruptCheck, WriteSession};
use state::terraform::{DocumentTemplate, JournalEntry, Replay};
use state::{ComponentState, Objects, State, StoreError, Write};

use super::journal::{Journal, get_conflict_path};
use super::locked_document::LockedDocument;
use super::store::{Snapshot, WorkspaceStore};
use super::uploader::Uploader;

/// The interval at which a waiting thread checks for an interrupt.
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The time that the last upload and the release of the lock may take after an interrupt. It exceeds the timeout of a
/// commit, because the journal already has the results.
const INTERRUPTED_CLOSE_TIMEOUT: Duration = INTERRUPTED_TIMEOUT.saturating_mul(8);

/// The data that a session shares with its uploader.
pub(super) struct Shared {
    pub store: WorkspaceStore,
    pub template: DocumentTemplate,
    pub progress: Mutex<Progress>,
    /// Notified when `is_closing` or `outcome` is set.
    pub condition: Condvar,
    interrupt_check: InterruptCheck,
}

pub(super) struct Progress {
    pub state: Arc<State>,
    pub journal: Journal,
    /// The number of commits that changed the document.
    pub revision: u64,
    /// The time of the oldest change that the backend lacks.
    pub changed_at: Option<Instant>,
    /// The highest serial that the backend may have.
    pub latest_serial: u64,
    /// The error that prevents new changes.
    pub failure: Option<StoreError>,
    pub is_closing: bool,
    /// The result of the last upload and of releasing the lock.
    pub outcome: Option<Result<(), StoreError>>,
}

/// The session of a run that holds a workspace's lock.
pub(super) struct DocumentSession {
    shared: Arc<Shared>,
    staged: Vec<Write>,
    /// Whether an apply writes the document even if it has no change.
    needs_rewrite: bool,
}

impl DocumentSession {
    /// Opens the session, and runs its uploader on a new thread.
    pub fn start(
        store: WorkspaceStore,
        document: LockedDocument,
        snapshot: Snapshot,
        journal: Journal,
        interrupt_check: InterruptCheck,
    ) -> Result<Self, StoreError> {
        let (session, uploader) = Self::open(store, document, snapshot, journal, interrupt_check)?;
        Uploader::spawn_group(vec![uploader])?;
        Ok(session)
    }

    /// Uploads the results that an earlier run left in `journal`. The caller must run the returned uploader.
    pub fn open(
        store: WorkspaceStore,
        document: LockedDocument,
        snapshot: Snapshot,
        mut journal: Journal,
        interrupt_check: InterruptCheck,
    ) -> Result<(Self, Uploader), StoreError> {
        let Snapshot { state, template, version, byte_count, needs_rewrite, replay } = snapshot;
        if let Replay::Conflict(objects) = &replay {
            save_conflicting_objects(&store, &journal, objects)?;
        }
        if replay != Replay::Pending {
            journal.reset_entries(version.clone(), &state)?;
        }
        if let Some(path) = journal.get_path().map(get_conflict_path).filter(|path| path.exists()) {
            let detail = format!(
                "Another writer changed {} before the results of an interrupted run reached it, so those results are \
                 in doubt instead of in the state. {} has their attributes.",
                store.location,
                path.display()
            );
            store.add_warning(Diagnostic::warning("Results were not saved", detail));
        }
        let needs_rewrite = needs_rewrite || store.context().options.state_out_path.is_some();
        let progress = Progress {
            state: Arc::new(state),
            journal,
            revision: 0,
            changed_at: None,
            latest_serial: version.serial,
            failure: None,
            is_closing: false,
            outcome: None,
        };
        let shared = Arc::new(Shared {
            store,
            template,
            progress: progress.into(),
            condition: Condvar::new(),
            interrupt_check,
        });
        let mut uploader = Uploader::new(shared.clone(), document, version, byte_count);
        if replay == Replay::Pending {
            uploader.upload_replayed_results()?;
        }
        Ok((Self { shared, staged: Vec::new(), needs_rewrite }, uploader))
    }

    /// Asks the uploader to send the remaining changes and to release the lock.
    pub fn request_close(&self) {
        self.shared.progress.lock().is_closing = true;
        self.shared.condition.notify_all();
    }

    /// Returns the uploader's outcome. `interrupted_for` accumulates the time waited after an interrupt.
    pub fn wait_until_closed(&self, interrupted_for: &mut Duration) -> Result<(), StoreError> {
        let shared = &self.shared;
        let mut progress = shared.progress.lock();
        while progress.outcome.is_none() && *interrupted_for < INTERRUPTED_CLOSE_TIMEOUT {
            shared.condition.wait_for(&mut progress, POLL_INTERVAL);
            *interrupted_for += if shared.is_interrupted() { POLL_INTERVAL } else { Duration::ZERO };
        }
        progress.outcome.clone().unwrap_or_else(|| {
            let cause =
                StoreError::unavailable(&shared.store.location, "it did not respond after the interrupt");
            Err(if progress.changed_at.is_some() {
                shared.save_errored_state(&mut progress, &cause)
            } else {
                cause
            })
        })
    }
}

/// Adds `objects` to the state file beside the journal, so that the user can import them.
fn save_conflicting_objects(
    store: &WorkspaceStore,
    journal: &Journal,
    objects: &Objects,
) -> Result<(), StoreError> {
    let Some(path) = journal.get_path().map(get_conflict_path).filter(|_| !objects.is_empty()) else {
        return Ok(());
    };
    let main = ComponentState { objects: objects.clone(), ..ComponentState::default() };
    let state =
        State { components: [(stackaddrs::ComponentInstance::main(), main)].into(), ..State::default() };
    let (bytes, _) = store.encode_document(&DocumentTemplate::default(), &state, "", 1)?;
    write_durable_file(&path, &bytes).map_err(|error| StoreError::unavailable(path.display(), error))
}

impl WriteSession for DocumentSession {
    fn state(&self) -> Arc<State> {
        self.shared.progress.lock().state.clone()
    }

    fn stage_writes(&mut self, writes: Vec<Write>) {
        self.staged.extend(writes);
    }

    fn commit_staged_writes(&mut self) -> Result<(), StoreError> {
        let (writes, progress) = (std::mem::take(&mut self.staged), &mut *self.shared.progress.lock());
        if let Some(component) =
            writes.iter().filter_map(Write::get_component).find(|component| !component.is_main())
        {
            return Err(StoreError::Refused(format!("A Terraform state file cannot hold {component}.")));
        }
        let (mut changes, mut started_intents, mut changes_document) = (Vec::new(), Vec::new(), false);
        for write in writes {
            if let Write::Intent(component, addr, Some(_)) = &write {
                // A change whose commit fails never starts.
                if progress.failure.is_some() {
                    continue;
                }
                started_intents.push(Write::Intent(component.clone(), addr.clone(), None));
            }
            let is_change = progress.state.is_changed_in_document_by(&write)
                || (matches!(write, Write::Root(_)) && std::mem::take(&mut self.needs_rewrite));
            changes_document |= is_change && !matches!(write, Write::Intent(..));
            Arc::make_mut(&mut progress.state).apply_write(&write);
            changes.extend(is_change.then_some(write));
        }
        if changes_document {
            progress.revision += 1;
            progress.changed_at.get_or_insert_with(Instant::now);
        }
        if !changes.is_empty()
            && let Err(error) = progress.journal.append_commit(changes)
        {
            started_intents.iter().for_each(|write| Arc::make_mut(&mut progress.state).apply_write(write));
            progress.failure.get_or_insert(error);
        }
        progress.failure.clone().map_or(Ok(()), Err)
    }

    fn close(self: Box<Self>) -> Result<(), StoreError> {
        self.request_close();
        self.wait_until_closed(&mut Duration::default())
    }
}

impl Drop for DocumentSession {
    fn drop(&mut self) {
        self.shared.progress.lock().is_closing = true;
    }
}

impl Shared {
    pub fn is_interrupted(&self) -> bool {
        self.interrupt_check.get().is_some_and(|check| check())
    }

    /// Lists the paths that a state may be saved at if the backend does not accept it.
    pub fn list_errored_paths(&self) -> impl Iterator<Item = PathBuf> {
        let names = (1..).map(|number| {
            if number == 1 { "errored.tfstate".into() } else { format!("errored.{number}.tfstate") }
        });
        names.map(|name: String| self.store.context().dir.join(name))
    }

    /// Saves the state that the backend did not accept, without replacing an earlier one. Returns the error to report.
    pub fn save_errored_state(&self, progress: &mut Progress, cause: &StoreError) -> StoreError {
        let path = self.list_errored_paths().find(|path| !path.exists()).unwrap_or_default();
        let (state, serial) = (progress.state.clone(), progress.latest_serial.saturating_add(1));
        let saved = self.store.encode_document(&self.template, &state, &state.lineage, serial).and_then(
            |(bytes, version)| {
                let commit_count = progress.journal.commit_count;
                progress.journal.append_marker(&JournalEntry::Upload { version, commit_count });
                write_durable_file(&path, &bytes)
                    .map_err(|error| StoreError::unavailable(path.display(), error))
            },
        );
        let mut detail = cause.to_string();
        if let Some(journal_path) = progress.journal.get_path() {
            detail += &format!(
                " The results are in {}, and the next plan or apply in this directory uploads them, unless another \
                 writer has changed the state.",
                journal_path.display()
            );
        }
        let file = PathBuf::from(path.file_name().unwrap_or_default());
        let hint = saved.is_ok().then(|| Hint::PushState { file: file.clone() });
        detail += &match (&hint, saved) {
            (Some(hint), _) => {
                format!(" The whole state was written to {}, which {hint} uploads.", file.display())
            }
            (None, saved) => saved.err().map(|error| format!(" {error}")).unwrap_or_default(),
        };
        // Wrappers of Terraform match this summary.
        Diagnostic::error("Failed to persist state to backend", detail).with_hints(hint).into()
    }
}
