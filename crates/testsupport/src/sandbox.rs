//! Runs the `cairn` binary in a temporary directory.

use std::fs;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::Outcome;

const REPOSITORY_ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// A temporary project directory, with sibling cache and plugin directories.
pub struct Sandbox {
    root: tempfile::TempDir,
    environment: Vec<(String, String)>,
}

impl Sandbox {
    /// Creates the project directory from `fixture`; see [`Sandbox::write_files`].
    pub fn new(fixture: &str) -> Self {
        let sandbox = Self { root: tempfile::tempdir().unwrap(), environment: Vec::new() };
        fs::create_dir(sandbox.get_project_dir()).unwrap();
        sandbox.write_files(fixture);
        sandbox
    }

    /// Like [`Sandbox::new`], then installs `hashicorp/test` and runs `init`.
    pub fn with_test_provider(fixture: &str) -> Self {
        let sandbox = Self::new(fixture);
        testprovider::install_provider(&sandbox.get_plugin_dir(), testprovider::Options::default());
        sandbox.run_init(&sandbox.get_plugin_dir());
        sandbox
    }

    /// Like [`Sandbox::new`], then runs `init` with the real providers of `tools/peers`.
    pub fn with_real_providers(fixture: &str) -> Self {
        let sandbox = Self::new(fixture);
        sandbox.run_init(Path::new(&std::env::var("PLUGIN_DIR").expect("the environment of tools/peers")));
        sandbox
    }

    /// Copies `directory`, a path relative to the repository such as `examples/quickstart`.
    pub fn from_directory(directory: &str) -> Self {
        let sandbox = Self::new("");
        sandbox.copy_directory(directory, ".");
        sandbox
    }

    /// Copies the repository's `directory` to `destination`, excluding Cairn's state and cache files.
    pub fn copy_directory(&self, directory: &str, destination: &str) {
        let source = Path::new(REPOSITORY_ROOT).join(directory);
        let is_source = |entry: &walkdir::DirEntry| {
            !matches!(entry.file_name().to_str(), Some(".cairn" | "cairn.state" | "cairn.identity"))
        };
        for entry in walkdir::WalkDir::new(&source).into_iter().filter_entry(is_source).map(Result::unwrap) {
            let copy = self.resolve_path(destination).join(entry.path().strip_prefix(&source).unwrap());
            if entry.file_type().is_dir() {
                fs::create_dir_all(copy).unwrap();
            } else {
                fs::copy(entry.path(), copy).unwrap();
            }
        }
    }

    /// Runs `cairn init --plugin-dir` and asserts that it succeeds.
    pub fn run_init(&self, plugin_dir: &Path) {
        Outcome::from_command(self.build_cairn_command("init --plugin-dir").arg(plugin_dir)).assert_success();
    }

    /// Sets an environment variable for every later command.
    pub fn with_env(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    /// The project directory.
    pub fn get_project_dir(&self) -> PathBuf {
        self.root.path().join("project")
    }

    /// The directory in which the test provider is installed.
    pub fn get_plugin_dir(&self) -> PathBuf {
        self.root.path().join("plugins")
    }

    /// Resolves `name` against the project directory.
    pub fn resolve_path(&self, name: &str) -> PathBuf {
        self.get_project_dir().join(name)
    }

    /// The test provider's objects and call log, if it was configured with `dir = "world"`.
    pub fn get_provider_data(&self) -> testprovider::ObjectDirectory {
        testprovider::ObjectDirectory::new(self.resolve_path("world"))
    }

    /// Writes the files in `fixture`. A line `#- PATH` starts a file; text before the first is `main.tf`.
    /// The first line's indentation is removed from every line.
    pub fn write_files(&self, fixture: &str) {
        let fixture = fixture.trim_start_matches('\n').trim_end();
        let indent = &fixture[..fixture.len() - fixture.trim_start().len()];
        let mut files = Vec::new();
        for line in fixture.lines().map(|line| line.strip_prefix(indent).unwrap_or(line)) {
            match (line.strip_prefix("#- "), files.last_mut()) {
                (Some(name), _) => files.push((name, String::new())),
                (None, Some((_, text))) => text.extend([line, "\n"]),
                (None, None) => files.push(("main.tf", format!("{line}\n"))),
            }
        }
        for (name, text) in files {
            fs::create_dir_all(self.resolve_path(name).parent().unwrap()).unwrap();
            fs::write(self.resolve_path(name), text).unwrap();
        }
    }

    /// Reads the project file `name` as UTF-8.
    pub fn read_file(&self, name: &str) -> String {
        fs::read_to_string(self.resolve_path(name)).unwrap()
    }

    /// Replaces every `old` with `new` in the file `name`, which must contain `old`.
    pub fn replace_text(&self, name: &str, old: &str, new: &str) {
        let text = self.read_file(name);
        assert!(text.contains(old), "{name} does not contain {old:?}");
        fs::write(self.resolve_path(name), text.replace(old, new)).unwrap();
    }

    /// Builds a command that runs `program` in the project directory, with no standard input and
    /// without the caller's `TF_*`, `OTEL_*` and `CI` variables.
    pub fn build_command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let is_setting = |name: &str| name.starts_with("TF_") || name.starts_with("OTEL_") || name == "CI";
        let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        for name in names.filter(|name| is_setting(name) && name != "TF_CLI_CONFIG_FILE") {
            command.env_remove(name);
        }
        command.current_dir(self.get_project_dir()).stdin(Stdio::null());
        command.env("CAIRN_CACHE_DIR", self.root.path().join("cache")).envs(self.environment.iter().cloned());
        command
    }

    /// Builds a `cairn` command, splitting `arguments` by shell quoting rules.
    pub fn build_cairn_command(&self, arguments: &str) -> Command {
        let mut command = self.build_command(&get_cairn_executable());
        command.args(shlex::split(arguments).expect("arguments has balanced quotes"));
        command
    }

    /// Runs `cairn` with `arguments`, without asserting on its exit code.
    pub fn run_cairn(&self, arguments: &str) -> Outcome {
        Outcome::from_command(&mut self.build_cairn_command(arguments))
    }

    /// Runs `cairn` with `input` as its standard input.
    pub fn run_with_input(&self, arguments: &str, input: &str) -> Outcome {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_bytes()).and_then(|()| file.rewind()).unwrap();
        Outcome::from_command(self.build_cairn_command(arguments).stdin(file))
    }

    /// Runs a command that must succeed, and returns its standard output.
    #[track_caller]
    pub fn expect_success(&self, arguments: &str) -> String {
        self.run_cairn(arguments).assert_success().stdout
    }

    /// Runs a command that must exit with 1, and returns its standard error.
    #[track_caller]
    pub fn expect_failure(&self, arguments: &str) -> String {
        self.run_cairn(arguments).assert_exit_code(1).stderr
    }

    /// Runs `apply --auto-approve`, which must succeed, and returns its standard output.
    #[track_caller]
    pub fn run_apply(&self) -> String {
        self.expect_success("apply --auto-approve")
    }
}

pub(crate) fn get_cairn_executable() -> String {
    std::env::var("CARGO_BIN_EXE_cairn")
        .expect("Cargo sets CARGO_BIN_EXE_cairn for the tests in the top-level tests/")
}
