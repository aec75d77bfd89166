//! Finds a recovery file whose results the store still lacks.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::backend::History;
use super::recovery::{RecoveryFile, format_name_prefix};
use super::{Store, StoreError, run_blocking};
use crate::State;

impl Store {
    /// Fails if a recovery file holds results that `state`, the store's latest, lacks.
    pub async fn check_no_pending_recovery(&self, state: &State) -> Result<(), StoreError> {
        // The other directories are shared with other programs and may be large.
        let has_intents = state.components.values().any(|component| !component.in_doubt.is_empty());
        let directory_count = if has_intents { usize::MAX } else { 1 };
        let (lineage, serial) = (state.lineage.clone(), state.serial);
        run_blocking(self, move |store| {
            let prefix = format_name_prefix(store);
            let directories = store.recovery_dirs.iter().take(directory_count);
            for file in directories.flat_map(|directory| list_files(directory, &prefix)) {
                // An unreadable file may belong to another user or stack.
                let Ok(content) = RecoveryFile::read_file(store, &file) else { continue };
                if content.lineage == lineage && content.serial <= serial && is_pending(store, &content)? {
                    return Err(StoreError::PendingRecovery {
                        deployment: store.deployment.to_string(),
                        file,
                    });
                }
            }
            Ok(())
        })
        .await
    }
}

fn list_files(directory: &Path, name_prefix: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
    let matching =
        entries.filter(|entry| entry.file_name().to_str().is_some_and(|name| name.starts_with(name_prefix)));
    matching.map(|entry| entry.path()).filter(|path| path.is_file()).collect()
}

/// Whether `file` has a result that no later run has stored or superseded. The latest state is insufficient: an
/// object that was recovered and then destroyed is absent, as it was before.
fn is_pending(store: &Store, file: &RecoveryFile) -> Result<bool, StoreError> {
    let read_records =
        |serial| store.read_contents_at(serial).map(|contents| BTreeMap::from_iter(contents.records));
    let base = read_records(file.serial)?;
    let mut results: Vec<_> = file.records.iter().filter(|(key, _)| is_result_key(key)).collect();
    results.retain(|(key, body)| base.get(*key) != body.as_ref());
    // Without a history, `base` was readable only as the latest serial, so there is no later run.
    let runs = store.backend.get_history().map_or(Ok(Vec::new()), History::list_runs)?;
    for run in runs.iter().filter(|run| run.serial > file.serial) {
        if results.is_empty() {
            break;
        }
        let stored = read_records(run.serial)?;
        results.retain(|(key, body)| {
            stored.get(*key) != body.as_ref() && file.is_left_by_run(key, stored.get(*key), &base)
        });
    }
    Ok(!results.is_empty())
}

/// Whether `key` is that of an object or an intent, which hold the result of a change.
fn is_result_key(key: &str) -> bool {
    key.starts_with("object ") || key.starts_with("intent ")
}
