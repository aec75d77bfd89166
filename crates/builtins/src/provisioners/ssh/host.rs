//! The client's handler for one host: host key verification and agent forwarding.

use std::path::PathBuf;
use std::time::Duration;

use russh::Channel;
use russh::client::{ChannelOpenHandle, Config, Handler, Msg, Session};
use russh::keys::{HashAlg, PublicKey, PublicKeyOrCertificate};
use tokio::net::UnixStream;

use super::settings::Hop;

/// The connection closes after a few unanswered keepalives, so an unresponsive host cannot block the apply.
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(super) struct HostHandler {
    name: String,
    expected_key: Option<PublicKey>,
    /// The socket of the agent to forward to the host.
    agent: Option<PathBuf>,
}

impl HostHandler {
    pub fn new(hop: &Hop<'_>, agent: Option<PathBuf>) -> Self {
        HostHandler { name: hop.host.into(), expected_key: hop.host_key.clone(), agent }
    }

    /// Builds a configuration that prefers the expected key's algorithm, or a certificate, since a host presents
    /// only one of its keys.
    pub fn build_config(&self, requests_certificate: bool) -> Config {
        let mut config = Config::default();
        (config.keepalive_interval, config.nodelay) = (Some(KEEPALIVE_INTERVAL), true);
        let preferred = &mut config.preferred;
        if let Some(expected) = self.expected_key.as_ref().map(PublicKey::algorithm) {
            let is_rsa = expected.clone().is_rsa();
            preferred
                .key
                .to_mut()
                .sort_by_key(|algorithm| *algorithm != expected && !(is_rsa && algorithm.clone().is_rsa()));
        }
        if requests_certificate {
            preferred.host_key_certificates = preferred.key.clone();
        }
        config
    }
}

impl Handler for HostHandler {
    type Error = russh::Error;

    async fn check_server_key(&mut self, presented: &PublicKeyOrCertificate) -> Result<bool, Self::Error> {
        let Some(expected) = &self.expected_key else { return Ok(true) };
        Ok(match presented {
            PublicKeyOrCertificate::PublicKey { key, .. } => key.key_data() == expected.key_data(),
            PublicKeyOrCertificate::Certificate(certificate) => {
                let names = certificate.valid_principals();
                certificate.validate([&expected.fingerprint(HashAlg::Sha256)]).is_ok()
                    && certificate.cert_type().is_host()
                    && certificate.critical_options().is_empty()
                    && (names.is_empty() || names.contains(&self.name))
            }
        })
    }

    async fn server_channel_open_agent_forward(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        // Dropping the reply rejects the request.
        if let Some(socket) = &self.agent
            && let Ok(mut agent) = UnixStream::connect(socket).await
        {
            reply.accept().await;
            tokio::spawn(async move {
                tokio::io::copy_bidirectional(&mut channel.into_stream(), &mut agent).await
            });
        }
        Ok(())
    }
}
