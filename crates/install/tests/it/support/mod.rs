//! A temporary project with its own home directory, and the servers that it installs from.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use config::tree::{Configuration, ModuleTree, Root};
use install::{InstallOptions, InstalledProvider, Installer, Progress};
use lang::Diagnostics;
use parking_lot::Mutex;

pub use testsupport::installation::*;

const WAIT_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Project {
    pub dir: PathBuf,
    pub home: PathBuf,
    pub options: InstallOptions,
    progress: Arc<Mutex<Vec<Progress>>>,
    _temp_directory: tempfile::TempDir,
}

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let temp_directory = tempfile::tempdir().unwrap();
        let [dir, home] =
            ["my project", "home"].map(|name| temp_directory.path().canonicalize().unwrap().join(name));
        let progress = Arc::<Mutex<Vec<Progress>>>::default();
        let events = Arc::clone(&progress);
        let options = InstallOptions {
            progress: Some(Arc::new(move |event| events.lock().push(event))),
            environment: Some(BTreeMap::new()),
            ..InstallOptions::default()
        };
        let mut project =
            Self { dir, home: home.clone(), options, progress, _temp_directory: temp_directory };
        write_file(&home.join("authority.pem"), &TLS.0);
        project.set_variable("PATH", &std::env::var("PATH").unwrap());
        project.set_variable("HOME", home.to_str().unwrap());
        project.set_variable("SSL_CERT_FILE", home.join("authority.pem").to_str().unwrap());
        files.iter().for_each(|(name, text)| project.write_file(name, text));
        project
    }

    /// Creates a root module that calls `source` as `module.m`, with `extra_arguments`.
    pub fn with_module_call(source: &str, extra_arguments: &str) -> Self {
        Self::new(&[("main.tf", &format_module_call(source, extra_arguments))])
    }

    /// Creates a root module that requires one provider.
    pub fn with_required_provider(source: &str, version: &str) -> Self {
        Self::new(&[("main.tf", &format_requirement(source, version))])
    }

    pub fn set_variable(&mut self, name: &str, value: &str) {
        self.options.environment.as_mut().unwrap().insert(name.into(), value.into());
    }

    pub fn write_file(&self, name: &str, text: &str) {
        write_file(&self.dir.join(name), text);
    }

    pub fn write_cli_config(&self, text: &str) {
        write_file(&self.home.join(".terraformrc"), text);
    }

    pub fn read_file(&self, name: impl AsRef<Path>) -> String {
        fs::read_to_string(self.dir.join(name)).unwrap()
    }

    /// Returns the progress messages since the previous call.
    pub fn take_progress(&self) -> String {
        self.progress.lock().drain(..).map(|event| format!("{event}\n")).collect()
    }

    pub fn create_installer(&self) -> Installer {
        Installer::new(self.dir.clone(), self.options.clone())
    }

    pub fn load_configuration(&self) -> Result<Configuration, String> {
        block_on(self.create_installer().load_configuration()).into_result().map_err(format_diagnostics)
    }

    /// Loads the project and returns the output names of `module.m`, which identify its package.
    pub fn load_called_outputs(&self) -> Result<String, String> {
        Ok(join_output_names(&get_root_module(&self.load_configuration()?).children["m"]))
    }

    pub fn install_providers(&self) -> Result<Vec<InstalledProvider>, String> {
        block_on(self.create_installer().install_providers(&self.load_configuration()?.requirements, &[]))
            .map_err(format_diagnostics)
    }

    /// Installs until the installer records the metadata of the only provider's files with their checksum. It
    /// does so once their change time, which a test cannot set, is older than the file system's resolution.
    pub fn install_until_checksum_is_cached(&self) {
        let deadline = Instant::now() + WAIT_TIMEOUT;
        while !self.read_file(".cairn/providers.json").contains(r#""seal":""#) {
            assert!(Instant::now() < deadline, "no checksum was cached within {WAIT_TIMEOUT:?}");
            self.install_providers().unwrap();
        }
    }

    /// Installs the only provider and returns the contents of its executable.
    pub fn install_and_read_executable(&self) -> Result<String, String> {
        let [provider] = &self.install_providers()?[..] else { panic!("one provider is required") };
        Ok(self.read_file(&provider.executable))
    }

    pub fn lock_platforms(&self, platforms: &[&str]) -> Result<(), String> {
        let platforms: Vec<String> = platforms.iter().map(ToString::to_string).collect();
        block_on(self.create_installer().lock_platforms(&self.load_configuration()?.requirements, &platforms))
            .map_err(format_diagnostics)
    }

    /// Runs `program` in `dir` with this project's environment, and returns its standard output.
    #[track_caller]
    pub fn run_program(&self, dir: &Path, program: &str, arguments: &[&str]) -> String {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(dir).env_clear().envs(self.options.environment.iter().flatten());
        let output = command.output().unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(output.status.success(), "{program} {arguments:?}\n{stdout}{stderr}");
        stdout
    }
}

pub fn get_root_module(configuration: &Configuration) -> &ModuleTree {
    let Root::Module(tree) = &configuration.root else { panic!("the root is a stack") };
    tree
}

pub fn join_output_names(tree: &ModuleTree) -> String {
    tree.module.outputs.keys().map(|name| &**name).collect::<Vec<_>>().join(" ")
}

pub fn format_diagnostics(diagnostics: Diagnostics) -> String {
    diagnostics.iter().map(|diagnostic| format!("{}: {}\n", diagnostic.summary, diagnostic.detail)).collect()
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(future)
}
