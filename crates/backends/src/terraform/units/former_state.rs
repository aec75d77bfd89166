//! Prevents a plan against an empty state when the unit's objects are in a state that it used before.

use std::path::{Path, PathBuf};

use lang::Diagnostic;
use state::{State, StoreError};

use super::{Unit, open_workspaces};
use crate::terraform::backend_record::BackendRecord;
use crate::terraform::{BackendSettings, get_data_directory};

/// The directory of Cairn's record of the backend. Terragrunt would take a data directory for an initialized one.
const RECORD_DIRECTORY: &str = ".cairn";

/// Lists the directories in which a unit may have run, the current one included.
pub type FormerDirectories = Box<dyn Fn() -> Vec<PathBuf> + Send + Sync>;

impl Unit {
    /// Fails if `state` is new and a former directory has, or was initialized for, another state that has objects.
    pub(super) fn check_no_former_state(&self, state: &State) -> Result<(), StoreError> {
        // Terraform stores an empty state when it first opens a workspace.
        if !state.is_empty() || state.serial > 1 {
            return Ok(());
        }
        for directory in (self.list_former_directories)() {
            if let Some((location, stale_path)) = self.find_former_state(&directory) {
                let detail = format!(
                    "The unit {} has no state in {}, but it was last used with {location}, which has objects. Its \
                     backend, source or directory has changed since then, and a plan would create those objects \
                     again. Copy that state to the new location, or restore the setting. If that state is unrelated, \
                     move or delete {}.",
                    self.name,
                    self.store.location,
                    stale_path.display()
                );
                return Err(Diagnostic::error("State is in another location", detail).at(&self.span).into());
            }
        }
        Ok(())
    }

    /// Returns the state's location and the path that refers to it. A state that cannot be read is no evidence.
    fn find_former_state(&self, directory: &Path) -> Option<(String, PathBuf)> {
        let environment = &self.directory.environment;
        let read_record = |path: PathBuf| Some((BackendRecord::read_latest(&path).ok()??, path));
        let paths = [get_data_directory(directory, environment), directory.join(RECORD_DIRECTORY)];
        // An absolute data directory may belong to another unit.
        let records = Vec::from_iter(
            paths.into_iter().filter(|path| path.starts_with(directory)).filter_map(read_record),
        );
        if records.is_empty() {
            let backend = BackendSettings::from_values("local", [], directory, environment).ok()?;
            return self.find_other_objects(&backend).map(|location| (location.clone(), location.into()));
        }
        records.into_iter().find_map(|(record, path)| {
            Some((self.find_other_objects(&record.to_settings(directory, environment).ok()?)?, path))
        })
    }

    /// Returns the location of the state in `backend`, if that is not the unit's and has objects.
    fn find_other_objects(&self, backend: &BackendSettings) -> Option<String> {
        let workspace = self.directory.get_workspace();
        let workspaces = open_workspaces(&self.directory, backend, backend.dir().into()).ok()?;
        if workspaces.resolve_location(workspace) == self.resolved_location {
            return None;
        }
        let store = workspaces.get_store(workspace);
        let state = store.read_snapshot().ok()?.state;
        state.components.values().any(|component| !component.objects.is_empty()).then_some(store.location)
    }

    /// Records the backend, so that a later change of it is detected.
    pub(super) fn record_backend(&self) {
        let record_directory = &self.directory.dir.join(RECORD_DIRECTORY);
        let has_block = self.directory.root.as_ref().is_ok_and(|root| root.backend.is_some());
        let is_current = match BackendRecord::read_latest(record_directory) {
            Ok(Some(record)) => has_block && record.has_settings(&self.backend),
            Ok(None) => !has_block,
            Err(_) => false,
        };
        let build_record = || has_block.then(|| BackendRecord::new(&self.backend, &self.backend));
        if !is_current && let Err(error) = BackendRecord::write_file(build_record(), record_directory) {
            tracing::warn!("cannot record the backend: {error}");
        }
    }
}
