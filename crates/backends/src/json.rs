//! JSON wrapped in an envelope with a format version.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use state::{BASE_FORMAT, StoreError};

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    content: T,
}

pub(crate) fn encode_json(location: &str, content: &impl Serialize) -> Result<String, StoreError> {
    encode_json_with_format(location, BASE_FORMAT, content)
}

/// Like [`encode_json`], for content that requires `format`.
pub(crate) fn encode_json_with_format(
    location: &str,
    format: u32,
    content: &impl Serialize,
) -> Result<String, StoreError> {
    serde_json::to_string(&Versioned { format, content })
        .map_err(|error| StoreError::unavailable(location, error))
}

/// Decodes the output of [`encode_json`]. Errors refer to `text` as `description` and never quote it.
pub(crate) fn decode_json<T: DeserializeOwned>(
    location: &str,
    description: &str,
    text: &[u8],
) -> Result<T, StoreError> {
    let damaged = |_| StoreError::damaged(location, format_args!("{description} is cut short or altered"));
    let Versioned::<&RawValue> { format, content } = serde_json::from_slice(text).map_err(damaged)?;
    check_format(location, format)?;
    serde_json::from_str(content.get()).map_err(damaged)
}

pub(crate) fn check_format(location: &str, format: u32) -> Result<(), StoreError> {
    state::backend::check_format(format)
        .map_err(|reason| StoreError::TooNew { location: location.into(), reason })
}
