//! Loads the modules and opens the states of one round, before any unit is planned.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use backends::Storage;
use backends::terraform::UnitState;
use futures::StreamExt;
use futures::future::BoxFuture;
use lang::{CollectSorted, Diagnostic, Diagnostics, Value};
use parking_lot::Mutex;
use stackaddrs::ComponentInstance;
use stackeval::{Project, Variable};
use state::Values;
use tokio::sync::OnceCell;

use super::evaluation::{find_unknown_setting, hides_module, hides_state};
use super::module::LoadedUnit;
use super::run::Run;
use super::{MAX_CONCURRENT_UNITS, Operation, SharedResult, run_blocking, snapshot};
use crate::language::{Outputs, UnitConfig, UnknownSetting};

/// The units of one project. A round that needs other states has a new one.
pub(super) struct Round {
    pub run: Arc<Run>,
    pub needs_reopening: AtomicBool,
    units: BTreeMap<PathBuf, OnceCell<SharedResult<OpenedUnit>>>,
    /// Not part of `units`, whose entries outlive an apply.
    stored_outputs: BTreeMap<PathBuf, OnceCell<Result<Values, Diagnostics>>>,
}

/// What is known of a unit before its dependencies are planned.
pub(super) struct OpenedUnit {
    /// Evaluated with unknown outputs or, if `is_late_bound`, with the stored ones.
    pub config: Arc<UnitConfig>,
    /// Whether the unit's files, environment or backend depend on outputs.
    pub is_late_bound: bool,
    /// `None` unless the unit is selected and its module is known.
    pub loaded: Option<LoadedUnit>,
    /// The module that was last planned, if that was loaded again.
    pub planned: Mutex<Option<LoadedUnit>>,
    /// `None` if it cannot be located yet.
    pub state: Option<UnitState>,
}

impl Round {
    pub fn new(run: Arc<Run>) -> Arc<Self> {
        let units =
            run.graph.nodes.keys().map(|directory| (directory.clone(), OnceCell::new())).collect_sorted();
        let stored_outputs =
            run.graph.nodes.keys().map(|directory| (directory.clone(), OnceCell::new())).collect_sorted();
        Arc::new(Self { run, needs_reopening: false.into(), units, stored_outputs })
    }

    /// Returns a round that keeps the units which depend on no outputs for their files and state.
    pub fn create_successor(&self) -> Arc<Self> {
        let round = Self::new(self.run.clone());
        for (directory, cell) in &round.units {
            if let Some(unit) = self
                .find_opened_unit(directory)
                .filter(|unit| !unit.is_late_bound && unit.planned.lock().is_none())
            {
                let _ = cell.set(Ok(unit.clone()));
            }
        }
        round
    }

    pub fn find_opened_unit(&self, directory: &Path) -> Option<&Arc<OpenedUnit>> {
        self.units.get(directory)?.get()?.as_ref().ok()
    }

    /// Opens the selected units and the dependencies that they read, and lowers them to a project.
    pub async fn open_project(self: Arc<Self>) -> Result<Project, Diagnostics> {
        let (run, operation) = (&self.run, self.run.request.operation);
        if run.selected.is_empty() {
            let detail = "Filters or `exclude` blocks leave out every unit.";
            run.report_diagnostic(Diagnostic::warning("No unit is selected", detail));
        }
        let edges = run
            .order
            .iter()
            .filter_map(|directory| run.graph.nodes.get(directory))
            .flat_map(|node| node.list_edges());
        let read =
            edges.filter(|edge| edge.reads_outputs && operation.uses_state()).map(|edge| &edge.directory);
        let read: BTreeSet<_> = read.filter(|directory| !run.selected.contains(*directory)).collect_sorted();
        let directories: Vec<_> =
            read.into_iter().chain(&run.order).filter(|_| operation != Operation::Graph).collect();
        let units = self.open_units(&directories).await?;
        check_variables_are_declared(run, &units)?;

        let storage = self.combine_states(&units)?;
        let timeouts = units.iter().filter_map(|unit| unit.loaded.as_ref()?.variables.arguments.lock_timeout);
        let lock_timeout = timeouts.max();
        let configuration = snapshot::lower_tree(&self).await?;
        Ok(run.loader.create_project(configuration, Arc::new(storage), lock_timeout, self.clone()))
    }

    pub async fn open_storage(&self) -> Result<Storage, Diagnostics> {
        self.combine_states(&self.open_units(&Vec::from_iter(&self.run.order)).await?)
    }

    fn combine_states(&self, units: &[Arc<OpenedUnit>]) -> Result<Storage, Diagnostics> {
        let states = units.iter().filter_map(|unit| unit.state.clone()).collect();
        Storage::for_units(&self.run.directory, self.run.loader.options().environment.clone(), states)
    }

    async fn open_units(&self, directories: &[&PathBuf]) -> Result<Vec<Arc<OpenedUnit>>, Diagnostics> {
        collect_results(directories.iter().map(|directory| self.open_unit(directory)).collect()).await
    }

    fn open_unit<'a>(&'a self, directory: &'a Path) -> BoxFuture<'a, SharedResult<OpenedUnit>> {
        Box::pin(async move {
            let node = self.run.get_node(directory)?;
            let open = || async {
                self.create_opened_unit(directory).await.map_err(|errors| add_address(errors, &node.addr))
            };
            self.units[directory].get_or_init(open).await.clone()
        })
    }

    async fn create_opened_unit(&self, directory: &Path) -> SharedResult<OpenedUnit> {
        let (run, operation) = (&self.run, self.run.request.operation);
        let is_loaded = run.selected.contains(directory) && operation != Operation::Output;
        let mut config = run.evaluate_unit(directory, BTreeMap::new(), is_loaded).await?;
        // A unit that is only read needs no files but that of its backend.
        let is_relevant =
            |setting: &UnknownSetting| is_loaded || config.remote_state.is_none() || hides_state(setting);
        let is_late_bound = config
            .unknown_settings
            .iter()
            .any(|setting| hides_module(&setting.value) && is_relevant(&setting.value));
        if is_late_bound && operation.uses_state() {
            config = run
                .evaluate_unit(directory, self.read_dependency_outputs(directory).await?, is_loaded)
                .await?;
        }

        let (mut loaded, mut state) = (None, None);
        match find_unknown_setting(&config, hides_module) {
            _ if find_unknown_setting(&config, hides_state).is_some() => {}
            None if is_loaded => {
                let unit = run.load_unit(run.prepare_unit(config.clone()).await?).await?;
                state = operation.uses_state().then(|| run.open_loaded_state(&unit)).transpose()?;
                loaded = Some(unit);
            }
            // A pending file may declare the backend, which is checked again when the unit is bound.
            Some(_) if is_loaded && operation.uses_state() => {
                let unit = run.load_module(run.prepare_unit(config.clone()).await?).await;
                state = unit.ok().flatten().and_then(|unit| run.open_loaded_state(&unit).ok());
            }
            Some(_) if is_loaded => {}
            pending => {
                let may_lack_backend = pending.is_some() && config.remote_state.is_none();
                let (run, config) = (run.clone(), config.clone());
                let opened = run_blocking(move || run.open_unloaded_state(config)).await;
                state = if may_lack_backend { opened.ok() } else { Some(opened?) };
            }
        }
        let is_uncertain = state.is_none() || config.remote_state.is_none();
        if let Some(setting) = find_unknown_setting(&config, hides_module)
            .filter(|_| is_uncertain && is_loaded && run.request.is_destroy)
        {
            let detail = "This depends on an output that is not in any state, and may determine the unit's backend. \
                          Objects in that backend are not destroyed.";
            let warning = Diagnostic::warning("State may be elsewhere", detail).at(&setting.span);
            run.report_diagnostic(warning.with_address(&run.get_node(directory)?.addr));
        }
        Ok(Arc::new(OpenedUnit { config, is_late_bound, loaded, state, planned: Mutex::default() }))
    }

    /// Returns the stored outputs of the dependencies that have any.
    async fn read_dependency_outputs(
        &self,
        directory: &Path,
    ) -> Result<BTreeMap<PathBuf, Outputs>, Diagnostics> {
        let mut outputs = BTreeMap::new();
        for edge in self.run.get_node(directory)?.list_edges().iter().filter(|edge| edge.reads_outputs) {
            let stored = self.read_stored_outputs(&edge.directory).await?;
            if !stored.is_empty() {
                outputs.insert(edge.directory.clone(), Outputs::Actual(Value::object(stored)));
            }
        }
        Ok(outputs)
    }

    fn read_stored_outputs<'a>(&'a self, directory: &'a Path) -> BoxFuture<'a, Result<Values, Diagnostics>> {
        Box::pin(async move {
            let unit = self.open_unit(directory).await?;
            let Some(state) = unit.state.clone() else { return Ok(Values::new()) };
            let read = move || {
                state.read_outputs().map_err(|error| error.to_diagnostic("Cannot read the state").into())
            };
            let outputs = self.stored_outputs[directory].get_or_init(|| run_blocking(read)).await.clone();
            outputs.map_err(|errors| {
                self.run.get_node(directory).map_or(errors.clone(), |node| add_address(errors, &node.addr))
            })
        })
    }
}

/// Names the unit `addr` in each of `diagnostics` that has no address.
pub(super) fn add_address(mut diagnostics: Diagnostics, addr: &ComponentInstance) -> Diagnostics {
    for diagnostic in &mut diagnostics {
        diagnostic.address.get_or_insert_with(|| addr.to_string());
    }
    diagnostics
}

/// Awaits `futures`, a few at a time, and returns their values in order or all of their distinct errors.
async fn collect_results<T: Send>(
    futures: Vec<BoxFuture<'_, Result<T, Diagnostics>>>,
) -> Result<Vec<T>, Diagnostics> {
    let mut results = futures::stream::iter(futures).buffered(MAX_CONCURRENT_UNITS).boxed();
    let (mut values, mut errors, mut seen) = (Vec::new(), Vec::new(), std::collections::HashSet::new());
    while let Some(result) = results.next().await {
        match result {
            Ok(value) => values.push(value),
            Err(diagnostics) => {
                errors.extend(diagnostics.into_iter().filter(|error| seen.insert(error.clone())))
            }
        }
    }
    if errors.is_empty() { Ok(values) } else { Err(errors) }
}

/// Rejects a variable of the command line that no selected unit declares.
fn check_variables_are_declared(run: &Run, units: &[Arc<OpenedUnit>]) -> Result<(), Diagnostics> {
    let selected = || units.iter().filter(|unit| run.selected.contains(&unit.config.directory));
    for variable in &run.request.variables {
        if let Variable::Text { name, .. } = variable
            && selected().next().is_some()
            && selected().all(|unit| {
                unit.loaded
                    .as_ref()
                    .is_some_and(|unit| !unit.module.tree().module.variables.contains_key(name.as_str()))
            })
        {
            let detail = format!("No selected unit has a variable named {name:?}.");
            return Err(Diagnostic::error("Value for undeclared variable", detail).into());
        }
    }
    Ok(())
}
