//! The components that loading and installing share.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::InstallOptions;
use crate::cli_config::LazyCliConfig;
use crate::environment::InstallEnvironment;
use crate::net::{HttpClient, ServiceDiscovery};

/// The components of one installer. Each reads files or opens connections only on first use.
pub struct Context {
    /// The root directory and the options.
    pub environment: Arc<InstallEnvironment>,
    pub(crate) cli_config: Arc<LazyCliConfig>,
    pub(crate) http: Arc<HttpClient>,
    pub(crate) services: ServiceDiscovery,
    /// Held while the lock file is read, changed and written.
    pub(crate) lock_file_mutex: Mutex<()>,
}

impl Context {
    /// Creates the components for the root directory `root`.
    pub fn new(root: PathBuf, options: InstallOptions) -> Self {
        let environment = Arc::new(InstallEnvironment::new(root, options));
        let cli_config = Arc::new(LazyCliConfig::new(Arc::clone(&environment)));
        let http = Arc::new(HttpClient::new(Arc::clone(&environment)));
        let services =
            ServiceDiscovery::new(Arc::clone(&environment), Arc::clone(&cli_config), Arc::clone(&http));
        Self { environment, cli_config, http, services, lock_file_mutex: Mutex::default() }
    }
}
