//! Installation of modules and providers through the binary, from servers on loopback ports.

mod archives;
mod buckets;
mod oci;
mod registries;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use testsupport::Outcome;
use testsupport::installation::*;

/// A project directory with its own home directory and environment.
struct Project {
    dir: PathBuf,
    home: PathBuf,
    /// `terraform` or `tofu`, or empty for Cairn's own command line.
    command_line: &'static str,
    environment: BTreeMap<String, String>,
    _temp_directory: tempfile::TempDir,
}

impl Project {
    fn new(files: &[(&str, &str)]) -> Self {
        let temp_directory = tempfile::tempdir().unwrap();
        let [dir, home] = ["project", "home"].map(|name| temp_directory.path().join(name));
        let authority = home.join("authority.pem");
        write_file(&authority, &TLS.0);
        fs::create_dir(&dir).unwrap();
        files.iter().for_each(|(name, text)| write_file(&dir.join(name), text));
        let environment = [
            ("PATH", std::env::var("PATH").unwrap()),
            ("HOME", home.display().to_string()),
            ("SSL_CERT_FILE", authority.display().to_string()),
            ("CHECKPOINT_DISABLE", "1".into()),
            ("TF_CLI_ARGS", "-no-color".into()),
        ];
        let environment = environment.map(|(name, value)| (name.into(), value)).into();
        Self { dir, home, command_line: "", environment, _temp_directory: temp_directory }
    }

    /// Creates a root module that calls `source` as `module.m`, with `extra_arguments`.
    fn with_module_call(source: &str, extra_arguments: &str) -> Self {
        Self::new(&[("main.tf", &format_module_call(source, extra_arguments))])
    }

    fn with_required_provider(source: &str, version: &str) -> Self {
        Self::new(&[("main.tf", &format_requirement(source, version))])
    }

    fn set_variable(&mut self, name: &str, value: &str) {
        self.environment.insert(name.into(), value.into());
    }

    fn write_file(&self, name: &str, text: &str) {
        write_file(&self.dir.join(name), text);
    }

    fn write_cli_config(&self, text: &str) {
        write_file(&self.home.join(".terraformrc"), text);
    }

    fn read_file(&self, name: impl AsRef<Path>) -> String {
        fs::read_to_string(self.dir.join(name)).unwrap()
    }

    fn build_command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.dir).env_clear().envs(&self.environment);
        command
    }

    fn run_cairn(&self, arguments: &str) -> Result<String, String> {
        self.run_with_input(arguments, "")
    }

    /// Returns both output streams as one line, as an error if the command fails.
    fn run_with_input(&self, arguments: &str, input: &str) -> Result<String, String> {
        let input_path = self.home.join("input.txt");
        write_file(&input_path, input);
        let mut command = self.build_command(env!("CARGO_BIN_EXE_cairn"));
        command.args(self.command_line.split_whitespace()).args(arguments.split_whitespace());
        let Outcome { code, stdout, stderr } =
            Outcome::from_command(command.stdin(File::open(input_path).unwrap()));
        let text = (stdout + &stderr).split_whitespace().collect::<Vec<_>>().join(" ");
        if code == Some(0) { Ok(text) } else { Err(text) }
    }

    /// Installs the modules and returns the output names of `module.m`, which identify its package.
    fn load_called_outputs(&self) -> Result<String, String> {
        self.run_cairn("init")?;
        let text = self.run_with_input("console", "join(\" \", keys(module.m))")?;
        Ok(text.trim_matches('"').into())
    }

    fn install_providers(&self) -> Result<String, String> {
        self.run_cairn("init")
    }

    /// Installs the only provider and returns the contents of its executable.
    fn install_and_read_executable(&self) -> Result<String, String> {
        // The manifest also lists the packages of earlier installations.
        _ = fs::remove_file(self.dir.join(".cairn/providers.json"));
        self.install_providers()?;
        let manifest: serde_json::Value =
            serde_json::from_str(&self.read_file(".cairn/providers.json")).unwrap();
        let packages = Vec::from_iter(manifest["packages"].as_object().unwrap().values());
        let [package] = packages[..] else { panic!("expected one package: {manifest}") };
        let [dir, executable] = ["dir", "executable"].map(|name| package[name].as_str().unwrap());
        Ok(self.read_file(Path::new(dir).join(executable)))
    }
}
