//! Projects for test runs, which share one set of providers and compiled modules.

use std::path::PathBuf;
use std::sync::Arc;

use backends::Storage;
use config::SourceRef;
use config::tree::Configuration;
use lang::Failed;
use modeval::Interceptor;
use tokio::sync::OnceCell;

use super::loaded::LoadedConfiguration;
use super::{Project, ProjectInner, ValidationCache};
use crate::report::{Reporter, collect_results};
use crate::variables::collect_declarations;
use crate::{Events, Options};

impl Project {
    /// Like [`Project::load`], but also loads each of `modules` as a root module and installs its providers.
    /// Returns their configurations in the same order.
    pub async fn load_with_modules(
        dir: impl Into<PathBuf>,
        options: Options,
        modules: &[SourceRef],
    ) -> Result<(Self, Vec<Configuration>), Failed> {
        let (project, errors) = Self::read_configuration(dir.into(), options, None).await?;
        let ProjectInner { dir, options, providers, reporter, .. } = &*project.0;
        reporter.check_diagnostics(errors)?;
        let mut results = Vec::new();
        for source in modules {
            let result = providers.installer.load_module_as_root(source).await.into_result();
            results.push(result.map_err(|errors| reporter.report_errors(errors)));
        }
        let configurations: Vec<Configuration> = collect_results(results)?;
        let mut requirements = project.configuration().requirements.clone();
        configurations.iter().for_each(|configuration| requirements.add_all(&configuration.requirements));
        requirements.retain(|source| !options.providers.contains_key(source));
        let installed = providers.install_binaries(&requirements, &[], dir, options).await;
        installed.map_err(|errors| reporter.report_errors(errors))?;
        Ok((project, configurations))
    }

    /// Returns a validated project for `configuration` that shares the providers of this one. Its diagnostics
    /// go to `events`.
    pub async fn validate_variant(
        &self,
        configuration: Configuration,
        events: Events,
    ) -> Result<Self, Failed> {
        let loaded = Arc::new(LoadedConfiguration::new(configuration));
        let options = Options { events, allows_ephemeral_outputs: true, ..self.0.options.clone() };
        let variant =
            self.derive_project(loaded, options, self.0.storage.clone(), ValidationCache::default());
        variant.ensure_validated().await.map(|()| variant)
    }

    /// Returns the project of one test run of this validated project. It uses `storage` as it is, without the
    /// checks that protect a production state, and publishes no outputs.
    pub fn create_test_run(
        &self,
        events: Events,
        storage: Arc<Storage>,
        interceptor: Arc<dyn Interceptor>,
    ) -> Self {
        let options = Options { events, interceptor: Some(interceptor), ..self.0.options.clone() };
        let validated =
            ValidationCache { configuration: OnceCell::from(Ok(())), ..ValidationCache::default() };
        self.derive_project(self.0.loaded.clone(), options, storage, validated)
    }

    pub(crate) fn is_test_run(&self) -> bool {
        self.0.options.interceptor.is_some()
    }

    fn derive_project(
        &self,
        loaded: Arc<LoadedConfiguration>,
        options: Options,
        storage: Arc<Storage>,
        validation_cache: ValidationCache,
    ) -> Self {
        Self(Arc::new(ProjectInner {
            dir: self.0.dir.clone(),
            variables: collect_declarations(&loaded.configuration.root),
            reporter: Reporter::with_hint_format(options.events.clone(), options.format_hint),
            // Only `changed_only` compares the digests of secrets.
            secrets: None,
            providers: self.0.providers.clone(),
            options,
            storage,
            validation_cache,
            loaded,
        }))
    }
}
