//! The evaluator.
//!
//! A subexpression that fails is reported and yields an unknown of the type that it would have had. The
//! untaken branch of a conditional needs that type, although its errors are discarded.

mod access;
mod branch_log;
mod call;
mod conditional;
mod construct;
mod host;
mod invariant;
mod memo;
mod operator;
mod repeat;
mod report;
mod scope;
mod template;

pub use branch_log::BranchLog;
pub use host::{Host, Phase};
use invariant::Invariants;
pub use scope::{ProviderCall, Scope};

use crate::functions::FileAccess;
use crate::syntax::{ExprKind, Variable};
use crate::{Diagnostic, Diagnostics, Expr, Type, Value};

/// Evaluates an expression.
///
/// An error from `scope` is not suppressed by `try` or an untaken branch, unless the scope allows that.
pub fn eval_expr(expr: &Expr, scope: &dyn Scope) -> Result<Value, Diagnostics> {
    let value = crate::functions::collect_inputs(expr, scope, || eval_nested(expr, scope).0)?;
    if let Some(log) = expr.span.file().get_log() {
        log.record_value(&expr.span, &value);
    }
    Ok(value)
}

/// Like [`eval_expr`]. The flag is true for a fatal error, which an enclosing `try` must not suppress.
pub(crate) fn eval_nested(expr: &Expr, scope: &dyn Scope) -> (Result<Value, Diagnostics>, bool) {
    Evaluator::eval_root(expr, Some(scope))
}

/// Evaluates an expression that may use no variables and no functions.
pub fn eval_constant(expr: &Expr) -> Result<Value, Diagnostics> {
    Evaluator::eval_root(expr, None).0
}

struct Evaluator<'s> {
    /// `None` in a constant expression.
    scope: Option<&'s dyn Scope>,
    /// The key and value of each enclosing `for`.
    slots: Vec<Value>,
    errors: Diagnostics,
    /// The number of errors, including suppressed ones.
    error_count: usize,
    /// Whether errors are only counted, because they are about to be discarded.
    suppresses_errors: bool,
    /// Whether the current values are elements of a marked collection, so that messages must not show them.
    is_inside_marked: bool,
    /// Errors that abort the evaluation, even inside `try` or an untaken branch.
    fatal_errors: Option<Diagnostics>,
    /// The number of enclosing branches of conditional expressions that are not taken.
    untaken_depth: usize,
    iteration_count: usize,
    invariants: Invariants,
    memo: Option<&'s memo::Memo>,
    /// The amount of data that calls, splats, conditionals and loops have processed, in elements of a collection.
    element_count: usize,
    file_accesses: Vec<FileAccess>,
}

impl<'s> Evaluator<'s> {
    fn eval_root(expr: &Expr, scope: Option<&'s dyn Scope>) -> (Result<Value, Diagnostics>, bool) {
        let mut evaluator = Self {
            scope,
            slots: Vec::new(),
            errors: Vec::new(),
            error_count: 0,
            suppresses_errors: false,
            is_inside_marked: false,
            fatal_errors: None,
            untaken_depth: 0,
            iteration_count: 0,
            invariants: Invariants::default(),
            memo: scope.and_then(Self::select_memo),
            element_count: 0,
            file_accesses: Vec::new(),
        };
        let value = evaluator.eval_expr(expr);
        crate::secrets::register_derived_value(&value);
        let is_fatal = evaluator.fatal_errors.is_some();
        let result = match evaluator {
            Self { fatal_errors: Some(errors), .. } => Err(errors),
            Self { error_count: 0, .. } => Ok(value),
            Self { errors, .. } => Err(errors),
        };
        (result, is_fatal)
    }

    fn eval_expr(&mut self, expr: &Expr) -> Value {
        let value = match &expr.kind {
            ExprKind::Literal(value) | ExprKind::BareKey(value) => return value.clone(),
            ExprKind::Bound { slot, .. } => return self.read_bound_variable(*slot, expr),
            ExprKind::Variable(variable) => return self.eval_variable(variable),
            ExprKind::Access(access) if access.has_splat() => {
                return self.eval_cached(expr, |this| this.eval_splat_access(expr, access));
            }
            ExprKind::Access(access) => return self.eval_access(access),
            ExprKind::Group(inner) => return self.eval_expr(inner),
            ExprKind::JsonString(string) if self.scope.is_none() => return string.text.clone(),
            ExprKind::JsonString(string) => return self.eval_expr(&string.template),
            ExprKind::Invalid(error) => return self.report_error(|_| (**error).clone()),
            ExprKind::Unary(op, operand) => return self.eval_unary(*op, operand),
            ExprKind::Binary(binary) => return self.eval_binary(binary, &expr.span),
            ExprKind::Conditional(conditional) => {
                return self.eval_cached(expr, |this| {
                    let result = this.eval_conditional(conditional);
                    this.count_elements(&result);
                    result
                });
            }
            ExprKind::Template(parts) => return self.eval_template(parts, &expr.span),
            ExprKind::Join(inner) => return self.eval_join(inner),
            ExprKind::Tuple(tuple) => self.eval_tuple(tuple),
            ExprKind::Object(object) => self.eval_object(object, construct::DuplicateKeys::Overwrite),
            ExprKind::JsonObject(object) => self.eval_object(object, construct::DuplicateKeys::Reject),
            ExprKind::Call(call) => self.eval_cached(expr, |this| {
                let result = this.eval_call(call, &expr.span);
                this.record_mark_change(&call.name, &result);
                this.count_elements(&result);
                result
            }),
            ExprKind::For(for_expr) => self.eval_cached(expr, |this| this.eval_for(for_expr, &expr.span)),
        };
        match crate::limits::check_value(&value) {
            Ok(()) => value,
            Err(limit) => self.report_limit_error(limit, &expr.span),
        }
    }

    /// Updates the secret registry with the `result` of a function that adds or removes the sensitive mark.
    fn record_mark_change(&self, function_name: &str, result: &Value) {
        match (function_name.strip_prefix("core::").unwrap_or(function_name), self.scope) {
            ("sensitive", _) => crate::secrets::register_derived_value(result),
            ("nonsensitive", Some(scope)) => scope.host().record_declassified(result),
            _ => {}
        }
    }

    /// Runs `step`. The flag is true if it reported no error.
    fn run_checked_step<T>(&mut self, step: impl FnOnce(&mut Self) -> T) -> (T, bool) {
        let failures = self.error_count;
        let result = step(self);
        (result, self.error_count == failures)
    }

    /// Evaluates `expr`, or returns `None` if that fails.
    fn try_eval_expr(&mut self, expr: &Expr) -> Option<Value> {
        let (value, ok) = self.run_checked_step(|this| this.eval_expr(expr));
        ok.then_some(value)
    }

    /// Evaluates `expr` and discards its errors. The flag is true if there were none.
    fn eval_speculatively(&mut self, expr: &Expr) -> (Value, bool) {
        let (failures, was_suppressed) =
            (self.error_count, std::mem::replace(&mut self.suppresses_errors, true));
        let result = self.run_checked_step(|this| this.eval_expr(expr));
        (self.error_count, self.suppresses_errors) = (failures, was_suppressed);
        result
    }

    fn read_bound_variable(&mut self, slot: usize, expr: &Expr) -> Value {
        self.invariants.record_slot_read(slot);
        match self.slots.get(slot) {
            Some(value) => value.clone(),
            None => self.report_error(|_| {
                Diagnostic::error(
                    "Unknown variable",
                    "This name has a value only inside its 'for' expression.",
                )
                .at(&expr.span)
            }),
        }
    }

    fn eval_variable(&mut self, variable: &Variable) -> Value {
        let reference = &variable.reference;
        let Some(scope) = self.scope else {
            return self.report_error(|_| {
                Diagnostic::error("Variables not allowed", "Only a constant value is allowed here.")
                    .at(&reference.span)
            });
        };
        match scope.resolve_reference(reference) {
            Ok((value, consumed)) => self.apply_variable_steps(value, variable, consumed),
            Err(errors) if scope.has_suppressible_errors() && !errors.is_empty() => {
                for error in errors {
                    self.report_error(|_| error);
                }
                build_untyped_unknown()
            }
            Err(errors) => self.report_fatal_errors(errors),
        }
    }
}

/// An unknown of unknown type.
fn build_untyped_unknown() -> Value {
    thread_local!(static UNTYPED: Value = Value::unknown(Type::Dynamic));
    UNTYPED.with(Value::clone)
}
