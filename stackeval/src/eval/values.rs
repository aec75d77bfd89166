//! A stack's variables, locals and outputs.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use config::{Condition, stack as decl};
use lang::{Diagnostic, Failed, Marks, Type, Value};
use stackaddrs::{Referenceable, StackReference};

use super::inputs::{evaluate_stack_inputs, index_inputs};
use super::scope::{ResolvedValues, Scope};
use super::stack::StackId;
use super::{Lazy, Main, Pending, join_results};
use crate::variables::VariableDeclaration;

/// One `variable` block in one stack instance.
pub(super) struct Variable {
    pub decl: Arc<decl::Variable>,
    pub value: Lazy<Value>,
    opened_value: Lazy<Value>,
    stack: StackId,
}

/// One `locals` entry in one stack instance.
pub(super) struct Local {
    pub decl: Arc<config::Local>,
    pub value: Lazy<Value>,
    opened_value: Lazy<Value>,
    stack: StackId,
}

/// One `output` block in one stack instance.
pub(super) struct Output {
    pub decl: Arc<decl::Output>,
    pub value: Lazy<Value>,
    opened_value: Lazy<Value>,
    /// Set once all of the output's references have resolved, so that a later error originates in the output.
    pub was_reached: AtomicBool,
    stack: StackId,
}

/// Whether a value of this type has a provider configuration at any depth.
pub(super) fn contains_provider_config(ty: &Type) -> bool {
    match ty {
        Type::Capsule(_) => true,
        Type::List(element) | Type::Set(element) | Type::Map(element) => contains_provider_config(element),
        Type::Tuple(elements) => elements.iter().any(contains_provider_config),
        Type::Object(object) => object.attributes().iter().any(|(_, ty)| contains_provider_config(ty)),
        Type::Dynamic | Type::Bool | Type::Number | Type::String => false,
    }
}

impl Variable {
    pub fn new(stack: StackId, decl: &Arc<decl::Variable>) -> Self {
        Self { decl: decl.clone(), value: Lazy::new(), opened_value: Lazy::new(), stack }
    }

    pub fn get_value<'a>(self: &'a Arc<Self>, main: &'a Arc<Main>) -> Pending<'a, Value> {
        main.compute_once(&self.value, self, Self::evaluate_value)
    }

    async fn evaluate_value(self: Arc<Self>, main: Arc<Main>) -> Result<Value, Failed> {
        let inputs = main.get_stack(self.stack).get_inputs(&main).await?;
        let value = match inputs.get(&self.decl.name) {
            Some(assigned) => assigned.clone(),
            None => Value::unknown(self.decl.constraint.ty.without_optional()).marked(self.decl.marks()),
        };
        self.check_value(&main, value).await
    }

    /// Returns the value with the ephemeral outputs that it reads opened.
    pub fn open_value<'a>(self: &'a Arc<Self>, main: &'a Arc<Main>) -> Pending<'a, Value> {
        main.compute_once(&self.opened_value, self, |this, main| async move {
            let Some(caller) = &main.get_stack(this.stack).caller else { return this.get_value(&main).await };
            let mut inputs = evaluate_stack_inputs(&main, caller, Some(&this.decl.name)).await?;
            this.check_value(&main, inputs.remove(&this.decl.name).ok_or(Failed)?).await
        })
    }

    /// Returns `value` if it satisfies the validation rules.
    async fn check_value(&self, main: &Main, value: Value) -> Result<Value, Failed> {
        let bound = ResolvedValues::from([(Referenceable::Variable(self.decl.name.clone()), value.clone())]);
        join_results::<_, ()>(
            self.decl.validations.iter().map(|rule| self.check_validation_rule(main, rule, &bound)),
        )
        .await?;
        Ok(value)
    }

    /// Returns the span of the value that the caller, a deployment or a variable file assigns.
    fn find_value_span(&self, main: &Main) -> Option<lang::Span> {
        let Some(caller) = &main.get_stack(self.stack).caller else {
            return main.variables.value_spans.get(&self.decl.name).cloned();
        };
        let sources =
            index_inputs(main, &caller.scope, &caller.config.block, &caller.config.stack.decl.variables)?;
        Some(sources.find_value(&self.decl.name, &[]))
    }

    async fn check_validation_rule(
        &self,
        main: &Main,
        rule: &Condition,
        bound: &ResolvedValues,
    ) -> Result<(), Failed> {
        let references =
            rule.condition.collect_references().into_iter().chain(rule.error_message.collect_references());
        let disallowed = references.filter(|reference| {
            !StackReference::from_reference(reference).is_ok_and(|parsed| bound.contains_key(&parsed.target))
        });
        main.reporter.check_diagnostics(disallowed.map(|reference| {
            let detail = format!(
                "In a stack, a validation rule can read only its own variable, var.{}.",
                self.decl.name
            );
            Diagnostic::error("Invalid reference in variable validation", detail).at(&reference.span)
        }))?;

        let scope = Scope::from_stack(self.stack);
        let fail = |error| main.reporter.report_error(error);
        let condition = scope.evaluate_with_values(main, bound, &rule.condition).await?;
        let is_satisfied =
            modeval::convert_condition_result(&condition, &rule.condition.span).map_err(fail)?;
        // In validation, a root variable is known only if a deployment's inputs set it to a statically known value.
        let is_enforced = !main.is_validating()
            || (main.phase_context.checks_reference_types() && self.stack == StackId::ROOT);
        let Some(is_satisfied) = is_satisfied.filter(|_| is_enforced) else { return Ok(()) };
        let value = scope.evaluate_with_values(main, bound, &rule.error_message).await?;
        let message = modeval::convert_error_message(&value, &rule.error_message.span).map_err(fail)?;
        if is_satisfied && value.deep_marks().intersects(Marks::ALL) {
            let detail = "error_message is shown when the condition is false, so it cannot be built from a \
                          sensitive or ephemeral value.";
            let error = Diagnostic::error("Error message refers to sensitive values", detail);
            return Err(fail(error.at(&rule.error_message.span)));
        }
        let address = format!("{}var.{}", main.get_stack(self.stack).addr.as_prefix(), self.decl.name);
        let source = (!is_satisfied).then(|| self.find_value_span(main)).flatten();
        let error = Diagnostic::error("Invalid value for variable", message)
            .at(&self.decl.span)
            .with_label(&rule.condition.span, "this condition is false")
            .at_input(source, &self.decl.span)
            .with_address(&address);
        if let Some(interceptor) = &main.environment.interceptor {
            let record = modeval::ConditionRecord {
                address: &address,
                span: &rule.span,
                is_advisory: false,
                status: if is_satisfied { state::CheckStatus::Pass } else { state::CheckStatus::Fail },
                failure: (!is_satisfied).then_some(&error),
                phase: main.environment.host.phase(),
            };
            interceptor.record_condition(None, record);
        }
        if is_satisfied { Ok(()) } else { Err(fail(error)) }
    }
}

impl Local {
    pub fn new(stack: StackId, decl: &Arc<config::Local>) -> Self {
        Self { decl: decl.clone(), value: Lazy::new(), opened_value: Lazy::new(), stack }
    }

    pub fn get_value<'a>(self: &'a Arc<Self>, main: &'a Arc<Main>) -> Pending<'a, Value> {
        main.compute_once(&self.value, self, |this, main| async move {
            Scope::from_stack(this.stack).evaluate_expression(&main, &this.decl.expr).await
        })
    }

    /// Returns the value with the ephemeral outputs that it reads opened.
    pub fn open_value<'a>(self: &'a Arc<Self>, main: &'a Arc<Main>) -> Pending<'a, Value> {
        main.compute_once(&self.opened_value, self, |this, main| async move {
            Scope::from_stack(this.stack).open_expression(&main, &this.decl.expr).await
        })
    }
}

impl Output {
    pub fn new(stack: StackId, decl: &Arc<decl::Output>) -> Self {
        Self {
            decl: decl.clone(),
            value: Lazy::new(),
            opened_value: Lazy::new(),
            was_reached: false.into(),
            stack,
        }
    }

    pub fn get_value<'a>(self: &'a Arc<Self>, main: &'a Arc<Main>) -> Pending<'a, Value> {
        main.compute_once(&self.value, self, |this, main| async move {
            let scope = Scope::from_stack(this.stack);
            let bound = scope.resolve_references(&main, &this.decl.expr.collect_references()).await?;
            this.was_reached.store(true, Ordering::Relaxed);
            let value = scope.evaluate_with_values(&main, &bound, &this.decl.expr).await?;
            let value = this.check_value(&main, value)?;
            // `ephemeralasnull` makes a placeholder an ordinary unknown, and a root output has no later reader.
            if this.stack == StackId::ROOT && main.may_contain_placeholder(&value) {
                return this.check_value(&main, scope.open_expression(&main, &this.decl.expr).await?);
            }
            Ok(value)
        })
    }

    /// Returns the value with the ephemeral outputs that it reads opened.
    pub fn open_value<'a>(self: &'a Arc<Self>, main: &'a Arc<Main>) -> Pending<'a, Value> {
        main.compute_once(&self.opened_value, self, |this, main| async move {
            let value = this.get_value(&main).await?;
            if !main.may_contain_placeholder(&value) {
                return Ok(value);
            }
            this.check_value(
                &main,
                Scope::from_stack(this.stack).open_expression(&main, &this.decl.expr).await?,
            )
        })
    }

    fn check_value(&self, main: &Main, value: Value) -> Result<Value, Failed> {
        self.convert_value(main, value).map_err(|(summary, detail)| {
            main.reporter.report_error(Diagnostic::error(summary, detail).at(&self.decl.expr.span))
        })
    }

    /// Converts and marks `value`, or returns an error's summary and detail.
    fn convert_value(&self, main: &Main, mut value: Value) -> Result<Value, (&'static str, String)> {
        let decl = &self.decl;
        let is_root = self.stack == StackId::ROOT;
        if is_root && contains_provider_config(&decl.constraint.ty) {
            let detail = "A root output is stored in state, so it cannot hold a provider configuration.";
            return Err(("Invalid output value", detail.into()));
        }
        if is_root && decl.ephemeral {
            let detail =
                "A root output is stored in state. Only an embedded stack's outputs can be ephemeral.";
            return Err(("Ephemeral output not allowed", detail.into()));
        }
        if decl.sensitive {
            value = value.marked(Marks::SENSITIVE);
        }
        let value = decl.constraint.convert_value(&value).map_err(|error| {
            (
                "Invalid output value",
                format!("The value does not match the type of output {:?}: {error}.", &*decl.name),
            )
        })?;
        match (decl.ephemeral, value.deep_marks().contains(Marks::EPHEMERAL)) {
            (false, true) => {
                let detail = "This output is not ephemeral, but its value is. ephemeralasnull removes the ephemeral parts.";
                Err(("Ephemeral value not allowed", detail.into()))
            }
            (true, false) if value.is_wholly_known() && !main.is_validating() => Err((
                "Expected ephemeral value",
                "This output is declared ephemeral, but its value is not.".into(),
            )),
            (true, _) => Ok(value.marked(Marks::EPHEMERAL)),
            (false, false) => Ok(value),
        }
    }
}
