//! `local-exec`: a command on the machine that Cairn runs on.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};

use config::environment::build_command;
use lang::Value;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::process::Command;

use super::{OutputBuffer, ProvisionerError, get_string, get_string_list, wrap_error};

/// Dropping the future kills the command.
pub(super) async fn run_command(
    config: &Value,
    base_dir: &Path,
    variables: &BTreeMap<String, String>,
    output: &mut OutputBuffer<'_>,
) -> Result<(), ProvisionerError> {
    let script = get_string(config, "command")
        .ok_or_else(|| ProvisionerError::Invalid("command must not be empty.".into()))?;
    let interpreter = get_string_list(config, "interpreter");
    let (program, options) = interpreter.split_first().unwrap_or((&"/bin/sh", &["-c"]));
    let dir = get_string(config, "working_dir").map_or_else(|| base_dir.to_owned(), |dir| base_dir.join(dir));
    let environment = config.get("environment").and_then(Value::entries).unwrap_or_default();

    let mut command = Command::from(build_command(program, variables));
    command.args(options).arg(script).current_dir(&dir);
    command.envs(environment.iter().filter_map(|(name, value)| Some((name.as_str(), value.as_str()?))));
    let quiet = config.get("quiet").and_then(Value::as_bool) == Some(true);
    if !quiet {
        let words = [program].into_iter().chain(options).chain([&script]).map(|word| format!("{word:?}"));
        output.emit_line(&format!("Executing: [{}]", words.collect::<Vec<_>>().join(" ")));
    }
    let status = stream_output(command, output)
        .await
        .map_err(wrap_error(format!("run {program} in {}", dir.display())))?;
    if status.success() {
        return Ok(());
    }
    let command = if quiet { "The command".into() } else { format!("The command `{}`", script.trim_end()) };
    Err(ProvisionerError::Command { command, status: status.to_string() })
}

async fn stream_output(mut command: Command, output: &mut OutputBuffer<'_>) -> io::Result<ExitStatus> {
    // One pipe for both streams keeps their lines in order.
    let (reader, writer) = io::pipe()?;
    let mut reader = Receiver::from_owned_fd(reader.into())?;
    let mut child =
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).kill_on_drop(true).spawn()?;
    // `command` owns this process's write ends of the pipe, and the reader gets EOF only after they close.
    drop(command);
    let mut buffer = vec![0; 8 << 10];
    loop {
        match reader.read(&mut buffer).await? {
            0 => return child.wait().await,
            length => output.append_bytes(buffer.get(..length).unwrap_or_default()),
        }
    }
}
