//! Turns an evaluated unit into a root module that the engine can run: its working directory, environment, state,
//! variables and hooks. Everything here blocks.

mod arguments;
mod backend;
mod data_directory;
mod environment;
mod error_rules;
mod generate;
mod hooks;
mod initialization;
mod listing;
mod options;
mod preparer;
mod synchronize;
mod variables;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use lang::{Diagnostic, Diagnostics, Span, Str};

pub use self::arguments::EngineArguments;
pub use self::data_directory::hide_data_directories;
pub use self::error_rules::ErrorAction;
pub use self::hooks::HookOutput;
pub use self::options::{OutputCallback, UnitOptions};
pub use self::preparer::Preparer;
pub use self::variables::{UnitVariables, format_input_variables};
use crate::language::{UnitConfig, UnknownSetting};
use crate::settings::Environment;
use crate::source::CACHE_DIRECTORY;

/// The file that makes Terragrunt initialize a working directory again.
const INIT_REQUIRED_FILE: &str = ".terragrunt-init-required";
const LOCK_FILE: &str = ".terraform.lock.hcl";

/// A unit whose working directory is up to date.
#[derive(Clone)]
pub struct PreparedUnit {
    /// The configuration from which hooks, arguments and environment variables are taken.
    pub config: Arc<UnitConfig>,
    /// The absolute directory of the root module, in which providers and hooks run.
    pub working_directory: PathBuf,
    /// The labels of the `generate` blocks that are not written, because they depend on an unknown value.
    pub pending_files: Vec<Str>,
    run: Arc<RunContext>,
    /// The variables that hold the credentials of `iam_role`.
    role_variables: Arc<Environment>,
    /// The directory that contains every working directory that the unit has had.
    cache_directory: PathBuf,
}

/// What all units of a run share.
struct RunContext {
    /// The directory in which the command runs.
    root: PathBuf,
    options: UnitOptions,
}

impl PreparedUnit {
    /// Returns this unit with a later evaluation of its configuration. Performs no I/O.
    #[must_use]
    pub fn with_config(&self, config: Arc<UnitConfig>) -> Self {
        Self { pending_files: list_pending_files(&config), config, ..self.clone() }
    }

    /// Copies the dependency lock file from the working directory to the unit's directory, if it differs.
    pub fn copy_lock_file_back(&self) -> Result<(), Diagnostics> {
        let path = self.config.directory.join(LOCK_FILE);
        let Ok(contents) = std::fs::read(self.working_directory.join(LOCK_FILE)) else { return Ok(()) };
        if self.config.terraform.copy_terraform_lock_file == Some(false)
            || std::fs::read(&path).is_ok_and(|existing| existing == contents)
        {
            return Ok(());
        }
        let written = if path.exists() {
            install::rewrite_file(&path, &contents)
        } else {
            std::fs::write(&path, contents)
        };
        written.map_err(|error| {
            build_error("Cannot copy the lock file", describe_io_error(&path, error), &self.config.span)
        })
    }
}

fn list_pending_files(config: &UnitConfig) -> Vec<Str> {
    let labels = config.unknown_settings.iter().filter_map(|setting| match &setting.value {
        UnknownSetting::Generate(label) => Some(label.clone()),
        _ => None,
    });
    labels.collect()
}

/// Fails if a setting of one of `kinds` depends on an unknown output.
fn check_known(config: &UnitConfig, kinds: &[UnknownSetting]) -> Result<(), Diagnostics> {
    let unknown = config.unknown_settings.iter().find(|setting| kinds.contains(&setting.value));
    let detail =
        "This determines where the unit's state is, but it depends on an output that is not known yet.";
    unknown.map_or(Ok(()), |setting| Err(build_error("Unknown setting", detail, &setting.span)))
}

fn build_error(summary: &str, detail: impl Into<String>, span: &Span) -> Diagnostics {
    vec![Diagnostic::error(summary, detail).at(span)]
}

fn describe_io_error(path: &Path, error: std::io::Error) -> String {
    format!("Cannot use {}: {error}.", path.display())
}
