//! Static analysis of a module tree: references, dependencies and the provider slot of each resource.

mod allowed;
mod calls;
mod cycles;
mod dependencies;
mod interface;
mod layout;
mod links;
pub(crate) mod moves;
mod outline;
mod provider_inputs;
mod removals;
mod slots;
mod symbol;
mod triggers;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use config::module::{Module, Resource};
use config::tree::ModuleTree;
use foldhash::{HashMap, HashMapExt};
use lang::{Diagnostics, Type, has_errors};
use stackaddrs::{ConfigResource, Mode, ModulePath, ProviderSlot, ProviderSource};
use state::SharedSet;

pub use self::dependencies::ResourceGraphNode;
pub(crate) use allowed::AllowedSymbols;
use interface::InterfaceCache;
pub use interface::{ModuleInput, OutputSources};
use moves::Moves;
pub(crate) use outline::{Item, Outline};
pub(crate) use removals::Removals;
pub(crate) use symbol::Symbol;

/// Indexes [`Program::nodes`].
pub(crate) type NodeId = usize;
/// Indexes [`Program::modules`]. The root is 0, and a parent comes before its children.
pub(crate) type ModuleId = usize;

/// A compiled module tree, which all instances share in the validate, plan and apply phases.
pub struct Program {
    pub(crate) role: Role,
    pub(crate) modules: Vec<ModuleNode>,
    pub(crate) nodes: Vec<Node>,
    pub(crate) resources: HashMap<ConfigResource, NodeId>,
    /// The `provider` blocks, keyed by the slot that each configures.
    pub(crate) provider_blocks: HashMap<ProviderSlot, NodeId>,
    pub(crate) moves: Moves,
    pub(crate) removals: Removals,
    /// False if compilation found errors. Such a program can still be validated, to report more errors.
    pub(crate) is_valid: bool,
    /// Every node, before its dependencies.
    dependents_first: Vec<NodeId>,
    /// The transitive dependencies of each junction; see [`Node::upstream`].
    junction_dependencies: HashMap<NodeId, SharedSet<ConfigResource>>,
    slots: BTreeSet<ProviderSlot>,
    providers: BTreeSet<ProviderSource>,
    interface: InterfaceCache,
    /// Set by validation.
    pub(crate) output_type: OnceLock<Type>,
}

/// The source of a module tree's provider configurations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A plain root module: its own `provider` blocks, and implied empty ones.
    Root,
    /// A stack's component: the stack assigns a provider to every slot.
    Component,
}

/// One module at one path of calls, before expansion.
pub(crate) struct ModuleNode {
    pub path: ModulePath,
    pub outline: Arc<Outline>,
    /// The `module` block that calls it.
    pub call: Option<NodeId>,
    /// One node for each item of the outline, in order.
    pub nodes: Range<NodeId>,
}

/// One declaration at one path of calls.
pub(crate) struct Node {
    pub module: ModuleId,
    pub item: Item,
    /// The nearest managed and data resources that it depends on, directly or through other kinds of node.
    ///
    /// A node of another kind whose own list is long is listed in place of that list, as a junction. N readers of M
    /// resources then take N + M entries.
    pub upstream: Arc<[NodeId]>,
    /// Evaluating it may open an ephemeral resource.
    pub opens_ephemeral: bool,
    /// For a `module` block, the module it calls, unless that failed to load.
    pub callee: Option<ModuleId>,
    pub resource: Option<Box<ResourceNode>>,
}

/// The static properties of a resource, data, ephemeral or action block.
pub(crate) struct ResourceNode {
    pub decl: Arc<Resource>,
    pub addr: ConfigResource,
    /// The provider configuration, without an instance key.
    pub slot: ProviderSlot,
    /// Selects the instance of `slot`, if that has `for_each`.
    pub provider_key: Option<ProviderKey>,
    /// Its transitive resource dependencies.
    pub dependencies: SharedSet<ConfigResource>,
    /// Set by the block itself, or inherited from a dependent.
    pub create_before_destroy: bool,
    /// For a data source or an ephemeral resource, the blocks whose pending changes postpone it if they are managed.
    pub postponed_by: SharedSet<ConfigResource>,
    /// The `import` blocks that name it.
    pub imports: Vec<NodeId>,
}

/// The expression that selects one instance of a provider configuration.
pub(crate) struct ProviderKey {
    pub expr: lang::Expr,
    /// The enclosing call whose `providers` argument has `expr`. `None` for a resource's `provider` argument.
    pub call: Option<NodeId>,
}

impl Program {
    /// Analyzes `tree`, without starting any provider.
    ///
    /// A program with errors may still be returned, so that
    /// [`validate_program`](crate::validate_program) can report more. Planning it fails.
    pub fn compile(tree: &Arc<ModuleTree>, role: Role) -> (Option<Arc<Self>>, Diagnostics) {
        let mut program = Self {
            role,
            modules: Vec::new(),
            nodes: Vec::new(),
            resources: HashMap::new(),
            provider_blocks: HashMap::new(),
            moves: Moves::default(),
            removals: Removals::default(),
            is_valid: false,
            dependents_first: Vec::new(),
            junction_dependencies: HashMap::new(),
            slots: BTreeSet::new(),
            providers: BTreeSet::new(),
            interface: InterfaceCache::default(),
            output_type: OnceLock::new(),
        };
        let mut diagnostics = Vec::new();
        let usable = program.flatten_tree(tree, &mut diagnostics) && {
            program.report_deprecations(&mut diagnostics);
            program.assign_slots(&mut diagnostics);
            program.attach_imports(&mut diagnostics);
            program.moves = Moves::from_modules(&program.modules, &mut diagnostics);
            program.collect_removals(&mut diagnostics);
            program.trace_dependencies(&mut diagnostics)
        };
        let whole = program.modules.iter().all(|module| module.outline.is_complete());
        program.is_valid = whole && !has_errors(&diagnostics);
        (usable.then(|| Arc::new(program)), diagnostics)
    }

    /// The root module's declarations.
    pub fn module(&self) -> &Module {
        self.modules[0].outline.module()
    }

    /// The object type of the root module's outputs, as inferred by
    /// [`validate_program`](crate::validate_program). `None` until validation has succeeded.
    pub fn get_output_type(&self) -> Option<&Type> {
        self.output_type.get()
    }

    /// The root module's provider slots that the tree uses or declares as aliases.
    pub fn slots(&self) -> &BTreeSet<ProviderSlot> {
        &self.slots
    }

    /// Returns the provider source that `local_name` denotes in the root module.
    pub fn get_provider_source(&self, local_name: &str) -> ProviderSource {
        self.module().resolve_provider_source(local_name)
    }

    /// The providers of all the tree's resources, so that they can be launched early.
    pub fn providers(&self) -> &BTreeSet<ProviderSource> {
        &self.providers
    }

    /// Every resource, data, ephemeral and action block.
    pub(crate) fn iter_resources(&self) -> impl Iterator<Item = (NodeId, &ResourceNode)> {
        self.nodes.iter().enumerate().filter_map(|(id, node)| Some((id, node.resource.as_deref()?)))
    }

    pub(crate) fn find_resource(&self, addr: &ConfigResource) -> Option<(NodeId, &ResourceNode)> {
        let id = *self.resources.get(addr)?;
        Some((id, self.nodes[id].resource.as_deref()?))
    }

    /// Returns the `provider` block that configures `slot`, which may have an instance key.
    pub(crate) fn find_provider_block(&self, slot: &ProviderSlot) -> Option<NodeId> {
        self.provider_blocks.get(&slot.to_unkeyed()).copied()
    }

    /// Returns the module that the call `name` in `module` refers to.
    pub(crate) fn find_callee(&self, module: ModuleId, name: &str) -> Option<ModuleId> {
        let module = &self.modules[module];
        self.nodes[module.nodes.start + module.outline.calls.get(name)?].callee
    }

    pub(crate) fn find_module(&self, path: &ModulePath) -> Option<ModuleId> {
        path.steps().iter().try_fold(0, |module, name| self.find_callee(module, name))
    }

    /// Iterates over the `module` blocks that enclose `module`, innermost first.
    pub(crate) fn iter_enclosing_calls(&self, module: ModuleId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(self.modules[module].call, |&call| self.modules[self.nodes[call].module].call)
    }
}

impl Node {
    /// Returns the block if it is a managed or data resource, whose objects are stored in state.
    pub fn as_stored_resource(&self) -> Option<&ResourceNode> {
        self.resource.as_deref().filter(|node| matches!(node.mode(), Mode::Managed | Mode::Data))
    }
}

impl ResourceNode {
    pub fn mode(&self) -> Mode {
        self.decl.addr.mode
    }
}
