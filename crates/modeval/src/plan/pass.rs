//! One planning pass: plans the selected blocks and their actions, and assembles the plan.

use std::sync::Arc;

use lang::{Diagnostic, Phase};
use stackaddrs::{Key, Mode, ResourceInstance};
use state::{ComponentState, Intent, ModulePlan, ModuleSummary, PlanMode};

use super::actions::plan_actions;
use super::builder::PlanBuilder;
use super::generated::check_placeholders;
use super::inputs::{DeferredObjects, PlanInputs};
use super::moves::check_move_sources;
use super::outputs::{Outputs, compute_outputs};
use super::partial::report_partial_plan;
use super::planner::ObjectPlanner;
use super::removal::warn_of_forgotten_objects;
use super::scheduler::BlockScheduler;
use super::{Goal, PlanOptions, PlanTask, graph};
use crate::Instance;
use crate::eval::{EvalContext, Outcome};
use crate::program::Item;

/// Starts a run of `instance`, and returns its scheduler and the context of its root module.
pub(super) fn start_pass(
    instance: Instance,
    state: &ComponentState,
    goal: Goal,
    options: PlanOptions,
    deferred_objects: DeferredObjects,
) -> Outcome<(Arc<BlockScheduler>, EvalContext)> {
    let (inputs, diagnostics) = PlanInputs::new(&instance.program, state, goal, options, deferred_objects)?;
    let scheduler = Arc::new(BlockScheduler::new(ObjectPlanner::new(inputs)));
    let root = EvalContext::start_run(instance, Phase::Plan, scheduler.clone());
    root.report_diagnostics(diagnostics)?;
    root.report_diagnostics(root.program().check_root_aliases())?;
    root.report_diagnostics(check_placeholders(&scheduler.planner.inputs))?;
    Ok((scheduler, root))
}

/// Returns the complete plan, or the resources to defer in another pass.
pub(super) async fn plan_changes(
    scheduler: &Arc<BlockScheduler>,
    root: &EvalContext,
) -> Outcome<Result<ModulePlan, DeferredObjects>> {
    let planner = &scheduler.planner;
    let visited = plan_selection(scheduler, root).await;
    let triggers = std::mem::take(&mut planner.builder.lock().triggers);
    let invocations = match &visited {
        Ok(_) => plan_actions(scheduler, root, triggers).await,
        Err(failed) => Err(*failed),
    };
    let builder = planner.take_builder();
    let (Ok((invocations, deferred_objects)), false) = (invocations, root.has_errors()) else {
        return Err(report_partial_plan(&planner.inputs, root, builder, PlanMode::Normal, visited.ok()));
    };
    if !deferred_objects.is_empty() {
        return Ok(Err(deferred_objects));
    }
    root.wait_for_provider_validation().await?;
    warn_of_unmatched_replacements(&planner.inputs, root);
    let mut plan = assemble_plan(&planner.inputs, root, builder, PlanMode::Normal, visited?);
    plan.summary.invocations = invocations;
    graph::build_execution_graph(root.program(), &mut plan).map_err(|error| root.report_error(error))?;
    warn_of_forgotten_objects(root, &plan);
    Ok(Ok(plan))
}

/// Returns a plan that changes no remote object, other than through a directly invoked action.
pub(super) async fn plan_state_changes(
    scheduler: &Arc<BlockScheduler>,
    root: &EvalContext,
) -> Outcome<ModulePlan> {
    let inputs = &scheduler.planner.inputs;
    let planned = async {
        let outputs = plan_selection(scheduler, root).await?;
        let invocations = match &inputs.options.task {
            PlanTask::Invoke(request) => request.plan_invocations(scheduler, root).await?,
            PlanTask::Query(_) => crate::Query::run_lists(root).await.map(|()| Vec::new())?,
            PlanTask::Changes | PlanTask::GenerateConfig(_) => Vec::new(),
        };
        root.wait_for_provider_validation().await.map(|()| (outputs, invocations))
    };
    let (planned, builder) = (planned.await, scheduler.planner.take_builder());
    let Ok((outputs, invocations)) = planned else {
        return Err(report_partial_plan(inputs, root, builder, PlanMode::RefreshOnly, None));
    };
    let mut plan = assemble_plan(inputs, root, builder, PlanMode::RefreshOnly, outputs);
    if !invocations.is_empty() {
        plan.summary.invocations = invocations;
        graph::build_execution_graph(root.program(), &mut plan).map_err(|error| root.report_error(error))?;
    }
    Ok(plan)
}

/// Plans everything that is selected, and evaluates the outputs.
pub(super) async fn plan_selection(scheduler: &Arc<BlockScheduler>, root: &EvalContext) -> Outcome<Outputs> {
    let planner = &scheduler.planner;
    let program = root.program();
    let is_action = |item: &Item| matches!(item, Item::Resource(decl) if matches!(decl.addr.mode, Mode::Action | Mode::List));
    let traversal = planner.inputs.selection.is_untargeted().then(|| {
        promising::spawn(root.clone().evaluate_all_nodes(Arc::new(move |node| !is_action(&node.item))))
    });
    let undeclared = promising::spawn(planner.clone().plan_undeclared_blocks(root.clone()));
    let selected = program.iter_resources().filter(|(id, resource)| {
        program.nodes[*id].as_stored_resource().is_some()
            && planner.inputs.selection.includes_block(&resource.addr)
    });
    let block_promises: Vec<_> =
        selected.map(|(node, _)| scheduler.start_block_planning(root, node)).collect();
    let mut outcome = root.join_tasks(traversal.into_iter().chain([undeclared])).await.map(drop);
    for promise in block_promises {
        outcome = outcome.and(root.unwrap_promise(promise.await).copied());
    }
    let (outputs, evaluated) = compute_outputs(&planner.inputs, root).await;
    let checked = outcome
        .and_then(|()| root.report_diagnostics(check_move_sources(root)))
        .and_then(|()| planner.check_import_result(root));
    if let Err(failed) = checked.and(evaluated) {
        planner.builder.lock().partial_outputs = Some(outputs);
        return Err(failed);
    }
    Ok(outputs)
}

fn warn_of_unmatched_replacements(inputs: &PlanInputs, root: &EvalContext) {
    for addr in inputs.options.replace.iter().filter(|addr| addr.key.is_none()) {
        if root
            .program()
            .find_resource(&addr.to_config())
            .is_some_and(|(_, block)| block.decl.repetition.has_keys())
        {
            let example = ResourceInstance { key: Some(Key::Int(0)), ..addr.clone() };
            let detail =
                format!("{addr} has several instances, so nothing is replaced. Name one, such as {example}.");
            root.report_diagnostic(Diagnostic::warning(
                "Incompletely-matched force-replace resource instance",
                detail,
            ));
        }
    }
}

pub(super) fn assemble_plan(
    inputs: &PlanInputs,
    root: &EvalContext,
    builder: PlanBuilder,
    mode: PlanMode,
    outputs: Outputs,
) -> ModulePlan {
    let resolved = inputs.in_doubt.iter().filter(|(addr, intent)| match (&inputs.goal, intent) {
        (Goal::Import(imported, _), Intent::Create) => addr.deposed.is_none() && addr.instance == *imported,
        (_, Intent::Create) => {
            builder.changes.get(addr).is_some_and(|change| change.header.importing.is_some())
        }
        _ => {
            builder.refreshed.contains(&inputs.stored.get_destination(addr))
                || !inputs.stored.objects.contains_key(&inputs.stored.get_destination(addr))
        }
    });
    let summary = ModuleSummary {
        mode,
        outputs: outputs.values,
        untargeted_outputs: outputs.untargeted,
        checks: root.run.checks.list_results(),
        moves: inputs.stored.list_moves(),
        resolved_intents: resolved.map(|(addr, _)| addr.clone()).collect(),
        targeted: !inputs.selection.is_untargeted(),
        ..ModuleSummary::default()
    };
    builder.into_plan(summary)
}
