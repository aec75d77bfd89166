//! Finds the credentials of an OCI repository, in the CLI configuration and in Docker configuration files.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use base64::prelude::{BASE64_STANDARD, Engine};
use config::OciRepository;
use serde::Deserialize;

use crate::cli_config::OciCredentials;
use crate::context::Context;
use crate::environment::InstallEnvironment;
use crate::error::{Error, WithPath};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DockerConfig {
    auths: BTreeMap<String, DockerLogin>,
    cred_helpers: BTreeMap<String, String>,
    creds_store: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DockerLogin {
    /// `USERNAME:PASSWORD` in base64.
    auth: String,
    identitytoken: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct HelperResponse {
    username: String,
    secret: String,
}

/// Credentials, with the prefix of the repository addresses that they apply to. An empty prefix matches all.
type Candidate = (String, OciCredentials);

/// Returns the credentials whose prefix matches `repository` most specifically. Among equals, the CLI configuration
/// takes precedence, and then the earlier file. The result is empty if none matches.
pub(super) fn find_credentials(
    context: &Context,
    repository: &OciRepository,
) -> Result<OciCredentials, Error> {
    let settings = &context.cli_config.get()?.oci;
    let mut candidates = settings.credentials.clone();
    for path in settings.docker_files.clone().unwrap_or_else(|| list_docker_files(&context.environment)) {
        candidates.extend(read_docker_file(&path)?);
    }
    let address = format!("{repository}/");
    candidates.retain(|(prefix, _)| prefix.is_empty() || address.starts_with(&format!("{prefix}/")));
    let best = candidates.into_iter().min_by_key(|(prefix, _)| std::cmp::Reverse(prefix.len()));
    let credentials = best.map(|(_, credentials)| credentials).unwrap_or_default();
    match &credentials.helper {
        Some(helper) => run_helper(&context.environment, helper, &repository.host),
        None => Ok(credentials),
    }
}

fn list_docker_files(environment: &InstallEnvironment) -> Vec<PathBuf> {
    let home = environment.get_path_variable("HOME");
    let config_home =
        environment.get_path_variable("XDG_CONFIG_HOME").or_else(|| Some(home.as_ref()?.join(".config")));
    let directories = environment.get_path_variable("XDG_RUNTIME_DIR").into_iter().chain(config_home);
    let docker_files =
        home.iter().flat_map(|home| [home.join(".docker/config.json"), home.join(".dockercfg")]);
    directories.map(|directory| directory.join("containers/auth.json")).chain(docker_files).collect()
}

fn read_docker_file(path: &Path) -> Result<Vec<Candidate>, Error> {
    let bytes = match std::fs::read(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Vec::new()),
        result => result.with_path(path)?,
    };
    let build_error = || Error::DockerConfig(path.into());
    let mut config: DockerConfig = serde_json::from_slice(&bytes).map_err(|_| build_error())?;
    // The legacy format is the `auths` object alone.
    if path.ends_with(".dockercfg") && config.auths.is_empty() {
        config.auths = serde_json::from_slice(&bytes).unwrap_or_default();
    }
    let helpers = config.cred_helpers.into_iter().chain(config.creds_store.map(|name| (String::new(), name)));
    let mut candidates: Vec<Candidate> = helpers
        .filter(|(_, name)| !name.is_empty())
        .map(|(host, name)| (host, OciCredentials { helper: Some(name), ..OciCredentials::default() }))
        .collect();
    // An entry without `auth` only records that a helper has the credentials.
    for (address, entry) in config.auths.into_iter().filter(|(_, entry)| !entry.auth.is_empty()) {
        let text = BASE64_STANDARD.decode(&entry.auth).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        let (username, password) =
            text.as_ref().and_then(|text| text.split_once(':')).ok_or_else(build_error)?;
        let (login, refresh_token) = (Some((username.into(), password.into())), entry.identitytoken);
        // A key with a scheme, such as `https://HOST/v1/`, applies to the whole host.
        let host = address.split_once("://").and_then(|(_, rest)| rest.split('/').next());
        candidates.push((
            host.unwrap_or(&address).into(),
            OciCredentials { login, refresh_token, ..Default::default() },
        ));
    }
    Ok(candidates)
}

/// Runs `docker-credential-NAME get` for `host`.
fn run_helper(environment: &InstallEnvironment, name: &str, host: &str) -> Result<OciCredentials, Error> {
    let program = format!("docker-credential-{name}");
    let build_error = |reason: String| Error::Command { program: program.clone(), reason };
    let mut command = environment.build_command(&program);
    command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let output = command.spawn().and_then(|mut child| {
        // A helper that exits without reading its input reports the reason itself.
        _ = child.stdin.take().map(|mut input| write!(input, "https://{host}"));
        child.wait_with_output()
    });
    let output = output.map_err(|error| build_error(format!("it could not be started: {error}.")))?;
    if !output.status.success() {
        let has_no_entry = String::from_utf8_lossy(&output.stdout).contains("credentials not found");
        let reason = format!("{}. {}", output.status, String::from_utf8_lossy(&output.stderr).trim());
        return if has_no_entry { Ok(OciCredentials::default()) } else { Err(build_error(reason)) };
    }
    let HelperResponse { username, secret } = serde_json::from_slice(&output.stdout)
        .map_err(|_| build_error("it printed no Username and Secret.".into()))?;
    Ok(match username.as_str() {
        "<token>" => OciCredentials { refresh_token: Some(secret), ..OciCredentials::default() },
        _ => OciCredentials { login: Some((username, secret)), ..OciCredentials::default() },
    })
}
