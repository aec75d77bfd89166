//! Assigns the nodes of a graph to columns and rows so that no edge crosses a node.
//!
//! A node reserves its row up to the column before its last dependent. Its edges follow that row, and change rows
//! only in the gap between two columns.

use std::collections::BTreeSet;

use petgraph::graphmap::DiGraphMap;

use super::reduction::reduce_transitively;

/// The position of each node, and the edges that other edges do not imply.
pub(super) struct Layout {
    pub columns: Vec<usize>,
    pub rows: Vec<usize>,
    pub edges: Vec<Edge>,
}

/// An edge between two node indices. `left` is in an earlier column than `right`.
#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub left: usize,
    pub right: usize,
    /// Whether `left` is the dependent. The dependencies of blocks can form a cycle that their instances do not.
    pub is_reversed: bool,
}

impl Layout {
    /// Lays out the graph in which node `i` depends on the nodes in `dependencies[i]`.
    pub fn new(dependencies: &[Vec<usize>]) -> Self {
        let order = sort_nodes(dependencies);
        let mut ranks = vec![0_usize; order.len()];
        order.iter().enumerate().for_each(|(rank, node)| ranks[*node] = rank);
        let mut incoming = vec![Vec::<Edge>::new(); order.len()];
        let mut earlier_ranks = vec![Vec::<usize>::new(); order.len()];
        for (node, others) in dependencies.iter().enumerate() {
            for &other in others {
                if ranks[other] < ranks[node] {
                    earlier_ranks[ranks[node]].push(ranks[other]);
                } else if other != node {
                    incoming[other].push(Edge { left: node, right: other, is_reversed: true });
                }
            }
        }
        reduce_transitively(&mut earlier_ranks, |_| false);
        for (&right, others) in order.iter().zip(earlier_ranks) {
            incoming[right].extend(others.into_iter().map(|rank| Edge {
                left: order[rank],
                right,
                is_reversed: false,
            }));
        }
        let mut columns = vec![0_usize; order.len()];
        for &node in &order {
            columns[node] =
                incoming[node].iter().map(|edge| columns[edge.left] + 1).max().unwrap_or_default();
        }
        let rows = assign_rows(&columns, &incoming);
        Self { columns, rows, edges: incoming.concat() }
    }
}

/// Returns the nodes with dependencies first. Unlike `toposort`, this accepts cycles.
fn sort_nodes(dependencies: &[Vec<usize>]) -> Vec<usize> {
    let mut graph = DiGraphMap::<usize, ()>::new();
    for (node, others) in dependencies.iter().enumerate() {
        graph.add_node(node);
        graph.extend(others.iter().map(|other| (node, *other)));
    }
    petgraph::algo::kosaraju_scc(&graph).concat()
}

/// Gives each node the unreserved row that is nearest to the mean row of its dependencies.
fn assign_rows(columns: &[usize], incoming: &[Vec<Edge>]) -> Vec<usize> {
    let column_count = columns.iter().max().map_or(0, |last| last + 1);
    let mut nodes_by_column = vec![Vec::new(); column_count];
    columns.iter().enumerate().for_each(|(node, column)| nodes_by_column[*column].push(node));
    let mut last_columns = columns.to_vec();
    for edge in incoming.iter().flatten() {
        last_columns[edge.left] = last_columns[edge.left].max(columns[edge.right] - 1);
    }
    let (mut rows, mut row_count, mut free_rows) =
        (vec![0_usize; columns.len()], 0, BTreeSet::<usize>::new());
    let mut expiring_rows = vec![Vec::new(); column_count];
    for (column, nodes) in nodes_by_column.iter().enumerate() {
        while free_rows.len() < nodes.len() {
            free_rows.insert(row_count);
            row_count += 1;
        }
        let get_target = |node: usize| {
            incoming[node].iter().map(|edge| rows[edge.left]).sum::<usize>() / incoming[node].len().max(1)
        };
        let mut targets: Vec<(usize, usize)> = nodes.iter().map(|node| (get_target(*node), *node)).collect();
        targets.sort_unstable();
        for (target, node) in targets {
            let neighbors = [free_rows.range(..=target).next_back(), free_rows.range(target..).next()];
            let row = neighbors.into_iter().flatten().copied().min_by_key(|row| row.abs_diff(target));
            rows[node] = row.unwrap_or_default();
            free_rows.remove(&rows[node]);
            expiring_rows[last_columns[node]].push(rows[node]);
        }
        free_rows.extend(expiring_rows[column].drain(..));
    }
    rows
}
