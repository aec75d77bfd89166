//! Computes the writes for the edits of a state, without accessing a store.

mod moving;
mod objects;
mod renames;
mod route;

use foldhash::HashSet;
use stackaddrs::{ComponentInstance, InComponent, ObjectAddr, Prefix, PrefixSet, Target, TargetSet};

pub use moving::{MovedObjects, Mover, plan_move};
pub use objects::{plan_provider_replacement, plan_taint, plan_transfer};
pub(crate) use renames::Renames;

use crate::{ComponentState, State, Write};

/// The writes of a state edit and the objects that they affect.
#[derive(Clone, Debug, Default)]
pub struct Edit {
    /// Must be committed atomically.
    pub writes: Vec<Write>,
    /// Each affected object and, if it moves, its new address.
    pub objects: Vec<(InComponent<ObjectAddr>, Option<InComponent<ObjectAddr>>)>,
}

/// An invalid edit. `Display` produces the complete user-facing message.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EditError {
    /// No entry in state matches this address.
    #[error("Nothing in state matches {0}.")]
    NoMatch(String),
    /// No in-doubt object matches this address.
    #[error("Nothing that matches {0} is in doubt.")]
    NotInDoubt(String),
    /// This resource instance is not managed, so it has no status.
    #[error("{0} is not a managed resource, so it cannot be tainted.")]
    NotManaged(String),
    /// This resource instance is not tainted.
    #[error("Resource instance {0} is not currently tainted, and so it cannot be untainted.")]
    NotTainted(String),
    /// This destination address already has an entry.
    #[error("{0} is in state already.")]
    Occupied(String),
    /// The two addresses cannot be the source and destination of a move.
    #[error("Cannot move {from} to {to}: {reason}.")]
    Incompatible { from: String, to: String, reason: &'static str },
}

/// Plans the removal from state of the objects and intents that match `prefixes`. Remote objects are not destroyed.
pub fn plan_remove(state: &State, prefixes: &[Prefix]) -> Result<Edit, EditError> {
    let mut edit = Edit::default();
    let mut matched = HashSet::default();
    for mut selection in select_components(state, &PrefixSet::new(prefixes.to_vec())) {
        if let Some(whole) = selection.prefixes.remove(&Target::default()) {
            edit.writes.push(Write::Component(selection.addr.clone(), None));
            matched.extend(whole);
        }
        for object in selection.component.collect_addresses() {
            if selection.match_object(object, &mut matched) {
                edit.writes.push(Write::Object(selection.addr.clone(), object.clone(), None));
                edit.clear_intent(selection.addr, object);
            }
        }
    }
    find_unmatched_prefix(prefixes, &matched).map_or(Ok(edit), |prefix| Err(EditError::NoMatch(prefix)))
}

/// Plans the removal of the intents that match `prefixes`. Stored objects are unchanged.
pub fn plan_dismiss(state: &State, prefixes: &[Prefix]) -> Result<Edit, EditError> {
    let mut edit = Edit::default();
    let mut matched = HashSet::default();
    for mut selection in select_components(state, &PrefixSet::new(prefixes.to_vec())) {
        for object in selection.component.in_doubt.keys() {
            if selection.match_object(object, &mut matched) {
                edit.clear_intent(selection.addr, object);
            }
        }
    }
    find_unmatched_prefix(prefixes, &matched).map_or(Ok(edit), |prefix| Err(EditError::NotInDoubt(prefix)))
}

impl Edit {
    fn clear_intent(&mut self, component: &ComponentInstance, object: &ObjectAddr) {
        self.writes.push(Write::Intent(component.clone(), object.clone(), None));
        self.objects.push((component.qualify_item(object.clone()), None));
    }
}

/// The parts of one component instance that some prefixes select.
struct ComponentSelection<'s> {
    addr: &'s ComponentInstance,
    component: &'s ComponentState,
    targets: TargetSet,
    /// The prefixes of each target that has not matched an object yet.
    prefixes: foldhash::HashMap<Target, Vec<Prefix>>,
}

impl ComponentSelection<'_> {
    /// Returns whether `object` is selected, and adds the prefixes that select it to `matched`.
    fn match_object(&mut self, object: &ObjectAddr, matched: &mut HashSet<Prefix>) -> bool {
        let targets = self.targets.find_by_instance(&object.instance);
        matched.extend(targets.iter().filter_map(|target| self.prefixes.remove(*target)).flatten());
        !targets.is_empty()
    }
}

fn select_components<'s>(state: &'s State, prefixes: &PrefixSet) -> Vec<ComponentSelection<'s>> {
    let selections = state.components.iter().filter_map(|(addr, component)| {
        let mut by_target = foldhash::HashMap::<_, Vec<_>>::default();
        for prefix in prefixes.find_candidates(addr) {
            if let Some(target) = prefix.select_target(addr) {
                by_target.entry(target).or_default().push(prefix.clone());
            }
        }
        let targets = TargetSet::new(&Vec::from_iter(by_target.keys().cloned()));
        (!by_target.is_empty()).then_some(ComponentSelection {
            addr,
            component,
            targets,
            prefixes: by_target,
        })
    });
    selections.collect()
}

/// Returns the first prefix that matches nothing, which is probably misspelled.
fn find_unmatched_prefix(prefixes: &[Prefix], matched: &HashSet<Prefix>) -> Option<String> {
    prefixes.iter().find(|prefix| !matched.contains(*prefix)).map(Prefix::to_string)
}
