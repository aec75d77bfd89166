//! Orders action invocations.
//!
//! An `after_create` or `after_update` invocation is a step, since it may read the results of other steps. The
//! others run inside the step of their triggering change, which therefore takes their dependencies.

use foldhash::HashMap;
use petgraph::graph::NodeIndex;
use stackaddrs::{ConfigResource, ObjectAddr, ResourceInstance};
use state::{Invocation, ModulePlan, Operation, SharedSet};

use super::GraphBuilder;
use super::groups::{Edge, Graph, StepGroups};

/// Removes the invocations of deletes that were deferred after their actions were planned.
pub(super) fn remove_untriggered_invocations(plan: &mut ModulePlan) {
    let changes = &plan.changes;
    let is_deleted = |addr: ObjectAddr| {
        let index = changes.binary_search_by(|change| change.header.addr.cmp(&addr));
        index.is_ok_and(|index| changes[index].header.deletes_object())
    };
    plan.summary.invocations.retain(|invocation| {
        !invocation.is_for_destroy() || invocation.get_trigger_object().is_some_and(is_deleted)
    });
}

/// Adds a barrier for each instance with invocations after its create or update. Dependents wait for the barrier.
pub(super) fn add_completion_barriers(
    plan: &ModulePlan,
    graph: &mut Graph,
) -> HashMap<ResourceInstance, NodeIndex> {
    let mut barriers = HashMap::default();
    for invocation in plan.summary.invocations.iter().filter(|invocation| follows_change(invocation)) {
        if let Some(trigger) = &invocation.trigger {
            barriers.entry(trigger.clone()).or_insert_with(|| graph.add_node(Operation::Barrier));
        }
    }
    barriers
}

fn follows_change(invocation: &Invocation) -> bool {
    !invocation.is_before_change() && !invocation.is_for_destroy() && !invocation.is_direct()
}

impl GraphBuilder<'_> {
    pub(super) fn add_invocations(&mut self, groups: &mut StepGroups) {
        if self.plan.summary.invocations.is_empty() {
            return;
        }
        let mut change_steps = self.index_change_steps();
        for (invocation, index) in self.plan.summary.invocations.iter().zip(0..) {
            let key = invocation.get_trigger_object().map(|addr| (addr, invocation.is_for_destroy()));
            let step = match key.and_then(|key| change_steps.get_mut(&key)) {
                Some((_, previous)) if follows_change(invocation) => {
                    let step = self.graph.add_node(Operation::Invoke(index));
                    self.graph.add_edge(std::mem::replace(previous, step), step, Edge::Required);
                    // The edge is on a cycle if the action reads a dependent of its trigger.
                    let barrier =
                        invocation.trigger.as_ref().and_then(|addr| self.completion_barriers.get(addr));
                    barrier
                        .into_iter()
                        .for_each(|&barrier| _ = self.graph.add_edge(step, barrier, Edge::Optional));
                    step
                }
                Some((change_step, _)) => *change_step,
                None => self.graph.add_node(Operation::Invoke(index)),
            };
            self.order_after_provider(&invocation.provider, step, groups);
            let dependencies = self.list_dependencies(invocation).unwrap_or_default();
            self.order_after_results(&dependencies, Some(&invocation.action.module), step, groups);
        }
    }

    /// Maps an object, and whether it is deleted, to that step and to the last step of its chain of invocations.
    fn index_change_steps(&self) -> HashMap<(ObjectAddr, bool), (NodeIndex, NodeIndex)> {
        let steps = self.graph.node_indices().filter_map(|step| {
            let (index, is_delete) = match self.graph[step] {
                Operation::Create(index) | Operation::Update(index) => (index, false),
                Operation::Delete(index) => (index, true),
                _ => return None,
            };
            Some(((self.plan.changes[index as usize].header.addr.clone(), is_delete), (step, step)))
        });
        steps.collect()
    }

    /// Returns the blocks whose results `invocation` reads at apply.
    fn list_dependencies(&self, invocation: &Invocation) -> Option<SharedSet<ConfigResource>> {
        let trigger = invocation.trigger.as_ref().filter(|_| !invocation.is_for_destroy())?.to_config();
        let (action, _) = self.program.find_resource(&invocation.action.to_config())?;
        let (resource, _) = self.program.find_resource(&trigger)?;
        let blocks =
            self.program.collect_invocation_dependencies(resource, invocation.trigger_index as usize, action);
        if invocation.is_before_change() || !blocks.contains(&trigger) {
            return Some(blocks);
        }
        // Evaluation awaits the changes of the trigger's own block, which must not include their invocations.
        Some(blocks.list_members().into_iter().filter(|block| **block != trigger).cloned().collect())
    }
}
