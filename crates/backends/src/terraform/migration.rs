//! Copies the workspaces of one backend to another.

use std::time::Duration;

use state::terraform::DocumentVersion;
use state::{State, StoreError};

use super::locked_document::LockedDocument;
use super::{DEFAULT_WORKSPACE, Workspaces};

/// The question whether to copy state to a new backend.
#[derive(Clone, Debug)]
pub struct MigrationPrompt {
    /// The type of the previous backend.
    pub source_kind: String,
    /// The type of the new backend.
    pub target_kind: String,
    /// The workspaces that would be copied.
    pub workspaces: Vec<String>,
    /// Whether the new backend has other state for one of them, which the copy would replace.
    pub overwrites_state: bool,
    /// Whether the initialization continues if the copy is declined. As in Terraform, it fails if the previous backend
    /// has a named workspace.
    pub is_optional: bool,
}

/// One workspace that a migration copies.
pub(super) struct WorkspaceCopy {
    pub source_name: String,
    target_name: String,
    /// Whether the source has objects or outputs. Otherwise the copy only creates the workspace.
    pub has_state: bool,
    pub overwrites_state: bool,
}

impl Workspaces {
    /// Whether a workspace has state at a location other than its location in `other`. Reads only this backend.
    pub(super) fn has_state_outside(&self, other: &Workspaces) -> Result<bool, StoreError> {
        for name in self
            .list_names()?
            .iter()
            .filter(|name| self.resolve_location(name) != other.resolve_location(name))
        {
            if !self.get_store(name).read_snapshot()?.state.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Lists the workspaces that `target` lacks, or has another version of. A backend without workspaces receives
    /// only the selected one.
    pub(super) fn plan_migration(&self, target: &Workspaces) -> Result<Vec<WorkspaceCopy>, StoreError> {
        let (target_names, mut copies) = (target.list_names()?, Vec::new());
        let supports_workspaces = target.0.client.supports_workspaces();
        for name in self
            .list_names()?
            .into_iter()
            .filter(|name| supports_workspaces || name == self.get_selected_name())
        {
            let target_name = if supports_workspaces { name.clone() } else { DEFAULT_WORKSPACE.into() };
            let source = self.get_store(&name).read_snapshot()?.state;
            if source.is_empty() && target_names.contains(&target_name) {
                continue;
            }
            let existing = target.get_store(&target_name).read_snapshot()?.state;
            if source.is_empty() || !is_same_version(&source, &existing) {
                let (has_state, overwrites_state) = (!source.is_empty(), !existing.is_empty());
                copies.push(WorkspaceCopy { source_name: name, target_name, has_state, overwrites_state });
            }
        }
        Ok(copies)
    }

    /// Copies one workspace with its lineage and its intents, holding both locks. `clears_source` empties the source
    /// afterwards.
    pub(super) fn copy_workspace(
        &self,
        target: &Workspaces,
        copy: &WorkspaceCopy,
        clears_source: bool,
        lock_timeout: Duration,
    ) -> Result<(), StoreError> {
        let (source_store, target_store) =
            (self.get_store(&copy.source_name), target.get_store(&copy.target_name));
        let mut source_document = source_store.lock_document("migration source state", lock_timeout)?;
        // Equal locations at two endpoints may still be one document, whose lock cannot be acquired twice.
        let mut target_document = match source_store.location == target_store.location {
            true => LockedDocument::acquire(target_store.open_document()?, None, lock_timeout)?,
            false => target_store.lock_document("migration destination state", lock_timeout)?,
        };
        let (source, _) = source_store.read_locked_snapshot(&mut *source_document)?;
        let (existing, _) = target_store.read_locked_snapshot(&mut *target_document)?;
        if !existing.state.is_empty() && !copy.overwrites_state {
            let message = format!(
                "{} received state during the migration, and was left untouched.",
                target_store.location
            );
            return Err(StoreError::Refused(message));
        }
        let state = &source.state;
        let serial = state.serial.max(existing.state.serial.saturating_add(1));
        let (bytes, version) =
            target_store.encode_document(&source.template, state, &state.lineage, serial)?;
        target_document.write_bytes(&bytes)?;
        target_store.open_journal()?.0.reset_entries(version, state)?;
        if clears_source && source_store.location != target_store.location {
            source_document.write_bytes(&[])?;
            source_store.open_journal()?.0.reset_entries(DocumentVersion::default(), &State::default())?;
        }
        target_document.release_lock().and(source_document.release_lock())
    }
}

fn is_same_version(source: &State, existing: &State) -> bool {
    source.lineage == existing.lineage && source.compute_diff(existing).is_empty()
}
