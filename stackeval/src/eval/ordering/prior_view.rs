//! Evaluates the stack as it is before the apply, so that early deletes can configure their providers.
//!
//! A view is a separate [`Main`] in which a component's outputs are available without applying it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use lang::CollectSorted;
use stackaddrs::{ProviderSlot, StackInstance};
use state::{ComponentRecord, ComponentState, ModulePlan, PlanMode, State, Values};

use super::PlannedInstance;
use super::stages::list_early_deletes;
use crate::eval::instance::ComponentInstance;
use crate::eval::removed::InstanceRef;
use crate::eval::stack::StackId;
use crate::eval::{Main, PhaseContext, PlanContext};
use crate::report::Reporter;
use crate::{EventKind, Events};

type Address = stackaddrs::ComponentInstance;
type OutputsByInstance = BTreeMap<Address, Values>;

/// An instance in a view, with known settings for the providers of its early deletes.
#[derive(Clone)]
pub(super) struct EarlyInstance {
    pub view: Arc<Main>,
    pub instance: Arc<ComponentInstance>,
}

/// The provider slots that an instance's early stage needs from a view.
struct Requirement {
    is_removed: bool,
    slots: BTreeSet<ProviderSlot>,
}

/// Returns the refreshed outputs that the early stages read, and the instances whose providers cannot be
/// configured before the upstream components are applied.
pub(super) async fn prepare_early_stages(
    main: &Arc<Main>,
    instances: &[PlannedInstance<'_>],
) -> (OutputsByInstance, BTreeSet<Address>) {
    let plans: Vec<_> = instances.iter().map(|instance| (instance.addr, &*instance.plan)).collect();
    let mut requirements = collect_requirements(&plans);
    let refreshed_outputs = refresh_outputs(main, &requirements).await;
    let located = locate_early_instances(main, &plans, &refreshed_outputs).await;
    requirements.retain(|addr, _| !located.contains_key(addr));
    (refreshed_outputs, requirements.into_keys().collect_sorted())
}

/// Finds each instance that has an early stage, in a view with the prior outputs. If the configuration no longer
/// evaluates with those, falls back to a view with the planned outputs.
pub(super) async fn locate_early_instances(
    main: &Arc<Main>,
    plans: &[(&Address, &ModulePlan)],
    refreshed_outputs: &OutputsByInstance,
) -> BTreeMap<Address, EarlyInstance> {
    let mut requirements = collect_requirements(plans);
    let mut located = BTreeMap::new();
    for prior_outputs in [Some(refreshed_outputs), None] {
        if requirements.is_empty() {
            break;
        }
        let is_reporting = Arc::new(AtomicBool::new(false));
        let reporter = create_gated_reporter(main.reporter.clone(), is_reporting.clone());
        let view =
            main.create_view(PhaseContext::Inspect, reporter, build_view_state(main, plans, prior_outputs));
        for instance in find_configurable_instances(&view, &requirements).await {
            requirements.remove(&instance.addr);
            located.insert(instance.addr.clone(), EarlyInstance { view: view.clone(), instance });
        }
        is_reporting.store(true, Ordering::Relaxed);
    }
    located
}

fn collect_requirements(plans: &[(&Address, &ModulePlan)]) -> BTreeMap<Address, Requirement> {
    let requirements = plans.iter().filter_map(|(addr, plan)| {
        let slots: BTreeSet<_> =
            list_early_deletes(plan).map(|change| change.header.provider.clone()).collect_sorted();
        let is_removed = plan.summary.mode == PlanMode::Destroy;
        (!slots.is_empty()).then(|| ((*addr).clone(), Requirement { is_removed, slots }))
    });
    requirements.collect_sorted()
}

/// Refreshes only the components that the providers' settings read: a stored output may be an expired token.
async fn refresh_outputs(
    main: &Arc<Main>,
    requirements: &BTreeMap<Address, Requirement>,
) -> OutputsByInstance {
    let PhaseContext::Plan(planning) = &main.phase_context else { return OutputsByInstance::new() };
    // Planning a unit again would repeat its hooks.
    if requirements.is_empty() || planning.skip_refresh || main.tree.units.is_some() {
        return OutputsByInstance::new();
    }
    let work =
        PhaseContext::Plan(Box::new(PlanContext::new(PlanMode::RefreshOnly, planning.digests.clone())));
    let view = main.create_view(work, Reporter::new_silent(), main.state.clone());
    find_configurable_instances(&view, requirements).await;
    let refreshed = view.take_planned().0.into_iter().filter_map(|(addr, plan)| {
        let stored = &main.get_stored_component(&addr)?.record.outputs;
        let mut outputs = plan.module.summary.outputs;
        outputs.retain(|name, value| value.is_wholly_known() && stored.get(name) != Some(value));
        (!outputs.is_empty()).then_some((addr, outputs))
    });
    refreshed.collect_sorted()
}

/// Builds a state that holds the planned outputs or, given `refreshed_outputs`, the prior ones. It has the prior
/// objects only if ephemeral outputs may read them.
fn build_view_state(
    main: &Main,
    plans: &[(&Address, &ModulePlan)],
    refreshed_outputs: Option<&OutputsByInstance>,
) -> Arc<State> {
    let stored = main.state.components.iter().map(|(addr, stored)| (addr, &stored.record.outputs));
    let known_plans = plans.iter().filter(|(addr, _)| !addr.has_unknown_key());
    let planned = known_plans.map(|(addr, plan)| (*addr, &plan.summary.outputs));
    let lowest_precedence_first: Vec<_> = match refreshed_outputs {
        Some(refreshed) => planned.chain(stored).chain(refreshed).collect(),
        None => stored.chain(planned).collect(),
    };
    let mut state = State::default();
    for (addr, outputs) in lowest_precedence_first {
        let ComponentState { record: ComponentRecord { outputs: merged, .. }, .. } =
            state.components.entry(addr.clone()).or_default();
        merged.extend(outputs.clone());
    }
    if main.tree.has_ephemeral_outputs {
        let stored = main.state.components.iter().map(|(addr, stored)| (addr, &stored.objects));
        for (addr, objects) in stored.chain(plans.iter().map(|(addr, plan)| (*addr, &plan.prior))) {
            if let Some(component) = state.components.get_mut(addr) {
                component.objects.clone_from(objects);
            }
        }
    }
    Arc::new(state)
}

/// Creates a reporter that forwards diagnostics to `reporter` only once `is_reporting` is set.
fn create_gated_reporter(reporter: Reporter, is_reporting: Arc<AtomicBool>) -> Reporter {
    Reporter::new(Events::new(move |event| {
        if let EventKind::Diagnostic(diagnostic) = event.kind
            && is_reporting.load(Ordering::Relaxed)
        {
            reporter.report_diagnostic(diagnostic);
        }
    }))
}

/// The required instances that `view` produces with known provider settings. Blocks that fail are skipped.
async fn find_configurable_instances(
    view: &Arc<Main>,
    requirements: &BTreeMap<Address, Requirement>,
) -> Vec<Arc<ComponentInstance>> {
    let components: BTreeSet<_> = requirements.keys().map(Address::to_component).collect_sorted();
    let stacks: BTreeSet<_> =
        components.iter().flat_map(|addr| list_enclosing_stacks(&addr.stack)).collect_sorted();
    let has_removed = requirements.values().any(|requirement| requirement.is_removed);
    let (mut pending, mut configurable) = (vec![InstanceRef::Stack(StackId::ROOT)], Vec::new());
    while let Some(next) = pending.pop() {
        match next {
            InstanceRef::Component(instance) => {
                if let Some(Requirement { is_removed, slots }) = requirements.get(&instance.addr)
                    && *is_removed == instance.status.removal.is_some()
                    && instance.has_known_providers(view, slots).await
                {
                    configurable.push(instance);
                }
            }
            InstanceRef::Stack(id) if stacks.contains(&view.get_stack(id).addr) => {
                let stack = view.get_stack(id);
                for component in
                    stack.components.values().filter(|component| components.contains(&component.addr))
                {
                    let instances = component.get_instances(view).await.unwrap_or_default();
                    pending.extend(instances.iter().cloned().map(InstanceRef::Component));
                }
                for call in stack.calls.values() {
                    pending.extend(
                        call.get_instances(view)
                            .await
                            .unwrap_or_default()
                            .iter()
                            .copied()
                            .map(InstanceRef::Stack),
                    );
                }
                for block in stack.removed.iter().filter(|_| has_removed) {
                    pending.extend(block.get_instances(view).await.unwrap_or_default().iter().cloned());
                }
            }
            InstanceRef::Stack(_) => {}
        }
    }
    configurable
}

fn list_enclosing_stacks(stack: &StackInstance) -> impl Iterator<Item = StackInstance> {
    (0..=stack.steps().len()).map(|depth| StackInstance::from_steps(stack.steps()[..depth].to_vec()))
}
