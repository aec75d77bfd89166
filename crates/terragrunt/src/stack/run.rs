//! The selection and caches that all rounds of one command share.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use config::tree::Snapshot;
use lang::{CollectSorted, Diagnostic, Diagnostics, Dialect, Str};
use parking_lot::Mutex;
use stackeval::{Event, EventKind, Options, UnitLoader, Variable};

use super::filter::{FilterContext, UnitSet};
use super::graph::{Graph, Node};
use super::{Request, run_blocking, selection};
use crate::language::{self, Tree, UnitConfig};
use crate::settings::find_setting;
use crate::unit::{Preparer, UnitOptions};

/// One command in one tree.
pub(super) struct Run {
    pub directory: PathBuf,
    pub request: Request,
    pub tree: Tree,
    pub preparer: Preparer,
    pub loader: Arc<UnitLoader>,
    pub graph: Graph,
    /// The directories of the selected units, each after its dependencies.
    pub order: Vec<PathBuf>,
    pub selected: BTreeSet<PathBuf>,
    /// The directory of each unit, by component name.
    pub directories: BTreeMap<Str, PathBuf>,
    pub progress: Mutex<Progress>,
    /// From `cairn.hcl`.
    configured_dialect: Option<Dialect>,
}

/// What earlier rounds have done, by unit directory.
#[derive(Default)]
pub(super) struct Progress {
    pub initialized: BTreeSet<PathBuf>,
    /// The units whose apply has finished, so that their hooks do not run again.
    pub finished: BTreeSet<PathBuf>,
    pub failure_counts: BTreeMap<PathBuf, u32>,
    /// The longest interval of the units whose apply must be retried.
    pub retry_delay: Option<Duration>,
}

impl Run {
    pub async fn start(
        directory: &Path,
        options: Options,
        request: Request,
    ) -> Result<Arc<Self>, Diagnostics> {
        let directory = directory.to_owned();
        run_blocking(move || Self::new(directory, options, request, None).map(Arc::new)).await
    }

    /// Like [`Run::start`], with the units that the filters of a plan selected.
    pub async fn start_planned(
        directory: &Path,
        options: Options,
        request: Request,
        planned: &Snapshot,
    ) -> Result<Arc<Self>, Diagnostics> {
        let units = planned.units.iter().filter(|(_, unit)| unit.is_selected);
        let names = (!request.settings.filters.is_empty())
            .then(|| units.map(|(name, _)| name.clone()).collect_sorted());
        let directory = directory.to_owned();
        run_blocking(move || Self::new(directory, options, request, names).map(Arc::new)).await
    }

    fn new(
        directory: PathBuf,
        mut options: Options,
        mut request: Request,
        planned_names: Option<BTreeSet<Str>>,
    ) -> Result<Self, Diagnostics> {
        options.install.shared_sources.get_or_insert_default();
        let (settings, environment) = (&request.settings, &options.environment);
        config::environment::register_credentials(environment);
        selection::check_working_directory(&directory, environment)?;
        let tree = Tree::new(language::Options {
            directory: directory.clone(),
            environment: environment.clone(),
            features: settings.features.clone(),
            source: settings.source.clone(),
            source_map: settings.source_map.clone(),
            cli_arguments: vec![request.operation.get_evaluated_command().into()],
            ..Default::default()
        });
        let preparer = Preparer::new(&directory, build_unit_options(&directory, &options, &request)?);
        let is_recursive = settings.is_recursive || !settings.filters.is_empty();
        let command = request.operation.get_evaluated_command();
        let graph = Graph::discover(&tree, command, is_recursive, &|| tree.generate_stacks(&preparer))?;

        let context = FilterContext { graph: &graph, root: &directory, environment };
        let selected = match planned_names {
            Some(names) => {
                let nodes = graph.nodes.iter().filter(|(_, node)| names.contains(&node.addr.name));
                nodes.map(|(directory, _)| directory.clone()).collect_sorted()
            }
            None => {
                request.settings.filters = selection::collect_filters(&context, &request)?;
                selection::select_units(&context, &request, &request.settings.filters)?
            }
        };
        let units: UnitSet = selected.iter().collect_sorted();
        selection::check_outlines(&context, &units)?;
        if request.is_destroy {
            selection::check_destroyable(&context, &units)?;
        }
        let order = graph.sort_dependencies_first(selected.iter())?;
        let unit_limit = find_setting(environment, "PARALLELISM").and_then(|limit| limit.parse().ok());
        Ok(Self {
            order: order.into_iter().filter(|directory| selected.contains(*directory)).cloned().collect(),
            directories: graph
                .nodes
                .iter()
                .map(|(path, node)| (node.addr.name.clone(), path.clone()))
                .collect_sorted(),
            configured_dialect: config::settings::Settings::read(&directory)?.dialect,
            progress: Mutex::default(),
            loader: UnitLoader::new(&directory, options, unit_limit),
            directory,
            request,
            tree,
            preparer,
            graph,
            selected,
        })
    }

    pub fn get_node(&self, directory: &Path) -> Result<&Node, Diagnostics> {
        self.graph.nodes.get(directory).ok_or_else(|| {
            let detail = format!("{} was not a dependency when the run started.", directory.display());
            Diagnostic::error("Unknown unit", detail).into()
        })
    }

    /// Returns the dialect that the user has chosen for a unit, if any.
    pub fn select_dialect(&self, config: &UnitConfig) -> Option<Dialect> {
        let variable = find_setting(&self.loader.options().environment, "TF_PATH");
        let binary = variable.or(config.terraform_binary.as_ref().map(|binary| binary.value.as_str()));
        self.configured_dialect.or_else(|| match Path::new(binary?).file_name()?.to_str()? {
            name if name.contains("tofu") => Some(Dialect::OpenTofu),
            name => name.contains("terraform").then_some(Dialect::Terraform),
        })
    }

    pub fn report_diagnostic(&self, diagnostic: Diagnostic) {
        let kind = EventKind::Diagnostic(diagnostic.to_redacted());
        self.loader.options().events.emit_event(Event { deployment: None, kind });
    }
}

fn build_unit_options(
    directory: &Path,
    options: &Options,
    request: &Request,
) -> Result<UnitOptions, Diagnostics> {
    let format_argument = |variable: &Variable| match variable {
        Variable::Text { name, text } => Ok(format!("-var={name}={text}")),
        Variable::File(file) => Ok(format!("-var-file={}", directory.join(file).display())),
        Variable::Value { name, .. } => Err(Diagnostic::error(
            "Invalid variable",
            format!("A unit takes the variable {name} only as text."),
        )),
    };
    let (settings, cancel) = (&request.settings, options.cancel.clone());
    Ok(UnitOptions {
        environment: options.environment.clone(),
        command: request.operation.get_command().into(),
        source: settings.source.clone(),
        source_map: settings.source_map.clone(),
        source_update: settings.updates_sources,
        arguments: request.variables.iter().map(format_argument).collect::<Result<_, _>>()?,
        install: install::InstallOptions { cache_dir: options.cache_dir.clone(), ..options.install.clone() },
        is_interrupted: Some(Arc::new(move || cancel.is_cancelled())),
        on_output: request.on_output.clone(),
    })
}
