//! Orders the stages of all instances along the dependencies between their components.

use std::collections::BTreeSet;

use lang::CollectSorted;
use modeval::DependencyGraph;
use petgraph::Direction::{self, Incoming, Outgoing};
use petgraph::algo::toposort;
use petgraph::graph::DiGraph;
use state::{ApplyStage, StageStep};

use super::relation_graph::BlockSearch;
use super::relations::Relations;
use super::stages::list_early_deletes;
use super::{PlannedInstance, is_create_or_update, is_delete};

/// Builds the stage steps of `instances`. They are acyclic: an early stage waits only for early stages, and a main
/// stage never waits for a late stage.
pub(super) fn build_steps(instances: &[PlannedInstance<'_>], relations: &Relations) -> Vec<StageStep> {
    if instances.iter().all(|instance| instance.plan.summary.stages.is_empty()) {
        return Vec::new();
    }
    let early_blocks = instances
        .iter()
        .flat_map(|instance| list_early_deletes(instance.plan).map(|change| instance.get_block(change)));
    let awaiting =
        BlockSearch::new_upstream(relations.get_graphs()).visit_all(&BTreeSet::from_iter(early_blocks));
    let mut builder = ScheduleBuilder::new(instances, relations);

    let mut early = vec![None; instances.len()];
    let dependents_early = builder.chain_components(Outgoing, |builder, _, index, dependents| {
        early[index] = builder.add_stage(index, ApplyStage::Early, [dependents]);
        [early[index]]
    });
    let dependencies_early = builder.chain_components(Incoming, |_, _, index, _| [early[index]]);

    let mut main = vec![None; instances.len()];
    let dependencies_main = builder.chain_components(Incoming, |builder, node, index, _| {
        let mut changed =
            instances[index].list_blocks(|change| is_create_or_update(change) || is_delete(change));
        let dependents = dependents_early[node].filter(|_| changed.any(|block| awaiting.contains(&block)));
        main[index] =
            builder.add_stage(index, ApplyStage::Main, [early[index], dependents, dependencies_early[node]]);
        [main[index]]
    });

    builder.chain_components(Outgoing, |builder, node, index, dependents| {
        [
            main[index],
            builder.add_stage(index, ApplyStage::Late, [main[index], dependents, dependencies_main[node]]),
        ]
    });
    builder.steps
}

struct ScheduleBuilder<'a, 'p> {
    instances: &'a [PlannedInstance<'p>],
    /// A node holds the indices of one component's instances, or none if it is a junction. An edge leads to a
    /// dependent.
    components: DiGraph<Vec<usize>, ()>,
    steps: Vec<StageStep>,
}

impl<'a, 'p> ScheduleBuilder<'a, 'p> {
    fn new(instances: &'a [PlannedInstance<'p>], relations: &Relations) -> Self {
        let mut graph = DependencyGraph::default();
        let nodes: Vec<_> =
            instances.iter().map(|instance| graph.add_node(&instance.addr.to_component())).collect();
        for (dependent, dependencies) in &relations.component_edges {
            graph.add_dependencies(dependent, dependencies);
        }
        let mut components = graph.graph.map(|_, _| Vec::new(), |_, _| ());
        nodes.into_iter().enumerate().for_each(|(index, node)| components[node].push(index));
        Self { instances, components, steps: Vec::new() }
    }

    /// Visits each component after its neighbours in `direction`, and returns for each the step at which all
    /// the components in that direction have finished.
    ///
    /// `add_steps` gets the component's node index, an instance's index and that step. It returns the steps
    /// at which the instance has finished.
    fn chain_components<const N: usize>(
        &mut self,
        direction: Direction,
        mut add_steps: impl FnMut(&mut Self, usize, usize, Option<u32>) -> [Option<u32>; N],
    ) -> Vec<Option<u32>> {
        let mut order = toposort(&self.components, None).unwrap_or_default();
        if direction == Outgoing {
            order.reverse();
        }
        let (mut prerequisites, mut finished) = (vec![None; order.len()], vec![None; order.len()]);
        for node in order {
            let neighbors = self.components.neighbors_directed(node, direction);
            let prerequisite =
                self.add_barrier(neighbors.map(|neighbor| finished[neighbor.index()]).collect());
            let mut last_steps = vec![prerequisite];
            for index in self.components[node].clone() {
                last_steps.extend(add_steps(self, node.index(), index, prerequisite));
            }
            prerequisites[node.index()] = prerequisite;
            finished[node.index()] = self.add_barrier(last_steps);
        }
        prerequisites
    }

    /// Adds a step for one stage of an instance, unless the instance has no operation in that stage.
    fn add_stage<const N: usize>(
        &mut self,
        index: usize,
        stage: ApplyStage,
        after: [Option<u32>; N],
    ) -> Option<u32> {
        let instance = &self.instances[index];
        let has_steps = match stage {
            ApplyStage::Main => !instance.plan.summary.graph.steps.is_empty(),
            ApplyStage::Early | ApplyStage::Late => instance.plan.has_stage(stage),
        };
        let after = after.into_iter().flatten().collect();
        has_steps.then(|| self.add_step(StageStep { stage: Some((instance.addr.clone(), stage)), after }))
    }

    fn add_barrier(&mut self, after: Vec<Option<u32>>) -> Option<u32> {
        let after: BTreeSet<u32> = after.into_iter().flatten().collect_sorted();
        if after.len() < 2 {
            return after.first().copied();
        }
        Some(self.add_step(StageStep { stage: None, after: after.into_iter().collect() }))
    }

    fn add_step(&mut self, step: StageStep) -> u32 {
        self.steps.push(step);
        self.steps.len() as u32 - 1
    }
}
