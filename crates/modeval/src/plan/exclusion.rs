//! The resources that `--exclude` omits from a plan.

use foldhash::{HashMap, HashSet};
use stackaddrs::{ConfigResource, Key, ModuleInstance, ResourceInstance, Target, TargetSet};
use state::{SetCache, SetVisitor};

use super::moves::StoredState;
use crate::Program;

/// The excluded addresses, and the objects that their dependencies exclude too.
pub(super) struct Exclusion {
    targets: TargetSet,
    /// The blocks of which every instance is excluded.
    blocks: HashSet<ConfigResource>,
    /// When destroying: the instances that remain because an excluded object depends on them.
    instances: HashSet<ResourceInstance>,
}

impl Exclusion {
    /// Excludes `targets`, and each block that depends on a block with an excluded instance.
    pub fn with_dependents(program: &Program, targets: &[Target]) -> Self {
        let targets = TargetSet::new(targets);
        let declared = || program.iter_resources().map(|(_, node)| &node.addr);
        let mut affected: HashSet<&ConfigResource> =
            declared().filter(|block| !targets.find_by_block(block).is_empty()).collect();
        let mut blocks: HashSet<ConfigResource> = HashSet::default();
        // `dependencies` is transitive, so only a dependency through an action trigger needs another iteration.
        loop {
            let mut cache = SetCache::default();
            let dependents = program.iter_resources().filter(|(id, node)| {
                let for_actions = program.collect_trigger_dependencies(*id);
                let is_affected = |other: &ConfigResource| affected.contains(other);
                !blocks.contains(&node.addr)
                    && (cache.contains_any(&node.dependencies, &is_affected)
                        || for_actions
                            .list_members()
                            .into_iter()
                            .any(|other| *other != node.addr && is_affected(other)))
            });
            let dependents: Vec<_> = dependents.map(|(_, node)| &node.addr).collect();
            if dependents.is_empty() {
                break;
            }
            blocks.extend(dependents.iter().copied().cloned());
            affected.extend(dependents);
        }
        blocks.extend(declared().filter(|block| covers_block(&targets, block)).cloned());
        Self { targets, blocks, instances: HashSet::default() }
    }

    /// Excludes `targets`, and each stored instance that an excluded object depends on, by state or configuration.
    pub fn with_dependencies(program: &Program, stored: &StoredState, targets: &[Target]) -> Self {
        let targets = TargetSet::new(targets);
        let instances = stored.objects.keys().map(|addr| &addr.instance);
        let mut pending: Vec<_> = instances.filter(|addr| targets.contains(addr)).collect();
        // The instances of each block that are not known to be dependencies yet.
        let mut candidates: HashMap<&ConfigResource, Vec<&ResourceInstance>> = (stored.blocks.iter())
            .map(|(block, entry)| (block, entry.objects.iter().map(|addr| &addr.instance).collect()))
            .collect();
        let (mut visited, mut instances) = (HashSet::default(), HashSet::default());
        let mut visitor = SetVisitor::default();
        while let Some(dependent) = pending.pop() {
            if !visited.insert(dependent.to_abs_resource()) {
                continue;
            }
            let block = dependent.to_config();
            let by_config = program.find_resource(&block).map(|(_, node)| &node.dependencies);
            let by_state = stored.blocks.get(&block).map(|entry| &entry.dependencies);
            let sets = by_config.into_iter().chain(by_state);
            let dependencies: Vec<_> = sets.flat_map(|set| visitor.visit_members(set)).collect();
            for dependency in dependencies {
                let Some(remaining) = candidates.get_mut(dependency) else { continue };
                for addr in
                    remaining.extract_if(.., |addr| !are_sibling_instances(&addr.module, &dependent.module))
                {
                    instances.insert(addr.clone());
                    pending.push(addr);
                }
                if !remaining.is_empty() {
                    // Another dependent may reach the remaining instances through the same sets.
                    visitor = SetVisitor::default();
                }
            }
        }
        let blocks = program.iter_resources().map(|(_, node)| &node.addr);
        let blocks = blocks.filter(|block| covers_block(&targets, block));
        let blocks = blocks.cloned().collect();
        Self { targets, blocks, instances }
    }

    /// Whether every instance of `block` is excluded.
    pub fn contains_block(&self, block: &ConfigResource) -> bool {
        self.blocks.contains(block)
    }

    pub fn contains_instance(&self, addr: &ResourceInstance) -> bool {
        self.targets.contains(addr)
            || self.instances.contains(addr)
            || self.blocks.contains(&addr.to_config())
    }
}

/// Whether one of `targets` names `block` without restricting any instance key.
fn covers_block(targets: &TargetSet, block: &ConfigResource) -> bool {
    targets.find_by_block(block).into_iter().any(|target| {
        let module_keys = target.module.steps().iter().map(|step| &step.key);
        let mut keys = module_keys.chain(target.resource.as_ref().map(|(_, key)| key));
        keys.all(|key| matches!(key, None | Some(Key::Any)))
    })
}

/// Whether `left` and `right` are in different instances of one module call, between which there is no dependency.
fn are_sibling_instances(left: &ModuleInstance, right: &ModuleInstance) -> bool {
    let first_difference = left.steps().iter().zip(right.steps()).find(|(left, right)| left != right);
    first_difference.is_some_and(|(left, right)| left.name == right.name)
}
