//! Projects whose components are units.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use backends::Storage;
use config::tree::Configuration;

use super::loaded::LoadedConfiguration;
use super::{Project, ProjectInner, ValidationCache};
use crate::Options;
use crate::report::Reporter;
use crate::tree::Units;

impl Project {
    /// Creates a project that has providers and options, but no configuration or state.
    pub(crate) fn create_empty(directory: &Path, options: Options) -> Self {
        let reporter = Reporter::with_hint_format(options.events.clone(), options.format_hint);
        let storage = Arc::new(Storage::in_memory(directory, options.environment.clone()));
        let configuration = Configuration::from_units(Default::default(), Default::default());
        let installer = options.create_installer(directory);
        Self::new(directory.into(), storage, options, configuration, installer, reporter)
    }

    /// Returns a project for `configuration` that shares the providers and the reporter of this one.
    pub(crate) fn derive_unit_project(
        &self,
        configuration: Configuration,
        storage: Arc<Storage>,
        lock_timeout: Duration,
        units: Units,
    ) -> Self {
        let ProjectInner { dir, options, reporter, providers, .. } = &*self.0;
        configuration.warnings.iter().for_each(|warning| reporter.report_diagnostic(warning.clone()));
        Self(Arc::new(ProjectInner {
            dir: dir.clone(),
            options: Options { lock_timeout: lock_timeout.max(options.lock_timeout), ..options.clone() },
            variables: Default::default(),
            reporter: reporter.clone(),
            secrets: options
                .cache_dir
                .as_ref()
                .map(|dir| providers::KeyedHash::new(dir.join("fingerprint-key"))),
            providers: providers.clone(),
            validation_cache: ValidationCache::default(),
            loaded: Arc::new(LoadedConfiguration::from_units(configuration, units)),
            storage,
        }))
    }

    /// Whether the project's components are units.
    pub fn has_units(&self) -> bool {
        !self.configuration().snapshot.unit_options.is_empty()
    }
}
