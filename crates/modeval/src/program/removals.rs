//! The `removed` blocks of a module tree.

use std::sync::Arc;

use config::module::Removed;
use foldhash::HashMap;
use lang::{Diagnostic, Diagnostics};
use stackaddrs::{ConfigResource, ModulePath, Resource};

use super::{ModuleId, Program};

/// The `removed` blocks, keyed by the absolute module and the resource that they name.
pub(crate) type Removals = HashMap<(ModulePath, Option<Resource>), Vec<Removal>>;

/// A `removed` block, with its address made absolute.
pub(crate) struct Removal {
    pub decl: Arc<Removed>,
    pub declared_in: ModuleId,
    module: ModulePath,
    resource: Option<Resource>,
}

impl Program {
    pub(super) fn collect_removals(&mut self, diagnostics: &mut Diagnostics) {
        for (declared_in, module) in self.modules.iter().enumerate() {
            for decl in &module.outline.module().removed {
                let removal = Removal {
                    decl: decl.clone(),
                    declared_in,
                    module: module.path.join(&decl.from.module.to_path()),
                    resource: decl.from.resource.as_ref().map(|(resource, _)| resource.clone()),
                };
                diagnostics.extend(self.check_not_declared(&removal));
                self.removals
                    .entry((removal.module.clone(), removal.resource.clone()))
                    .or_default()
                    .push(removal);
            }
        }
    }

    fn check_not_declared(&self, removal: &Removal) -> Option<Diagnostic> {
        let (kind, node) = match removal.resource.clone() {
            Some(resource) => (
                "resource",
                *self.resources.get(&ConfigResource { module: removal.module.clone(), resource })?,
            ),
            None => ("module", self.modules[self.find_module(&removal.module)?].call?),
        };
        let detail = format!("A removed block names {}, but it is still declared.", removal.decl.from);
        let error = Diagnostic::error(format!("Removed {kind} still exists"), detail);
        Some(error.at(self.nodes[node].item.span()?).with_label(&removal.decl.span, "the removed block"))
    }

    /// Returns the `removed` block that matches `addr`. One with `destroy = false` takes precedence.
    pub(crate) fn find_removal(&self, addr: &ConfigResource) -> Option<&Removal> {
        if self.removals.is_empty() {
            return None;
        }
        let modules = std::iter::successors(Some(addr.module.clone()), ModulePath::parent);
        let keys =
            modules.map(|module| (module, None)).chain([(addr.module.clone(), Some(addr.resource.clone()))]);
        let covering = keys.filter_map(|key| self.removals.get(&key)).flatten();
        covering.min_by_key(|removal| (removal.decl.destroy, removal.resource.is_none(), removal.declared_in))
    }
}
