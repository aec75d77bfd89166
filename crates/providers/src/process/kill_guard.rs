//! Kills a child process when Cairn exits, even if Cairn is killed.
//!
//! `PR_SET_PDEATHSIG` has the same effect, but exists only on Linux and requires a fork, after which Cairn incurs a
//! copy-on-write fault on every page it writes.

use std::io;
#[cfg(target_os = "linux")]
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use tokio::process::{Child, Command};

/// Selects the watchdog on Linux too, so that it can be tested there.
#[cfg(target_os = "linux")]
const WATCHDOG_VARIABLE: &str = "CAIRN_PROVIDER_WATCHDOG";

/// Nothing is written to the script's standard input, so `read` returns when Cairn exits.
const WATCHDOG_SCRIPT: &str = r#"trap '' HUP INT TERM; read -r line; kill -s KILL "$1""#;

/// Drop it as soon as the child is reaped, because a watchdog would kill a process that reuses the PID.
pub(super) enum KillGuard {
    /// A socket pair in which each end makes the kernel send SIGKILL to the child when the other end closes. Both
    /// ends are configured, because an exiting process closes its descriptors in unspecified order.
    #[cfg(target_os = "linux")]
    Signal { _ends: [UnixStream; 2] },
    /// A shell that kills the child when a pipe from Cairn closes. Dropping this kills the shell first.
    Watchdog { _shell: Box<Child> },
}

impl KillGuard {
    pub(super) fn new(child: &Child) -> io::Result<Self> {
        let pid: i32 = child.id().and_then(|id| id.try_into().ok()).ok_or(io::ErrorKind::NotFound)?;
        #[cfg(target_os = "linux")]
        if std::env::var_os(WATCHDOG_VARIABLE).is_none() {
            return Ok(Self::Signal { _ends: create_killing_sockets(pid)? });
        }
        Ok(Self::Watchdog { _shell: Box::new(spawn_watchdog(pid)?) })
    }
}

/// The shell has its own process group, so that it survives a signal to Cairn's.
fn spawn_watchdog(pid: i32) -> io::Result<Child> {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", WATCHDOG_SCRIPT, "cairn-watchdog", &pid.to_string()]).env_clear().current_dir("/");
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    command.process_group(0).kill_on_drop(true).spawn()
}

/// Uses the signal-driven I/O of fcntl(2), which refers to the process itself and so is safe against PID reuse.
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "no library wraps F_SETSIG")]
fn create_killing_sockets(pid: i32) -> io::Result<[UnixStream; 2]> {
    use std::os::fd::AsRawFd;

    const F_SETSIG: i32 = linux_raw_sys::general::F_SETSIG.cast_signed();
    let ends: [UnixStream; 2] = UnixStream::pair()?.into();
    for end in &ends {
        for (command, argument) in
            [(libc::F_SETOWN, pid), (F_SETSIG, libc::SIGKILL), (libc::F_SETFL, libc::O_ASYNC)]
        {
            // SAFETY: the descriptor is open, and each of these commands takes one integer.
            if unsafe { libc::fcntl(end.as_raw_fd(), command, argument) } == -1 {
                return Err(io::Error::last_os_error());
            }
        }
    }
    Ok(ends)
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    /// Returns a process that runs until it is awaited, which closes its input, and its PID.
    fn spawn_reader() -> (Child, i32) {
        let child = Command::new("cat").stdin(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let pid = child.id().unwrap().cast_signed();
        (child, pid)
    }

    async fn assert_killed(mut child: Child) {
        let _input = child.stdin.take();
        assert_eq!(child.wait().await.unwrap().signal(), Some(libc::SIGKILL));
    }

    #[cfg(target_os = "linux")]
    #[tokio::test]
    async fn closing_either_socket_kills_only_its_own_process() {
        let (mut other, other_pid) = spawn_reader();
        let _other_ends = create_killing_sockets(other_pid).unwrap();
        for first in 0..2 {
            let (child, pid) = spawn_reader();
            let mut ends = Vec::from(create_killing_sockets(pid).unwrap());
            drop(ends.remove(first));
            assert_killed(child).await;
        }
        assert!(other.wait().await.unwrap().success());
    }

    #[tokio::test]
    async fn watchdog_kills_the_process_when_its_pipe_closes_unless_it_is_dropped() {
        let (mut other, other_pid) = spawn_reader();
        drop(spawn_watchdog(other_pid).unwrap());
        let (child, pid) = spawn_reader();
        assert!(spawn_watchdog(pid).unwrap().wait().await.unwrap().success());
        assert_killed(child).await;
        assert!(other.wait().await.unwrap().success());
    }
}
