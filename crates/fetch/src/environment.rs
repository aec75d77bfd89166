//! An installer's directories, environment variables and progress listener.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use crate::error::{Error, WithPath};
use crate::{InstallOptions, Progress, disk};

/// The cache directory inside the root directory.
pub(crate) const WORK_DIR: &str = ".cairn";

/// The root directory and the options, with the paths and commands that are derived from them.
pub struct InstallEnvironment {
    /// An absolute path, canonical if the directory exists.
    pub root: PathBuf,
    pub options: InstallOptions,
    process_variables: OnceLock<BTreeMap<String, String>>,
    dialect: OnceLock<config::tree::DialectSelection>,
}

impl InstallEnvironment {
    pub(crate) fn new(dir: PathBuf, options: InstallOptions) -> Self {
        Self {
            root: dir.canonicalize().unwrap_or(dir),
            options,
            process_variables: OnceLock::new(),
            dialect: OnceLock::new(),
        }
    }

    /// Returns the dialect of the root directory. It is selected once, so a new lock file does not change it.
    pub fn get_dialect(&self) -> config::tree::DialectSelection {
        *self.dialect.get_or_init(|| crate::dialect::select_dialect(&self.root, self.options.invoked_as))
    }

    pub(crate) fn report_progress(&self, progress: Progress) {
        if let Some(listener) = &self.options.progress {
            listener(progress);
        }
    }

    pub(crate) fn report_warning(&self, message: String) {
        self.report_progress(Progress::InstallWarning { message });
    }

    /// The environment variables: those in the options, or else the process's.
    pub(crate) fn variables(&self) -> &BTreeMap<String, String> {
        let to_unicode = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            name.into_string().ok().zip(value.into_string().ok())
        };
        let get_process_variables =
            || self.process_variables.get_or_init(|| std::env::vars_os().filter_map(to_unicode).collect());
        self.options.environment.as_ref().unwrap_or_else(get_process_variables)
    }

    /// Returns the path in the environment variable `name`, or `None` if that is unset or empty.
    pub(crate) fn get_path_variable(&self, name: &str) -> Option<PathBuf> {
        self.variables().get(name).filter(|value| !value.is_empty()).map(|value| self.root.join(value))
    }

    /// Returns `.terraform` or `TF_DATA_DIR`, which may be relative to the root directory.
    pub(crate) fn get_data_directory(&self) -> &str {
        config::environment::get_data_directory(self.variables())
    }

    /// Builds the command of the credentials helper `name`, to which the caller adds a verb and a host.
    pub(crate) fn build_credentials_helper(&self, name: &str, arguments: &[lang::Str]) -> Command {
        let home = self.get_path_variable("HOME").unwrap_or_default();
        let mut command =
            self.build_command(home.join(format!(".terraform.d/plugins/terraform-credentials-{name}")));
        command.args(arguments.iter().map(|argument| &**argument));
        command
    }

    /// Returns the path of `.cairn/`, which is created with a `.gitignore` file if necessary.
    pub(crate) fn create_work_directory(&self) -> Result<PathBuf, Error> {
        let dir = self.root.join(WORK_DIR);
        let gitignore_path = dir.join(".gitignore");
        if !gitignore_path.exists() {
            std::fs::create_dir_all(&dir).with_path(&dir)?;
            disk::write_atomically(&gitignore_path, b"*\n")?;
        }
        Ok(dir)
    }

    /// Creates the directory `name` in the user's shared cache. Returns `None` if that is not possible.
    pub(crate) fn create_user_cache(&self, name: &str) -> Option<PathBuf> {
        let dir = self.root.join(self.options.cache_dir.as_ref()?).join(name);
        std::fs::create_dir_all(&dir).ok().map(|()| dir)
    }

    /// Builds a command with this installer's environment variables and a null standard input.
    pub(crate) fn build_command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = config::environment::build_command(program, self.variables());
        command.stdin(Stdio::null());
        command
    }
}

/// Runs `command` and returns its standard output. A failure contains its standard error.
pub(crate) fn run_command(command: &mut Command) -> Result<String, Error> {
    let reason = match command.output() {
        Ok(output) if output.status.success() => {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        Ok(output) => String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        Err(error) => format!("it could not be started: {error}."),
    };
    Err(Error::Command { program: command.get_program().to_string_lossy().into_owned(), reason })
}
