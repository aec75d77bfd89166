//! Tracks the pending changes that postpone data sources and ephemeral resources until apply.

use foldhash::{HashMap, HashSet};
use stackaddrs::{ConfigResource, Mode, ModuleInstance, ModulePath};
use state::{SetCache, SharedSet};

/// The blocks of a set are all planned before it is queried, so the results for it are final.
#[derive(Default)]
pub(super) struct PendingChanges {
    /// The module instances in which each managed block has a change.
    instances: HashMap<ConfigResource, HashSet<ModuleInstance>>,
    /// Up to two of the modules in which a set has a change.
    changed_modules: SetCache<Vec<ModulePath>>,
    /// Whether a set has a change in one module instance.
    by_instance: HashMap<ModuleInstance, SetCache<bool>>,
}

impl PendingChanges {
    /// Records that `block` has a change in `module`.
    pub fn add_change(&mut self, block: ConfigResource, module: &ModuleInstance) {
        if block.resource.mode == Mode::Managed {
            self.instances.entry(block).or_default().insert(module.clone());
        }
    }

    /// Whether any of `blocks` has a change that affects `module`. Instances of one module are independent.
    pub fn affects_module(&mut self, blocks: &SharedSet<ConfigResource>, module: &ModuleInstance) -> bool {
        let changed = self.changed_modules.fold(blocks, &mut |set, results| {
            let direct = set.direct_members().iter().filter(|block| self.instances.contains_key(block));
            let mut modules = Vec::new();
            for path in direct.map(|block| &block.module).chain(results.iter().flatten()) {
                if modules.len() < 2 && !modules.contains(path) {
                    modules.push(path.clone());
                }
            }
            modules
        });
        match &changed[..] {
            [only] if *only == module.to_path() => {
                let has_change = |block: &ConfigResource| {
                    self.instances.get(block).is_some_and(|all| all.contains(module))
                };
                self.by_instance.entry(module.clone()).or_default().contains_any(blocks, &has_change)
            }
            changed => !changed.is_empty(),
        }
    }
}
