//! Runs a unit's validation, plan and apply between its hooks.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures::future::BoxFuture;
use lang::{Diagnostic, Failed, Phase, Type, Value};
use modeval::{Applied, ApplyRequest};
use state::{Action, ApplyStage, ComponentHeader, ComponentPlan, Deferral, ModulePlan, PlanMode, Values};

use super::{BoundUnit, build_environment};
use crate::eval::instance::{ComponentInstance, InstanceResult};
use crate::eval::{ApplyContext, Main, PhaseContext, PlanContext};
use crate::report::{ModuleObserver, Reporter};
use crate::{ErrorAction, EventKind, Events, UnitStep};

impl ComponentInstance {
    /// Replaces the parts of `module` that a bound unit has of its own.
    pub(in crate::eval::instance) fn adapt_to_unit(
        &self,
        main: &Main,
        module: modeval::Instance,
    ) -> modeval::Instance {
        let Some(unit) = self.get_bound_unit() else { return module };
        // Settings that are still unknown after a round, although no input is, never become known in a plan.
        let is_later_round =
            matches!(&main.phase_context, PhaseContext::Plan(planning) if !planning.is_first_round);
        modeval::Instance {
            program: unit.program.clone(),
            environment: unit.environment.clone(),
            paths: Default::default(),
            observer: self.create_unit_observer(main, unit),
            providers: None,
            inputs: unit.inputs.clone(),
            input_spans: unit.binding.input_spans.clone(),
            locate_input: None,
            allows_provider_deferral: !is_later_round || !unit.inputs.values().all(Value::is_wholly_known),
            ..module
        }
    }

    fn create_unit_observer(&self, main: &Main, unit: &BoundUnit) -> Arc<ModuleObserver> {
        let (mut reporter, errors) = (main.reporter.clone(), unit.captured_errors.clone());
        if unit.binding.hooks.reads_errors() {
            let target = reporter;
            reporter = Reporter::new(Events::new(move |event| match event.kind {
                EventKind::Diagnostic(error) if error.is_error() => errors.lock().push(error),
                EventKind::Diagnostic(warning) => target.report_diagnostic(warning),
                kind => target.emit_event(kind),
            }));
        }
        Arc::new(ModuleObserver { reporter, component: Some(self.addr.clone()), qualifies_addresses: true })
    }

    /// Runs `work` within the limit on concurrent units, and then stops the unit's idle provider processes.
    pub(in crate::eval::instance) async fn run_with_providers<T>(
        &self,
        main: &Main,
        work: BoxFuture<'_, T>,
    ) -> T {
        let (Some(unit), Some(units)) = (self.get_bound_unit(), &main.tree.units) else { return work.await };
        let _permit = units.loader.acquire_permit(&unit.plugins).await;
        let result = work.await;
        for plugin in &unit.plugins.own {
            plugin.release_idle_processes().await;
        }
        result
    }

    /// Validates the module of a bound unit, unless an earlier phase has.
    pub(in crate::eval::instance) async fn validate_unit_module(&self, main: &Main) -> Result<(), Failed> {
        let unit =
            self.get_bound_unit().filter(|unit| !unit.binding.module.is_validated.load(Ordering::Relaxed));
        let Some(unit) = unit else { return Ok(()) };
        let variables = unit.environment.variables.clone();
        let environment = build_environment(
            &main.environment,
            &unit.binding,
            &unit.plugins,
            variables,
            Phase::Validate,
            None,
        );
        let observer = self.create_unit_observer(main, unit);
        modeval::validate_program(&unit.program, &environment, observer, main.is_validating()).await?;
        unit.binding.module.is_validated.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Returns the declared outputs as unknown values, so that a dependent's reference to another is an error.
    pub(in crate::eval::instance) async fn validate_unit(
        self: &Arc<Self>,
        main: &Arc<Main>,
    ) -> Result<InstanceResult, Failed> {
        let unit = match self.bind_unit(main).await? {
            Ok(unit) => unit,
            Err(Deferral { blocked_by, .. }) => {
                let detail = format!("Its module cannot be loaded without {blocked_by}.");
                let warning = Diagnostic::warning("Unit not validated", detail).with_address(&self.addr);
                main.reporter.report_diagnostic(warning);
                return Ok(InstanceResult::without_value(true));
            }
        };
        let result = self.run_with_providers(main, Box::pin(self.validate_unit_module(main))).await;
        self.finish_unit_step(main, UnitStep { is_final: true, ..UnitStep::default() }, result).await?;
        let names = unit.program.module().outputs.keys();
        let value = Value::object(names.map(|name| (name.clone(), Value::unknown(Type::Dynamic))));
        Ok(InstanceResult { value, complete: true })
    }

    pub(in crate::eval::instance) async fn plan_unit(
        self: &Arc<Self>,
        main: &Arc<Main>,
        planning: &PlanContext,
    ) -> Result<InstanceResult, Failed> {
        if let Err(deferral) = self.bind_unit(main).await? {
            return self.defer_unit(main, planning, deferral).await;
        }
        loop {
            let work = Box::pin(async {
                self.validate_unit_module(main).await?;
                self.plan_retained_instance(main, planning).await
            });
            let result = self.run_with_providers(main, work).await;
            let outcome = result.as_ref().map(drop).map_err(|failed| *failed);
            match self.finish_unit_step(main, UnitStep::default(), outcome).await? {
                None => return result,
                Some(ErrorAction::Retry) => main.check_not_cancelled()?,
                Some(_) => return Ok(self.build_ignored_result(main, Values::new())),
            }
        }
    }

    /// Records a plan without changes for a unit whose module cannot be loaded yet.
    async fn defer_unit(
        &self,
        main: &Arc<Main>,
        planning: &PlanContext,
        deferral: Deferral,
    ) -> Result<InstanceResult, Failed> {
        let dependencies = self.find_component(main).ok_or(Failed)?.get_dependencies(main).await?;
        let header = ComponentHeader {
            action: main.get_stored_component(&self.addr).map_or(Action::Create, |_| Action::Update),
            dependencies: dependencies.addresses.clone(),
            deferral: Some(deferral),
            ..ComponentHeader::default()
        };
        let mut module = ModulePlan::default();
        module.summary.mode = planning.mode;
        self.report_start(main)?;
        Ok(InstanceResult::without_value(self.record_plan(main, planning, ComponentPlan { header, module })))
    }

    /// Applies one stage. For a unit, also runs the hooks that precede or follow that stage.
    pub(in crate::eval::instance) async fn apply_module(
        &self,
        main: &Main,
        applying: &ApplyContext,
        module: modeval::Instance,
        request: ApplyRequest,
    ) -> Result<Applied, Failed> {
        let Some(unit) = self.get_bound_unit() else { return Ok(module.apply(request).await) };
        let (planned, stage) = (self.get_plan(applying)?, request.stage);
        let mut dependencies = planned.header.dependencies.list_members().into_iter();
        let step = UnitStep {
            has_changes: planned.module.has_changes(),
            has_deferrals: planned.has_deferrals(),
            is_final: stage != ApplyStage::Main,
            follows_changes: applying.plan.header.mode == PlanMode::Destroy
                || dependencies.any(|dependency| {
                    let planned = applying.plan.components.get(&dependency.to_instance(None));
                    planned.is_some_and(|planned| planned.module.has_changes())
                }),
        };
        if stage != ApplyStage::Late
            && let Err(errors) = unit.binding.hooks.start_apply(step).await
        {
            unit.captured_errors.lock().extend(self.add_unit_address(errors));
            if let Some(ErrorAction::Ignore { .. }) = self.finish_unit_step(main, step, Err(Failed)).await? {
                *unit.ignored_outputs.lock() = Some(Values::new());
            }
            return Err(Failed);
        }
        let mut applied = self.run_with_providers(main, Box::pin(module.apply(request))).await;
        let last_stage =
            if planned.module.has_stage(ApplyStage::Late) { ApplyStage::Late } else { ApplyStage::Main };
        if stage == last_stage || applied.result.is_err() {
            match self.finish_unit_step(main, step, applied.result).await {
                Ok(None) => unit.record_applied_digest(main, planned),
                Ok(Some(ErrorAction::Ignore { .. })) => {
                    *unit.ignored_outputs.lock() = Some(applied.outputs.clone());
                }
                Ok(Some(_)) | Err(Failed) => applied.result = Err(Failed),
            }
        }
        Ok(applied)
    }
}
