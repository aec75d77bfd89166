//! The recovery file, which stores a run's results after a commit has failed.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use lang::CollectSorted;
use serde::{Deserialize, Serialize};

use super::backend::Record;
use super::{Recovery, STATE_DIR, Store, StoreError};
use crate::record::{self, from_json, to_json};
use crate::version::Version;
use crate::{BASE_FORMAT, State, files};

/// The uncommitted results and the error that caused the failure.
pub(super) struct UnsavedResults {
    cause: StoreError,
    content: RecoveryFile,
    name: String,
    recovery: Recovery,
}

#[derive(Serialize, Deserialize)]
pub(super) struct RecoveryFile {
    version: Version,
    deployment: String,
    /// The last commit that is known to have succeeded.
    pub lineage: String,
    pub serial: u64,
    pub records: BTreeMap<String, Option<String>>,
    /// The digest of each record of the failed commit, which the store may still have applied.
    #[serde(default)]
    unconfirmed: BTreeMap<String, Option<u64>>,
}

impl RecoveryFile {
    /// Reads a recovery file of `store`'s deployment.
    pub fn read_file(store: &Store, file: &Path) -> Result<Self, StoreError> {
        let build_error = |reason: &dyn Display| build_unrecoverable_error(file, reason);
        let read = std::fs::File::open(file).and_then(files::read_bounded_file);
        let bytes = store.backend.decrypt_file(read.map_err(|error| build_error(&error))?)?;
        let text = String::from_utf8(bytes).map_err(|error| build_error(&error))?;
        let content: Self =
            from_json(&text).map_err(|error| build_error(&format!("it is not a recovery file ({error})")))?;
        content.version.check_supported().map_err(|reason| build_error(&format!("it {reason}")))?;
        if content.deployment != *store.deployment {
            return Err(build_error(&format!("it belongs to the deployment {:?}", content.deployment)));
        }
        Ok(content)
    }

    /// Whether the failed run could have left `body` at `key`. `base` has the records at `self.serial`.
    pub fn is_left_by_run(&self, key: &str, body: Option<&String>, base: &BTreeMap<String, String>) -> bool {
        body == base.get(key)
            || self.unconfirmed.get(key) == Some(&body.map(|body| record::hash_record(key, body)))
    }
}

impl UnsavedResults {
    pub fn new(cause: StoreError, store: &Store, state: &State) -> Self {
        let deployment = store.deployment.to_string();
        let name = format!("{}{:08x}.json", format_name_prefix(store), uuid::Uuid::new_v4().as_fields().0);
        let (lineage, serial) = (state.lineage.clone(), state.serial);
        let content = RecoveryFile {
            version: Version::new(BASE_FORMAT),
            deployment,
            lineage,
            serial,
            records: [].into(),
            unconfirmed: [].into(),
        };
        UnsavedResults { cause, content, name, recovery: Recovery::NotNeeded }
    }

    /// Stores the digests of the failed commit's `records`.
    pub fn set_unconfirmed(&mut self, records: &[Record]) {
        let digests = records
            .iter()
            .map(|(key, body)| (key.clone(), body.as_ref().map(|body| record::hash_record(key, body))));
        self.content.unconfirmed = digests.collect_sorted();
    }

    /// Appends `records` to the recovery file and returns the error for their writers.
    pub fn append_records(&mut self, store: &Store, mut records: Vec<Record>) -> StoreError {
        // A change whose intent was not committed never starts.
        records.retain(|record| !record::is_intent_start(record));
        // A later run may refer to a set that this one meant to remove.
        records.retain(|(key, body)| body.is_some() || !record::is_set_key(key));
        if !records.is_empty() || matches!(self.recovery, Recovery::Failed(_) | Recovery::Partial { .. }) {
            self.content.records.extend(records);
            self.content.version = Version::new(record::select_format(self.content.records.keys()));
            let old_file = match &self.recovery {
                Recovery::Saved(file) | Recovery::Partial { file, .. } => Some(file.clone()),
                Recovery::NotNeeded | Recovery::Failed(_) => None,
            };
            self.recovery = match (self.write_file(store), old_file) {
                (Ok(file), old_file) => {
                    // The new file is a superset of the old one, so a failed removal is harmless.
                    let _ = old_file.filter(|old_file| *old_file != file).map(std::fs::remove_file);
                    Recovery::Saved(file)
                }
                (Err(reason), Some(file)) => Recovery::Partial { file, reason },
                (Err(reason), None) => Recovery::Failed(reason),
            };
        }
        StoreError::Unsaved {
            cause: Box::new(self.cause.clone()),
            deployment: self.content.deployment.clone(),
            recovery: self.recovery.clone(),
        }
    }

    fn write_file(&self, store: &Store) -> Result<PathBuf, String> {
        let text = to_json(&self.content).map_err(|error| error.to_string())?;
        let bytes = store.backend.encrypt_file(text.into_bytes()).map_err(|error| error.to_string())?;
        if store.recovery_dirs.is_empty() {
            return Err("the store has no recovery directory".into());
        }
        let mut errors = Vec::new();
        for dir in store.recovery_dirs.iter() {
            // With a remote store, the state directory may not exist yet.
            let create_result =
                if dir.ends_with(STATE_DIR) { files::create_private_dir(dir) } else { Ok(()) };
            let written = create_result
                .and_then(|()| std::path::absolute(dir.join(&self.name)))
                .and_then(|file| files::write_durable_file(&file, &bytes).map(|()| file));
            match written {
                Ok(file) => return Ok(file),
                Err(error) => errors.push(format!("{}: {error}", dir.display())),
            }
        }
        Err(errors.join("; "))
    }
}

/// Returns the store's state with the results in `file` applied. Fails if a later commit changed one of their keys.
pub(super) fn load_recovered_state(store: &Store, file: &Path) -> Result<State, StoreError> {
    let build_error = |reason: &dyn Display| build_unrecoverable_error(file, reason);
    let content = RecoveryFile::read_file(store, file)?;
    let latest = store.read_contents()?;
    if content.serial > latest.head.serial || (content.serial > 0 && content.lineage != latest.head.lineage) {
        return Err(build_error(&"it was made from another state than this deployment has now"));
    }
    let base_records = BTreeMap::from_iter(store.read_contents_at(content.serial)?.records);
    let mut records = BTreeMap::from_iter(latest.records);
    // A later commit may have removed a set that the results refer to.
    let base_sets = base_records.iter().filter(|(key, _)| record::is_set_key(key));
    records.extend(base_sets.map(|(key, body)| (key.clone(), body.clone())));
    for (key, body) in &content.records {
        if !content.is_left_by_run(key, records.get(key), &base_records) && records.get(key) != body.as_ref()
        {
            let hint = lang::Hint::RollBackState { serial: content.serial };
            let reason = format!("{key} has been changed since; {hint} goes back to before that");
            return Err(StoreError::Unrecoverable { file: file.into(), reason, hint: Some(hint) });
        }
        match body {
            Some(body) => records.insert(key.clone(), body.clone()),
            None => records.remove(key),
        };
    }
    Ok(record::decode_state(&Vec::from_iter(records)).map_err(|error| build_error(&error))?.0)
}

/// Returns the file name prefix of the recovery files of `store`.
pub(super) fn format_name_prefix(store: &Store) -> String {
    format!("{}.recovery-", store.deployment)
}

fn build_unrecoverable_error(file: &Path, reason: &dyn Display) -> StoreError {
    StoreError::Unrecoverable { file: file.into(), reason: reason.to_string(), hint: None }
}
