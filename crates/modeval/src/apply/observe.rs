//! The steps that change no managed object: reads and checks.

use std::sync::Arc;

use lang::{PathError, Value};
use state::ResourceChange;

use super::applier::Applier;
use super::state_writer::StateUpdate;
use crate::eval::{EvalContext, Outcome};
use crate::resource::{LiveObject, ResourceClient};

impl Applier {
    pub(super) async fn read_data_source(
        &self,
        root: &EvalContext,
        change: &ResourceChange,
    ) -> Outcome<Value> {
        let (resource, _) = self.resolve_instance(root, &change.header.addr.instance).await?;
        resource.check_preconditions().await?;
        let config = resource.evaluate_config().await?;
        if !config.is_wholly_known() {
            return Err(resource.report_unknown_config());
        }
        let client = ResourceClient::connect(&resource).await?;
        let value = client.read_data(&config).await?.map_err(|_| {
            resource.report_provider_fault(
                "deferred during apply",
                &[PathError::new("only a plan may be deferred")],
            )
        })?;
        let object = resource.to_stored(
            &LiveObject::new(providers::Object::new(value.clone())),
            Default::default(),
            false,
        )?;
        self.state_writer
            .write_updates(root, vec![StateUpdate::Object(resource.addr.clone(), Some(Arc::new(object)))])
            .await?;
        resource.check_postconditions(&value).await?;
        Ok(value)
    }

    pub(super) async fn check_conditions(
        &self,
        root: &EvalContext,
        change: &ResourceChange,
    ) -> Outcome<Value> {
        let (resource, _) = self.resolve_instance(root, &change.header.addr.instance).await?;
        resource.check_preconditions().await?;
        resource.check_postconditions(&change.after).await?;
        Ok(change.after.clone())
    }
}
