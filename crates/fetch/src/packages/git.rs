//! Packages in Git repositories, fetched with the user's own `git` and its credentials.

use std::io::{IsTerminal, Write};
use std::path::Path;

use base64::Engine;
use config::GitRepository;
use tempfile::NamedTempFile;

use crate::environment::{InstallEnvironment, run_command};
use crate::error::{Error, WithPath};

/// Variables that a Git hook inherits, and that would redirect these commands to the user's repository.
const LOCAL_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"];

/// Parts of the messages with which `git` and `ssh` report an authentication or network error. The exit status
/// of `git` is the same for all errors.
const CONNECTION_ERRORS: [&str; 8] = [
    "Authentication failed",
    "could not read Username",
    "could not read Password",
    "fatal: unable to access",
    "Permission denied (",
    "Host key verification failed",
    "Could not resolve host",
    "ssh: connect to host",
];

struct Git<'a> {
    environment: &'a InstallEnvironment,
    repository: &'a GitRepository,
    dir: &'a Path,
    key: Option<NamedTempFile>,
}

/// Checks out `commit`, or else the source's `ref`, in `destination`, and returns the commit hash.
pub(super) fn clone_repository(
    environment: &InstallEnvironment,
    repository: &GitRepository,
    commit: Option<&str>,
    destination: &Path,
) -> Result<String, Error> {
    let key = repository.ssh_key.as_deref().map(write_key_file).transpose()?;
    let git = Git { environment, repository, dir: destination, key };
    let reference = commit.or(repository.reference.as_deref()).unwrap_or("HEAD");
    match git.fetch_shallow_commit(reference) {
        // Some servers reject a shallow fetch, and none resolves an abbreviated commit hash.
        Err(error) if !is_connection_error(&error) => git.clone_full_history(reference)?,
        result => result?,
    };
    if destination.join(".gitmodules").exists() {
        git.run_subcommand(["submodule", "--quiet", "update", "--init", "--recursive"])?;
    }
    let commit = git.run_subcommand(["rev-parse", "HEAD"])?.trim().to_owned();
    // The history is not needed, and `.git/config` would retain any password in the URL.
    std::fs::remove_dir_all(destination.join(".git")).with_path(destination)?;
    Ok(commit)
}

/// Whether a full clone would fail in the same way, after a second password prompt or timeout.
fn is_connection_error(error: &Error) -> bool {
    matches!(error, Error::Command { reason, .. } if CONNECTION_ERRORS.iter().any(|part| reason.contains(part)))
}

fn write_key_file(encoded: &str) -> Result<NamedTempFile, Error> {
    let key = base64::engine::general_purpose::STANDARD.decode(encoded);
    let key = key.map_err(|_| Error::Unsupported("an sshkey that is not in base64".into()))?;
    let mut file = NamedTempFile::new().with_path(&std::env::temp_dir())?;
    file.write_all(&key).with_path(&std::env::temp_dir())?;
    Ok(file)
}

impl Git<'_> {
    fn fetch_shallow_commit(&self, reference: &str) -> Result<String, Error> {
        std::fs::create_dir(self.dir).with_path(self.dir)?;
        self.run_subcommand(["init", "--quiet"])?;
        self.run_subcommand(["remote", "add", "--", "origin", &self.repository.url])?;
        self.run_subcommand(["fetch", "--quiet", "--depth=1", "--no-tags", "origin", reference])?;
        self.run_subcommand(["checkout", "--quiet", "FETCH_HEAD", "--"])
    }

    fn clone_full_history(&self, reference: &str) -> Result<String, Error> {
        std::fs::remove_dir_all(self.dir).and_then(|()| std::fs::create_dir(self.dir)).with_path(self.dir)?;
        self.run_subcommand([
            "clone",
            "--quiet",
            "--no-checkout",
            "--origin=origin",
            "--",
            &self.repository.url,
            ".",
        ])?;
        self.run_subcommand(["checkout", "--quiet", "--force", reference, "--"])
    }

    fn run_subcommand<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Result<String, Error> {
        let mut command = self.environment.build_command("git");
        command.current_dir(self.dir).args(arguments);
        for name in LOCAL_VARIABLES {
            command.env_remove(name);
        }
        if !std::io::stdin().is_terminal() {
            command.env("GIT_TERMINAL_PROMPT", "0");
        }
        if let Some(key) = &self.key {
            let ssh = self.environment.variables().get("GIT_SSH_COMMAND").map_or("ssh", String::as_str);
            command
                .env("GIT_SSH_COMMAND", format!("{ssh} -i \"$CAIRN_SSH_KEY\""))
                .env("CAIRN_SSH_KEY", key.path());
        }
        run_command(&mut command).map_err(|error| match error {
            Error::Command { program, reason } => {
                let url = &self.repository.url;
                Error::Command { program, reason: reason.replace(url, &config::strip_url_credentials(url)) }
            }
            other => other,
        })
    }
}
