//! The filter `[REVISION...HEAD]`: the units whose files differ from those of a Git revision.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use lang::CollectSorted;

use super::filter::{FilterContext, UnitSet};
use super::graph::Node;
use crate::language::{STACK_FILE, normalize_path};

/// The revision that stands for the repository's default branch.
pub(super) const DEFAULT_BRANCH: &str = "@default";

/// Returns the units whose own files, local source or read files differ between the first revision of `range` and
/// the working tree.
pub(super) fn find_changed_units<'a>(
    context: &FilterContext<'a>,
    range: &str,
) -> Result<UnitSet<'a>, String> {
    let (start, end) = range.split_once("...").unwrap_or((range, "HEAD"));
    let start = if start == DEFAULT_BRANCH { find_default_branch(context) } else { start.trim().to_owned() };
    let resolve = |revision: &str| {
        run_git(context, &["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")])
    };
    if resolve(end.trim())? != resolve("HEAD")? {
        return Err(format!(
            "The files on disk are planned, so {end:?} must be the revision that is checked out."
        ));
    }
    let repository = context.root.join(run_git(context, &["rev-parse", "--show-cdup"])?);
    let names = run_git(
        context,
        &["diff", "--name-only", "--no-renames", "--no-relative", "-z", &resolve(&start)?, "--"],
    )?;
    let files = names.split_terminator('\0').map(|name| normalize_path(&repository.join(name)));
    let files: BTreeSet<PathBuf> = files.collect_sorted();

    let nodes = &context.graph.nodes;
    let find_owner = |file: &PathBuf| file.ancestors().find_map(|parent| nodes.get_key_value(parent));
    let mut changed: UnitSet<'a> =
        files.iter().filter_map(find_owner).map(|(directory, _)| directory).collect_sorted();
    let directories: BTreeSet<&Path> = files.iter().flat_map(|file| file.ancestors()).collect_sorted();
    let reads_changed_file = |directory: &Path, node: &Node| {
        let Ok(outline) = &node.outline else { return false };
        outline.read_files.iter().any(|file| files.contains(file))
            || node.resolve_source(directory).is_some_and(|source| directories.contains(source.as_path()))
            || directory.ancestors().any(|parent| files.contains(&parent.join(STACK_FILE)))
    };
    changed.extend(
        nodes
            .iter()
            .filter(|(directory, node)| reads_changed_file(directory, node))
            .map(|(directory, _)| directory),
    );
    Ok(&changed & &context.list_internal_units())
}

fn find_default_branch(context: &FilterContext<'_>) -> String {
    let remote_head = run_git(context, &["symbolic-ref", "--short", "refs/remotes/origin/HEAD"]);
    remote_head
        .or_else(|_| run_git(context, &["config", "init.defaultBranch"]))
        .unwrap_or_else(|_| "main".into())
}

/// Returns the standard output of `git`, without its last line ending.
fn run_git(context: &FilterContext<'_>, arguments: &[&str]) -> Result<String, String> {
    let mut command = config::environment::build_command("git", context.environment);
    let output = command.args(arguments).current_dir(context.root).output();
    let output = output.map_err(|error| format!("git could not be started: {error}."))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').into()),
        false => Err(format!(
            "git {} failed: {}",
            arguments.join(" "),
            String::from_utf8_lossy(&output.stderr).trim()
        )),
    }
}
