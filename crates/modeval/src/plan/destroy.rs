//! Plans that destroy or forget all objects of a component instance.

use std::sync::Arc;

use lang::schema::{Attribute, Block};
use lang::{Failed, Marks, Type, Value};
use parking_lot::Mutex;
use stackaddrs::Mode;
use state::{
    Action, ChangeHeader, ComponentState, Deferral, ExecutionGraph, ModulePlan, ModuleSummary, Object,
    Operation, PlanMode, ResourceChange, Step, Values,
};

use super::actions::plan_actions;
use super::builder::{ExistingObject, PlanBuilder};
use super::graph;
use super::outputs::Outputs;
use super::partial::report_partial_plan;
use super::pass::assemble_plan;
use super::removal::{plan_removal, warn_of_forgotten_objects};
use super::scheduler::BlockScheduler;
use crate::eval::{EvalContext, Outcome};
use crate::resource::ResourceClient;

/// A component instance whose objects are refreshed, ready to have their deletes planned.
pub struct Refreshed {
    scheduler: Arc<BlockScheduler>,
    root: EvalContext,
    builder: Mutex<Option<PlanBuilder>>,
    outputs: Outputs,
}

impl Refreshed {
    pub(super) fn new(
        scheduler: Arc<BlockScheduler>,
        root: EvalContext,
        builder: PlanBuilder,
        outputs: Outputs,
    ) -> Self {
        Self { scheduler, root, builder: Mutex::new(Some(builder)), outputs }
    }

    /// The output values that references to the instance read while it is being destroyed.
    pub fn outputs(&self) -> &Values {
        &self.outputs.values
    }

    /// Plans every delete, as deferred if `deferral` is set. Must be called exactly once.
    pub async fn plan_destroy(&self, deferral: Option<Deferral>) -> Result<ModulePlan, Failed> {
        let plan =
            Box::pin(self.plan_deletes(deferral.or(self.scheduler.planner.inputs.options.deferral.clone())))
                .await;
        self.root.finish_run(plan).await
    }

    async fn plan_deletes(&self, deferral: Option<Deferral>) -> Outcome<ModulePlan> {
        let (root, inputs) = (&self.root, &self.scheduler.planner.inputs);
        let builder = self.builder.lock().take();
        let mut builder = builder.ok_or_else(|| root.report_internal_error("a destroy was planned twice"))?;
        let mut existing = std::mem::take(&mut builder.existing);
        existing.retain(|object| inputs.selection.selects_instance(&object.resource.addr.instance));
        let jobs =
            existing.into_iter().map(|ExistingObject { resource, live, deferral: refresh_deferral }| {
                let (inputs, deferral) = (inputs.clone(), deferral.clone().or(refresh_deferral));
                move || async move {
                    let client =
                        if deferral.is_none() { ResourceClient::try_connect(&resource).await? } else { None };
                    let (change, provider_deferral) =
                        plan_removal(&inputs, &resource, client.as_ref(), &live).await?;
                    drop(client);
                    Ok((resource, change, deferral.or(provider_deferral)))
                }
            });
        let removals = root.run_jobs(jobs.collect()).await?;
        for (resource, change, _) in removals.iter().filter(|(.., deferral)| deferral.is_none()) {
            builder.record_triggers(resource, change);
        }
        let actions = plan_actions(&self.scheduler, root, std::mem::take(&mut builder.triggers)).await;
        // An action may have read a block outside the targets, which left a reference cycle in the builder.
        self.scheduler.planner.take_builder();
        let (invocations, mut deferred_objects) = actions?;
        for (resource, change, deferral) in removals {
            let deferral = deferral.or_else(|| deferred_objects.remove(&resource.addr));
            builder.record_change(None, change, deferral);
        }
        root.wait_for_provider_validation().await?;
        let outputs =
            Outputs { values: self.outputs.values.clone(), untargeted: self.outputs.untargeted.clone() };
        if root.has_errors() {
            return Err(report_partial_plan(inputs, root, builder, PlanMode::Destroy, Some(outputs)));
        }
        let mut plan = assemble_plan(inputs, root, builder, PlanMode::Destroy, outputs);
        plan.summary.invocations = invocations;
        warn_of_forgotten_objects(root, &plan);
        graph::build_execution_graph(root.program(), &mut plan).map_err(|error| root.report_error(error))?;
        Ok(plan)
    }
}

/// Plans to remove every object from state without deleting it. Requires no provider and no configuration.
pub fn plan_forget(stored: &ComponentState, deferral: Option<Deferral>) -> ModulePlan {
    let mut builder = PlanBuilder { prior: stored.objects.clone(), ..PlanBuilder::default() };
    for (addr, object) in
        stored.objects.iter().filter(|(addr, _)| addr.instance.resource.mode == Mode::Managed)
    {
        let (schema, before) = decode_for_display(object);
        let header = ChangeHeader::new(
            addr.clone(),
            object.provider.clone(),
            object.attributes.schema_version,
            Action::Forget,
        );
        let after = Value::null(schema.ty().clone());
        builder.record_change(None, ResourceChange { header, schema, before, after }, deferral.clone());
    }
    let forget = |index| Step { operation: Operation::Forget(index as u32), after: Vec::new() };
    let summary = ModuleSummary {
        mode: PlanMode::Destroy,
        outputs: stored.record.outputs.clone(),
        graph: ExecutionGraph { steps: (0..builder.changes.len()).map(forget).collect() },
        resolved_intents: if deferral.is_none() {
            stored.in_doubt.keys().cloned().collect()
        } else {
            Vec::new()
        },
        ..ModuleSummary::default()
    };
    builder.into_plan(summary)
}

/// Returns the schema and value of `object`. Without a usable stored schema,
/// every attribute is marked sensitive.
fn decode_for_display(object: &Object) -> (Arc<Block>, Value) {
    match (&object.attributes.schema, object.attributes.decode_value()) {
        (Some(schema), Ok(value)) => (schema.clone(), value),
        (_, decoded) => {
            let attributes =
                decoded.ok().and_then(|value| Some(value.entries()?.to_vec())).unwrap_or_default();
            let schema =
                Block::of(attributes.iter().map(|(name, _)| (&**name, Attribute::optional(Type::Dynamic))));
            let marked =
                attributes.iter().map(|(name, value)| (name.clone(), value.marked(Marks::SENSITIVE)));
            (Arc::new(schema), Value::object(marked))
        }
    }
}
