//! Evaluates each kind of declaration.

use config::module::{Check, Output, Repetition};
use futures::future::BoxFuture;
use lang::{Diagnostic, Dialect, Marks, Phase, Type, Value};
use promising::Wait;

use super::{Bindings, ConditionKind, EvalContext, Expansion, Outcome};
use crate::Role;
use crate::program::{Item, NodeId};

impl EvalContext {
    /// Returns the value of `node` in this frame, computing it on first use.
    pub async fn get_value(&self, node: NodeId) -> Outcome<&Value> {
        self.unwrap_promise(self.start_evaluation(node).await)
    }

    /// Starts evaluating `node` immediately, before the result is awaited.
    pub fn start_evaluation(&self, node: NodeId) -> Wait<'_, Outcome<Value>> {
        self.frame.get_promises(node).value.get_or_run(|| self.with_node(node).compute_value(node))
    }

    pub fn with_node(&self, node: NodeId) -> Self {
        Self { is_advisory: self.node(node).item.is_advisory(), ..self.clone() }
    }

    fn compute_value(self, node: NodeId) -> BoxFuture<'static, Outcome<Value>> {
        if let Some(value) = self.find_replacement_value(node) {
            return Box::pin(std::future::ready(value));
        }
        match self.node(node).item.clone() {
            Item::Variable(decl) if self.is_unopened_input(&decl) => {
                Box::pin(async move { self.open_input(node, &decl).await })
            }
            Item::Variable(decl) => Box::pin(async move { self.evaluate_variable(node, &decl).await }),
            Item::Local(decl) => {
                Box::pin(async move { self.evaluate_expression(&decl.expr, &Bindings::default()).await })
            }
            Item::Output(decl) => Box::pin(async move { self.evaluate_output(node, &decl).await }),
            Item::Call(decl) if self.run.phase == Phase::Validate => {
                let outputs = self.build_unknown_outputs(node);
                let may_be_null = matches!(decl.repetition, Repetition::Enabled(_));
                Box::pin(std::future::ready(Ok(if may_be_null {
                    Value::unknown(outputs.ty())
                } else {
                    outputs
                })))
            }
            Item::Call(_) => Box::pin(async move { self.evaluate_call(node).await }),
            Item::Check(decl) => Box::pin(async move { self.evaluate_check_block(&decl).await }),
            Item::Resource(_) => self.run.evaluator.clone().evaluate_resource(self, node),
            Item::Provider(_) | Item::Import(_) | Item::WholeModule => Box::pin(std::future::ready(Err(
                self.report_internal_error("a block with no value was evaluated"),
            ))),
        }
    }

    async fn evaluate_output(&self, node: NodeId, decl: &Output) -> Outcome<Value> {
        if !decl.depends_on.is_empty() {
            self.run.evaluator.clone().wait_for_dependencies(self, node).await;
        }
        let bindings = Bindings::default();
        let addr = || format!("{}output.{}", self.frame.addr.as_prefix(), decl.name);
        self.check_conditions(ConditionKind::OutputPrecondition, &decl.preconditions, &bindings, &addr)
            .await?;
        let mut value = self.evaluate_expression(&decl.expr, &bindings).await?;
        if let Some(constraint) = &decl.constraint {
            value = constraint.convert_value(&value).map_err(|error| {
                let detail = format!("The value of \"{}\" does not fit its type: {error}.", decl.name);
                self.report_error(Diagnostic::error("Invalid output value", detail).at(&decl.expr.span))
            })?;
        }
        self.check_output_marks(decl, &value).map_err(|error| self.report_error(error))?;
        let planned = self.run.evaluator.find_planned_output(&self.frame.addr, &decl.name);
        Ok(planned.unwrap_or_else(|| value.marked(get_declared_marks(decl))))
    }

    fn check_output_marks(&self, decl: &Output, value: &Value) -> Result<(), Diagnostic> {
        let is_root = self.module() == 0;
        // While all variables are unknown, a mark can cover more of the value than it will once they are known.
        let is_computed = decl.expr.as_reference().is_none_or(|reference| &*reference.root != "var");
        let has_imprecise_marks =
            self.run.phase == Phase::Validate && is_computed && !value.is_known() && value.is_untyped();
        let undeclared = if has_imprecise_marks {
            Marks::NONE
        } else {
            value.deep_marks().without(get_declared_marks(decl))
        };
        if is_root
            && decl.ephemeral
            && self.program().role == Role::Root
            && !self.environment().allows_ephemeral_outputs
        {
            let detail = "A root module's outputs are stored, so they cannot be ephemeral.";
            Err(Diagnostic::error("Ephemeral output not allowed", detail).at(&decl.span))
        } else if let Some((_, span)) =
            decl.deprecated.as_ref().filter(|_| is_root && self.program().role == Role::Root)
            && self.outline().module().dialect.resolve_at(span) == Dialect::Terraform
        {
            let detail = "Only the outputs of a called module can be deprecated.";
            Err(Diagnostic::error("Root module output deprecated", detail).at(span))
        } else if undeclared.contains(Marks::EPHEMERAL) {
            let advice = if is_root && self.program().role == Role::Root {
                "Use ephemeralasnull() to replace the ephemeral values with null."
            } else {
                "Set ephemeral = true."
            };
            let detail =
                format!("The value of \"{}\" is ephemeral, but the output is not. {advice}", decl.name);
            Err(Diagnostic::error("Ephemeral value not allowed", detail).at(&decl.expr.span))
        } else if is_root && !decl.ephemeral && undeclared.contains(Marks::SENSITIVE) {
            let detail = format!("To export a sensitive value as \"{}\", set sensitive = true.", decl.name);
            Err(Diagnostic::error("Output refers to sensitive values", detail).at(&decl.span))
        } else {
            Ok(())
        }
    }

    /// Evaluates all outputs of all instances of the module call `node`.
    async fn evaluate_call(&self, node: NodeId) -> Outcome<Value> {
        let expansion = self.get_expansion(node).await?;
        if !expansion.is_known() {
            return Ok(Value::unknown(Type::Dynamic));
        }
        let mut instances = Vec::new();
        for child in self.expand_call(node).await? {
            let mut outputs = Vec::new();
            for (name, item) in &child.outline().outputs {
                outputs.push((name.clone(), child.get_value(child.get_node_id(*item)).await?.clone()));
            }
            instances.push(Value::object(outputs));
        }
        Ok(match (expansion, self.get_outputs_type(node)) {
            (Expansion::Count(_), Some(ty)) => Value::list(ty, instances),
            (Expansion::ForEach(items), Some(ty)) => {
                Value::map(ty, items.iter().map(|(key, _)| key.clone()).zip(instances))
            }
            _ => expansion.assemble_value(instances),
        })
    }

    /// Returns the type of one instance of `call`, if the declared output types fully determine it.
    fn get_outputs_type(&self, call: NodeId) -> Option<Type> {
        let outputs = &self.program().modules[self.node(call).callee?].outline.module().outputs;
        let typed = outputs.values().map(|decl| Some((decl.name.clone(), build_unknown_output(decl).ty())));
        let ty = Type::object(typed.collect::<Option<Vec<_>>>()?);
        (!ty.has_dynamic()).then_some(ty)
    }

    /// Returns the value of one instance of `call` during validation: an unknown of
    /// the declared type for each output.
    fn build_unknown_outputs(&self, call: NodeId) -> Value {
        let called = self.node(call).callee.map(|callee| self.program().modules[callee].outline.module());
        match called.filter(|module| !module.incomplete) {
            Some(module) => Value::object(
                module.outputs.values().map(|decl| (decl.name.clone(), build_unknown_output(decl))),
            ),
            None => Value::unknown(Type::Dynamic),
        }
    }

    async fn evaluate_check_block(&self, decl: &Check) -> Outcome<Value> {
        let addr = || format!("{}check.{}", self.frame.addr.as_prefix(), decl.name);
        // A false assertion only warns, but one that cannot be evaluated is an error.
        let cx = Self { is_advisory: false, ..self.clone() };
        cx.check_conditions(ConditionKind::Assertion, &decl.asserts, &Bindings::default(), &addr).await?;
        Ok(Value::bool(true))
    }
}

fn get_declared_marks(decl: &Output) -> Marks {
    Marks::from_flags(decl.sensitive, decl.ephemeral)
}

/// Returns an unknown value with the declared type and marks of the output `decl`.
pub fn build_unknown_output(decl: &Output) -> Value {
    let unknown = Value::unknown(Type::Dynamic);
    let typed = decl.constraint.as_ref().and_then(|constraint| constraint.convert_value(&unknown).ok());
    typed.unwrap_or(unknown).marked(get_declared_marks(decl))
}
