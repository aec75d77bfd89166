//! Reports dependency cycles among a module tree's declarations.

use lang::{Diagnostic, Diagnostics};
use petgraph::graph::DiGraph;

use super::{Item, NodeId, Program};
use crate::graphs;

impl Program {
    pub(super) fn report_cycles(&self, graph: &DiGraph<(), ()>, diagnostics: &mut Diagnostics) {
        for cycle in graphs::find_cycles(graph) {
            let cycle: Vec<NodeId> = cycle.iter().map(|node| node.index()).collect();
            diagnostics.push(self.describe_cycle(&cycle));
        }
    }

    fn describe_cycle(&self, cycle: &[NodeId]) -> Diagnostic {
        let names: Vec<String> =
            cycle.iter().chain(cycle.first()).map(|&id| self.format_node_name(id)).collect();
        let mut error = match cycle {
            [_] => Diagnostic::error("Self-referential block", format!("{} refers to itself.", names[0])),
            _ => Diagnostic::error("Dependency cycle", names.join(" → ")),
        };
        for (index, &id) in cycle.iter().enumerate() {
            let next = cycle[(index + 1) % cycle.len()];
            let reference_span = self
                .list_direct_dependencies(id)
                .into_iter()
                .find_map(|(dependency, span)| span.filter(|_| dependency == next));
            let Some(span) = reference_span.or(self.nodes[id].item.span()).or(self.nodes[next].item.span())
            else {
                continue;
            };
            let (from, to) = (&names[index], &names[index + 1]);
            error =
                error.with_note(format!("{from} needs {to} ({}:{})", span.file_name(), span.start().line));
            error.span.get_or_insert_with(|| span.clone());
        }
        error
    }

    fn format_node_name(&self, id: NodeId) -> String {
        let node = &self.nodes[id];
        let path = &self.modules[node.module].path;
        match &node.item {
            Item::WholeModule => format!("all of {path}"),
            item => format!("{}{}", path.as_prefix(), item.format_name()),
        }
    }
}
