//! The sensitivity marks of `terraform_remote_state` outputs, which differ between state and expressions.

use lang::Value;
use lang::secrets::{self, OutputKind};
use stackaddrs::Resource;

/// Whether the outputs of the data source with `arguments` keep their marks in expressions. True only for the
/// `cairn` backend, since Terraform drops the marks for its backends.
pub fn keeps_marks(arguments: &Value) -> bool {
    arguments.get("backend").and_then(Value::as_str) == Some("cairn")
}

/// Marks the secret outputs of `object`, so that commands that only read state can redact them.
pub(crate) fn mark_for_state(resource: &Resource, object: &Value) -> Value {
    map_unmarked_outputs(resource, object, |outputs| secrets::mark_secrets(outputs, OutputKind::External))
}

/// Removes the marks that [`mark_for_state`] added to `object`.
pub(crate) fn unmark_for_evaluation(resource: &Resource, object: &Value) -> Value {
    map_unmarked_outputs(resource, object, Value::unmarked_deep)
}

fn map_unmarked_outputs(resource: &Resource, object: &Value, replace: impl Fn(&Value) -> Value) -> Value {
    if resource.type_name != "terraform_remote_state" || keeps_marks(object) {
        return object.clone();
    }
    object.map_children(|step, child| {
        let outputs = step.name().filter(|name| *name == "outputs").and_then(|name| object.get(name));
        outputs.map_or_else(|| child.clone(), &replace)
    })
}
