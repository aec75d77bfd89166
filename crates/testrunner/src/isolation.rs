//! Determines whether a run can affect or read anything outside this process.

use std::sync::Arc;

use config::test::Override;
use config::tree::{ModuleTree, Root};
use stackaddrs::{Mode, ProviderSource};

use crate::assignment::Assignment;
use crate::sources::Sources;

/// HashiCorp's providers whose objects exist only in state.
const STATE_ONLY_PROVIDERS: [&str; 5] = ["cloudinit", "null", "random", "time", "tls"];

/// Returns `root` without the modules that it calls directly and that `overrides` replace in all instances.
pub(crate) fn remove_overridden_modules<'a>(
    root: &Root,
    overrides: impl Iterator<Item = &'a Override>,
) -> Root {
    let Root::Module(tree) = root else { return root.clone() };
    let mut tree = Arc::clone(tree);
    for decl in overrides {
        if let ([[keyword, call]], []) = decl.target.split_calls()
            && &*keyword.name == "module"
            && !decl.target.names_one_instance()
        {
            Arc::make_mut(&mut tree).children.remove(&call.name);
        }
    }
    Root::Module(tree)
}

/// Whether `root` has no provisioner, and each provider that it may configure is mocked or has no real objects.
/// The analysis is static, so a provider counts even if an override replaces each of its resources.
pub(crate) fn is_isolated(root: &Root, assignments: &[Assignment]) -> bool {
    let sources = Sources::from_root(root);
    let is_mocked = |source: &ProviderSource, alias: Option<&lang::Str>| {
        assignments.iter().any(|assignment| {
            assignment.source == *source
                && assignment.name.alias.as_ref() == alias
                && assignment.provider.as_mock().is_some()
        })
    };
    let is_harmless = |source: &ProviderSource, alias| is_state_only(source) || is_mocked(source, alias);
    let has_no_side_effects = |tree: &&ModuleTree| {
        let module = &tree.module;
        module.removed.iter().all(|removed| removed.provisioners.is_empty())
            && module.resources.values().all(|resource| {
                let source = module.resolve_provider_source(&resource.provider.local_name);
                let reads_state =
                    source.is_builtin() && resource.addr.mode == Mode::Data && !is_mocked(&source, None);
                resource.provisioners.is_empty() && !reads_state
            })
    };
    if !sources.modules.iter().all(has_no_side_effects) {
        return false;
    }
    let Root::Module(root) = root else {
        let mut blocks = sources.stacks.iter().flat_map(|tree| tree.stack.providers.values());
        return blocks.all(|block| is_harmless(&block.source, Some(&block.name)));
    };
    let has_real_assignment =
        assignments.iter().any(|assignment| !is_harmless(&assignment.source, assignment.name.alias.as_ref()));
    !has_real_assignment
        && sources.modules.iter().all(|tree| {
            let (module, is_root) = (&tree.module, std::ptr::eq(*tree, &**root));
            let has_harmless_blocks = module.providers.values().all(|block| {
                let source = module.resolve_provider_source(&block.name.local_name);
                match is_root {
                    true => is_harmless(&source, block.name.alias.as_ref()),
                    false => is_state_only(&source) || (block.is_empty && block.name.alias.is_none()),
                }
            });
            // A called module may inherit the default configuration, whatever else is passed to it.
            let mut users = module.resources.values().filter(|resource| resource.provider.alias.is_none());
            let mut passed =
                module.calls.values().flat_map(|call| &call.providers).map(|passed| &passed.in_parent);
            let has_harmless_default = |name| is_harmless(&module.resolve_provider_source(name), None);
            has_harmless_blocks
                && users.all(|resource| has_harmless_default(&resource.provider.local_name))
                && passed.all(|name| name.alias.is_some() || has_harmless_default(&name.local_name))
        })
}

/// Whether the managed objects of `source` need no cleanup.
pub(crate) fn is_state_only(source: &ProviderSource) -> bool {
    source.is_builtin()
        || STATE_ONLY_PROVIDERS.iter().any(|name| *source == ProviderSource::from_local_name(name))
}
