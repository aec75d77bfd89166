//! Barriers that stand for all steps of a large set of blocks, so that a step needs one edge to order it against all
//! of its transitive dependencies.

use foldhash::HashMap;
use petgraph::graph::NodeIndex;
use stackaddrs::{ConfigResource, ModuleInstance, ModulePath};
use state::{Operation, SetCache, SetIndex, SharedSet};

use super::groups::{Edge, Graph, StepGroups, StepKind};

/// The side of the selected steps on which another step is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Position {
    Before,
    After,
}

/// Which steps of some blocks to order another step against.
#[derive(Clone, Copy)]
pub(super) struct StepSelector<'a> {
    pub kind: StepKind,
    pub position: Position,
    /// The other step's module instance. Of that module's blocks, only this instance's steps are selected.
    pub from: Option<&'a ModuleInstance>,
}

type BarrierKey = (StepKind, Position, Option<ModuleInstance>);

pub(super) struct Junctions {
    /// The barrier of each large set, or `None` if no step is selected.
    barriers: HashMap<BarrierKey, SetCache<Option<NodeIndex>>>,
    modules: SetIndex<ConfigResource, ModulePath>,
}

impl Default for Junctions {
    fn default() -> Self {
        Self { barriers: HashMap::default(), modules: SetIndex::new(|block: &ConfigResource| &block.module) }
    }
}

impl Junctions {
    /// Orders `step` against the selected steps of `blocks`.
    pub fn order_step(
        &mut self,
        graph: &mut Graph,
        groups: &mut StepGroups,
        step: NodeIndex,
        blocks: &SharedSet<ConfigResource>,
        selector: StepSelector<'_>,
    ) {
        if !groups.has_steps(selector.kind) {
            return;
        }
        let ends = match blocks.id() {
            None => list_direct_ends(graph, groups, blocks, selector),
            Some(_) => Vec::from_iter(self.get_barrier(graph, groups, blocks, selector)),
        };
        add_edges(graph, step, &ends, selector.position);
    }

    /// Only the sets that may have a block of the module of `selector.from` get a barrier for that instance alone.
    fn get_barrier(
        &mut self,
        graph: &mut Graph,
        groups: &mut StepGroups,
        blocks: &SharedSet<ConfigResource>,
        selector: StepSelector<'_>,
    ) -> Option<NodeIndex> {
        let from = selector.from.filter(|module| groups.has_other_instance(module));
        let (selector, shared) = (StepSelector { from, ..selector }, StepSelector { from: None, ..selector });
        let (key, path) =
            ((selector.kind, selector.position, from.cloned()), from.map(ModuleInstance::to_path));
        let mut barriers = self.barriers.remove(&key).unwrap_or_default();
        let sets = blocks.list_large_sets(&mut |set| {
            barriers.get(set).is_none()
                && path.as_ref().is_none_or(|path| self.modules.may_contain(set, std::slice::from_ref(path)))
        });
        for set in sets {
            let mut ends = list_direct_ends(graph, groups, set, selector);
            for subset in set.subsets() {
                let own = barriers.get(subset).copied();
                ends.extend(own.unwrap_or_else(|| self.get_barrier(graph, groups, subset, shared)));
            }
            let barrier = match ends[..] {
                [] | [_] => ends.first().copied(),
                _ => {
                    let barrier = graph.add_node(Operation::Barrier);
                    add_edges(graph, barrier, &ends, selector.position);
                    Some(barrier)
                }
            };
            barriers.insert(set, barrier);
        }
        let own = barriers.get(blocks).copied();
        self.barriers.insert(key, barriers);
        own.unwrap_or_else(|| self.get_barrier(graph, groups, blocks, shared))
    }
}

/// Lists the first or last node of each selected group of the direct members of `blocks`.
fn list_direct_ends(
    graph: &mut Graph,
    groups: &mut StepGroups,
    blocks: &SharedSet<ConfigResource>,
    StepSelector { kind, position, from }: StepSelector<'_>,
) -> Vec<NodeIndex> {
    let selected =
        blocks.direct_members().iter().flat_map(|block| groups.select_groups(graph, kind, block, from));
    selected
        .map(|(bounds, _)| if position == Position::Before { bounds.first } else { bounds.last })
        .collect()
}

fn add_edges(graph: &mut Graph, step: NodeIndex, ends: &[NodeIndex], position: Position) {
    for &end in ends {
        let (earlier, later) = if position == Position::Before { (step, end) } else { (end, step) };
        graph.add_edge(earlier, later, Edge::Required);
    }
}
