//! Lists the stored objects, and generates their configuration.

use lang::Value;
use providers::wire::proto;
use tonic::Result;

use crate::faults::Step;
use crate::provider::{TestProvider, build_call};
use crate::values::{decode_value, encode_value, get_attribute, get_string, replace_attribute};

impl TestProvider {
    pub(crate) async fn validate_list(
        &self,
        request: proto::ValidateListRequest,
    ) -> Result<proto::DiagnosticsResponse> {
        let config = decode_value(request.config, self.schema.list.ty())?;
        let step = Step::log_start(self, build_call("validate", &request.type_name), &config);
        Ok(proto::DiagnosticsResponse { diagnostics: step.inject_faults().await.diagnostics })
    }

    /// Ignores the limit of `request`, which the client must enforce too. Diagnostics are a separate, first event.
    pub(crate) async fn list_objects(&self, request: proto::ListRequest) -> Result<Vec<proto::ListEvent>> {
        let config = decode_value(request.config, self.schema.list.ty())?;
        let step = self.begin_step(build_call("list", &request.type_name), &config)?;
        let diagnostics = step.inject_faults().await.diagnostics;
        let mut events = Vec::new();
        if !diagnostics.is_empty() {
            events.push(proto::ListEvent { diagnostics, ..Default::default() });
        }
        let stored = self.get_object_directory().map(|directory| directory.read_objects());
        for fields in stored.unwrap_or_default() {
            let object = self.decode_object(fields.as_object().cloned().unwrap_or_default())?;
            if get_string(&config, "value").is_some_and(|value| get_string(&object, "value") != Some(value)) {
                continue;
            }
            let id = get_string(&object, "id").filter(|_| !step.should_violate("no_identity"));
            events.push(proto::ListEvent {
                identity: self.encode_identity(id)?,
                display_name: get_string(&object, "name").unwrap_or_default().to_owned(),
                state: encode_value(&object, self.schema.resource.ty())?.filter(|_| request.include_resource),
                diagnostics: Vec::new(),
            });
        }
        Ok(events)
    }

    /// Keeps only `name` and `value`.
    pub(crate) async fn generate_config(
        &self,
        request: proto::ConfigRequest,
    ) -> Result<proto::GenerateConfigResponse> {
        let ty = self.schema.resource.ty();
        let state = decode_value(request.config, ty)?;
        Step::log_start(self, build_call("generate", &request.type_name), &state);
        let copy = |config: Value, name| replace_attribute(&config, name, get_attribute(&state, name));
        let config = ["name", "value"].into_iter().fold(self.schema.resource.to_empty_value(), copy);
        Ok(proto::GenerateConfigResponse { config: encode_value(&config, ty)?, diagnostics: Vec::new() })
    }
}
