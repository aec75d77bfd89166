//! Supplies the schemas that a Terraform state file lacks.

use std::collections::BTreeMap;
use std::sync::Arc;

use lang::{Failed, Marks};
use providers::ResourceSchema;
use state::{Attributes, Object, State};

use super::Deployment;
use crate::report::Reporter;

impl Deployment {
    /// Like [`Deployment::state`], but each object that has no stored schema gets that of its provider, if the
    /// versions are equal. Its value then decodes with its declared types and sensitivity.
    pub async fn read_state_with_schemas(&self) -> Result<State, Failed> {
        let reporter = self.create_reporter();
        let state = self.read_state(&reporter).await?;
        self.attach_schemas(state, &reporter).await
    }

    pub(super) async fn attach_schemas(
        &self,
        mut state: State,
        reporter: &Reporter,
    ) -> Result<State, Failed> {
        let lacks_schema = |object: &Object| object.attributes.schema.is_none();
        if !state
            .components
            .values()
            .flat_map(|component| component.objects.values())
            .any(|object| lacks_schema(object))
        {
            return Ok(state);
        }
        self.install_stored_providers(&state, reporter).await?;
        let mut provider_schemas = BTreeMap::new();
        let objects = state.components.values_mut().flat_map(|component| &mut component.objects);
        for (addr, object) in objects.filter(|(_, object)| lacks_schema(object)) {
            let source = &object.provider.source;
            if !provider_schemas.contains_key(source) {
                // The object of an unavailable provider is still readable, with inferred types.
                let schema = match self.project.plugins().get(source) {
                    Some(plugin) => plugin.get_schema().await.ok(),
                    None => None,
                };
                provider_schemas.insert(source.clone(), schema);
            }
            let resource = &addr.instance.resource;
            let schema = provider_schemas
                .get(source)
                .and_then(|schema| schema.as_ref()?.get_resource(resource.mode, &resource.type_name));
            if let Some(attributes) = schema.and_then(|schema| add_schema(&object.attributes, &schema)) {
                Arc::make_mut(object).attributes = attributes;
            }
        }
        Ok(state)
    }
}

/// Returns `None` unless `attributes` conform to `schema`.
fn add_schema(attributes: &Attributes, schema: &ResourceSchema) -> Option<Attributes> {
    let typed =
        Attributes { schema: Some(schema.block.clone()), has_unmarked_secrets: false, ..attributes.clone() };
    let is_current = attributes.schema_version == schema.version && !attributes.is_flat;
    let value = typed.decode_value().ok().filter(|_| is_current)?;
    Some(Attributes {
        sensitive: schema.block.mark_sensitive(&value).find_marked_paths(Marks::SENSITIVE),
        ..typed
    })
}
