//! The `moved` blocks of a module tree, and the address mapping that they define.

use foldhash::{HashMap, HashMapExt, HashSet};
use lang::{Diagnostic, Diagnostics, Span};
use petgraph::graph::DiGraph;
use stackaddrs::{
    AddressIndex, AddressPattern, Call, Key, ModuleInstance, ModulePath, Move, ResourceInstance, Target,
};

use super::{ModuleId, ModuleNode};
use crate::graphs;

#[derive(Default)]
pub(crate) struct Moves {
    pub statements: Vec<MoveStatement>,
    /// Statement indices, by the source address in any instance of the declaring module.
    by_source: AddressIndex<usize>,
    /// The resources and module instances that statements name, which get no implied move. Each is relative to the
    /// module that declares its statement, and `[*]` stands for every key.
    endpoints: HashSet<(ModulePath, Target)>,
}

/// One `moved` block. It applies in every instance of the module that declares it.
pub(crate) struct MoveStatement {
    pub module: ModuleId,
    /// The nesting depth of that module.
    depth: usize,
    pub from: Target,
    pub to: Target,
    pub span: Span,
}

impl Moves {
    pub(super) fn from_modules(modules: &[ModuleNode], diagnostics: &mut Diagnostics) -> Self {
        let mut moves = Self::default();
        let mut checked = HashSet::default();
        for (id, module) in modules.iter().enumerate() {
            let first = moves.statements.len();
            for moved in &module.outline.module().moved {
                let (from, to) = (moved.from.clone(), moved.to.clone());
                let keeps_keys = Move { from: &from, to: &to }.keeps_keys();
                let endpoints = [&from, &to].map(|end| match keeps_keys || end.resource.is_some() {
                    true => with_any_key(end),
                    false => end.clone(),
                });
                moves.endpoints.extend(endpoints.map(|end| (module.path.clone(), end)));
                let outer = module.path.steps().iter().map(|name| Call::new(name.clone(), Some(Key::Any)));
                let source = Target {
                    module: ModuleInstance::from_steps(outer.collect()).join(&from.module),
                    resource: from.resource.clone(),
                };
                let pattern = AddressPattern::from_target(&source).with_wildcard_last_key();
                moves.by_source.insert(pattern, moves.statements.len());
                let depth = module.path.steps().len();
                moves.statements.push(MoveStatement {
                    module: id,
                    depth,
                    from,
                    to,
                    span: moved.span.clone(),
                });
            }
            if checked.insert(std::sync::Arc::as_ptr(&module.outline)) {
                check_statements(&moves.statements[first..], diagnostics);
            }
        }
        moves
    }

    /// Whether a statement moves from or to `target`, which is a resource or an instance of a module.
    pub fn mentions_target(&self, target: &Target) -> bool {
        let steps = target.module.steps();
        (0..=steps.len()).any(|depth| {
            let declaring = ModuleInstance::from_steps(steps[..depth].to_vec()).to_path();
            let relative =
                Target { module: ModuleInstance::from_steps(steps[depth..].to_vec()), ..target.clone() };
            [with_any_key(&relative), relative]
                .into_iter()
                .any(|end| self.endpoints.contains(&(declaring.clone(), end)))
        })
    }

    /// Returns the index of the most specific statement not in `used` that matches
    /// `addr`, and the destination address.
    pub fn find_next_move(
        &self,
        addr: &ResourceInstance,
        used: &HashSet<usize>,
    ) -> Option<(usize, ResourceInstance)> {
        if self.statements.is_empty() {
            return None;
        }
        let candidates = self.by_source.find_overlapping(&AddressPattern::from_instance(addr));
        let unused = candidates.into_iter().flatten().filter(|index| !used.contains(index));
        let applying = unused.filter_map(|&index| Some((index, self.statements[index].map_address(addr)?)));
        applying.min_by_key(|(index, _)| {
            let statement = &self.statements[*index];
            let depth = statement.depth + statement.from.module.steps().len();
            (statement.from.resource.is_none(), std::cmp::Reverse(depth), statement.moves_all_keys(), *index)
        })
    }
}

impl MoveStatement {
    /// Whether every instance moves and keeps its key.
    pub fn moves_all_keys(&self) -> bool {
        self.as_move().keeps_keys()
    }

    /// Returns the address of `addr` after the move. The caller has matched `addr` to the declaring module.
    fn map_address(&self, addr: &ResourceInstance) -> Option<ResourceInstance> {
        self.as_move().map_address(addr, self.depth)
    }

    fn as_move(&self) -> Move<'_, Target> {
        Move { from: &self.from, to: &self.to }
    }
}

/// Returns `target` with `[*]` as the key of its last step.
fn with_any_key(target: &Target) -> Target {
    let mut steps = target.module.steps().to_vec();
    if let (None, Some(last)) = (&target.resource, steps.last_mut()) {
        last.key = Some(Key::Any);
    }
    let resource = target.resource.as_ref().map(|(resource, _)| (resource.clone(), Some(Key::Any)));
    Target { module: ModuleInstance::from_steps(steps), resource }
}

/// Checks one module's statements against each other.
fn check_statements(statements: &[MoveStatement], diagnostics: &mut Diagnostics) {
    let (mut by_source, mut by_destination) = (HashMap::new(), HashMap::new());
    for statement in statements {
        let MoveStatement { from, to, span, .. } = statement;
        let moves_all_keys = statement.moves_all_keys();
        let same_source = *by_source.entry((from, moves_all_keys)).or_insert(statement);
        let same_destination = *by_destination.entry((to, moves_all_keys)).or_insert(statement);
        let problem = if from == to {
            Some(("Redundant move statement", format!("The block moves {from} to the same address.")))
        } else if same_source.to != *to {
            Some((
                "Ambiguous move statements",
                format!("{from} cannot move to both {} and {to}.", same_source.to),
            ))
        } else if same_destination.from != *from {
            Some((
                "Ambiguous move statements",
                format!("{} and {from} cannot both move to {to}.", same_destination.from),
            ))
        } else {
            None
        };
        diagnostics.extend(problem.map(|(summary, detail)| Diagnostic::error(summary, detail).at(span)));
    }
    let mut chains = DiGraph::<&MoveStatement, ()>::new();
    let nodes: HashMap<&Target, _> =
        statements.iter().map(|statement| (&statement.from, chains.add_node(statement))).collect();
    for node in chains.node_indices() {
        if let Some(&next) = nodes.get(&chains[node].to).filter(|next| **next != node) {
            chains.add_edge(node, next, ());
        }
    }
    for cycle in graphs::find_cycles(&chains) {
        let addresses: Vec<String> =
            cycle.iter().chain(cycle.first()).map(|&node| chains[node].from.to_string()).collect();
        let detail = format!("These moves form a cycle: {}.", addresses.join(" → "));
        diagnostics.push(
            Diagnostic::error("Cyclic dependency in move statements", detail).at(&chains[cycle[0]].span),
        );
    }
}
