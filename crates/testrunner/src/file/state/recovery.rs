//! Finds and destroys the objects that an earlier execution left behind.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use config::test::TestFile;
use lang::{Diagnostic, Diagnostics, SourceFile, has_errors};
use parking_lot::Mutex;
use stackeval::Storage;

use super::manifest;
use super::{Manifest, TestState, list_managed_objects, open_store};
use crate::discovery::{SuiteFiles, list_directories, normalize_path};
use crate::file::FileRunner;
use crate::session::Session;
use crate::state_directory::{self, StateDirectory, list_state_directories};
use crate::suite::Suite;
use crate::variables::Input;
use crate::{RemainingObjects, Status, Summary, TestEvent, TestOptions};

/// A state on disk that no running test uses.
struct AbandonedState {
    directory: StateDirectory,
    storage: Storage,
    manifest: Manifest,
}

/// Returns the objects in the stores of the directories that `options` selects, including those of running tests.
pub async fn list_remaining_objects(options: &TestOptions) -> Vec<RemainingObjects> {
    let mut remaining = Vec::new();
    for prefix in list_directories(options) {
        for path in list_state_directories(&options.directory.join(&prefix)) {
            let read_objects = async {
                let storage = state_directory::open_storage(&path, &options.project.environment).ok()?;
                let manifest = manifest::read_manifest(&storage).await.ok()??;
                let state = open_store(&storage, &manifest.key).ok()?.read_state().await.ok()?;
                let last = manifest.attempts.last()?;
                Some(RemainingObjects {
                    path: normalize_path(&prefix.join(&*manifest.file_name)).display().to_string(),
                    run_name: last.run_name.clone(),
                    addresses: list_managed_objects(&state),
                    is_stack: last.is_stack,
                    is_stored: true,
                })
            };
            remaining.extend(read_objects.await.filter(|objects| !objects.addresses.is_empty()));
        }
    }
    remaining
}

/// Destroys the objects that failed cleanups and interrupted executions left in and below the directory of
/// `options`. It runs no test.
pub async fn clean_up_remaining_objects(
    options: TestOptions,
    mut handle_event: impl FnMut(TestEvent),
) -> Summary {
    let session = Session::new(TestOptions {
        is_recursive: true,
        run_names: Vec::new(),
        collects_coverage: false,
        ..options
    });
    let mut summary = Summary::default();
    for prefix in list_directories(&session.options) {
        let (executions, errors) = find_abandoned_states(&session.options, &prefix).await;
        if !errors.is_empty() {
            summary.status = Status::Error;
        }
        errors
            .into_iter()
            .for_each(|diagnostic| handle_event(TestEvent::Diagnostic { path: None, diagnostic }));
        for states in executions.into_values().take_while(|_| !session.options.stop.is_cancelled()) {
            let Some(first) = states.first() else { continue };
            let path = normalize_path(&prefix.join(&*first.manifest.file_name)).display().to_string();
            handle_event(TestEvent::TeardownStarted { path: path.clone() });
            let (diagnostics, remaining) = destroy_states(&session, prefix.clone(), states).await;
            let status = if has_errors(&diagnostics) { Status::Error } else { Status::Pass };
            for diagnostic in diagnostics {
                handle_event(TestEvent::Diagnostic { path: Some(path.clone()), diagnostic });
            }
            remaining.into_iter().map(TestEvent::CleanupFailed).for_each(&mut handle_event);
            handle_event(TestEvent::FileFinished { path, status });
            (summary.status, summary.file_count) = (summary.status.max(status), summary.file_count + 1);
        }
    }
    summary
}

/// Locks the unused states of the directory `prefix`, and groups them by the execution of a file that created them.
async fn find_abandoned_states(
    options: &TestOptions,
    prefix: &Path,
) -> (BTreeMap<String, Vec<AbandonedState>>, Diagnostics) {
    let (mut executions, mut errors) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for directory in list_state_directories(&options.directory.join(prefix))
        .into_iter()
        .filter_map(StateDirectory::try_lock)
    {
        let read_state = async {
            let storage = state_directory::open_storage(directory.get_path(), &options.project.environment)?;
            Ok::<_, Diagnostics>(manifest::read_manifest(&storage).await?.map(|manifest| (storage, manifest)))
        };
        match read_state.await {
            Ok(Some((storage, manifest))) => {
                let id = format!("{} {}", manifest.file_name, manifest.execution_id);
                executions.entry(id).or_default().push(AbandonedState { directory, storage, manifest });
            }
            Ok(None) => directory.remove_files(),
            Err(diagnostics) => errors.extend(diagnostics),
        }
    }
    (executions, errors)
}

/// Destroys `states`, which one execution of one file created.
async fn destroy_states(
    session: &Arc<Session>,
    prefix: PathBuf,
    states: Vec<AbandonedState>,
) -> (Diagnostics, Vec<RemainingObjects>) {
    let (file, diagnostics) = parse_test_file(&session.options.directory.join(&prefix), &states);
    let (suite, mut diagnostics) =
        Suite::load(session, SuiteFiles { prefix, files: Vec::from_iter(file), diagnostics }).await;
    diagnostics.retain(Diagnostic::is_error);
    let Some((suite, file)) = suite.as_ref().and_then(|suite| Some((suite, suite.files.first()?))) else {
        return (diagnostics, Vec::new());
    };
    let mut runner = FileRunner::new(suite, file);
    for AbandonedState { directory, storage, manifest } in states {
        let Manifest { key, attempts, run_outputs, origins, .. } = manifest;
        run_outputs.values().for_each(lang::secrets::register_value);
        runner.scope.run_outputs.lock().extend(run_outputs);
        for attempt in &attempts {
            for input in attempt.inputs.values() {
                if let Input::Value(value) = input {
                    lang::secrets::register_value(value);
                }
            }
            runner.scope.fallback_inputs.lock().extend(attempt.inputs.clone());
            let runs = runner.runs.iter_mut().filter(|scheduled| scheduled.run.name == attempt.run_name);
            runs.for_each(|scheduled| scheduled.state_key = key.clone());
        }
        let state = TestState {
            storage: Arc::new(storage),
            origins: Arc::new(Mutex::new(origins)),
            key: key.clone(),
            directory: Some(directory),
            attempts: Mutex::new(attempts),
        };
        runner.states.by_key.lock().insert(key, Arc::new(state));
    }
    let result = runner.clean_up_states().await;
    suite.finish_file().await;
    result
}

/// Parses the current test file, whose providers may have been corrected, or else the saved one.
fn parse_test_file(directory: &Path, states: &[AbandonedState]) -> (Option<Arc<TestFile>>, Diagnostics) {
    let Some(Manifest { file_name, file_text, .. }) = states.first().map(|state| &state.manifest) else {
        return (None, Vec::new());
    };
    let parse_text = |text: String| TestFile::parse(&SourceFile::new(file_name.clone(), text), directory);
    let (saved, diagnostics) = parse_text(file_text.clone());
    let is_usable = |(current, diagnostics): &(TestFile, Diagnostics)| {
        let find_module = |file: &TestFile, name| {
            let run = file.runs.iter().find(|run| run.name == name)?;
            Some(run.module.as_ref().map(|module| module.source.clone()))
        };
        let mut attempts = states.iter().flat_map(|state| &state.manifest.attempts);
        let is_mock = |file: &TestFile, name| {
            file.providers.get(name).is_some_and(|provider| provider.as_mock().is_some())
        };
        !has_errors(diagnostics)
            && attempts.all(|attempt| find_module(current, attempt.run_name.clone()) == find_module(&saved, attempt.run_name.clone()))
            // A mock that was added since would leave the real objects in place.
            && current.providers.keys().chain(saved.providers.keys()).all(|name| is_mock(current, name) == is_mock(&saved, name))
            && current.overrides.len() == saved.overrides.len()
    };
    let current = config::read_text(directory, file_name).ok().map(parse_text).filter(is_usable);
    let (file, diagnostics) = current.unwrap_or((saved, diagnostics));
    (Some(Arc::new(file)), diagnostics)
}
