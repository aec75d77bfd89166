//! The owning stack and the origin of a state.

use std::fmt;

use serde::{Deserialize, Serialize};
use stackaddrs::ComponentInstance;

/// The origin of one deployment's state. It is part of the content, so a rollback restores it too.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    /// The stack that applied it. `None` before the first apply.
    pub stack: Option<StackName>,
    /// The lineages of the stores that it was migrated from, oldest first.
    pub copied_from: Vec<String>,
    /// The Terraform state files that were imported into it.
    pub imports: Vec<ImportedFile>,
}

impl Provenance {
    /// Whether nothing was applied, migrated or imported.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Records `stack` as the owner. A name from outside a repository may differ between checkouts, so it
    /// never replaces another: that would make every apply a change.
    pub fn set_stack(&mut self, stack: &StackName) {
        if self.stack.is_none() || stack.is_in_repository {
            self.stack = Some(stack.clone());
        }
    }
}

/// A stack's name, which is the same in each checkout of a repository.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StackName {
    /// The stack's directory relative to the root of its Git repository, or else the directory's own name.
    pub path: String,
    /// Whether the stack's directory is inside a Git repository.
    pub is_in_repository: bool,
}

impl fmt::Display for StackName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.path.as_str(), self.is_in_repository) {
            ("", true) => f.write_str("the root of a repository"),
            (path, true) => write!(f, "the directory {path:?} of a repository"),
            (path, false) => write!(f, "a directory named {path:?}"),
        }
    }
}

/// A Terraform state file at the time of its import.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImportedFile {
    /// The file's lineage.
    pub lineage: String,
    /// The file's serial.
    pub serial: u64,
    /// The paths at which Terraform may write later serials, relative to the stack's directory.
    pub paths: Vec<String>,
    /// The component instance that received all of the file, unless it was split.
    pub component: Option<ComponentInstance>,
}

/// The store and the stack that a plan was created for. Contains no credentials.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoreBinding {
    /// The store as the settings name it: `cairn.state`, or a URL.
    pub name: String,
    /// Its absolute location, and that of the URL in `cairn.hcl` if the environment completed that URL.
    pub locations: Vec<String>,
    /// The stack's name.
    pub stack: StackName,
    /// The absolute path of the stack's directory.
    pub directory: String,
}
