//! Lowers a tree to a stack with a component for each unit, which `stackeval` plans and applies.
//!
//! Before each round, every selected unit is evaluated with unknown outputs, so that its module can be loaded and
//! its state opened. Each phase then evaluates it again with the planned or applied outputs of its dependencies.

mod binding;
mod changes;
mod evaluation;
mod filter;
mod graph;
mod hooks;
mod module;
mod opening;
mod options;
mod run;
mod selection;
mod snapshot;

use std::path::Path;
use std::sync::Arc;

use backends::Storage;
use lang::{Diagnostic, Diagnostics};
use stackeval::{Options, Project};
use state::Plan;

use self::opening::Round;
pub use self::options::{Operation, Request, Settings};
use self::run::Run;

/// Loads the tree or unit in the absolute `directory` as a project.
pub async fn load_project(
    directory: &Path,
    options: Options,
    request: Request,
) -> Result<Project, Diagnostics> {
    Round::new(Run::start(directory, options, request).await?).open_project().await
}

/// Loads the tree in `directory` to apply `plan`. Fails if it has changed since. Only `request.on_output` and
/// `request.settings.updates_sources` are used, because the plan has the other settings.
pub async fn load_planned_project(
    directory: &Path,
    options: Options,
    request: Request,
    plan: &Plan,
) -> Result<Project, Diagnostics> {
    let planned = snapshot::parse_snapshot(plan)?;
    let settings = snapshot::parse_settings(&planned)?;
    let settings = Settings { updates_sources: request.settings.updates_sources, ..settings };
    let request = Request { operation: Operation::ApplySavedPlan, settings, ..request };
    let run = Run::start_planned(directory, options, request, &planned).await?;
    let project = Round::new(run).open_project().await?;
    snapshot::check_unchanged(&planned, &project.configuration().snapshot)?;
    Ok(project)
}

/// Opens the states of the selected units, which needs no child modules or providers.
pub async fn open_storage(
    directory: &Path,
    options: Options,
    request: Request,
) -> Result<Storage, Diagnostics> {
    let request = Request { operation: Operation::Output, ..request };
    Round::new(Run::start(directory, options, request).await?).open_storage().await
}

/// Generates the stacks of `tree`, and returns the directories of the units at or below its directory. Blocks.
pub fn list_units(
    tree: &crate::language::Tree,
    command: &str,
    preparer: &crate::unit::Preparer,
) -> Result<Vec<std::path::PathBuf>, Diagnostics> {
    let graph = graph::Graph::discover(tree, command, true, &|| tree.generate_stacks(preparer))?;
    Ok(graph.nodes.into_keys().filter(|directory| directory.starts_with(&tree.options().directory)).collect())
}

/// Runs the blocking `work` on another thread.
async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Diagnostics> + Send + 'static,
) -> Result<T, Diagnostics> {
    let result = tokio::task::spawn_blocking(work).await;
    result
        .map_err(|error| Diagnostic::error("Internal error", format!("{error}. This is a bug in Cairn.")))?
}

/// The maximum number of units that are evaluated, copied or read at once.
const MAX_CONCURRENT_UNITS: usize = 16;

type SharedResult<T> = Result<Arc<T>, Diagnostics>;
