//! Sorts the graph topologically into a list of steps, or reports a cycle.

use lang::Diagnostic;
use petgraph::Incoming;
use petgraph::algo::{has_path_connecting, kosaraju_scc, toposort};
use petgraph::graph::NodeIndex;
use state::{ExecutionGraph, ModulePlan, Operation, Step};

use super::groups::{Edge, Graph};
use crate::graphs;

pub(super) fn linearize_graph(mut graph: Graph, plan: &ModulePlan) -> Result<ExecutionGraph, Diagnostic> {
    let sorted = toposort(&graph, None).or_else(|_| {
        remove_cyclic_optional_edges(&mut graph);
        toposort(&graph, None)
    });
    let order = sorted.map_err(|_| build_cycle_error(&graph, plan))?;
    // The step index of each node. A redundant barrier maps to its only predecessor, if it has one.
    let mut step_indices: Vec<Option<u32>> = vec![None; graph.node_count()];
    let mut steps = Vec::with_capacity(order.len());
    for node in order {
        let mut after: Vec<u32> = graph
            .neighbors_directed(node, Incoming)
            .filter_map(|earlier| step_indices[earlier.index()])
            .collect();
        after.sort_unstable();
        after.dedup();
        let is_redundant = after.len() < 2 || graph.neighbors(node).next().is_none();
        if graph[node] == Operation::Barrier && is_redundant {
            step_indices[node.index()] = after.first().copied();
        } else {
            step_indices[node.index()] = Some(steps.len() as u32);
            steps.push(Step { operation: graph[node].clone(), after });
        }
    }
    Ok(ExecutionGraph { steps })
}

/// Removes every optional edge on a cycle, then restores each one that does not create a cycle.
fn remove_cyclic_optional_edges(graph: &mut Graph) {
    let mut component_ids = vec![0; graph.node_count()];
    for (component_id, component) in kosaraju_scc(&*graph).iter().enumerate() {
        component.iter().for_each(|node| component_ids[node.index()] = component_id);
    }
    let mut dropped: Vec<(NodeIndex, NodeIndex)> = Vec::new();
    graph.retain_edges(|graph, edge| {
        let endpoints = graph.edge_endpoints(edge).filter(|_| graph[edge] == Edge::Optional);
        let on_cycle =
            endpoints.filter(|(from, to)| component_ids[from.index()] == component_ids[to.index()]);
        dropped.extend(on_cycle);
        on_cycle.is_none()
    });
    for (from, to) in dropped {
        if !has_path_connecting(&*graph, to, from, None) {
            graph.add_edge(from, to, Edge::Optional);
        }
    }
}

fn build_cycle_error(graph: &Graph, plan: &ModulePlan) -> Diagnostic {
    let error =
        Diagnostic::error("Changes cannot be ordered", "Each of these steps must finish before the next.");
    graphs::find_cycles(graph).iter().fold(error, |error, cycle| {
        let steps = cycle.iter().filter(|&&node| graph[node] != Operation::Barrier);
        let names: Vec<String> =
            steps.clone().chain(steps.take(1)).map(|&node| graph[node].format_label(plan)).collect();
        error.with_note(names.join(" → "))
    })
}
