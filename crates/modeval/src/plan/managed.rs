//! Plans one instance of a managed resource.

use std::sync::Arc;

use config::module::{AddressStep, ResourceExpr};
use lang::{Diagnostic, Dialect, Expr, Marks, Path, Step, Value};
use stackaddrs::{Key, ResourceInstance};
use state::{Action, Deferral, Object, Reason, ResourceChange};

use super::Goal;
use super::builder::ExistingObject;
use super::planner::ObjectPlanner;
use crate::eval::{Bindings, EvalContext, Outcome};
use crate::program::{NodeId, ResourceNode};
use crate::resource::{LiveObject, ResourceClient, ResourceContext, validate_config};

impl ObjectPlanner {
    /// Plans the instance and returns the value that its dependents read.
    pub(super) async fn plan_managed(
        &self,
        resource: &ResourceContext,
        node: NodeId,
        deferral: Option<Deferral>,
    ) -> Outcome<Value> {
        let block = resource.cx.get_resource_node(node)?;
        let client = ResourceClient::try_connect(resource).await?;
        let is_stale = self.can_postpone_refresh(resource);
        let mut prior = self.load_prior_object(resource, client.as_ref(), Some(block), !is_stale).await?;
        let mut importing = None;
        if let Some(client) =
            client.as_ref().filter(|_| !self.inputs.stored.objects.contains_key(&resource.addr))
            && let Some((imported, import_source)) =
                self.import_instance(resource, node, client, deferral.is_none()).await?
        {
            (prior, importing) = (imported, Some(import_source));
        }
        let mut deferral = deferral
            .or(prior.deferral.clone())
            .or_else(|| self.inputs.deferred_objects.get(&resource.addr).cloned());
        match (&self.inputs.goal, prior.live) {
            (Goal::BeforeDestroy, Some(live)) => {
                let value = live.object.value.clone();
                self.builder.lock().existing.push(ExistingObject {
                    resource: resource.clone(),
                    live,
                    deferral: prior.deferral,
                });
                Ok(value)
            }
            (Goal::BeforeDestroy, None) => {
                self.builder.lock().mark_pending(&resource.addr);
                Ok(self.plan_change(resource, client.as_ref(), None).await?.0.after)
            }
            (Goal::Refresh | Goal::Import(..), live) => {
                if live.is_none() {
                    self.builder.lock().mark_pending(&resource.addr);
                }
                let value = live.map_or_else(|| resource.ty.build_unknown(), |live| live.object.value);
                if let Some(deferral) = prior.deferral.filter(|_| value.is_known()) {
                    self.builder.lock().record_change(
                        Some(node),
                        resource.build_change(Action::NoOp, value.clone(), value.clone()),
                        Some(deferral),
                    );
                }
                resource.check_preconditions().await?;
                resource.check_postconditions(&value).await?;
                Ok(value)
            }
            (Goal::Change, live) if block.decl.is_placeholder => {
                let generating = self.plan_generated_block(resource, live.as_ref(), importing.as_ref());
                let mut change = Box::pin(generating).await?;
                change.header.importing = importing;
                self.finalize_change(resource, node, change, deferral).await
            }
            (Goal::Change, live) => {
                let arguments = self.evaluate_arguments(resource).await?;
                let mut planned = arguments.propose_change(resource, client.as_ref(), live.as_ref()).await?;
                if is_stale && planned.0.header.action != Action::NoOp {
                    let prior =
                        Box::pin(self.load_prior_object(resource, client.as_ref(), Some(block), true))
                            .await?;
                    deferral = deferral.or(prior.deferral);
                    planned =
                        Box::pin(arguments.propose_change(resource, client.as_ref(), prior.live.as_ref()))
                            .await?;
                }
                let (mut change, provider_deferral) = planned;
                change.header.importing = importing;
                self.finalize_change(resource, node, change, deferral.or(provider_deferral)).await
            }
        }
    }

    /// Whether a minimal refresh first plans the object from its stored state, which must need no upgrade.
    fn can_postpone_refresh(&self, resource: &ResourceContext) -> bool {
        let (inputs, schema) = (&self.inputs, &resource.ty.schema);
        let is_current = |stored: &Arc<Object>| {
            let identities = stored.identity.as_ref().zip(schema.identity.as_ref());
            let origin = inputs.stored.origins.get(&resource.addr.instance);
            stored.attributes.schema_version == schema.version
                && identities.is_none_or(|(stored, schema)| stored.version == schema.version)
                && origin.is_none_or(|origin| origin.resource.type_name == resource.ty.name)
        };
        inputs.allows_stale_object(&resource.addr)
            && match inputs.goal {
                Goal::Change => inputs.stored.objects.get(&resource.addr).is_some_and(is_current),
                Goal::BeforeDestroy => true,
                Goal::Refresh | Goal::Import(..) => false,
            }
    }

    /// Returns the planned change, and the provider's deferral if any.
    pub(super) async fn plan_change(
        &self,
        resource: &ResourceContext,
        client: Option<&ResourceClient<'_>>,
        prior: Option<&LiveObject>,
    ) -> Outcome<(ResourceChange, Option<Deferral>)> {
        self.evaluate_arguments(resource).await?.propose_change(resource, client, prior).await
    }

    async fn evaluate_arguments(&self, resource: &ResourceContext) -> Outcome<Arguments> {
        let forced = self.find_forced_replacement(resource).await?;
        resource.check_preconditions().await?;
        let config = resource.evaluate_config().await?;
        validate_config(resource, &config).await?;
        Ok(Arguments { config, forced })
    }

    async fn finalize_change(
        &self,
        resource: &ResourceContext,
        node: NodeId,
        mut change: ResourceChange,
        deferral: Option<Deferral>,
    ) -> Outcome<Value> {
        let block = resource.cx.get_resource_node(node)?;
        let (action, after) = (change.header.action, change.after.clone());
        change.header.moved_from = self.inputs.stored.origins.get(&resource.addr.instance).cloned();
        if action.is_replace() {
            change.header.action = select_replacement(block, resource.cx.environment().host.dialect());
        }
        if deferral.is_none() && action == Action::NoOp {
            self.builder.lock().set_configured_dependencies(&resource.addr, block);
        } else if deferral.is_none() && !block.decl.lifecycle.action_triggers.is_empty() {
            self.builder.lock().record_triggers(resource, &change);
        }
        // A deferred change is an estimate: its unknown values may resolve to no change.
        let is_destructive = change.header.deletes_object() && deferral.is_none();
        self.builder.lock().record_change(Some(node), change, deferral);
        if is_destructive {
            resource.check_destroyable().await?;
        }
        resource.check_postconditions(&after).await?;
        Ok(after)
    }

    async fn find_forced_replacement(&self, resource: &ResourceContext) -> Outcome<Option<Reason>> {
        if self.inputs.options.replace.binary_search(&resource.addr.instance).is_ok() {
            return Ok(Some(Reason::ReplaceByRequest));
        }
        for trigger in &resource.decl()?.lifecycle.replace_triggered_by {
            if Box::pin(self.evaluate_replace_trigger(resource, trigger)).await? {
                return Ok(Some(Reason::ReplaceByTriggers));
            }
        }
        Ok(None)
    }

    async fn evaluate_replace_trigger(
        &self,
        resource: &ResourceContext,
        trigger: &ResourceExpr,
    ) -> Outcome<bool> {
        let (cx, bindings) = (&resource.cx, &resource.bindings);
        let mut first =
            ResourceInstance { module: cx.frame.addr.clone(), resource: trigger.resource.clone(), key: None };
        if let Some(expr) = &trigger.key {
            first.key = Some(cx.evaluate_instance_key(expr, bindings).await?);
        }
        let mut path = Path::default();
        for step in &trigger.rest {
            path.0.push(match step {
                AddressStep::Name(name) => Step::Attr(name.clone()),
                AddressStep::Index(expr) => match cx.evaluate_instance_key(expr, bindings).await? {
                    Key::Int(index) => Step::Index(index as usize),
                    Key::Str(key) => Step::Key(key),
                    Key::Any => break,
                },
            });
        }
        // An instance that is stored but no longer declared is valid until it has been destroyed.
        if !first.has_unknown_key() && first.key.is_some() && !self.inputs.stored.has_current_object(&first) {
            let item = cx.outline().find_resource(&first.resource).map_err(|error| cx.report_error(error))?;
            if matches!(cx.find_instance(cx.get_node_id(item), &first.key), crate::eval::Presence::Absent) {
                let detail = format!("There is no instance {first}.");
                return Err(cx.report_error(
                    Diagnostic::error("Invalid replace_triggered_by expression", detail).at(&trigger.span),
                ));
            }
        }
        Ok(self.builder.lock().has_update(&first, &path))
    }
}

/// The validated configuration of one instance.
struct Arguments {
    config: Value,
    /// A reason to replace the object even if the provider can update it.
    forced: Option<Reason>,
}

impl Arguments {
    async fn propose_change(
        &self,
        resource: &ResourceContext,
        client: Option<&ResourceClient<'_>>,
        prior: Option<&LiveObject>,
    ) -> Outcome<(ResourceChange, Option<Deferral>)> {
        let config = &self.config;
        let before = prior.map_or_else(|| resource.ty.build_null(), |prior| prior.object.value.clone());
        let Some(client) = client else {
            let action = if prior.is_some() { Action::Update } else { Action::Create };
            let after = resource.estimate_planned_value(&before, config);
            return Ok((resource.build_change(action, before, after), None));
        };
        let proposal = client.propose_change(prior, config, self.forced, &[]).await?;
        let mut change = resource.build_change(proposal.action, before, proposal.planned.value);
        change.header.reason = proposal.reason;
        change.header.replace_paths = proposal.replace_paths;
        change.header.private = prior.map(|prior| prior.object.private.clone()).unwrap_or_default();
        if proposal.action != Action::NoOp {
            change.header.planned_private = proposal.planned.private;
        }
        change.header.identity = resource.encode_identity(proposal.planned.identity.as_ref());
        change.header.validated = config.is_wholly_known() && !config.deep_marks().contains(Marks::EPHEMERAL);
        Ok((change, proposal.deferred.map(|reason| resource.build_provider_deferral(reason))))
    }
}

fn select_replacement(block: &ResourceNode, dialect: Dialect) -> Action {
    match (block.decl.lifecycle.skip_destroy, block.create_before_destroy) {
        (true, true) if dialect == Dialect::Terraform => Action::CreateThenForget,
        (true, _) => Action::ForgetThenCreate,
        (false, true) => Action::CreateThenDelete,
        (false, false) => Action::DeleteThenCreate,
    }
}

impl EvalContext {
    /// Evaluates an instance key in an address. An unknown value yields the wildcard key.
    pub(super) async fn evaluate_instance_key(&self, expr: &Expr, bindings: &Bindings) -> Outcome<Key> {
        let value = self.evaluate_expression(expr, bindings).await?;
        super::convert_instance_key(&value, &expr.span).map_err(|error| self.report_error(error))
    }
}
