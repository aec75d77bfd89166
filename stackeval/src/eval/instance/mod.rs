//! One instance of a component: a root module with its own state.

mod action;
mod apply;
mod exchange;
mod fingerprint;
mod paths;
mod plan;
mod slots;
mod unit;

use std::sync::Arc;

use lang::{CollectSorted, Expr, Failed, Type, Value};
use promising::PromiseId;
use state::{ComponentState, Values};

pub(super) use self::action::InstanceAction;
pub(super) use self::apply::StageProgress;
pub(crate) use self::paths::{get_applied_dialect, may_have_legacy_paths};
use self::plan::Refreshed;
use self::slots::Slots;
use super::component::Component;
use super::scope::Scope;
use super::stack::{InheritedStatus, StackId};
use super::{Lazy, Main, Pending, PhaseContext, join_results};
use crate::report::ModuleObserver;
use crate::tree::ComponentConfig;
use crate::variables::locate_inputs;

/// One instance of a `component` block, or one that a `removed` block destroys or forgets.
pub(super) struct ComponentInstance {
    pub addr: stackaddrs::ComponentInstance,
    pub config: Arc<ComponentConfig>,
    pub status: InheritedStatus,
    pub action: InstanceAction,
    origin: Origin,
    scope: Scope,
    refreshed: Lazy<Arc<Refreshed>>,
    result: Lazy<InstanceResult>,
    retained_run: Lazy<modeval::RetainedRun>,
    unit: Lazy<unit::BindResult>,
}

/// The kind of block that produced an instance.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    Declared,
    Removed,
}

/// The result of validating, planning or applying an instance.
#[derive(Clone)]
struct InstanceResult {
    /// The value of a reference to the instance, if it is retained.
    value: Value,
    /// No change in the instance was deferred.
    complete: bool,
}

impl ComponentInstance {
    pub fn new(
        main: &Main,
        addr: stackaddrs::ComponentInstance,
        config: Arc<ComponentConfig>,
        scope: Scope,
        origin: Origin,
        status: InheritedStatus,
    ) -> Arc<Self> {
        let action = match &main.tree.units {
            Some(units) if units.unselected.contains(&addr.name) => InstanceAction::NoOp,
            _ => InstanceAction::from_work(&main.phase_context, &addr, status.removal),
        };
        Arc::new(Self {
            addr,
            config,
            status,
            action,
            origin,
            scope,
            refreshed: Lazy::new(),
            result: Lazy::new(),
            retained_run: Lazy::new(),
            unit: Lazy::new(),
        })
    }

    /// Returns the stack instance that has this instance's `component` or `removed` block.
    pub fn get_stack_id(&self) -> StackId {
        self.scope.stack
    }

    pub fn get_promise_ids(&self) -> [Option<PromiseId>; 2] {
        [self.refreshed.id(), self.result.id()]
    }

    /// Returns the instance's outputs as an object. An instance that is being destroyed returns them before its
    /// destroy, because its dependents need them and are destroyed first.
    pub async fn get_value(self: &Arc<Self>, main: &Arc<Main>) -> Result<Value, Failed> {
        match (self.action, &main.phase_context) {
            (InstanceAction::Retain, _) => Ok(self.get_result(main).await?.value),
            (InstanceAction::Destroy, PhaseContext::Apply(applying)) => {
                Ok(self.build_outputs_object(&self.get_plan(applying)?.module.summary.outputs))
            }
            // A unit that has no state may not be loadable, and has nothing to refresh.
            (InstanceAction::Destroy, _)
                if self.is_unit() && main.get_stored_component(&self.addr).is_none() =>
            {
                Ok(Value::unknown(Type::Dynamic))
            }
            (InstanceAction::Destroy, _) => {
                Ok(self.build_outputs_object(&self.get_refreshed(main).await?.outputs))
            }
            (InstanceAction::Forget | InstanceAction::NoOp | InstanceAction::Skip, _) => {
                Ok(self.build_outputs_object(&self.get_stored_state(main).record.outputs))
            }
        }
    }

    /// Waits until each of `instances` is validated, planned or applied. Returns `true` if nothing was deferred.
    pub async fn wait_for_all(instances: &[Arc<Self>], main: &Arc<Main>) -> Result<bool, Failed> {
        let futures: Vec<_> = instances.iter().map(|instance| instance.get_result(main)).collect();
        let results: Vec<InstanceResult> = join_results(futures).await?;
        Ok(results.iter().all(|result| result.complete))
    }

    /// Evaluates `expr` inside the instance `module`, against state.
    pub async fn evaluate_expression(
        self: &Arc<Self>,
        main: &Arc<Main>,
        module: &stackaddrs::ModuleInstance,
        expr: &Expr,
    ) -> Result<Value, Failed> {
        self.instantiate_module(main)
            .await?
            .0
            .inspect_expression(self.get_stored_state(main), module, expr)
            .await
    }

    fn get_result<'a>(self: &'a Arc<Self>, main: &'a Arc<Main>) -> Pending<'a, InstanceResult> {
        main.compute_once(&self.result, self, |this, main| async move {
            match &main.phase_context {
                _ if this.action == InstanceAction::NoOp => Ok(InstanceResult::without_value(true)),
                PhaseContext::Validate { ask_providers: true, .. } if this.is_unit() => {
                    Box::pin(this.validate_unit(&main)).await
                }
                // A plan validates each unit once it is bound.
                PhaseContext::Validate { .. } if this.is_unit() => Ok(InstanceResult::without_value(true)),
                PhaseContext::Plan(planning) => this.plan_instance(&main, planning).await,
                PhaseContext::Apply(applying) => this.apply_instance(&main, applying).await,
                PhaseContext::Validate { .. } | PhaseContext::Inspect => this.validate_instance(&main).await,
            }
        })
    }

    async fn validate_instance(&self, main: &Arc<Main>) -> Result<InstanceResult, Failed> {
        // The first pass has found the cycles through dependencies.
        if main.phase_context.checks_reference_types() {
            let (inputs, slots) =
                tokio::join!(self.evaluate_inputs(main), Slots::check_reference_types(main, self));
            return inputs.and(slots).map(|()| InstanceResult::without_value(true));
        }
        // Evaluate values first: a cycle through values lists every edge, while one through ordering lists only its
        // endpoints.
        self.instantiate_module(main).await?;
        if let Some(component) = self.find_component(main) {
            component.wait_until_ready(main).await?;
        }
        Ok(InstanceResult::without_value(true))
    }

    /// Evaluates the inputs and provider assignments, and creates the module instance.
    async fn instantiate_module(&self, main: &Arc<Main>) -> Result<(modeval::Instance, Arc<Slots>), Failed> {
        let (inputs, slots) =
            tokio::join!(self.evaluate_inputs(main), Slots::evaluate_assignments(main, self));
        let (inputs, slots) = (inputs?, Arc::new(slots?));
        let module = self.create_module(main, inputs, slots.clone());
        Ok((modeval::Instance { exchange: self.create_exchange(main), ..module }, slots))
    }

    fn create_module(&self, main: &Main, inputs: Values, slots: Arc<Slots>) -> modeval::Instance {
        let is_root = main.tree.root_module.is_some();
        let observer = ModuleObserver {
            reporter: main.reporter.clone(),
            component: Some(self.addr.clone()),
            qualifies_addresses: !is_root,
        };
        // An early stage has no inputs, and its instance belongs to another evaluator, whose stack IDs differ.
        let stack = (!inputs.is_empty()).then(|| main.get_stack(self.scope.stack).config.decl.clone());
        let config = self.config.clone();
        let locate_input = move |name: &str| {
            let (variables, locals) = (&config.program.module().variables, &stack.as_ref()?.locals);
            Some(locate_inputs(config.block.inputs.as_ref()?, locals, variables).find_value(name, &[]))
        };
        let module = modeval::Instance {
            component: self.addr.clone(),
            program: self.config.program.clone(),
            environment: main.environment.clone(),
            paths: self.get_paths(main),
            observer: Arc::new(observer),
            providers: (!is_root).then_some(slots as _),
            exchange: None,
            input_spans: if is_root { main.variables.value_spans.clone() } else { Default::default() },
            locate_input: Some(Arc::new(locate_input)),
            allows_provider_deferral: !matches!(&main.phase_context, PhaseContext::Plan(planning) if !planning.allows_provider_deferral),
            inputs,
        };
        self.adapt_to_unit(main, module)
    }

    async fn evaluate_inputs(&self, main: &Arc<Main>) -> Result<Values, Failed> {
        match self.origin {
            Origin::Declared if main.tree.root_module.is_some() => Ok(main.variables.values.clone()),
            // The binding has them.
            Origin::Declared if self.is_unit() => Ok(Values::new()),
            Origin::Declared => self.evaluate_declared_inputs(main).await,
            // The source may have changed since the last apply. Stored inputs that no longer convert are omitted
            // and evaluate to unknown.
            Origin::Removed => {
                let stored = &self.get_stored_state(main).record.inputs;
                let variables =
                    self.config.program.module().variables.iter().filter(|(_, decl)| !decl.ephemeral);
                let values = variables.filter_map(|(name, decl)| {
                    Some((
                        name.clone(),
                        modeval::prepare_variable_value(decl, stored.get(name).cloned(), None).ok()?,
                    ))
                });
                Ok(values.collect_sorted())
            }
        }
    }

    /// Returns the `component` block of this instance, or `None` if a `removed` block produced it.
    pub fn find_component<'a>(&self, main: &'a Main) -> Option<&'a Arc<Component>> {
        main.get_stack(self.scope.stack)
            .components
            .get(&self.addr.name)
            .filter(|_| self.origin == Origin::Declared)
    }

    fn get_stored_state<'a>(&self, main: &'a Main) -> &'a ComponentState {
        static EMPTY_STATE: std::sync::LazyLock<ComponentState> =
            std::sync::LazyLock::new(ComponentState::default);
        main.get_stored_component(&self.addr).unwrap_or(&EMPTY_STATE)
    }

    /// Builds an object of all declared outputs. Those missing from `outputs` are unknown, and ephemeral ones are
    /// placeholders.
    fn build_outputs_object(&self, outputs: &Values) -> Value {
        if self.is_unit() {
            return self.build_unit_outputs(outputs);
        }
        Value::object(self.config.program.module().outputs.iter().map(|(name, decl)| {
            let value = match outputs.get(name) {
                _ if decl.ephemeral => modeval::build_unknown_output(decl),
                Some(value) => value.clone(),
                None => Value::unknown(Type::Dynamic),
            };
            (name.clone(), value)
        }))
    }
}

impl InstanceResult {
    /// Creates the result of an instance whose references do not read `value`.
    fn without_value(complete: bool) -> Self {
        Self { value: Value::unknown(Type::Dynamic), complete }
    }
}
