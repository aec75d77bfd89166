//! The transitive reduction of a dependency graph.

/// Removes each dependency that is also a transitive dependency of another one of the same node. `dependencies` has
/// the indices of each node's dependencies, which are all less than its own.
///
/// A dependency for which `is_junction` holds is first replaced by its own remaining dependencies.
pub(super) fn reduce_transitively(dependencies: &mut [Vec<usize>], is_junction: impl Fn(usize) -> bool) {
    // Whether an earlier node that is not a junction depends on each node.
    let mut has_dependent = vec![false; dependencies.len()];
    // The last node whose search reached each node, and the last node of which each is a direct dependency.
    let (mut reached_by, mut listed_by) =
        (vec![usize::MAX; dependencies.len()], vec![usize::MAX; dependencies.len()]);
    // The removed dependencies of each node, which let a later search end early.
    let mut implied_for = vec![Vec::new(); dependencies.len()];
    for node in 0..dependencies.len() {
        let (junctions, mut direct): (Vec<_>, Vec<_>) =
            dependencies[node].iter().partition(|&&other| is_junction(other));
        direct.extend(junctions.into_iter().flat_map(|junction| &dependencies[junction]));
        direct.sort_unstable();
        direct.dedup();
        // Only a dependency with another dependent can be implied, and never the latest one.
        let candidates = direct.iter().rev().skip(1).filter(|&&dependency| has_dependent[dependency]);
        let (mut remaining_count, mut first) = (0, usize::MAX);
        for &candidate in candidates {
            (listed_by[candidate], remaining_count, first) = (node, remaining_count + 1, candidate);
        }
        let mut pending = std::collections::VecDeque::from(direct.clone());
        while remaining_count > 0
            && let Some(current) = pending.pop_front()
        {
            for &next in dependencies[current].iter().chain(&implied_for[current]) {
                if next >= first && std::mem::replace(&mut reached_by[next], node) != node {
                    remaining_count -= usize::from(listed_by[next] == node);
                    pending.push_back(next);
                }
            }
        }
        if !is_junction(node) {
            direct.iter().for_each(|&dependency| has_dependent[dependency] = true);
        }
        (implied_for[node], dependencies[node]) =
            direct.into_iter().partition(|&other| reached_by[other] == node);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// Each bit of `edge_mask` is one possible edge, so this covers every graph of six nodes.
    #[test]
    fn removes_exactly_the_implied_dependencies() {
        for edge_mask in 0..1 << 15 {
            check_reduction(edge_mask, &[]);
        }
    }

    #[test]
    fn replaces_junctions_with_their_dependencies() {
        for edge_mask in 0..1 << 15 {
            check_reduction(edge_mask, &[2, 4]);
        }
    }

    fn check_reduction(edge_mask: usize, junctions: &[usize]) {
        let has_edge = |node: usize, other: usize| (edge_mask >> (node * (node - 1) / 2 + other)) & 1 == 1;
        let mut graph: Vec<Vec<_>> =
            (0..6).map(|node| (0..node).filter(|&other| has_edge(node, other)).collect()).collect();
        let (mut closures, mut expected) = (Vec::<BTreeSet<usize>>::new(), Vec::<Vec<usize>>::new());
        for direct in &graph {
            let mut closure: BTreeSet<_> =
                direct.iter().flat_map(|&other| &closures[other]).copied().collect();
            closure.extend(direct.iter().filter(|other| !junctions.contains(other)));
            let implied: BTreeSet<_> = closure.iter().flat_map(|&other| &closures[other]).copied().collect();
            expected.push(closure.difference(&implied).copied().collect());
            closures.push(closure);
        }
        reduce_transitively(&mut graph, |node| junctions.contains(&node));
        assert_eq!(graph, expected, "edge_mask = {edge_mask}");
    }
}
