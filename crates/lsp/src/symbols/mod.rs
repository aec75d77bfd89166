//! Declarations and references, found from syntax alone, so that they work in files with errors.
//!
//! A symbol is identified by its address in its namespace, such as `var.region` or `data.aws_ami.base`. The address
//! of an output is `output.NAME`.

mod cache;
mod index;
mod walker;

use std::path::PathBuf;

use lang::Str;
use stackaddrs::{ModuleReferenceable, Referenceable};

pub(crate) use cache::IndexCache;
pub(crate) use index::{FileIndex, Occurrence, Role, get_block_address};

use crate::language::Language;

/// The files that share names: those of one language in one directory, or a single test file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Namespace {
    pub path: PathBuf,
    pub language: Language,
}

/// A declared or referenced object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Symbol {
    pub namespace: Namespace,
    pub address: String,
}

impl Symbol {
    /// The last part of the address.
    pub fn name(&self) -> &str {
        self.address.rsplit('.').next().unwrap_or_default()
    }

    /// The first part of the address: a keyword such as `var`, or a managed resource's type.
    pub fn root(&self) -> &str {
        get_root(&self.address)
    }
}

/// The call from a variable file or a test to the module or stack that it belongs to.
pub(crate) const PROJECT_CALL: &str = ".";

pub(crate) fn get_root(address: &str) -> &str {
    address.split('.').next().unwrap_or_default()
}

/// Whether blocks whose addresses start with `root` pass inputs to a module or stack, and yield its outputs.
pub(crate) fn is_call_root(root: &str) -> bool {
    matches!(root, "module" | "component" | "stack" | "deployment" | "run")
}

/// Returns the number of names after `root` that belong to an address.
pub(crate) fn count_address_names(root: &str) -> usize {
    let name = Str::new();
    match (root, Referenceable::from_names(root, || Some(name.clone()))) {
        // Only a trigger can name an action, and only a deployment a store.
        ("action" | "store", _) => 2,
        (_, Ok(target)) => target.step_count(),
        _ => ModuleReferenceable::from_names(&root.into(), |_| Some(&name)).map_or(1, |(_, count)| count),
    }
}
