//! Assigns a test file's providers to a configuration.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use config::ProviderRef;
use config::module::Module;
use config::settings::Dialect;
use config::test::{Run, TestFile, TestProvider};
use config::tree::{Configuration, Root, StackTree};
use lang::{Diagnostic, Diagnostics};
use stackaddrs::ProviderSource;

use crate::sources::Sources;

/// A provider configuration of a module or stack, and the block of the test file that replaces it.
#[derive(Clone)]
pub(crate) struct Assignment {
    /// In a stack, the alias is the second label of the `provider` block.
    pub name: ProviderRef,
    pub source: ProviderSource,
    pub provider: Arc<TestProvider>,
}

/// Returns the providers of `file` that `run` passes to `configuration`, and a warning for each that only its called
/// modules could use.
pub(crate) fn assign_providers(
    file: &TestFile,
    run: &Run,
    configuration: &Configuration,
    dialect: Dialect,
) -> (Vec<Assignment>, Diagnostics) {
    let offered: BTreeMap<&ProviderRef, &Arc<TestProvider>> = match run.providers.is_empty() {
        true => file.providers.iter().collect(),
        false => {
            run.providers.iter().filter_map(|(name, own)| Some((name, file.providers.get(own)?))).collect()
        }
    };
    let module = match &configuration.root {
        Root::Stack(root) => return (assign_to_stack(&offered, root, &configuration.root), Vec::new()),
        Root::Module(tree) => &tree.module,
    };
    let (sources, names): (BTreeSet<_>, _) =
        (configuration.requirements.iter_sources().collect(), list_names(module));
    let assignments = offered.into_iter().map(|(name, provider)| Assignment {
        name: name.clone(),
        source: module.resolve_provider_source(&name.local_name),
        provider: provider.clone(),
    });
    let is_used = |Assignment { name, source, .. }: &Assignment| {
        (source.is_builtin() || sources.contains(source)) && (name.alias.is_none() || names.contains(name))
    };
    let passes_all = dialect == Dialect::OpenTofu || !run.providers.is_empty();
    let (passed, ignored): (Vec<_>, Vec<_>) =
        assignments.filter(is_used).partition(|assignment| passes_all || names.contains(&assignment.name));
    (passed, ignored.iter().map(|assignment| build_ignored_warning(assignment, run)).collect())
}

fn build_ignored_warning(Assignment { name, source, provider }: &Assignment, run: &Run) -> Diagnostic {
    let detail = format!(
        "The module of run {:?} does not name the provider {name}, so this block is ignored, as in Terraform. The \
         modules that it calls use the real {}. Add {name} to that module's `required_providers`, or \
         `providers = {{ {name} = {name} }}` to the run.",
        run.name,
        source.to_short_string()
    );
    Diagnostic::warning("Provider is not passed to the module", detail).at(&provider.span)
}

/// Returns the provider configurations that `module` declares or refers to.
fn list_names(module: &Module) -> BTreeSet<ProviderRef> {
    let declared = module.required_providers.iter().flat_map(|(local_name, required)| {
        let aliases = required.aliases.iter().cloned().map(Some).chain([None]);
        aliases.map(|alias| ProviderRef { local_name: local_name.clone(), alias })
    });
    (module.providers.keys())
        .chain(module.resources.values().map(|resource| &resource.provider))
        .chain(module.calls.values().flat_map(|call| &call.providers).map(|passed| &passed.in_parent))
        .cloned()
        .chain(declared)
        .collect()
}

/// A provider with an alias replaces the blocks of that name, and one without an alias replaces all others.
fn assign_to_stack(
    offered: &BTreeMap<&ProviderRef, &Arc<TestProvider>>,
    root: &StackTree,
    tree: &Root,
) -> Vec<Assignment> {
    let stacks = Sources::from_root(tree).stacks;
    let blocks = stacks.iter().flat_map(|tree| tree.stack.providers.values());
    let assignments = blocks.filter_map(|block| {
        let has_source = |name: &ProviderRef| match root.stack.required_providers.get(&name.local_name) {
            Some(required) => required.source == block.source,
            None => name.local_name == block.local_name,
        };
        let find_provider =
            |alias| offered.iter().find(|(name, _)| name.alias.as_ref() == alias && has_source(name));
        let (_, provider) = find_provider(Some(&block.name)).or_else(|| find_provider(None))?;
        let name = ProviderRef { local_name: block.local_name.clone(), alias: Some(block.name.clone()) };
        Some(Assignment { name, source: block.source.clone(), provider: Arc::clone(provider) })
    });
    assignments.collect()
}
