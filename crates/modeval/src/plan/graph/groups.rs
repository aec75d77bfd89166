//! Groups of steps with identical ordering constraints, so that edges connect
//! groups instead of every pair of instances.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use petgraph::graph::{DiGraph, NodeIndex};
use stackaddrs::{ConfigResource, ModuleInstance, ModulePath, ProviderSlot};
use state::{Action, ModulePlan, Operation, ResourceChange, SharedSet};

use crate::Program;

/// Each edge points from the earlier step to the later step.
pub(super) type Graph = DiGraph<Operation, Edge>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Edge {
    Required,
    /// Removed if it is part of a cycle.
    Optional,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum StepKind {
    /// A create or an update.
    CreateOrUpdate,
    /// A read or a check, which changes nothing.
    ReadOrCheck,
    Delete,
    /// A delete under `create_before_destroy`.
    LateDelete,
}

/// The properties shared by all steps of one group.
#[derive(PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct StepGroupKey {
    pub kind: StepKind,
    pub block: ConfigResource,
    pub module: ModuleInstance,
    pub provider: ProviderSlot,
    pub needs_provider: bool,
    /// The stored dependencies, or for a new object the configured ones.
    pub dependencies: SharedSet<ConfigResource>,
}

/// The first and last node of a group. Both are barriers, unless the group has a single step.
#[derive(Clone, Copy)]
pub(super) struct GroupBounds {
    pub first: NodeIndex,
    pub last: NodeIndex,
}

type Group = (GroupBounds, ProviderSlot);

pub(super) struct StepGroups {
    bounds: BTreeMap<Arc<StepGroupKey>, GroupBounds>,
    by_block: HashMap<ConfigResource, [BlockGroups; 4]>,
    /// For each module that has steps, their module instance if there is only one.
    sole_instances: HashMap<ModulePath, Option<ModuleInstance>>,
    has_kind: [bool; 4],
}

/// One block's steps of one kind.
#[derive(Default)]
struct BlockGroups {
    by_module: BTreeMap<ModuleInstance, Vec<Group>>,
    /// One group that encloses all of `by_module`, created on the first selection from another module.
    merged: Option<Group>,
}

impl StepGroupKey {
    pub fn from_change(
        kind: StepKind,
        change: &ResourceChange,
        program: &Program,
        plan: &ModulePlan,
    ) -> Self {
        let header = &change.header;
        let block = header.addr.instance.to_config();
        let stored = plan.prior.get(&header.addr).map(|object| object.dependencies.clone());
        let dependencies = stored.or_else(|| Some(program.find_resource(&block)?.1.dependencies.clone()));
        Self {
            kind,
            block,
            module: header.addr.instance.module.clone(),
            provider: header.provider.clone(),
            needs_provider: header.action != Action::NoOp,
            dependencies: dependencies.unwrap_or_default(),
        }
    }
}

impl GroupBounds {
    fn enclose_members(graph: &mut Graph, members: &[Self]) -> Self {
        if let [only] = members {
            return *only;
        }
        let bounds =
            Self { first: graph.add_node(Operation::Barrier), last: graph.add_node(Operation::Barrier) };
        for member in members {
            graph.add_edge(bounds.first, member.first, Edge::Required);
            graph.add_edge(member.last, bounds.last, Edge::Required);
        }
        bounds
    }
}

impl StepGroups {
    pub fn new(members: BTreeMap<StepGroupKey, Vec<GroupBounds>>, graph: &mut Graph) -> Self {
        let mut groups = Self {
            bounds: BTreeMap::new(),
            by_block: HashMap::default(),
            sole_instances: HashMap::default(),
            has_kind: [false; 4],
        };
        for (key, steps) in members {
            let bounds = GroupBounds::enclose_members(graph, &steps);
            groups.has_kind[key.kind as usize] = true;
            let sole = groups
                .sole_instances
                .entry(key.block.module.clone())
                .or_insert_with(|| Some(key.module.clone()));
            sole.take_if(|module| *module != key.module);
            let block = &mut groups.by_block.entry(key.block.clone()).or_default()[key.kind as usize];
            block.by_module.entry(key.module.clone()).or_default().push((bounds, key.provider.clone()));
            groups.bounds.insert(Arc::new(key), bounds);
        }
        groups
    }

    pub fn list_keys(&self) -> Vec<Arc<StepGroupKey>> {
        self.bounds.keys().cloned().collect()
    }

    pub fn get_bounds(&self, key: &StepGroupKey) -> GroupBounds {
        self.bounds[key]
    }

    pub fn has_steps(&self, kind: StepKind) -> bool {
        self.has_kind[kind as usize]
    }

    /// Whether another instance of the module of `module` has steps.
    pub fn has_other_instance(&self, module: &ModuleInstance) -> bool {
        self.sole_instances.get(&module.to_path()).is_some_and(|sole| sole.as_ref() != Some(module))
    }

    /// Returns the groups of `kind` of the block `addr`. If `from` is an instance of the block's
    /// module, returns only that instance's groups.
    pub fn select_groups(
        &mut self,
        graph: &mut Graph,
        kind: StepKind,
        addr: &ConfigResource,
        from: Option<&ModuleInstance>,
    ) -> Vec<Group> {
        let Some(block) = self.by_block.get_mut(addr).map(|kinds| &mut kinds[kind as usize]) else {
            return Vec::new();
        };
        let is_own =
            |module: &&ModuleInstance| module.steps().iter().map(|call| &call.name).eq(addr.module.steps());
        if let Some(module) = from.filter(is_own) {
            return block.by_module.get(module).cloned().unwrap_or_default();
        }
        if block.merged.is_none() {
            let groups = || block.by_module.values().flatten();
            let members: Vec<GroupBounds> = groups().map(|(bounds, _)| *bounds).collect();
            block.merged = groups()
                .next()
                .map(|(_, provider)| (GroupBounds::enclose_members(graph, &members), provider.clone()));
        }
        block.merged.iter().cloned().collect()
    }
}
