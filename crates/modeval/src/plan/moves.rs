//! Applies `moved` blocks to the addresses of stored objects.

use std::collections::BTreeMap;
use std::sync::Arc;

use config::module::Repetition;
use foldhash::{HashMap, HashSet};
use lang::{CollectSorted, Diagnostic, Diagnostics, Dialect};
use stackaddrs::{
    AbsResource, Call, ConfigResource, Key, ModuleInstance, ObjectAddr, ResourceInstance, Target,
};
use state::{Object, Objects, SetCache, SharedSet};

use crate::Program;
use crate::eval::{EvalContext, Presence};
use crate::program::moves::MoveStatement;

/// The previous state with all moves applied.
pub(super) struct StoredState {
    pub objects: Objects,
    /// The previous address of each moved instance, keyed by its new address.
    pub origins: BTreeMap<ResourceInstance, ResourceInstance>,
    destinations: HashMap<ResourceInstance, ResourceInstance>,
    pub blocks: HashMap<ConfigResource, StoredBlock>,
}

/// The stored objects of one block, and the union of their dependencies.
#[derive(Default)]
pub(super) struct StoredBlock {
    pub objects: Vec<ObjectAddr>,
    pub dependencies: SharedSet<ConfigResource>,
}

impl StoredState {
    /// Applies the moves of `program` to `objects` if `may_move` is set. Returns a
    /// warning for each occupied destination.
    pub fn apply_moves(program: &Program, objects: &Objects, may_move: bool) -> (Self, Diagnostics) {
        let mut resolver = MoveResolver {
            program,
            objects,
            occupied: None,
            destinations: HashMap::default(),
            origins: BTreeMap::new(),
            warnings: Vec::new(),
        };
        if may_move {
            objects.keys().for_each(|addr| resolver.resolve_destination(&addr.instance));
        }
        let MoveResolver { destinations, origins, warnings, .. } = resolver;
        let mut stored = Self { objects: objects.clone(), origins, destinations, blocks: HashMap::default() };
        if !stored.origins.is_empty() {
            let renamed: HashMap<_, _> =
                stored.origins.iter().map(|(to, from)| (from.to_config(), to.to_config())).collect();
            let mut cache = SetCache::default();
            stored.objects = objects
                .iter()
                .map(|(addr, object)| {
                    (stored.get_destination(addr), add_moved_dependencies(object, &renamed, &mut cache))
                })
                .collect_sorted();
        }
        let mut dependencies = HashMap::<_, Vec<_>>::default();
        for (addr, object) in &stored.objects {
            let block = addr.instance.to_config();
            if !object.dependencies.is_empty() {
                let sets = dependencies.entry(block.clone()).or_default();
                // Instances of one block almost always have the same dependencies.
                if sets.last() != Some(&object.dependencies) {
                    sets.push(object.dependencies.clone());
                }
            }
            stored.blocks.entry(block).or_default().objects.push(addr.clone());
        }
        for (block, sets) in dependencies {
            stored.blocks.entry(block).or_default().dependencies = SharedSet::from_parts(Vec::new(), sets);
        }
        (stored, warnings)
    }

    /// Returns the address after all moves of the object stored at `addr`.
    pub fn get_destination(&self, addr: &ObjectAddr) -> ObjectAddr {
        let instance = self.destinations.get(&addr.instance).unwrap_or(&addr.instance).clone();
        ObjectAddr { instance, deposed: addr.deposed }
    }

    pub fn has_current_object(&self, instance: &ResourceInstance) -> bool {
        self.objects.contains_key(&ObjectAddr::current(instance.clone()))
    }

    pub fn list_moves(&self) -> Vec<(ResourceInstance, ResourceInstance)> {
        self.origins.iter().map(|(to, from)| (from.clone(), to.clone())).collect()
    }
}

/// Adds the new address of each moved dependency. The old address is kept, as
/// some instances may not have moved.
fn add_moved_dependencies(
    object: &Arc<Object>,
    renamed: &HashMap<ConfigResource, ConfigResource>,
    cache: &mut SetCache<SharedSet<ConfigResource>>,
) -> Arc<Object> {
    let dependencies = cache.fold(&object.dependencies, &mut |set, subsets| {
        let old = set.direct_members();
        let new = old.iter().filter_map(|block| renamed.get(block));
        SharedSet::from_parts(old.iter().chain(new).cloned().collect(), subsets)
    });
    if dependencies == object.dependencies {
        return object.clone();
    }
    Arc::new(Object { dependencies, ..Object::clone(object) })
}

struct MoveResolver<'a> {
    program: &'a Program,
    objects: &'a Objects,
    /// Built lazily, since most plans have no moves.
    occupied: Option<OccupiedAddresses>,
    destinations: HashMap<ResourceInstance, ResourceInstance>,
    origins: BTreeMap<ResourceInstance, ResourceInstance>,
    warnings: Diagnostics,
}

struct OccupiedAddresses {
    modules: HashSet<ModuleInstance>,
    resources: HashSet<AbsResource>,
    instances: HashSet<ResourceInstance>,
}

impl MoveResolver<'_> {
    fn resolve_destination(&mut self, origin: &ResourceInstance) {
        if self.destinations.contains_key(origin) {
            return;
        }
        let (mut addr, mut used) = (origin.clone(), HashSet::default());
        while let Some((index, next)) = self.program.moves.find_next_move(&addr, &used) {
            let statement = &self.program.moves.statements[index];
            if self.is_occupied(&next, Some(statement)) {
                let detail = format!("{addr} was not moved to {next}, where an object exists already.");
                self.warnings.push(
                    Diagnostic::warning("Unresolved resource instance address changes", detail)
                        .at(&statement.span),
                );
                break;
            }
            used.insert(index);
            addr = next;
        }
        if let Some(module) = self.find_implied_module_move(&addr.module) {
            let is_occupied = self.get_occupied_addresses().modules.contains(&module);
            let next = ResourceInstance { module, ..addr.clone() };
            if !is_occupied && !self.origins.contains_key(&next) {
                addr = next;
            }
        }
        if let Some(next) = self.find_implied_move(&addr).filter(|next| !self.is_occupied(next, None)) {
            addr = next;
        }
        if addr != *origin {
            self.destinations.insert(origin.clone(), addr.clone());
            self.origins.insert(addr, origin.clone());
        }
    }

    /// Returns the move between no key and index 0 that adding or removing `count` implies.
    fn find_implied_move(&self, addr: &ResourceInstance) -> Option<ResourceInstance> {
        if !matches!(addr.key, None | Some(Key::Int(0))) {
            return None;
        }
        let (_, node) = self.program.find_resource(&addr.to_config())?;
        let key = find_implied_key(&node.decl.repetition, &addr.key)?;
        let resource = Target { module: addr.module.clone(), resource: Some((addr.resource.clone(), None)) };
        (!self.program.moves.mentions_target(&resource)).then(|| ResourceInstance { key, ..addr.clone() })
    }

    /// Returns `addr` after the same moves of its module calls, which only OpenTofu makes. `enabled` implies them in
    /// either dialect, since Terraform does not define it.
    fn find_implied_module_move(&self, addr: &ModuleInstance) -> Option<ModuleInstance> {
        let (program, mut module, mut moved) = (self.program, 0, None::<Vec<Call>>);
        for (depth, step) in addr.steps().iter().enumerate() {
            let Some(callee) = program.find_callee(module, &step.name) else { break };
            let caller = program.modules[module].outline.module();
            let call = caller.calls.get(&step.name)?;
            if let Some(key) = find_implied_key(&call.repetition, &step.key)
                && (caller.dialect.resolve_at(&call.span) == Dialect::OpenTofu
                    || matches!(call.repetition, Repetition::Enabled(_)))
                && !program.moves.mentions_target(&Target {
                    module: ModuleInstance::from_steps(addr.steps()[..=depth].to_vec()),
                    resource: None,
                })
            {
                moved.get_or_insert_with(|| addr.steps().to_vec())[depth].key = key;
            }
            module = callee;
        }
        moved.map(ModuleInstance::from_steps)
    }

    fn get_occupied_addresses(&mut self) -> &OccupiedAddresses {
        let instances = || self.objects.keys().map(|addr| &addr.instance);
        self.occupied.get_or_insert_with(|| OccupiedAddresses {
            modules: instances().map(|addr| addr.module.clone()).collect(),
            resources: instances().map(ResourceInstance::to_abs_resource).collect(),
            instances: instances().cloned().collect(),
        })
    }

    /// Whether `addr` is occupied. If `statement` moves a whole module or resource, any
    /// object in the destination occupies it.
    fn is_occupied(&mut self, addr: &ResourceInstance, statement: Option<&MoveStatement>) -> bool {
        let is_destination = self.origins.contains_key(addr);
        let occupied = self.get_occupied_addresses();
        is_destination
            || match statement {
                Some(statement) if statement.to.resource.is_none() => occupied.modules.contains(&addr.module),
                Some(statement) if statement.moves_all_keys() => {
                    occupied.resources.contains(&addr.to_abs_resource())
                }
                _ => occupied.instances.contains(addr),
            }
    }
}

/// Returns the key that `repetition` gives the instance `stored`, if that differs: no key and index 0 correspond.
fn find_implied_key(repetition: &Repetition, stored: &Option<Key>) -> Option<Option<Key>> {
    match (repetition, stored) {
        (Repetition::Count(_), None) => Some(Some(Key::Int(0))),
        (Repetition::Single | Repetition::Enabled(_), Some(Key::Int(0))) => Some(None),
        _ => None,
    }
}

/// Returns an error for each move whose source is still declared. Requires evaluated expansions.
pub(super) fn check_move_sources(root: &EvalContext) -> Diagnostics {
    let frames = root
        .list_evaluated_frames(|module| !root.program().modules[module].outline.module().moved.is_empty());
    let mut by_module: HashMap<_, Vec<_>> = HashMap::default();
    frames.iter().for_each(|cx| by_module.entry(cx.module()).or_default().push(cx));
    let invalid_statements = root.program().moves.statements.iter().filter(|statement| {
        let frames = by_module.get(&statement.module).into_iter().flatten();
        frames.copied().any(|cx| is_declared(cx, &statement.from, statement.moves_all_keys()))
    });
    let errors = invalid_statements.map(|MoveStatement { from, span, .. }| {
        let detail = format!("This moves {from} away, but the configuration still declares it.");
        Diagnostic::error("Moved object still exists", detail).at(span)
    });
    errors.collect()
}

fn is_declared(cx: &EvalContext, target: &Target, any_key: bool) -> bool {
    let declaration = match (&target.resource, target.module.steps().split_last()) {
        (Some((resource, key)), _) => cx
            .find_frame(&target.module)
            .into_option()
            .and_then(|cx| Some((cx.get_node_id(*cx.outline().resources.get(resource)?), key, cx))),
        (None, Some((call, _))) => {
            let caller = cx.find_frame(&target.module.parent().unwrap_or_default()).into_option();
            caller.and_then(|cx| Some((cx.find_call(call)?, &call.key, cx)))
        }
        (None, None) => None,
    };
    declaration
        .is_some_and(|(node, key, cx)| any_key || matches!(cx.find_instance(node, key), Presence::Present(_)))
}
