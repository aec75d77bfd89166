//! The fetch-and-parse loop: from the root directory to a tree of modules and stacks.

mod call_sources;
mod directories;
mod early;
mod location;
mod module_copy;
mod nesting;
mod opentofu;
mod removed;
mod summary;
mod trees;
mod units;

use std::path::Path;
use std::sync::Arc;

use config::FileKind;
use config::deploy::Deployments;
use config::module::Module;
use config::tree::{Configuration, DialectSelection, LoadResult, Root, Snapshot};
use fetch::paths::{ROOT, join_path};
use fetch::{Context, install_calls};
use lang::{Diagnostic, Diagnostics, Dialect};

pub(crate) use location::fetch_package_directory;
pub(crate) use module_copy::copy_module;
pub use nesting::{MAX_MODULE_DEPTH, MAX_STACK_DEPTH};
pub use summary::{ProjectSummary, summarize_project};

use directories::{DirectoryLoader, Origin};
use trees::Linker;

pub(crate) fn load_from_disk(context: &Context) -> LoadResult {
    let environment = &context.environment;
    load_configuration(DirectoryLoader::new(
        Origin::Disk(&environment.root),
        Some(context),
        environment.get_dialect(),
    ))
}

/// Parses the module files in `root`, without following its calls. Fails if they have errors.
pub fn load_root_module(root: &Path, invoked_as: Option<Dialect>) -> Result<Arc<Module>, Diagnostics> {
    let directories = DirectoryLoader::new(Origin::Disk(root), None, crate::select_dialect(root, invoked_as));
    let module = directories.load_module(ROOT);
    let module = module.map_err(|detail| vec![Diagnostic::error("Unreadable directory", detail)])?;
    let (_, diagnostics) = directories.into_results();
    if lang::has_errors(&diagnostics) { Err(diagnostics) } else { Ok(module) }
}

/// Loads the module at `source` as if it were the root module. Its paths remain relative to the root directory.
pub(crate) fn load_module_as_root(context: &Context, source: &config::SourceRef) -> LoadResult {
    let environment = &context.environment;
    let directories =
        DirectoryLoader::new(Origin::Disk(&environment.root), Some(context), environment.get_dialect());
    load_root(directories, Some(source))
}

pub(crate) fn load_from_snapshot(snapshot: &Snapshot, context: Option<&Context>) -> LoadResult {
    if !snapshot.unit_options.is_empty() {
        return units::load_units(snapshot, context);
    }
    let dialect = DialectSelection { dialect: snapshot.dialect, ..DialectSelection::default() };
    load_configuration(DirectoryLoader::new(Origin::Saved(snapshot), context, dialect))
}

/// Loads a configuration from in-memory pairs of path and text. It may use local sources only.
pub fn load_files<P: AsRef<str>, T: Into<String>>(files: impl IntoIterator<Item = (P, T)>) -> LoadResult {
    let mut snapshot = Snapshot::default();
    snapshot.directories.entry(ROOT.into()).or_default();
    for (path, text) in files {
        let (dir, name) = path.as_ref().rsplit_once('/').unwrap_or((ROOT, path.as_ref()));
        snapshot.directories.entry(join_path(ROOT, dir)).or_default().insert(name.into(), text.into());
    }
    if snapshot.list_files(ROOT).any(|(name, _)| fetch::dialect::is_tofu_file(name)) {
        snapshot.dialect = Dialect::OpenTofu;
    }
    load_from_snapshot(&snapshot, None)
}

fn load_configuration(directories: DirectoryLoader<'_>) -> LoadResult {
    load_root(directories, None)
}

fn load_root(directories: DirectoryLoader<'_>, module_source: Option<&config::SourceRef>) -> LoadResult {
    if let Err(error) = directories.list_file_names(ROOT, FileKind::Stack) {
        directories.report_diagnostics([Diagnostic::error(
            "Unreadable directory",
            format!("The root directory cannot be read: {error}."),
        )]);
    }
    let early_context = directories.build_early_context();
    let mut linker = Linker::new(&directories, &early_context);
    let root = if let Some(source) = module_source {
        Root::Module(linker.link_module_as_root(source))
    } else if is_root_module(&directories) {
        Root::Module(linker.link_root_module())
    } else {
        Root::Stack(linker.link_root_stack())
    };
    let requirements = linker.requirements;
    let deployments = module_source.map_or_else(|| load_deployments(&directories), |_| None);
    let file_conflict = directories.file_conflict.lock().take();
    directories.report_diagnostics(file_conflict.as_ref().and_then(opentofu::build_conflict_warning));
    let (context, dialect) = (directories.context, directories.dialect);
    let (snapshot, mut diagnostics) = directories.into_results();
    let context = context.filter(|context| !context.environment.options.is_read_only());
    let call_directories = match context.filter(|_| !lang::has_errors(&diagnostics)) {
        Some(context) => {
            install_calls(&context.environment, &root).map_err(|error| diagnostics.push(*error)).ok()
        }
        None => None,
    };
    let call_directories = Arc::new(call_directories.unwrap_or_default());
    diagnostics.sort_by(|a, b| (&a.span, &a.summary).cmp(&(&b.span, &b.summary)));
    diagnostics.dedup();
    let (errors, warnings): (Diagnostics, _) = diagnostics.into_iter().partition(Diagnostic::is_error);
    LoadResult {
        configuration: Configuration {
            root,
            deployments,
            requirements,
            call_directories,
            dialect,
            file_conflict,
            snapshot,
            warnings,
        },
        errors,
    }
}

/// On Terraform's command line a directory without files is a root module too, so that its state can be destroyed.
fn is_root_module(directories: &DirectoryLoader<'_>) -> bool {
    let has = |kind| directories.list_file_names(ROOT, kind).is_ok_and(|names| !names.is_empty());
    let is_terraform =
        directories.context.is_some_and(|context| context.environment.options.invoked_as.is_some());
    (has(FileKind::Module) || (is_terraform && !has(FileKind::Deployment))) && !has(FileKind::Stack)
}

fn load_deployments(directories: &DirectoryLoader<'_>) -> Option<Arc<Deployments>> {
    let files = directories.read_files(ROOT, FileKind::Deployment).ok()?.files;
    let (deployments, diagnostics) = Deployments::parse(&files);
    directories.report_diagnostics(diagnostics);
    (!files.is_empty()).then(|| Arc::new(deployments))
}
