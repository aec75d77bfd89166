//! The model of a loaded configuration: every module and stack that is reachable from the root directory.
//!
//! The `install` crate builds it.

mod calls;
mod dialect;
mod inventory;
mod requirements;
mod snapshot;
mod units;

use std::collections::BTreeMap;
use std::sync::Arc;

use lang::{Diagnostics, Str};

pub use calls::{CallDirectories, CallKey, CallSource, CallSources, InstalledPackage, format_stack_step};
pub use dialect::{DialectSelection, FileConflict};
pub use inventory::ResolvedCall;
pub use requirements::{Requirement, Requirements};
pub use snapshot::Snapshot;
pub use units::{OutputRead, SETTINGS_INPUT, SourceRange, Unit, UnitInput, UnitModuleSnapshot};

use crate::deploy::Deployments;
use crate::module::Module;
use crate::stack::Stack;

/// The declarations of the root directory and of every source that it refers to.
#[derive(Clone, Debug)]
pub struct Configuration {
    pub root: Root,
    /// `None` without deployment files.
    pub deployments: Option<Arc<Deployments>>,
    /// The providers that the tree uses, except the built-in provider, with their version constraints.
    pub requirements: Requirements,
    pub call_directories: Arc<CallDirectories>,
    pub dialect: DialectSelection,
    /// One pair of files, if any exists, for which the dialect determines the declarations.
    pub file_conflict: Option<FileConflict>,
    pub snapshot: Snapshot,
    pub warnings: Diagnostics,
}

/// The tree of a root directory, which contains either a stack or a module.
#[derive(Clone, Debug)]
pub enum Root {
    Stack(Arc<StackTree>),
    Module(Arc<ModuleTree>),
}

/// A module with the modules it calls. There is one `Arc` per source, however many blocks use it.
#[derive(Clone, Debug, Default)]
pub struct ModuleTree {
    pub module: Arc<Module>,
    /// The source directory, relative to the root directory (`.`) and separated by `/`. For `path.module`,
    /// see [`CallDirectories`].
    pub dir: Str,
    /// By call name. A call is missing only if loading it reported an error.
    pub children: BTreeMap<Str, Arc<ModuleTree>>,
    pub call_sources: CallSources,
    /// Whether a use of its deprecated variables and outputs is a warning.
    pub reports_deprecations: bool,
}

/// A stack with its components' modules and its embedded stacks. As in [`ModuleTree`], an entry is
/// missing only if loading it reported an error.
#[derive(Debug)]
pub struct StackTree {
    pub stack: Arc<Stack>,
    pub dir: Str,
    pub components: BTreeMap<Str, Arc<ModuleTree>>,
    pub stacks: BTreeMap<Str, Arc<StackTree>>,
    /// The source of each `removed` block, by its index in [`Stack::removed`].
    pub removed: BTreeMap<usize, Root>,
    pub call_sources: CallSources,
}

/// The result of loading: a possibly incomplete configuration, and all errors.
#[derive(Debug)]
pub struct LoadResult {
    /// If `errors` is not empty, this may be validated but must not be planned.
    pub configuration: Configuration,
    pub errors: Diagnostics,
}

impl LoadResult {
    /// Returns the configuration if it has no errors, and otherwise the errors followed by the warnings.
    pub fn into_result(self) -> Result<Configuration, Diagnostics> {
        if self.errors.is_empty() {
            return Ok(self.configuration);
        }
        Err([self.errors, self.configuration.warnings].concat())
    }
}
