//! Builds the environment of child processes, and registers credential variables for redaction.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::process::Command;

use lang::secrets;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Each plugin uses six file descriptors, and the soft limit is usually 1,024 or less. Child processes inherit the
/// limit and some close every descriptor below it, so it is not raised to the hard limit.
const OPEN_FILE_LIMIT: u64 = 8192;

/// The name prefixes of the variables that contain Cairn's own keys, URLs, tokens and store values.
const PRIVATE_PREFIXES: [&str; 4] =
    ["CAIRN_STATE_", "CAIRN_STORE_", "CAIRN_IDENTITY_TOKEN_", "CAIRN_FLEET_PLANS"];

/// The name suffixes of other programs' credentials, which child processes need.
const CREDENTIAL_SUFFIXES: [&str; 6] =
    ["PASSWORD", "_SECRET", "_TOKEN", "_SECRET_ACCESS_KEY", "_ACCOUNT_KEY", "_API_KEY"];

/// Builds the command for a child process. Its environment is `environment` without Cairn's own secrets.
///
/// Every child process is created with this. Non-Unicode variables, which `environment` cannot contain, are
/// inherited.
pub fn build_command(program: impl AsRef<OsStr>, environment: &BTreeMap<String, String>) -> Command {
    let inherited = std::env::vars_os().filter(|(name, value)| name.to_str().and(value.to_str()).is_none());
    let mut command = Command::new(program);
    command
        .env_clear()
        .envs(inherited.filter(|(name, _)| !is_private(&name.to_string_lossy())))
        .envs(environment.iter().filter(|(name, _)| !is_private(name)));
    command
}

fn is_private(name: &str) -> bool {
    PRIVATE_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Registers the credentials in `environment` for redaction.
pub fn register_credentials(environment: &BTreeMap<String, String>) {
    for (name, value) in environment {
        let is_credential = name.starts_with("CAIRN_IDENTITY_TOKEN_")
            || name.starts_with("TF_TOKEN_")
            || (CREDENTIAL_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
                && !name.starts_with("TF_VAR_"));
        if name == "CAIRN_STATE_KEY" {
            value.split_whitespace().for_each(secrets::register_credential);
        } else if is_credential {
            secrets::register_credential(value);
        } else {
            secrets::register_url_passwords(value);
        }
    }
}

/// Returns Terraform's data directory: `TF_DATA_DIR`, which may be relative to the root directory, or `.terraform`.
pub fn get_data_directory(environment: &BTreeMap<String, String>) -> &str {
    environment.get("TF_DATA_DIR").filter(|path| !path.is_empty()).map_or(".terraform", String::as_str)
}

/// Parses `text` as Go's `strconv.ParseBool` does.
pub fn parse_bool(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Some(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Some(false),
        _ => None,
    }
}

/// Raises the soft limit of open files to what plugins need plus `extra_count`, as far as the hard limit allows.
pub fn raise_open_file_limit(extra_count: u64) {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let target_limit = (OPEN_FILE_LIMIT + extra_count).min(maximum.unwrap_or(u64::MAX));
    if current.is_some_and(|current| current < target_limit) {
        // The existing limit may suffice; otherwise the call that exceeds it reports the error.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(target_limit), maximum });
    }
}
