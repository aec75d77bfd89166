//! The environment variables that configure a store, and the error for an invalid store URL.

use std::collections::BTreeMap;

use state::StoreError;

/// Environment variables, by name.
pub type Environment = BTreeMap<String, String>;

/// The variable that names the store, or completes `url` in `cairn.hcl` with a host, credentials or options.
pub const URL_VARIABLE: &str = "CAIRN_STATE_URL";

/// The variable that holds the keys. If `cairn.hcl` has a `key_command`, they only decrypt.
pub const KEY_VARIABLE: &str = "CAIRN_STATE_KEY";

/// The URL is not quoted: in a malformed one, any part may be the password.
pub(crate) fn build_url_error(reason: impl std::fmt::Display) -> StoreError {
    StoreError::Refused(format!("The store's URL is not valid: {reason}."))
}
