//! Reproduces the configuration of a tree of units from its snapshot.

use std::collections::BTreeMap;

use config::tree::{Configuration, LoadResult, Root, Snapshot};
use fetch::Context;

pub(super) fn load_units(snapshot: &Snapshot, context: Option<&Context>) -> LoadResult {
    let (mut modules, mut errors) = (BTreeMap::new(), Vec::new());
    for (name, unit) in &snapshot.units {
        let Some(module) = &unit.module else { continue };
        let context = context.map(|Context { environment, .. }| {
            Context::new(environment.root.join(&module.directory), environment.options.clone())
        });
        let loaded = super::load_from_snapshot(&module.snapshot, context.as_ref());
        errors.extend(loaded.errors);
        if let Root::Module(tree) = loaded.configuration.root {
            modules.insert(name.clone(), tree);
        }
    }
    LoadResult { configuration: Configuration::from_units(snapshot.clone(), modules), errors }
}
