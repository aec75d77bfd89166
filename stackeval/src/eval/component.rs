//! Evaluates a `component` block and expands it into instances.

use std::sync::Arc;

use lang::{Failed, Marks, Type, Value};
use state::{Deferral, DeferralReason, InputLinks};

use super::address::InstanceAddress;
use super::dependencies::{self, Dependencies};
use super::for_each::{ForEach, Keys};
use super::instance::{ComponentInstance, Origin};
use super::ordering::trace_links;
use super::stack::StackId;
use super::{Lazy, Main, Pending, join_results};
use crate::tree::ComponentConfig;

/// One `component` block in one stack instance.
pub(super) struct Component {
    pub addr: stackaddrs::Component,
    pub config: Arc<ComponentConfig>,
    pub stack: StackId,
    pub for_each: Arc<ForEach>,
    pub instances: Lazy<Arc<[Arc<ComponentInstance>]>>,
    pub value: Lazy<Value>,
    pub dependencies: Lazy<Arc<Dependencies>>,
    links: Lazy<Arc<InputLinks>>,
    pub ready: Lazy<Option<Deferral>>,
    pub completion: Lazy<bool>,
    pub closed: Lazy<()>,
}

impl Component {
    pub fn new(stack: StackId, addr: stackaddrs::Component, config: Arc<ComponentConfig>) -> Self {
        Self {
            for_each: ForEach::from_block(stack, &config.block),
            instances: Lazy::new(),
            value: Lazy::new(),
            dependencies: Lazy::new(),
            links: Lazy::new(),
            ready: Lazy::new(),
            completion: Lazy::new(),
            closed: Lazy::new(),
            addr,
            config,
            stack,
        }
    }

    pub fn get_instances<'a>(
        self: &'a Arc<Self>,
        main: &'a Arc<Main>,
    ) -> Pending<'a, Arc<[Arc<ComponentInstance>]>> {
        main.compute_once(&self.instances, self, Self::expand_instances)
    }

    /// Returns the component's module. That of a unit is empty until its instance is bound.
    pub fn get_program(&self) -> &Arc<modeval::Program> {
        let instances = self.instances.peek().and_then(|instances| instances.as_ref().ok());
        instances
            .and_then(|instances| instances.first())
            .map_or(&self.config.program, |instance| instance.get_program())
    }

    /// The value of `component.NAME`.
    pub fn get_value<'a>(self: &'a Arc<Self>, main: &'a Arc<Main>) -> Pending<'a, Value> {
        main.compute_once(&self.value, self, Self::evaluate_value)
    }

    /// The components that this one depends on directly.
    pub fn get_dependencies<'a>(self: &'a Arc<Self>, main: &'a Arc<Main>) -> Pending<'a, Arc<Dependencies>> {
        main.compute_once(&self.dependencies, self, |this, main| async move {
            dependencies::DependencySearch::from_component(&main, &this)
                .find_dependencies(&main)
                .await
                .map(Arc::new)
        })
    }

    /// Returns the dependencies of this component's resource blocks on the blocks of other components.
    pub fn get_input_links<'a>(self: &'a Arc<Self>, main: &'a Arc<Main>) -> Pending<'a, Arc<InputLinks>> {
        main.compute_once(&self.links, self, |this, main| async move {
            trace_links(&main, &this).await.map(Arc::new)
        })
    }

    /// Waits for every dependency to finish, and returns a deferral if one of them is incomplete.
    pub fn wait_until_ready<'a>(self: &'a Arc<Self>, main: &'a Arc<Main>) -> Pending<'a, Option<Deferral>> {
        main.compute_once(&self.ready, self, Self::await_dependencies)
    }

    /// Waits until every instance is validated, planned or applied. Returns `true` if nothing was deferred.
    pub fn wait_for_instances<'a>(self: &'a Arc<Self>, main: &'a Arc<Main>) -> Pending<'a, bool> {
        main.compute_once(&self.completion, self, |this, main| async move {
            ComponentInstance::wait_for_all(&this.get_instances(&main).await?, &main).await
        })
    }

    async fn expand_instances(
        self: Arc<Self>,
        main: Arc<Main>,
    ) -> Result<Arc<[Arc<ComponentInstance>]>, Failed> {
        let members = self
            .for_each
            .list_members_with_state(&main, InstanceAddress::Component(self.addr.to_instance(None)))
            .await?;
        let instances = members.into_iter().map(|member| {
            let status = main.get_stack(self.stack).get_inherited_status().with_deferral(member.deferral);
            let addr = self.addr.to_instance(member.key);
            ComponentInstance::new(&main, addr, self.config.clone(), member.scope, Origin::Declared, status)
        });
        Ok(instances.collect())
    }

    async fn evaluate_value(self: Arc<Self>, main: Arc<Main>) -> Result<Value, Failed> {
        let unknown = Value::unknown(Type::Dynamic);
        let keys = self.for_each.get_keys(&main).await?;
        // Validation awaits the placeholder instance, to detect the cycles that include it.
        if keys.is_unknown() && !main.is_validating() {
            return Ok(unknown);
        }
        let instances = self.get_instances(&main).await?;
        let values: Vec<Value> =
            join_results(instances.iter().map(|instance| instance.get_value(&main))).await?;
        if let Some(output_type) =
            self.config.program.get_output_type().filter(|_| main.phase_context.checks_reference_types())
        {
            let outputs = output_type.attributes().unwrap_or_default().iter();
            let declared = &self.config.program.module().outputs;
            let instance = Value::object(outputs.map(|(name, ty)| {
                let is_ephemeral = declared.get(name).is_some_and(|decl| decl.ephemeral);
                (name.clone(), Value::unknown(ty.clone()).marked(Marks::from_flags(false, is_ephemeral)))
            }));
            if matches!(keys, Keys::Undecided) {
                return Ok(Value::unknown(instance.ty()));
            }
            let known = keys.build_block_value(vec![instance; values.len()]);
            return Ok(known.unwrap_or_else(|| Value::unknown(Type::map(output_type.clone()))));
        }
        Ok(keys.build_block_value(values).unwrap_or(unknown))
    }

    async fn await_dependencies(self: Arc<Self>, main: Arc<Main>) -> Result<Option<Deferral>, Failed> {
        let dependencies = self.get_dependencies(&main).await?;
        Ok(dependencies.wait_for_members(&main).await?.as_ref().map(build_prerequisite_deferral))
    }
}

/// Builds the deferral of an instance that waits for the incomplete component `other`.
pub(super) fn build_prerequisite_deferral(other: &stackaddrs::Component) -> Deferral {
    Deferral { reason: DeferralReason::DeferredPrereq, blocked_by: other.to_string() }
}
