//! A plugin process and the gRPC calls to it.

use std::marker::PhantomData;
use std::time::Duration;

use bytes::Bytes;
use http::Uri;
use http::uri::PathAndQuery;
use prost::Message;
use stackaddrs::ProviderSource;
use tokio::time::timeout;
use tonic::client::Grpc;
use tonic::{Code, Request, Status, Streaming};

use super::bytes_codec::BytesCodec;
use super::transport::{self, Transport};
use crate::PluginBinary;
use crate::error::PluginError;
use crate::process::{Lifetime, Log, Process};
use crate::protocol::proto;
use crate::protocol::{Method, Protocol};

/// The maximum size of a response message.
const MAX_MESSAGE_BYTES: usize = 256 << 20;

/// The timeout for connecting to a plugin's socket.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(60);

/// The time allowed for a graceful exit before the plugin is killed.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);

/// A running plugin. Dropping it kills the process.
pub(crate) struct Connection {
    source: ProviderSource,
    protocol: Protocol,
    transport: Transport,
    process: Process,
}

/// The responses of a server-streaming call.
pub(super) struct ResponseStream<Response> {
    messages: Streaming<Bytes>,
    response_type: PhantomData<Response>,
}

impl Connection {
    #[tracing::instrument(name = "launch", level = "debug", skip_all, fields(provider = %binary.source))]
    pub(crate) async fn open(binary: &PluginBinary, lifetime: Lifetime) -> Result<Self, PluginError> {
        let identity = transport::get_client_identity()?;
        let certificate = identity.map(|identity| identity.to_pem());
        let (process, handshake) = Process::launch(binary, lifetime, certificate.as_deref()).await?;
        let transport = timeout(CONNECT_TIMEOUT, Transport::connect(&handshake, identity))
            .await
            .unwrap_or_else(|elapsed| Err(elapsed.into()))
            .map_err(|error| PluginError::from_launch_failure(format!("cannot connect: {error}")))?;
        tokio::spawn(drain_stdio(transport.clone(), handshake.protocol, Log::new(binary)));
        Ok(Self { source: binary.source.clone(), protocol: handshake.protocol, transport, process })
    }

    pub(crate) fn source(&self) -> &ProviderSource {
        &self.source
    }

    pub(super) fn protocol(&self) -> Protocol {
        self.protocol
    }

    pub(crate) fn is_alive(&self) -> bool {
        !self.transport.is_closed() && !self.process.has_exited()
    }

    /// Makes a unary call.
    pub(super) async fn call_unary<Response: Message + Default>(
        &self,
        method: Method,
        request: impl Message,
    ) -> Result<Response, PluginError> {
        let response = self.exchange_messages(method, request.encode_to_vec()).await?;
        self.decode_response(method, response)
    }

    /// Starts a server-streaming call, whose responses [`Self::read_response`] reads.
    pub(super) async fn open_stream<Response>(
        &self,
        method: Method,
        request: impl Message,
    ) -> Result<ResponseStream<Response>, PluginError> {
        let messages = self.start_call(method, request.encode_to_vec()).await?;
        Ok(ResponseStream { messages, response_type: PhantomData })
    }

    /// Reads the next response. The end of the stream is an error.
    pub(super) async fn read_response<Response: Message + Default>(
        &self,
        method: Method,
        responses: &mut ResponseStream<Response>,
    ) -> Result<Response, PluginError> {
        let response = self.read_message(method, &mut responses.messages).await?;
        self.decode_response(method, response)
    }

    /// Reads the next response. Returns `None` at the end of the stream.
    pub(super) async fn read_next_response<Response: Message + Default>(
        &self,
        method: Method,
        responses: &mut ResponseStream<Response>,
    ) -> Result<Option<Response>, PluginError> {
        let status = match responses.messages.message().await {
            Ok(message) => return message.map(|message| self.decode_response(method, message)).transpose(),
            Err(status) => status,
        };
        Err(self.classify_error(method, status).await)
    }

    #[tracing::instrument(name = "call_unary", level = "trace", skip(self, request), fields(provider = %self.source))]
    async fn exchange_messages(&self, method: Method, request: Vec<u8>) -> Result<Bytes, PluginError> {
        let mut messages = self.start_call(method, request).await?;
        let response = self.read_message(method, &mut messages).await?;
        // A stream that is dropped before its trailers arrive has to be reset.
        let _ = messages.message().await;
        Ok(response)
    }

    async fn start_call(&self, method: Method, request: Vec<u8>) -> Result<Streaming<Bytes>, PluginError> {
        if !self.is_alive() {
            return Err(PluginError::NotRunning(method.name(self.protocol)));
        }
        match send_request(self.transport.clone(), method.path(self.protocol), request).await {
            Ok(messages) => Ok(messages),
            Err(status) => Err(self.classify_error(method, status).await),
        }
    }

    async fn read_message(
        &self,
        method: Method,
        messages: &mut Streaming<Bytes>,
    ) -> Result<Bytes, PluginError> {
        let status = match messages.message().await {
            Ok(Some(message)) => return Ok(message),
            Ok(None) => Status::internal("the call ended with no result"),
            Err(status) => status,
        };
        Err(self.classify_error(method, status).await)
    }

    fn decode_response<Response: Message + Default>(
        &self,
        method: Method,
        message: Bytes,
    ) -> Result<Response, PluginError> {
        Response::decode(message).map_err(|error| PluginError::NoResponse {
            method: method.name(self.protocol),
            reason: error.to_string(),
        })
    }

    async fn classify_error(&self, method: Method, status: Status) -> PluginError {
        let method = method.name(self.protocol);
        if status.code() == Code::Unimplemented {
            return PluginError::Unimplemented(method);
        }
        // Only a status caused by a transport error has a source.
        let broken = std::error::Error::source(&status).is_some() || !self.is_alive();
        if broken && let Some(report) = self.process.build_crash_report().await {
            return PluginError::Crashed { method, report };
        }
        PluginError::NoResponse { method, reason: status.message().to_owned() }
    }

    /// Requests a graceful shutdown, then kills the process. The plugin closes the connection instead of
    /// responding.
    pub(super) async fn shut_down(&self) {
        let request = send_request(self.transport.clone(), Method::Shutdown.path(self.protocol), Vec::new());
        let _ =
            timeout(SHUTDOWN_TIMEOUT, async { tokio::join!(request, self.process.wait_for_exit()) }).await;
        self.kill_process().await;
    }

    pub(crate) async fn kill_process(&self) {
        self.process.kill();
        self.process.wait_for_exit().await;
    }
}

async fn send_request(
    transport: Transport,
    path: &'static str,
    request: Vec<u8>,
) -> Result<Streaming<Bytes>, Status> {
    let mut client = Grpc::with_origin(transport, Uri::from_static("http://localhost"))
        .max_decoding_message_size(MAX_MESSAGE_BYTES);
    let path = PathAndQuery::from_static(path);
    Ok(client.server_streaming(Request::new(request), path, BytesCodec).await?.into_inner())
}

/// After the handshake a plugin's stdout is this stream, and the plugin blocks unless it is read.
async fn drain_stdio(transport: Transport, protocol: Protocol, log: Log) {
    let stream = send_request(transport, Method::StreamStdio.path(protocol), Vec::new());
    let Ok(mut chunks) = stream.await else { return };
    while let Ok(Some(chunk)) = chunks.message().await {
        let chunk = proto::StdioData::decode(chunk).unwrap_or_default();
        String::from_utf8_lossy(&chunk.data).lines().for_each(|line| log.write_line(line));
    }
}
