//! Traces references in stack files, and component inputs and outputs.

use std::collections::BTreeSet;

use lang::{CollectSorted, Expr, Span, Step, Str};
use stackaddrs::{Call, Component, ComponentInstance, ModuleInstance, Referenceable, StackInstance};
use state::VariableSource;

use super::cause::Cause;
use super::scope::{Scope, ScopeAddress};
use super::trace::{Label, LabelKind, TraceNode, TraceResult};
use super::values::{PathPattern, find_differences};
use super::{TraceKey, Tracer};
use crate::review::align::Pair;
use crate::secrets::Secrets;
use crate::sources;

impl<'a> Tracer<'a> {
    /// Traces the reference `root` with its `steps`. Returns `None` if `stack` does not declare the target.
    pub(super) fn trace_stack_reference(
        &mut self,
        stack: &StackInstance,
        root: &str,
        steps: &PathPattern,
    ) -> Option<TraceResult> {
        let declared = &sources::find_stack(self.configuration, stack.steps())?.stack;
        let mut names = (0..).map_while(|index| steps.get_name(index)).cloned();
        let target = Referenceable::from_names(root, || names.next()).ok()?;
        let path = &steps.skip(target.step_count());
        let label = format!("{}{target}", stack.as_prefix());
        Some(match &target {
            Referenceable::Local(name) => {
                let expr = &declared.locals.get(name)?.expr;
                self.trace_named_value(&Scope::new(ScopeAddress::Stack(stack.clone())), label, expr, path)
            }
            Referenceable::Variable(name) => {
                let variable = declared.variables.get(name)?;
                let Some((parent, Call { name: call, key })) = stack.parent().zip(stack.steps().last())
                else {
                    return Some(self.trace_root_variable(name, variable.sensitive, &variable.span, path));
                };
                let call = sources::find_stack(self.configuration, parent.steps())?.stack.stacks.get(call)?;
                let scope = Scope::from_instance(ScopeAddress::Stack(parent), call.for_each.as_ref(), key);
                let (trace, span) =
                    self.trace_input(&scope, &call.span, call.inputs.as_ref(), name, &variable.span, path);
                trace.wrap_in_node(format!("{label}{path}"), &span)
            }
            Referenceable::Component(name) => {
                let (key, path) = path.split_key(declared.components.get(name)?.for_each.is_some());
                let component = Component { stack: stack.clone(), name: name.clone() };
                let instances =
                    self.plan.components.range(component.to_instance(key.clone())..).map(|(addr, _)| addr);
                let selected = instances.take_while(|instance| {
                    instance.to_component() == component && (key.is_none() || instance.key == key)
                });
                TraceResult::from_instances(
                    selected.map(|instance| self.trace_component_outputs(instance, &path)),
                )
            }
            Referenceable::StackCall(name) => {
                let (key, path) = path.split_key(declared.stacks.get(name)?.for_each.is_some());
                let mut calls = BTreeSet::new();
                if key.is_none() {
                    let first_stack = stack.with_step(Call::new(name.clone(), None));
                    let first = ComponentInstance { stack: first_stack, name: Str::default(), key: None };
                    let get_call = |addr: &'a ComponentInstance| {
                        let call = addr.stack.steps().get(stack.steps().len())?;
                        (addr.stack.starts_with(stack) && call.name == *name).then_some(call)
                    };
                    let plan = self.plan;
                    let instances = plan.components.range(first..);
                    calls = instances.map_while(|(addr, _)| get_call(addr)).cloned().collect_sorted();
                }
                if calls.is_empty() {
                    calls.insert(Call::new(name.clone(), key));
                }
                TraceResult::from_instances(
                    calls
                        .into_iter()
                        .filter_map(|call| self.trace_stack_outputs(stack.with_step(call), &path)),
                )
            }
            _ => return None,
        })
    }

    /// Traces a local value, or another named expression whose prior value is not stored.
    pub(super) fn trace_named_value(
        &mut self,
        scope: &Scope<'a>,
        label: String,
        expr: &Expr,
        path: &PathPattern,
    ) -> TraceResult {
        let trace = self.trace_expression(scope, &label, expr, path);
        trace.wrap_in_node(format!("{label}{path}"), &self.items.narrow_expression(expr, path).0.span)
    }

    pub(super) fn trace_root_variable(
        &mut self,
        name: &Str,
        is_secret: bool,
        declaration: &Span,
        path: &PathPattern,
    ) -> TraceResult {
        let (state, header) = (self.state, &self.plan.header);
        let pair = Pair { before: state.root.variables.get(name), after: header.variables.get(name) };
        let label = format!("var.{name}");
        // Terraform's state files store no variables, so the value may or may not have changed.
        if pair.before.is_none() {
            return TraceResult::from_edit_candidate(label, declaration);
        }
        let mut trace = TraceResult::default();
        for difference in find_differences(pair, path) {
            let key = TraceKey::Difference(label.clone(), difference.path.clone());
            trace.merge(self.memoize_trace(key, |tracer| {
                let source = header.variable_sources.get(name).map(|source| match source {
                    VariableSource::Default => "now its default".into(),
                    VariableSource::Environment => format!("set by TF_VAR_{name}"),
                    VariableSource::Argument => "set by --var".into(),
                    VariableSource::File(location) => format!("set in {location}"),
                });
                let text = Label { source, ..difference.build_label(&label, is_secret, tracer.secrets) };
                TraceNode::from_cause(text, Some(declaration), Cause::Variable(label.clone())).into()
            }));
        }
        trace
    }

    /// Traces `variable` of a component's root module to the `component` block.
    pub(super) fn trace_component_input(
        &mut self,
        addr: &ComponentInstance,
        variable: &config::module::Variable,
        path: &PathPattern,
    ) -> Option<TraceResult> {
        let name = &variable.name;
        let block =
            sources::find_stack(self.configuration, addr.stack.steps())?.stack.components.get(&addr.name)?;
        let scope =
            Scope::from_instance(ScopeAddress::Stack(addr.stack.clone()), block.for_each.as_ref(), &addr.key);
        let (state, plan) = (self.state, self.plan);
        let before = state.components.get(addr).and_then(|stored| stored.record.inputs.get(name));
        let pair = Pair { before, after: plan.components.get(addr)?.header.inputs.get(name) };
        let label = format!("{addr} input {name}");
        let trace_path = |tracer: &mut Self, path: &PathPattern| {
            tracer.trace_input(&scope, &block.span, block.inputs.as_ref(), name, &variable.span, path)
        };
        if before.is_none() {
            let (trace, span) = trace_path(self, path);
            return Some(wrap_unstored_value(
                trace,
                label,
                &span,
                variable.sensitive && self.secrets == Secrets::Hide,
            ));
        }
        let mut trace = TraceResult::default();
        for difference in find_differences(pair, path) {
            let key = TraceKey::Difference(label.clone(), difference.path.clone());
            trace.merge(self.memoize_trace(key, |tracer| {
                let (trace, span) = trace_path(tracer, &difference.path);
                let text = difference.build_label(&label, variable.sensitive, tracer.secrets);
                TraceNode::new(text, Some(&span), trace.into_reasons()).into()
            }));
        }
        Some(trace)
    }

    /// Traces the input `name` in `inputs`, or else the default in `declaration`. Also returns the span of the one
    /// traced.
    fn trace_input(
        &mut self,
        scope: &Scope<'a>,
        caller: &Span,
        inputs: Option<&Expr>,
        name: &Str,
        declaration: &Span,
        path: &PathPattern,
    ) -> (TraceResult, Span) {
        let may_set = |inputs: &&Expr| {
            inputs.as_map().is_none() || !self.items.select_items(inputs, Some(name)).is_empty()
        };
        let Some(inputs) = inputs.filter(may_set) else {
            return (trace_default(name, declaration, caller), declaration.clone());
        };
        let path = PathPattern::from_steps(&[Step::Attr(name.clone())]).join(path);
        (
            self.trace_expression(scope, &format!("the input {name}"), inputs, &path),
            self.items.narrow_expression(inputs, &path).0.span.clone(),
        )
    }

    fn trace_component_outputs(&mut self, addr: &ComponentInstance, path: &PathPattern) -> TraceResult {
        let Some(tree) = sources::find_component_module(self.configuration, addr) else {
            return TraceResult::default();
        };
        let (selected_name, path) = path.split_name();
        let scope = Scope::new(ScopeAddress::Module(addr.clone(), ModuleInstance::root()));
        let (state, plan, mut trace) = (self.state, self.plan, TraceResult::default());
        for (name, output) in tree
            .module
            .outputs
            .iter()
            .filter(|(name, _)| selected_name.is_none_or(|selected| selected == *name))
        {
            let before = state.components.get(addr).and_then(|stored| stored.record.outputs.get(name));
            let after =
                plan.components.get(addr).and_then(|planned| planned.module.summary.outputs.get(name));
            let (label, expr) = (format!("{addr}.{name}"), &output.expr);
            // An instance that the plan skips keeps its outputs.
            if after.is_none() {
                continue;
            }
            if before.is_none() {
                let inner = self.trace_expression(&scope, &label, expr, &path);
                trace.merge(wrap_unstored_value(
                    inner,
                    label,
                    &expr.span,
                    output.sensitive && self.secrets == Secrets::Hide,
                ));
                continue;
            }
            for difference in find_differences(Pair { before, after }, &path) {
                let key = TraceKey::Difference(label.clone(), difference.path.clone());
                trace.merge(self.memoize_trace(key, |tracer| {
                    let reasons =
                        tracer.trace_expression(&scope, &label, expr, &difference.path).into_reasons();
                    let text = difference.build_label(&label, output.sensitive, tracer.secrets);
                    TraceNode::new(text, Some(&expr.span), reasons).into()
                }));
            }
        }
        trace
    }

    fn trace_stack_outputs(&mut self, stack: StackInstance, path: &PathPattern) -> Option<TraceResult> {
        let outputs = &sources::find_stack(self.configuration, stack.steps())?.stack.outputs;
        let ((selected_name, path), scope) =
            (path.split_name(), Scope::new(ScopeAddress::Stack(stack.clone())));
        let selected_outputs =
            outputs.iter().filter(|(name, _)| selected_name.is_none_or(|selected| selected == *name));
        Some(
            selected_outputs
                .map(|(name, output)| {
                    self.trace_named_value(&scope, format!("{stack}.{name}"), &output.expr, &path)
                })
                .collect(),
        )
    }
}

/// Returns the edit candidates for a variable that the block at `caller` leaves unset. State does not record whether
/// that block set it previously.
pub(super) fn trace_default(name: &Str, declaration: &Span, caller: &Span) -> TraceResult {
    let candidates = vec![
        (format!("the block that leaves var.{name} unset"), caller.clone()),
        (format!("the default of var.{name}"), declaration.clone()),
    ];
    TraceResult { edit_candidates: candidates, ..TraceResult::default() }
}

/// Like [`TraceResult::wrap_in_node`], for an input or output that state lacks, such as after an import.
fn wrap_unstored_value(trace: TraceResult, name: String, span: &Span, is_secret: bool) -> TraceResult {
    if trace.nodes.is_empty() {
        return trace;
    }
    let kind = if is_secret { LabelKind::Sensitive } else { LabelKind::Plain };
    TraceNode::new(Label { kind, ..name.into() }, Some(span), trace.nodes).into()
}
