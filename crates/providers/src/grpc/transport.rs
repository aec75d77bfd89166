//! One HTTP/2 connection to a plugin's socket.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures::future::BoxFuture;
use h2::RecvStream;
use h2::client::SendRequest;
use http_body::Frame;
use http_body_util::BodyExt;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::UnixStream;
use tokio::task::AbortHandle;
use tokio_rustls::TlsConnector;
use tonic::body::Body;

use crate::error::PluginError;
use crate::process::Handshake;
use crate::process::tls::Identity;

/// The flow-control window size, large enough that a schema of several megabytes never waits for a window update.
const WINDOW_BYTES: u32 = 16 << 20;

/// Returns this process's client certificate, or `None` if `TF_DISABLE_PLUGIN_TLS` is set.
pub(super) fn get_client_identity() -> Result<Option<&'static Identity>, PluginError> {
    static IDENTITY: LazyLock<Result<Identity, rustls::Error>> = LazyLock::new(Identity::generate);
    if std::env::var_os("TF_DISABLE_PLUGIN_TLS").is_some_and(|value| !value.is_empty()) {
        return Ok(None);
    }
    IDENTITY.as_ref().map(Some).map_err(PluginError::from_launch_failure)
}

/// A tonic transport built directly on `h2`. It replaces tonic's `Channel`, which queues requests, spawns tasks for
/// each call and reconnects; a closed connection must instead be reported as a stopped plugin.
#[derive(Clone)]
pub(super) struct Transport {
    sender: SendRequest<Bytes>,
    driver: AbortHandle,
}

impl Transport {
    pub(super) async fn connect(handshake: &Handshake, identity: Option<&Identity>) -> io::Result<Self> {
        let socket = UnixStream::connect(&handshake.socket).await?;
        let Some(identity) = identity else { return Self::from_stream(socket).await };
        if handshake.certificate.is_empty() {
            return Err(io::Error::other(
                "it offers no TLS; set TF_DISABLE_PLUGIN_TLS=1 to connect without TLS",
            ));
        }
        let config =
            identity.build_client_config(handshake.certificate.clone().into()).map_err(io::Error::other)?;
        let name = ServerName::try_from("localhost").map_err(io::Error::other)?;
        Self::from_stream(TlsConnector::from(Arc::new(config)).connect(name, socket).await?).await
    }

    async fn from_stream(stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> io::Result<Self> {
        let (sender, connection) = h2::client::Builder::new()
            .initial_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES)
            .enable_push(false)
            .handshake(stream)
            .await
            .map_err(io::Error::other)?;
        Ok(Self { sender, driver: tokio::spawn(connection).abort_handle() })
    }

    pub(super) fn is_closed(&self) -> bool {
        self.driver.is_finished()
    }
}

impl tower_service::Service<http::Request<Body>> for Transport {
    type Response = http::Response<ResponseBody>;
    type Error = Box<dyn std::error::Error + Send + Sync>;
    type Future = BoxFuture<'static, Result<Self::Response, Self::Error>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        Poll::Ready(Ok(()))
    }

    /// Every request is one message, so the body is sent in full together with the headers.
    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let sender = self.sender.clone();
        Box::pin(async move {
            let (head, body) = request.into_parts();
            let message = body.collect().await?.to_bytes();
            let (response, mut stream) =
                sender.ready().await?.send_request(http::Request::from_parts(head, ()), false)?;
            stream.send_data(message, true)?;
            Ok(response.await?.map(ResponseBody))
        })
    }
}

/// The body of a response.
pub(super) struct ResponseBody(RecvStream);

impl http_body::Body for ResponseBody {
    type Data = Bytes;
    type Error = h2::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, h2::Error>>> {
        let frame = match ready!(self.0.poll_data(context)).transpose()? {
            Some(data) => {
                self.0.flow_control().release_capacity(data.len())?;
                Some(Frame::data(data))
            }
            None => ready!(self.0.poll_trailers(context))?.map(Frame::trailers),
        };
        Poll::Ready(frame.map(Ok))
    }
}
