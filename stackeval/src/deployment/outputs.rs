//! Plans the changes to root outputs and builds the root record that an apply stores.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use lang::{CollectSorted, Failed, Str, Value};
use stackaddrs::{ComponentInstance, ConfigComponent};
use state::{Action, ComponentPlan, OutputChange, Plan, PlanMode, RootRecord, State, Values};

use super::request::Request;
use crate::Outline;
use crate::eval::Main;
use crate::output_change::plan_output_change;
use crate::report::collect_results;

type ComponentPlans = BTreeMap<ComponentInstance, ComponentPlan>;

/// Returns a change for each output that the plan covers. `outline` is `Some` if the plan has targets.
pub(super) async fn plan_outputs(
    main: &Arc<Main>,
    request: &Request,
    outline: Option<&Outline>,
    planned: &ComponentPlans,
    skipped: &BTreeSet<ComponentInstance>,
) -> Result<BTreeMap<Str, OutputChange>, Failed> {
    if main.tree.units.is_some() {
        return Ok(super::units::plan_unit_outputs(&main.state, planned));
    }
    let root_module = main.tree.root_module.as_ref().and(planned.get(&ComponentInstance::main()));
    let after: Values = match (request.mode, root_module) {
        (PlanMode::Destroy, _) => Values::new(),
        (_, Some(root)) => root.module.summary.outputs.clone(),
        (_, None) if main.tree.root_module.is_some() => main.state.root.outputs.clone(),
        (_, None) => collect_results(
            main.evaluate_outputs().await.into_iter().map(|(name, value)| Ok((name, value?))),
        )?,
    };
    let touched: BTreeSet<ConfigComponent> =
        planned.keys().chain(skipped).map(|addr| addr.to_component().to_config()).collect_sorted();
    let (is_destroy, mut cache) = (request.mode == PlanMode::Destroy, state::SetCache::<bool>::default());
    let is_covered = |name: &&Str| match (outline, root_module) {
        (None, _) => true,
        (Some(_), Some(root)) => !root.module.summary.untargeted_outputs.contains(*name),
        (Some(outline), None) => outline.outputs.get(*name).is_some_and(|reads| {
            let is_touched = |component: &stackaddrs::Component| touched.contains(&component.to_config());
            match is_destroy {
                true => cache.contains_any(reads, &is_touched),
                false => !cache.contains_any(reads, &|component| !is_touched(component)),
            }
        }),
    };
    let before = &main.state.root.outputs;
    let changes = before.keys().chain(after.keys()).filter(is_covered).map(|name| {
        (name.clone(), plan_output_change(before.get(name), after.get(name), main.tree.root_module.is_some()))
    });
    Ok(changes.collect_sorted())
}

/// Stores the `deprecated` message of each output in `record` that the root module declares.
pub(super) fn record_deprecations(record: &mut RootRecord, root: &config::tree::Root) {
    let config::tree::Root::Module(tree) = root else { return };
    let stored = tree.module.outputs.values().filter(|output| record.outputs.contains_key(&output.name));
    let messages =
        stored.filter_map(|output| Some((output.name.clone(), output.deprecated.as_ref()?.0.clone())));
    record.deprecated_outputs = messages.collect();
}

/// Builds the root record after an apply. `evaluated` has a stack's outputs, except those whose dependencies
/// failed.
pub(super) fn build_root_record(
    plan: &Plan,
    state: &State,
    mut evaluated: BTreeMap<Str, Result<Value, Failed>>,
    declassified: BTreeSet<String>,
    succeeded: bool,
) -> RootRecord {
    let header = &plan.header;
    let mut record = state.root.clone();
    record.has_pending_changes = match header.mode {
        PlanMode::RefreshOnly => record.has_pending_changes || record.variables != header.variables,
        PlanMode::Normal | PlanMode::Destroy => !(succeeded && header.complete),
    };
    if header.mode != PlanMode::Destroy {
        record.variables.clone_from(&header.variables);
        // Objects that this run did not evaluate may still contain values that an earlier run declassified.
        if succeeded && header.complete && header.skipped.is_empty() {
            record.declassified.clear();
        }
        record.declassified.extend(declassified.into_iter().chain(header.declassified.iter().cloned()));
    } else if succeeded && header.complete {
        return RootRecord::default();
    } else if !header.root_module
        && (!succeeded || plan.components.values().any(ComponentPlan::has_deferrals))
    {
        // A destroy deletes a stack's outputs last, and a root module's outputs first.
        return record;
    }
    let root_module = state.components.get(&ComponentInstance::main()).map(|main| &main.record.outputs);
    for (name, change) in &header.outputs {
        let value = match change.action {
            Action::Delete => None,
            _ if header.root_module => {
                root_module.and_then(|outputs| outputs.get(name)).filter(|value| !value.is_null()).cloned()
            }
            _ => match evaluated.remove(name) {
                Some(Ok(value)) => Some(value.replace_unknown_with_null()),
                Some(Err(Failed)) => continue,
                // As in Terraform, an output whose component failed keeps the known parts of its planned value.
                None => Some(change.after.replace_unknown_with_null()),
            },
        };
        match value {
            Some(value) => record.outputs.insert(name.clone(), value),
            None => record.outputs.remove(name),
        };
    }
    record
}
