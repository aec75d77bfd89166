//! Upgrades and refreshes a stored object before its change is planned.

use std::sync::Arc;

use state::{Action, Deferral, DeferralReason, Object};

use super::planner::ObjectPlanner;
use crate::eval::Outcome;
use crate::program::ResourceNode;
use crate::resource::{LiveObject, RefreshResult, ResourceClient, ResourceContext};

/// The prior state of one object.
#[derive(Default)]
pub(super) struct Prior {
    pub live: Option<LiveObject>,
    /// Set if the provider is unknown or deferred the refresh.
    pub deferral: Option<Deferral>,
}

impl ObjectPlanner {
    /// Upgrades and refreshes the object at `resource.addr`, and records the result and any drift.
    ///
    /// `block` is `None` for an orphaned object.
    pub(super) async fn load_prior_object(
        &self,
        resource: &ResourceContext,
        client: Option<&ResourceClient<'_>>,
        block: Option<&ResourceNode>,
        refresh: bool,
    ) -> Outcome<Prior> {
        let stored = self.inputs.stored.objects.get(&resource.addr);
        let Some(client) = client else {
            let object = |stored: &Arc<Object>| providers::Object::new(resource.decode_stored_value(stored));
            let live = stored.map(|stored| LiveObject { object: object(stored), tainted: stored.tainted });
            return Ok(Prior {
                live,
                deferral: Some(resource.build_provider_deferral(DeferralReason::ProviderConfigUnknown)),
            });
        };
        let Some(stored) = stored else { return Ok(Prior::default()) };
        let origin = self.inputs.stored.origins.get(&resource.addr.instance);
        let upgraded =
            client.upgrade_object(stored, origin.map(|origin| &*origin.resource.type_name)).await?;
        let skips_refresh = self.inputs.options.skip_refresh
            || (self.inputs.options.skip_remote_refresh && resource.ty.is_remote);
        let prior = if refresh && (!skips_refresh || self.inputs.is_in_doubt(&resource.addr)) {
            self.refresh_prior_object(resource, client, upgraded).await?
        } else {
            Prior { live: Some(upgraded), deferral: None }
        };
        let Some(live) = &prior.live else {
            self.builder.lock().prior.remove(&resource.addr);
            return Ok(prior);
        };
        let object = match block {
            Some(block) => resource.to_stored(
                live,
                self.inputs.merge_dependencies(stored, block),
                block.create_before_destroy,
            )?,
            None => state::Object {
                skip_destroy: stored.skip_destroy,
                ..resource.to_stored(live, stored.dependencies.clone(), stored.create_before_destroy)?
            },
        };
        if object != **stored {
            self.builder.lock().prior.insert(resource.addr.clone(), Arc::new(object));
        }
        Ok(prior)
    }

    async fn refresh_prior_object(
        &self,
        resource: &ResourceContext,
        client: &ResourceClient<'_>,
        upgraded: LiveObject,
    ) -> Outcome<Prior> {
        let live = match client.refresh_object(&upgraded).await? {
            RefreshResult::Found(live) => Some(live),
            RefreshResult::NotFound => None,
            RefreshResult::Deferred(reason) => {
                return Ok(Prior {
                    live: Some(upgraded),
                    deferral: Some(resource.build_provider_deferral(reason)),
                });
            }
        };
        let before = upgraded.object.value;
        let drift = match &live {
            Some(live) if live.object.value.eq_unmarked(&before) => None,
            Some(live) => Some(resource.build_change(Action::Update, before, live.object.value.clone())),
            None => Some(resource.build_change(Action::Delete, before, resource.ty.build_null())),
        };
        let mut builder = self.builder.lock();
        builder.refreshed.insert(resource.addr.clone());
        builder.drift.extend(drift.map(|drift| (resource.addr.clone(), drift)));
        Ok(Prior { live, deferral: None })
    }
}
