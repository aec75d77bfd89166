//! `remote-exec` and `file`: scripts and files on another machine.
//!
//! Local files are read before connecting, so that an invalid path fails without waiting for the host to boot.

use std::path::{Path, PathBuf};

use lang::Value;

use super::ssh::{Platform, Session, Settings, Upload};
use super::{OutputBuffer, ProvisionerError, get_string, get_string_list, wrap_error};

/// The file name for `content` when the destination is a directory.
const CONTENT_NAME: &str = "tf-file-content";
const FILE_MODE: u32 = 0o644;
/// A script may contain secrets, and is stored in a directory that all users share.
const SCRIPT_MODE: u32 = 0o700;

pub(super) async fn upload_files(
    config: &Value,
    settings: &Settings<'_>,
    base_dir: &Path,
    output: &OutputBuffer<'_>,
) -> Result<(), ProvisionerError> {
    let destination = get_string(config, "destination")
        .ok_or_else(|| ProvisionerError::Invalid("destination must not be empty.".into()))?;
    let upload = match config.get("content").and_then(Value::as_str) {
        Some(content) => Upload::from_bytes(CONTENT_NAME, content.into(), FILE_MODE),
        None => {
            let source = get_string(config, "source")
                .ok_or_else(|| ProvisionerError::Invalid("source must not be empty.".into()))?;
            Upload::from_path(&resolve_local_path(base_dir, source), source.ends_with('/'), FILE_MODE)?
        }
    };
    Session::open(settings, output).await?.upload_files(&upload, destination).await
}

pub(super) async fn run_scripts(
    config: &Value,
    settings: &Settings<'_>,
    base_dir: &Path,
    output: &mut OutputBuffer<'_>,
) -> Result<(), ProvisionerError> {
    let scripts = read_scripts(config, base_dir).await?;
    let session = Session::open(settings, output).await?;
    for (title, script) in scripts {
        let path =
            settings.script_path.replace("%RAND%", &(uuid::Uuid::new_v4().as_fields().0 >> 1).to_string());
        let as_script = |bytes| Upload::from_bytes("script", bytes, SCRIPT_MODE);
        let needs_interpreter = settings.platform == Platform::Unix && !script.starts_with(b"#!");
        let interpreter: &[u8] = if needs_interpreter { b"#!/bin/sh\n" } else { b"" };
        session.upload_files(&as_script([interpreter, &script].concat()), &path).await?;
        let failure = session.run_script(&path, output).await?;
        // The script may have rebooted the host, so a failure to truncate it is ignored.
        let _ = session.upload_files(&as_script(Vec::new()), &path).await;
        if let Some(status) = failure {
            return Err(ProvisionerError::Command { command: title, status });
        }
    }
    Ok(())
}

/// Returns the name for error messages and the content of each script.
async fn read_scripts(config: &Value, base_dir: &Path) -> Result<Vec<(String, Vec<u8>)>, ProvisionerError> {
    if config.get("inline").is_some_and(Value::is_not_null) {
        let lines = get_string_list(config, "inline").join("\n") + "\n";
        return Ok(vec![("The inline script".into(), lines.into())]);
    }
    let mut scripts = Vec::new();
    for path in
        config.get("script").and_then(Value::as_str).into_iter().chain(get_string_list(config, "scripts"))
    {
        let read = tokio::fs::read(resolve_local_path(base_dir, path)).await;
        scripts.push((
            format!("The script {path}"),
            read.map_err(wrap_error(format!("read the script {path:?}")))?,
        ));
    }
    Ok(scripts)
}

fn resolve_local_path(base_dir: &Path, path: &str) -> PathBuf {
    let in_home = path.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    in_home.unwrap_or_else(|| base_dir.join(path))
}
