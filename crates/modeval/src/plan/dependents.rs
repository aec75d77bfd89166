//! The stored objects that a targeted destroy must also destroy.

use foldhash::{HashMap, HashSet};
use stackaddrs::{ConfigResource, ModuleInstance, ModulePath, Resource, ResourceInstance, TargetSet};
use state::{Objects, SetCache, SharedSet};

/// Returns the instances in `objects` that `targets` names, and those whose recorded dependencies lead to one.
///
/// A dependency names a block. If that is in the dependent's own module, it denotes the objects of that module
/// instance only, as in Terraform.
pub(super) fn find_destroyed_instances(objects: &Objects, targets: &TargetSet) -> HashSet<ResourceInstance> {
    let (mut added, mut remaining): (Vec<_>, Vec<_>) =
        objects.iter().partition(|(addr, _)| targets.contains(&addr.instance));
    let mut destroyed = HashSet::default();
    // Recorded dependencies are transitive, so few iterations are needed.
    while !added.is_empty() {
        let mut search = DependentSearch::new(added.iter().map(|(addr, _)| &addr.instance));
        destroyed.extend(added.iter().map(|(addr, _)| addr.instance.clone()));
        (added, remaining) = remaining
            .into_iter()
            .partition(|(addr, object)| search.is_dependent(&addr.instance.module, &object.dependencies));
    }
    destroyed
}

/// Tests whether objects depend on any of a set of instances.
#[derive(Default)]
struct DependentSearch<'a> {
    blocks: HashSet<ConfigResource>,
    /// For each dependency set, up to two module paths in which it has one of `blocks`.
    paths: SetCache<Vec<ModulePath>>,
    /// The resources of the instances in each module instance, and which dependency sets contain one.
    modules: HashMap<&'a ModuleInstance, (HashSet<&'a Resource>, SetCache<bool>)>,
}

impl<'a> DependentSearch<'a> {
    fn new(instances: impl Iterator<Item = &'a ResourceInstance>) -> Self {
        let mut search = Self::default();
        for instance in instances {
            search.blocks.insert(instance.to_config());
            search.modules.entry(&instance.module).or_default().0.insert(&instance.resource);
        }
        search
    }

    /// Whether an object in `module` that has `dependencies` depends on one of the instances.
    fn is_dependent(&mut self, module: &ModuleInstance, dependencies: &SharedSet<ConfigResource>) -> bool {
        let paths = self.paths.fold(dependencies, &mut |set, subsets| {
            let members = set.direct_members().iter().filter(|block| self.blocks.contains(block));
            let mut paths: Vec<_> =
                members.map(|block| block.module.clone()).chain(subsets.concat()).collect();
            paths.dedup();
            paths.truncate(2);
            paths
        });
        match &paths[..] {
            [path] if *path == module.to_path() => {
                self.modules.get_mut(module).is_some_and(|(resources, cache)| {
                    cache.contains_any(dependencies, &|block| {
                        block.module == *path && resources.contains(&block.resource)
                    })
                })
            }
            paths => !paths.is_empty(),
        }
    }
}
