//! A module's input variables.

use config::module::{Variable, prepare_argument_value, prepare_variable_value};
use lang::{Phase, Span, Type, Value};

use super::{Bindings, ConditionKind, EvalContext, Outcome};
use crate::program::{Item, NodeId};

impl EvalContext {
    pub(super) async fn evaluate_variable(&self, node: NodeId, decl: &Variable) -> Outcome<Value> {
        let instance = &self.run.instance;
        let unknown = || prepare_variable_value(decl, Some(Value::unknown(Type::Dynamic)), None);
        let (value, value_span) = match (self.get_parent(), self.program().modules[self.module()].call) {
            _ if self.run.phase == Phase::Validate => (unknown(), None),
            (Some(caller), Some(call)) => {
                let Item::Call(call) = &self.node(call).item else {
                    return Err(self.report_internal_error("a module has no call"));
                };
                match call.arguments.get(&decl.name).map(|argument| &argument.expr) {
                    Some(expr) => {
                        let given = caller
                            .evaluate_expression(expr, &Bindings::from_repetition(self.frame.each.clone()))
                            .await?;
                        let locals = &caller.outline().module().locals;
                        (prepare_argument_value(decl, given, expr, locals), Some(&expr.span))
                    }
                    None => (prepare_variable_value(decl, None, None), None),
                }
            }
            _ => (
                instance.inputs.get(&decl.name).cloned().map_or_else(unknown, Ok),
                instance.input_spans.get(&decl.name),
            ),
        };
        let value = value.map_err(|error| self.report_error(error))?;
        self.check_variable(node, decl, &value, value_span.unwrap_or(&decl.span)).await?;
        Ok(value)
    }

    /// Evaluates the validation rules of `decl` against `value`.
    pub async fn check_variable(
        &self,
        node: NodeId,
        decl: &Variable,
        value: &Value,
        value_span: &Span,
    ) -> Outcome<()> {
        let bindings = Bindings { own_value: Some((node, value.clone())), ..Bindings::default() };
        let addr = || format!("{}var.{}", self.frame.addr.as_prefix(), decl.name);
        self.check_conditions(
            ConditionKind::Validation(decl, value_span),
            &decl.validations,
            &bindings,
            &addr,
        )
        .await
    }
}
