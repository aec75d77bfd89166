//! Collects the condition results of a run.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use state::CheckResult;

/// The merged result of the conditions of each object, by address.
#[derive(Default)]
pub(crate) struct CheckRecorder {
    results: Mutex<BTreeMap<String, CheckResult>>,
}

impl CheckRecorder {
    /// Merges `result` into the entry for its address, which keeps the most severe status.
    pub fn record_result(&self, result: CheckResult) {
        let mut results = self.results.lock();
        match results.get_mut(&result.address) {
            Some(previous) => {
                previous.status = previous.status.max(result.status);
                previous.messages.extend(result.messages);
            }
            None => _ = results.insert(result.address.clone(), result),
        }
    }

    /// Returns the recorded results, sorted by address.
    pub fn list_results(&self) -> Vec<CheckResult> {
        self.results.lock().values().cloned().collect()
    }
}
