//! Converts a given value to the value of a variable.

use lang::{Diagnostic, Expr, Marks, Span, Step, Value};

use super::Variable;
use crate::{Locals, find_value_part};

/// Computes the value of the variable `decl` from `given`: applies the default,
/// converts to the declared type and adds marks.
///
/// The span of an error is `value_span`, or the declaration if that is `None`.
pub fn prepare_variable_value(
    decl: &Variable,
    given: Option<Value>,
    value_span: Option<&Span>,
) -> Result<Value, Diagnostic> {
    prepare_located_value(decl, given, value_span, &|_| None)
}

/// As [`prepare_variable_value`], for the value of `argument` in a call from a module that has `locals`.
pub fn prepare_argument_value(
    decl: &Variable,
    given: Value,
    argument: &Expr,
    locals: &Locals,
) -> Result<Value, Diagnostic> {
    let locate = |path: &[Step]| Some(find_value_part(argument, path, locals).span.clone());
    prepare_located_value(decl, Some(given), Some(&argument.span), &locate)
}

/// As [`prepare_variable_value`]. An error is refined with the span that `locate` returns for the path of the
/// invalid part. That path is empty for a secret variable, whose parts must not be quoted.
pub fn prepare_located_value(
    decl: &Variable,
    given: Option<Value>,
    value_span: Option<&Span>,
    locate: &dyn Fn(&[Step]) -> Option<Span>,
) -> Result<Value, Diagnostic> {
    let name = &decl.name;
    let error_at = |path: &[Step], summary: &str, detail: String| {
        let source = locate(if decl.sensitive || decl.ephemeral { &[] } else { path });
        Diagnostic::error(summary, detail).at(value_span.unwrap_or(&decl.span)).at_input(source, &decl.span)
    };
    let error = |summary: &str, detail: String| error_at(&[], summary, detail);
    let was_null = given.as_ref().is_some_and(Value::is_null);
    let value = match (given.filter(|_| decl.nullable || !was_null), &decl.default) {
        (Some(value), _) if !decl.ephemeral && value.deep_marks().contains(Marks::EPHEMERAL) => {
            let detail =
                format!("The value for \"{name}\" is ephemeral, but the variable is not declared ephemeral.");
            let path = value.find_marked_paths(Marks::EPHEMERAL).into_iter().next().unwrap_or_default();
            return Err(error_at(&path.0, "Ephemeral value not allowed", detail));
        }
        (Some(value), _) => {
            decl.constraint.convert_value(&value.marked(Marks::from_flags(decl.sensitive, false))).map_err(
                |mismatch| {
                    // The keys of a sensitive map are also sensitive.
                    let reason = if decl.sensitive { mismatch.message.clone() } else { mismatch.to_string() };
                    error_at(
                        &mismatch.path.0,
                        "Invalid value for input variable",
                        format!("The value for \"{name}\" does not fit its type: {reason}."),
                    )
                },
            )?
        }
        (None, Some(default)) => default.clone(),
        (None, None) if was_null => {
            return Err(error(
                "Required variable not set",
                format!("\"{name}\" cannot be null, and has no default."),
            ));
        }
        (None, None) => {
            return Err(error(
                "No value for required variable",
                format!("\"{name}\" is not set, and has no default."),
            ));
        }
    };
    let value = value.marked(Marks::from_flags(decl.sensitive, decl.ephemeral));
    if decl.sensitive || decl.ephemeral {
        lang::secrets::register_value(&value);
    }
    Ok(value)
}
