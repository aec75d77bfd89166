//! Traces dependencies from a module tree's inputs to its resource blocks, and from those to its outputs.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, OnceLock};

use dashmap::DashMap;
use foldhash::HashSet;
use lang::{CollectSorted, Str};
use stackaddrs::{ConfigResource, ProviderSlot};
use state::SharedSet;

use super::{Item, NodeId, Program};

/// An input that a module tree receives from its caller.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum ModuleInput {
    /// A variable of the root module.
    Variable(Str),
    /// The configuration of a provider slot.
    Provider(ProviderSlot),
}

/// The blocks and inputs that one root output depends on.
#[derive(Debug, Default)]
pub struct OutputSources {
    /// The blocks that it depends on, directly or transitively.
    pub blocks: SharedSet<ConfigResource>,
    /// The inputs that it depends on other than through `blocks`.
    pub inputs: BTreeSet<ModuleInput>,
}

/// Results are computed on demand, since most inputs and outputs link no components.
#[derive(Default)]
pub(super) struct InterfaceCache {
    dependents: OnceLock<Vec<Vec<NodeId>>>,
    /// For each node, the stored blocks among itself and its transitive dependents.
    downstream: OnceLock<Vec<SharedSet<ConfigResource>>>,
    readers: OnceLock<DashMap<ModuleInput, SharedSet<ConfigResource>>>,
    outputs: OnceLock<DashMap<Str, Arc<OutputSources>>>,
}

impl Program {
    /// The resource blocks that depend on `input`, directly or transitively.
    pub fn find_readers(&self, input: &ModuleInput) -> SharedSet<ConfigResource> {
        let cache = self.interface.readers.get_or_init(DashMap::new);
        cache.entry(input.clone()).or_insert_with(|| self.search_readers(input)).clone()
    }

    /// Returns the sources of the root output `name`. An undeclared output has none.
    pub fn trace_output(&self, name: &Str) -> Arc<OutputSources> {
        let cache = self.interface.outputs.get_or_init(DashMap::new);
        cache.entry(name.clone()).or_insert_with(|| Arc::new(self.search_output_sources(name))).clone()
    }

    /// The blocks that set `create_before_destroy`, or inherit it from a dependent in this tree.
    pub fn list_create_before_destroy_blocks(&self) -> impl Iterator<Item = &ConfigResource> {
        self.iter_resources().filter(|(_, block)| block.create_before_destroy).map(|(_, block)| &block.addr)
    }

    /// Whether the tree has a block at `addr`.
    pub fn declares_block(&self, addr: &ConfigResource) -> bool {
        self.resources.contains_key(addr)
    }

    /// Returns the provider slot of the block at `addr`, if the tree has one.
    pub fn find_block_slot(&self, addr: &ConfigResource) -> Option<&ProviderSlot> {
        self.find_resource(addr).map(|(_, block)| &block.slot)
    }

    /// Returns the root variables `names`, and the nodes that read them other than through a stored object.
    pub(crate) fn find_variable_readers<'a>(&self, names: impl Iterator<Item = &'a Str>) -> HashSet<NodeId> {
        let root = &self.modules[0];
        let variables = names.filter_map(|name| Some(root.nodes.start + root.outline.variables.get(name)?));
        find_reachable(variables.collect(), |id| {
            let dependents = self.interface.dependents.get_or_init(|| self.invert_dependencies())[id].iter();
            dependents.copied().filter(|&id| self.nodes[id].as_stored_resource().is_none()).collect()
        })
    }

    fn search_readers(&self, input: &ModuleInput) -> SharedSet<ConfigResource> {
        let root = &self.modules[0];
        let start: Vec<NodeId> = match input {
            ModuleInput::Variable(name) => {
                root.outline.variables.get(name).map(|item| root.nodes.start + item).into_iter().collect()
            }
            ModuleInput::Provider(slot) => {
                self.iter_resources().filter(|(_, block)| block.slot == *slot).map(|(id, _)| id).collect()
            }
        };
        let downstream = self.interface.downstream.get_or_init(|| self.collect_downstream_blocks());
        SharedSet::from_parts(Vec::new(), start.into_iter().map(|id| downstream[id].clone()).collect())
    }

    fn collect_downstream_blocks(&self) -> Vec<SharedSet<ConfigResource>> {
        let dependents = self.interface.dependents.get_or_init(|| self.invert_dependencies());
        let mut downstream = vec![SharedSet::default(); self.nodes.len()];
        for &id in &self.dependents_first {
            let own = Vec::from_iter(self.nodes[id].as_stored_resource().map(|block| block.addr.clone()));
            let sets = dependents[id].iter().map(|&dependent| downstream[dependent].clone()).collect();
            downstream[id] = SharedSet::from_parts(own, sets);
        }
        downstream
    }

    fn invert_dependencies(&self) -> Vec<Vec<NodeId>> {
        let mut dependents = vec![Vec::new(); self.nodes.len()];
        for id in 0..self.nodes.len() {
            self.list_direct_dependencies(id).into_iter().for_each(|(needed, _)| dependents[needed].push(id));
        }
        dependents
    }

    fn search_output_sources(&self, name: &Str) -> OutputSources {
        let root = &self.modules[0];
        let Some(output) = root.outline.outputs.get(name).map(|item| root.nodes.start + item) else {
            return OutputSources::default();
        };
        let reached = find_reachable(vec![output], |id| {
            let needed = self.list_direct_dependencies(id).into_iter().map(|(needed, _)| needed);
            needed.filter(|&needed| self.nodes[needed].as_stored_resource().is_none()).collect()
        });
        let inputs = reached.into_iter().map(|id| &self.nodes[id]).filter_map(|node| match &node.item {
            Item::Variable(decl) if node.module == 0 => Some(ModuleInput::Variable(decl.name.clone())),
            _ => node.resource.as_ref().map(|ephemeral| ModuleInput::Provider(ephemeral.slot.clone())),
        });
        OutputSources {
            blocks: self.collect_dependencies(&self.nodes[output].upstream),
            inputs: inputs.collect_sorted(),
        }
    }
}

/// Returns the nodes in `pending` and all nodes reachable from them through `get_neighbors`.
fn find_reachable(
    mut pending: Vec<NodeId>,
    get_neighbors: impl Fn(NodeId) -> Vec<NodeId>,
) -> HashSet<NodeId> {
    let mut reached = HashSet::default();
    while let Some(id) = pending.pop() {
        if reached.insert(id) {
            pending.extend(get_neighbors(id));
        }
    }
    reached
}

/// The name under which state records the input.
impl fmt::Display for ModuleInput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Variable(name) => write!(f, "var.{name}"),
            Self::Provider(slot) => slot.fmt(f),
        }
    }
}
