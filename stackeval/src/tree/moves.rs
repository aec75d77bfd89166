//! The `moved` blocks of a stack and its embedded stacks, sorted in application order.

use config::stack::{MoveEnd, Moved};
use lang::{Diagnostic, Span, Str};
use petgraph::algo::toposort;
use petgraph::graph::DiGraph;
use stackaddrs::{Call, Key, MovePattern, Prefix, StackInstance, StackPath};

/// The maximum number of `moved` blocks in one tree. An embedded stack's blocks count once per calling block.
pub const MAX_MOVES: usize = 10_000;

/// One `moved` block. It applies to every instance of the stack that declares it.
#[derive(Clone)]
pub(crate) struct Move {
    pub declared_in: StackPath,
    pub span: Span,
    from: MoveEnd,
    to: MoveEnd,
}

impl Move {
    pub fn new(decl: &Moved) -> Self {
        let Moved { from, to, span } = decl;
        Self { declared_in: StackPath::root(), span: span.clone(), from: from.clone(), to: to.clone() }
    }

    /// Returns this move relative to a stack that embeds the declaring stack at the path `names`.
    pub fn with_path_prefix(&self, names: &[Str]) -> Self {
        Self { declared_in: StackPath::from_steps(names.to_vec()).join(&self.declared_in), ..self.clone() }
    }

    /// Returns the absolute source and destination addresses in `stack`, an instance of the declaring stack.
    pub fn resolve_endpoints(&self, stack: &StackInstance) -> [Prefix; 2] {
        [&self.from, &self.to].map(|end| Prefix {
            stack: stack.join(&StackInstance::from_steps(end.stacks.clone())),
            component: end.component.clone().map(|call| (call, end.inner.clone().unwrap_or_default())),
        })
    }

    /// Returns the source module or resource address, with `[*]` for each stack or component that has no key.
    pub fn to_source_pattern(&self) -> Option<Prefix> {
        let any = |call: &Call| Call::new(call.name.clone(), call.key.clone().or(Some(Key::Any)));
        let outer = self.declared_in.to_unkeyed_instance();
        let stack =
            StackInstance::from_steps(outer.steps().iter().chain(&self.from.stacks).map(any).collect());
        Some(Prefix {
            stack,
            component: Some((any(self.from.component.as_ref()?), self.from.inner.clone()?)),
        })
    }

    /// Whether the block moves all instances and preserves their keys. Otherwise an address without a key means the
    /// unkeyed instance.
    pub fn keeps_keys(&self) -> bool {
        let [from, to] = &self.resolve_endpoints(&StackInstance::root());
        stackaddrs::Move { from, to }.keeps_keys()
    }

    /// Returns the addresses that it reads and writes, over all instances of the declaring stack.
    fn to_pattern(&self) -> MovePattern {
        let calls = self.declared_in.steps().iter().map(|name| Call::new(name.clone(), Some(Key::Any)));
        let [from, to] = &self.resolve_endpoints(&StackInstance::from_steps(calls.collect()));
        stackaddrs::Move { from, to }.to_pattern()
    }
}

/// Sorts `moves` topologically, so that chained moves apply regardless of declaration order.
pub(super) fn sort_moves(moves: &[Move]) -> Result<Vec<Move>, Box<Diagnostic>> {
    if let Some(excess) = moves.get(MAX_MOVES) {
        let detail = format!("A stack and those that it embeds may have at most {MAX_MOVES} `moved` blocks.");
        return Err(Diagnostic::error("Too many moves", detail).at(&excess.span).into());
    }
    let patterns: Vec<_> = moves.iter().map(Move::to_pattern).collect();
    let constraints = MovePattern::list_constraints(&patterns).map_err(|(earlier, later)| {
        let detail = "Two `moved` blocks have the same source address and different destinations.";
        let error = Diagnostic::error("Ambiguous move", detail);
        error.at(&moves[later].span).with_label(&moves[earlier].span, "also moved here")
    })?;
    let mut graph = DiGraph::<&Move, ()>::new();
    let nodes: Vec<_> = moves.iter().map(|block| graph.add_node(block)).collect();
    for (first, second) in constraints {
        graph.add_edge(nodes[first], nodes[second], ());
    }
    let sorted = toposort(&graph, None).map_err(|cycle| {
        let detail = "This block is part of a cycle of `moved` blocks.";
        Diagnostic::error("Cyclic moves", detail).at(&graph[cycle.node_id()].span)
    })?;
    Ok(sorted.into_iter().map(|node| graph[node].clone()).collect())
}
