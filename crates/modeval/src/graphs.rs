//! Finds graph cycles for diagnostics.

use std::collections::VecDeque;

use foldhash::{HashMap, HashMapExt, HashSet};
use petgraph::graph::{DiGraph, NodeIndex};

/// Returns, for each strongly connected component, a shortest cycle through its lowest node, in edge order.
pub(crate) fn find_cycles<N, E>(graph: &DiGraph<N, E>) -> Vec<Vec<NodeIndex>> {
    let mut cycles: Vec<_> = petgraph::algo::kosaraju_scc(graph)
        .iter()
        .filter_map(|component| find_shortest_cycle(graph, component))
        .collect();
    cycles.sort();
    cycles
}

fn find_shortest_cycle<N, E>(graph: &DiGraph<N, E>, component: &[NodeIndex]) -> Option<Vec<NodeIndex>> {
    let start = *component.iter().min()?;
    let members: HashSet<NodeIndex> = component.iter().copied().collect();
    let mut predecessors = HashMap::new();
    let mut queue = VecDeque::from([start]);
    while let Some(node) = queue.pop_front() {
        for next in graph.neighbors(node).filter(|next| members.contains(next)) {
            if next == start {
                let mut cycle: Vec<_> =
                    std::iter::successors(Some(node), |node| predecessors.get(node).copied()).collect();
                cycle.reverse();
                return Some(cycle);
            }
            predecessors.entry(next).or_insert_with(|| {
                queue.push_back(next);
                node
            });
        }
    }
    None
}
