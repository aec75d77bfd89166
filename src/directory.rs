//! The working directory, after `-C` has taken effect.

use std::path::{Path, PathBuf};

use terragrunt::language::normalize_path;

use crate::args::Global;
use crate::error::{Result, WithSummary};

pub fn get_working_directory() -> Result<PathBuf> {
    std::env::current_dir().with_summary("Cannot find the working directory")
}

/// Terragrunt derives working directories, and so the locations of local states, from `$PWD`, which keeps symbolic links.
pub fn find_logical_directory(global: &Global) -> Result<PathBuf> {
    let physical = get_working_directory()?;
    let start = std::env::var_os("PWD").map(PathBuf::from).filter(|path| path.is_absolute());
    let logical =
        start.map(|start| normalize_path(&start.join(global.dir.as_deref().unwrap_or(Path::new(".")))));
    Ok(logical.filter(|path| path.canonicalize().is_ok_and(|path| path == physical)).unwrap_or(physical))
}
