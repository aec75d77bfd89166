//! Starts a root module as a copy of another module.

use std::fs;

use config::{Constraints, FileKind, Source, SourceRef};
use fetch::paths::ROOT;
use fetch::{Context, copy_directory};
use lang::Span;

use super::directories::{DirectoryLoader, Origin};
use super::location::Location;

/// The directories of a local source that are not part of the module.
const WORKING_DIRECTORIES: [&str; 3] = [".cairn", ".git", ".terraform"];

/// Copies the module at `source` to the root directory. An error is the detail of a diagnostic.
pub(crate) fn copy_module(context: &Context, source: &str) -> Result<(), String> {
    let root = &context.environment.root;
    let directories =
        DirectoryLoader::new(Origin::Disk(root), Some(context), context.environment.get_dialect());
    if directories.list_file_names(ROOT, FileKind::Module).is_ok_and(|names| !names.is_empty()) {
        return Err("The working directory is not empty: it already has configuration files.".into());
    }
    let source = match source.parse() {
        _ if root.join(source).is_dir() => Source::Local(source.into()),
        parsed => parsed.map_err(|error: config::SourceError| error.to_string())?,
    };
    let reference = SourceRef { source, version: Constraints::default(), span: Span::from_name(ROOT) };
    let location = directories.resolve_source(&Location::root(), &reference)?;
    // The source may contain the root directory, so it is read completely before that changes.
    let staging_directory = tempfile::tempdir().map_err(|error| format!("{error}."))?;
    let staged = staging_directory.path();
    copy_directory(&root.join(location.dir), staged).map_err(|error| error.to_string())?;
    for name in WORKING_DIRECTORIES {
        fs::remove_dir_all(staged.join(name)).ok();
    }
    copy_directory(staged, root).map_err(|error| error.to_string())
}
