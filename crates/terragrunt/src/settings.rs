//! Terragrunt's own environment variables.

use std::collections::BTreeMap;

/// Environment variables, by name.
pub(crate) type Environment = BTreeMap<String, String>;

/// Returns the value of `TG_name` in `environment`, or of its older spelling. An empty value counts as unset.
pub(crate) fn find_setting<'a>(environment: &'a Environment, name: &str) -> Option<&'a str> {
    let old_name = match name {
        "DOWNLOAD_DIR" => "DOWNLOAD",
        "IAM_ASSUME_ROLE" => "IAM_ROLE",
        "QUEUE_EXCLUDE_DIR" => "EXCLUDE_DIR",
        "QUEUE_EXCLUDES_FILE" => "EXCLUDES_FILE",
        "QUEUE_INCLUDE_DIR" => "INCLUDE_DIR",
        "QUEUE_INCLUDE_EXTERNAL" => "INCLUDE_EXTERNAL_DEPENDENCIES",
        "TF_PATH" => "TFPATH",
        "UNITS_THAT_INCLUDE" => "MODULES_THAT_INCLUDE",
        name => name,
    };
    let names = [format!("TG_{name}"), format!("TERRAGRUNT_{old_name}")];
    names.iter().filter_map(|name| environment.get(name)).map(String::as_str).find(|text| !text.is_empty())
}

/// Whether the boolean setting `name` is true.
pub(crate) fn is_enabled(environment: &Environment, name: &str) -> bool {
    find_setting(environment, name).and_then(config::environment::parse_bool) == Some(true)
}
