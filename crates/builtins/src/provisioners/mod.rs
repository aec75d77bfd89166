//! The provisioners `local-exec`, `remote-exec` and `file`.

mod local_exec;
mod output;
mod remote;
mod schemas;
mod ssh;
#[cfg(test)]
mod tests;

use async_trait::async_trait;
use lang::schema::Block;
use lang::{Diagnostic, Diagnostics, Marks, Value};
use modeval::{ProvisionRequest, Provisioner};

use output::OutputBuffer;
use schemas::{get_connection_schema, get_schema};

/// Implements the provisioner types `local-exec`, `remote-exec` and `file`.
pub struct BuiltinProvisioner;

#[async_trait]
impl Provisioner for BuiltinProvisioner {
    fn get_schema(&self, type_name: &str) -> Option<&Block> {
        get_schema(type_name)
    }

    fn get_connection_schema(&self) -> &Block {
        get_connection_schema()
    }

    fn validate_config(&self, type_name: &str, config: &Value, connection: &Value) -> Diagnostics {
        validate_arguments(type_name, config, connection)
    }

    async fn run_provisioner(&self, request: ProvisionRequest<'_>) -> Result<(), Diagnostic> {
        dispatch_request(request).await
    }
}

/// The error of a provisioner.
#[derive(Debug, thiserror::Error)]
enum ProvisionerError {
    #[error("{0}")]
    Invalid(String),
    #[error("Cannot {action}: {reason}.")]
    Operation { action: String, reason: String },
    #[error("{command} failed ({status}).")]
    Command { command: String, status: String },
    #[error("The provisioner was interrupted.")]
    Interrupted,
}

/// Returns a function that wraps an error as a failure of `action`.
fn wrap_error<E: std::fmt::Display>(action: impl Into<String>) -> impl FnOnce(E) -> ProvisionerError {
    move |error| ProvisionerError::Operation { action: action.into(), reason: error.to_string() }
}

/// Checks the constraints that the schema cannot express. Unknown arguments are accepted.
fn validate_arguments(type_name: &str, config: &Value, connection: &Value) -> Diagnostics {
    check_arguments(type_name, config, connection)
        .err()
        .map(|failure| Diagnostic::error(format_summary(type_name), failure.to_string()))
        .into_iter()
        .collect()
}

fn check_arguments(type_name: &str, config: &Value, connection: &Value) -> Result<(), ProvisionerError> {
    let choices: &[&str] = match type_name {
        "file" => &["source", "content"],
        "remote-exec" => &["inline", "script", "scripts"],
        _ => return Ok(()),
    };
    let set: Vec<_> =
        choices.iter().filter_map(|name| config.get(name)).filter(|value| !value.is_null()).collect();
    if set.is_empty() || set.iter().filter(|value| value.is_not_null()).count() > 1 {
        return Err(ProvisionerError::Invalid(format!("Exactly one of {} must be set.", choices.join(", "))));
    }
    ssh::check_connection_supported(connection)
}

fn format_summary(type_name: &str) -> String {
    format!("{type_name} provisioner error")
}

/// Runs one provisioner. Each output line goes to `on_output`, unless `config` contains a secret. The secrets of
/// `object` are redacted from all output.
async fn dispatch_request(request: ProvisionRequest<'_>) -> Result<(), Diagnostic> {
    let ProvisionRequest { type_name, config, connection, object, base_dir, variables, on_output, cancel } =
        request;
    let has_secret = config.deep_marks() != Marks::NONE;
    let redact = |diagnostic: Diagnostic| {
        diagnostic.redact_value(config).redact_value(connection).redact_value(object)
    };
    let emit_line = |line: &str| on_output(&redact(Diagnostic::warning("", line)).detail);
    let mut output = OutputBuffer::new(&emit_line, has_secret);
    let work = async {
        check_arguments(type_name, config, connection)?;
        let settings = || ssh::Settings::new(connection, variables.get("SSH_AUTH_SOCK").map(Into::into));
        match type_name {
            "local-exec" => local_exec::run_command(config, base_dir, variables, &mut output).await,
            "file" => Box::pin(remote::upload_files(config, &settings()?, base_dir, &output)).await,
            _ => Box::pin(remote::run_scripts(config, &settings()?, base_dir, &mut output)).await,
        }
    };
    let outcome = cancel.run_until_cancelled(work).await.unwrap_or(Err(ProvisionerError::Interrupted));
    let tail = output.into_tail();
    let detail = match outcome {
        Ok(()) => return Ok(()),
        // The command or its output may contain a transformed secret, so both are omitted.
        Err(ProvisionerError::Command { status, .. }) if has_secret => {
            format!("The command failed ({status}). It and its output are hidden, as they may hold secrets.")
        }
        Err(failure @ ProvisionerError::Command { .. }) if !tail.is_empty() => {
            format!("{failure} Output:\n{tail}")
        }
        Err(failure) => failure.to_string(),
    };
    Err(redact(Diagnostic::error(format_summary(type_name), detail)))
}

/// Returns the string argument `name`, unless it is null or empty.
fn get_string<'v>(arguments: &'v Value, name: &str) -> Option<&'v str> {
    arguments.get(name)?.as_str().filter(|text| !text.is_empty())
}

/// Returns the non-null elements of the list argument `name`.
fn get_string_list<'v>(arguments: &'v Value, name: &str) -> Vec<&'v str> {
    arguments
        .get(name)
        .and_then(Value::elements)
        .unwrap_or_default()
        .iter()
        .filter_map(Value::as_str)
        .collect()
}
