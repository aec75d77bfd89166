//! Validations, preconditions, postconditions and assertions.

use config::Condition;
use config::module::Variable;
use lang::{Diagnostic, Failed, Marks, Phase, Severity, Span, Type, Value, convert_value};
use state::{CheckResult, CheckStatus};

use super::{Bindings, EvalContext, Outcome};

/// The kind of block that declares a condition.
#[derive(Clone, Copy)]
pub(crate) enum ConditionKind<'a> {
    /// A variable validation, with the variable and the span of the value assigned to it.
    Validation(&'a Variable, &'a Span),
    Precondition,
    Postcondition,
    OutputPrecondition,
    Assertion,
}

/// Converts `value`, the result of a condition, to a bool. Returns `None` if it is unknown.
pub fn convert_condition_result(value: &Value, span: &Span) -> Result<Option<bool>, Diagnostic> {
    let invalid = |detail: String| Diagnostic::error("Invalid condition result", detail).at(span);
    let value = convert_value(value, &Type::Bool)
        .map_err(|error| invalid(format!("A condition must be true or false: {error}.")))?;
    if value.is_null() {
        return Err(invalid("A condition must be true or false, not null.".into()));
    }
    Ok(value.as_bool())
}

/// Converts `value`, an `error_message`, to text. A sensitive, ephemeral or unknown value yields a placeholder.
pub fn convert_error_message(value: &Value, span: &Span) -> Result<String, Diagnostic> {
    let invalid = |detail: String| Diagnostic::error("Invalid error message", detail).at(span);
    let text = convert_value(value, &Type::String)
        .map_err(|error| invalid(format!("The `error_message` must be a string: {error}.")))?;
    match text.as_str() {
        _ if text.is_null() => Err(invalid("The `error_message` must be a string, not null.".into())),
        _ if value.deep_marks().intersects(Marks::ALL) => {
            Ok("The error message is withheld, because it is built from sensitive or ephemeral values."
                .into())
        }
        Some(text) => Ok(text.trim().into()),
        None => Ok("The error message depends on values that are not known yet.".into()),
    }
}

impl EvalContext {
    /// Evaluates the `conditions` of one object, and records the result under `addr`.
    pub async fn check_conditions(
        &self,
        kind: ConditionKind<'_>,
        conditions: &[Condition],
        bindings: &Bindings,
        addr: &(dyn Fn() -> String + Sync),
    ) -> Outcome<()> {
        if conditions.is_empty() {
            return Ok(());
        }
        let mut result = CheckResult { address: addr(), status: CheckStatus::Pass, messages: Vec::new() };
        let mut outcome = Ok(());
        for condition in conditions {
            let mut reported_failure = None;
            let status = match Box::pin(self.evaluate_condition(kind, condition, bindings)).await {
                Ok(ConditionResult::Failed(message)) => {
                    let failure = self
                        .build_failure_diagnostic(kind, condition, &message)
                        .with_address(&result.address);
                    outcome =
                        outcome.and(self.report_diagnostics([reported_failure.insert(failure).clone()]));
                    result.messages.push(message);
                    CheckStatus::Fail
                }
                Ok(ConditionResult::Passed) => CheckStatus::Pass,
                Ok(ConditionResult::Unknown) => CheckStatus::Unknown,
                Err(Failed) => {
                    outcome = Err(Failed);
                    CheckStatus::Error
                }
            };
            let is_advisory = self.is_advisory || matches!(kind, ConditionKind::Assertion);
            self.record_condition(
                &result.address,
                &condition.span,
                is_advisory,
                status,
                reported_failure.as_ref(),
            );
            result.status = result.status.max(status);
        }
        self.run.checks.record_result(result);
        outcome
    }

    async fn evaluate_condition(
        &self,
        kind: ConditionKind<'_>,
        condition: &Condition,
        bindings: &Bindings,
    ) -> Outcome<ConditionResult> {
        let value = self.evaluate_expression(&condition.condition, bindings).await?;
        let result = convert_condition_result(&value, &condition.condition.span)
            .map_err(|error| self.report_error(error))?;
        let is_validating = self.run.phase == Phase::Validate;
        let is_variable_rule = matches!(kind, ConditionKind::Validation(..));
        if result == Some(false) || (is_validating && !(is_variable_rule && result == Some(true))) {
            let message = self.evaluate_expression(&condition.error_message, bindings).await?;
            // A variable's `error_message` is required to be a string only if it is displayed.
            if is_variable_rule && result.is_none() {
                return Ok(ConditionResult::Unknown);
            }
            let message = convert_error_message(&message, &condition.error_message.span)
                .map_err(|error| self.report_error(error))?;
            // During validation a resource may have no instances, so its conditions are enforced by the plan.
            let is_enforced = !is_validating
                || matches!(kind, ConditionKind::Validation(..) | ConditionKind::OutputPrecondition);
            if result == Some(false) && is_enforced {
                return Ok(ConditionResult::Failed(message));
            }
        }
        Ok(if result.is_some() { ConditionResult::Passed } else { ConditionResult::Unknown })
    }

    fn build_failure_diagnostic(
        &self,
        kind: ConditionKind,
        condition: &Condition,
        message: &str,
    ) -> Diagnostic {
        let summary = match kind {
            ConditionKind::Validation(decl, value_span) => {
                let failure = Diagnostic::error("Invalid value for variable", message).at(value_span);
                let locate = self.run.instance.locate_input.as_ref().filter(|_| self.module() == 0);
                return failure
                    .with_label(&condition.condition.span, "the failed validation rule")
                    .at_input(locate.and_then(|locate| locate(&decl.name)), &decl.span);
            }
            ConditionKind::Precondition => "Resource precondition failed",
            ConditionKind::Postcondition => "Resource postcondition failed",
            ConditionKind::OutputPrecondition => "Module output value precondition failed",
            ConditionKind::Assertion => "Check block assertion failed",
        };
        let mut failure = Diagnostic::error(summary, message).at(&condition.condition.span);
        if self.run.evaluator.is_refresh() || matches!(kind, ConditionKind::Assertion) {
            failure.severity = Severity::Warning;
        }
        failure
    }
}

enum ConditionResult {
    Passed,
    Unknown,
    Failed(String),
}
