//! Orders the changes to related objects in different components as one root module would.
//!
//! Components are applied after their dependencies, which satisfies most ordering constraints. The others
//! involve deletes. With B depending on A, C a create or update, D a delete, and `<` "finishes before":
//!
//! | Order | Achieved by |
//! | --- | --- |
//! | D(B) < D(A), D(B) < C(A) | D(B) runs in B's early stage, before A's component is applied |
//! | C(B) < D(A), D(B) < D(A), if A is create-before-destroy | D(A) runs in A's late stage, after B's component |
//!
//! Relations between blocks select the deletes that move out of the main stage. The stages are then ordered along
//! the dependencies between components, so the number of edges is linear.

mod execution;
mod late_deletes;
mod links;
mod prior_view;
mod relation_graph;
mod relations;
mod schedule;
mod stages;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use lang::{CollectSorted, Failed};
use modeval::Program;
use stackaddrs::{Component, ConfigResource};
use state::{Action, ComponentPlan, ModulePlan, PlanMode, ResourceChange, StackOrder};

pub(crate) use self::execution::StageRunner;
pub(super) use self::links::{SourceCache, trace_links};
use self::relations::Relations;
use super::Main;

/// A resource block in all instances of one component.
type BlockAddress = (Component, ConfigResource);

/// A component instance that has a plan.
struct PlannedInstance<'a> {
    addr: &'a stackaddrs::ComponentInstance,
    program: Arc<Program>,
    /// The whole instance is destroyed, so its main stage already waits for its dependents.
    is_removed: bool,
    plan: &'a mut ModulePlan,
}

impl Main {
    /// Assigns the deletes in `plans` to stages, and returns the order of those stages.
    pub async fn order_components(
        self: &Arc<Self>,
        plans: &mut BTreeMap<stackaddrs::ComponentInstance, ComponentPlan>,
    ) -> Result<StackOrder, Failed> {
        let has_deletes = plans.values().flat_map(|plan| &plan.module.changes).any(is_delete);
        // A destroy plan removes whole components, dependents first.
        if !has_deletes || self.phase_context.mode() != PlanMode::Normal || self.tree.root_module.is_some() {
            return Ok(StackOrder::default());
        }
        let claims = self.get_claims().await?;
        let relations = Relations::collect_from_instances(self, &claims.instances, plans).await?;
        let mut instances: Vec<_> = plans
            .iter_mut()
            .filter_map(|(addr, plan)| {
                let program = claims.instances.get(addr)?.get_program().clone();
                let is_removed = plan.header.action == Action::Delete;
                Some(PlannedInstance { addr, program, is_removed, plan: &mut plan.module })
            })
            .collect();

        self.reporter.check_diagnostics(late_deletes::propagate_late_deletes(&mut instances, &relations))?;
        stages::assign_early_stages(&mut instances, &relations);
        let (refreshed_outputs, unconfigurable) = prior_view::prepare_early_stages(self, &instances).await;
        self.reporter.check_diagnostics(stages::cancel_early_stages(
            &mut instances,
            &relations,
            &unconfigurable,
        ))?;
        stages::assign_late_stages(&mut instances, &relations);
        Ok(StackOrder { steps: schedule::build_steps(&instances, &relations), refreshed_outputs })
    }
}

impl PlannedInstance<'_> {
    fn get_block(&self, change: &ResourceChange) -> BlockAddress {
        (self.addr.to_component(), change.header.addr.instance.to_config())
    }

    fn list_blocks(&self, predicate: impl Fn(&ResourceChange) -> bool) -> impl Iterator<Item = BlockAddress> {
        self.plan.changes.iter().filter(move |change| predicate(change)).map(|change| self.get_block(change))
    }

    /// The deletes with their indices in the plan's changes, either the create-before-destroy ones or the others.
    fn list_deletes(&self, is_late: bool) -> impl Iterator<Item = (usize, &ResourceChange)> {
        let late_flags = modeval::find_late_deletes(self.plan);
        let changes = self.plan.changes.iter().enumerate();
        changes.filter(move |(index, change)| is_delete(change) && late_flags[*index] == is_late)
    }
}

/// The blocks that have a change for which `predicate` holds.
fn collect_blocks(
    instances: &[PlannedInstance<'_>],
    predicate: impl Fn(&ResourceChange) -> bool,
) -> BTreeSet<BlockAddress> {
    instances.iter().flat_map(|instance| instance.list_blocks(&predicate)).collect_sorted()
}

fn is_delete(change: &ResourceChange) -> bool {
    change.header.deletes_object()
}

fn is_create_or_update(change: &ResourceChange) -> bool {
    let action = change.header.action;
    matches!(action, Action::Create | Action::Update) || action.is_replace()
}
