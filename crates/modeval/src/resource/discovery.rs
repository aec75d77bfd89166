//! Provider calls that list existing objects and generate their configuration.

use std::sync::Arc;

use config::module::Module;
use lang::{Marks, PathError, SourceFile, Value};
use providers::{ConfigRequest, ListRequest, ListedObject};

use super::{ResourceClient, ResourceContext, ResourceType};
use crate::eval::Outcome;
use crate::generate::ObjectConfig;

impl ResourceClient<'_> {
    /// Validates and runs the wholly known `request` of a `list` block.
    pub async fn list_objects(&self, request: ListRequest) -> Outcome<Vec<ListedObject>> {
        let (list, config) = (self.resource, request.config.clone());
        list.unwrap_reply(self.provider.validate_list(request.clone()).await, &[&config])?;
        let objects = list.unwrap_reply(self.provider.list_resources(request).await, &[&config])?;
        if objects.iter().any(|object| !object.identity.is_wholly_known() || !object.state.is_wholly_known())
        {
            let problem = PathError::new("an object contains unknown values");
            return Err(list.report_provider_fault("produced an invalid list result", &[problem]));
        }
        Ok(objects)
    }

    /// Returns the value from which the configuration of `object`, which has the type `ty`, is generated.
    /// `is_new` is false if `object` is in state.
    pub async fn generate_config(
        &self,
        ty: &ResourceType,
        object: &Value,
        is_new: bool,
    ) -> Outcome<ObjectConfig> {
        let is_state = !ty.capabilities.generate_resource_config || object.is_null();
        let mut value = object.clone();
        if !is_state {
            let request = ConfigRequest { type_name: ty.name.clone(), config: object.clone() };
            let reply = self.provider.generate_config(request).await.redact_secrets(object);
            let config = self.resource.unwrap_reply(reply, &[])?.replace_unknown_with_null();
            value = config.mark_paths(&object.find_marked_paths(Marks::SENSITIVE), Marks::SENSITIVE);
        }
        Ok(ObjectConfig {
            schema: ty.block().clone(),
            value: ty.block().mark_sensitive(&value),
            is_state,
            is_new,
        })
    }
}

impl ResourceContext {
    /// Returns this instance with the generated `resource` block `text` as its declaration.
    pub fn with_generated_block(&self, text: &str) -> Outcome<Self> {
        let file = SourceFile::new(format!("{} (generated configuration)", self.addr), text);
        let (module, diagnostics) = Module::parse(&[file], self.cx.environment().host.dialect());
        self.cx.report_diagnostics(diagnostics)?;
        let decl = module.resources.values().next().map(Arc::clone);
        let decl = decl.ok_or_else(|| self.cx.report_internal_error("no resource block was generated"))?;
        Ok(Self { decl: Some(decl), ..self.clone() })
    }
}
