//! The directory of each call of a remote module or stack.
//!
//! A package is downloaded and parsed once. Modules write files under `path.module`, so each call then gets its
//! own copy, at the path that Terraform uses.

mod copy;
mod manifest_writer;
mod store;
mod terraform;

use std::collections::BTreeMap;
use std::path::Path;

use config::tree::{CallDirectories, CallKey, CallSource, ModuleTree, Root, StackTree, format_stack_step};
use lang::{Diagnostic, Str};

pub(crate) use copy::compute_digest;
pub use copy::copy_directory;
pub(crate) use terraform::TerraformManifest;

use crate::environment::InstallEnvironment;
use crate::paths::join_path;

/// The maximum number of call paths in one tree of modules or stacks, before `count` and `for_each` are expanded.
/// The number is exponential in the depth if each directory calls the next twice.
pub const MAX_CALLS: usize = 100_000;

/// Creates or updates the directory of every call below `root`. Those of a module that is not the root directory
/// are kept apart, by its directory.
pub fn install_calls(
    environment: &InstallEnvironment,
    root: &Root,
) -> Result<CallDirectories, Box<Diagnostic>> {
    let mut modules_directory = get_modules_directory(environment);
    if let Root::Module(tree) = root
        && &*tree.dir != crate::paths::ROOT
    {
        modules_directory = format!("{modules_directory}/test+{}", tree.dir.replace('/', "+"));
    }
    let mut walker = Walker { modules_directory: &modules_directory, ..Walker::default() };
    walker.visit_tree(root, &CallKey::default(), None, None);
    if walker.call_count > MAX_CALLS {
        let detail = format!("At most {MAX_CALLS} paths of calls may lead to remote modules and stacks.");
        return Err(Diagnostic::error("Too much nesting", detail).into());
    }
    store::synchronize_directories(environment, &environment.root.join(&modules_directory), &walker.sources)
        .and_then(|()| match root {
            Root::Module(_) if environment.options.writes_data_directory => {
                manifest_writer::write_manifest(environment, root, &walker.directories)
            }
            _ => Ok(()),
        })
        .map_err(|error| error.to_diagnostic("Cannot install modules", None))?;
    Ok(walker.directories)
}

/// Returns `.terraform/modules`, or its equivalent in `TF_DATA_DIR`.
fn get_modules_directory(environment: &InstallEnvironment) -> String {
    join_path(".", &format!("{}/modules", environment.get_data_directory()))
}

#[derive(Default)]
struct Walker<'a> {
    modules_directory: &'a str,
    /// By the name of the directory in `modules_directory`.
    sources: BTreeMap<String, CallSource>,
    directories: CallDirectories,
    call_count: usize,
}

/// The directory that modules are parsed from, and the directory that contains one call's copy of the same files.
#[derive(Clone)]
struct Mount {
    shared_directory: Str,
    call_directory: String,
}

impl Walker<'_> {
    fn visit_tree(
        &mut self,
        tree: &Root,
        key: &CallKey,
        source: Option<&CallSource>,
        inherited: Option<&Mount>,
    ) {
        let own_mount = source.map(|source| self.add_source(key, source));
        let mount = own_mount.as_ref().or(inherited);
        let calls = match tree {
            Root::Module(tree) => &tree.call_sources,
            Root::Stack(tree) => &tree.call_sources,
        };
        if (mount.is_none() && !calls.exist_in_subtree) || self.call_count > MAX_CALLS {
            return;
        }
        self.call_count += 1;
        // Terraform resolves a link before it resolves the local sources of the target module.
        let child_mount = mount.filter(|_| !matches!(source, Some(CallSource::Link(_))));
        match tree {
            Root::Module(tree) => {
                self.add_directory(tree, key, mount);
                for (name, child) in &tree.children {
                    let child = Root::Module(child.clone());
                    self.visit_tree(&child, &key.join_module(name), calls.by_step.get(name), child_mount);
                }
            }
            Root::Stack(tree) => self.visit_stack(tree, key, child_mount),
        }
    }

    fn visit_stack(&mut self, tree: &StackTree, key: &CallKey, mount: Option<&Mount>) {
        let get_source = |step: &str| tree.call_sources.by_step.get(step);
        for (name, module) in &tree.components {
            self.visit_tree(&Root::Module(module.clone()), &key.join_module(name), get_source(name), mount);
        }
        for (name, stack) in &tree.stacks {
            let source = get_source(&format_stack_step(name));
            self.visit_tree(&Root::Stack(stack.clone()), &key.join_stack(name), source, mount);
        }
        for (index, removed) in &tree.removed {
            let Some(block) = tree.stack.removed.get(*index) else { continue };
            let stack_key =
                block.from.stacks.iter().fold(key.clone(), |key, step| key.join_stack(&step.name));
            let key = block.from.component.iter().fold(stack_key, |key, step| key.join_module(&step.name));
            self.visit_tree(removed, &key, get_source(&index.to_string()), mount);
        }
    }

    fn add_source(&mut self, key: &CallKey, source: &CallSource) -> Mount {
        let shared_directory = source.get_shared_directory().clone();
        // `removed` blocks for different instances of one component may name different packages.
        let is_available = |name: &String| {
            self.sources.get(name).is_none_or(|existing| *existing.get_shared_directory() == shared_directory)
        };
        let alternatives = (2..).map(|number| format!("{}+{number}", key.as_str()));
        let name = std::iter::once(key.as_str().to_owned())
            .chain(alternatives)
            .find(is_available)
            .unwrap_or_default();
        let call_directory = join_path(self.modules_directory, &name);
        self.sources.insert(name, source.clone());
        Mount { shared_directory, call_directory }
    }

    fn add_directory(&mut self, tree: &ModuleTree, key: &CallKey, mount: Option<&Mount>) -> Option<()> {
        let Mount { shared_directory, call_directory } = mount?;
        let subdirectory = Path::new(&*tree.dir).strip_prefix(&**shared_directory).ok()?;
        let directory = join_path(call_directory, &subdirectory.to_string_lossy());
        self.directories.insert(key.clone(), tree, directory.into());
        Some(())
    }
}
