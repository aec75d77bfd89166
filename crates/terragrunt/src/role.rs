//! Assumes the AWS role that the `iam_*` arguments name.

use std::path::Path;

use cloud::aws;
use lang::{Diagnostic, Diagnostics, Span, Str, Value, secrets};

use crate::settings::Environment;

/// The default of `iam_assume_role_duration`.
pub(crate) const DEFAULT_ROLE_SECONDS: u32 = 3600;

/// The `iam_*` arguments.
#[derive(Clone, Debug)]
pub struct IamRole {
    /// `iam_role`.
    pub role_arn: String,
    /// `iam_assume_role_duration`, in seconds.
    pub duration: Option<u32>,
    /// `iam_assume_role_session_name`.
    pub session_name: Option<String>,
    /// `iam_web_identity_token`: a token, or the path of a file that contains one.
    pub web_identity_token: Option<String>,
    /// The expression of `iam_role`, or the start of the unit's file if the environment sets the role.
    pub span: Span,
}

/// Assumes `role` with the credentials in `environment`, and returns the variables that hold the new ones. A token
/// file may be relative to `directory`.
pub(crate) fn assume_role(
    role: &IamRole,
    environment: &Environment,
    directory: &Path,
) -> Result<Environment, Diagnostics> {
    let settings = cloud::Settings::new(&build_role_arguments(role, directory), environment, directory);
    let request = || -> Result<aws::Credential, String> {
        let client = aws::Client::with_default_region(&settings, Some("us-east-1"))
            .map_err(|error| error.to_string())?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime
            .map_err(|error| error.to_string())?
            .block_on(client.get_credential())
            .map_err(|error| error.to_string())
    };
    // The calling thread may belong to a runtime, in which another cannot be started.
    let joined = std::thread::scope(|scope| scope.spawn(request).join());
    let credential = joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map_err(|reason| {
        Diagnostic::error(
            "Cannot assume the role",
            format!("The request for {} failed: {reason}.", role.role_arn),
        )
        .at(&role.span)
    })?;
    let token = credential.session_token.clone().unwrap_or_default();
    secrets::register_credential(&credential.secret_access_key);
    secrets::register_credential(&token);
    let variables = [
        ("AWS_ACCESS_KEY_ID", &credential.access_key_id),
        ("AWS_SECRET_ACCESS_KEY", &credential.secret_access_key),
        ("AWS_SESSION_TOKEN", &token),
        ("AWS_SECURITY_TOKEN", &token),
    ];
    Ok(variables.into_iter().map(|(name, value)| (name.to_owned(), value.clone())).collect())
}

/// Expresses `role` as arguments of the `s3` backend.
fn build_role_arguments(role: &IamRole, directory: &Path) -> Value {
    // A trust policy may require this prefix.
    let session_name = role.session_name.clone().filter(|name| !name.is_empty()).unwrap_or_else(|| {
        format!("terragrunt-{}", std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos())
    });
    let duration = format!("{}s", role.duration.unwrap_or(DEFAULT_ROLE_SECONDS));
    let mut members = vec![
        ("role_arn", role.role_arn.as_str()),
        ("session_name", session_name.as_str()),
        ("duration", duration.as_str()),
    ];
    let token = role.web_identity_token.as_deref().filter(|token| !token.is_empty());
    match token {
        Some(path) if directory.join(path).is_file() => members.push(("web_identity_token_file", path)),
        Some(token) => {
            secrets::register_credential(token);
            members.push(("web_identity_token", token));
        }
        None => {}
    }
    let members =
        Value::object(members.into_iter().map(|(name, text)| (Str::from(name), Value::string(text))));
    Value::object([(
        Str::from(if token.is_some() { "assume_role_with_web_identity" } else { "assume_role" }),
        members,
    )])
}
