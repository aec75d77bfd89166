//! Finds the waits that are edges of cycles, and one cycle to report for each, in linear time.

use petgraph::Direction::{self, Incoming, Outgoing};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, EdgeIndex, NodeIndex};
use petgraph::visit::EdgeRef;

use crate::graph::{TaskKey, WaitKey};
use crate::{Cycle, PromiseId};

/// An edge leads from a waiting task to the task that computes the awaited promise.
pub(crate) type WaitGraph = DiGraph<TaskKey, WaitEdge>;

#[derive(Clone, Copy)]
pub(crate) struct WaitEdge {
    pub(crate) wait: WaitKey,
    pub(crate) promise: PromiseId,
}

/// Listing long overlapping cycles can take quadratic space. Once a component's listed cycles total this many edges
/// per wait, its remaining waits are assigned the last listed cycle.
const MAX_LISTED_EDGES_PER_WAIT: usize = 32;

/// Pairs each wait that lies on a cycle with a cycle through it.
pub(crate) fn find_cycles(graph: &WaitGraph, steps: &mut usize) -> Vec<(WaitKey, Cycle)> {
    *steps += graph.node_count() + graph.edge_count();
    let components = kosaraju_scc(graph);
    let mut node_indices = vec![(0, NodeIndex::end()); graph.node_count()];
    for (component, members) in components.iter().enumerate() {
        for (index, member) in members.iter().enumerate() {
            node_indices[member.index()] = (component, NodeIndex::new(index));
        }
    }
    let mut inner_edges = vec![Vec::new(); components.len()];
    for edge in graph.edge_references() {
        let ((component, from), (other, to)) =
            (node_indices[edge.source().index()], node_indices[edge.target().index()]);
        if component == other {
            inner_edges[component].push((from, to, *edge.weight()));
        }
    }
    let cyclic_components =
        inner_edges.into_iter().filter(|edges| !edges.is_empty()).map(StronglyConnectedComponent::new);
    cyclic_components.flat_map(|component| component.assign_cycles(steps)).collect()
}

/// A strongly connected component, with the shortest paths from and to its first task.
struct StronglyConnectedComponent {
    graph: DiGraph<(), WaitEdge>,
    from_root: SpanningTree,
    to_root: SpanningTree,
    /// Each task's range in a preorder numbering of `from_root`, which contains the ranges of its descendants.
    subtree_ranges: Vec<(usize, usize)>,
}

impl StronglyConnectedComponent {
    fn new(edges: Vec<(NodeIndex, NodeIndex, WaitEdge)>) -> Self {
        let graph = DiGraph::from_edges(edges);
        let (from_root, to_root) = (SpanningTree::new(&graph, Outgoing), SpanningTree::new(&graph, Incoming));
        Self { subtree_ranges: from_root.compute_subtree_ranges(), graph, from_root, to_root }
    }

    fn assign_cycles(&self, steps: &mut usize) -> Vec<(WaitKey, Cycle)> {
        let mut edge_cycles: Vec<Option<Cycle>> = vec![None; self.graph.edge_count()];
        let limit = *steps + MAX_LISTED_EDGES_PER_WAIT * self.graph.edge_count();
        let mut last = None;
        for edge in self.graph.edge_references() {
            if edge_cycles[edge.id().index()].is_some() || *steps > limit {
                continue;
            }
            let path = self.find_cycle_through(edge.id(), edge.source(), edge.target());
            *steps += path.len();
            let cycle = Cycle::new(path.iter().map(|&edge| self.graph[edge].promise).collect());
            for edge in path {
                edge_cycles[edge.index()].get_or_insert_with(|| cycle.clone());
            }
            last = Some(cycle);
        }
        let waits = self.graph.edge_weights().map(|link| link.wait);
        waits
            .zip(edge_cycles)
            .filter_map(|(wait, cycle)| Some((wait, cycle.or_else(|| last.clone())?)))
            .collect()
    }

    /// Returns a simple cycle through `edge`. It follows `to_root` from `target` to the first ancestor of `source`,
    /// then `from_root` down to `source`.
    fn find_cycle_through(&self, edge: EdgeIndex, source: NodeIndex, target: NodeIndex) -> Vec<EdgeIndex> {
        let mut path = vec![edge];
        let mut pivot = target;
        while !self.is_ancestor(pivot, source) {
            let (edge, next) = self.to_root.parents[pivot.index()];
            path.push(edge);
            pivot = next;
        }
        let descent_start = path.len();
        let mut task = source;
        while task != pivot {
            let (edge, previous) = self.from_root.parents[task.index()];
            path.push(edge);
            task = previous;
        }
        path[descent_start..].reverse();
        path
    }

    fn is_ancestor(&self, ancestor: NodeIndex, descendant: NodeIndex) -> bool {
        let (start, end) = self.subtree_ranges[ancestor.index()];
        (start..end).contains(&self.subtree_ranges[descendant.index()].0)
    }
}

/// A breadth-first spanning tree of a strongly connected component, rooted at its first task.
struct SpanningTree {
    order: Vec<NodeIndex>,
    parents: Vec<(EdgeIndex, NodeIndex)>,
}

impl SpanningTree {
    fn new(graph: &DiGraph<(), WaitEdge>, direction: Direction) -> Self {
        let root = NodeIndex::new(0);
        let mut parents = vec![(EdgeIndex::end(), NodeIndex::end()); graph.node_count()];
        let mut order = vec![root];
        let mut next = 0;
        while let Some(&task) = order.get(next) {
            for edge in graph.edges_directed(task, direction) {
                let other = if direction == Outgoing { edge.target() } else { edge.source() };
                if other != root && parents[other.index()].1 == NodeIndex::end() {
                    parents[other.index()] = (edge.id(), task);
                    order.push(other);
                }
            }
            next += 1;
        }
        Self { order, parents }
    }

    fn compute_subtree_ranges(&self) -> Vec<(usize, usize)> {
        let non_root_tasks =
            || self.order.iter().skip(1).map(|task| (task.index(), self.parents[task.index()].1.index()));
        let mut sizes = vec![1; self.order.len()];
        for (task, parent) in non_root_tasks().rev() {
            sizes[parent] += sizes[task];
        }
        // A range initially contains only its task, and grows by the subtree size of each child.
        let mut ranges = vec![(0, 1); self.order.len()];
        for (task, parent) in non_root_tasks() {
            let start = ranges[parent].1;
            ranges[task] = (start, start + 1);
            ranges[parent].1 += sizes[task];
        }
        ranges
    }
}
