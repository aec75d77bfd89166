//! The states of one test file: in memory, or on disk if they may have real objects.

mod cleanup;
mod manifest;
mod recovery;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use config::test::Command;
use config::tree::Root;
use lang::{Diagnostic, Diagnostics, Marks, Str, Value};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use stackaddrs::{InComponent, Mode, ObjectAddr};
use stackeval::Storage;
use state::{State, Store, StoreError};

use self::manifest::Manifest;
pub use self::recovery::{clean_up_remaining_objects, list_remaining_objects};
use crate::file::FileRunner;
use crate::file::run::RunInterceptor;
use crate::schedule::{ScheduledRun, StateKey};
use crate::scope::list_root_variables;
use crate::state_directory::{self, StateDirectory};
use crate::variables::{Input, Inputs};

/// The kind of provider that created an object.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Origin {
    Real,
    Mock,
}

/// The origin of each managed object, by its absolute address.
pub(crate) type Origins = Mutex<BTreeMap<String, Origin>>;

/// The states of one execution of a file.
pub(crate) struct FileStates {
    execution_id: String,
    by_key: Mutex<BTreeMap<StateKey, Arc<TestState>>>,
    attempt_count: AtomicUsize,
}

/// One state, and the runs that applied it.
pub(crate) struct TestState {
    pub storage: Arc<Storage>,
    pub origins: Arc<Origins>,
    key: StateKey,
    directory: Option<StateDirectory>,
    /// The last apply whose plan succeeded, followed by the one in progress.
    attempts: Mutex<Vec<Attempt>>,
}

/// The start of an apply.
#[derive(Clone, Serialize, Deserialize)]
struct Attempt {
    run_name: Str,
    inputs: Inputs,
    is_stack: bool,
    /// Its position among the applies of the file.
    sequence_number: usize,
}

impl Default for FileStates {
    fn default() -> Self {
        Self {
            execution_id: uuid::Uuid::new_v4().to_string(),
            by_key: Mutex::default(),
            attempt_count: 0.into(),
        }
    }
}

impl TestState {
    /// Whether the state is on disk.
    pub fn is_stored(&self) -> bool {
        self.directory.is_some()
    }

    fn open_store(&self) -> Result<Store, StoreError> {
        open_store(&self.storage, &self.key)
    }
}

fn open_store(storage: &Storage, key: &StateKey) -> Result<Store, StoreError> {
    storage.open_stores()?.get_store(key.deployment.as_deref().unwrap_or(config::DEFAULT_DEPLOYMENT))
}

impl FileRunner {
    /// Returns the state of `scheduled`, which is created on first use.
    pub fn get_state(&self, scheduled: &ScheduledRun) -> Result<Arc<TestState>, Diagnostics> {
        let (key, environment) = (&scheduled.state_key, &self.suite.session.options.project.environment);
        let mut states = self.states.by_key.lock();
        if let Some(state) = states.get(key) {
            return Ok(state.clone());
        }
        let has_real_objects = self.runs.iter().any(|other| {
            other.state_key == *key && other.run.command == Command::Apply && !other.is_isolated
        });
        let directory =
            has_real_objects.then(|| StateDirectory::create_in(&self.suite.directory)).transpose()?;
        let storage = match &directory {
            Some(directory) => state_directory::open_storage(directory.get_path(), environment)?,
            None => Storage::in_memory(&self.suite.directory, environment.clone()),
        };
        let (origins, attempts) = Default::default();
        let state = Arc::new(TestState {
            storage: Arc::new(storage),
            key: key.clone(),
            directory,
            origins,
            attempts,
        });
        Ok(states.entry(key.clone()).or_insert(state).clone())
    }

    /// Records, before any object is changed, that `scheduled` is about to apply `state` with `inputs`.
    pub async fn record_attempt(
        &self,
        state: &TestState,
        scheduled: &ScheduledRun,
        inputs: &Inputs,
    ) -> Result<(), Diagnostics> {
        state.attempts.lock().push(Attempt {
            run_name: scheduled.run.name.clone(),
            inputs: inputs.clone(),
            is_stack: matches!(scheduled.configuration.root, Root::Stack(_)),
            sequence_number: self.states.attempt_count.fetch_add(1, Ordering::Relaxed),
        });
        self.save_manifest(state).await.inspect_err(|_| _ = state.attempts.lock().pop())
    }

    /// Makes the attempt in progress the one that destroys `state`, unless its plan failed or it could not.
    pub async fn finish_attempt(
        &self,
        state: &TestState,
        interceptor: &RunInterceptor,
    ) -> Result<(), Diagnostics> {
        let has_applied = interceptor.recorder.lock_records().has_started_apply;
        {
            let mut attempts = state.attempts.lock();
            let current = attempts.pop();
            if has_applied && !interceptor.mocks_real_objects.load(Ordering::Relaxed) {
                *attempts = Vec::from_iter(current);
            }
        }
        if state.is_stored() {
            let stored =
                async { state.open_store()?.read_state().await }.await.map_err(convert_store_error)?;
            let format_address =
                |addr: &InComponent<ObjectAddr>| addr.component.qualify_item(&addr.item.instance).to_string();
            let addresses: BTreeSet<_> = list_managed_objects(&stored).iter().map(format_address).collect();
            state.origins.lock().retain(|address, _| addresses.contains(address));
        }
        self.save_manifest(state).await
    }

    async fn save_manifest(&self, state: &TestState) -> Result<(), Diagnostics> {
        if !state.is_stored() {
            return Ok(());
        }
        let mut attempts = state.attempts.lock().clone();
        for attempt in &mut attempts {
            let Some(scheduled) = self.find_run(&attempt.run_name) else { continue };
            let is_ephemeral = list_root_variables(&scheduled.configuration.root);
            attempt.inputs.retain(|name, input| {
                let is_marked =
                    matches!(input, Input::Value(value) if value.deep_marks().contains(Marks::EPHEMERAL));
                !is_marked && is_ephemeral.get(name) != Some(&true)
            });
        }
        let manifest = Manifest {
            execution_id: self.states.execution_id.clone(),
            file_name: self.file.source.name.clone(),
            file_text: self.file.source.text.clone(),
            key: state.key.clone(),
            run_outputs: self.scope.run_outputs.lock().iter().map(remove_ephemeral_outputs).collect(),
            origins: state.origins.lock().clone(),
            attempts,
        };
        manifest::write_manifest(&state.storage, &manifest).await
    }

    fn find_run(&self, name: &Str) -> Option<&ScheduledRun> {
        self.runs.get(*self.run_indices.get(name)?)
    }
}

fn remove_ephemeral_outputs((run_name, outputs): (&Str, &Value)) -> (Str, Value) {
    let stored = outputs
        .entries()
        .unwrap_or_default()
        .iter()
        .filter(|(_, value)| !value.deep_marks().contains(Marks::EPHEMERAL));
    (run_name.clone(), Value::object(stored.cloned()))
}

/// Returns the managed objects of `state`, including those whose creation was not confirmed.
fn list_managed_objects(state: &State) -> Vec<InComponent<ObjectAddr>> {
    let addresses = state.components.iter().flat_map(|(component, stored)| {
        stored.collect_addresses().into_iter().map(|addr| component.qualify_item(addr.clone()))
    });
    addresses.filter(|addr| addr.item.instance.resource.mode == Mode::Managed).collect()
}

fn convert_store_error(error: StoreError) -> Diagnostics {
    Diagnostic::from_error("State error", &error).into()
}
