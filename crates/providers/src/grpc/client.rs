//! Encodes requests for a plugin process, and converts its responses and errors into replies.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use lang::{Str, Value};
use stackaddrs::Mode;

use super::values::{self, Codec};
use super::{Connection, proto};
use crate::error::PluginError;
use crate::protocol::Method;
use crate::{Object, ProviderSchema, Reply};

/// The diagnostics of a response, and the value decoded from its other fields.
pub(super) type DecodedResponse<T> = (Vec<proto::Diagnostic>, Result<T, PluginError>);

/// A plugin process that implements protocol 5 or 6.
pub(crate) struct GrpcProvider {
    pub(super) connection: Connection,
    pub(super) schema: Arc<ProviderSchema>,
    pub(super) configured: AtomicBool,
    pub(super) allows_deferral: AtomicBool,
}

impl GrpcProvider {
    pub(crate) fn new(connection: Connection, schema: Arc<ProviderSchema>) -> Self {
        Self {
            connection,
            schema,
            configured: AtomicBool::new(false),
            allows_deferral: AtomicBool::new(true),
        }
    }

    /// Sends `request` if it is `Ok`, and decodes the response with `read`. Every error becomes a diagnostic.
    pub(super) async fn send_request<Response: prost::Message + Default + 'static, T>(
        &self,
        method: Method,
        request: Result<impl prost::Message + 'static, PluginError>,
        read: impl FnOnce(Response) -> DecodedResponse<T>,
    ) -> Reply<T> {
        let response = async { self.connection.call_unary(method, request?).await }.await;
        self.build_reply(response.map_or_else(|error| (Vec::new(), Err(error)), read))
    }

    /// Like [`Self::send_request`], with the codec of the resource type `type_name`.
    pub(super) async fn send_resource_request<
        Request: prost::Message + 'static,
        Response: prost::Message + Default + 'static,
        T,
    >(
        &self,
        (method, mode, type_name): (Method, Mode, &Str),
        build: impl FnOnce(&Codec) -> Result<Request, PluginError>,
        read: impl FnOnce(&Codec, Response) -> DecodedResponse<T>,
    ) -> Reply<T> {
        match self.create_codec(mode, type_name) {
            Ok(codec) => self.send_request(method, build(&codec), |response| read(&codec, response)).await,
            Err(error) => self.build_reply((Vec::new(), Err(error))),
        }
    }

    pub(super) fn build_reply<T>(&self, (reported, value): DecodedResponse<T>) -> Reply<T> {
        let mut diagnostics = values::decode_diagnostics(reported);
        let value =
            value.map_err(|error| diagnostics.push(error.to_diagnostic(self.connection.source()))).ok();
        Reply { value, diagnostics }
    }

    pub(super) fn create_codec(&self, mode: Mode, type_name: &Str) -> Result<Codec, PluginError> {
        let schema = self.schema.get_resource(mode, type_name);
        let schema = schema.ok_or_else(|| PluginError::NotInSchema("type", type_name.clone()))?;
        Ok(Codec { type_name: type_name.clone(), schema })
    }

    pub(super) fn encode_provider_config(
        &self,
        config: &Value,
    ) -> Result<Option<proto::DynamicValue>, PluginError> {
        values::encode_value(config, self.schema.provider().ty()).map(Some)
    }

    pub(super) fn encode_provider_meta(
        &self,
        meta: Option<Value>,
    ) -> Result<Option<proto::DynamicValue>, PluginError> {
        let Some(block) = self.schema.provider_meta() else { return Ok(None) };
        values::encode_value(&meta.unwrap_or_else(|| Value::null(block.ty().clone())), block.ty()).map(Some)
    }

    pub(super) fn decode_imported_object(
        &self,
        object: proto::ImportedObject,
    ) -> Result<(Str, Object), PluginError> {
        let codec = self.create_codec(Mode::Managed, &object.type_name.into())?;
        let object = codec.decode_object(object.state, object.private, object.identity)?;
        Ok((codec.type_name, object))
    }
}
