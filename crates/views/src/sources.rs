//! Finds the declarations that a plan's addresses refer to.

use std::sync::Arc;

use config::stack::{Kind, Removed};
use config::tree::{Configuration, ModuleTree, Root, StackTree};
use lang::Str;
use stackaddrs::{Call, ComponentInstance, ModuleInstance};

/// Returns the module of the `component` or `removed` block that `addr` is planned from.
pub fn find_component_module<'a>(
    configuration: &'a Configuration,
    addr: &ComponentInstance,
) -> Option<&'a Arc<ModuleTree>> {
    let stacks = addr.stack.steps().iter().map(|call| (Kind::Stack, &call.name));
    find_module(&configuration.root, &stacks.chain([(Kind::Component, &addr.name)]).collect::<Vec<_>>())
}

/// Returns the tree of `module` in `component`.
pub fn find_module_tree<'a>(
    configuration: &'a Configuration,
    component: &ComponentInstance,
    module: &ModuleInstance,
) -> Option<&'a ModuleTree> {
    let root = find_component_module(configuration, component)?;
    module.steps().iter().try_fold(&**root, |tree, call| Some(&**tree.children.get(&call.name)?))
}

fn find_module<'a>(root: &'a Root, path: &[(Kind, &Str)]) -> Option<&'a Arc<ModuleTree>> {
    match root {
        Root::Module(tree) => Some(tree),
        Root::Stack(tree) => find_module_in_stack(tree, path),
    }
}

fn find_module_in_stack<'a>(tree: &'a StackTree, path: &[(Kind, &Str)]) -> Option<&'a Arc<ModuleTree>> {
    let declared = match path.split_first()? {
        ((Kind::Component, name), _) => tree.components.get(*name),
        ((Kind::Stack, name), rest) => {
            tree.stacks.get(*name).and_then(|inner| find_module_in_stack(inner, rest))
        }
    };
    declared.or_else(|| {
        tree.removed.iter().find_map(|(index, source)| {
            let from = build_removed_path(tree.stack.removed.get(*index)?);
            path.starts_with(&from).then(|| find_module(source, &path[from.len()..]))?
        })
    })
}

fn build_removed_path(removed: &Removed) -> Vec<(Kind, &Str)> {
    let stacks = removed.from.stacks.iter().map(|step| (Kind::Stack, &step.name));
    stacks.chain(removed.from.component.iter().map(|step| (Kind::Component, &step.name))).collect()
}

/// Returns the stack at the path `calls` from the root.
pub fn find_stack<'a>(configuration: &'a Configuration, calls: &[Call]) -> Option<&'a Arc<StackTree>> {
    let Root::Stack(root) = &configuration.root else { return None };
    calls.iter().try_fold(root, |tree, call| tree.stacks.get(&call.name))
}
