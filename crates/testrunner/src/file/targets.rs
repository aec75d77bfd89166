//! Checks that the targets of overrides exist.

use config::settings::Dialect;
use config::test::{AddressKind, AddressPattern};
use config::tree::Root;
use lang::{Diagnostic, Diagnostics};

use super::FileRunner;

/// Returns a diagnostic for each override of `runner` whose target no configuration declares.
pub(super) fn check_targets(runner: &FileRunner) -> Diagnostics {
    let mut roots = vec![&runner.suite.project.configuration().root];
    roots.extend(runner.runs.iter().map(|scheduled| &scheduled.configuration.root));
    let mocks = runner.file.providers.values().filter_map(|provider| provider.as_mock());
    // Mock files are shared between modules, so their targets need not exist.
    let inline = mocks
        .flat_map(|mock| &mock.overrides)
        .filter(|decl| decl.values.span.file_name() == &*runner.file.source.name);
    let mut undeclared: Vec<_> = runner.file.overrides.iter().chain(inline).collect();
    undeclared.retain(|decl| !roots.iter().any(|root| is_declared(root, &decl.target)));
    for scheduled in &runner.runs {
        let root = &scheduled.configuration.root;
        undeclared.extend(scheduled.run.overrides.iter().filter(|decl| !is_declared(root, &decl.target)));
    }
    let diagnostics = undeclared.into_iter().map(|decl| {
        // Terraform only warns, although the real provider then serves the object that was meant.
        let is_error = runner.dialect == Dialect::OpenTofu || matches!(roots[0], Root::Stack(_));
        let build_diagnostic = if is_error { Diagnostic::error } else { Diagnostic::warning };
        let detail = format!("The configuration does not declare {}.", decl.target);
        build_diagnostic("Invalid override target", detail).at(&decl.values.span)
    });
    diagnostics.collect()
}

fn is_declared(root: &Root, target: &AddressPattern) -> bool {
    let callee = target.split_calls().0.iter().try_fold(root.clone(), |tree, [keyword, call]| {
        match (&tree, &*keyword.name) {
            (Root::Stack(tree), "stack") => tree.stacks.get(&call.name).cloned().map(Root::Stack),
            (Root::Stack(tree), "component") => tree.components.get(&call.name).cloned().map(Root::Module),
            (Root::Module(tree), "module") => tree.children.get(&call.name).cloned().map(Root::Module),
            _ => None,
        }
    });
    match (callee, target.get_kind()) {
        (Some(Root::Module(tree)), Some(AddressKind::Resource(resource))) => {
            tree.module.resources.contains_key(&resource)
        }
        (callee, _) => matches!(callee, Some(Root::Module(_))),
    }
}
