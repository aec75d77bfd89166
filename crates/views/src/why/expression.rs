//! Traces an expression to the values that it references.

use lang::functions::{Effect, get_effect};
use lang::{Body, Expr, ExprKind, Reference, Str};

use super::dependencies::Dependencies;
use super::scope::{Scope, ScopeAddress};
use super::trace::{TraceNode, TraceResult};
use super::values::PathPattern;
use super::{TraceKey, Tracer};

impl<'a> Tracer<'a> {
    /// Traces the value at `path` in `expr`, the expression that defines `name`.
    pub(super) fn trace_expression(
        &mut self,
        scope: &Scope<'a>,
        name: &str,
        expr: &Expr,
        path: &PathPattern,
    ) -> TraceResult {
        let (expr, rest) = self.items.narrow_expression(expr, path);
        let Dependencies { references, calls, .. } =
            Dependencies::from_expression(scope, expr, &rest, self.items.clone());
        let mut trace: TraceResult =
            references.iter().map(|(root, steps)| self.trace_reference(scope, root, steps)).collect();
        for call in calls {
            let function = call.name.as_str();
            match get_effect(function) {
                Some(Effect::Impure) => {
                    let text = format!("{function}() gives a new result in every run");
                    trace.merge(TraceNode::from_text(text, format!("a new result of {function}()")).into());
                }
                Some(Effect::ReadsFiles) => {
                    trace.add_edit_candidate(format!("what {function}() reads"), &call.name_span)
                }
                Some(Effect::Pure) | None => {}
            }
        }
        if trace.nodes.is_empty() && self.may_be_edited(&scope.address) {
            // A bare reference computes nothing, so it is listed only if its target yields no candidate.
            if trace.edit_candidates.is_empty() || !matches!(expr.kind, ExprKind::Variable(_)) {
                trace.add_edit_candidate(name.into(), &expr.span);
            } else {
                trace.has_references = true;
            }
        }
        trace
    }

    pub(super) fn trace_body(&mut self, scope: &Scope<'a>, body: &Body) -> TraceResult {
        self.trace_references(scope, &body.collect_references())
    }

    pub(super) fn trace_references(&mut self, scope: &Scope<'a>, references: &[Reference]) -> TraceResult {
        references
            .iter()
            .map(|reference| {
                self.trace_reference(scope, &reference.root, &PathPattern::from_steps(&reference.steps))
            })
            .collect()
    }

    pub(super) fn trace_reference(
        &mut self,
        scope: &Scope<'a>,
        root: &Str,
        steps: &PathPattern,
    ) -> TraceResult {
        let ((Some(name), rest), address) = (steps.split_name(), &scope.address) else {
            return TraceResult::default();
        };
        if let (Some((repetition, _)), "each", "value") = (&scope.repetition, root.as_str(), name.as_str()) {
            let path = PathPattern(vec![scope.get_instance_step()]).join(&rest);
            return self.memoize_trace(
                TraceKey::ForEach(address.clone(), repetition.span.clone(), path.clone()),
                |tracer| {
                    let trace =
                        tracer.trace_expression(&Scope::new(address.clone()), "for_each", repetition, &path);
                    trace.wrap_in_node(format!("each.value{rest}"), &repetition.span)
                },
            );
        }
        self.memoize_trace(TraceKey::Reference(address.clone(), root.clone(), steps.clone()), |tracer| {
            let trace = match address {
                ScopeAddress::Stack(stack) => tracer.trace_stack_reference(stack, root, steps),
                ScopeAddress::Module(component, module) => {
                    tracer.trace_module_reference(component, module, root, steps)
                }
            };
            trace.unwrap_or_default()
        })
    }
}
