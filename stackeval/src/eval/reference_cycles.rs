//! Detects the stacks in which a search through references can return to its start.

use petgraph::algo::toposort;
use petgraph::graph::DiGraph;
use stackaddrs::Referenceable;

use super::Main;
use super::stack::Stack;
use crate::tree::parse_stack_references;

impl Stack {
    /// Whether the searches from this stack's local values, providers, variables and calls can await each other's
    /// results. References may form a cycle where values do not: a call may read one of its own constant outputs.
    pub(super) fn has_acyclic_references(&self, main: &Main) -> bool {
        *self.is_acyclic.get_or_init(|| {
            let parent = self.caller.as_ref().map(|caller| main.get_stack(caller.scope.stack));
            parent.is_none_or(|parent| parent.has_acyclic_references(main)) && !self.has_own_reference_cycle()
        })
    }

    fn has_own_reference_cycle(&self) -> bool {
        let mut graph = DiGraph::<(), ()>::new();
        let mut nodes = foldhash::HashMap::default();
        let mut add_edges = |source: Referenceable, references: &[stackaddrs::StackReference]| {
            let mut get_node = |name: Referenceable| *nodes.entry(name).or_insert_with(|| graph.add_node(()));
            let source = get_node(source);
            let targets: Vec<_> =
                references.iter().map(|reference| get_node(reference.target.clone())).collect();
            targets.into_iter().for_each(|target| _ = graph.add_edge(source, target, ()));
        };
        for (name, local) in &self.locals {
            add_edges(
                Referenceable::Local(name.clone()),
                &parse_stack_references(local.decl.expr.collect_references()),
            );
        }
        for ((local_name, name), provider) in &self.providers {
            add_edges(
                Referenceable::Provider { local_name: local_name.clone(), name: name.clone() },
                &provider.references,
            );
        }
        for (name, call) in &self.calls {
            add_edges(Referenceable::StackCall(name.clone()), &call.config.block.references);
        }
        toposort(&graph, None).is_err()
    }
}
