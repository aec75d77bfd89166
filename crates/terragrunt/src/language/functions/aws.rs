//! Functions that return the identity of the AWS credentials.

use cloud::aws::{CallerIdentity, Client};
use lang::{Diagnostics, Value};

use super::{Call, CallResult};

/// The ARN and session name of a role, or `None` for the credentials of the environment.
pub(super) type RoleKey = Option<(String, Option<String>)>;

pub(super) fn get_identity(call: &Call<'_>) -> Result<CallerIdentity, Diagnostics> {
    let request = || send_request(call, async |client| client.get_caller_identity().await);
    call.tree()
        .functions
        .identities
        .get_or_compute(record_role(call), request)
        .map_err(|reason| call.build_error(reason))
}

pub(super) fn get_account_alias(call: &Call<'_>) -> CallResult {
    let request =
        || send_request(call, async |client| Ok(client.find_account_alias().await?.unwrap_or_default()));
    let alias = call.tree().functions.aliases.get_or_compute(record_role(call), request);
    alias.map(Value::string).map_err(|reason| call.build_error(reason))
}

/// Records that the result depends on the unit's role, and returns that role.
fn record_role(call: &Call<'_>) -> RoleKey {
    call.mark_varying();
    call.evaluation().record.borrow_mut().uses_identity = true;
    call.evaluation().request.role.map(|role| (role.role_arn.clone(), role.session_name.clone()))
}

/// Runs `request` on a thread of its own, as the caller may be inside another runtime.
fn send_request<T: Send>(
    call: &Call<'_>,
    request: impl AsyncFnOnce(&Client) -> Result<T, cloud::Error> + Send,
) -> Result<T, String> {
    let mut environment = call.tree().options().environment.clone();
    if let Some(role) = call.evaluation().request.role {
        let variables = crate::role::assume_role(role, &environment, call.directory());
        let variables =
            variables.map_err(|errors| errors.into_iter().map(|error| error.detail).collect::<String>())?;
        environment.remove("AWS_PROFILE");
        environment.extend(variables);
    }
    let settings = cloud::Settings::from_strings([], &environment, call.directory());
    let run = move || {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(|error| error.to_string())?;
        let result = runtime
            .block_on(async { request(&Client::with_default_region(&settings, Some("us-east-1"))?).await });
        result.map_err(|error| error.to_string())
    };
    std::thread::scope(|scope| scope.spawn(run).join())
        .unwrap_or_else(|_| Err("the request was aborted".into()))
}
