//! Moves between a module and a component, which split a root module or join components.

use std::collections::BTreeSet;

use stackaddrs::{Call, Key, ModuleInstance, Move, Prefix, Target};
use state::{MovedObjects, Mover, State};

use crate::tree::Tree;

/// Returns the endpoints of each move that a block from `from` to `to` stands for. Between a module and a
/// component, a block without last keys stands for one move per stored instance, which keeps its key.
pub(super) fn list_instance_moves(
    state: &State,
    from: &Prefix,
    to: &Prefix,
) -> Result<Vec<[Prefix; 2]>, String> {
    if is_whole_component(from) == is_whole_component(to) || !(Move { from, to }).keeps_keys() {
        return Ok(vec![[from.clone(), to.clone()]]);
    }
    let keys = list_stored_keys(state, from);
    if let Some(Some(key)) = keys.iter().find(|key| matches!(key, Some(Key::Int(_)))) {
        return Err(format!(
            "The key of {from}{key} is a number, and a component's keys are strings. Write a block for each instance."
        ));
    }
    Ok(keys.iter().map(|key| [from, to].map(|prefix| replace_last_key(prefix, key))).collect())
}

/// Gives each object that has `moved` into another component the provider slot of its block there. The former
/// slot was named by the calling module, which may have passed an alias under another name.
pub(super) fn assign_provider_slots(
    tree: &Tree,
    from: &Prefix,
    to: &Prefix,
    moved: &MovedObjects,
    mover: &mut Mover,
) {
    let (source, destination) = (from.to_component_instance(), to.to_component_instance());
    let is_rename = is_whole_component(from) && is_whole_component(to);
    let Some(destination) =
        destination.filter(|destination| !is_rename && source.as_ref() != Some(destination))
    else {
        return;
    };
    let Some(config) = tree.root.find_component(&destination) else { return };
    for (_, addr) in moved {
        if let Some(slot) = config.program.find_block_slot(&addr.item.instance.to_config()) {
            mover.set_provider_slot(addr, slot);
        }
    }
}

fn is_whole_component(prefix: &Prefix) -> bool {
    prefix.component.as_ref().is_some_and(|(_, target)| *target == Target::default())
}

/// Returns the keys of the stored instances of the component or module at `prefix`.
fn list_stored_keys(state: &State, prefix: &Prefix) -> BTreeSet<Option<Key>> {
    let Some((instance, (_, target))) = prefix.to_component_instance().zip(prefix.component.as_ref()) else {
        return BTreeSet::new();
    };
    let Some(last_step_index) = target.module.steps().len().checked_sub(1) else {
        let addresses = state.components.range(instance..).map(|(addr, _)| addr);
        let instances = addresses.take_while(|addr| prefix.select_target(addr).is_some());
        return instances.map(|addr| addr.key.clone()).collect();
    };
    let stored = state.components.get(&instance).into_iter();
    let matching =
        stored.flat_map(|stored| stored.list_addresses_from(target, &|addr| target.contains(addr)));
    matching.filter_map(|addr| Some(addr.instance.module.steps().get(last_step_index)?.key.clone())).collect()
}

fn replace_last_key(prefix: &Prefix, key: &Option<Key>) -> Prefix {
    let mut prefix = prefix.clone();
    if let Some((component, target)) = &mut prefix.component {
        let mut steps: Vec<Call> = target.module.steps().to_vec();
        steps.last_mut().unwrap_or(component).key.clone_from(key);
        target.module = ModuleInstance::from_steps(steps);
    }
    prefix
}
