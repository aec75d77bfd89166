//! A plugin's operating-system process, from launch to exit.

mod command;
mod handshake;
mod kill_guard;
mod output;
mod spawn;
pub mod tls;

use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;
use tokio::io::BufReader;
use tokio::process::Child;
use tokio::sync::{Notify, watch};
use tokio::time::timeout;

pub(crate) use command::Lifetime;
pub use command::MAGIC_COOKIE;
pub(crate) use handshake::Handshake;
pub(crate) use output::Log;

use crate::PluginBinary;
use crate::error::PluginError;
use kill_guard::KillGuard;
use output::Stderr;

/// The timeout for a plugin to print its handshake line.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(60);

/// The timeout for an unresponsive plugin to exit.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);

/// The timeout for reading stderr after exit. The plugin's child processes can keep it open indefinitely.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(200);

/// A running plugin. Dropping this kills it.
pub(crate) struct Process {
    exit: watch::Receiver<Option<ExitStatus>>,
    stderr: Stderr,
    kill: Arc<Notify>,
    _socket_dir: TempDir,
}

impl Process {
    /// Starts the plugin and waits until it listens.
    pub(crate) async fn launch(
        binary: &PluginBinary,
        lifetime: Lifetime,
        client_certificate: Option<&str>,
    ) -> Result<(Self, Handshake), PluginError> {
        let socket_dir = command::create_socket_dir().map_err(|error| {
            PluginError::from_launch_failure(format!("no directory for its socket: {error}"))
        })?;
        let to_launch_error =
            |error| PluginError::from_launch_failure(format!("{}: {error}", binary.executable.display()));
        let command = command::build_plugin_command(binary, lifetime, socket_dir.path(), client_certificate)
            .map_err(to_launch_error)?;
        let (mut child, stdout, kill_guard) = spawn::spawn_plugin(command).await.map_err(to_launch_error)?;
        let Some(stderr) = child.stderr.take() else {
            return Err(PluginError::from_launch_failure("its output cannot be read"));
        };
        let log = Log::new(binary);
        let kill = Arc::new(Notify::new());
        let (exited, exit) = watch::channel(None);
        tokio::spawn(supervise_child(child, kill_guard, kill.clone(), exited));
        let stderr = Stderr::spawn_reader(stderr, log.clone());
        let process = Self { exit, stderr, kill, _socket_dir: socket_dir };

        let mut stdout = BufReader::new(stdout);
        let line = timeout(HANDSHAKE_TIMEOUT, output::read_line(&mut stdout)).await.map_err(|_| {
            PluginError::from_launch_failure(format!(
                "it printed no handshake within {} seconds",
                HANDSHAKE_TIMEOUT.as_secs()
            ))
        })?;
        let Some(line) = line else {
            let exit_description =
                process.describe_exit().await.unwrap_or_else(|| "it closed its output".to_owned());
            return Err(PluginError::Launch(format!(
                "{exit_description}.{}",
                process.stderr.format_last_lines()
            )));
        };
        let handshake = line.parse().map_err(PluginError::from_launch_failure)?;
        tokio::spawn(log.forward_lines(stdout));
        Ok((process, handshake))
    }

    pub(crate) fn has_exited(&self) -> bool {
        self.exit.borrow().is_some()
    }

    pub(crate) fn kill(&self) {
        self.kill.notify_one();
    }

    /// Waits up to `EXIT_TIMEOUT` for the process to exit.
    pub(crate) async fn wait_for_exit(&self) -> Option<ExitStatus> {
        let mut exit = self.exit.clone();
        *timeout(EXIT_TIMEOUT, exit.wait_for(Option::is_some)).await.ok()?.ok()?
    }

    /// Describes the exit status and any panic output. Returns `None` if the process is still running.
    pub(crate) async fn build_crash_report(&self) -> Option<String> {
        let exit_description = self.describe_exit().await?;
        Some(format!("{exit_description}.{}", self.stderr.format_panic()))
    }

    async fn describe_exit(&self) -> Option<String> {
        let status = self.wait_for_exit().await?;
        let _ = timeout(DRAIN_TIMEOUT, self.stderr.wait_for_eof()).await;
        Some(format!("it ended with {status}"))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

async fn supervise_child(
    mut child: Child,
    kill_guard: KillGuard,
    kill: Arc<Notify>,
    exited: watch::Sender<Option<ExitStatus>>,
) {
    tokio::select! {
        _ = child.wait() => {}
        () = kill.notified() => drop(child.start_kill()),
    }
    let status = child.wait().await.unwrap_or_default();
    drop(kill_guard);
    exited.send_replace(Some(status));
}
