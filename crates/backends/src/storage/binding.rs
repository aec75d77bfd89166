//! Binds a stack's directory and its saved plans to its stores.

use std::collections::BTreeMap;
use std::path::Path;

use state::{PlanHeader, StackName, State, StoreBinding, StoreError};

use super::Storage;
use crate::location::{StateLocation, resolve_path};

impl Storage {
    /// The name of Cairn's own store for messages: `cairn.state`, or its URL without credentials.
    pub fn get_store_name(&self) -> Result<&str, StoreError> {
        Ok(&self.get_location()?.name)
    }

    /// Returns the description of the store of `deployment` and of the stack that a plan records.
    pub fn get_binding(&self, deployment: &str) -> Result<StoreBinding, StoreError> {
        let (name, locations) = match self.find_workspaces()? {
            Some(workspaces) => {
                (workspaces.format_location(deployment), vec![workspaces.resolve_location(deployment)])
            }
            None if let Some(units) = &self.units => (units.format_name(), Vec::new()),
            None => (self.get_location()?.name.clone(), self.list_own_locations()?),
        };
        let directory = resolve_path(&self.dir);
        Ok(StoreBinding {
            name,
            locations,
            stack: get_stack_name(&directory),
            directory: directory.display().to_string(),
        })
    }

    fn list_own_locations(&self) -> Result<Vec<String>, StoreError> {
        let location = self.get_location()?;
        let configured = self.settings.url.as_deref().filter(|_| self.has_url_variable);
        let configured =
            configured.and_then(|url| StateLocation::from_url(url, &self.dir, &self.environment).ok());
        let mut locations = Vec::from_iter(
            [Some(location), configured.as_ref()].into_iter().flatten().map(StateLocation::resolve_location),
        );
        locations.dedup();
        Ok(locations)
    }

    /// Fails unless the settings name the store that the plan was made for. A plan from existing state is
    /// bound by that state's lineage instead. `has_same_files` is whether the directory has the plan's root files.
    pub fn check_binding(&self, header: &PlanHeader, has_same_files: bool) -> Result<(), StoreError> {
        let Some(planned) = &header.store else { return Ok(()) };
        let current = self.get_binding(&header.deployment)?;
        let is_shared = self
            .find_workspaces()?
            .map_or_else(|| self.is_shared(), |workspaces| Ok(!workspaces.is_local()))?;
        let is_same_stack = has_same_files || planned.directory == current.directory;
        if !is_same_stack && !self.has_identity()? {
            // The directory may contain a different stack, which must not use this stack's state.
            self.identity.set_read_only();
        }
        let is_same_store = current.locations.iter().any(|location| planned.locations.contains(location))
            // A relative path names another store in each directory, so the directory must hold the same stack.
            || (is_same_stack && !is_shared && planned.name == current.name);
        if !header.lineage.is_empty() || is_same_store {
            return Ok(());
        }
        Err(StoreError::Refused(format!(
            "The plan was made for the store {} of the stack in {}, but the settings in {} name {}. Apply it in a \
             checkout of that stack, with the same cairn.hcl and CAIRN_STATE_URL.",
            planned.name,
            planned.directory,
            current.directory,
            if planned.name == current.name { "that directory's own store" } else { &current.name },
        )))
    }

    /// Whether the stores are known to belong to this stack: they are in its identity file or its directory.
    pub fn is_ownership_known(&self) -> Result<bool, StoreError> {
        Ok(self.is_in_place
            || self.has_identity()?
            || self.get_location()?.is_in_memory()
            || self.get_location()?.is_inside(&self.dir))
    }

    /// Records `state` as that of `deployment` in the identity file. An empty state needs no protection, so
    /// its entry is removed.
    pub fn record_identity(&self, deployment: &str, state: &State) -> Result<(), StoreError> {
        if self.is_in_place {
            return Ok(());
        }
        let lineage = (!state.is_empty()).then_some(state.lineage.as_str());
        self.identity.set_lineage(self.get_store_name()?, deployment, lineage)
    }

    /// Rewrites the identity file from the store's current lineages. Returns the deployments that have state.
    pub async fn adopt_state(&self) -> Result<Vec<String>, StoreError> {
        self.check_own_store("be adopted")?;
        let stores = state::Stores::new(self.get_own_catalog()?, &self.dir);
        let mut lineages = BTreeMap::new();
        for name in stores.list_names().await? {
            let state = stores.get_store(&name)?.read_state().await?;
            lineages.extend((!state.is_empty()).then(|| (name.to_string(), state.lineage)));
        }
        let names = lineages.keys().cloned().collect();
        self.identity.replace_lineages(self.get_store_name()?, lineages).map(|()| names)
    }

    pub(super) fn has_identity(&self) -> Result<bool, StoreError> {
        self.identity.with_identity(|identity| !identity.lineages.is_empty())
    }
}

fn get_stack_name(directory: &Path) -> StackName {
    let repository = directory.ancestors().find(|ancestor| ancestor.join(".git").exists());
    let base = repository.or(directory.parent()).unwrap_or(directory);
    let path = directory.strip_prefix(base).unwrap_or(directory).display().to_string();
    StackName { path, is_in_repository: repository.is_some() }
}
