//! Options of a project and of a plan.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use backends::terraform::read_selected_workspace;
use config::early::RootValues;
use install::{InstallOptions, Installer};
use lang::{CollectSorted, Hint, Str};
use providers::ProviderFactory;
use stackaddrs::{ConfigProvider, ProviderSource};
use state::PlanMode;
use tokio_util::sync::CancellationToken;

use crate::variables::Variable;
use crate::{Event, EventKind, Events, Storage};

/// Options for all operations on one [`Project`](crate::Project).
#[derive(Clone)]
pub struct Options {
    /// The handler of diagnostics and progress events.
    pub events: Events,
    /// How modules and providers are installed. Progress goes to `events`.
    pub install: InstallOptions,
    /// Values for the root variables that early evaluation reads, which loading needs. Plans must use the same values.
    pub constants: Vec<Variable>,
    /// Providers that replace installed ones, by source address.
    pub providers: BTreeMap<ProviderSource, Arc<dyn ProviderFactory>>,
    /// Overrides the storage that `cairn.hcl` and the environment select, for example with
    /// [`Storage::in_memory`]. Projects that share it share their state.
    pub storage: Option<Arc<Storage>>,
    /// The options for Terraform's state, which a root module may use in place. They do not apply to `storage`.
    pub state: backends::StateOptions,
    /// Providers that serve all instances of a single `provider` block of a stack, by the block's address, such as
    /// `stack.network.provider["hashicorp/aws"].main`. An address that matches no block is an error.
    ///
    /// The source must still be installed or in `providers`: it validates modules and serves provider functions.
    pub provider_overrides: BTreeMap<ConfigProvider, Arc<dyn ProviderFactory>>,
    /// The cache of providers, their schemas and the key for digests of secrets. Defaults to the user's cache
    /// directory.
    pub cache_dir: Option<PathBuf>,
    /// The value of `path.cwd`: the directory in which the command was started. Defaults to the project directory.
    pub working_directory: Option<PathBuf>,
    /// The maximum number of concurrent provider calls and provisioners, combined.
    pub parallelism: Option<NonZeroUsize>,
    /// Cancellation prevents new changes, asks providers to stop, and records their responses. Keep awaiting the
    /// operation: it returns once they are recorded.
    pub cancel: CancellationToken,
    /// The timeout for acquiring the state lock.
    pub lock_timeout: Duration,
    /// In OpenTofu's dialect, a destroy that forgets objects fails after its apply, unless this is set.
    pub suppress_forget_errors: bool,
    /// Whether providers write their logs, which go to `tracing`.
    pub provider_logs: bool,
    /// The environment variables: the source of `TF_VAR_*`, store values and identity tokens. Child processes
    /// inherit them, except for Cairn's own secrets. Defaults to this process's environment.
    pub environment: BTreeMap<String, String>,
    /// Formats the hints of diagnostics that are kept as plain text: a plan's warnings, and the diagnostics that
    /// deployment rules read. Events keep their typed hints. Defaults to the neutral phrase.
    pub format_hint: fn(&Hint) -> String,
    /// Computes the causes that each plan stores, from the plan, its prior state, its configuration and whether it
    /// is a later round of an apply.
    pub find_causes: Option<FindCauses>,
    /// The hooks of a test run. Set by [`Project::create_test_run`](crate::Project::create_test_run).
    pub interceptor: Option<Arc<dyn modeval::Interceptor>>,
    /// Whether a root module may have ephemeral outputs, which only an `interceptor` can read.
    pub allows_ephemeral_outputs: bool,
}

type FindCauses =
    fn(&state::Plan, &state::State, &config::tree::Configuration, bool) -> Vec<state::PlanCause>;

impl Default for Options {
    fn default() -> Self {
        let environment = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .collect_sorted();
        Self {
            events: Events::default(),
            install: InstallOptions::default(),
            constants: Vec::new(),
            providers: BTreeMap::new(),
            storage: None,
            state: backends::StateOptions::default(),
            provider_overrides: BTreeMap::new(),
            cache_dir: providers::find_cache_dir(),
            working_directory: None,
            parallelism: None,
            cancel: CancellationToken::new(),
            lock_timeout: Duration::ZERO,
            suppress_forget_errors: false,
            provider_logs: false,
            environment,
            format_hint: Hint::to_string,
            find_causes: None,
            interceptor: None,
            allows_ephemeral_outputs: false,
        }
    }
}

impl Options {
    /// Returns the value of `terraform.workspace` in early evaluation.
    pub(crate) fn select_workspace(&self, dir: &Path) -> Str {
        self.state.workspace.clone().unwrap_or_else(|| read_selected_workspace(dir, &self.environment)).into()
    }

    /// Creates the installer that a project in the absolute directory `dir` uses, to load its configuration without
    /// installing providers.
    pub fn create_installer(&self, dir: &Path) -> Installer {
        let mut install = self.install.clone();
        install.environment.get_or_insert_with(|| self.environment.clone());
        install.cache_dir = install.cache_dir.or_else(|| self.cache_dir.clone());
        install.working_directory = install.working_directory.or_else(|| self.working_directory.clone());
        install.workspace.get_or_insert_with(|| self.select_workspace(dir));
        let events = self.events.clone();
        install.progress = Some(Arc::new(move |step| {
            events.emit_event(Event { deployment: None, kind: EventKind::Install(step) })
        }));
        let constants = self.to_constant_sources(dir);
        install.const_value = Some(Arc::new(move |decl| constants.find_value(decl)));
        Installer::new(dir.into(), install)
    }

    pub(crate) fn to_constant_sources(&self, dir: &Path) -> RootValues {
        RootValues {
            dir: dir.into(),
            environment: self.environment.clone(),
            arguments: self.constants.clone(),
        }
    }
}

/// Options for one plan.
#[derive(Clone, Default)]
pub struct PlanOptions {
    /// A deployment with `destroy = true` turns the normal mode into destroy.
    pub mode: PlanMode,
    /// Addresses of stacks, components, modules or resources to limit the plan to.
    pub targets: Vec<String>,
    /// Addresses to omit from the plan, with their dependents or, when destroying, their dependencies. It cannot be
    /// combined with `targets`.
    pub excludes: Vec<String>,
    /// Files with more `targets`, relative to the project's directory. Each line is an address or a `#` comment.
    pub target_files: Vec<String>,
    /// The same for `excludes`.
    pub exclude_files: Vec<String>,
    /// Addresses of resource instances to replace.
    pub replace: Vec<String>,
    /// Uses the stored objects without refreshing them.
    pub skip_refresh: bool,
    /// Refreshes an object only if planning against its stored state yields a change.
    pub minimal_refresh: bool,
    /// The address of an action to invoke, instead of planning changes. `targets` then selects among the resource
    /// instances for which an action that references `caller` runs.
    pub invoke: Option<String>,
    /// A new file, relative to the project directory, to which [`Deployment::plan`](crate::Deployment::plan) writes
    /// a `resource` block for each undeclared import target.
    pub generate_config_out: Option<PathBuf>,
    /// Skips each component instance whose sources, file inputs, inputs and provider settings are unchanged since
    /// its last apply. Drift in those instances is not detected.
    pub changed_only: bool,
    /// Sources of root variable values. Later entries take precedence.
    pub variables: Vec<Variable>,
}
