//! Applies one component instance's plan, and updates its record in state.

use std::collections::BTreeSet;
use std::sync::Arc;

use lang::Failed;
use modeval::{ApplyProgress, ApplyRequest};
use stackaddrs::ProviderSlot;
use state::{Action, ApplyStage, ComponentPlan, ComponentRecord, InputLinks, Values, Write};

use super::fingerprint::PartialFingerprint;
use super::slots::Slots;
use super::{ComponentInstance, InstanceAction, InstanceResult};
use crate::eval::unclaimed::list_block_sources;
use crate::eval::{ApplyContext, Main};
use crate::variables::nullify_ephemeral_values;
use crate::{EventKind, Outcome};

/// The progress that a partly applied instance passes to its next stage.
#[derive(Default)]
pub(in crate::eval) struct StageProgress {
    module: Option<ApplyProgress>,
    /// The record to store after the last change, and the partial fingerprint to complete it with.
    final_record: Option<(ComponentRecord, PartialFingerprint)>,
}

impl ComponentInstance {
    pub(super) fn get_plan<'a>(&self, applying: &'a ApplyContext) -> Result<&'a ComponentPlan, Failed> {
        // `self.action` was derived from this entry, so it exists.
        applying.plan.components.get(&self.addr).ok_or(Failed)
    }

    pub(super) async fn apply_instance(
        self: &Arc<Self>,
        main: &Arc<Main>,
        applying: &ApplyContext,
    ) -> Result<InstanceResult, Failed> {
        self.wait_for_predecessors(main).await?;
        if self.action == InstanceAction::Skip {
            return Ok(InstanceResult::without_value(true));
        }
        let planned = self.get_plan(applying)?;
        // Closing an ephemeral resource may need the objects that are about to be destroyed.
        if let Some(component) = self.find_component(main).filter(|_| self.action.is_removal()) {
            component.close_ephemeral_outputs(main).await?;
        }
        main.wait_for_early_stages(applying, &self.addr).await?;
        let mut progress = self.begin_stage(main, applying)?;
        // A deferred unit may have no module.
        let outputs = if self.is_unit() && planned.header.deferral.is_some() {
            Ok(Values::new())
        } else if let Err(failed) = self.require_binding(main).await {
            Err(failed)
        } else if self.action == InstanceAction::Retain {
            self.apply_retained_instance(main, applying, planned, &mut progress).await
        } else {
            self.apply_removal(main, applying, planned, &mut progress).await
        };
        self.end_stage(main, applying, ApplyStage::Main, progress, outputs.is_ok())?;
        if let Some(result) = self.find_ignored_result(main) {
            return Ok(result);
        }
        Ok(InstanceResult { value: self.build_outputs_object(&outputs?), complete: !planned.has_deferrals() })
    }

    /// Whether the settings of the providers in `slots` are wholly known in `view`.
    pub async fn has_known_providers(
        self: &Arc<Self>,
        view: &Arc<Main>,
        slots: &BTreeSet<ProviderSlot>,
    ) -> bool {
        if self.is_unit() {
            return self.has_known_provider_blocks(view, slots).await;
        }
        let Ok(Slots { assigned, .. }) = Slots::evaluate_assignments(view, self).await else { return false };
        for slot in slots {
            let Some(Some(provider)) = assigned.get(slot) else { return false };
            if !provider.open_settings(view).await.is_ok_and(|settings| settings.is_wholly_known()) {
                return false;
            }
        }
        true
    }

    /// Runs the early deletes of this instance of `view`, whose providers are configured from prior outputs.
    pub async fn apply_early_stage(
        &self,
        main: &Main,
        view: &Arc<Main>,
        applying: &ApplyContext,
    ) -> Result<(), Failed> {
        self.apply_deletes(main, applying, ApplyStage::Early, Slots::evaluate_assignments(view, self).await?)
            .await
    }

    pub async fn apply_late_stage(&self, main: &Arc<Main>, applying: &ApplyContext) -> Result<(), Failed> {
        self.apply_deletes(main, applying, ApplyStage::Late, Slots::evaluate_assignments(main, self).await?)
            .await
    }

    /// Runs a delete-only stage. A delete evaluates no variable, so the module is instantiated without inputs.
    async fn apply_deletes(
        &self,
        main: &Main,
        applying: &ApplyContext,
        stage: ApplyStage,
        slots: Slots,
    ) -> Result<(), Failed> {
        let mut progress = self.begin_stage(main, applying)?;
        let module = self.create_module(main, Values::new(), Arc::new(slots));
        let (_, result) = self.run_stage(main, applying, module, stage, &mut progress).await;
        self.end_stage(main, applying, stage, progress, result.is_ok()).and(result)
    }

    fn begin_stage(&self, main: &Main, applying: &ApplyContext) -> Result<StageProgress, Failed> {
        main.check_not_cancelled()?;
        let progress = applying.stages.progress.lock().remove(&self.addr);
        progress.map_or_else(|| self.report_start(main).map(|()| StageProgress::default()), Ok)
    }

    /// Returns the outputs that could be evaluated, also after a failure.
    async fn run_stage(
        &self,
        main: &Main,
        applying: &ApplyContext,
        module: modeval::Instance,
        stage: ApplyStage,
        progress: &mut StageProgress,
    ) -> (Values, Result<(), Failed>) {
        let request = ApplyRequest {
            component: self.addr.clone(),
            plan: applying.plan.clone(),
            stored: main.state.clone(),
            writer: applying.writer.clone(),
            stage,
            progress: progress.module.take(),
        };
        let applied = match self.apply_module(main, applying, module, request).await {
            Ok(applied) => applied,
            Err(failed) => return (Values::new(), Err(failed)),
        };
        progress.module = Some(applied.progress);
        applying.checks.lock().extend(applied.checks);
        (applied.outputs, applied.result)
    }

    /// Saves `progress` for the next stage. After the last stage, completes the record and reports the outcome.
    fn end_stage(
        &self,
        main: &Main,
        applying: &ApplyContext,
        stage: ApplyStage,
        progress: StageProgress,
        succeeded: bool,
    ) -> Result<(), Failed> {
        let planned = self.get_plan(applying)?;
        let last_stage =
            if planned.module.has_stage(ApplyStage::Late) { ApplyStage::Late } else { ApplyStage::Main };
        if succeeded && stage != last_stage {
            applying.stages.progress.lock().insert(self.addr.clone(), progress);
            return Ok(());
        }
        if let Some(ApplyProgress { objects, .. }) =
            progress.module.filter(|_| succeeded && planned.is_complete())
        {
            if let Some((mut record, partial_fingerprint)) = progress.final_record {
                record.fingerprint = partial_fingerprint.with_state(&objects, &record.outputs);
                self.store_record(applying, Some(record));
            } else if self.action.is_removal() && objects.is_empty() {
                self.store_record(applying, None);
            }
        }
        let outcome = match planned.header.deferral {
            _ if !succeeded => Outcome::Failed,
            Some(_) => Outcome::Deferred,
            None => Outcome::Applied,
        };
        applying.finished.lock().insert(self.addr.clone());
        main.reporter.emit_event(EventKind::ComponentApplied { component: self.addr.clone(), outcome });
        Ok(())
    }

    async fn wait_for_predecessors(&self, main: &Arc<Main>) -> Result<(), Failed> {
        match self.find_component(main) {
            Some(component) if !self.action.is_removal() => component.wait_until_ready(main).await.map(drop),
            _ => main
                .get_claims()
                .await?
                .order
                .wait_for_dependents(main, &self.addr.to_component())
                .await
                .map(drop),
        }
    }

    async fn apply_retained_instance(
        &self,
        main: &Arc<Main>,
        applying: &ApplyContext,
        planned: &ComponentPlan,
        progress: &mut StageProgress,
    ) -> Result<Values, Failed> {
        let (module, slots) = self.instantiate_module(main).await?;
        if planned.header.deferral.is_some() {
            let (outputs, result) = self.run_stage(main, applying, module, ApplyStage::Main, progress).await;
            return result.map(|()| outputs);
        }
        let links = match self.find_component(main) {
            Some(component) => component.get_input_links(main).await?,
            None => Arc::default(),
        };
        let known = planned.header.fingerprint.clone().unwrap_or_default();
        let partial_fingerprint = PartialFingerprint::compute_missing_digests(
            main,
            &applying.digests,
            known,
            &module.inputs,
            &slots,
        )
        .await?;
        let old = &self.get_stored_state(main).record;
        let mut record = ComponentRecord {
            sources: list_block_sources(main, &self.addr.name, &self.config, &self.scope),
            ..old.clone()
        };
        // A refresh changes no object, so the stored inputs and dependencies remain valid.
        let is_refresh = planned.header.action == Action::Read;
        if !is_refresh || main.get_stored_component(&self.addr).is_none() {
            record.inputs = nullify_ephemeral_values(&module.inputs);
            record.inputs.values_mut().for_each(|value| *value = value.replace_unknown_with_null());
            // Until every change is applied, some objects may still use the old dependencies.
            record.links = merge_links(old, &links);
            record.dependencies = record.dependencies.union(&planned.header.dependencies);
        }
        // This is committed with the first intent, so no object exists without the record that is needed to destroy
        // it.
        if planned.module.has_changes() || !planned.module.prior.is_empty() {
            self.store_record(applying, Some(record.clone()));
        }

        let (outputs, result) = self.run_stage(main, applying, module, ApplyStage::Main, progress).await;
        // Refreshing never makes a value known, so a root module stores the known parts of its outputs.
        let keeps_parts = is_refresh && (main.tree.root_module.is_some() || self.is_unit());
        let known = outputs.iter().filter(|(_, value)| keeps_parts || value.is_wholly_known());
        let declared = &self.get_program().module().outputs;
        record.outputs.retain(|name, _| result.is_err() && declared.contains_key(name));
        record.outputs.extend(known.map(|(name, value)| (name.clone(), value.replace_unknown_with_null())));
        let completes = result.is_ok() && planned.is_complete() && !is_refresh;
        if !completes || planned.module.has_stage(ApplyStage::Late) {
            self.store_record(applying, Some(record.clone()));
        }
        if completes {
            record.dependencies.clone_from(&planned.header.dependencies);
            record.links = Some(links).filter(|links| !links.is_empty() || !record.dependencies.is_empty());
            progress.final_record = Some((record, partial_fingerprint));
        }
        result.map(|()| outputs)
    }

    async fn apply_removal(
        &self,
        main: &Arc<Main>,
        applying: &ApplyContext,
        planned: &ComponentPlan,
        progress: &mut StageProgress,
    ) -> Result<Values, Failed> {
        if planned.header.deferral.is_some() || main.get_stored_component(&self.addr).is_none() {
            return Ok(Values::new());
        }
        let (module, _) = self.instantiate_module(main).await?;
        let (outputs, result) = self.run_stage(main, applying, module, ApplyStage::Main, progress).await;
        result.map(|()| outputs)
    }

    /// Enqueues `record` without a separate commit. Writes are ordered, so it is durable before any dependent's
    /// intent.
    fn store_record(&self, applying: &ApplyContext, record: Option<ComponentRecord>) {
        applying.writer.enqueue_writes(vec![Write::Component(self.addr.clone(), record)]);
    }
}

/// Merges the stored links with the `configured` ones. Returns `None` if the dependencies were stored without
/// links.
fn merge_links(stored: &ComponentRecord, configured: &Arc<InputLinks>) -> Option<Arc<InputLinks>> {
    let Some(mut links) = stored.links.clone() else {
        return Some(configured.clone()).filter(|links| stored.dependencies.is_empty() && !links.is_empty());
    };
    if links != *configured {
        for (name, link) in configured.iter() {
            let merged = Arc::make_mut(&mut links).entry(name.clone());
            merged.and_modify(|merged| merged.merge(link)).or_insert_with(|| link.clone());
        }
    }
    Some(links)
}
