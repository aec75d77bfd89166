//! The immutable inputs of one planning pass.

use std::sync::{Arc, OnceLock};

use foldhash::{HashMap, HashSet};
use lang::{Diagnostics, Failed};
use stackaddrs::{ConfigResource, ObjectAddr};
use state::{ComponentState, Deferral, Intent, Object, Reason, SetCache, SharedSet, Values};

use super::moves::StoredState;
use super::selection::Selection;
use super::{Goal, PlanOptions};
use crate::eval::Outcome;
use crate::program::ResourceNode;
use crate::{DependencyGraph, Program};

/// The configuration, the stored state and the options that a pass reads.
pub(super) struct PlanInputs {
    pub program: Arc<Program>,
    pub goal: Goal,
    /// `replace` is sorted.
    pub options: PlanOptions,
    pub stored: StoredState,
    pub selection: Selection,
    /// The objects whose actions a previous pass deferred.
    pub deferred_objects: DeferredObjects,
    /// The interrupted changes, by their addresses before any move.
    pub in_doubt: Vec<(ObjectAddr, Intent)>,
    pub stored_outputs: Values,
    /// The addresses of `in_doubt` after the moves.
    moved_in_doubt: HashSet<ObjectAddr>,
    /// The blocks on a cycle of stored and configured dependencies, each with its strongly connected component.
    cyclic_blocks: OnceLock<HashMap<ConfigResource, usize>>,
}

pub(super) type DeferredObjects = HashMap<ObjectAddr, Deferral>;

impl PlanInputs {
    /// Applies the `moved` blocks to `state` and resolves the targets. Also returns the diagnostics of the moves.
    pub fn new(
        program: &Arc<Program>,
        state: &ComponentState,
        goal: Goal,
        mut options: PlanOptions,
        deferred_objects: DeferredObjects,
    ) -> Outcome<(Self, Diagnostics)> {
        if !program.is_valid {
            return Err(Failed);
        }
        options.replace.sort_unstable();
        let may_move =
            !matches!(goal, Goal::Import(..)) && !matches!(options.task, super::PlanTask::Query(_));
        let (stored, mut diagnostics) = StoredState::apply_moves(program, &state.objects, may_move);
        let selection = Selection::new(program, &stored, &options, goal == Goal::BeforeDestroy);
        diagnostics.extend(selection.check_moves(&stored));
        let inputs = Self {
            program: program.clone(),
            moved_in_doubt: state.in_doubt.keys().map(|addr| stored.get_destination(addr)).collect(),
            cyclic_blocks: OnceLock::new(),
            goal,
            options,
            stored,
            selection,
            deferred_objects,
            in_doubt: state.in_doubt.iter().map(|(addr, intent)| (addr.clone(), *intent)).collect(),
            stored_outputs: state.record.outputs.clone(),
        };
        Ok((inputs, diagnostics))
    }

    /// Whether a change to the object now at `addr` was interrupted, so that its stored value is unreliable.
    pub fn is_in_doubt(&self, addr: &ObjectAddr) -> bool {
        self.moved_in_doubt.contains(addr)
    }

    /// Whether `addr` is removed from state without a delete. As in OpenTofu, a `removed` block
    /// overrides `destroy = false`.
    pub fn is_forgotten(&self, addr: &ObjectAddr) -> bool {
        match self.program.find_removal(&addr.instance.to_config()) {
            Some(removal) => !removal.decl.destroy,
            None => self.find_forget_reason(addr).is_some(),
        }
    }

    /// Returns where `destroy = false` is set for `addr`, if it is.
    pub fn find_forget_reason(&self, addr: &ObjectAddr) -> Option<Reason> {
        let block = self.program.find_resource(&addr.instance.to_config());
        if block.is_some_and(|(_, block)| block.decl.lifecycle.skip_destroy) {
            return Some(Reason::ForgotBecauseLifecycleDestroyInConfig);
        }
        self.stored.objects.get(addr)?.skip_destroy.then_some(Reason::ForgotBecauseLifecycleDestroyInState)
    }

    /// Whether a minimal refresh may skip `addr`. An in-doubt object is always refreshed.
    pub fn allows_stale_object(&self, addr: &ObjectAddr) -> bool {
        self.options.minimal_refresh && !self.is_in_doubt(addr)
    }

    /// Returns the union of the stored and the configured dependencies, since the object may have either.
    ///
    /// If a dependency between two resources was reversed, the union would be cyclic. A destroy then uses the
    /// configured direction. Other plans keep the stored direction until the objects change.
    pub fn merge_dependencies(&self, stored: &Object, block: &ResourceNode) -> SharedSet<ConfigResource> {
        if stored.dependencies == block.dependencies {
            return stored.dependencies.clone();
        }
        let cyclic_blocks = self.cyclic_blocks.get_or_init(|| self.find_cyclic_blocks());
        let Some(cycle) = cyclic_blocks.get(&block.addr) else {
            return stored.dependencies.union(&block.dependencies);
        };
        let follows_config = self.goal == Goal::BeforeDestroy;
        let (kept, filtered) = match follows_config {
            true => (&block.dependencies, &stored.dependencies),
            false => (&stored.dependencies, &block.dependencies),
        };
        let mut cache = SetCache::default();
        let mut is_reversed = |other: &ConfigResource| {
            let dependencies = match follows_config {
                true => self.program.find_resource(other).map(|(_, other)| &other.dependencies),
                false => self.stored.blocks.get(other).map(|other| &other.dependencies),
            };
            dependencies.is_some_and(|set| cache.contains_any(set, &|member| *member == block.addr))
        };
        let mut others = filtered.list_members();
        others.retain(|other| cyclic_blocks.get(other) != Some(cycle) || !is_reversed(other));
        kept.union(&others.into_iter().cloned().collect())
    }

    fn find_cyclic_blocks(&self) -> HashMap<ConfigResource, usize> {
        let mut graph = DependencyGraph::default();
        self.stored.blocks.iter().for_each(|(addr, block)| graph.add_dependencies(addr, &block.dependencies));
        self.program
            .iter_resources()
            .for_each(|(_, block)| graph.add_dependencies(&block.addr, &block.dependencies));
        graph.find_cyclic_items()
    }
}
