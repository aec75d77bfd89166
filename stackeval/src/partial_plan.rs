//! The plan that is shown when planning a root module has failed.

use lang::CollectSorted;
use modeval::PartialPlan;
use stackaddrs::ComponentInstance;
use state::{ComponentHeader, ComponentPlan, Plan, PlanHeader};

use crate::output_change::plan_output_change;

/// The plan names no deployment, store or configuration, so every apply refuses it.
pub(crate) fn build_partial_plan(PartialPlan { module, prior_outputs }: PartialPlan) -> Plan {
    let (before, after) = (&prior_outputs, &module.summary.outputs);
    let outputs = before.keys().chain(after.keys());
    let outputs =
        outputs.map(|name| (name.clone(), plan_output_change(before.get(name), after.get(name), true)));
    let header = PlanHeader {
        mode: module.summary.mode,
        outputs: outputs.collect_sorted(),
        root_module: true,
        ..PlanHeader::default()
    };
    let component = ComponentPlan { header: ComponentHeader::default(), module };
    let plan = Plan { header, components: [(ComponentInstance::main(), component)].into() };
    plan.register_secrets();
    plan
}
