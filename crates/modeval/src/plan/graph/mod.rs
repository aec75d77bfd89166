//! Builds a plan's execution graph.
//!
//! Let B depend on A, C be a create or update, D a delete, and `<` "finishes before":
//!
//! | Dependency from | Order | If the deleted object is create-before-destroy |
//! | --- | --- | --- |
//! | configuration | C(A) < C(B) | the same |
//! | one replacement | D(X) < C(X) | C(X) < D(X) |
//! | state | D(B) < D(A) | the same |
//! | state | D(A) < C(B) | C(B) < D(A) |
//! | state | D(B) < C(A) | C(A) < D(B) |

mod groups;
mod invocations;
mod junctions;
mod linearize;

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use lang::Diagnostic;
use petgraph::graph::NodeIndex;
use stackaddrs::{ConfigResource, Mode, ModuleInstance, ProviderSlot, ResourceInstance};
use state::{Action, ModulePlan, Operation, PlanMode, Reason, ResourceChange, SetVisitor, SharedSet};

use crate::Program;
use groups::{Edge, Graph, GroupBounds, StepGroupKey, StepGroups, StepKind};
use junctions::{Junctions, Position, StepSelector};

/// Sets `plan.summary.graph`. Returns an error that lists the steps of each cycle, if there is one.
pub fn build_execution_graph(program: &Program, plan: &mut ModulePlan) -> Result<(), Diagnostic> {
    let late = find_late_deletes(plan);
    for (change, is_late) in plan.changes.iter_mut().zip(&late) {
        if *is_late && change.header.action == Action::DeleteThenCreate {
            change.header.action = Action::CreateThenDelete;
        }
    }
    invocations::remove_untriggered_invocations(plan);
    let (mut graph, shared_groups) = build_graph(program, plan, &late, &HashSet::default());
    // A cycle is broken by removing single optional edges, which a junction would share among its dependents.
    if !shared_groups.is_empty() && petgraph::algo::toposort(&graph, None).is_err() {
        let components = petgraph::algo::kosaraju_scc(&graph);
        let cyclic: HashSet<NodeIndex> =
            components.into_iter().filter(|nodes| nodes.len() > 1).flatten().collect();
        let is_cyclic =
            |bounds: &GroupBounds| cyclic.contains(&bounds.first) || cyclic.contains(&bounds.last);
        let expanded = shared_groups.into_iter().filter(|(_, bounds)| is_cyclic(bounds)).map(|(key, _)| key);
        (graph, _) = build_graph(program, plan, &late, &expanded.collect());
    }
    plan.summary.graph = linearize::linearize_graph(graph, plan)?;
    Ok(())
}

/// Also returns the groups whose stored dependencies were ordered through junctions, which those in `expanded` are
/// not.
fn build_graph(
    program: &Program,
    plan: &ModulePlan,
    late: &[bool],
    expanded: &HashSet<Arc<StepGroupKey>>,
) -> (Graph, Vec<(Arc<StepGroupKey>, GroupBounds)>) {
    let mut graph = Graph::default();
    let completion_barriers = invocations::add_completion_barriers(plan, &mut graph);
    let mut builder = GraphBuilder {
        program,
        plan,
        graph,
        completion_barriers,
        configure_steps: HashMap::default(),
        junctions: Junctions::default(),
    };
    let (mut groups, mut shared_groups) = (builder.add_changes(late), Vec::new());
    for key in groups.list_keys() {
        let uses_junctions = key.dependencies.id().is_some() && !expanded.contains(&key);
        builder.order_group(&key, uses_junctions, &mut groups);
        shared_groups.extend(uses_junctions.then(|| (key.clone(), groups.get_bounds(&key))));
    }
    builder.add_invocations(&mut groups);
    builder.add_scoped_reads(&mut groups);
    (builder.graph, shared_groups)
}

/// Returns, for each change, whether its delete is ordered after the related creates and updates.
///
/// The property propagates to the deletes of the object's stored dependencies, even
/// if the configuration no longer has them.
pub fn find_late_deletes(plan: &ModulePlan) -> Vec<bool> {
    let stored = |change: &ResourceChange| plan.prior.get(&change.header.addr);
    let is_late = |change: &ResourceChange| {
        let is_flagged = change.header.addr.deposed.is_some()
            || stored(change).is_some_and(|object| object.create_before_destroy);
        change.header.action == Action::CreateThenDelete
            || (change.header.action == Action::Delete && is_flagged)
    };
    let mut late: Vec<bool> = plan.changes.iter().map(is_late).collect();
    let mut worklist: Vec<usize> = (0..late.len()).filter(|&index| late[index]).collect();
    let mut early: HashMap<ConfigResource, Vec<usize>> = HashMap::default();
    for (index, change) in plan
        .changes
        .iter()
        .enumerate()
        .filter(|(index, change)| change.header.deletes_object() && !late[*index])
    {
        early.entry(change.header.addr.instance.to_config()).or_default().push(index);
    }
    let mut visitor = SetVisitor::default();
    while let Some(index) = worklist.pop() {
        for dependency in stored(&plan.changes[index])
            .into_iter()
            .flat_map(|object| visitor.visit_members(&object.dependencies))
        {
            for index in early.remove(dependency).unwrap_or_default() {
                late[index] = true;
                worklist.push(index);
            }
        }
    }
    late
}

struct GraphBuilder<'a> {
    program: &'a Program,
    plan: &'a ModulePlan,
    graph: Graph,
    /// For an instance with actions after its create or update, the barrier that follows them.
    completion_barriers: HashMap<ResourceInstance, NodeIndex>,
    /// The `Configure` step of each slot, added when a step first requires it.
    configure_steps: HashMap<ProviderSlot, NodeIndex>,
    junctions: Junctions,
}

impl GraphBuilder<'_> {
    fn add_changes(&mut self, late: &[bool]) -> StepGroups {
        let mut members: BTreeMap<StepGroupKey, Vec<GroupBounds>> = BTreeMap::new();
        let mut create_step: Option<(&ResourceInstance, GroupBounds)> = None;
        for (index, change) in self.plan.changes.iter().enumerate() {
            let (header, change_index) = (&change.header, index as u32);
            let mut add = |kind, operation| {
                let first = self.graph.add_node(operation);
                let barrier = self.completion_barriers.get(&header.addr.instance);
                let barrier = barrier.copied().filter(|_| kind == StepKind::CreateOrUpdate);
                if let Some(barrier) = barrier {
                    self.graph.add_edge(first, barrier, Edge::Required);
                }
                let step = GroupBounds { first, last: barrier.unwrap_or(first) };
                members
                    .entry(StepGroupKey::from_change(kind, change, self.program, self.plan))
                    .or_default()
                    .push(step);
                step
            };
            let create = match header.action {
                action if action == Action::Create || action.is_replace() => {
                    Some(add(StepKind::CreateOrUpdate, Operation::Create(change_index)))
                }
                Action::Update => Some(add(StepKind::CreateOrUpdate, Operation::Update(change_index))),
                _ => None,
            };
            let kind = if late[index] { StepKind::LateDelete } else { StepKind::Delete };
            let delete = header.deletes_object().then(|| add(kind, Operation::Delete(change_index)));
            match header.action {
                Action::Read if header.reason != Some(Reason::ReadBecauseCheckNestedBlock) => {
                    _ = add(StepKind::ReadOrCheck, Operation::Read(change_index))
                }
                Action::NoOp if has_conditions(self.program, change) => {
                    _ = add(StepKind::ReadOrCheck, Operation::Check(change_index))
                }
                Action::Forget | Action::CreateThenForget => {
                    let forget = self.graph.add_node(Operation::Forget(change_index));
                    create
                        .iter()
                        .for_each(|create| _ = self.graph.add_edge(create.last, forget, Edge::Required));
                }
                _ => {}
            }
            // Changes are sorted, so an instance's deposed objects follow its current one.
            create_step = create
                .map(|step| (&header.addr.instance, step))
                .or(create_step.filter(|(instance, _)| **instance == header.addr.instance));
            if let (Some((_, create)), Some(delete)) = (create_step, delete) {
                let (first, second) = if late[index] { (create, delete) } else { (delete, create) };
                self.graph.add_edge(first.last, second.first, Edge::Required);
            }
        }
        StepGroups::new(members, &mut self.graph)
    }

    fn order_group(&mut self, key: &Arc<StepGroupKey>, uses_junctions: bool, groups: &mut StepGroups) {
        let bounds = groups.get_bounds(key);
        if key.needs_provider {
            self.order_after_provider(&key.provider, bounds.first, groups);
        }
        if matches!(key.kind, StepKind::CreateOrUpdate | StepKind::ReadOrCheck) {
            let configured =
                self.program.find_resource(&key.block).map(|(_, block)| block.dependencies.clone());
            self.order_after_results(
                &configured.unwrap_or_default(),
                Some(&key.module),
                bounds.first,
                groups,
            );
        }
        // Each pair is a step kind of a dependency, and whether this group precedes it.
        let rules: &[(StepKind, bool)] = match key.kind {
            StepKind::ReadOrCheck => &[],
            StepKind::CreateOrUpdate => &[(StepKind::Delete, false), (StepKind::LateDelete, true)],
            StepKind::Delete => {
                &[(StepKind::Delete, true), (StepKind::LateDelete, true), (StepKind::CreateOrUpdate, true)]
            }
            StepKind::LateDelete => {
                &[(StepKind::Delete, true), (StepKind::LateDelete, true), (StepKind::CreateOrUpdate, false)]
            }
        };
        if uses_junctions {
            for &(kind, goes_first) in rules {
                let (step, position) = if goes_first {
                    (bounds.last, Position::Before)
                } else {
                    (bounds.first, Position::After)
                };
                let selector = StepSelector { kind, position, from: Some(&key.module) };
                self.junctions.order_step(&mut self.graph, groups, step, &key.dependencies, selector);
            }
            return;
        }
        for dependency in
            key.dependencies.list_members().into_iter().filter(|dependency| **dependency != key.block)
        {
            for &(kind, goes_first) in rules {
                for (other, provider) in
                    groups.select_groups(&mut self.graph, kind, dependency, Some(&key.module))
                {
                    // A provider configuration may read the dependencies of its objects,
                    // which reverses these edges.
                    let is_optional = key.kind != StepKind::CreateOrUpdate
                        && provider != key.provider
                        && self.plan.summary.mode != PlanMode::Destroy;
                    let (from, to) =
                        if goes_first { (bounds.last, other.first) } else { (other.last, bounds.first) };
                    self.graph.add_edge(from, to, if is_optional { Edge::Optional } else { Edge::Required });
                }
            }
        }
    }

    /// Orders `step` after every create, update, read and check of `blocks`.
    fn order_after_results(
        &mut self,
        blocks: &SharedSet<ConfigResource>,
        from: Option<&ModuleInstance>,
        step: NodeIndex,
        groups: &mut StepGroups,
    ) {
        for kind in [StepKind::CreateOrUpdate, StepKind::ReadOrCheck] {
            let selector = StepSelector { kind, position: Position::After, from };
            self.junctions.order_step(&mut self.graph, groups, step, blocks, selector);
        }
    }

    fn order_after_provider(&mut self, slot: &ProviderSlot, step: NodeIndex, groups: &mut StepGroups) {
        if !self.configure_steps.contains_key(slot) {
            let configure = self.graph.add_node(Operation::Configure(slot.clone()));
            if let Some(block) = self.program.find_provider_block(slot) {
                let needs = self.program.collect_dependencies(&self.program.nodes[block].upstream);
                self.order_after_results(&needs, None, configure, groups);
            }
            self.configure_steps.insert(slot.clone(), configure);
        }
        self.graph.add_edge(self.configure_steps[slot], step, Edge::Required);
    }

    /// The data source of a `check` block is read again after all other steps.
    fn add_scoped_reads(&mut self, groups: &mut StepGroups) {
        let is_scoped =
            |change: &ResourceChange| change.header.reason == Some(Reason::ReadBecauseCheckNestedBlock);
        let scoped: Vec<_> =
            self.plan.changes.iter().enumerate().filter(|(_, change)| is_scoped(change)).collect();
        if scoped.is_empty() {
            return;
        }
        let others: HashSet<NodeIndex> = self.graph.externals(petgraph::Outgoing).collect();
        let end = self.graph.add_node(Operation::Barrier);
        others.into_iter().for_each(|step| _ = self.graph.add_edge(step, end, Edge::Required));
        for (index, change) in scoped {
            let read = self.graph.add_node(Operation::Read(index as u32));
            self.graph.add_edge(end, read, Edge::Required);
            self.order_after_provider(&change.header.provider, read, groups);
        }
    }
}

fn has_conditions(program: &Program, change: &ResourceChange) -> bool {
    let block = program
        .find_resource(&change.header.addr.instance.to_config())
        .filter(|(_, block)| block.mode() == Mode::Managed);
    block.is_some_and(|(_, block)| {
        !block.decl.preconditions.is_empty() || !block.decl.postconditions.is_empty()
    })
}
