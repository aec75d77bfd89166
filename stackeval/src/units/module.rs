//! The root module of a unit, loaded from its working directory.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use config::tree::{Configuration, ModuleTree, Root};
use install::{InstalledProvider, Installer};
use lang::{Diagnostic, Diagnostics};
use modeval::{Program, Role};

use crate::Options;
use crate::digests::hash_parts;

const INSTALL_VARIABLES: [&str; 3] = ["HOME", "TF_CLI_CONFIG_FILE", "TF_PLUGIN_CACHE_DIR"];

/// A unit's root module with the modules that it calls.
pub struct UnitModule {
    pub(super) installer: Installer,
    /// The environment variables that determine where providers are installed from.
    pub(super) install_variables: Vec<Option<String>>,
    directory: PathBuf,
    configuration: Configuration,
    tree: Arc<ModuleTree>,
    program: OnceLock<(Option<Arc<Program>>, Diagnostics)>,
    digest: OnceLock<String>,
    /// The providers that the configuration requires, once they are installed.
    pub(super) providers: tokio::sync::OnceCell<Arc<[InstalledProvider]>>,
    pub(crate) is_validated: AtomicBool,
}

impl UnitModule {
    /// Loads the module in the absolute `directory` and installs the modules that it calls. Returns `None` if the
    /// directory has no module files.
    pub async fn load(directory: &Path, options: &Options) -> Result<Option<Self>, Diagnostics> {
        let installer = options.create_installer(directory);
        let configuration = installer.load_configuration().await.into_result()?;
        let tree = match &configuration.root {
            Root::Module(tree) => tree.clone(),
            Root::Stack(_) if configuration.snapshot.list_files(".").next().is_none() => return Ok(None),
            Root::Stack(_) => {
                let detail = format!("{} has stack files, but a unit is a root module.", directory.display());
                return Err(Diagnostic::error("Invalid unit", detail).into());
            }
        };
        Ok(Some(Self {
            install_variables: INSTALL_VARIABLES.map(|name| options.environment.get(name).cloned()).into(),
            directory: directory.into(),
            program: OnceLock::new(),
            digest: OnceLock::new(),
            providers: Default::default(),
            is_validated: false.into(),
            installer,
            configuration,
            tree,
        }))
    }

    /// The working directory.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// The loaded configuration, whose root is [`Self::tree`].
    pub fn configuration(&self) -> &Configuration {
        &self.configuration
    }

    /// The root module and its children.
    pub fn tree(&self) -> &Arc<ModuleTree> {
        &self.tree
    }

    pub(crate) fn compile_program(&self) -> &(Option<Arc<Program>>, Diagnostics) {
        self.program.get_or_init(|| Program::compile(&self.tree, Role::Root))
    }

    /// Returns a digest of the module files, and of `providers`.
    pub(crate) fn compute_digest(&self, providers: &[InstalledProvider]) -> String {
        let files = self.digest.get_or_init(|| {
            let directories = self.configuration.snapshot.directories.iter();
            hash_parts(directories.flat_map(|(directory, files)| {
                files.iter().flat_map(move |(name, text)| [directory, name, text])
            }))
        });
        hash_parts(providers.iter().map(|provider| &provider.checksum).chain([files]))
    }
}
