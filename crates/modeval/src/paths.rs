//! The values of `path.module`, `path.root` and `path.cwd`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use config::tree::{CallDirectories, CallKey};
use lang::Str;
use parking_lot::Mutex;

/// The directories from which the path values of one phase are computed.
#[derive(Default)]
pub struct Paths {
    pub(crate) call_directories: Arc<CallDirectories>,
    pub(crate) root_directory: Str,
    pub(crate) working_directory: Str,
    /// The evaluated paths that differ from their legacy value, keyed by the legacy value.
    pub(crate) changed_paths: Mutex<BTreeMap<Str, BTreeSet<Str>>>,
}

/// The settings from which the path values of one component instance are computed.
#[derive(Clone, Default)]
pub struct InstancePaths {
    /// The key of the instance's root module.
    pub key: CallKey,
    /// Selects the values of Cairn 0.1.0, which stored objects may depend on: all calls of a package share one
    /// directory, and `path.cwd` is the root directory.
    pub is_legacy: bool,
}

impl Paths {
    /// Creates the paths of one phase. `working_directory` is the value of `path.cwd`.
    pub fn new(
        call_directories: Arc<CallDirectories>,
        root_directory: &Path,
        working_directory: &Path,
    ) -> Self {
        let [root_directory, working_directory] =
            [root_directory, working_directory].map(|path| Str::from(&*path.to_string_lossy()));
        Self { call_directories, root_directory, working_directory, changed_paths: Mutex::default() }
    }

    /// Returns the evaluated paths that differ from their legacy value, keyed by the legacy value.
    pub fn get_changed_paths(&self) -> BTreeMap<Str, BTreeSet<Str>> {
        self.changed_paths.lock().clone()
    }
}
