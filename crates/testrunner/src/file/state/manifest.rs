//! The description of a state on disk, from which another process destroys its objects.

use std::collections::{BTreeMap, BTreeSet};

use lang::{Diagnostic, Diagnostics, Str, Value};
use serde::{Deserialize, Serialize};
use stackeval::Storage;
use state::Values;

use super::{Attempt, Origin, StateKey, convert_store_error};

/// What another process needs to destroy the objects of a state. It has no ephemeral values.
#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    pub execution_id: String,
    pub file_name: Str,
    /// The test file, in case it is edited or deleted.
    pub file_text: String,
    pub key: StateKey,
    pub attempts: Vec<Attempt>,
    pub run_outputs: Values,
    pub origins: BTreeMap<String, Origin>,
}

/// The manifest is a published value of the store, so that it is as durable as the state and encrypted with it.
const MANIFEST_NAME: &str = "manifest";

pub(super) async fn write_manifest(storage: &Storage, manifest: &Manifest) -> Result<(), Diagnostics> {
    let text = serde_json::to_string(manifest).map_err(|error| build_manifest_error(storage, &error))?;
    let values = [(MANIFEST_NAME.into(), Value::string(text))].into();
    async { storage.open_stores()?.publish_values(values, BTreeSet::new()).await }
        .await
        .map_err(convert_store_error)
}

/// Returns `None` if no run has started to apply the state.
pub(super) async fn read_manifest(storage: &Storage) -> Result<Option<Manifest>, Diagnostics> {
    let values =
        async { storage.open_stores()?.read_published_values().await }.await.map_err(convert_store_error)?;
    let text = values.as_ref().and_then(|values| values.get(MANIFEST_NAME)?.as_str());
    Ok(text.map(serde_json::from_str).transpose().map_err(|error| build_manifest_error(storage, &error))?)
}

fn build_manifest_error(storage: &Storage, error: &serde_json::Error) -> Diagnostic {
    let detail =
        format!("The description of the test state in {} is invalid: {error}.", storage.dir().display());
    Diagnostic::error("State error", detail)
}
