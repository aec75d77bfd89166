//! Visits every object, so that unreferenced objects are evaluated too.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures::FutureExt;
use futures::future::BoxFuture;
use lang::{CollectSorted, Diagnostic, Expr, Failed, Str, Value};
use stackaddrs::{Prefix, Referenceable, StackReference};
use state::PlanMode;

use super::address::InstanceAddress;
use super::instance::ComponentInstance;
use super::removed::InstanceRef;
use super::scope::{Scope, build_undeclared_error};
use super::stack::{Stack, StackId};
use super::{Claims, Main, join_results};
use crate::report::ModuleObserver;
use crate::tree::Block;

type Visit<'a> = BoxFuture<'a, Result<(), Failed>>;

impl Main {
    /// Checks every declaration, and every module source once.
    pub async fn validate_configuration(self: &Arc<Self>, ask_providers: bool) -> Result<(), Failed> {
        let modules = self.tree.programs.iter().map(|program| {
            let observer = Arc::new(ModuleObserver {
                reporter: self.reporter.clone(),
                component: None,
                qualifies_addresses: false,
            });
            let (program, environment) = (program.clone(), self.environment.clone());
            self.spawn_task(async move {
                modeval::validate_program(&program, &environment, observer, ask_providers).await
            })
        });
        let (modules, stacks) = tokio::join!(join_results::<_, ()>(modules), self.walk_stacks());
        modules.and(stacks.map(drop))
    }

    /// Validates, plans or applies every instance, depending on the phase. The order results only from awaiting
    /// promises.
    pub async fn walk_stacks(self: &Arc<Self>) -> Result<Arc<Claims>, Failed> {
        let claims = async {
            let claims = self.get_claims().await?;
            join_results::<_, ()>(
                claims.deferred.iter().map(|instance_ref| self.visit_instance(instance_ref)),
            )
            .await
            .map(|()| claims.clone())
        };
        let (visited, claims, staged) =
            tokio::join!(self.visit_stack(StackId::ROOT), claims, self.run_stages());
        self.report_partly_applied_instances();
        Box::pin(self.record_stack_scope()).await;
        visited.and(staged).and(claims)
    }

    /// Frees the objects of a finished validation on another task, as that takes milliseconds in a large stack.
    pub fn drop_in_background(self: Arc<Self>) {
        tokio::spawn(async move { drop(self) });
    }

    /// Visits every instance, without matching the instances to state.
    pub async fn visit_root_stack(self: &Arc<Self>) -> Result<(), Failed> {
        self.visit_stack(StackId::ROOT).await
    }

    /// Runs the root variables' validation rules, which an apply does before it changes anything.
    pub async fn check_variables(self: &Arc<Self>) -> Result<(), Failed> {
        let futures: Vec<_> = self
            .get_root_stack()
            .variables
            .values()
            .map(|variable| discard_value(variable.get_value(self)))
            .collect();
        join_results(futures).await
    }

    /// Returns the value of each root output, except those with a failed reference. A root module's outputs are
    /// those of its component.
    pub async fn evaluate_outputs(self: &Arc<Self>) -> BTreeMap<Str, Result<Value, Failed>> {
        let outputs = &self.get_root_stack().outputs;
        let values = futures::future::join_all(outputs.values().map(|output| output.get_value(self))).await;
        let reached =
            outputs.iter().zip(values).filter(|((_, output), _)| output.was_reached.load(Ordering::Relaxed));
        reached.map(|((name, _), value)| (name.clone(), value)).collect_sorted()
    }

    /// Evaluates `expr` in the stack, component or module instance at `scope_address`, or at the root if it is `None`.
    pub async fn evaluate_in_scope(
        self: &Arc<Self>,
        scope_address: Option<&Prefix>,
        expr: &Expr,
    ) -> Result<Value, Failed> {
        match self.find_instance(scope_address).await? {
            InstanceRef::Stack(stack) => Scope::from_stack(stack).evaluate_expression(self, expr).await,
            InstanceRef::Component(instance) => {
                let target = scope_address.and_then(|address| address.component.as_ref());
                let module = target.map(|(_, target)| target.module.clone()).unwrap_or_default();
                instance.evaluate_expression(self, &module, expr).await
            }
        }
    }

    /// Fails unless the configuration produces the instance at `scope_address`.
    pub async fn check_scope_exists(self: &Arc<Self>, scope_address: Option<&Prefix>) -> Result<(), Failed> {
        self.find_instance(scope_address).await.map(drop)
    }

    async fn find_instance(self: &Arc<Self>, scope_address: Option<&Prefix>) -> Result<InstanceRef, Failed> {
        let report_missing = |address: InstanceAddress| {
            self.reporter.report_error(Diagnostic::error(
                "No such instance",
                format!("The configuration has no {address}."),
            ))
        };
        let mut id = StackId::ROOT;
        for step in scope_address.iter().flat_map(|scope_address| scope_address.stack.steps()) {
            let addr = self.get_stack(id).addr.with_step(step.clone());
            let instances = match self.get_stack(id).calls.get(&step.name) {
                Some(call) => call.get_instances(self).await?,
                None => Arc::default(),
            };
            id = *instances
                .iter()
                .find(|id| self.get_stack(**id).addr == addr)
                .ok_or_else(|| report_missing(InstanceAddress::Stack(addr.clone())))?;
        }
        let root_module = self.tree.root_module.as_ref().map(|_| stackaddrs::ComponentInstance::main());
        let Some(addr) = scope_address.and_then(Prefix::to_component_instance).or(root_module) else {
            return Ok(InstanceRef::Stack(id));
        };
        let instances = match self.get_stack(id).components.get(&addr.name) {
            Some(component) => component.get_instances(self).await?,
            None => Arc::default(),
        };
        let matching_instance = instances.iter().find(|instance| instance.addr == addr).cloned();
        matching_instance
            .map(InstanceRef::Component)
            .ok_or_else(|| report_missing(InstanceAddress::Component(addr)))
    }

    fn spawn_task(&self, work: impl Future<Output = Result<(), Failed>> + Send + 'static) -> Visit<'_> {
        promising::spawn(work).map(|result| result.map_err(|error| self.handle_promise_error(error))?).boxed()
    }

    /// Visits one stack instance in a separate task.
    fn visit_stack<'a>(self: &'a Arc<Self>, id: StackId) -> Visit<'a> {
        let main = self.clone();
        self.spawn_task(async move { join_results(main.start_visits(main.get_stack(id))).await })
    }

    fn visit_instance<'a>(self: &'a Arc<Self>, instance_ref: &'a InstanceRef) -> Visit<'a> {
        match instance_ref {
            InstanceRef::Component(instance) => {
                discard_value(ComponentInstance::wait_for_all(std::slice::from_ref(instance), self))
            }
            InstanceRef::Stack(id) => self.visit_stack(*id),
        }
    }

    fn start_visits<'a>(self: &'a Arc<Self>, stack: &'a Arc<Stack>) -> Vec<Visit<'a>> {
        let mut visits = vec![discard_value(stack.get_inputs(self))];
        visits.extend(stack.variables.values().map(|variable| discard_value(variable.get_value(self))));
        visits.extend(stack.locals.values().map(|local| discard_value(local.get_value(self))));
        visits.extend(
            stack
                .imports
                .values()
                .flat_map(|group| &group.blocks)
                .map(|import| import.check_targets(self).boxed()),
        );
        visits.push(self.visit_providers_and_users(stack));
        // The outputs of a stack that is being removed are evaluated only on demand.
        if self.is_validating()
            || (self.phase_context.mode() != PlanMode::Destroy
                && stack.get_inherited_status().removal.is_none())
        {
            visits.extend(stack.outputs.values().map(|output| discard_value(output.get_value(self))));
        }
        for call in stack.calls.values() {
            visits.push(self.check_depends_on(stack, &call.config.block));
            visits.push(Box::pin(async {
                join_results(call.get_instances(self).await?.iter().map(|id| self.visit_stack(*id))).await
            }));
        }
        visits
    }

    /// Releases a stack's providers when its components finish, so that they use no memory while other stacks run.
    fn visit_providers_and_users<'a>(self: &'a Arc<Self>, stack: &'a Arc<Stack>) -> Visit<'a> {
        let mut visits: Vec<_> =
            stack.providers.values().map(|provider| provider.check_instances(self).boxed()).collect();
        for component in stack.components.values() {
            visits.push(self.check_depends_on(stack, &component.config.block));
            visits.push(discard_value(component.wait_for_instances(self)));
            visits.push(component.close_ephemeral_outputs(self));
        }
        for block in &stack.removed {
            visits.push(Box::pin(async {
                let instances = block.get_instances(self).await?;
                let visits: Vec<_> =
                    instances.iter().map(|instance_ref| self.visit_instance(instance_ref)).collect();
                join_results(visits).await
            }));
        }
        join_results(visits)
            .inspect(|_| stack.providers.values().for_each(|provider| provider.release_processes()))
            .boxed()
    }

    fn check_depends_on(&self, stack: &Stack, block: &Block) -> Visit<'static> {
        let is_declared = |reference: &&StackReference| match &reference.target {
            Referenceable::Component(name) => stack.config.components.contains_key(name),
            Referenceable::StackCall(name) => stack.config.calls.contains_key(name),
            _ => false,
        };
        let errors = block.depends_on.iter().filter(|reference| !is_declared(reference));
        futures::future::ready(
            self.reporter.check_diagnostics(errors.map(|reference| build_undeclared_error(stack, reference))),
        )
        .boxed()
    }
}

fn discard_value<'a, T>(future: impl Future<Output = Result<T, Failed>> + Send + 'a) -> Visit<'a> {
    future.map(|result| result.map(drop)).boxed()
}
