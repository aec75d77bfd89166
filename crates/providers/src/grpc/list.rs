//! The calls that discover existing objects and generate their configuration.

use lang::{Type, Value};
use stackaddrs::Mode;

use super::client::{DecodedResponse, GrpcProvider};
use super::values::{self, Codec};
use crate::error::PluginError;
use crate::protocol::Method;
use crate::protocol::proto::{self, diagnostic::Severity};
use crate::{ListRequest, ListedObject, Reply};

impl GrpcProvider {
    pub(super) async fn send_list_validation(&self, request: ListRequest) -> Reply<()> {
        let build = |codec: &Codec| {
            Ok(proto::ValidateListRequest {
                type_name: codec.type_name.to_string(),
                config: codec.encode_value(&request.config)?,
                include_resource: Some(values::encode_value(&request.include_resource, &Type::Bool)?),
                limit: Some(values::encode_value(&request.limit, &Type::Number)?),
            })
        };
        let read = |_: &Codec, response: proto::DiagnosticsResponse| (response.diagnostics, Ok(()));
        self.send_resource_request((Method::ValidateList, Mode::List, &request.type_name), build, read).await
    }

    pub(super) async fn send_list_request(&self, request: ListRequest) -> Reply<Vec<ListedObject>> {
        let mut diagnostics = Vec::new();
        let objects = self.read_list_stream(&request, &mut diagnostics).await;
        let response: DecodedResponse<_> = (diagnostics, objects);
        self.build_reply(response)
    }

    /// Reads events until the end of the stream, an error or the limit. Dropping the stream cancels the call.
    async fn read_list_stream(
        &self,
        request: &ListRequest,
        diagnostics: &mut Vec<proto::Diagnostic>,
    ) -> Result<Vec<ListedObject>, PluginError> {
        let object_codec = self.create_codec(Mode::Managed, &request.type_name)?;
        object_codec.get_identity_type()?;
        let message = proto::ListRequest {
            type_name: request.type_name.to_string(),
            config: self.create_codec(Mode::List, &request.type_name)?.encode_value(&request.config)?,
            include_resource: request.include_resource.as_bool() == Some(true),
            limit: request.limit.as_number().and_then(lang::Number::to_i64).unwrap_or_default(),
        };
        let (includes_resource, limit) = (message.include_resource, message.limit);
        let mut events = self.connection.open_stream::<proto::ListEvent>(Method::List, message).await?;
        let mut objects = Vec::new();
        while (objects.len() as i64) < limit
            && let Some(event) = self.connection.read_next_response(Method::List, &mut events).await?
        {
            let has_diagnostics = !event.diagnostics.is_empty();
            let has_errors = event.diagnostics.iter().any(|entry| entry.severity() != Severity::Warning);
            diagnostics.extend(event.diagnostics);
            if has_errors {
                break;
            }
            let identity = match object_codec.decode_identity(event.identity)? {
                Some(identity) => identity,
                None if has_diagnostics => continue,
                None => return Err(PluginError::Response(lang::PathError::new("a result has no identity"))),
            };
            let state: Value = object_codec.decode_value(event.state.filter(|_| includes_resource))?;
            objects.push(ListedObject { display_name: event.display_name, identity, state });
        }
        Ok(objects)
    }
}
