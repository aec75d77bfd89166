//! The inputs of a load, from which it can be reproduced exactly.

use std::collections::{BTreeMap, BTreeSet};

use lang::{Dialect, Str, Value};
use serde::{Deserialize, Serialize};

/// Every configuration file that was read, and the resolution of each source.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// The text of each file, by directory and name.
    #[serde(rename = "folders")]
    pub directories: BTreeMap<String, BTreeMap<String, String>>,
    /// The canonical directory of each path that contains a symbolic link.
    pub links: BTreeMap<String, String>,
    /// The version or commit of each downloaded package, by its directory's name.
    pub pins: BTreeMap<String, String>,
    /// The values given for `source_variables`.
    pub constants: BTreeMap<Str, Value>,
    /// The root module's variables that module sources depend on.
    #[serde(default)]
    pub source_variables: BTreeSet<Str>,
    /// The value of `terraform.workspace`, if module sources depend on it.
    #[serde(default)]
    pub workspace: Option<Str>,
    #[serde(default)]
    pub dialect: Dialect,
    /// The name that diagnostics show for a file, by its path, where the two differ.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub display_names: BTreeMap<String, String>,
    /// The units by component name, if the root directory is a tree of them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub units: BTreeMap<Str, super::Unit>,
    /// The options with which a front end evaluated `units`, in a format of its own. Not empty in a tree.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub unit_options: String,
}

impl Snapshot {
    /// Returns the name and text of each of the files that were read from the directory `dir`.
    pub fn list_files(&self, dir: &str) -> impl Iterator<Item = (&str, &str)> {
        self.directories.get(dir).into_iter().flatten().map(|(name, text)| (name.as_str(), text.as_str()))
    }
}
