//! The client of plugin protocols 5 and 6. Their messages are nearly identical, so one client serves both.

mod bytes_codec;
mod client;
mod connection;
mod list;
mod provider;
pub(crate) mod schema;
mod transport;
mod values;

pub(crate) use client::GrpcProvider;
pub(crate) use connection::Connection;

use crate::error::PluginError;
use crate::protocol::{Method, proto};
use crate::{ProviderDiagnostics, Reply};

/// Requests a provider's schema and identity schemas.
pub(crate) async fn fetch_description(
    connection: &Connection,
) -> Result<proto::Description, ProviderDiagnostics> {
    let fail = |error: PluginError| vec![error.to_diagnostic(connection.source())];
    let mut schema: proto::SchemaResponse =
        connection.call_unary(Method::GetSchema, proto::Empty {}).await.map_err(fail)?;
    let identities = match connection.call_unary(Method::GetIdentitySchemas, proto::Empty {}).await {
        Err(PluginError::Unimplemented(_)) => proto::IdentitySchemasResponse::default(),
        response => response.map_err(fail)?,
    };
    let reported = [std::mem::take(&mut schema.diagnostics), identities.diagnostics].concat();
    let description = proto::Description {
        protocol: connection.protocol().version(),
        schema: Some(schema),
        identities: identities.identities,
    };
    let reply = Reply { value: Some(description), diagnostics: values::decode_diagnostics(reported) };
    reply.into_result().map(|(description, _warnings)| description)
}
