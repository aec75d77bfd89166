//! `identity_token` blocks: a token from a file, a command, the environment or the CI system.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::process::Stdio;

use config::deploy::IdentityToken;
use config::environment::build_command;
use config::settings::{Settings, TokenBinding};
use lang::{Diagnostic, Diagnostics, Marks, Phase, Quoted, Str, Value};
use parking_lot::Mutex;

use crate::ProjectHost;
use crate::variables::{find_variable, to_shell_name};

/// A token request for one deployment and phase.
pub(crate) struct TokenRequest<'a> {
    pub project: &'a dyn ProjectHost,
    pub decl: &'a IdentityToken,
    pub deployment: &'a str,
    pub phase: Phase,
}

/// The file that `jwt_filename` names. It is removed on drop.
pub(crate) struct TokenFile {
    path: PathBuf,
    _lock: File,
}

const TOKEN_DIR: &str = ".cairn/tokens";

/// The path of each [`TokenFile`] of this process.
static TOKEN_PATHS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// Removes the identity token files of every run in this process.
pub fn remove_token_files() {
    for path in std::mem::take(&mut *TOKEN_PATHS.lock()) {
        fs::remove_file(path).ok();
    }
}

pub(crate) fn mark_token(token: Value) -> Value {
    token.with_marks(Marks::SENSITIVE | Marks::EPHEMERAL)
}

impl TokenRequest<'_> {
    /// Requests a token for `audience` from its source.
    pub async fn fetch_text(&self, audience: &[String]) -> Result<Str, Diagnostics> {
        let audience: Vec<&str> = audience.iter().map(String::as_str).collect();
        let settings = &Settings::read(self.project.get_directory())?;
        let fetching =
            self.fetch_from_first_source(settings.identity_tokens.get(&self.decl.label), &audience);
        let fetched = self.project.get_cancellation_token().run_until_cancelled(fetching).await;
        let text = fetched
            .unwrap_or_else(|| Err("The run was interrupted.".into()))
            .map_err(|detail| self.build_error(detail))?;
        match text.trim_start_matches('\u{feff}').trim() {
            "" => Err(self.build_error("What was given for it is empty.".into())),
            token => {
                lang::secrets::register_credential(token);
                Ok(token.into())
            }
        }
    }

    async fn fetch_from_first_source(
        &self,
        binding: Option<&TokenBinding>,
        audience: &[&str],
    ) -> Result<String, String> {
        let (dir, environment) = (self.project.get_directory(), self.project.get_environment());
        let variable = format!("CAIRN_IDENTITY_TOKEN_{}", self.decl.label);
        match (binding, find_variable(environment, &variable)) {
            (Some(TokenBinding::File(path)), _) => config::read_text(dir, path).map_err(|error| error.detail),
            (Some(TokenBinding::Command(command)), _) => self.run_command(command, audience).await,
            (None, Some(token)) => Ok(token.clone()),
            (None, None) => match (self.project.find_token_issuer(), audience) {
                (Some(issuer), &[audience]) => {
                    let audience = audience.to_owned();
                    let task = tokio::task::spawn_blocking(move || issuer(&audience));
                    task.await.map_err(|error| format!("The CI system could not be asked: {error}."))?
                }
                (Some(_), _) => Err(self
                    .format_unbound_error("The CI system issues a token for one audience only", &variable)),
                (None, _) => Err(self
                    .format_unbound_error("Nothing is bound to it, and no CI system offers one", &variable)),
            },
        }
    }

    async fn run_command(&self, command: &[Str], audience: &[&str]) -> Result<String, String> {
        let dir = self.project.get_directory();
        let (program, arguments) = command.split_first().ok_or("Its command is empty.")?;
        let path = if program.contains('/') { dir.join(&**program) } else { PathBuf::from(&**program) };
        let output = tokio::process::Command::from(build_command(path, self.project.get_environment()))
            .args(arguments.iter().map(|argument| &**argument))
            .current_dir(dir)
            .env("CAIRN_PHASE", if self.phase == Phase::Apply { "apply" } else { "plan" })
            .env("CAIRN_DEPLOYMENT", self.deployment)
            .env("CAIRN_AUDIENCE", audience.join(" "))
            .stdin(Stdio::null())
            .kill_on_drop(true)
            .output();
        let output = output.await.map_err(|error| format!("{program} could not be started: {error}."))?;
        if output.status.success() {
            return String::from_utf8(output.stdout).map_err(|_| format!("{program} did not print text."));
        }
        let stderr = String::from_utf8_lossy(&output.stderr);
        Err(format!("{program} failed ({}).\n{stderr}", output.status).trim_end().to_owned())
    }

    fn format_unbound_error(&self, reason: &str, variable: &str) -> String {
        format!(
            "{reason}. Set {} in the environment, or write in {}:\n\n  identity_token {} {{\n    command = \
             [\"./print-token\"] # or: file = \"token.jwt\"\n  }}\n\nIn GitHub Actions, a job with the permission \
             `id-token: write` needs neither.",
            to_shell_name(variable),
            Settings::FILE_NAME,
            Quoted(&self.decl.label)
        )
    }

    fn build_error(&self, detail: String) -> Diagnostics {
        vec![
            Diagnostic::error(format!("No identity token for {:?}", &*self.decl.label), detail)
                .at(&self.decl.span),
        ]
    }

    /// Writes `token` to a private file, and returns its path from the root directory.
    ///
    /// The path is the same in every phase, so that a variable which is not ephemeral can hold it.
    pub fn write_token_file(&self, token: &str) -> Result<(Value, TokenFile), Diagnostics> {
        let name = format!("{TOKEN_DIR}/{}.{}.jwt", self.deployment, self.decl.label);
        let file = TokenFile::create(self.project.get_directory().join(&name), token);
        let file =
            file.map_err(|error| self.build_error(format!("{name} could not be written: {error}.")))?;
        Ok((Value::string(name), file))
    }
}

impl TokenFile {
    fn create(path: PathBuf, token: &str) -> io::Result<Self> {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(path.with_file_name(".gitignore"), "*\n")?;
        // A plan does not lock the state, and must not overwrite the token of a concurrent apply.
        let lock = File::create(path.with_extension("lock"))?;
        lock.try_lock().map_err(|error| match error {
            fs::TryLockError::WouldBlock => io::Error::other("another run of this deployment is using it"),
            fs::TryLockError::Error(error) => error,
        })?;
        state::write_private_file(&path, token.as_bytes())?;
        TOKEN_PATHS.lock().insert(path.clone());
        Ok(Self { path, _lock: lock })
    }

    /// Replaces the token atomically.
    pub fn replace_token(&self, token: &str) -> io::Result<()> {
        // After `remove_token_files`, the file must not be recreated.
        let paths = TOKEN_PATHS.lock();
        if paths.contains(&self.path) {
            state::write_private_file(&self.path, token.as_bytes())
        } else {
            Ok(())
        }
    }
}

impl Drop for TokenFile {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
        TOKEN_PATHS.lock().remove(&self.path);
    }
}
