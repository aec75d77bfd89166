//! Evaluates and converts the arguments of deployment blocks that depend on no external value.

use config::deploy::Group;
use lang::{Diagnostics, Expr, Phase, Type};

use crate::ProjectHost;
use crate::conversion::{build_value_error, convert_non_null};
use crate::evaluation::Evaluation;

/// Evaluates `expr`, the `destroy` or `import` argument of a deployment.
pub fn evaluate_flag(project: &dyn ProjectHost, expr: &Expr) -> Result<bool, Diagnostics> {
    let value = Evaluation::new(project, Phase::Apply).evaluate_expression(expr)?;
    Ok(convert_non_null(&value, &Type::Bool, expr)?.as_bool() == Some(true))
}

/// Evaluates the `eager_plan` argument of `group`, which is on by default.
pub fn evaluate_eager_plan(project: &dyn ProjectHost, group: &Group) -> Result<bool, Diagnostics> {
    let Some(expr) = &group.eager_plan else { return Ok(true) };
    match Evaluation::new(project, Phase::Apply).evaluate_expression(expr)?.as_str() {
        Some(keyword @ ("on" | "off")) => Ok(keyword == "on"),
        _ => Err(build_value_error("This must be \"on\" or \"off\".", expr)),
    }
}

/// Evaluates the `failure_tolerance` argument of `group`. `None` means no limit.
pub fn evaluate_failure_tolerance(
    project: &dyn ProjectHost,
    group: &Group,
) -> Result<Option<usize>, Diagnostics> {
    let Some(expr) = &group.failure_tolerance else { return Ok(None) };
    let value = convert_non_null(
        &Evaluation::new(project, Phase::Apply).evaluate_expression(expr)?,
        &Type::Number,
        expr,
    )?;
    let count = value.as_number().and_then(lang::Number::to_usize);
    count.map(Some).ok_or_else(|| build_value_error("This must be a whole number, zero or more.", expr))
}
