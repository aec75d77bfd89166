//! The stores of tokens: `credentials.tfrc.json`, or a credentials helper.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use lang::Str;
use serde_json::{Map, Value as Json, json};

use crate::context::Context;
use crate::disk;
use crate::environment::{InstallEnvironment, run_command};
use crate::error::{Error, WithPath};

pub(super) enum CredentialStore<'a> {
    File(PathBuf),
    Helper { environment: &'a InstallEnvironment, name: &'a str, arguments: &'a [Str] },
}

impl<'a> CredentialStore<'a> {
    pub(super) fn select(context: &'a Context) -> Result<Self, Error> {
        let environment = &*context.environment;
        if let Some((name, arguments)) = &context.cli_config.get()?.helper {
            return Ok(Self::Helper { environment, name, arguments });
        }
        let home = environment.get_path_variable("HOME");
        let home =
            home.ok_or_else(|| Error::Unsupported("storing credentials while HOME is not set".into()))?;
        Ok(Self::File(home.join(".terraform.d/credentials.tfrc.json")))
    }

    /// Sets the token of `host`, or removes it if `token` is `None`. Returns false if there was nothing to remove.
    pub(super) fn update_token(&self, host: &str, token: Option<&str>) -> Result<bool, Error> {
        let entry = token.map(|token| json!({"token": token}));
        match self {
            Self::File(path) => update_file(path, host, entry).with_path(path),
            Self::Helper { environment, name, arguments } => {
                let mut command = environment.build_credentials_helper(name, arguments);
                command.args([if entry.is_some() { "store" } else { "forget" }, host]);
                if let Some(entry) = entry {
                    // The token is passed on standard input, where other processes cannot read it.
                    let (reader, mut writer) = io::pipe().with_path(Path::new(name))?;
                    std::thread::spawn(move || writer.write_all(entry.to_string().as_bytes()));
                    command.stdin(reader);
                }
                run_command(&mut command).map(|_| true)
            }
        }
    }
}

/// Keeps the file's other members, and fails rather than replace a file that is not valid.
fn update_file(path: &Path, host: &str, entry: Option<Json>) -> io::Result<bool> {
    let invalid = || io::Error::other("it is not a JSON object with an object named \"credentials\"");
    let mut document: Map<String, Json> = match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Map::new(),
        text => serde_json::from_str(text?.trim_start_matches('\u{feff}')).map_err(|_| invalid())?,
    };
    let credentials =
        document.entry("credentials").or_insert(json!({})).as_object_mut().ok_or_else(invalid)?;
    let count = credentials.len();
    credentials.retain(|other, _| !other.eq_ignore_ascii_case(host));
    match entry {
        Some(entry) => drop(credentials.insert(host.into(), entry)),
        None if credentials.len() == count => return Ok(false),
        None => {}
    }
    let contents = serde_json::to_vec_pretty(&document)?;
    if path.exists() {
        return disk::rewrite_file(path, &contents).map(|()| true);
    }
    let directory = path.parent().unwrap_or(path);
    fs::create_dir_all(directory)?;
    // A temporary file has mode 0600.
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    file.write_all(&contents)?;
    file.persist(path)?;
    Ok(true)
}

impl fmt::Display for CredentialStore<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => write!(f, "the plain-text file {}", path.display()),
            Self::Helper { name, .. } => write!(f, "the credentials helper {name:?}"),
        }
    }
}
