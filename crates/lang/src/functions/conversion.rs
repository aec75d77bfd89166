//! Functions that change a value's type or marks.

use super::error::CallResult;
use super::table::{Arg, FunctionTable, MarkPropagation, UnknownHandling};
use crate::{Marks, Type, Value};

pub(super) fn register_functions(table: &mut FunctionTable) {
    let targets = [
        ("tobool", Type::Bool),
        ("tolist", Type::list(Type::Dynamic)),
        ("tomap", Type::map(Type::Dynamic)),
        ("tonumber", Type::Number),
        ("toset", Type::set(Type::Dynamic)),
        ("tostring", Type::String),
    ];
    for (name, ty) in targets {
        let body = move |value: Arg<&Value>| convert_to_type(value, &ty);
        table
            .add_function(name, body)
            .accept_nulls()
            .with_unknowns(UnknownHandling::All)
            .with_marking(MarkPropagation::Top)
            .allow_null_result();
    }
    let mark_functions = [
        ("ephemeralasnull", replace_ephemeral_with_null as fn(&Value) -> Value),
        ("issensitive", is_sensitive),
        ("nonsensitive", |value| value.unmarked().with_marks(value.marks().without(Marks::SENSITIVE))),
        ("sensitive", |value| value.marked(Marks::SENSITIVE)),
    ];
    for (name, body) in mark_functions {
        table
            .add_function(name, body)
            .accept_nulls()
            .with_unknowns(UnknownHandling::All)
            .with_marking(MarkPropagation::Manual)
            .allow_null_result();
    }
}

/// If `value` is unknown, the result has neither its element type nor its refinements.
fn convert_to_type(value: Arg<&Value>, ty: &Type) -> CallResult<Value> {
    let converted = value.convert_to_type(ty)?;
    Ok(if value.is_known() { converted } else { Value::unknown(ty.clone()) })
}

/// Returns unknown for an unknown `value` that is not marked sensitive, since it may be sensitive once known.
fn is_sensitive(value: &Value) -> Value {
    let sensitive = value.marks().contains(Marks::SENSITIVE);
    if sensitive || value.is_known() { Value::bool(sensitive) } else { Value::unknown(Type::Bool) }
}

fn replace_ephemeral_with_null(value: &Value) -> Value {
    if value.marks().contains(Marks::EPHEMERAL) {
        let replacement = if value.is_known() { Value::null(value.ty()) } else { Value::unknown(value.ty()) };
        replacement.with_marks(value.marks().without(Marks::EPHEMERAL))
    } else if value.deep_marks().contains(Marks::EPHEMERAL) {
        value.map_children(|_, child| replace_ephemeral_with_null(child))
    } else {
        value.clone()
    }
}
