//! The entry point: loading and installing for one root directory.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use config::tree::{LoadResult, Requirements, Snapshot};
use config::{Constraints, Package, Version};
use fetch::{Context, providers};
use lang::{Diagnostic, Diagnostics};
use stackaddrs::ProviderSource;

use crate::{InstallOptions, InstalledProvider, load};

/// Loads the configuration in one directory, and installs missing modules and providers.
///
/// `init` calls [`Self::load_configuration`] and then [`Self::install_providers`].
#[derive(Clone)]
pub struct Installer(Arc<Context>);

impl Installer {
    /// Creates an installer for the configuration in `dir`, without reading any file.
    pub fn new(dir: PathBuf, options: InstallOptions) -> Self {
        Self(Arc::new(Context::new(dir, options)))
    }

    /// Reads the root directory and every source that is reachable from it.
    pub async fn load_configuration(&self) -> LoadResult {
        self.run_blocking(load::load_from_disk).await
    }

    /// Reads the module at `source`, relative to the root directory, as a root module.
    pub async fn load_module_as_root(&self, source: &config::SourceRef) -> LoadResult {
        let source = source.clone();
        self.run_blocking(move |context| load::load_module_as_root(context, &source)).await
    }

    /// Reproduces the load that recorded `snapshot`. Its remote packages are installed at the recorded versions,
    /// because modules may read other files from them.
    pub async fn load_snapshot(&self, snapshot: &Snapshot) -> LoadResult {
        let snapshot = snapshot.clone();
        self.run_blocking(move |context| load::load_from_snapshot(&snapshot, Some(context))).await
    }

    /// Copies the files of the module at `source` to the root directory, which must have no module files.
    pub async fn copy_module(&self, source: &str) -> Result<(), Diagnostics> {
        let source = source.to_owned();
        let copied = self.run_blocking(move |context| load::copy_module(context, &source)).await;
        copied.map_err(|detail| vec![Diagnostic::error("Cannot copy the module", detail)])
    }

    /// Installs `package` unless it is on disk, and returns the directory of its files. Blocks. The error is the
    /// detail of a diagnostic.
    pub fn fetch_package(&self, package: &Package, version: &Constraints) -> Result<PathBuf, String> {
        load::fetch_package_directory(&self.0, package, version)
    }

    /// Finds or installs the providers in `requirements` and in `extra`, such as those that only the state refers
    /// to. Each is verified against the lock file, to which new providers are added.
    pub async fn install_providers(
        &self,
        requirements: &Requirements,
        extra: &[ProviderSource],
    ) -> Result<Vec<InstalledProvider>, Diagnostics> {
        let required = requirements.list_with_extra(extra);
        self.run_blocking(move |context| providers::install_providers(context, &required)).await
    }

    /// Links each of `installed` that the lock file selects into Terraform's data directory. Blocks.
    pub fn link_providers(&self, installed: &[InstalledProvider]) -> Result<(), Diagnostics> {
        providers::link_providers(&self.0, installed)
    }

    /// Adds the checksums for `platforms`, such as `darwin_arm64`, to the lock file. An empty list means the
    /// current platform.
    pub async fn lock_platforms(
        &self,
        requirements: &Requirements,
        platforms: &[String],
    ) -> Result<(), Diagnostics> {
        let (required, platforms) = (requirements.list_with_extra(&[]), platforms.to_vec());
        self.run_blocking(move |context| providers::lock_platforms(context, &required, platforms)).await
    }

    /// Writes the archives for `platforms` to the directory `mirror`, with the indexes of a network mirror. Returns
    /// the versions, which are those of the lock file if `uses_lock_file` is set.
    pub async fn mirror_providers(
        &self,
        requirements: &Requirements,
        mirror: &Path,
        platforms: &[String],
        uses_lock_file: bool,
    ) -> Result<Vec<(ProviderSource, Version)>, Diagnostics> {
        let (required, mirror, platforms) =
            (requirements.list_with_extra(&[]), mirror.to_owned(), platforms.to_vec());
        self.run_blocking(move |context| {
            providers::export_mirror(context, &required, &mirror, platforms, uses_lock_file)
        })
        .await
    }

    async fn run_blocking<T: Send + 'static>(&self, task: impl FnOnce(&Context) -> T + Send + 'static) -> T {
        let context = Arc::clone(&self.0);
        match tokio::task::spawn_blocking(move || task(&context))
            .await
            .map_err(|error| error.try_into_panic())
        {
            Ok(result) => result,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The task was cancelled: the runtime is shutting down, and will drop the caller too.
            Err(Err(_)) => std::future::pending().await,
        }
    }
}
