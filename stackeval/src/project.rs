//! A loaded project directory and the data that its deployments share.

mod analyzer;
mod instance_counts;
mod loaded;
mod registry;
mod storage;
mod testing;
mod units;
mod unset_variables;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use backends::Storage;
use config::tree::{Configuration, LoadResult, Snapshot};
use install::{InstalledProvider, Installer};
use lang::{Diagnostic, Failed, Host, Str};
use modeval::{Environment, ProviderFunctions};
use providers::{KeyedHash, Limits, Parallelism, Plugins};
use stackaddrs::ProviderSource;
use state::{Plan, Values};
use tokio::sync::OnceCell;

pub use self::analyzer::Analyzer;
use self::loaded::LoadedConfiguration;
use self::registry::ProviderRegistry;
pub use self::storage::open_storage;
use crate::eval::{Main, PhaseContext};
use crate::report::Reporter;
use crate::tree::Tree;
use crate::variables::{Declarations, collect_declarations};
use crate::{EventKind, Options, Outline, Phase, bindings};

/// A stack or a root module with its providers. Clones share the configuration, caches and provider processes.
#[derive(Clone)]
pub struct Project(pub(crate) Arc<ProjectInner>);

/// The data that the clones of a [`Project`] share.
pub(crate) struct ProjectInner {
    pub dir: PathBuf,
    pub options: Options,
    pub variables: Declarations,
    pub storage: Arc<Storage>,
    /// Reports the diagnostics that belong to no deployment.
    pub reporter: Reporter,
    /// The machine-local key for digests of secrets. `None` without a cache directory.
    pub secrets: Option<KeyedHash>,
    pub providers: Arc<ProviderRegistry>,
    pub validation_cache: ValidationCache,
    loaded: Arc<LoadedConfiguration>,
}

/// The results of the checks that run once per project.
#[derive(Default)]
pub(crate) struct ValidationCache {
    configuration: OnceCell<Result<(), Failed>>,
    pub undeclared_deployments: OnceCell<Result<(), Failed>>,
}

/// Fetches the modules and providers that the directory needs, and writes its lock file.
pub async fn init(dir: impl Into<PathBuf>, options: Options) -> Result<Vec<InstalledProvider>, Failed> {
    let (project, errors) = Project::read_configuration(dir.into(), options, None).await?;
    project.0.reporter.check_diagnostics(errors)?;
    project.install_providers(Vec::new(), &project.0.reporter).await
}

impl Project {
    /// Loads the configuration in `dir` and installs any missing modules and providers.
    pub async fn load(dir: impl Into<PathBuf>, options: Options) -> Result<Self, Failed> {
        let (project, errors) = Self::read_configuration(dir.into(), options, None).await?;
        project.report_load_errors(errors)?;
        project.check_provider_overrides()?;
        project.install_providers(Vec::new(), &project.0.reporter).await?;
        Ok(project)
    }

    /// Reports `errors` with the compile errors of the files that did parse, so that one run shows all errors.
    fn report_load_errors(&self, errors: Vec<Diagnostic>) -> Result<(), Failed> {
        let reporter = &self.0.reporter;
        reporter
            .check_diagnostics(errors)
            .map_err(|_| reporter.report_errors(self.get_tree().diagnostics.clone()))
    }

    /// Loads the configuration snapshot in `plan`, ignoring the configuration files in `dir`. The state store is
    /// that of `dir`.
    pub async fn for_plan(
        dir: impl Into<PathBuf>,
        plan: &Plan,
        mut options: Options,
    ) -> Result<Self, Failed> {
        // The `backend` block may read the workspace and variables, which must have their planned values.
        options.state.workspace = Some(plan.header.deployment.to_string());
        let planned = plan.header.variables.iter().filter(|(_, value)| !value.is_null());
        options.constants.extend(
            planned.map(|(name, value)| crate::Variable::Value { name: name.clone(), value: value.clone() }),
        );
        let (project, errors) =
            Self::read_configuration(dir.into(), options, Some(&plan.header.configuration)).await?;
        project.0.reporter.check_diagnostics(errors)?;
        project.check_provider_overrides()?;
        project
            .install_providers(plan.header.provider_checksums.keys().cloned().collect(), &project.0.reporter)
            .await?;
        Ok(project)
    }

    async fn read_configuration(
        dir: PathBuf,
        mut options: Options,
        snapshot: Option<&String>,
    ) -> Result<(Self, Vec<Diagnostic>), Failed> {
        let reporter = Reporter::with_hint_format(options.events.clone(), options.format_hint);
        let dir =
            std::path::absolute(&dir).map_err(|error| reporter.report_failure("Invalid directory", error))?;
        config::environment::register_credentials(&options.environment);
        let installer = options.create_installer(&dir);
        let LoadResult { configuration, errors } = match snapshot {
            None => installer.load_configuration().await,
            Some(text) => {
                let snapshot: Snapshot = serde_json::from_str(text)
                    .map_err(|error| reporter.report_failure("Damaged plan", error))?;
                if !snapshot.unit_options.is_empty() {
                    let detail = "It was made for a Terragrunt tree, and this directory is not one.";
                    return Err(reporter.report_failure("Cannot apply this plan", detail));
                }
                installer.load_snapshot(&snapshot).await
            }
        };
        if snapshot.is_none() {
            reporter.check_diagnostics(configuration.warnings.iter().cloned())?;
        }
        let storage = match options.storage.take() {
            Some(storage) => storage,
            None => storage::open_configured_storage(&dir, &options, &configuration)
                .map_err(|errors| reporter.report_errors(errors))?
                .into(),
        };
        Ok((Self::new(dir, storage, options, configuration, installer, reporter), errors))
    }

    fn new(
        dir: PathBuf,
        storage: Arc<Storage>,
        options: Options,
        configuration: Configuration,
        installer: Installer,
        reporter: Reporter,
    ) -> Self {
        let plugins =
            Plugins::new(Limits { parallelism: Parallelism::new(options.parallelism), ..Limits::default() });
        plugins.add_factory(ProviderSource::builtin(), builtins::create_provider_factory(storage.clone()));
        options
            .providers
            .iter()
            .for_each(|(source, factory)| plugins.add_factory(source.clone(), factory.clone()));
        Self(Arc::new(ProjectInner {
            variables: collect_declarations(&configuration.root),
            storage,
            providers: Arc::new(ProviderRegistry::new(plugins, installer, &options)),
            secrets: options.cache_dir.as_ref().map(|dir| KeyedHash::new(dir.join("fingerprint-key"))),
            validation_cache: ValidationCache::default(),
            loaded: Arc::new(LoadedConfiguration::new(configuration)),
            dir,
            options,
            reporter,
        }))
    }

    /// Installs the providers that the configuration requires, and the `extra` ones that only state refers to.
    pub(crate) async fn install_providers(
        &self,
        mut extra: Vec<ProviderSource>,
        reporter: &Reporter,
    ) -> Result<Vec<InstalledProvider>, Failed> {
        let ProjectInner { dir, options, providers, .. } = &*self.0;
        let mut requirements = self.configuration().requirements.clone();
        requirements.retain(|source| !options.providers.contains_key(source));
        extra.retain(|source| !options.providers.contains_key(source));
        providers
            .install_binaries(&requirements, &extra, dir, options)
            .await
            .map_err(|errors| reporter.report_errors(errors))
    }

    /// Rejects each override that matches no `provider` block, because the real provider would run instead.
    fn check_provider_overrides(&self) -> Result<(), Failed> {
        let addrs = self.0.options.provider_overrides.keys();
        let unmatched =
            addrs.filter(|addr| !self.get_tree().root.declares_provider(addr.stack.steps(), addr));
        self.0.reporter.check_diagnostics(unmatched.map(|addr| {
            let detail =
                format!("`Options::provider_overrides` has the key {addr}, which no stack declares.");
            Diagnostic::error("Invalid provider override", detail)
        }))
    }

    /// The loaded configuration.
    pub fn configuration(&self) -> &Configuration {
        &self.0.loaded.configuration
    }

    /// The dialect of the configuration.
    pub fn dialect(&self) -> lang::Dialect {
        self.configuration().dialect.dialect
    }

    /// The state storage. It also saves and loads plans, which are encrypted if the state is.
    pub fn storage(&self) -> &Storage {
        &self.0.storage
    }

    /// The token of [`Options::cancel`].
    pub fn get_cancellation_token(&self) -> &tokio_util::sync::CancellationToken {
        &self.0.options.cancel
    }

    /// The providers that the configuration uses.
    pub fn plugins(&self) -> &Plugins {
        &self.0.providers.plugins
    }

    /// Checks every declaration. It needs providers' schemas, but no variables, bindings or state.
    pub async fn validate(&self) -> Result<(), Failed> {
        let reporter = self.0.reporter.start_operation(None);
        let deployment_inputs = self.run_validation(&reporter, true).await?;
        self.check_reference_types(&reporter, deployment_inputs).await
    }

    /// Validates the configuration and returns its static dependency graph.
    pub async fn outline(&self) -> Result<Outline, Failed> {
        self.ensure_validated().await?;
        let main = self.create_validation_evaluator(&self.0.reporter.start_operation(None), false);
        main.run_to_completion(main.build_outline()).await
    }

    /// Shuts down the provider processes. A later operation starts new ones.
    pub async fn close(&self) {
        self.0.providers.plugins.shut_down_processes().await;
    }

    /// Starts the providers and validates the configuration. The result is cached for all deployments and rounds.
    pub(crate) async fn prepare_for_planning(&self) -> Result<(), Failed> {
        self.prelaunch_providers();
        self.ensure_validated().await
    }

    async fn ensure_validated(&self) -> Result<(), Failed> {
        *self
            .0
            .validation_cache
            .configuration
            .get_or_init(async || self.run_validation(&self.0.reporter, false).await.map(drop))
            .await
    }

    /// Runs the validate phase. With `ask_providers`, returns the statically known inputs of each deployment.
    async fn run_validation(
        &self,
        reporter: &Reporter,
        ask_providers: bool,
    ) -> Result<BTreeMap<Str, Values>, Failed> {
        reporter.emit_event(EventKind::PhaseStarted { phase: Phase::Validate });
        let compiled = reporter.check_diagnostics(self.get_tree().diagnostics.iter().cloned());
        let main = self.create_validation_evaluator(reporter, ask_providers);
        let validated = main.run_to_completion(main.validate_configuration(ask_providers)).await;
        main.drop_in_background();
        compiled.and(validated).and(bindings::validate_deployments(self, reporter, ask_providers))
    }

    fn create_validation_evaluator(&self, reporter: &Reporter, ask_providers: bool) -> Arc<Main> {
        let host = Host::new(self.0.dir.clone(), Phase::Validate, None);
        let environment = self.create_environment(config::DEFAULT_DEPLOYMENT.into(), host, BTreeMap::new());
        let work = PhaseContext::Validate { ask_providers, checks_reference_types: false };
        Arc::new(Main::new(
            work,
            self.get_tree().clone(),
            environment,
            reporter.clone(),
            Arc::default(),
            Default::default(),
        ))
    }

    /// Launches every provider in the background.
    pub(crate) fn prelaunch_providers(&self) {
        // A mock needs no process, and a unit's are started once it is bound.
        if self.is_test_run() || self.has_units() {
            return;
        }
        let counts = instance_counts::estimate_instance_counts(&self.configuration().root);
        for plugin in self.0.providers.plugins.list_plugins() {
            plugin.expect_instances(counts.get(plugin.source()).copied().unwrap_or(1));
            plugin.start_in_background();
        }
    }

    pub(crate) fn get_tree(&self) -> &Arc<Tree> {
        self.0.loaded.get_tree()
    }

    /// Returns the configuration snapshot as the JSON text that a plan stores.
    pub(crate) fn serialize_snapshot(&self) -> Result<&String, serde_json::Error> {
        self.0.loaded.serialize_snapshot()
    }

    /// Creates the module environment of one phase. `function_results` has the digests that provider function calls
    /// must reproduce.
    pub(crate) fn create_environment(
        &self,
        deployment: Str,
        host: Host,
        function_results: BTreeMap<String, String>,
    ) -> Arc<Environment> {
        let interceptor = self.0.options.interceptor.clone().filter(|_| host.phase() != Phase::Validate);
        let host =
            host.with_branch_log(interceptor.as_ref().and_then(|interceptor| interceptor.get_branch_log()));
        Arc::new(Environment {
            interceptor,
            allows_ephemeral_outputs: self.0.options.allows_ephemeral_outputs,
            plugins: self.0.providers.plugins.clone(),
            host: Arc::new(host.with_dialect(self.dialect())),
            functions: ProviderFunctions::new(self.0.providers.plugins.clone(), function_results),
            root_dir: self.0.dir.clone(),
            paths: modeval::Paths::new(
                self.configuration().call_directories.clone(),
                &self.0.dir,
                self.0.options.working_directory.as_ref().unwrap_or(&self.0.dir),
            ),
            variables: self.0.providers.environment_variables.clone(),
            provisioner: Arc::new(builtins::BuiltinProvisioner),
            workspace: deployment,
            cancel: self.0.options.cancel.clone(),
            parallelism: self.0.options.parallelism,
        })
    }
}
