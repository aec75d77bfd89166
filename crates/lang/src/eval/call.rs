//! Function calls, and the three that take their arguments unevaluated: `try`, `can` and `convert`.

use super::{Evaluator, ProviderCall, Scope, build_untyped_unknown};
use crate::functions::{self, CallError};
use crate::syntax::{ExprKind, FunctionCall};
use crate::value::Kind;
use crate::{Constraint, Diagnostic, Expr, Marks, Span, Str, Type, Value};

const INVALID_ARGUMENT: &str = "Invalid function argument";
const CALL_FAILED: &str = "Error in function call";
const REDACTED_DETAIL: &str = "The reason is not shown, because it may quote a sensitive value.";

impl Evaluator<'_> {
    pub(super) fn eval_call(&mut self, call: &FunctionCall, span: &Span) -> Value {
        let Some(scope) = self.scope else {
            return self.report_error(|_| {
                Diagnostic::error("Function calls not allowed", "Only a constant value is allowed here.")
                    .at(span)
            });
        };
        if let Some(provider) = call.provider() {
            return self.call_with_arguments(call, |this, args| {
                this.call_provider(scope, provider, call, args, span)
            });
        }
        if scope.get_function_names().contains(&call.name.as_str()) && call.namespace.is_empty() {
            self.invariants.record_varying_call();
            return self.call_with_arguments(call, |this, args| {
                this.call_provider(scope, &Str::new(), call, args, span)
            });
        }
        let is_built_in = call.namespace.is_empty() || call.namespace == ["core"];
        let function = match call.name.as_str() {
            _ if !is_built_in => None,
            "try" => return self.eval_try(call, span),
            "can" => return self.eval_can(call, span),
            "convert" => return self.eval_convert(call, span),
            "templatestring" if !self.check_template_source(call) => return build_untyped_unknown(),
            name => functions::find_function(name),
        };
        let Some(function) = function else {
            return self.report_error(|_| build_unknown_function_error(call, is_built_in, scope));
        };
        if !function.is_repeatable() {
            self.invariants.record_varying_call();
        }
        self.call_with_arguments(call, |this, args| {
            let run = || function.call(&args, scope);
            let result = if function.reads_files() && this.memo.is_some() {
                functions::collect_accesses(&mut this.file_accesses, run)
            } else {
                run()
            };
            match result {
                Ok(value) => value,
                Err(error) if error.is_fatal => {
                    this.report_fatal_errors(vec![this.describe_call_error(&error, call, &args, span)])
                }
                Err(error) => this.report_error(|this| this.describe_call_error(&error, call, &args, span)),
            }
        })
    }

    /// Evaluates and expands the arguments, and passes them to `body` if that succeeds.
    fn call_with_arguments(
        &mut self,
        call: &FunctionCall,
        body: impl FnOnce(&mut Self, Vec<Value>) -> Value,
    ) -> Value {
        let (mut args, ok) =
            self.run_checked_step(|this| call.args.iter().map(|arg| this.eval_expr(arg)).collect::<Vec<_>>());
        if !ok || self.fatal_errors.is_some() {
            return build_untyped_unknown();
        }
        args.iter().for_each(|arg| self.count_elements(arg));
        let Some((expr, last)) =
            call.args.last().filter(|_| call.expand_final).and_then(|expr| Some((expr, args.pop()?)))
        else {
            return body(self, args);
        };
        match (last.elements(), last.kind()) {
            (Some(elements), _) => {
                args.extend(elements.iter().map(|element| element.marked(last.marks())));
                body(self, args).with_marks(if elements.is_empty() { last.marks() } else { Marks::NONE })
            }
            (_, Kind::Unknown(unknown)) if last.is_untyped() || unknown.ty.is_sequence() => {
                build_untyped_unknown().with_marks(last.marks())
            }
            _ => {
                let detail = "The argument before ... must be a list, set or tuple, and not null.";
                self.report_invalid_value(expr, &last, "Invalid expanding argument value", detail)
            }
        }
    }

    fn call_provider(
        &mut self,
        scope: &dyn Scope,
        provider: &Str,
        call: &FunctionCall,
        args: Vec<Value>,
        span: &Span,
    ) -> Value {
        let arg_spans = (0..args.len())
            .map(|index| get_argument_expr(call, index).map_or(span, |arg| &arg.span).clone())
            .collect();
        let request = ProviderCall {
            provider: provider.clone(),
            function: call.name.clone(),
            args,
            span: span.clone(),
            arg_spans,
        };
        match scope.call_provider(request) {
            Ok(value) => value,
            Err(errors) if errors.is_empty() => self.report_fatal_errors(errors),
            Err(errors) => {
                for error in errors {
                    self.report_error(|this| {
                        if this.is_inside_marked {
                            Diagnostic { detail: REDACTED_DETAIL.into(), ..error }
                        } else {
                            error
                        }
                    });
                }
                build_untyped_unknown()
            }
        }
    }

    fn describe_call_error(
        &self,
        error: &CallError,
        call: &FunctionCall,
        args: &[Value],
        span: &Span,
    ) -> Diagnostic {
        let is_secret = self.is_inside_marked || span.file().is_secret();
        let reason = if is_secret { REDACTED_DETAIL } else { &error.message };
        let end = if reason.ends_with(['.', '?']) { "" } else { "." };
        let detail = format!("In the call of {}(): {reason}{end}", call.name);
        let invalid_argument =
            error.argument.and_then(|index| get_argument_expr(call, index).filter(|_| index < args.len()));
        let mut diagnostic = match (error.argument, invalid_argument) {
            (_, Some(arg)) => Diagnostic::error(INVALID_ARGUMENT, detail).at(&arg.span),
            (Some(_), None) => Diagnostic::error("Not enough function arguments", detail).at(span),
            (None, None) => Diagnostic::error(CALL_FAILED, detail).at(span),
        };
        if let Some(entries) =
            error.suggestion_source.as_ref().and_then(Value::entries).filter(|_| !is_secret)
            && let Some(key) = error.argument.and_then(|index| args.get(index)?.as_str())
        {
            diagnostic = diagnostic.with_suggestion(key, entries.iter().map(|(key, _)| key.as_str()));
        }
        let unexpanded_count = call.args.len() - usize::from(call.expand_final).min(call.args.len());
        let noted_args = call.args.iter().zip(args).take(unexpanded_count.min(MAX_NOTES));
        noted_args.fold(diagnostic, |diagnostic, (expr, value)| self.add_value_note(diagnostic, expr, value))
    }

    /// Evaluates `try`. A result with unknown parts may still fail later, so its type is unknown too.
    fn eval_try(&mut self, call: &FunctionCall, span: &Span) -> Value {
        let to_result = |value: Value| {
            if value.is_wholly_known() {
                value
            } else {
                build_untyped_unknown().with_marks(value.deep_marks())
            }
        };
        if call.expand_final {
            return self.call_with_arguments(call, |this, args| {
                args.into_iter().next().map_or_else(|| this.report_try_errors(&[], span), to_result)
            });
        }
        for arg in &call.args {
            if let (value, true) = self.eval_speculatively(arg) {
                return to_result(value);
            }
        }
        self.report_try_errors(&call.args, span)
    }

    /// Evaluates the `args` of `try` again, to report the error of each.
    fn report_try_errors(&mut self, args: &[Expr], span: &Span) -> Value {
        let before = self.errors.len();
        if !self.suppresses_errors {
            args.iter().for_each(|arg| drop(self.eval_expr(arg)));
        }
        let reasons = self.errors.split_off(before);
        self.report_error(|_| {
            let detail = if args.is_empty() {
                "try() needs at least one argument."
            } else {
                "Every argument of try() failed."
            };
            reasons.into_iter().fold(Diagnostic::error(CALL_FAILED, detail).at(span), |mut error, reason| {
                error.labels.extend(reason.span.map(|span| (span, reason.detail)));
                error.labels.extend(reason.labels);
                error.notes.extend(reason.notes);
                error
            })
        })
    }

    fn eval_can(&mut self, call: &FunctionCall, span: &Span) -> Value {
        let to_bool = |value: &Value| {
            if value.is_wholly_known() { Value::bool(true) } else { Value::unknown(Type::Bool) }
        };
        match call.args.as_slice() {
            _ if call.expand_final => self.call_with_arguments(call, |this, args| match args.as_slice() {
                [value] => to_bool(value),
                _ => this.report_argument_count(call, args.len(), 1, span),
            }),
            [arg] => match self.eval_speculatively(arg) {
                (value, true) => to_bool(&value),
                (_, false) => Value::bool(false),
            },
            args => self.report_argument_count(call, args.len(), 1, span),
        }
    }

    fn eval_convert(&mut self, call: &FunctionCall, span: &Span) -> Value {
        let [expr, ty] = call.args.as_slice() else {
            return self.report_argument_count(call, call.args.len(), 2, span);
        };
        match (self.try_eval_expr(expr), Constraint::parse(ty)) {
            (Some(value), Ok(constraint)) if !value.is_known() => {
                Value::unknown(constraint.ty.without_optional()).with_marks(value.marks())
            }
            (Some(value), Ok(constraint)) => {
                // As with any function, a mark anywhere in the argument applies to the whole result.
                let value = value.unmarked_deep().with_marks(value.deep_marks());
                constraint.convert_value(&value).unwrap_or_else(|error| {
                    let reason =
                        if self.may_show_value(&value, span) { error.to_string() } else { error.message };
                    let detail = format_args!("The value does not have this type: {reason}.");
                    self.report_invalid_value(expr, &value, INVALID_ARGUMENT, detail)
                })
            }
            (_, constraint) => {
                for error in constraint.err().unwrap_or_default() {
                    self.report_error(|_| error);
                }
                build_untyped_unknown()
            }
        }
    }

    fn report_argument_count(
        &mut self,
        call: &FunctionCall,
        actual: usize,
        expected: usize,
        span: &Span,
    ) -> Value {
        let summary =
            if actual < expected { "Not enough function arguments" } else { "Too many function arguments" };
        let expected = super::report::format_count(expected, "argument");
        self.report_error(|_| {
            Diagnostic::error(summary, format!("{}() takes {expected}.", call.name)).at(span)
        })
    }

    /// Rejects an inline template, which would be rendered before `templatestring` received it.
    fn check_template_source(&mut self, call: &FunctionCall) -> bool {
        let Some(source) = call.args.first().filter(|source| !is_reference(source)) else { return true };
        let detail =
            "The template of templatestring() must be a reference to a string, such as local.template.";
        self.report_error(|_| Diagnostic::error(INVALID_ARGUMENT, detail).at(&source.span));
        false
    }
}

/// The maximum number of argument values that an error shows.
const MAX_NOTES: usize = 4;

fn is_reference(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Variable(_) | ExprKind::Bound { .. } | ExprKind::Access(_))
}

/// Returns the source expression of the argument at `index` after expansion.
fn get_argument_expr(call: &FunctionCall, index: usize) -> Option<&Expr> {
    call.args.get(index).or(call.args.last().filter(|_| call.expand_final))
}

fn build_unknown_function_error(call: &FunctionCall, is_built_in: bool, scope: &dyn Scope) -> Diagnostic {
    let detail = format!("There is no function named {:?}.", call.name_span.text());
    let error = Diagnostic::error("Call to unknown function", detail).at(&call.name_span);
    if is_built_in {
        let mut names: Vec<&str> = functions::list_names().collect();
        names.extend(scope.get_function_names());
        error.with_suggestion(&call.name, names)
    } else {
        error.with_note("A provider's function is called as provider::NAME::FUNCTION.")
    }
}
