//! Runs the files of every selected directory, and emits their events in a stable order.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use lang::{Diagnostic, Diagnostics, has_errors};
use tokio::sync::{Semaphore, mpsc};

use crate::discovery::{SuiteFiles, discover_suites};
use crate::file::{FileRunner, build_panic_error};
use crate::schedule::{check_run_names, select_files};
use crate::session::Session;
use crate::suite::Suite;
use crate::{Status, Summary, TestEvent, TestOptions};

/// Runs the tests that `options` selects, and calls `handle_event` with their progress.
pub async fn run_tests(options: TestOptions, mut handle_event: impl FnMut(TestEvent)) -> Summary {
    let (mut suites, mut diagnostics) = discover_suites(&options);
    if !suites.iter().any(|suite| has_errors(&suite.diagnostics)) {
        diagnostics.extend(check_run_names(&suites, &options.run_names));
    }
    suites.iter_mut().for_each(|suite| select_files(suite, &options.run_names));
    suites.retain(|suite| !suite.files.is_empty() || has_errors(&suite.diagnostics));
    if has_errors(&diagnostics) {
        suites.clear();
    }
    let session = Session::new(options);
    let (queue, mut receivers) = mpsc::unbounded_channel();
    let (mut status, mut run_counts, mut file_count) = (Status::Pending, BTreeMap::new(), 0);
    let forward_events = async {
        let mut warnings = HashSet::new();
        while let Some(mut receiver) = receivers.recv().await {
            while let Some(mut event) = mpsc::UnboundedReceiver::recv(&mut receiver).await {
                match &mut event {
                    TestEvent::Diagnostic { diagnostic, .. } if diagnostic.is_error() => {
                        status = Status::Error
                    }
                    TestEvent::RunFinished { report, .. } => {
                        *run_counts.entry(report.status).or_default() += 1;
                        // Every run of a module has its validation warnings.
                        let is_new = |entry: &Diagnostic| entry.is_error() || warnings.insert(entry.clone());
                        Arc::make_mut(report).diagnostics.retain(is_new);
                    }
                    TestEvent::FileFinished { status: file_status, .. } => {
                        (status, file_count) = (status.max(*file_status), file_count + 1);
                    }
                    _ => {}
                }
                handle_event(event);
            }
        }
    };
    let (summary, ()) = tokio::join!(start_files(&session, suites, diagnostics, queue), forward_events);
    let coverage = session.options.collects_coverage.then(|| std::mem::take(&mut *session.coverage.lock()));
    Summary { status, run_counts, file_count, coverage, ..summary }
}

/// Loads `suites` and runs their files. Each source of events appends its receiver to `queue`.
async fn start_files(
    session: &Arc<Session>,
    suites: Vec<SuiteFiles>,
    diagnostics: Diagnostics,
    queue: mpsc::UnboundedSender<mpsc::UnboundedReceiver<TestEvent>>,
) -> Summary {
    let open_channel = || {
        let (sender, receiver) = mpsc::unbounded_channel();
        _ = queue.send(receiver);
        sender
    };
    let report_diagnostics = |diagnostics: Diagnostics| {
        let sender = open_channel();
        diagnostics
            .into_iter()
            .for_each(|diagnostic| _ = sender.send(TestEvent::Diagnostic { path: None, diagnostic }));
    };
    let has_valid_selection = !has_errors(&diagnostics);
    report_diagnostics(diagnostics);
    let (mut summary, mut runners) = (Summary::default(), Vec::new());
    let mut has_loaded_all = true;
    for files in suites {
        let (suite, diagnostics) = Suite::load(session, files).await;
        report_diagnostics(diagnostics);
        has_loaded_all &= suite.is_some();
        runners.push(suite.as_ref().map(create_runners).unwrap_or_default());
    }
    runners.retain(|files| !files.is_empty());
    if has_valid_selection && (has_loaded_all || !runners.is_empty()) {
        let files =
            runners.iter().flatten().map(|runner| (runner.path.clone(), runner.list_run_names())).collect();
        _ = open_channel().send(TestEvent::Discovered { files });
    }

    let permit_count = std::thread::available_parallelism().map_or(2, |count| 2 * count.get());
    let permits = Arc::new(Semaphore::new(permit_count));
    let mut tasks = Vec::new();
    for runner in runners.into_iter().flatten() {
        summary.inputs.insert(runner.path.clone(), runner.list_input_directories());
        summary.seed = summary.seed.or(runner.uses_mocks().then_some(session.options.seed));
        let needed_count = if runner.is_isolated() { 1 } else { permit_count as u32 };
        let permit = permits.clone().acquire_many_owned(needed_count).await;
        let sender = open_channel();
        let task = tokio::spawn(async move {
            FileRunner::run_file(runner, sender).await;
            drop(permit);
        });
        tasks.push(task);
    }
    for task in tasks {
        if let Err(error) = task.await {
            report_diagnostics(vec![build_panic_error(&error)]);
        }
    }
    session.shared_plugins.shut_down_processes().await;
    summary
}

/// Creates the runner of each file of `suite`.
fn create_runners(suite: &Arc<Suite>) -> Vec<Arc<FileRunner>> {
    let runners: Vec<_> = suite.files.iter().map(|file| Arc::new(FileRunner::new(suite, file))).collect();
    suite.join_session(runners.iter().all(|runner| runner.is_isolated()));
    runners
}
