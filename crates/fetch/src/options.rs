//! The options of an installer.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use config::module::Variable;
use config::settings::Dialect;
use lang::{Diagnostics, Value};

use crate::Progress;

/// A callback that returns the user's value, if any, for a variable of the root module.
pub type ConstValue = dyn Fn(&Variable) -> Result<Option<Value>, Diagnostics> + Send + Sync;

/// A callback that returns the name to show for a file, given its path from the root directory.
pub type DisplayName = dyn Fn(&str) -> String + Send + Sync;

/// The options of an installer.
#[derive(Clone, Default)]
pub struct InstallOptions {
    /// Select the newest allowed versions again, and fetch remote sources again.
    pub upgrade: bool,
    /// Install providers from these directories only, in this and later runs. An empty path clears the setting.
    pub plugin_dirs: Vec<PathBuf>,
    /// Takes providers from this filesystem mirror only, in this run.
    pub filesystem_mirror: Option<PathBuf>,
    /// Takes providers from the network mirror at this URL only, in this run.
    pub network_mirror: Option<String>,
    /// Fail instead of changing a selection in the lock file, and do not add checksums to it.
    pub is_lock_file_read_only: bool,
    /// Also write `.terraform/modules/modules.json` and `.terraform/providers/`, which Terraform's wrappers read.
    pub writes_data_directory: bool,
    /// A callback that receives progress events.
    pub progress: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
    /// The cache of checksums and providers that projects share. The CLI configuration and `TF_PLUGIN_CACHE_DIR`
    /// override it for providers; if none is set, providers are installed in `.cairn/`.
    pub cache_dir: Option<PathBuf>,
    /// Module sources may use variables, so their values are needed while loading.
    pub const_value: Option<Arc<ConstValue>>,
    /// The value of `terraform.workspace` in module sources. Defaults to `default`.
    pub workspace: Option<lang::Str>,
    /// The value of `path.cwd` in module sources. Defaults to the root directory.
    pub working_directory: Option<PathBuf>,
    /// The called modules whose deprecations are reported.
    pub deprecations: DeprecationFilter,
    /// The dialect of the name under which the program was invoked, if that is `terraform` or `tofu`.
    pub invoked_as: Option<Dialect>,
    /// Whether the root module includes its `.tfquery.hcl` and `.tfquery.json` files.
    pub includes_query_files: bool,
    /// Unsaved files. If set, only installed modules and providers are used, and the project is not modified.
    pub overlay: Option<Arc<crate::Overlay>>,
    /// Names the original of each file, if the root directory is a copy.
    pub display_name: Option<Arc<DisplayName>>,
    /// The sources of the other installers of this run.
    pub shared_sources: Option<Arc<crate::SharedSources>>,
    /// Replaces the process's environment variables.
    pub environment: Option<BTreeMap<String, String>>,
}

impl InstallOptions {
    /// Whether downloads and writes in the project are forbidden.
    pub fn is_read_only(&self) -> bool {
        self.overlay.is_some()
    }
}

/// Selects the called modules whose deprecated variables and outputs cause warnings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DeprecationFilter {
    /// Every module.
    #[default]
    All,
    /// The modules that are not in a downloaded package.
    Local,
    /// No module.
    None,
}
