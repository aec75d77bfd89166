//! The parts of a plan and of its rounds that only a stack of units has.

use std::collections::{BTreeMap, BTreeSet};

use lang::{CollectSorted, Failed, Str};
use stackaddrs::ComponentInstance;
use state::{ComponentPlan, OutputChange, Plan, PlanMode, State, Values, Writer};

use super::{Deployment, unlock_state};
use crate::output_change::plan_output_change;
use crate::report::Reporter;

impl Deployment {
    /// Switches to a project whose storage includes the states that the previous round has made known.
    pub(super) async fn reopen_units(
        &mut self,
        writer: &mut Option<Writer>,
        description: &str,
        reporter: &Reporter,
    ) -> Result<(), Failed> {
        let units = self.project.get_tree().units.as_ref().filter(|units| units.host.needs_reopening());
        let Some(host) = units.map(|units| units.host.clone()) else { return Ok(()) };
        // Locks are acquired all at once, and never while others are held, so two runs cannot deadlock.
        if let Some(writer) = writer.take() {
            unlock_state(writer, reporter, Ok(())).await?;
        }
        self.project = host.reopen_project().await?;
        *writer = Some(self.lock_state(reporter, description).await?);
        Ok(())
    }

    /// Whether the apply failed only in units that are retried. Waits for their interval.
    pub(super) async fn should_retry_units(&self, reporter: &Reporter) -> bool {
        let Some(units) = self.project.get_tree().units.as_ref().filter(|_| reporter.error_count() == 0)
        else {
            return false;
        };
        self.project.0.options.cancel.run_until_cancelled(units.host.wait_for_retry()).await.unwrap_or(false)
    }
}

/// Returns the changes to the outputs of the `planned` units, each of which has those of a root module.
pub(super) fn plan_unit_outputs(
    state: &State,
    planned: &BTreeMap<ComponentInstance, ComponentPlan>,
) -> BTreeMap<Str, OutputChange> {
    let (mut changes, no_outputs) = (BTreeMap::new(), Values::new());
    for (addr, plan) in planned.iter().filter(|(_, plan)| plan.header.deferral.is_none()) {
        let summary = &plan.module.summary;
        let before = state.components.get(addr).map_or(&no_outputs, |stored| &stored.record.outputs);
        let after = if summary.mode == PlanMode::Destroy { &no_outputs } else { &summary.outputs };
        let names: BTreeSet<_> = before.keys().chain(after.keys()).collect_sorted();
        for name in names.into_iter().filter(|name| !summary.untargeted_outputs.contains(*name)) {
            let change = plan_output_change(before.get(name), after.get(name), true);
            changes.insert(format_unit_output(addr, name), change);
        }
    }
    changes
}

/// Returns the outputs in `state` of the units that `plan` covers.
pub(super) fn collect_unit_outputs(state: &State, plan: &Plan) -> Values {
    let is_covered =
        |addr: &ComponentInstance| plan.components.contains_key(addr) || plan.header.skipped.contains(addr);
    let units = state.components.iter().filter(|(addr, _)| is_covered(addr));
    let outputs = units.flat_map(|(addr, stored)| {
        let outputs = stored.record.outputs.iter().filter(|(_, value)| !value.is_null());
        outputs.map(move |(name, value)| (format_unit_output(addr, name), value.clone()))
    });
    outputs.collect_sorted()
}

/// Returns the name of a unit's output among those of its tree: `PATH.NAME`, or `NAME` in the unit's own directory.
pub fn format_unit_output(unit: &ComponentInstance, name: &Str) -> Str {
    match unit.get_unit_path() {
        None | Some(".") => name.clone(),
        Some(path) => format!("{path}.{name}").into(),
    }
}
