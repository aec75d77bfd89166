//! The options of a run that apply to every unit, and their equivalents in the environment.

use std::path::Path;
use std::sync::Arc;

use super::{Environment, HookOutput};
use crate::source::SourceOverrides;

/// A callback that receives each line that a hook prints.
pub type OutputCallback = dyn Fn(&HookOutput<'_>) + Send + Sync;

/// The options of a [`Preparer`](super::Preparer).
#[derive(Clone, Default)]
pub struct UnitOptions {
    /// The process's environment variables.
    pub environment: Environment,
    /// The run's command, whose `env_vars` apply to the backend. Empty means `plan`.
    pub command: String,
    /// Replaces the source of every unit, like `TG_SOURCE`.
    pub source: Option<String>,
    /// Replaces sources by address, like `TG_SOURCE_MAP`.
    pub source_map: Vec<(String, String)>,
    /// Fetches remote sources again, like `TG_SOURCE_UPDATE`.
    pub source_update: bool,
    /// `-var=NAME=VALUE` and `-var-file=PATH` arguments, which take precedence over `extra_arguments`.
    pub arguments: Vec<String>,
    /// The options with which sources are fetched.
    pub install: install::InstallOptions,
    /// Returns whether the run was interrupted, which interrupts the hooks that are running.
    pub is_interrupted: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
    /// Receives the output of hooks.
    pub on_output: Option<Arc<OutputCallback>>,
}

impl UnitOptions {
    /// Returns the overrides for a run in the directory `root`.
    pub(super) fn get_overrides<'a>(&'a self, root: &'a Path) -> SourceOverrides<'a> {
        let Self { environment, source, source_map, .. } = self;
        SourceOverrides { root, environment, source: source.as_deref(), source_map }
    }

    /// Returns the value of `TG_name`, or of its older spelling.
    pub(super) fn get_variable(&self, name: &str) -> Option<&str> {
        crate::settings::find_setting(&self.environment, name)
    }

    pub(super) fn updates_sources(&self) -> bool {
        self.source_update || crate::settings::is_enabled(&self.environment, "SOURCE_UPDATE")
    }
}
