//! The provider installations and processes that the units of one run share.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use backends::Storage;
use config::lock::LockFile;
use config::tree::Configuration;
use install::InstalledProvider;
use lang::{CollectSorted, Diagnostic, Diagnostics};
use parking_lot::Mutex;
use providers::{Plugin, PluginBinary, Plugins};
use stackaddrs::ProviderSource;
use tokio::sync::{OnceCell, Semaphore, SemaphorePermit};

use super::{UnitHost, UnitModule};
use crate::tree::Units;
use crate::{Options, Project};

/// The providers of the `hashicorp` namespace that read no files and no `TF_VAR_*` variables. Units with otherwise
/// equal environments share their processes.
const DIRECTORY_INDEPENDENT_PROVIDERS: [&str; 5] = ["cloudinit", "null", "random", "time", "tls"];

/// The default number of units that run provider processes of their own at once, which bounds memory.
const DEFAULT_UNIT_LIMIT: usize = 16;

type Environment = BTreeMap<String, String>;

/// The installed providers, and the resulting text of the lock file.
type Installation = (Arc<[InstalledProvider]>, String);

/// Installs and runs the providers of a tree of units.
pub struct UnitLoader {
    /// A project without a configuration, which owns every provider process.
    base: Project,
    /// By lock file, requirements and installation settings.
    installations: Mutex<HashMap<String, Arc<OnceCell<Installation>>>>,
    /// Serializes installations, so that a package that several need is downloaded once.
    install_lock: tokio::sync::Mutex<()>,
    /// By source, checksum and environment.
    shared_plugins: Mutex<HashMap<(ProviderSource, String, Environment), Plugin>>,
    unit_permits: Semaphore,
    limits_all_units: bool,
}

/// The providers of one binding.
pub(crate) struct UnitPlugins {
    pub all: Plugins,
    /// The binaries that run in the unit's working directory.
    pub own: Vec<Plugin>,
}

impl UnitLoader {
    /// Creates a loader for the tree in the absolute `directory`. At most `unit_limit` units are planned or applied
    /// at once. Without one, only the units that run their own provider processes are limited.
    pub fn new(directory: &Path, options: Options, unit_limit: Option<NonZeroUsize>) -> Arc<Self> {
        let permit_count = unit_limit.map_or(DEFAULT_UNIT_LIMIT, NonZeroUsize::get);
        Arc::new(Self {
            base: Project::create_empty(directory, options),
            installations: Mutex::default(),
            install_lock: Default::default(),
            shared_plugins: Mutex::default(),
            unit_permits: Semaphore::new(permit_count.min(Semaphore::MAX_PERMITS)),
            limits_all_units: unit_limit.is_some(),
        })
    }

    /// The options of the run.
    pub fn options(&self) -> &Options {
        &self.base.0.options
    }

    /// Creates a project from the result of [`Configuration::from_units`]. `storage` has the units' states, and
    /// `lock_timeout` may extend that of the options.
    pub fn create_project(
        self: &Arc<Self>,
        configuration: Configuration,
        storage: Arc<Storage>,
        lock_timeout: Option<Duration>,
        host: Arc<dyn UnitHost>,
    ) -> Project {
        let unselected = configuration.snapshot.units.iter().filter(|(_, unit)| !unit.is_selected);
        let unselected = unselected.map(|(name, _)| name.clone()).collect_sorted();
        let units = Units { host, loader: self.clone(), unselected };
        self.base.derive_unit_project(configuration, storage, lock_timeout.unwrap_or_default(), units)
    }

    /// Installs the providers that `module` requires, and writes its lock file.
    pub async fn install_providers(
        &self,
        module: &UnitModule,
    ) -> Result<Arc<[InstalledProvider]>, Diagnostics> {
        module.providers.get_or_try_init(|| self.install_with_extra(module, &[])).await.cloned()
    }

    /// Like [`Self::install_providers`], and also installs the `extra` providers that only state refers to.
    pub(crate) async fn install_with_extra(
        &self,
        module: &UnitModule,
        extra: &[ProviderSource],
    ) -> Result<Arc<[InstalledProvider]>, Diagnostics> {
        let mut requirements = module.configuration().requirements.clone();
        requirements.retain(|source| !self.options().providers.contains_key(source));
        let required = requirements.list_with_extra(extra);
        if required.is_empty() {
            return Ok(Arc::default());
        }
        let read_lock_file = || -> Result<String, Diagnostics> {
            Ok(config::read_optional_text(module.directory(), LockFile::FILE_NAME)?.unwrap_or_default())
        };
        let lock_text = read_lock_file()?;
        let mut key = format!("{lock_text}\n{}", module.configuration().dialect.dialect.as_str());
        for (source, requirement) in &required {
            key += &format!("\n{source} {} {}", requirement.constraints, requirement.has_explicit_host);
        }
        for value in &module.install_variables {
            key += &format!("\n{}", value.as_deref().unwrap_or_default());
        }
        let cell = self.installations.lock().entry(key).or_default().clone();
        let installation = cell.get_or_try_init(|| async {
            let _guard = self.install_lock.lock().await;
            let installed = module.installer.install_providers(&requirements, extra).await?;
            Ok::<Installation, Diagnostics>((installed.into(), read_lock_file()?))
        });
        let (installed, new_text) = installation.await?;
        if *new_text != lock_text {
            std::fs::write(module.directory().join(LockFile::FILE_NAME), new_text)
                .map_err(|error| Diagnostic::error("Cannot write the lock file", error.to_string()))?;
        }
        Ok(installed.clone())
    }

    /// Creates the providers of a unit. No process is started yet.
    pub(crate) fn create_plugins(
        &self,
        module: &UnitModule,
        installed: &[InstalledProvider],
        environment: &Arc<Environment>,
    ) -> UnitPlugins {
        let (base, options) = (self.base.plugins(), self.options());
        let mut plugins = UnitPlugins { all: base.create_sibling(), own: Vec::new() };
        // `terraform_remote_state` takes its relative paths and credentials from the storage.
        let storage = Arc::new(Storage::in_memory(module.directory(), Environment::clone(environment)));
        plugins.all.add_factory(ProviderSource::builtin(), builtins::create_provider_factory(storage));
        options
            .providers
            .keys()
            .filter_map(|source| base.get(source))
            .for_each(|plugin| plugins.all.add_plugin(plugin));
        for InstalledProvider { source, executable, checksum, .. } in installed {
            let create_plugin = |directory: &Path, environment| {
                base.create_scoped_plugin(PluginBinary {
                    source: source.clone(),
                    executable: executable.clone(),
                    checksum: checksum.clone(),
                    working_dir: directory.into(),
                    environment,
                    cache_dir: options.cache_dir.clone(),
                    logs: options.provider_logs,
                })
            };
            if is_directory_independent(source) {
                let mut shared = Environment::clone(environment);
                shared.retain(|name, _| !name.starts_with("TF_VAR_"));
                let mut shared_plugins = self.shared_plugins.lock();
                let plugin =
                    shared_plugins.entry((source.clone(), checksum.clone(), shared)).or_insert_with_key(
                        |(.., shared)| create_plugin(&self.base.0.dir, Arc::new(shared.clone())),
                    );
                plugins.all.add_plugin(plugin.clone());
            } else {
                let plugin = create_plugin(module.directory(), environment.clone());
                plugins.own.push(plugin.clone());
                plugins.all.add_plugin(plugin);
            }
        }
        plugins
    }

    /// Waits until a unit with `plugins` may run. The holder must not wait for another unit.
    pub(crate) async fn acquire_permit(&self, plugins: &UnitPlugins) -> Option<SemaphorePermit<'_>> {
        if plugins.own.is_empty() && !self.limits_all_units {
            return None;
        }
        self.unit_permits.acquire().await.ok()
    }
}

fn is_directory_independent(source: &ProviderSource) -> bool {
    let is_public = source.is_in_opentofu_registry() || source.to_opentofu_registry().is_some();
    is_public && source.namespace == "hashicorp" && DIRECTORY_INDEPENDENT_PROVIDERS.contains(&&*source.name)
}
