//! Read-only evaluation against stored objects.

use std::sync::Arc;

use futures::future::BoxFuture;
use lang::{Diagnostic, Expr, Failed, Phase, Type, Value};
use stackaddrs::{Mode, ModuleInstance, ObjectAddr, ResourceInstance};
use state::{ComponentState, Objects};

use crate::Instance;
use crate::eval::{Bindings, EvalContext, Outcome, ResourceEvaluator, RetainedRun};
use crate::program::{AllowedSymbols, NodeId};
use crate::remote_state;

impl Instance {
    /// Evaluates `expr` in the instance `module`. A block that has no object in `stored` is unknown.
    pub async fn inspect_expression(
        self,
        stored: &ComponentState,
        module: &ModuleInstance,
        expr: &Expr,
    ) -> Result<Value, Failed> {
        let root = EvalContext::start_run(self, Phase::Inspect, Arc::new(Inspector(stored.objects.clone())));
        let value = root.evaluate_in_module(module, expr).await;
        root.finish_run(value).await
    }

    /// Starts a run in which resources evaluate to `objects`, for the ephemeral outputs of an instance that is not
    /// planned or applied.
    pub fn start_stored_run(self, objects: Objects) -> RetainedRun {
        RetainedRun(EvalContext::start_run(self, Phase::Inspect, Arc::new(Inspector(objects))))
    }
}

struct Inspector(Objects);

impl ResourceEvaluator for Inspector {
    fn is_refresh(&self) -> bool {
        true
    }

    fn evaluate_resource(
        self: Arc<Self>,
        cx: EvalContext,
        node: NodeId,
    ) -> BoxFuture<'static, Outcome<Value>> {
        Box::pin(async move {
            if cx.get_resource_node(node)?.mode() == Mode::Ephemeral {
                return cx.evaluate_ephemeral(node, true).await;
            }
            let expansion = cx.get_expansion(node).await?;
            let addrs = cx.list_instance_addrs(node).await?;
            let display_value = |addr: &ObjectAddr| {
                Ok(state::mark_for_display(&addr.instance.resource, &cx.decode_stored_value(&self.0, addr)?))
            };
            let values: Vec<_> = addrs.iter().map(display_value).collect::<Outcome<_>>()?;
            let undeclared = cx.list_undeclared_instances(node, expansion, &self.0)?;
            if undeclared.is_empty() && !values.iter().any(Value::is_known) {
                return Ok(expansion.assemble_value(values));
            }
            let undeclared =
                undeclared.into_iter().map(|addr| display_value(&addr).map(|value| (addr, value)));
            Ok(cx.assemble_existing_value(node, expansion, values, undeclared.collect::<Outcome<_>>()?))
        })
    }
}

impl EvalContext {
    async fn evaluate_in_module(&self, module: &ModuleInstance, expr: &Expr) -> Outcome<Value> {
        let Some(cx) = self.resolve_frame(module).await?.into_option() else {
            let detail = format!("The configuration has no {module}, or its keys are not known yet.");
            return Err(self.report_error(Diagnostic::error("No such instance", detail)));
        };
        let references = expr.collect_references();
        let errors = references
            .iter()
            .filter_map(|reference| cx.outline().check_reference(reference, AllowedSymbols::default()).err());
        cx.report_diagnostics(errors)?;
        cx.evaluate_expression(expr, &Bindings::default()).await
    }

    /// Returns the instance addresses of the block `node` in this frame, in key order.
    pub(crate) async fn list_instance_addrs(&self, node: NodeId) -> Outcome<Vec<ObjectAddr>> {
        let (module, resource) = (&self.frame.addr, &self.get_resource_node(node)?.decl.addr);
        let addr = |(key, _)| {
            ObjectAddr::current(ResourceInstance { module: module.clone(), resource: resource.clone(), key })
        };
        Ok(self.get_expansion(node).await?.iter_instances().map(addr).collect())
    }

    pub(crate) fn decode_stored_value(&self, objects: &Objects, addr: &ObjectAddr) -> Outcome<Value> {
        let Some(object) = objects.get(addr) else { return Ok(Value::unknown(Type::Dynamic)) };
        let value = object.attributes.decode_value();
        value.map(|value| remote_state::unmark_for_evaluation(&addr.instance.resource, &value)).map_err(
            |error| {
                self.report_error(
                    Diagnostic::error("Invalid stored object", format!("It cannot be read: {error}."))
                        .with_address(addr),
                )
            },
        )
    }
}
