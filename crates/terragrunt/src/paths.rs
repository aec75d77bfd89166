//! Lexical operations on paths, with the results of Terragrunt's.

use std::path::{Path, PathBuf};

use lang::Value;

/// Returns the shortest equivalent of `path`, without accessing the file system.
pub fn normalize_path(path: &Path) -> PathBuf {
    lang::functions::normalize_path(&path.to_string_lossy()).into()
}

/// Returns the path of `to` relative to the directory `from`, or `.` if they are equal. Both must be normalized.
pub fn get_relative_path(from: &Path, to: &Path) -> String {
    lang::functions::compute_relative_path(&from.to_string_lossy(), &to.to_string_lossy())
}

/// Returns the normalized form of `path`, which is absolute or relative to `directory`.
pub(crate) fn resolve_path(directory: &Path, path: &str) -> PathBuf {
    normalize_path(&directory.join(path))
}

pub(crate) fn get_parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

pub(crate) fn to_path_value(path: &Path) -> Value {
    Value::string(path.to_string_lossy())
}
