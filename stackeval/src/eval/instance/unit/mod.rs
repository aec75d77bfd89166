//! Binds the instance of a unit to its module, environment and inputs.

mod digest;
mod inputs;
mod outcome;
mod reads;
mod steps;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use install::InstalledProvider;
use lang::{CollectSorted, Diagnostic, Diagnostics, Failed, Host, Phase, Type, Value};
use modeval::{Environment, Program, ProviderFunctions};
use parking_lot::Mutex;
use stackaddrs::{Mode, ProviderSlot, Referenceable};
use state::{Deferral, DeferralReason, UnitReads, Values};

use super::{ComponentInstance, InstanceAction};
use crate::eval::{Main, Pending, PhaseContext, join_results};
use crate::tree::Units;
use crate::units::{Binding, UnitBinding, UnitPlugins};

/// A unit in one phase, or the reason why it must wait for a later round.
pub(super) type BindResult = Result<Arc<BoundUnit>, Deferral>;

/// A [`UnitBinding`] whose module is compiled, and whose inputs are converted.
pub(super) struct BoundUnit {
    pub binding: Box<UnitBinding>,
    pub inputs: Values,
    /// Set if an input reads a unit that has no outputs in this round.
    pub deferral: Option<Deferral>,
    program: Arc<Program>,
    plugins: UnitPlugins,
    environment: Arc<Environment>,
    /// Of the module's files and providers.
    digest: String,
    /// The errors that await the decision of the hooks.
    captured_errors: Arc<Mutex<Diagnostics>>,
    /// The outputs that an apply has evaluated, if its failure is ignored.
    ignored_outputs: Mutex<Option<Values>>,
}

impl ComponentInstance {
    pub fn is_unit(&self) -> bool {
        self.addr.get_unit_path().is_some()
    }

    /// Returns the instance's module. That of a unit is empty until the unit is bound.
    pub fn get_program(&self) -> &Arc<Program> {
        self.get_bound_unit().map_or(&self.config.program, |unit| &unit.program)
    }

    pub(super) fn get_bound_unit(&self) -> Option<&Arc<BoundUnit>> {
        self.unit.peek()?.as_ref().ok()?.as_ref().ok()
    }

    /// Whether the unit's `provider` blocks for `slots` can be evaluated in `view`, before any of its changes.
    pub(super) async fn has_known_provider_blocks(
        self: &Arc<Self>,
        view: &Arc<Main>,
        slots: &BTreeSet<ProviderSlot>,
    ) -> bool {
        let Ok(Ok(unit)) = self.bind_unit(view).await else { return false };
        slots.iter().all(|slot| {
            let (variables, blocks) = unit.program.trace_provider_block(slot);
            blocks.is_empty()
                && variables.into_iter().all(|name| unit.inputs.get(name).is_some_and(Value::is_wholly_known))
        })
    }

    pub(super) fn bind_unit<'a>(self: &'a Arc<Self>, main: &'a Arc<Main>) -> Pending<'a, BindResult> {
        main.compute_once(&self.unit, self, |this, main| Box::pin(this.create_binding(main)))
    }

    /// Binds a unit that cannot be deferred in this phase. Does nothing for another component.
    pub(super) async fn require_binding(self: &Arc<Self>, main: &Arc<Main>) -> Result<(), Failed> {
        if !self.is_unit() {
            return Ok(());
        }
        self.bind_unit(main).await?.map(drop).map_err(|Deferral { blocked_by, .. }| {
            let detail = format!("The unit needs {blocked_by}, which this run cannot make known.");
            self.report_unit_errors(main, Diagnostic::error("Cannot evaluate the unit", detail).into())
        })
    }

    async fn create_binding(self: Arc<Self>, main: Arc<Main>) -> Result<BindResult, Failed> {
        let Units { host, loader, .. } = main.tree.units.as_ref().ok_or(Failed)?;
        let (outputs, missing) = self.read_dependencies(&main).await?;
        main.check_not_cancelled()?;
        let phase = match &main.phase_context {
            PhaseContext::Validate { .. } => Phase::Validate,
            PhaseContext::Plan(_) => Phase::Plan,
            PhaseContext::Apply(_) => Phase::Apply,
            PhaseContext::Inspect => Phase::Inspect,
        };
        let report = |errors| self.report_unit_errors(&main, errors);
        let mut binding = match host.bind_unit(&self.addr.name, outputs, phase).await.map_err(report)? {
            Binding::Ready(binding) => binding,
            Binding::Deferred { blocked_by } => {
                return Ok(Err(
                    missing.unwrap_or(Deferral { reason: DeferralReason::AbsentPrereq, blocked_by })
                ));
            }
        };
        let module = binding.module.clone();
        let (program, diagnostics) = module.compile_program();
        main.reporter.check_diagnostics(self.add_unit_address(diagnostics.clone()))?;
        let program = program.clone().ok_or(Failed)?;

        let required = loader.install_providers(&module).await.map_err(report)?;
        let digest = module.compute_digest(&required);
        let planned = main.applied_plan.as_ref().and_then(|plan| plan.header.unit_reads.get(&self.addr));
        if phase == Phase::Apply && planned.is_some_and(|planned| planned.module_digest != digest) {
            let detail =
                "The unit's module files or providers differ from those that were planned. Plan again.";
            return Err(report(Diagnostic::error("Unit changed since the plan", detail).into()));
        }
        let installed = match self.list_stored_providers(&main, &required).as_slice() {
            [] => required,
            extra => loader.install_with_extra(&module, extra).await.map_err(report)?,
        };
        let variables = Arc::new(std::mem::take(&mut binding.environment));
        let plugins = loader.create_plugins(&module, &installed, &variables);
        let inputs = self.convert_unit_inputs(&main, &binding).map_err(report)?;
        let base = &main.environment;
        let environment = build_environment(base, &binding, &plugins, variables, base.host.phase(), planned);
        Ok(Ok(Arc::new(BoundUnit {
            deferral: missing.filter(|_| !inputs.values().all(Value::is_wholly_known)),
            captured_errors: Arc::default(),
            ignored_outputs: Mutex::default(),
            binding,
            inputs,
            program,
            plugins,
            environment,
            digest,
        })))
    }

    /// Returns the outputs of each dependency. Also returns a deferral if one that is read has none in this round.
    async fn read_dependencies(&self, main: &Arc<Main>) -> Result<(Values, Option<Deferral>), Failed> {
        let dependencies = self.find_component(main).ok_or(Failed)?.get_dependencies(main).await?;
        let (addrs, declared) = (dependencies.addresses.list_members(), &main.get_root_stack().components);
        let components: Vec<_> = addrs.into_iter().filter_map(|addr| declared.get(&addr.name)).collect();
        let futures: Vec<_> = components.iter().map(|component| component.get_value(main)).collect();
        let values: Vec<Value> = join_results(futures).await?;
        let (mut outputs, mut missing) = (Values::new(), None);
        for (component, value) in components.into_iter().zip(values) {
            let (addr, target) = (&component.addr, Referenceable::Component(component.addr.name.clone()));
            let is_read = || self.config.block.depends_on.iter().all(|entry| entry.target != target);
            if !value.is_known() && missing.is_none() && is_read() {
                let instances = component.get_instances(main).await?;
                missing = Some(if instances.iter().any(|instance| instance.action == InstanceAction::NoOp) {
                    let blocked_by =
                        format!("the outputs of {addr}, which is not selected and has none in its state");
                    Deferral { reason: DeferralReason::AbsentPrereq, blocked_by }
                } else {
                    Deferral { reason: DeferralReason::DeferredPrereq, blocked_by: addr.to_string() }
                });
            }
            outputs.insert(addr.name.clone(), value);
        }
        Ok((outputs, missing))
    }

    /// Returns the providers of stored objects that are not in `required`, because their blocks were deleted.
    fn list_stored_providers(
        &self,
        main: &Main,
        required: &[InstalledProvider],
    ) -> Vec<stackaddrs::ProviderSource> {
        let objects = self.get_stored_state(main).objects.iter();
        let managed = objects.filter(|(addr, _)| addr.instance.resource.mode == Mode::Managed);
        let sources: BTreeSet<_> = managed.map(|(_, object)| &object.provider.source).collect_sorted();
        let is_available = |source: &&stackaddrs::ProviderSource| {
            main.environment.plugins.get(source).is_some()
                || required.iter().any(|other| other.source == **source)
        };
        sources.into_iter().filter(|source| !is_available(source)).cloned().collect()
    }

    /// Builds the object that dependents read. Like a state file, it has no null outputs.
    pub(super) fn build_unit_outputs(&self, outputs: &Values) -> Value {
        if outputs.is_empty() && !matches!(self.action, InstanceAction::Retain | InstanceAction::Skip) {
            return Value::unknown(Type::Dynamic);
        }
        let outputs = outputs.iter().filter(|(_, value)| !value.is_null());
        Value::object(outputs.map(|(name, value)| (name.clone(), value.clone())))
    }

    fn add_unit_address(&self, mut diagnostics: Diagnostics) -> Diagnostics {
        for diagnostic in &mut diagnostics {
            diagnostic.address.get_or_insert_with(|| self.addr.to_string());
        }
        diagnostics
    }

    fn report_unit_errors(&self, main: &Main, errors: Diagnostics) -> Failed {
        main.reporter.report_errors(self.add_unit_address(errors))
    }
}

/// Builds the environment of a unit's module from that of the stack. `planned` has the results to reproduce.
fn build_environment(
    base: &Environment,
    binding: &UnitBinding,
    plugins: &UnitPlugins,
    variables: Arc<BTreeMap<String, String>>,
    phase: Phase,
    planned: Option<&UnitReads>,
) -> Arc<Environment> {
    let (directory, configuration) = (binding.module.directory(), binding.module.configuration());
    let UnitReads { file_reads, function_results, .. } = planned.cloned().unwrap_or_default();
    let host = Host::new(directory, phase, base.host.plan_timestamp().filter(|_| phase != Phase::Validate));
    Arc::new(Environment {
        interceptor: None,
        allows_ephemeral_outputs: false,
        plugins: plugins.all.clone(),
        host: Arc::new(host.with_expected_reads(file_reads).with_dialect(configuration.dialect.dialect)),
        functions: ProviderFunctions::new(plugins.all.clone(), function_results),
        provisioner: base.provisioner.clone(),
        root_dir: directory.into(),
        paths: modeval::Paths::new(configuration.call_directories.clone(), directory, directory),
        variables,
        workspace: binding.workspace.clone(),
        cancel: base.cancel.clone(),
        parallelism: base.parallelism.or(binding.parallelism),
    })
}
