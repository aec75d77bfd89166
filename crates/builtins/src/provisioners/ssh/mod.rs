//! An authenticated SSH connection, built on `russh`.

mod host;
mod login;
mod scp;
mod settings;
#[cfg(test)]
mod sshd;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use russh::client::{Handle, Msg};
use russh::{Channel, ChannelMsg, Pty};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::Instant;

use super::{OutputBuffer, ProvisionerError, wrap_error};
use host::HostHandler;
pub(super) use scp::Upload;
use settings::Hop;
pub(super) use settings::{Platform, Settings, check_connection_supported};

/// A booting host may drop packets, so an attempt is abandoned and retried after this timeout.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(30);
const INITIAL_RETRY_DELAY: Duration = Duration::from_millis(250);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(10);

/// An SSH session. Dropping it closes the connection, which terminates the running script.
pub(super) struct Session {
    target: Handle<HostHandler>,
    _bastion: Option<Handle<HostHandler>>,
    platform: Platform,
    forwards_agent: bool,
}

impl Session {
    /// Connects, and retries any error until the timeout: a new host may listen before its keys are installed.
    pub async fn open(settings: &Settings<'_>, output: &OutputBuffer<'_>) -> Result<Self, ProvisionerError> {
        let (started, timeout) = (Instant::now(), settings.get_timeout(|warning| output.emit_line(warning)));
        output.emit_line("Connecting over SSH...");
        let mut retry_delay = INITIAL_RETRY_DELAY;
        loop {
            let remaining = timeout.saturating_sub(started.elapsed());
            let limit = remaining.clamp(MAX_RETRY_DELAY.min(timeout), ATTEMPT_TIMEOUT);
            let reason = match tokio::time::timeout(limit, Self::connect_once(settings)).await {
                Ok(Ok(session)) => return Ok(session),
                Ok(Err(reason)) => reason,
                Err(_) => "there was no answer".into(),
            };
            if started.elapsed() >= timeout {
                let action = format!(
                    "connect to {} within {}",
                    settings.target.host,
                    humantime::format_duration(timeout)
                );
                return Err(ProvisionerError::Operation { action, reason });
            }
            tokio::time::sleep(retry_delay.min(timeout.saturating_sub(started.elapsed()))).await;
            retry_delay = MAX_RETRY_DELAY.min(retry_delay * 2);
        }
    }

    async fn connect_once(settings: &Settings<'_>) -> Result<Self, String> {
        let Settings { target, bastion, agent, platform, .. } = settings;
        let first = bastion.as_ref().unwrap_or(target);
        let dial = || async {
            let stream = TcpStream::connect((first.host, first.port)).await?;
            Ok(stream.set_nodelay(true).map(|()| stream)?)
        };
        let forwarded_socket =
            agent.as_ref().filter(|agent| agent.is_forwarded).map(|agent| agent.socket.clone());
        let (forwards_agent, host) = (forwarded_socket.is_some(), HostHandler::new(target, forwarded_socket));
        let (target, _bastion) = match bastion {
            None => (connect_to_hop(dial, target, host, settings).await?, None),
            Some(bastion) => {
                let bastion =
                    connect_to_hop(dial, bastion, HostHandler::new(bastion, None), settings).await?;
                let tunnel = || async {
                    let channel =
                        bastion.channel_open_direct_tcpip(target.host, target.port.into(), "127.0.0.1", 0);
                    Ok(channel.await?.into_stream())
                };
                (connect_to_hop(tunnel, target, host, settings).await?, Some(bastion))
            }
        };
        Ok(Session { target, _bastion, platform: *platform, forwards_agent })
    }

    pub async fn upload_files(&self, upload: &Upload, destination: &str) -> Result<(), ProvisionerError> {
        let command = format!("scp {} {}", upload.options, self.platform.quote_path(destination)?);
        let action = format!("upload to {destination}");
        let channel = self.start_command(&command, false).await.map_err(wrap_error(&action))?;
        upload.send_items(channel.into_stream()).await.map_err(wrap_error(action))
    }

    /// Runs the uploaded script at `path`. Returns a description of its status if it failed.
    pub async fn run_script(
        &self,
        path: &str,
        output: &mut OutputBuffer<'_>,
    ) -> Result<Option<String>, ProvisionerError> {
        let quoted_path = self.platform.quote_path(path)?;
        // `scp` does not change the mode of an existing file.
        let command = if self.platform == Platform::Unix {
            format!("chmod u+x {quoted_path} && {quoted_path}")
        } else {
            quoted_path
        };
        let mut channel =
            self.start_command(&command, true).await.map_err(wrap_error(format!("run {path}")))?;
        let mut failure = Some("the connection ended before it did".to_owned());
        while let Some(message) = channel.wait().await {
            match message {
                ChannelMsg::Data { data } | ChannelMsg::ExtendedData { data, .. } => {
                    output.append_bytes(&data)
                }
                ChannelMsg::ExitStatus { exit_status } => {
                    failure = (exit_status != 0).then(|| format!("exit status: {exit_status}"));
                }
                ChannelMsg::ExitSignal { signal_name, .. } => {
                    failure = Some(format!("signal: {signal_name:?}"))
                }
                ChannelMsg::Failure => return Ok(Some("the host refused to run it".into())),
                _ => {}
            }
        }
        output.end_line();
        Ok(failure)
    }

    async fn start_command(&self, command: &str, is_script: bool) -> Result<Channel<Msg>, russh::Error> {
        let channel = self.target.channel_open_session().await?;
        if is_script && self.platform == Platform::Unix {
            // `sudo` may require a terminal, and the terminal's hangup stops an interrupted script.
            channel.request_pty(false, "xterm", 80, 40, 0, 0, &[(Pty::ECHO, 0)]).await?;
        }
        if is_script && self.forwards_agent {
            channel.agent_forward(false).await?;
        }
        channel.exec(true, command).await?;
        Ok(channel)
    }
}

/// Performs the handshake with `hop` over a stream from `dial`, and authenticates.
async fn connect_to_hop<Stream, DialFuture>(
    dial: impl Fn() -> DialFuture,
    hop: &Hop<'_>,
    host: HostHandler,
    settings: &Settings<'_>,
) -> Result<Handle<HostHandler>, String>
where
    Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    DialFuture: Future<Output = Result<Stream, russh::Error>>,
{
    let perform_handshake = |requests_certificate| {
        let (config, stream, host) =
            (Arc::new(host.build_config(requests_certificate)), dial(), host.clone());
        async move { russh::client::connect_stream(config, stream.await?, host).await }
    };
    // `host_key` may be a host key or a CA key, and a host presents either its key or its certificate, so both
    // are tried.
    let connected = match perform_handshake(false).await {
        Err(russh::Error::UnknownKey) => perform_handshake(true).await,
        connected => connected,
    };
    let mut handle = connected.map_err(|error| match error {
        russh::Error::UnknownKey => hop.format_error("its host key is not the expected one"),
        error => hop.format_error(error),
    })?;
    match login::authenticate_user(&mut handle, hop, settings.agent.as_ref()).await {
        Ok(true) => Ok(handle),
        Ok(false) => Err(
            hop.format_error(format_args!("it accepts no key or password given for the user {:?}", hop.user))
        ),
        Err(error) => Err(hop.format_error(error)),
    }
}

impl Hop<'_> {
    fn format_error(&self, reason: impl std::fmt::Display) -> String {
        format!("{}, port {}: {reason}", self.host, self.port)
    }
}
