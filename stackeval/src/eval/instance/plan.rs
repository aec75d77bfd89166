//! Plans one component instance.

use std::sync::Arc;

use lang::{Diagnostic, Failed};
use state::{Action, ComponentHeader, ComponentPlan, Deferral, PlanMode, Values};

use super::fingerprint::{PartialFingerprint, is_no_op};
use super::slots::Slots;
use super::{ComponentInstance, InstanceAction, InstanceResult};
use crate::eval::component::build_prerequisite_deferral;
use crate::eval::selection::SelectionExtent;
use crate::eval::{Main, Pending, PhaseContext, PlanContext};
use crate::variables::nullify_ephemeral_values;
use crate::{Changes, EventKind};

/// The result of the refresh that precedes a destroy plan. Refreshes run in dependency order, and destroys in
/// reverse.
pub(super) struct Refreshed {
    /// The outputs that references to the instance read, in the plan and in its apply.
    pub outputs: Values,
    inputs: Values,
    module: modeval::Refreshed,
    slots: Arc<Slots>,
}

impl ComponentInstance {
    pub(super) async fn plan_instance(
        self: &Arc<Self>,
        main: &Arc<Main>,
        planning: &PlanContext,
    ) -> Result<InstanceResult, Failed> {
        if self.action == InstanceAction::Retain && self.is_unit() {
            return Box::pin(self.plan_unit(main, planning)).await;
        }
        if self.action == InstanceAction::Retain {
            return self.plan_retained_instance(main, planning).await;
        }
        let Some(stored) = main.get_stored_component(&self.addr) else {
            return Ok(InstanceResult::without_value(true));
        };
        let complete = if self.action == InstanceAction::Forget {
            let deferral = self.await_dependents(main, planning).await?;
            let module = modeval::plan_forget(stored, deferral.clone());
            let dependencies = stored.record.dependencies.clone();
            let header = ComponentHeader {
                action: Action::Forget,
                inputs: stored.record.inputs.clone(),
                dependencies,
                deferral,
                fingerprint: None,
            };
            self.record_plan(main, planning, ComponentPlan { header, module })
        } else {
            let (refreshed, deferral) =
                tokio::join!(self.get_refreshed(main), self.await_dependents(main, planning));
            // The destroy is planned even if a dependent failed, because that step closes ephemeral resources.
            let refreshed = refreshed?;
            let work =
                Box::pin(self.plan_destroy(main, planning, &refreshed, deferral.clone().unwrap_or_default()));
            let complete = self.run_with_providers(main, work).await;
            let complete = self.finish_destroy_step(main, complete).await;
            deferral.and(complete)?
        };
        Ok(InstanceResult::without_value(complete))
    }

    pub(super) async fn plan_retained_instance(
        &self,
        main: &Arc<Main>,
        planning: &PlanContext,
    ) -> Result<InstanceResult, Failed> {
        let (module, slots) = self.instantiate_module(main).await?;
        let (mut deferral, mut dependencies) = (self.status.deferral.clone(), state::SharedSet::default());
        if let Some(component) = self.find_component(main) {
            deferral = deferral.or(component.wait_until_ready(main).await?);
            dependencies = component.get_dependencies(main).await?.addresses.clone();
        }
        let unit = self.get_bound_unit();
        deferral = deferral.or(unit.and_then(|unit| unit.deferral.clone()));
        let stored = self.get_stored_state(main);
        let imports = main.evaluate_imports(self.get_stack_id(), &self.addr).await?;
        let options =
            modeval::PlanOptions { deferral: deferral.clone(), imports, ..self.build_plan_options(planning) };
        let fixed = self.add_path_entries(
            main,
            PartialFingerprint::compute_static_digests(&planning.digests, self, &dependencies),
        );
        let partial_fingerprint = PartialFingerprint::compute_missing_digests(
            main,
            &planning.digests,
            fixed,
            &module.inputs,
            &slots,
        )
        .await?;
        if planning.changed_only
            && unit
                .map_or_else(|| partial_fingerprint.matches_state(stored), |unit| unit.may_be_unchanged(main))
            && self.may_skip(main, &module, &options).await?
        {
            slots.wait_for_validation(main).await?;
            planning.skipped.lock().insert(self.addr.clone());
            return Ok(InstanceResult {
                value: self.build_outputs_object(&stored.record.outputs),
                complete: true,
            });
        }
        self.report_start(main)?;
        let inputs = nullify_ephemeral_values(&module.inputs);
        let (action, module) = match (&planning.import, planning.mode) {
            (Some(import), _) => {
                (Action::Read, module.plan_import(stored, import.addr.item.clone(), import.id.clone()).await)
            }
            (None, PlanMode::RefreshOnly) => (Action::Read, module.plan_refresh(stored, options).await),
            (None, _) if main.get_stored_component(&self.addr).is_some() => {
                (Action::Update, module.plan(stored, options).await)
            }
            (None, _) => (Action::Create, module.plan(stored, options).await),
        };
        slots.wait_for_validation(main).await?;
        let module = module?;
        let value = self.build_outputs_object(&module.summary.outputs);
        let header = ComponentHeader {
            action,
            inputs,
            dependencies,
            deferral,
            fingerprint: Some(partial_fingerprint.known),
        };
        Ok(InstanceResult {
            value,
            complete: self.record_plan(main, planning, ComponentPlan { header, module }),
        })
    }

    /// Whether an instance with an unchanged fingerprint can be skipped. Functions, data sources and providers may
    /// read the clock, files or the environment, so this runs a plan, without refreshing remote objects.
    async fn may_skip(
        &self,
        main: &Main,
        module: &modeval::Instance,
        options: &modeval::PlanOptions,
    ) -> Result<bool, Failed> {
        if options.deferral.is_some() || !options.replace.is_empty() {
            return Ok(false);
        }
        let stored = self.get_stored_state(main);
        let options = modeval::PlanOptions { skip_remote_refresh: true, ..options.clone() };
        let mut plan = module.clone().plan(stored, options).await?;
        // A unit's state has no null outputs.
        plan.summary.outputs.retain(|_, value| !self.is_unit() || !value.is_null());
        Ok(is_no_op(&plan, stored))
    }

    /// Refreshes the instance once. If it is not in state, this runs only when its outputs are read.
    pub(super) fn get_refreshed<'a>(self: &'a Arc<Self>, main: &'a Arc<Main>) -> Pending<'a, Arc<Refreshed>> {
        main.compute_once(&self.refreshed, self, Self::refresh_module)
    }

    async fn refresh_module(self: Arc<Self>, main: Arc<Main>) -> Result<Arc<Refreshed>, Failed> {
        let PhaseContext::Plan(planning) = &main.phase_context else { return Err(Failed) };
        self.require_binding(&main).await?;
        let (module, slots) = self.instantiate_module(&main).await?;
        self.report_start(&main)?;
        let inputs = nullify_ephemeral_values(&module.inputs);
        let stored = self.get_stored_state(&main);
        let work = Box::pin(async {
            self.validate_unit_module(&main).await?;
            module.refresh_for_destroy(stored, self.build_plan_options(planning)).await
        });
        let module = match self.run_with_providers(&main, work).await {
            Ok(module) => module,
            Err(failed) => return self.finish_destroy_step(&main, Err(failed)).await,
        };
        let mut outputs = module.outputs().clone();
        // An unknown output never becomes known during a destroy. Use the stored value, so that dependents can be
        // destroyed.
        for (name, value) in outputs.iter_mut().filter(|(_, value)| !value.is_wholly_known()) {
            if let Some(stored_value) = stored.record.outputs.get(name) {
                value.clone_from(stored_value);
            }
        }
        let refreshed = Refreshed { outputs, inputs, module, slots };
        if main.get_stored_component(&self.addr).is_none() {
            self.plan_destroy(&main, planning, &refreshed, None).await?;
        }
        Ok(Arc::new(refreshed))
    }

    async fn plan_destroy(
        &self,
        main: &Main,
        planning: &PlanContext,
        refreshed: &Refreshed,
        deferral: Option<Deferral>,
    ) -> Result<bool, Failed> {
        let mut module = refreshed.module.plan_destroy(deferral.clone()).await?;
        refreshed.slots.wait_for_validation(main).await?;
        module.summary.outputs = refreshed.outputs.clone();
        let dependencies = self.get_stored_state(main).record.dependencies.clone();
        let header = ComponentHeader {
            action: Action::Delete,
            inputs: refreshed.inputs.clone(),
            dependencies,
            deferral,
            fingerprint: None,
        };
        Ok(self.record_plan(main, planning, ComponentPlan { header, module }))
    }

    /// Waits for the plans of the instance's dependents, and returns a deferral if it cannot be removed in this
    /// round.
    async fn await_dependents(
        &self,
        main: &Arc<Main>,
        planning: &PlanContext,
    ) -> Result<Option<Deferral>, Failed> {
        let order = &main.get_claims().await?.order;
        let component = self.addr.to_component();
        if main.phase_context.has_targets()
            && planning.selection.get_extent(&self.addr) == SelectionExtent::Whole
            && let Some(dependent) = order.find_untargeted_dependent(main, &component)
        {
            let detail = format!(
                "{} depends on {}, and must be changed first. Target it too.",
                dependent.addr, self.addr
            );
            return Err(main
                .reporter
                .report_error(Diagnostic::error("Dependent left out", detail).at(&self.config.block.span)));
        }
        let incomplete = order.wait_for_dependents(main, &component).await?;
        Ok(self.status.deferral.clone().or(incomplete.as_ref().map(build_prerequisite_deferral)))
    }

    fn build_plan_options(&self, planning: &PlanContext) -> modeval::PlanOptions {
        let replace = planning.replace.iter().filter(|addr| addr.component == self.addr);
        modeval::PlanOptions {
            skip_refresh: planning.skip_refresh
                || (planning.mode != PlanMode::RefreshOnly
                    && self.get_bound_unit().is_some_and(|unit| unit.binding.skip_refresh)),
            skip_remote_refresh: false,
            minimal_refresh: planning.minimal_refresh,
            task: match (&planning.task, planning.selection.get_extent(&self.addr)) {
                // The dependencies of the action's component are only refreshed.
                (modeval::PlanTask::Invoke(_), SelectionExtent::Whole) => modeval::PlanTask::Changes,
                (task, _) => task.clone(),
            },
            targets: match planning.selection.get_extent(&self.addr) {
                SelectionExtent::Part(targets) => Some(targets),
                SelectionExtent::Whole | SelectionExtent::Nothing => None,
            },
            excludes: planning.selection.list_excluded_targets(&self.addr),
            replace: replace.map(|addr| addr.item.clone()).collect(),
            deferral: None,
            imports: Vec::new(),
        }
    }

    pub(super) fn report_start(&self, main: &Main) -> Result<(), Failed> {
        main.check_not_cancelled()?;
        main.reporter.emit_event(EventKind::ComponentStarted { component: self.addr.clone() });
        Ok(())
    }

    /// Adds `plan` to `planning`. Returns `true` if it has no deferrals.
    pub(super) fn record_plan(&self, main: &Main, planning: &PlanContext, plan: ComponentPlan) -> bool {
        let complete = !plan.has_deferrals();
        let changes = Changes::from_module_plan(&plan.module);
        planning.planned.lock().insert(self.addr.clone(), plan);
        main.reporter.emit_event(EventKind::ComponentPlanned { component: self.addr.clone(), changes });
        complete
    }
}
