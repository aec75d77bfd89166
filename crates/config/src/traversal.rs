//! Traverses directory trees.

use std::error::Error;
use std::io;

use walkdir::{DirEntry, WalkDir};

/// Iterates over `traversal`. Below its root, hidden entries and `excluded_names` are skipped, with their descendants.
pub fn iter_visible_entries(
    traversal: WalkDir,
    excluded_names: &[&str],
) -> impl Iterator<Item = io::Result<DirEntry>> {
    let is_visible = move |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || excluded_names.contains(&&*name))
    };
    traversal.into_iter().filter_entry(is_visible).map(|entry| entry.map_err(convert_traversal_error))
}

/// Converts the `error` of a directory traversal, whose own message has the path but omits the cause.
pub fn convert_traversal_error(error: walkdir::Error) -> io::Error {
    let cause = error.source().map(|cause| format!(": {cause}"));
    io::Error::other(format!("{error}{}", cause.unwrap_or_default()))
}
