//! Environment variable lookup for names that contain block labels.

use std::collections::BTreeMap;

/// Returns the environment variable `name`, or else the one with `_` for each `-`, which a shell can set.
pub(crate) fn find_variable<'a>(environment: &'a BTreeMap<String, String>, name: &str) -> Option<&'a String> {
    environment.get(name).or_else(|| environment.get(&to_shell_name(name)))
}

/// Replaces each `-` in `name`, since shells reject it in variable names.
pub(crate) fn to_shell_name(name: &str) -> String {
    name.replace('-', "_")
}
