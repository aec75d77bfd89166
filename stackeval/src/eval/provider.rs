//! A `provider` block, whose instances are first-class values.

use std::sync::Arc;

use config::stack::{self as decl, build_provider_config_type};
use lang::{Diagnostic, Failed, Marks, Type, Value};
use providers::{Plugin, ProviderDiagnostics, ProviderSchema};
use stackaddrs::{ConfigProvider, Key, ProviderSource, Referenceable, StackReference};

use super::dependencies::DependencySearch;
use super::for_each::ForEach;
use super::removed::Removal;
use super::scope::Scope;
use super::stack::StackId;
use super::{Lazy, Main, Pending, PhaseContext, join_results};
use crate::tree::parse_stack_references;

/// One `provider` block in one stack instance.
pub(super) struct Provider {
    pub decl: Arc<decl::Provider>,
    /// The references in `for_each` and `config`.
    pub references: Vec<StackReference>,
    pub for_each: Arc<ForEach>,
    pub instances: Lazy<Arc<[Arc<ProviderInstance>]>>,
    pub value: Lazy<Value>,
    stack: StackId,
}

/// One provider configuration. Its process is launched on first use.
pub(super) struct ProviderInstance {
    decl: Arc<decl::Provider>,
    key: Option<Key>,
    scope: Scope,
    pub settings: Lazy<Value>,
    opened_settings: Lazy<Value>,
    started: Lazy<providers::ProviderInstance>,
    digest: Lazy<Option<String>>,
}

impl Provider {
    pub fn new(stack: StackId, decl: &Arc<decl::Provider>) -> Self {
        let for_each = decl.for_each.iter().flat_map(|expr| expr.collect_references());
        Self {
            decl: decl.clone(),
            references: parse_stack_references(for_each.chain(decl.config.collect_references())),
            for_each: ForEach::new(stack, &decl.for_each),
            instances: Lazy::new(),
            value: Lazy::new(),
            stack,
        }
    }

    /// The value of `provider.TYPE.NAME`.
    pub fn get_value<'a>(self: &'a Arc<Self>, main: &'a Arc<Main>) -> Pending<'a, Value> {
        main.compute_once(&self.value, self, Self::evaluate_value)
    }

    fn get_instances<'a>(
        self: &'a Arc<Self>,
        main: &'a Arc<Main>,
    ) -> Pending<'a, Arc<[Arc<ProviderInstance>]>> {
        main.compute_once(&self.instances, self, |this, main| async move {
            let keys = this.for_each.get_keys(&main).await?;
            let members = if keys.is_unknown() && !main.is_validating() {
                Vec::new()
            } else {
                this.for_each.list_members(&keys)
            };
            let instances = members.into_iter().map(|member| ProviderInstance {
                decl: this.decl.clone(),
                key: member.key,
                scope: member.scope,
                settings: Lazy::new(),
                opened_settings: Lazy::new(),
                started: Lazy::new(),
                digest: Lazy::new(),
            });
            Ok(instances.map(Arc::new).collect())
        })
    }

    async fn evaluate_value(self: Arc<Self>, main: Arc<Main>) -> Result<Value, Failed> {
        let instances = self.get_instances(&main).await?;
        // Awaiting the settings here includes the provider in the report of a cycle through them.
        if main.is_validating() {
            join_results::<_, Vec<_>>(instances.iter().map(|instance| instance.get_settings(&main))).await?;
        }
        let type_name: lang::Str = self.decl.source.to_string().into();
        let values =
            instances.iter().map(|instance| Value::capsule(type_name.clone(), Arc::new(instance.clone())));
        let value = self.for_each.get_keys(&main).await?.build_block_value(values.collect());
        Ok(value.unwrap_or_else(|| Value::unknown(Type::map(build_provider_config_type(&self.decl.source)))))
    }

    /// Validates or configures every instance, as the phase requires, even if no component uses it.
    pub async fn check_instances(self: &Arc<Self>, main: &Arc<Main>) -> Result<(), Failed> {
        let instances = self.get_instances(main).await?;
        // Decoding settings needs the schema, which may launch the provider. An apply does so only if the settings
        // depend on an output that was unknown in the plan.
        if let PhaseContext::Apply(applying) = &main.phase_context {
            let sources = DependencySearch::from_references(self.stack, &self.references)
                .find_dependencies(main)
                .await?;
            let is_unknown = |component: &stackaddrs::Component| !applying.has_known_outputs(component);
            if !main.dependency_cache.has_unknown_outputs.lock().contains_any(&sources.addresses, &is_unknown)
            {
                return Ok(());
            }
        }
        join_results(instances.iter().map(|instance| instance.check_settings(main))).await
    }

    /// Releases the processes of the started instances, so that they can exit.
    pub fn release_processes(&self) {
        let instances = self.instances.peek().into_iter().flatten().flat_map(|instances| instances.iter());
        instances
            .filter_map(|instance| instance.started.peek())
            .flatten()
            .for_each(|started| started.release_process());
    }
}

impl ProviderInstance {
    /// Returns the provider configuration in `value`, or `None` if it is another kind of value.
    pub fn from_value(value: &Value) -> Option<&Arc<Self>> {
        value.as_capsule()
    }

    pub fn source(&self) -> &ProviderSource {
        &self.decl.source
    }

    /// Returns the provider, launching and configuring it on the first call.
    pub fn get_or_start<'a>(
        self: &'a Arc<Self>,
        main: &'a Arc<Main>,
    ) -> Pending<'a, providers::ProviderInstance> {
        main.compute_once(&self.started, self, Self::start_provider)
    }

    /// Returns the digest of the settings, or `None` if they are unknown.
    pub fn get_settings_digest<'a>(self: &'a Arc<Self>, main: &'a Arc<Main>) -> Pending<'a, Option<String>> {
        main.compute_once(&self.digest, self, |this, main| async move {
            let settings = this.get_settings(&main).await?;
            let settings = this.load_schema(&main).await?.provider().mark_sensitive(&settings);
            Ok(main.phase_context.digests().and_then(|digests| digests.hash_value(&settings, Marks::ALL)))
        })
    }

    /// Returns the settings with the ephemeral outputs that they read opened.
    pub fn open_settings<'a>(self: &'a Arc<Self>, main: &'a Arc<Main>) -> Pending<'a, Value> {
        main.compute_once(&self.opened_settings, self, |this, main| async move {
            let settings = this.get_settings(&main).await?;
            if !main.may_contain_placeholder(&settings) {
                return Ok(settings);
            }
            this.scope.open_body(&main, &this.decl.config, this.load_schema(&main).await?.provider()).await
        })
    }

    fn get_settings<'a>(self: &'a Arc<Self>, main: &'a Arc<Main>) -> Pending<'a, Value> {
        main.compute_once(&self.settings, self, Self::decode_settings)
    }

    async fn check_settings(self: &Arc<Self>, main: &Arc<Main>) -> Result<(), Failed> {
        let settings = self.get_settings(main).await?;
        let is_forgotten =
            main.get_stack(self.scope.stack).get_inherited_status().removal == Some(Removal::Forget);
        match &main.phase_context {
            PhaseContext::Validate { ask_providers: true, .. } => {
                let reply = self.get_plugin(main)?.validate_provider(settings.clone()).await;
                self.report_diagnostics(main, reply.diagnostics, &settings)
            }
            PhaseContext::Plan(planning)
                if planning.selection.is_everything() && !planning.changed_only && !is_forgotten =>
            {
                self.get_or_start(main).await?;
                self.wait_for_validation(main).await
            }
            _ => Ok(()),
        }
    }

    /// Waits for the provider to validate its settings, if it has been started.
    pub async fn wait_for_validation(&self, main: &Main) -> Result<(), Failed> {
        match self.started.peek() {
            Some(Ok(instance)) => {
                self.report_diagnostics(main, instance.wait_for_validation().await, instance.config())
            }
            _ => Ok(()),
        }
    }

    async fn decode_settings(self: Arc<Self>, main: Arc<Main>) -> Result<Value, Failed> {
        let references = parse_stack_references(self.decl.config.collect_references());
        let providers =
            references.iter().filter(|reference| matches!(reference.target, Referenceable::Provider { .. }));
        main.reporter.check_diagnostics(providers.map(|reference| {
            let detail = "A provider's settings cannot refer to a provider configuration.";
            Diagnostic::error("Invalid reference", detail).at(&reference.span)
        }))?;
        self.scope.decode_body(&main, &self.decl.config, self.load_schema(&main).await?.provider()).await
    }

    async fn load_schema(&self, main: &Main) -> Result<Arc<ProviderSchema>, Failed> {
        let schema = self.get_plugin(main)?.get_schema().await;
        schema.map_err(|errors| {
            main.reporter.report_errors(modeval::locate_diagnostics(errors, &self.decl.config, &[]))
        })
    }

    async fn start_provider(self: Arc<Self>, main: Arc<Main>) -> Result<providers::ProviderInstance, Failed> {
        let settings = self.open_settings(&main).await?;
        let plugin = self.get_plugin(&main)?;
        main.check_not_cancelled()?;
        if let Some(interceptor) = &main.environment.interceptor
            && let Some(instance) = interceptor.find_provider(self.source(), Some(&self.decl.name))
        {
            return Ok(instance);
        }
        let create = || plugin.create_instance(settings.clone());
        let is_unconfigured = self.load_schema(&main).await?.provider().to_empty_value() == settings;
        let instance = if is_unconfigured && self.find_override(&main).is_none() {
            main.unconfigured.entry(self.source().clone()).or_insert_with(create).clone()
        } else {
            create()
        };
        if let Err(errors) = instance.acquire_lease().await {
            self.report_diagnostics(&main, errors, &settings)?;
        }
        // A plan continues concurrently, and awaits the validation result before it finishes.
        if !matches!(main.phase_context, PhaseContext::Plan(_)) {
            self.report_diagnostics(&main, instance.wait_for_validation().await, &settings)?;
        }
        Ok(instance)
    }

    fn find_override(&self, main: &Main) -> Option<Plugin> {
        main.environment.plugins.get_override(&ConfigProvider {
            stack: main.get_stack(self.scope.stack).addr.to_path(),
            source: self.source().clone(),
            name: self.decl.name.clone(),
        })
    }

    fn get_plugin(&self, main: &Main) -> Result<Plugin, Failed> {
        self.find_override(main).or_else(|| main.environment.plugins.get(self.source())).ok_or_else(|| {
            let hint = lang::Hint::InstallProviders;
            let detail = format!("The provider {} is not installed. Run {hint}.", self.source());
            main.reporter.report_error(
                Diagnostic::error("Missing provider", detail).with_hints([hint]).at(&self.decl.span),
            )
        })
    }

    fn report_diagnostics(
        &self,
        main: &Main,
        diagnostics: ProviderDiagnostics,
        settings: &Value,
    ) -> Result<(), Failed> {
        let stack = main.get_stack(self.scope.stack).addr.as_prefix();
        let key = self.key.as_ref().map(Key::to_string).unwrap_or_default();
        let addr = format!("{stack}provider.{}.{}{key}", self.decl.local_name, self.decl.name);
        let located = modeval::locate_diagnostics(diagnostics, &self.decl.config, &[settings]);
        main.reporter.check_diagnostics(located.into_iter().map(|diagnostic| diagnostic.with_address(&addr)))
    }
}
