//! Functions of values and of the environment.

use config::Constraints;
use lang::{Kind, Marks, Type, Value};

use super::{Call, CallResult};
use crate::language::merge::merge_deeply;
use crate::language::scope::build_unknown;

/// The result of `get_default_retryable_errors()`.
pub(super) const RETRYABLE_ERRORS: &[&str] = &[
    "(?s).*Failed to load state.*tcp.*timeout.*",
    "(?s).*Failed to load backend.*TLS handshake timeout.*",
    "(?s).*Creating metric alarm failed.*request to update this alarm is in progress.*",
    "(?s).*Error installing provider.*TLS handshake timeout.*",
    "(?s).*Error configuring the backend.*TLS handshake timeout.*",
    "(?s).*Error installing provider.*tcp.*timeout.*",
    "(?s).*Error installing provider.*tcp.*connection reset by peer.*",
    "NoSuchBucket: The specified bucket does not exist",
    "(?s).*Error creating SSM parameter: TooManyUpdates:.*",
    "(?s).*app.terraform.io.*: 429 Too Many Requests.*",
    "(?s).*ssh_exchange_identification.*Connection closed by remote host.*",
    "(?s).*Client\\.Timeout exceeded while awaiting headers.*",
    "(?s).*Could not download module.*The requested URL returned error: 429.*",
    "(?s).*net/http: TLS.*handshake timeout.*",
    "(?s).*could not query provider registry.*context deadline exceeded.*",
    "(?s).*provider.*TLS handshake timeout.*",
    "(?s).*provider.*tcp.*timeout.*",
    "(?s).*provider.*tcp.*connection reset by peer.*",
    "(?s).*provider.*context deadline exceeded.*",
    "(?s).*registry.*context deadline exceeded.*",
    "(?s).*Failed to resolve provider.*timeout.*",
    "(?s).*Failed to resolve provider.*connection reset by peer.*",
    "(?s).*Failed to resolve provider.*context deadline exceeded.*",
    "(?s).*could not connect to registry.*timeout.*",
    "(?s).*could not connect to registry.*connection reset by peer.*",
    "(?s).*could not connect to registry.*context deadline exceeded.*",
    "(?s).*failed to request discovery document.*context deadline exceeded.*",
    "(?s).*Failed to query available provider packages.*timeout.*",
    "(?s).*Failed to query available provider packages.*connection reset by peer.*",
    "(?s).*Failed to query available provider packages.*context deadline exceeded.*",
];

pub(super) fn get_variable(call: &Call<'_>) -> CallResult {
    let (tree, name) = (call.tree(), call.get_text(0));
    match tree.options().environment.get(name).or(call.texts.get(1)) {
        _ if name.is_empty() => Err(call.build_argument_error(0, "the name must not be empty")),
        // An editor's environment is not the one that the unit runs in.
        _ if tree.is_sandboxed() => Ok(Value::unknown_not_null(Type::String)),
        Some(text) => Ok(Value::string(text)),
        None => {
            Err(call
                .build_error(format!("the environment variable {name} is not set, and no default is given")))
        }
    }
}

pub(super) fn get_cli_arguments(call: &Call<'_>) -> CallResult {
    Ok(Value::list(Type::String, call.tree().options().cli_arguments.iter().map(Value::string).collect()))
}

pub(super) fn check_constraint(call: &Call<'_>) -> CallResult {
    let version = config::parse_version(call.get_text(0))
        .map_err(|error| call.build_argument_error(0, error.to_string()))?;
    let constraints = Constraints::parse_for_module(call.get_text(1))
        .map_err(|error| call.build_argument_error(1, error.to_string()))?;
    Ok(constraints.allows_version(&version).into())
}

pub(super) fn merge_maps(call: &Call<'_>) -> CallResult {
    let mut merged = Value::object([]);
    for (index, map) in call.request.args.iter().enumerate().filter(|(_, map)| !map.is_null()) {
        if map.is_known() && map.entries().is_none() {
            return Err(call.build_argument_error(index, "the argument must be a map or object"));
        }
        merged = merge_deeply(&merged, map, true);
    }
    Ok(merged)
}

pub(super) fn compress_text(call: &Call<'_>) -> CallResult {
    call_built_in(call, "base64gzip")
}

/// Decodes JSON or YAML. Only the leaves of a sensitive document stay sensitive, as SOPS encrypts only those.
/// Otherwise, merging the document into `inputs` would make every input sensitive.
pub(super) fn decode_document(call: &Call<'_>) -> CallResult {
    let documents = &call.tree().functions.documents;
    let build_key = |text: &Value| {
        Some((call.request.function.clone(), text.as_string()?.clone(), !text.marks().is_empty()))
    };
    let key = call.request.args.first().and_then(build_key);
    if let Some(value) = key.as_ref().and_then(|key| documents.get(key)) {
        return Ok(value);
    }
    let value = move_marks_to_leaves(&call_built_in(call, &call.request.function)?, Marks::NONE);
    lang::secrets::register_value(&value);
    if let Some(key) = key {
        documents.insert(key, value.clone());
    }
    Ok(value)
}

fn move_marks_to_leaves(value: &Value, inherited: Marks) -> Value {
    let marks = inherited | value.marks();
    match value.kind() {
        _ if marks.is_empty() => value.clone(),
        Kind::Tuple(_) | Kind::Object(_) => {
            value.unmarked().map_children(|_, child| move_marks_to_leaves(child, marks))
        }
        _ => value.marked(marks),
    }
}

pub(super) fn call_built_in(call: &Call<'_>, name: &str) -> CallResult {
    let Some(function) = lang::functions::find_function(name) else { return Ok(build_unknown()) };
    function.call(&call.request.args, call.scope).map_err(|error| call.build_argument_error(0, error.message))
}
