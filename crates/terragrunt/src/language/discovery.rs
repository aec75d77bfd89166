//! Finds the units and stack files below a directory.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use lang::{Diagnostic, Diagnostics, Span};

use super::Tree;
use crate::paths::resolve_path;

/// The name of a unit's file.
pub const UNIT_FILE: &str = "terragrunt.hcl";
/// The name of a unit's file in the JSON syntax.
pub const JSON_UNIT_FILE: &str = "terragrunt.hcl.json";
/// The name of a stack file.
pub const STACK_FILE: &str = "terragrunt.stack.hcl";
pub(super) const VALUES_FILE: &str = "terragrunt.values.hcl";
/// Contains the path of the directory from which a unit was generated.
pub(super) const ORIGIN_FILE: &str = ".cairn-origin";
pub(super) const AUTOINCLUDE_FILE: &str = "terragrunt.autoinclude.hcl";
pub(super) const STACK_AUTOINCLUDE_FILE: &str = "terragrunt.autoinclude.stack.hcl";

pub(super) const SKIPPED_DIRECTORIES: [&str; 3] = [".terragrunt-cache", ".terraform", ".git"];

/// Files that identify the copy of a unit in a `download_dir`.
const COPY_MARKERS: [&str; 2] = [".terragrunt-source-version", ".terragrunt-module-manifest"];

/// A directory that has a unit's file, a stack file or both.
pub(super) struct Discovered {
    pub directory: PathBuf,
    pub is_unit: bool,
    pub is_stack: bool,
}

/// Returns the unit's file in `directory`, if there is one.
pub fn find_unit_file(directory: &Path) -> Option<PathBuf> {
    [UNIT_FILE, JSON_UNIT_FILE].into_iter().map(|name| directory.join(name)).find(|path| path.is_file())
}

/// Whether there is a unit's file or a stack file at or below `directory`.
pub fn is_tree(directory: &Path) -> bool {
    walk_directories(directory, None, &mut |_| ControlFlow::Break(()), &mut |_, _| {}).is_break()
}

/// Whether a subdirectory of `directory` has a unit's file or a stack file.
pub(super) fn has_nested_units(directory: &Path) -> bool {
    let mut visit = |discovered: Discovered| match discovered.directory == directory {
        true => ControlFlow::Continue(()),
        false => ControlFlow::Break(()),
    };
    walk_directories(directory, None, &mut visit, &mut |_, _| {}).is_break()
}

/// Visits the units and stacks at or below `root` without following symbolic links, parents first.
fn walk_directories(
    root: &Path,
    excluded: Option<&Path>,
    visit: &mut dyn FnMut(Discovered) -> ControlFlow<()>,
    report_error: &mut dyn FnMut(&Path, std::io::Error),
) -> ControlFlow<()> {
    let mut pending = std::collections::VecDeque::from([root.to_path_buf()]);
    while let Some(directory) = pending.pop_front() {
        let entries = match std::fs::read_dir(&directory) {
            Ok(entries) => entries,
            Err(error) => {
                report_error(&directory, error);
                continue;
            }
        };
        let (mut is_unit, mut is_stack, mut is_copy, mut children) = (false, false, false, Vec::new());
        for entry in entries.flatten() {
            let is_directory = entry.file_type().is_ok_and(|file_type| file_type.is_dir());
            match &*entry.file_name().to_string_lossy() {
                name if is_directory && !SKIPPED_DIRECTORIES.contains(&name) => children.push(entry.path()),
                UNIT_FILE | JSON_UNIT_FILE => is_unit = true,
                STACK_FILE => is_stack = true,
                name => is_copy |= COPY_MARKERS.contains(&name),
            }
        }
        if is_copy && directory != root {
            continue;
        }
        pending.extend(children.into_iter().filter(|child| Some(child.as_path()) != excluded));
        if is_unit || is_stack {
            visit(Discovered { directory, is_unit, is_stack })?;
        }
    }
    ControlFlow::Continue(())
}

impl Tree {
    /// Returns the sorted directories of the units at or below the tree's directory.
    pub fn discover_units(&self) -> Result<Vec<PathBuf>, Diagnostics> {
        let units = self.discover_directories()?.into_iter().filter(|discovered| discovered.is_unit);
        Ok(units.map(|discovered| discovered.directory).collect())
    }

    /// Returns the units and stacks, sorted by directory.
    pub(super) fn discover_directories(&self) -> Result<Vec<Discovered>, Diagnostics> {
        let root = &self.options().directory;
        let download_directory = self.find_setting("DOWNLOAD_DIR").map(|path| resolve_path(root, path));
        let (mut results, mut errors) = (Vec::new(), Vec::new());
        let _ = walk_directories(
            root,
            download_directory.as_deref(),
            &mut |discovered| {
                results.push(discovered);
                ControlFlow::Continue(())
            },
            &mut |directory, error| {
                let detail = format!("{} could not be listed: {error}.", self.format_path(directory));
                errors.push(Diagnostic::error("Unreadable directory", detail));
            },
        );
        results.sort_by(|first, second| first.directory.cmp(&second.directory));
        for discovered in results.iter().filter(|discovered| discovered.is_unit && discovered.is_stack) {
            let span = Span::from_name(self.format_path(&discovered.directory.join(STACK_FILE)));
            let detail = format!("A directory must not have both {UNIT_FILE} and {STACK_FILE}.");
            errors.push(Diagnostic::error("Directory is both a unit and a stack", detail).at(&span));
        }
        if errors.is_empty() { Ok(results) } else { Err(errors) }
    }
}
