//! Plans one instance of a data source: reads it during planning, or records why
//! the read is postponed until apply.

use std::sync::Arc;

use lang::Value;
use state::{Action, Deferral, DeferralReason, Reason};

use super::Goal;
use super::planner::ObjectPlanner;
use crate::eval::Outcome;
use crate::program::NodeId;
use crate::resource::{LiveObject, ResourceClient, ResourceContext};

impl ObjectPlanner {
    pub(super) async fn plan_data(
        &self,
        resource: &ResourceContext,
        node: NodeId,
        mut deferral: Option<Deferral>,
    ) -> Outcome<Value> {
        // This lets a destroy proceed when a data source can no longer be read.
        if self.inputs.goal == Goal::BeforeDestroy && self.inputs.options.skip_refresh {
            return resource.cx.decode_stored_value(&self.inputs.stored.objects, &resource.addr);
        }
        resource.check_preconditions().await?;
        let config = resource.evaluate_config().await?;
        let mut reason = if !config.is_wholly_known() {
            Some(Reason::ReadBecauseConfigUnknown)
        } else {
            self.builder
                .lock()
                .has_pending_dependency(&resource.cx, node)?
                .then_some(Reason::ReadBecauseDependencyPending)
        };
        let mut read = None;
        if deferral.is_none() {
            match ResourceClient::try_connect(resource).await? {
                None => {
                    deferral = Some(resource.build_provider_deferral(DeferralReason::ProviderConfigUnknown))
                }
                Some(_) if reason.is_some() => {}
                Some(client) => match client.read_data(&config).await {
                    Ok(Err(deferral_reason)) => {
                        deferral = Some(resource.build_provider_deferral(deferral_reason))
                    }
                    Ok(Ok(value)) => read = Some(Ok(value)),
                    Err(failed) => read = Some(Err(failed)),
                },
            }
        }
        if resource.cx.is_advisory {
            reason = Some(Reason::ReadBecauseCheckNestedBlock);
        }
        let expected = || resource.estimate_planned_value(&resource.ty.build_null(), &config);
        if self.inputs.goal == Goal::Change && (reason.is_some() || deferral.is_some()) {
            let after = read.clone().and_then(Result::ok).unwrap_or_else(expected);
            let mut change = resource.build_change(Action::Read, resource.ty.build_null(), after);
            change.header.reason = reason;
            let mut builder = self.builder.lock();
            if deferral.is_none() {
                builder.prior.remove(&resource.addr);
            }
            builder.record_change(Some(node), change, deferral);
        }
        let value = match read.transpose()? {
            Some(value) => {
                let object = resource.to_stored(
                    &LiveObject::new(providers::Object::new(value.clone())),
                    Default::default(),
                    false,
                )?;
                self.builder.lock().prior.insert(resource.addr.clone(), Arc::new(object));
                value
            }
            None => expected(),
        };
        resource.check_postconditions(&value).await?;
        Ok(value)
    }
}
