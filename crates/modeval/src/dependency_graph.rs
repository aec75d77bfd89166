//! A graph of dependencies that are given as shared sets.

use std::hash::Hash;

use foldhash::HashMap;
use petgraph::graph::{DiGraph, NodeIndex};
use state::{SetCache, SharedSet};

/// Each edge leads from a dependency to a dependent. A large set is a junction node, so N dependents of M
/// dependencies take N + M edges.
pub struct DependencyGraph<T> {
    /// A junction has the weight `None`.
    pub graph: DiGraph<Option<T>, ()>,
    nodes: HashMap<T, NodeIndex>,
    junctions: SetCache<NodeIndex>,
}

impl<T> Default for DependencyGraph<T> {
    fn default() -> Self {
        Self { graph: DiGraph::new(), nodes: HashMap::default(), junctions: SetCache::default() }
    }
}

impl<T: Clone + Eq + Hash> DependencyGraph<T> {
    /// Returns the node of `item`, which is added if it is missing.
    pub fn add_node(&mut self, item: &T) -> NodeIndex {
        *self.nodes.entry(item.clone()).or_insert_with(|| self.graph.add_node(Some(item.clone())))
    }

    /// Returns the node of `item`, if it has one.
    pub fn find_node(&self, item: &T) -> Option<NodeIndex> {
        self.nodes.get(item).copied()
    }

    /// Makes `dependent` reachable from each member of `dependencies`.
    pub fn add_dependencies(&mut self, dependent: &T, dependencies: &SharedSet<T>) {
        for set in dependencies.list_large_sets(&mut |set| self.junctions.get(set).is_none()) {
            let junction = self.graph.add_node(None);
            self.add_edges_from_parts(set, junction);
            self.junctions.insert(set, junction);
        }
        let dependent = self.add_node(dependent);
        match self.junctions.get(dependencies) {
            Some(&junction) => _ = self.graph.add_edge(junction, dependent, ()),
            None => self.add_edges_from_parts(dependencies, dependent),
        }
    }

    fn add_edges_from_parts(&mut self, set: &SharedSet<T>, target: NodeIndex) {
        for member in set.direct_members() {
            let member = self.add_node(member);
            self.graph.add_edge(member, target, ());
        }
        for &junction in set.subsets().iter().filter_map(|subset| self.junctions.get(subset)) {
            self.graph.add_edge(junction, target, ());
        }
    }

    /// Maps each item that is on a cycle to an ID of its strongly connected component.
    pub fn find_cyclic_items(&self) -> HashMap<T, usize> {
        let mut component_ids = HashMap::default();
        for (id, nodes) in petgraph::algo::kosaraju_scc(&self.graph).into_iter().enumerate() {
            if nodes.len() > 1 || nodes.iter().any(|&node| self.graph.contains_edge(node, node)) {
                component_ids
                    .extend(nodes.into_iter().filter_map(|node| Some((self.graph[node].clone()?, id))));
            }
        }
        component_ids
    }
}
