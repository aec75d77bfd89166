//! A project's configuration and the forms that are derived from it.

use std::sync::{Arc, OnceLock};

use config::tree::Configuration;

use crate::tree::{Tree, Units};

/// The parsed configuration, with its lazily compiled tree and serialized snapshot.
pub(super) struct LoadedConfiguration {
    pub configuration: Configuration,
    /// Compiled on first use, so that providers can start launching first.
    tree: OnceLock<Arc<Tree>>,
    snapshot_json: OnceLock<String>,
}

impl LoadedConfiguration {
    pub fn new(configuration: Configuration) -> Self {
        Self { configuration, tree: OnceLock::new(), snapshot_json: OnceLock::new() }
    }

    pub fn from_units(configuration: Configuration, units: Units) -> Self {
        let tree = OnceLock::from(Arc::new(Tree::from_units(&configuration.root, units)));
        Self { tree, ..Self::new(configuration) }
    }

    pub fn get_tree(&self) -> &Arc<Tree> {
        self.tree.get_or_init(|| Arc::new(Tree::compile(&self.configuration.root)))
    }

    pub fn serialize_snapshot(&self) -> Result<&String, serde_json::Error> {
        if let Some(json) = self.snapshot_json.get() {
            return Ok(json);
        }
        let json = serde_json::to_string(&self.configuration.snapshot)?;
        Ok(self.snapshot_json.get_or_init(|| json))
    }
}
