//! The command line and environment that a plugin expects.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use config::environment::build_command;
use tempfile::TempDir;
use tokio::process::Command;

use crate::PluginBinary;

/// The name and value of the environment variable that a provider requires in order to run as a plugin.
pub const MAGIC_COOKIE: (&str, &str) =
    ("TF_PLUGIN_MAGIC_COOKIE", "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2");

/// A socket path is limited to about 100 bytes, of which the socket directory and file name use 30.
const MAX_TEMP_DIR_BYTES: usize = 70;

/// The expected lifetime of a process, which selects `GOGC`. Less frequent garbage collection saves a fifth of a Go
/// program's CPU time or more, and the extra memory is acceptable in a short-lived process.
#[derive(Clone, Copy)]
pub(crate) enum Lifetime {
    Short,
    Unbounded,
    /// Unbounded, and the process retains a large schema, so its heap must grow slowly.
    WithLargeSchema,
}

/// Creates a directory for the plugin's socket, with mode 0700.
pub(super) fn create_socket_dir() -> io::Result<TempDir> {
    let preferred = std::path::absolute(std::env::temp_dir()).ok();
    let parent = preferred.filter(|dir| dir.as_os_str().len() <= MAX_TEMP_DIR_BYTES);
    tempfile::Builder::new()
        .prefix("cairn-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(parent.unwrap_or_else(|| PathBuf::from("/tmp")))
}

pub(super) fn build_plugin_command(
    binary: &PluginBinary,
    lifetime: Lifetime,
    socket_dir: &Path,
    client_certificate: Option<&str>,
) -> io::Result<Command> {
    let executable = std::path::absolute(&binary.executable)?;
    let mut command = Command::from(build_command(executable, &binary.environment));
    command
        .current_dir(&binary.working_dir)
        .stdin(Stdio::null())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .env(MAGIC_COOKIE.0, MAGIC_COOKIE.1)
        .env("PLUGIN_PROTOCOL_VERSIONS", "5,6")
        .env("PLUGIN_UNIX_SOCKET_DIR", socket_dir)
        .env_remove("PLUGIN_MULTIPLEX_GRPC");
    match client_certificate {
        Some(certificate) => command.env("PLUGIN_CLIENT_CERT", certificate),
        None => command.env_remove("PLUGIN_CLIENT_CERT"),
    };
    if !binary.logs {
        // These default to "trace", which reduces a provider's throughput by two thirds.
        let own_level = format!("TF_LOG_PROVIDER_{}", binary.source.name.to_uppercase().replace('-', "_"));
        for level in ["TF_LOG_SDK", &own_level] {
            set_default(&mut command, binary, level, "error");
        }
    }
    let heap_growth_percent = match lifetime {
        Lifetime::Short => "800",
        Lifetime::Unbounded => "400",
        Lifetime::WithLargeSchema => "100",
    };
    set_default(&mut command, binary, "GOGC", heap_growth_percent);
    Ok(command)
}

fn set_default(command: &mut Command, binary: &PluginBinary, name: &str, value: &str) {
    if !binary.environment.contains_key(name) {
        command.env(name, value);
    }
}
