//! Converts the value of an argument to its required type.

use lang::{Diagnostic, Diagnostics, Expr, Type, Value};

/// Converts `value`, the result of `expr`, to `ty`. A null value or element is an error.
pub(crate) fn convert_non_null(value: &Value, ty: &Type, expr: &Expr) -> Result<Value, Diagnostics> {
    let has_null = |value: &Value| value.is_null() || value.children().any(|(_, child)| child.is_null());
    let converted = lang::convert_value(value, ty).ok().filter(|value| !has_null(value));
    converted.ok_or_else(|| {
        build_value_error(format!("This must be {}, and not null.", ty.to_name_with_article()), expr)
    })
}

pub(crate) fn build_value_error(detail: impl Into<String>, expr: &Expr) -> Diagnostics {
    vec![Diagnostic::error("Unsuitable value", detail).at(&expr.span)]
}
