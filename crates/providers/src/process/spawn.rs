//! Starts a plugin that cannot outlive Cairn.

use std::io;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};

use super::kill_guard::KillGuard;

/// Executing a newly written file fails with `ETXTBSY` while a child forked by another thread still has it open.
const BUSY_RETRIES: usize = 50;
const BUSY_RETRY_DELAY: Duration = Duration::from_millis(10);

/// Returns the child, its standard output and the guard that kills it.
pub(super) async fn spawn_plugin(mut command: Command) -> io::Result<(Child, pipe::Receiver, KillGuard)> {
    config::environment::raise_open_file_limit(0);
    // A CI runner that signals the whole group must not kill a plugin during a change. On a terminal the plugin
    // stays in the group, since a credential helper may prompt there.
    if std::fs::File::open("/dev/tty").is_err() {
        command.process_group(0);
    } else {
        ignore_hangup(&mut command);
    }
    // The full pipe blocks the handshake until the guard exists. If Cairn is killed earlier, that write fails on the
    // broken pipe and the plugin exits.
    let (sender, mut stdout) = pipe::pipe()?;
    let padding_length = fill_pipe(&sender).await?;
    command.stdout(sender.into_blocking_fd()?);
    let child = spawn_with_retry(&mut command).await?;
    let kill_guard = KillGuard::new(&child)?;
    tokio::io::copy(&mut (&mut stdout).take(padding_length), &mut tokio::io::sink()).await?;
    Ok((child, stdout, kill_guard))
}

/// Writes until the pipe is full, and returns the number of bytes written.
async fn fill_pipe(sender: &pipe::Sender) -> io::Result<u64> {
    sender.writable().await?;
    let mut total_length = 0;
    loop {
        match sender.try_write(&[0; 16384]) {
            Ok(length) => total_length += length as u64,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(total_length),
            Err(error) => return Err(error),
        }
    }
}

/// A closing terminal sends SIGHUP to the whole process group, which would kill a plugin during a change. This needs
/// a fork, so it is done only on a terminal.
#[expect(unsafe_code, reason = "only `pre_exec` can set a child's signal disposition")]
fn ignore_hangup(command: &mut Command) {
    // SAFETY: the closure calls only signal(2), which is async-signal-safe.
    unsafe {
        command.pre_exec(|| match libc::signal(libc::SIGHUP, libc::SIG_IGN) {
            libc::SIG_ERR => Err(io::Error::last_os_error()),
            _ => Ok(()),
        });
    }
}

async fn spawn_with_retry(command: &mut Command) -> io::Result<Child> {
    for _ in 0..BUSY_RETRIES {
        match command.spawn() {
            Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => {
                tokio::time::sleep(BUSY_RETRY_DELAY).await;
            }
            result => return result,
        }
    }
    command.spawn()
}
