//! Substitutes the mocks and overrides of one run, and records its results.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use config::settings::Dialect;
use config::tree::Root;
use lang::{BranchLog, Diagnostic, Phase, Step, Str, Value};
use modeval::{ConditionRecord, InterceptedObject, Interceptor};
use providers::{Lease, ProviderInstance};
use stackaddrs::{ComponentInstance, Mode, ModuleInstance, ProviderSource};
use state::CheckStatus;

use super::SetupError;
use super::recorder::{Failure, Recorder};
use crate::file::FileRunner;
use crate::file::state::{Origin, Origins, TestState};
use crate::isolation::is_state_only;
use crate::mock::{Generator, MockObject, MockValues, Overrides, evaluate_overrides, find_override};
use crate::providers::StartedProvider;
use crate::schedule::{ScheduledRun, list_assertion_references};

/// The hooks of one run, or of the cleanup after it.
pub(crate) struct RunInterceptor {
    pub recorder: Recorder,
    /// A mock provider served an object that a real provider created, so this run could not destroy it.
    pub mocks_real_objects: AtomicBool,
    run_name: Str,
    dialect: Dialect,
    is_stack: bool,
    is_cleanup: bool,
    is_isolated: bool,
    providers: BTreeMap<(ProviderSource, Option<Str>), StartedProvider>,
    /// The overrides of the run, followed by those of the file.
    overrides: Overrides,
    generator: Arc<Generator>,
    /// `None` if the state has no real objects.
    origins: Option<Arc<Origins>>,
    /// If the run has targets, the addresses that its assertions start with.
    observed_addresses: Option<BTreeSet<String>>,
}

impl RunInterceptor {
    /// Starts the providers of `scheduled`, and evaluates its overrides.
    pub async fn start_providers(
        runner: &FileRunner,
        scheduled: &ScheduledRun,
        state: &TestState,
        is_cleanup: bool,
    ) -> Result<Self, SetupError> {
        let (run, mut providers) = (&scheduled.run, BTreeMap::new());
        for assignment in &scheduled.assignments {
            let started = runner
                .providers
                .start_provider(assignment, runner.suite.project.plugins(), &runner.scope)
                .await;
            let key = (assignment.source.clone(), assignment.name.alias.clone());
            providers.insert(key, started.map_err(SetupError::File)?);
        }
        let overrides = evaluate_overrides(run.overrides.iter().chain(&runner.file.overrides), &runner.scope);
        let is_stack = matches!(scheduled.configuration.root, Root::Stack(_));
        let list_prefixes = |reference: lang::Reference| {
            let names = reference.steps.iter().filter_map(Step::name).take(2);
            let prefixes = names.scan(reference.root.to_string(), |prefix, name| {
                *prefix = format!("{prefix}.{name}");
                Some(prefix.clone())
            });
            prefixes.collect::<Vec<_>>()
        };
        Ok(Self {
            recorder: Recorder::new(runner.suite.session.options.collects_coverage && !is_cleanup),
            mocks_real_objects: AtomicBool::new(false),
            run_name: run.name.clone(),
            dialect: runner.dialect,
            is_isolated: scheduled.is_isolated,
            overrides: overrides.map_err(SetupError::Run)?,
            generator: runner.generator.clone(),
            origins: state.is_stored().then(|| state.origins.clone()),
            observed_addresses: (!run.plan_options.targets.is_empty() && !is_stack)
                .then(|| list_assertion_references(run).into_iter().flat_map(list_prefixes).collect()),
            is_stack,
            is_cleanup,
            providers,
        })
    }

    fn format_address(&self, component: Option<&ComponentInstance>, item: impl Display) -> String {
        match component.filter(|_| self.is_stack) {
            Some(component) => format!("{component}.{item}"),
            None => item.to_string(),
        }
    }

    fn find_mock(&self, provider: &Lease) -> Option<&MockValues> {
        self.providers
            .values()
            .find(|started| started.instance.plugin() == provider.plugin())?
            .mock
            .as_deref()
    }

    /// Returns what created `object`. Unless that is known, an apply records that `current` does.
    fn resolve_origin(&self, object: &InterceptedObject<'_>, current: Origin) -> Option<Origin> {
        let is_tracked = object.addr.resource.mode == Mode::Managed && !is_state_only(object.plugin.source());
        let mut origins = self.origins.as_ref().filter(|_| is_tracked)?.lock();
        let address = object.component.qualify_item(object.addr).to_string();
        // A real provider may replace an object that a mock created.
        if object.phase == Phase::Apply
            && !self.is_cleanup
            && (current == Origin::Real || !origins.contains_key(&address))
        {
            origins.insert(address.clone(), current);
        }
        origins.get(&address).copied()
    }
}

impl Interceptor for RunInterceptor {
    fn find_provider(&self, source: &ProviderSource, name: Option<&Str>) -> Option<ProviderInstance> {
        self.providers.get(&(source.clone(), name.cloned())).map(|started| started.instance.clone())
    }

    fn intercept_calls(&self, object: &InterceptedObject<'_>, provider: Lease) -> Lease {
        if self.recorder.branch_log.is_some() && !object.addr.has_unknown_key() {
            self.recorder.lock_records().hits.resources.extend(object.span.cloned());
        }
        let (mock, resource) = (self.find_mock(&provider), &object.addr.resource);
        let format_address = || self.format_address(Some(object.component), object.addr);
        let overrides: Vec<_> =
            std::iter::once(&self.overrides).chain(mock.map(|mock| &mock.overrides)).collect();
        let overridden = find_override(&overrides, format_address, self.dialect);
        let current = if mock.is_some() || overridden.is_some() { Origin::Mock } else { Origin::Real };
        let origin = self.resolve_origin(object, current).unwrap_or(current);
        // A cleanup destroys each object with the kind of provider that created it.
        if mock.is_none() && (if self.is_cleanup { origin } else { current }) == Origin::Real {
            return provider;
        }
        self.mocks_real_objects.fetch_or(mock.is_some() && origin == Origin::Real, Ordering::Relaxed);
        let find_defaults = || mock?.defaults.get(&(resource.mode, resource.type_name.clone()));
        provider.with_substitute(Arc::new(MockObject {
            plugin: object.plugin.clone(),
            schema: object.schema.clone(),
            type_name: resource.type_name.clone(),
            generator: self.generator.clone(),
            key: match self.dialect {
                Dialect::Terraform => format!("{} {}", self.run_name, format_address()),
                Dialect::OpenTofu => format_address(),
            },
            supplied: overridden.or_else(find_defaults).cloned(),
            dialect: self.dialect,
            is_overridden: overridden.is_some(),
            is_realistic: mock.is_some_and(|mock| mock.generates_realistic_values),
            is_real: origin == Origin::Real,
            skips_validation: self.is_cleanup,
        }))
    }

    fn find_module_outputs(&self, component: &ComponentInstance, module: &ModuleInstance) -> Option<Value> {
        let format_address = || match module.is_root() {
            true => component.to_string(),
            false => self.format_address(Some(component), module),
        };
        if module.is_root() && !self.is_stack {
            return None;
        }
        find_override(&[&self.overrides], format_address, self.dialect).map(|supplied| supplied.value.clone())
    }

    fn allows_deferral(&self) -> bool {
        self.is_stack || self.is_cleanup
    }

    fn is_cleanup(&self) -> bool {
        self.is_cleanup
    }

    fn is_isolated(&self) -> bool {
        self.is_isolated
    }

    fn record_condition(&self, component: Option<&ComponentInstance>, result: ConditionRecord<'_>) {
        let ConditionRecord { address, span, is_advisory, status, failure, phase } = result;
        let mut records = self.recorder.lock_records();
        if self.recorder.branch_log.is_some() && matches!(status, CheckStatus::Pass | CheckStatus::Fail) {
            records.hits.conditions.insert((span.clone(), status == CheckStatus::Pass));
        }
        let diagnostic = match failure {
            Some(failure) => failure.clone(),
            None if is_advisory && status == CheckStatus::Unknown && !self.is_stack => {
                let detail = "The condition depends on a value that is not known until apply.";
                Diagnostic::error("Check block assertion known after apply", detail).at(span)
            }
            None => return,
        };
        let diagnostic = diagnostic.with_address(self.format_address(component, address));
        let precedes_apply = !records.has_started_apply;
        records.failures.push(Failure { diagnostic, is_advisory, phase, precedes_apply });
    }

    fn observes_declaration(&self, address: &str) -> bool {
        !self.is_cleanup
            && self.observed_addresses.as_ref().is_none_or(|addresses| addresses.contains(address))
    }

    fn record_module_scope(&self, component: &ComponentInstance, scope: Value) {
        self.recorder.lock_records().module_scopes.insert(component.clone(), scope);
    }

    fn get_module_scope(&self, component: &ComponentInstance) -> Option<Value> {
        self.recorder.lock_records().module_scopes.get(component).cloned()
    }

    fn record_stack_scope(&self, scope: Value) {
        self.recorder.lock_records().stack_scope = Some(scope);
    }

    fn get_branch_log(&self) -> Option<Arc<BranchLog>> {
        self.recorder.branch_log.clone()
    }
}
