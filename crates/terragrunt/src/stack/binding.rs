//! Binds a unit to the outputs of its dependencies in one phase.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures::future::BoxFuture;
use lang::{CollectSorted, Diagnostic, Diagnostics, Failed, Phase, Str, Value};
use stackeval::{Binding, Project, UnitBinding, UnitHost};
use state::Values;

use super::SharedResult;
use super::evaluation::{describe_setting, find_unknown_setting, hides_module};
use super::hooks::StepHooks;
use super::module::{LoadedUnit, collect_inputs};
use super::opening::{OpenedUnit, Round};
use crate::language::{Outputs, UnitConfig, UnknownSetting};
use crate::unit::format_input_variables;

impl UnitHost for Round {
    fn bind_unit<'a>(
        &'a self,
        name: &'a Str,
        outputs: Values,
        phase: Phase,
    ) -> BoxFuture<'a, Result<Binding, Diagnostics>> {
        Box::pin(async move {
            let unit = self.run.directories.get(name).and_then(|directory| self.find_opened_unit(directory));
            let unit = unit.ok_or_else(|| {
                Diagnostic::error("Internal error", "The unit was not opened. This is a bug in Cairn.")
            })?;
            let config = self.evaluate_with_outputs(unit, outputs, phase).await?;
            let is_needed = |setting: &UnknownSetting| {
                hides_module(setting) || super::hooks::needs_hook(&self.run, setting, phase)
            };
            if let Some(setting) = find_unknown_setting(&config, is_needed) {
                return Ok(Binding::Deferred { blocked_by: describe_setting(setting) });
            }

            let (mut loaded, mut is_reloaded) = self.select_module(unit, config, phase).await?;
            if StepHooks::new(&self.run, &loaded.prepared, phase).run_before_planning().await? {
                (loaded, is_reloaded) = (self.run.load_unit(loaded.prepared).await?, true);
            }
            if is_reloaded && phase == Phase::Plan {
                *unit.planned.lock() = Some(loaded.clone());
                let state = self.run.open_loaded_state(&loaded)?;
                if unit.state.as_ref().is_none_or(|opened| opened.location() != state.location()) {
                    self.needs_reopening.store(true, Ordering::Relaxed);
                    return Ok(Binding::Deferred {
                        blocked_by: "the outputs that determine its backend".into(),
                    });
                }
            }
            self.build_binding(unit, loaded, phase).map(|binding| Binding::Ready(Box::new(binding)))
        })
    }

    fn needs_reopening(&self) -> bool {
        // The state of a unit that is only read may be located by the outputs that the last round has stored.
        let mut units = self.run.graph.nodes.keys().filter_map(|directory| self.find_opened_unit(directory));
        self.needs_reopening.load(Ordering::Relaxed)
            || units.any(|unit| unit.is_late_bound && unit.loaded.is_none())
    }

    fn reopen_project(self: Arc<Self>) -> BoxFuture<'static, Result<Project, Failed>> {
        Box::pin(async move {
            self.create_successor().open_project().await.map_err(|errors| {
                errors.into_iter().for_each(|error| self.run.report_diagnostic(error));
                Failed
            })
        })
    }

    fn wait_for_retry(&self) -> BoxFuture<'_, bool> {
        Box::pin(async move {
            let Some(delay) = self.run.progress.lock().retry_delay.take() else { return false };
            tokio::time::sleep(delay).await;
            true
        })
    }
}

impl Round {
    async fn evaluate_with_outputs(
        &self,
        unit: &OpenedUnit,
        outputs: Values,
        phase: Phase,
    ) -> SharedResult<UnitConfig> {
        let (run, directory) = (&self.run, &unit.config.directory);
        if !run.get_node(directory)?.list_edges().iter().any(|edge| edge.reads_outputs) {
            return Ok(unit.config.clone());
        }
        let outputs = outputs
            .into_iter()
            .filter_map(|(name, value)| Some((run.directories.get(&name)?.clone(), Outputs::Actual(value))));
        let config = run.evaluate_unit(directory, outputs.collect_sorted(), true).await?;
        if phase == Phase::Validate && find_unknown_setting(&config, hides_module).is_some() {
            return Ok(self.evaluate_with_mocks(directory).await.unwrap_or(config));
        }
        Ok(config)
    }

    /// Validation changes nothing, so it may load a module that is generated from mock outputs.
    async fn evaluate_with_mocks(&self, directory: &Path) -> SharedResult<UnitConfig> {
        let edges = self.run.get_node(directory)?.list_edges().iter();
        let outputs: BTreeMap<PathBuf, _> = edges
            .map(|edge| (edge.directory.clone(), Outputs::Stored(Value::object(Values::new()))))
            .collect_sorted();
        self.run.evaluate_unit(directory, outputs, true).await
    }

    /// Returns the unit's module for `config`, and whether it has been loaded again.
    async fn select_module(
        &self,
        unit: &OpenedUnit,
        config: Arc<UnitConfig>,
        phase: Phase,
    ) -> Result<(LoadedUnit, bool), Diagnostics> {
        let planned = unit.planned.lock().clone().filter(|_| phase == Phase::Apply || !unit.is_late_bound);
        let Some(loaded) = planned.or_else(|| unit.loaded.clone().filter(|_| !unit.is_late_bound)) else {
            return Ok((self.run.load_unit(self.run.prepare_unit(config).await?).await?, true));
        };
        // Another binding may have generated other files since, and the credentials of a role expire.
        let prepared = match unit.is_late_bound || config.iam_role.is_some() {
            true => self.run.prepare_unit(loaded.prepared.config.clone()).await?,
            false => loaded.prepared,
        };
        Ok((LoadedUnit { prepared: prepared.with_config(config), ..loaded }, false))
    }

    fn build_binding(
        &self,
        unit: &OpenedUnit,
        loaded: LoadedUnit,
        phase: Phase,
    ) -> Result<UnitBinding, Diagnostics> {
        let LoadedUnit { prepared, module, variables } = loaded;
        let (config, given) = (&prepared.config, collect_inputs(&prepared.config));
        let (mut inputs, mut input_spans, mut errors) = (Values::new(), BTreeMap::new(), Vec::new());
        for (name, variable) in &module.tree().module.variables {
            let input = if given.is_known() { given.get(name) } else { Some(&given) };
            let span = config.inputs.get(name).map(|input| &input.span);
            match variables.resolve_variable(variable, input, span.unwrap_or(&config.span)) {
                Ok(value) => inputs.extend(value.map(|value| (name.clone(), value))),
                Err(diagnostics) => errors.extend(diagnostics),
            }
            input_spans.extend(span.map(|span| (name.clone(), span.clone())));
        }
        if !errors.is_empty() {
            return Err(errors);
        }
        let mut environment = format_input_variables(&given);
        environment.extend(prepared.build_environment(self.run.request.operation.get_command()));
        Ok(UnitBinding {
            workspace: unit
                .state
                .as_ref()
                .map_or(config::DEFAULT_DEPLOYMENT, |state| state.workspace())
                .into(),
            skip_refresh: variables.arguments.skip_refresh,
            parallelism: variables.arguments.parallelism,
            hooks: Arc::new(StepHooks::new(&self.run, &prepared, phase)),
            module,
            environment,
            inputs,
            input_spans,
        })
    }
}
