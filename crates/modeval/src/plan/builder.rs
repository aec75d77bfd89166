//! Accumulates the results of a planning pass.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use lang::{Path, Value};
use stackaddrs::{ObjectAddr, ResourceInstance};
use state::{
    Action, ChangeHeader, Deferral, DeferralReason, DeferredChange, ModulePlan, ModuleSummary, Objects,
    ResourceChange, SetVisitor,
};

use super::actions::TriggeringChange;
use super::pending::PendingChanges;
use crate::eval::{EvalContext, Outcome};
use crate::program::{NodeId, ResourceNode};
use crate::resource::{LiveObject, ResourceContext};

#[derive(Default)]
pub(super) struct PlanBuilder {
    pub prior: Objects,
    pub changes: BTreeMap<ObjectAddr, ResourceChange>,
    pub deferred: BTreeMap<ObjectAddr, DeferredChange>,
    pub drift: BTreeMap<ObjectAddr, ResourceChange>,
    /// The objects that were refreshed.
    pub refreshed: HashSet<ObjectAddr>,
    pub deferred_blocks: HashSet<NodeId>,
    pub pending: PendingChanges,
    /// The prior and planned values of each update and replacement, for `replace_triggered_by`.
    pub updates: BTreeMap<ObjectAddr, (Value, Value)>,
    /// Changes to resources that have action triggers.
    pub triggers: Vec<TriggeringChange>,
    /// Every existing object, collected only before a destroy.
    pub existing: Vec<ExistingObject>,
    /// The outputs that could be evaluated, set only if the pass has failed.
    pub partial_outputs: Option<super::outputs::Outputs>,
}

/// An object that may have to be deleted.
pub(super) struct ExistingObject {
    pub resource: ResourceContext,
    pub live: LiveObject,
    /// The provider's deferral of the refresh, which also applies to the delete.
    pub deferral: Option<Deferral>,
}

impl PlanBuilder {
    /// Records `change`, as deferred if `deferral` is set. `node` is the object's
    /// block, if it is still declared.
    pub fn record_change(
        &mut self,
        node: Option<NodeId>,
        change: ResourceChange,
        deferral: Option<Deferral>,
    ) {
        let (addr, action) = (change.header.addr.clone(), change.header.action);
        if node.is_some() && action != Action::NoOp {
            self.mark_pending(&addr);
        }
        if action == Action::Update || action.is_replace() {
            self.updates.insert(addr.clone(), (change.before.clone(), change.after.clone()));
        }
        match deferral {
            Some(deferral) => {
                self.deferred_blocks.extend(node);
                self.deferred.insert(addr, DeferredChange { deferral, change });
            }
            None => _ = self.changes.insert(addr, change),
        }
    }

    /// Records that `addr` has a pending change, which postpones the data sources that depend on its block.
    pub fn mark_pending(&mut self, addr: &ObjectAddr) {
        self.pending.add_change(addr.instance.to_config(), &addr.instance.module);
    }

    /// Whether a block that postpones `node` has a pending change that affects the frame of `cx`.
    pub fn has_pending_dependency(&mut self, cx: &EvalContext, node: NodeId) -> Outcome<bool> {
        Ok(self.pending.affects_module(&cx.get_resource_node(node)?.postponed_by, &cx.frame.addr))
    }

    /// Replaces the stored dependencies with the configured ones. Valid for an object with no planned change.
    pub fn set_configured_dependencies(&mut self, addr: &ObjectAddr, block: &ResourceNode) {
        if let Some(object) = self.prior.get_mut(addr)
            && object.dependencies != block.dependencies
        {
            Arc::make_mut(object).dependencies = block.dependencies.clone();
        }
    }

    /// Removes the objects at `addrs` from the prior state, without a change.
    pub fn remove_prior_objects<'a>(&mut self, addrs: impl Iterator<Item = &'a ObjectAddr>) {
        addrs.for_each(|addr| _ = self.prior.remove(addr));
    }

    /// Whether an update or replacement of `first` changes the value at `path`. If `first` has no key, every
    /// instance of its resource counts.
    pub fn has_update(&self, first: &ResourceInstance, path: &Path) -> bool {
        let from_first = self.updates.range(ObjectAddr::current(first.clone())..);
        let mut matching = from_first.take_while(|(addr, _)| {
            let ResourceInstance { module, resource, key } = &addr.instance;
            *module == first.module
                && *resource == first.resource
                && (first.key.is_none() || *key == first.key)
        });
        matching.any(|(_, (before, after))| {
            path.0.is_empty() || has_changed(path.select_descendant(before), path.select_descendant(after))
        })
    }

    pub fn into_plan(mut self, mut summary: ModuleSummary) -> ModulePlan {
        if summary.mode == state::PlanMode::RefreshOnly && !summary.targeted {
            let managed =
                self.prior.keys().filter(|addr| addr.instance.resource.mode == stackaddrs::Mode::Managed);
            summary.unrefreshed = managed.filter(|addr| !self.refreshed.contains(*addr)).cloned().collect();
        }
        self.propagate_delete_deferrals();
        ModulePlan {
            prior: self.prior,
            changes: self.changes.into_values().collect(),
            deferred: self.deferred.into_values().collect(),
            drift: self.drift.into_values().collect(),
            summary,
        }
    }

    /// An object is deleted after its dependents, so a deferred delete also defers
    /// the deletes of its dependencies.
    fn propagate_delete_deferrals(&mut self) {
        let deferred_deletes =
            self.deferred.iter().filter(|(_, deferred)| deferred.change.header.action == Action::Delete);
        let (mut visitor, mut dependencies) = (SetVisitor::default(), HashMap::default());
        for (addr, object) in
            deferred_deletes.rev().filter_map(|(addr, _)| Some((addr, self.prior.get(addr)?)))
        {
            for block in visitor.visit_members(&object.dependencies) {
                dependencies.entry(block).or_insert(addr);
            }
        }
        if dependencies.is_empty() {
            return;
        }
        let must_defer = |addr: &ObjectAddr, change: &mut ResourceChange| {
            change.header.action == Action::Delete && dependencies.contains_key(&addr.instance.to_config())
        };
        let propagated = self.changes.extract_if(.., must_defer).map(|(addr, change)| {
            let blocked_by =
                dependencies.get(&addr.instance.to_config()).map(ToString::to_string).unwrap_or_default();
            (
                addr,
                DeferredChange {
                    deferral: Deferral { reason: DeferralReason::DeferredPrereq, blocked_by },
                    change,
                },
            )
        });
        let propagated: Vec<_> = propagated.collect();
        self.deferred.extend(propagated);
    }
}

fn has_changed(before: Option<&Value>, after: Option<&Value>) -> bool {
    match (before, after) {
        (Some(before), Some(after)) => !before.eq_unmarked(after),
        (None, None) => false,
        _ => true,
    }
}

impl ResourceContext {
    /// Builds a change to this object with default header fields.
    pub(super) fn build_change(&self, action: Action, before: Value, after: Value) -> ResourceChange {
        let header =
            ChangeHeader::new(self.addr.clone(), self.ty.slot.clone(), self.ty.schema.version, action);
        ResourceChange { header, schema: self.ty.block().clone(), before, after }
    }

    /// Builds the deferral for an unknown provider, or for a deferred provider response.
    pub(super) fn build_provider_deferral(&self, reason: DeferralReason) -> Deferral {
        let provider = self.ty.slot.source.to_short_string();
        let blocked_by = match reason {
            DeferralReason::ResourceConfigUnknown => {
                format!("its own arguments, which {provider} needs to know")
            }
            DeferralReason::ProviderConfigUnknown => format!("the configuration of {provider}"),
            _ => format!("something that {provider} needs to exist first"),
        };
        Deferral { reason, blocked_by }
    }
}
