//! The storage of a tree of root modules, each of which keeps its own Terraform state in place.

use std::path::PathBuf;

use lang::Diagnostics;
use state::StoreError;

use super::Storage;
use crate::Environment;
use crate::terraform::{UnitState, UnitStore};

impl Storage {
    /// Creates storage whose only store has a component for each of `units`. Fails if two of them have the same
    /// state.
    pub fn for_units(
        dir: impl Into<PathBuf>,
        environment: Environment,
        units: Vec<UnitState>,
    ) -> Result<Self, Diagnostics> {
        let units = UnitStore::new(units)?;
        Ok(Self {
            module_encryption: Ok(units.find_encryption()),
            units: Some(units),
            is_in_place: true,
            ..Self::in_memory(dir, environment)
        })
    }

    /// Releases the lock `lock_id` of another process, and each lock of a selected unit that the same run holds.
    /// Returns the number of released locks. Blocks.
    pub fn force_unlock_units(&self, lock_id: &str) -> Result<usize, StoreError> {
        self.units.as_ref().map_or(Ok(0), |units| units.force_unlock(lock_id))
    }

    /// Whether [`Storage::for_units`] created this.
    pub fn has_units(&self) -> bool {
        self.units.is_some()
    }
}
