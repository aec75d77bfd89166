//! Plans orphaned objects: stored objects with no corresponding instance in the configuration.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};
use lang::Value;
use stackaddrs::{Mode, ObjectAddr};
use state::Deferral;

use super::Goal;
use super::builder::ExistingObject;
use super::planner::ObjectPlanner;
use super::removal::{get_removal_reason, plan_removal};
use crate::eval::{Bindings, EvalContext, Expansion, Outcome, Presence, RepetitionData};
use crate::program::NodeId;
use crate::resource::{ResourceClient, ResourceContext};

/// A stored object with no configured instance.
struct OrphanedObject {
    resource: ResourceContext,
    node: Option<NodeId>,
    /// The expansion is undecided, so the instance may exist and must not be deleted.
    is_undecided: bool,
    deferral: Option<Deferral>,
}

impl ObjectPlanner {
    /// Plans the deposed objects of `node`, and the objects whose keys it no longer
    /// produces. Requires evaluated expansions.
    pub(super) async fn plan_block_orphans(
        self: &Arc<Self>,
        root: &EvalContext,
        node: NodeId,
        deferral: Option<Deferral>,
    ) -> Outcome<()> {
        let block = root.get_resource_node(node)?;
        let stored =
            self.inputs.stored.blocks.get(&block.addr).into_iter().flat_map(|stored| &stored.objects);
        let mut candidates = Vec::new();
        for addr in stored.filter(|addr| self.inputs.selection.includes_instance(&addr.instance)) {
            match root
                .find_frame(&addr.instance.module)
                .and_then(|cx| cx.find_instance(node, &addr.instance.key))
            {
                Presence::Present(_) if addr.deposed.is_none() => {}
                _ if self.inputs.goal == Goal::Refresh && self.builder.lock().refreshed.contains(addr) => {}
                presence => candidates.push((addr, matches!(presence, Presence::Undecided))),
            }
        }
        if block.mode() == Mode::Data {
            self.builder.lock().remove_prior_objects(
                candidates.into_iter().filter(|(_, is_undecided)| !is_undecided).map(|(addr, _)| addr),
            );
            return Ok(());
        }
        self.plan_block_objects(root, node, candidates, deferral).await
    }

    /// Refreshes the objects of `node` in the frame of `cx` whose keys `expansion` does not produce, and returns their
    /// values. A refresh keeps them, so references to the block still include them.
    pub(super) async fn refresh_undeclared_instances(
        self: &Arc<Self>,
        cx: &EvalContext,
        node: NodeId,
        expansion: &Expansion,
    ) -> Outcome<Vec<(ObjectAddr, Value)>> {
        let addrs = cx.list_undeclared_instances(node, expansion, &self.inputs.stored.objects)?;
        let selected = addrs.iter().filter(|addr| self.inputs.selection.includes_instance(&addr.instance));
        let candidates = selected.map(|addr| (addr, false)).collect();
        self.plan_block_objects(&cx.get_root(), node, candidates, None).await?;
        let builder = self.builder.lock();
        addrs
            .into_iter()
            .map(|addr| cx.decode_stored_value(&builder.prior, &addr).map(|value| (addr, value)))
            .collect()
    }

    /// Plans the orphaned `candidates` of `node`. Each has a flag that is true if its expansion is undecided.
    async fn plan_block_objects(
        self: &Arc<Self>,
        root: &EvalContext,
        node: NodeId,
        candidates: Vec<(&ObjectAddr, bool)>,
        deferral: Option<Deferral>,
    ) -> Outcome<()> {
        let block = root.get_resource_node(node)?;
        if candidates.is_empty() {
            return Ok(());
        }
        let ty = root.with_detached_frame(root.node(node).module).resolve_node_type(node).await?;
        let orphans = candidates.into_iter().map(|(addr, is_undecided)| {
            let bindings = Bindings::from_repetition(RepetitionData::from_key(&addr.instance.key));
            // The key of a provider instance cannot be evaluated without the resource instance.
            let stored_slot = &self.inputs.stored.objects[addr].provider;
            let uses_stored_slot = (block.provider_key.is_some() || stored_slot.key.is_some())
                && stored_slot.source == ty.slot.source;
            let resource = ResourceContext {
                cx: root.clone(),
                ty: if uses_stored_slot { ty.with_slot(stored_slot.clone()) } else { ty.clone() },
                addr: addr.clone(),
                decl: Some(block.decl.clone()),
                bindings,
            };
            OrphanedObject { resource, node: Some(node), is_undecided, deferral: deferral.clone() }
        });
        self.plan_orphans(root, orphans.collect()).await
    }

    /// Plans the objects whose blocks were removed, each with its stored provider configuration.
    pub(super) async fn plan_undeclared_blocks(self: Arc<Self>, root: EvalContext) -> Outcome<()> {
        let (mut orphans, mut types) = (Vec::new(), HashMap::new());
        let undeclared = self
            .inputs
            .stored
            .blocks
            .iter()
            .filter(|(block, _)| !self.inputs.program.resources.contains_key(block));
        for (block, stored) in undeclared {
            let selected: Vec<_> = stored
                .objects
                .iter()
                .filter(|addr| self.inputs.selection.includes_instance(&addr.instance))
                .collect();
            if block.resource.mode == Mode::Data {
                self.builder.lock().remove_prior_objects(selected.into_iter());
                continue;
            }
            for addr in selected {
                let slot = &self.inputs.stored.objects[addr].provider;
                let ty = match types.entry((slot, &block.resource.type_name)) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => {
                        new.insert(root.resolve_resource_type(&block.resource, slot, None).await?)
                    }
                };
                let (ty, bindings) = (ty.clone(), Bindings::default());
                let resource =
                    ResourceContext { cx: root.clone(), ty, addr: addr.clone(), decl: None, bindings };
                orphans.push(OrphanedObject {
                    resource,
                    node: None,
                    is_undecided: false,
                    deferral: self.inputs.options.deferral.clone(),
                });
            }
        }
        self.plan_orphans(&root, orphans).await
    }

    async fn plan_orphans(self: &Arc<Self>, root: &EvalContext, orphans: Vec<OrphanedObject>) -> Outcome<()> {
        let jobs = orphans.into_iter().map(|orphan| {
            let planner = self.clone();
            move || async move { planner.plan_orphan(orphan).await }
        });
        root.run_jobs(jobs.collect()).await.map(drop)
    }

    async fn plan_orphan(&self, orphan: OrphanedObject) -> Outcome<()> {
        let OrphanedObject { resource, node, is_undecided, deferral } = orphan;
        let client = ResourceClient::try_connect(&resource).await?;
        let refresh =
            !self.inputs.is_forgotten(&resource.addr) && !self.inputs.allows_stale_object(&resource.addr);
        let prior = self.load_prior_object(&resource, client.as_ref(), None, refresh).await?;
        let Some(live) = prior.live else { return Ok(()) };
        if self.inputs.goal == Goal::BeforeDestroy {
            self.builder.lock().existing.push(ExistingObject { resource, live, deferral: prior.deferral });
        } else if self.inputs.goal == Goal::Change && !is_undecided {
            let deferral = deferral
                .or(prior.deferral)
                .or_else(|| self.inputs.deferred_objects.get(&resource.addr).cloned());
            let client = client.as_ref().filter(|_| deferral.is_none());
            let (mut change, provider_deferral) =
                plan_removal(&self.inputs, &resource, client, &live).await?;
            change.header.reason =
                change.header.reason.or_else(|| get_removal_reason(&self.inputs, &resource));
            change.header.moved_from = self.inputs.stored.origins.get(&resource.addr.instance).cloned();
            let (deferral, mut builder) = (deferral.or(provider_deferral), self.builder.lock());
            if deferral.is_none() {
                builder.record_triggers(&resource, &change);
            }
            builder.record_change(node, change, deferral);
        }
        Ok(())
    }
}
