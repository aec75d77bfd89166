//! The planned change of one output.

use lang::{Type, Value};
use state::{Action, OutputChange};

pub(crate) fn plan_output_change(
    before: Option<&Value>,
    after: Option<&Value>,
    is_root_module: bool,
) -> OutputChange {
    let action = match (before, after) {
        (_, None) => Action::Delete,
        // A root module does not store null outputs.
        (None, Some(after)) if is_root_module && after.is_null() => Action::NoOp,
        (None, Some(_)) => Action::Create,
        (Some(before), Some(after)) if before == after => Action::NoOp,
        (Some(_), Some(_)) => Action::Update,
    };
    // In a root module, an output that is sensitive before or after the change is redacted in both.
    let marks = before.into_iter().chain(after).filter(|_| is_root_module).map(Value::marks).collect();
    let mark_value =
        |value: Option<&Value>| value.cloned().unwrap_or_else(|| Value::null(Type::Dynamic)).marked(marks);
    OutputChange { action, before: mark_value(before), after: mark_value(after) }
}
