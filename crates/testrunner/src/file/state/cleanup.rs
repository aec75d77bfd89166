//! Destroys the objects of a file's states.

use std::collections::BTreeSet;
use std::sync::Arc;

use lang::{Diagnostic, Diagnostics, has_errors};
use stackeval::{AutoApprove, PlanMode, PlanOptions};
use state::{Intent, LockOptions, State, StoreError, Write};

use super::{Attempt, StateKey, TestState, convert_store_error, list_managed_objects};
use crate::RemainingObjects;
use crate::file::FileRunner;
use crate::file::run::SetupError;
use crate::variables::to_arguments;

impl FileRunner {
    /// Destroys every state, each before those whose outputs it was applied with. A state on disk is deleted once
    /// it is empty.
    pub async fn clean_up_states(&self) -> (Diagnostics, Vec<RemainingObjects>) {
        let mut states: Vec<_> = std::mem::take(&mut *self.states.by_key.lock()).into_values().collect();
        states.sort_by_key(|state| state.attempts.lock().last().map(|attempt| attempt.sequence_number));
        let mut states: Vec<_> =
            states.into_iter().map(|state| (self.list_upstream_states(&state), state)).collect();
        let (mut diagnostics, mut remaining) = (Vec::new(), Vec::new());
        while !states.is_empty() {
            let is_read = |key: &StateKey| states.iter().any(|(upstream, _)| upstream.contains(key));
            let index =
                states.iter().rposition(|(_, state)| !is_read(&state.key)).unwrap_or(states.len() - 1);
            let (_, state) = states.remove(index);
            match self.destroy_state(&state, &mut diagnostics).await {
                Ok(None) => state.directory.iter().for_each(|directory| directory.remove_files()),
                Ok(Some(objects)) => remaining.push(objects),
                Err(error) => diagnostics.extend(convert_store_error(error)),
            }
        }
        (diagnostics, remaining)
    }

    /// Returns the other states whose runs the last apply of `state` read, directly or not.
    fn list_upstream_states(&self, state: &TestState) -> BTreeSet<StateKey> {
        let mut pending =
            Vec::from_iter(state.attempts.lock().last().map(|attempt| attempt.run_name.clone()));
        let (mut visited, mut keys) = (BTreeSet::new(), BTreeSet::new());
        while let Some(name) = pending.pop() {
            if let Some(scheduled) = self.find_run(&name).filter(|_| visited.insert(name.clone())) {
                keys.extend(Some(scheduled.state_key.clone()).filter(|key| *key != state.key));
                pending.extend(scheduled.referenced_runs.iter().cloned());
            }
        }
        keys
    }

    /// Returns the objects that could not be destroyed.
    async fn destroy_state(
        &self,
        state: &Arc<TestState>,
        diagnostics: &mut Diagnostics,
    ) -> Result<Option<RemainingObjects>, StoreError> {
        let attempts = state.attempts.lock().clone();
        let Some(last) = attempts.last() else { return Ok(None) };
        let store = state.open_store()?;
        let mut stored = store.read_state().await?;
        if list_managed_objects(&stored).is_empty() {
            return Ok(None);
        }
        diagnostics.extend(dismiss_unconfirmed_creates(state, &stored, last.is_stack).await?);
        let mut errors = Vec::new();
        // An attempt that a crash interrupted may have an invalid configuration, so the one before it is tried too.
        for attempt in attempts.iter().rev() {
            let attempt_errors = self.destroy_with_attempt(state, attempt).await;
            errors = if errors.is_empty() { attempt_errors } else { errors };
            stored = store.read_state().await?;
            if list_managed_objects(&stored).is_empty() {
                return Ok(None);
            }
        }
        if !has_errors(&errors) {
            errors.push(Diagnostic::error(
                "Cleanup is incomplete",
                "The destroy ended with objects left in state.",
            ));
        }
        diagnostics.extend(errors);
        Ok(Some(RemainingObjects {
            path: self.path.clone(),
            run_name: last.run_name.clone(),
            addresses: list_managed_objects(&stored),
            is_stack: last.is_stack,
            is_stored: state.is_stored(),
        }))
    }

    /// Destroys `state` with the module, variables, providers and overrides of `attempt`, and returns the errors.
    async fn destroy_with_attempt(&self, state: &TestState, attempt: &Attempt) -> Diagnostics {
        let Some(scheduled) = self.find_run(&attempt.run_name) else {
            let detail = format!("{} has no run named {:?}.", self.path, &*attempt.run_name);
            return Diagnostic::error("Unknown run", detail).into();
        };
        let prepared = match self.prepare_run(scheduled, state, true).await {
            Ok(prepared) => prepared,
            Err(SetupError::File(errors) | SetupError::Run(errors)) => return errors,
        };
        let variables = match self.evaluate_inputs(scheduled, &attempt.inputs) {
            Ok(inputs) => to_arguments(&inputs),
            Err(errors) => return errors,
        };
        let options =
            PlanOptions { mode: PlanMode::Destroy, skip_refresh: true, variables, ..PlanOptions::default() };
        _ = prepared.deployment.converge(&options, &AutoApprove).await;
        prepared
            .interceptor
            .recorder
            .take_records()
            .diagnostics
            .into_iter()
            .filter(Diagnostic::is_error)
            .collect()
    }
}

/// Removes the creates whose result was never recorded, which would block the destroy. Such an object has no
/// known ID, so only a warning can be given.
async fn dismiss_unconfirmed_creates(
    state: &TestState,
    stored: &State,
    is_stack: bool,
) -> Result<Diagnostics, StoreError> {
    let (mut writes, mut warnings) = (Vec::new(), Vec::new());
    for (component, stored) in &stored.components {
        for (addr, _) in stored.in_doubt.iter().filter(|(_, intent)| **intent == Intent::Create) {
            writes.push(Write::Intent(component.clone(), addr.clone(), None));
            let address = if is_stack { component.qualify_item(addr).to_string() } else { addr.to_string() };
            let detail = format!(
                "The test was cut off while creating {address}, before its provider returned an ID. Check whether \
                 it exists, and if so destroy it manually."
            );
            warnings.push(Diagnostic::warning("Object in doubt", detail).with_address(address));
        }
    }
    if !writes.is_empty() {
        let options = LockOptions { description: "test cleanup".into(), ..LockOptions::default() };
        let writer = state.open_store()?.acquire_writer(options).await?;
        writer.enqueue_writes(writes);
        writer.close().await?;
    }
    Ok(warnings)
}
