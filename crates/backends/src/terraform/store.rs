//! One workspace: reads its document and combines it with the journal.

use std::path::PathBuf;
use std::time::Duration;

use lang::{Diagnostic, Hint};
use state::backend::{Backend, Contents, DocumentStore, Holder, InterruptCheck, Lock, WriteSession};
use state::terraform::{self, DocumentTemplate, DocumentVersion, JournalEntry, Replay, compute_digest};
use state::{State, StoreError};

use super::backend_record::BackendRecord;
use super::codec::decode_document;
use super::journal::{self, JOURNAL_DIRECTORY, Journal};
use super::locked_document::LockedDocument;
use super::session::DocumentSession;
use super::workspaces::WorkspaceContext;
use super::{DEFAULT_WORKSPACE, Document, LockInfo, Payload, Workspaces};

/// The store of one workspace.
#[derive(Clone)]
pub(super) struct WorkspaceStore {
    workspaces: Workspaces,
    name: String,
    pub location: String,
}

/// A workspace's state, with the results and intents of its journal.
pub(super) struct Snapshot {
    pub state: State,
    pub template: DocumentTemplate,
    /// The version that the backend has.
    pub version: DocumentVersion,
    pub byte_count: usize,
    pub needs_rewrite: bool,
    pub replay: Replay,
}

impl WorkspaceStore {
    pub fn new(workspaces: Workspaces, name: &str) -> Self {
        Self { location: workspaces.format_location(name), name: name.into(), workspaces }
    }

    pub fn context(&self) -> &WorkspaceContext {
        &self.workspaces.0
    }

    pub fn open_document(&self) -> Result<Box<dyn Document>, StoreError> {
        self.workspaces.check_name(&self.name)?;
        Ok(self.context().client.open_document(&self.name))
    }

    /// Acquires the lock for `operation`, unless the options skip it.
    pub fn lock_document(&self, operation: &str, timeout: Duration) -> Result<LockedDocument, StoreError> {
        self.lock_document_as(&LockInfo::new(operation), timeout)
    }

    /// Like [`WorkspaceStore::lock_document`], with the ID and the holder in `info`.
    pub fn lock_document_as(&self, info: &LockInfo, timeout: Duration) -> Result<LockedDocument, StoreError> {
        let version = self.context().document_settings.dialect.version().into();
        let info = self.workspaces.uses_lock().then(|| LockInfo { version, ..info.clone() });
        LockedDocument::acquire(self.open_document()?, info, timeout)
    }

    /// The data directory is used only if the root directory is read-only, because users often delete it.
    fn list_journal_paths(&self) -> [PathBuf; 2] {
        let name = format!("{:016x}.journal", compute_digest(self.location.as_bytes()));
        [&self.context().dir, &self.context().data_directory]
            .map(|dir| dir.join(JOURNAL_DIRECTORY).join(&name))
    }

    pub fn open_journal(&self) -> Result<(Journal, Vec<JournalEntry>), StoreError> {
        Journal::open(self.list_journal_paths(), self.context().codec.clone(), &self.location)
    }

    /// Reads the state without the lock.
    pub fn read_snapshot(&self) -> Result<Snapshot, StoreError> {
        let mut document = self.open_document()?;
        let bytes = document.read_bytes()?;
        // A running apply records each version before it uploads it, so the journal must be read after the document.
        let entries = journal::read_entries(&self.list_journal_paths(), &*self.context().codec)?;
        self.build_snapshot(&mut *document, bytes, &entries)
    }

    /// Reads the state and opens the journal. The caller holds the lock of `document`.
    pub fn read_locked_snapshot(
        &self,
        document: &mut dyn Document,
    ) -> Result<(Snapshot, Journal), StoreError> {
        let (journal, entries) = self.open_journal()?;
        let bytes = document.read_bytes()?;
        Ok((self.build_snapshot(document, bytes, &entries)?, journal))
    }

    fn build_snapshot(
        &self,
        document: &mut dyn Document,
        bytes: Option<Vec<u8>>,
        entries: &[JournalEntry],
    ) -> Result<Snapshot, StoreError> {
        let (digest, byte_count) =
            bytes.as_ref().map_or((0, 0), |bytes| (compute_digest(bytes), bytes.len()));
        let decoded = bytes.map(|bytes| decode_document(&*self.context().codec, bytes, &self.location));
        let (text, needs_rewrite) = decoded.transpose()?.unwrap_or_default();
        if needs_rewrite {
            // The stored bytes may be plaintext, which the backup must not keep.
            document.set_backup(self.context().codec.encode_bytes(Payload::State, text.clone().into())?);
        }
        let (mut state, template) = self.parse_document(text)?;
        let version = DocumentVersion { lineage: state.lineage.clone(), serial: state.serial, digest };
        let replay = terraform::replay_journal(entries, &mut state, digest);
        Ok(Snapshot { state, template, version, byte_count, needs_rewrite, replay })
    }

    pub fn parse_document(&self, text: String) -> Result<(State, DocumentTemplate), StoreError> {
        terraform::parse_document(text, &self.context().document_settings).map_err(|error| match error {
            terraform::Error::Invalid(reason) => StoreError::damaged(&self.location, reason),
            terraform::Error::Encrypted => StoreError::Refused(format!(
                "{} is encrypted, but the configuration has no encryption block that decrypts it.",
                self.location
            )),
            other => StoreError::Refused(format!("Cannot use {}. {other}", self.location)),
        })
    }

    /// Returns the stored form of `state` with `serial`, and its version. An empty `lineage` starts a new one.
    pub fn encode_document(
        &self,
        template: &DocumentTemplate,
        state: &State,
        lineage: &str,
        serial: u64,
    ) -> Result<(Vec<u8>, DocumentVersion), StoreError> {
        let lineage = if lineage.is_empty() { uuid::Uuid::new_v4().to_string() } else { lineage.into() };
        let text = template.format_document(state, &lineage, serial);
        let text = text.map_err(|error| StoreError::Refused(error.to_string()))?;
        let bytes = self.context().codec.encode_bytes(Payload::State, text.into())?;
        let digest = compute_digest(&bytes);
        Ok((bytes, DocumentVersion { lineage, serial, digest }))
    }

    pub fn add_warning(&self, warning: Diagnostic) {
        self.context().warnings.lock().push(warning);
    }

    /// Fails if an operation names a workspace that does not exist. Like Terraform, the first write creates a
    /// selected or declared one. Returns whether the workspace is known to exist.
    fn check_workspace_exists(&self) -> Result<bool, StoreError> {
        let context = self.context();
        self.workspaces.check_name(&self.name)?;
        let is_selected = self.name == context.selected_workspace;
        if self.name == DEFAULT_WORKSPACE || context.has_deployments {
            return Ok(true);
        }
        // A remote workspace exists if its document does, which saves a request.
        if is_selected && !context.is_local {
            return Ok(false);
        }
        if is_selected {
            Ok(self.workspaces.list_names()?.contains(&self.name))
        } else {
            self.workspaces.check_exists(&self.name).map(|()| true)
        }
    }
}

impl DocumentStore for WorkspaceStore {
    fn read_state(&self) -> Result<State, StoreError> {
        if self.name == state::PUBLISHED {
            return Ok(State::default());
        }
        self.check_workspace_exists()?;
        let Snapshot { mut state, replay, .. } = self.read_snapshot()?;
        // A saved plan must match the serial that the state has once the journal is replayed.
        state.serial = state.serial.saturating_add(u64::from(replay == Replay::Pending));
        Ok(state)
    }

    fn open_session(
        &self,
        holder: &Holder,
        interrupt_check: InterruptCheck,
    ) -> Result<Box<dyn WriteSession>, StoreError> {
        let context = self.context();
        let operation = get_lock_operation(holder)?;
        if context.bypasses_backend && operation.starts_with("OperationType") {
            let message =
                "A plan or apply can use a local state file only if the module has no remote backend.";
            return Err(StoreError::Refused(message.into()));
        }
        let exists = self.check_workspace_exists()?;
        let mut document = self.lock_document(operation, Duration::ZERO)?;
        let (snapshot, journal) = self.read_locked_snapshot(&mut *document)?;
        if !exists && snapshot.byte_count == 0 && snapshot.state.is_empty() {
            let detail =
                format!("The selected workspace {:?} does not exist, so its state is empty.", self.name);
            self.add_warning(Diagnostic::warning("New workspace", detail));
        }
        if let Some(record) = &context.new_record
            && let Err(error) = BackendRecord::write_file(Some(record.clone()), &context.data_directory)
        {
            tracing::warn!("cannot record the backend: {error}");
        }
        Ok(Box::new(DocumentSession::start(self.clone(), document, snapshot, journal, interrupt_check)?))
    }
}

impl Backend for WorkspaceStore {
    fn location(&self) -> String {
        self.location.clone()
    }

    fn get_document_store(&self) -> Option<&dyn DocumentStore> {
        Some(self)
    }

    fn read_contents(&self) -> Result<Contents, StoreError> {
        Err(build_import_error("be read as records"))
    }

    fn try_lock(&self, _: &Holder) -> Result<(Box<dyn Lock>, Contents), StoreError> {
        Err(build_import_error("be written as records"))
    }
}

/// Returns the `Operation` of the lock that `holder` acquires.
pub(super) fn get_lock_operation(holder: &Holder) -> Result<&str, StoreError> {
    match holder.description.as_str() {
        "publish" => Err(build_import_error("publish outputs")),
        "plan" => Ok("OperationTypePlan"),
        "apply" | "destroy" => Ok("OperationTypeApply"),
        other => Ok(other),
    }
}

/// Creates the error for an `operation` that only Cairn's own stores support.
pub(crate) fn build_import_error(operation: &str) -> StoreError {
    let hint = Hint::ImportState { deployment: None };
    let message = format!(
        "This directory uses Terraform's state in place, which cannot {operation}. To move it to Cairn's own store, \
         run {hint}."
    );
    StoreError::refused_with_hints(message, [hint])
}
