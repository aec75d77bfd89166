//! Shares one AWS client among backends that differ only in `key`, so that they resolve their credentials once.

use std::path::PathBuf;
use std::sync::{Arc, Weak};

use cloud::aws;
use lang::{Str, Value};
use parking_lot::Mutex;

use crate::Environment;
use crate::terraform::BackendSettings;
use crate::terraform::clients::remote::convert_settings;

/// Everything that determines a client's identity and connections.
struct ClientKey {
    arguments: Vec<(Str, Value)>,
    environment: Environment,
    /// Set if a setting may be a relative path.
    directory: Option<PathBuf>,
}

/// The clients that are in use.
static CLIENTS: Mutex<Vec<(ClientKey, Weak<aws::Client>)>> = Mutex::new(Vec::new());

pub(super) fn get_client(settings: &BackendSettings) -> Result<Arc<aws::Client>, cloud::Error> {
    let (value, environment) = (settings.to_value(), settings.environment());
    let arguments = value.entries().unwrap_or_default().iter().filter(|(name, _)| name.as_str() != "key");
    let arguments: Vec<_> = arguments.cloned().collect();
    let directory = has_relative_path(settings).then(|| settings.dir().to_owned());
    let mut clients = CLIENTS.lock();
    clients.retain(|(_, client)| client.strong_count() > 0);
    let mut matches = clients.iter().filter(|(key, _)| {
        key.directory == directory && key.arguments == arguments && key.environment == *environment
    });
    if let Some(client) = matches.find_map(|(_, client)| client.upgrade()) {
        return Ok(client);
    }
    let client = Arc::new(aws::Client::new(&convert_settings(settings))?);
    clients.push((
        ClientKey { arguments, environment: environment.clone(), directory },
        Arc::downgrade(&client),
    ));
    Ok(client)
}

fn has_relative_path(settings: &BackendSettings) -> bool {
    let is_relative = |path: &str| !path.is_empty() && !path.starts_with(['/', '~']);
    let is_path_variable = |name: &str| {
        name == "SSL_CERT_FILE"
            || (name.starts_with("AWS_") && (name.ends_with("_FILE") || name.ends_with("_BUNDLE")))
    };
    let path_arguments = [
        "shared_credentials_file",
        "custom_ca_bundle",
        "assume_role_with_web_identity.web_identity_token_file",
    ];
    let path_lists = ["shared_config_files", "shared_credentials_files"];
    path_arguments.iter().filter_map(|name| settings.get_string(name)).any(is_relative)
        || path_lists.iter().flat_map(|name| settings.get_string_list(name)).any(|path| is_relative(&path))
        || settings.environment().iter().any(|(name, path)| is_path_variable(name) && is_relative(path))
}
