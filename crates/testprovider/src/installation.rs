//! Locates the executable and installs it in a plugin directory.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use providers::wire::Protocol;
use serde::{Deserialize, Serialize};
use stackaddrs::ProviderSource;

use crate::object_directory::{Call, read_log};

/// The variable in which the installed script passes [`LaunchOptions`] to the executable.
pub(crate) const LAUNCH_VARIABLE: &str = "TEST_PROVIDER_LAUNCH";

/// The provider that the executable emulates.
#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    /// `hashicorp/test` by default.
    pub source: &'a str,
    /// `1.0.0` by default.
    pub version: &'a str,
    /// 6 by default.
    pub protocol: Protocol,
    /// Emulates an old provider: no capabilities, no identities, and each process requires a schema request before
    /// it is configured.
    pub old: bool,
    /// Emulates a cloud provider's schema of several megabytes.
    pub large: bool,
    /// Adds the list block `computed` to the resources, which the provider supplies if it is omitted.
    pub has_computed_block: bool,
    /// Declares the `generate_resource_config` capability.
    pub generates_config: bool,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            source: "hashicorp/test",
            version: "1.0.0",
            protocol: Protocol::V6,
            old: false,
            large: false,
            has_computed_block: false,
            generates_config: false,
        }
    }
}

/// The options passed to a process at launch.
#[derive(Serialize, Deserialize)]
pub(crate) struct LaunchOptions {
    pub(crate) name: String,
    pub(crate) protocol: u32,
    pub(crate) old: bool,
    pub(crate) large: bool,
    #[serde(default)]
    pub(crate) has_computed_block: bool,
    #[serde(default)]
    pub(crate) generates_config: bool,
    pub(crate) log: PathBuf,
}

/// A test provider in a plugin directory.
#[derive(Clone, Debug)]
pub struct ProviderInstallation {
    /// The provider's source address.
    pub source: ProviderSource,
    /// The path of the executable.
    pub executable: PathBuf,
    log: PathBuf,
}

impl ProviderInstallation {
    /// Every launch and call of every process so far, whether or not it was configured.
    pub fn read_calls(&self) -> Vec<Call> {
        read_log(&self.log)
    }
}

/// The provider's executable: `TEST_PROVIDER_EXECUTABLE`, or else the one in the running test's target
/// directory. The variable supports a Cargo `build-dir` that is outside the target directory.
///
/// # Panics
/// If it has not been built.
pub fn find_executable() -> PathBuf {
    let test = std::env::current_exe().expect("the running test has a path");
    let in_target_directory =
        test.ancestors().map(|directory| directory.join("examples/terraform-provider-test"));
    std::env::var_os("TEST_PROVIDER_EXECUTABLE")
        .map(PathBuf::from)
        .into_iter()
        .chain(in_target_directory)
        .find(|path| path.is_file())
        .expect("the test provider is missing: run `cargo build -p testprovider --examples`")
}

/// Installs the provider under `plugin_dir` as `HOST/NAMESPACE/TYPE/VERSION/OS_ARCH`.
///
/// # Panics
/// If the source address is invalid or the directory cannot be written.
pub fn install_provider(plugin_dir: &Path, options: Options<'_>) -> ProviderInstallation {
    let source: ProviderSource = options.source.parse().expect("a valid provider source");
    let plugin_dir = std::path::absolute(plugin_dir).expect("a valid plugin directory");
    let directory = plugin_dir.join(source.to_string()).join(options.version).join(get_platform_name());
    let executable = directory.join(format!("terraform-provider-{}_v{}", source.name, options.version));
    let log = plugin_dir.join(format!("{}.log", source.name));
    let launch = LaunchOptions {
        name: source.name.to_string(),
        protocol: options.protocol.version(),
        old: options.old,
        large: options.large,
        has_computed_block: options.has_computed_block,
        generates_config: options.generates_config,
        log: log.clone(),
    };
    fs::create_dir_all(&directory)
        .and_then(|()| fs::write(&executable, generate_script(&launch)))
        .and_then(|()| fs::set_permissions(&executable, Permissions::from_mode(0o755)))
        .expect("the plugin directory can be written");
    ProviderInstallation { source, executable, log }
}

/// Generates the wrapper script, which passes `launch` and is faster to copy and hash than the executable.
fn generate_script(launch: &LaunchOptions) -> String {
    let quote = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
    let launch = quote(&serde_json::to_string(launch).expect("the plugin directory's path is valid UTF-8"));
    format!(
        "#!/bin/sh\nexport {LAUNCH_VARIABLE}={launch}\nexec {}\n",
        quote(&find_executable().to_string_lossy())
    )
}

fn get_platform_name() -> String {
    let os = std::env::consts::OS.replace("macos", "darwin");
    let arch = std::env::consts::ARCH.replace("x86_64", "amd64").replace("aarch64", "arm64");
    format!("{os}_{arch}")
}
