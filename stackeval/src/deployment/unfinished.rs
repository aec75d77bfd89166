//! Warnings about unfinished changes, for a plan, which does not lock the state.

use lang::{Diagnostic, Failed, HintedError};
use state::{Plan, State, Store, StoreError};

use super::{Deployment, report_store_error};
use crate::report::Reporter;

impl Deployment {
    /// Warns of a run that is still changing `state`, or else of a pending recovery file or of each object in doubt.
    pub(super) async fn warn_of_unfinished_changes(
        &self,
        state: &State,
        plan: &Plan,
        reporter: &Reporter,
    ) -> Result<(), Failed> {
        let store = self.open_store(reporter)?;
        let has_intents = state.components.values().any(|component| !component.in_doubt.is_empty());
        if has_intents
            && let Some(detail) =
                describe_concurrent_run(&store, state).await.map_err(report_store_error(reporter))?
        {
            return reporter
                .check_diagnostics([Diagnostic::warning("Another run is changing the state", detail)]);
        }
        match store.check_no_pending_recovery(state).await {
            Ok(()) => {
                reporter.check_diagnostics(self.diagnose_in_doubt_objects(state, plan, Diagnostic::warning))
            }
            Err(pending @ StoreError::PendingRecovery { .. }) => {
                let warning = Diagnostic::warning("Recovery pending", pending.to_string());
                reporter.check_diagnostics([warning.with_hints(pending.list_hints())])
            }
            Err(error) => Err(report_store_error(reporter)(error)),
        }
    }
}

/// Describes a run that holds the lock, or that has written since `state` was read and has ended.
async fn describe_concurrent_run(store: &Store, state: &State) -> Result<Option<String>, StoreError> {
    const CONSEQUENCE: &str = "This plan lacks the results of the changes that were under way";
    if let Some(holder) = store.find_holder().await? {
        return Ok(Some(format!(
            "The state is locked by {holder}. {CONSEQUENCE}: plan again once that run has ended."
        )));
    }
    let has_advanced = store.read_state().await?.serial != state.serial;
    Ok(has_advanced.then(|| format!("The state changed during planning. {CONSEQUENCE}: plan again.")))
}
