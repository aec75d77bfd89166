//! Changes the addresses of stacks, components, modules and resources in state.

use std::sync::Arc;

use foldhash::HashMap;
use stackaddrs::{
    Component, ComponentInstance, ConfigResource, InComponent, ObjectAddr, Prefix, ProviderSlot,
};

use super::renames::RenameLog;
use super::route::{ComponentRoute, ObjectRoute, Route};
use super::{Edit, EditError, Renames};
use crate::{ComponentState, SetCache, SetIndex, SharedSet, State, Write};

/// The old and new address of each object that a move matched.
pub type MovedObjects = Vec<(InComponent<ObjectAddr>, InComponent<ObjectAddr>)>;

/// Plans the move of `from` to `to`, including deposed objects and intents, and updates the dependencies that refer
/// to it. A module may become a component, and a component a module.
pub fn plan_move(state: &State, from: &Prefix, to: &Prefix) -> Result<Edit, EditError> {
    let mut mover = Mover::new(state.clone());
    let objects = mover.apply_move(from, to)?.into_iter().map(|(from, to)| (from, Some(to))).collect();
    Ok(Edit { writes: state.compute_diff(&mover.into_state()), objects })
}

/// Applies a sequence of moves to a state. Each takes time proportional to the objects that it matches, because the
/// dependencies that refer to them are updated at the end.
pub struct Mover {
    state: State,
    component_renames: RenameLog<Component>,
    block_renames: HashMap<ComponentInstance, BlockRenames>,
    dependency_index: SetIndex<ConfigResource, ConfigResource>,
}

/// The pending renames within one component instance.
struct BlockRenames {
    log: RenameLog<ConfigResource>,
    address_counts: HashMap<ConfigResource, usize>,
}

impl Mover {
    /// Starts from `state`.
    pub fn new(state: State) -> Self {
        Self {
            state,
            component_renames: RenameLog::default(),
            block_renames: HashMap::default(),
            dependency_index: SetIndex::new(|block| block),
        }
    }

    /// The current state, whose dependencies may still use old addresses.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// Moves `from` to `to`. After an error other than [`EditError::NoMatch`], the mover must be discarded.
    pub fn apply_move(&mut self, from: &Prefix, to: &Prefix) -> Result<MovedObjects, EditError> {
        let incompatible =
            |reason| EditError::Incompatible { from: from.to_string(), to: to.to_string(), reason };
        let moved = match Route::from_prefixes(from, to).map_err(incompatible)? {
            Route::Components(route) => self.move_components(&route)?,
            Route::Objects(route) => self.move_objects(&route)?,
        };
        moved.ok_or_else(|| EditError::NoMatch(from.to_string()))
    }

    /// Assigns `slot` to the object at `addr`, if it has the same provider source.
    pub fn set_provider_slot(&mut self, addr: &InComponent<ObjectAddr>, slot: &ProviderSlot) {
        let stored = self.state.components.get_mut(&addr.component);
        if let Some(object) = stored.and_then(|stored| stored.objects.get_mut(&addr.item))
            && object.provider.source == slot.source
        {
            Arc::make_mut(object).provider = slot.clone();
        }
    }

    /// Updates all dependencies, and returns the result of the moves.
    pub fn into_state(mut self) -> State {
        for addr in Vec::from_iter(self.block_renames.keys().cloned()) {
            self.flush_block_renames(&addr);
        }
        let Some(mut renames) = self.component_renames.into_renames() else { return self.state };
        let mut renamed_sources = SetCache::default();
        for ComponentState { record, .. } in self.state.components.values_mut() {
            record.dependencies = renames.rename_set(&record.dependencies);
            for link in record.links.iter_mut().flat_map(|links| Arc::make_mut(links).values_mut()) {
                let sources: crate::LinkSources =
                    renamed_sources.flat_map(&link.sources, &|(component, source)| {
                        let names = renames.rename_member(component);
                        names.list_members().into_iter().map(|name| (name.clone(), source.clone())).collect()
                    });
                link.sources = sources.merge_duplicates();
            }
        }
        self.state
    }

    fn move_components(&mut self, route: &ComponentRoute) -> Result<Option<MovedObjects>, EditError> {
        let candidates = self.state.components.range(route.get_first_address()..);
        let moves: Vec<_> =
            candidates.map_while(|(from, _)| Some((from.clone(), route.map_address(from)?))).collect();
        if moves.is_empty() {
            return Ok(None);
        }
        let mut pairs: Vec<_> =
            moves.iter().map(|(from, to)| (from.to_component(), to.to_component())).collect();
        pairs.retain(|(_, new)| !has_component(&self.state, new));
        let mut removed = Vec::new();
        for (from, to) in &moves {
            [from, to].into_iter().for_each(|addr| self.flush_block_renames(addr));
            removed.push(self.state.components.remove(from).unwrap_or_default());
        }
        let mut objects = Vec::new();
        for ((from, to), moved) in moves.iter().zip(removed) {
            let qualify =
                |addr: &ObjectAddr| (from.qualify_item(addr.clone()), to.qualify_item(addr.clone()));
            objects.extend(moved.collect_addresses().into_iter().map(qualify));
            let replaced = self.state.components.insert(to.clone(), moved);
            if replaced.is_some_and(|old| !old.collect_addresses().is_empty()) {
                return Err(EditError::Occupied(to.to_string()));
            }
        }
        self.component_renames.add_move(pairs, &|old| has_component(&self.state, old));
        Ok(Some(objects))
    }

    fn move_objects(&mut self, route: &ObjectRoute) -> Result<Option<MovedObjects>, EditError> {
        let (source, target) = (&route.from.component, &route.to.component);
        let Some(stored) = self.state.components.get(source) else { return Ok(None) };
        let matches = stored.list_addresses_from(&route.from.item, &|addr| route.map_address(addr).is_some());
        let get_destination = |addr: &ObjectAddr| {
            Some(ObjectAddr { instance: route.map_address(&addr.instance)?, deposed: addr.deposed })
        };
        let moves: Vec<_> =
            matches.into_iter().filter_map(|addr| Some((addr.clone(), get_destination(addr)?))).collect();
        if moves.is_empty() {
            return Ok(None);
        }
        let mut pairs: Vec<_> =
            moves.iter().map(|(from, to)| (from.instance.to_config(), to.instance.to_config())).collect();
        pairs.sort_unstable();
        pairs.dedup();
        if source == target {
            let renames =
                self.block_renames.entry(source.clone()).or_insert_with(|| BlockRenames::new(stored));
            // Terraform cannot destroy an object that depends on its own block.
            let own_block = route.to.item.resource.as_ref().and(pairs.first()).map(|(_, new)| new.clone());
            pairs.retain(|(_, new)| !renames.has_block(new));
            let mut cache = SetCache::default();
            self.relocate_objects(route, &moves, &mut |mover, dependencies| match mover
                .dependency_index
                .may_contain(dependencies, own_block.as_slice())
            {
                true => cache.filter(dependencies, &|block| Some(block) != own_block.as_ref()),
                false => dependencies.clone(),
            })?;
            if let Some(BlockRenames { log, address_counts }) = self.block_renames.get_mut(source) {
                log.add_move(pairs, &|old| address_counts.get(old).is_some_and(|count| *count > 0));
            }
        } else if pairs.len() == 1 {
            // An object keeps only its dependencies on the other blocks that move with it.
            self.relocate_objects(route, &moves, &mut |_, _| SharedSet::default())?;
        } else {
            [source, target].into_iter().for_each(|addr| self.flush_block_renames(addr));
            let blocks: Vec<_> = pairs.iter().map(|(old, _)| old.clone()).collect();
            let mut renames = Renames::from_exhaustive_pairs(pairs);
            self.relocate_objects(route, &moves, &mut |mover, dependencies| {
                renames
                    .rename_subsets(dependencies, &mut |set| mover.dependency_index.may_contain(set, &blocks))
            })?;
        }
        Ok(Some(
            moves
                .into_iter()
                .map(|(from, to)| (source.qualify_item(from), target.qualify_item(to)))
                .collect(),
        ))
    }

    /// Moves the objects and intents of `moves`. `map_dependencies` returns each object's new dependencies.
    fn relocate_objects(
        &mut self,
        route: &ObjectRoute,
        moves: &[(ObjectAddr, ObjectAddr)],
        map_dependencies: &mut DependencyMapper<'_>,
    ) -> Result<(), EditError> {
        let (source, target) = (&route.from.component, &route.to.component);
        let mut removed = Vec::new();
        for (from, _) in moves {
            let stored = self.state.components.entry(source.clone()).or_default();
            removed.push((stored.objects.remove(from), stored.in_doubt.get(from).copied()));
            // This also removes the component instance once it is empty.
            self.state.apply_write(&Write::Intent(source.clone(), from.clone(), None));
            self.count_address(source, from, -1);
        }
        for ((_, to), (mut object, intent)) in moves.iter().zip(removed) {
            let stored = self.state.components.get(target);
            if stored
                .is_some_and(|stored| stored.objects.contains_key(to) || stored.in_doubt.contains_key(to))
            {
                return Err(EditError::Occupied(target.qualify_item(to).to_string()));
            }
            if let Some(object) = object.as_mut().map(Arc::make_mut) {
                object.dependencies = map_dependencies(self, &object.dependencies);
                object.provider.module = route.map_provider_module(&object.provider.module);
            }
            self.state.apply_write(&Write::Object(target.clone(), to.clone(), object));
            self.state.apply_write(&Write::Intent(target.clone(), to.clone(), intent));
            self.count_address(target, to, 1);
        }
        Ok(())
    }

    fn count_address(&mut self, component: &ComponentInstance, addr: &ObjectAddr, change: isize) {
        if let Some(renames) = self.block_renames.get_mut(component) {
            let count = renames.address_counts.entry(addr.instance.to_config()).or_default();
            *count = count.saturating_add_signed(change);
        }
    }

    /// Applies the pending renames within `component` to its objects.
    fn flush_block_renames(&mut self, component: &ComponentInstance) {
        let renames = self.block_renames.remove(component).and_then(|pending| pending.log.into_renames());
        let Some((mut renames, stored)) = renames.zip(self.state.components.get_mut(component)) else {
            return;
        };
        for object in stored.objects.values_mut() {
            let renamed = renames.rename_set(&object.dependencies);
            if renamed != object.dependencies {
                Arc::make_mut(object).dependencies = renamed;
            }
        }
    }
}

type DependencyMapper<'a> =
    dyn FnMut(&mut Mover, &SharedSet<ConfigResource>) -> SharedSet<ConfigResource> + 'a;

impl BlockRenames {
    fn new(stored: &ComponentState) -> Self {
        let mut address_counts = HashMap::default();
        for addr in stored.collect_addresses() {
            *address_counts.entry(addr.instance.to_config()).or_default() += 1;
        }
        Self { log: RenameLog::default(), address_counts }
    }

    fn has_block(&self, block: &ConfigResource) -> bool {
        self.address_counts.get(block).is_some_and(|count| *count > 0)
    }
}

fn has_component(state: &State, component: &Component) -> bool {
    let mut later = state.components.range(component.to_instance(None)..);
    later.next().is_some_and(|(addr, _)| addr.to_component() == *component)
}
