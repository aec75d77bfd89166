//! Executes the runs of one test file, and reports them in source order.

mod run;
mod state;
mod targets;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use config::settings::Dialect;
use config::test::{TestFile, split_test_name};
use config::tree::Root;
use lang::{Diagnostic, Diagnostics, Str};
use tokio::sync::{Semaphore, SetOnce, mpsc};

use self::run::RunOutcome;
use self::state::FileStates;
pub use self::state::{clean_up_remaining_objects, list_remaining_objects};
use self::targets::check_targets;
use crate::discovery::normalize_path;
use crate::mock::Generator;
use crate::providers::FileProviders;
use crate::schedule::{ScheduledRun, check_cycles, index_runs, schedule_runs};
use crate::scope::{FileScope, Name};
use crate::sources::Sources;
use crate::suite::Suite;
use crate::{Status, TestEvent};

/// The interval between the progress events of a long run.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

/// The sender of one file's events.
type EventSender = mpsc::UnboundedSender<TestEvent>;

/// One execution of one test file.
pub(crate) struct FileRunner {
    pub suite: Arc<Suite>,
    pub file: Arc<TestFile>,
    /// The file's path, relative to the directory of the session.
    pub path: String,
    pub dialect: Dialect,
    pub scope: FileScope,
    pub providers: FileProviders,
    pub generator: Arc<Generator>,
    pub states: FileStates,
    pub runs: Vec<ScheduledRun>,
    /// Indices into `runs`, by name.
    pub run_indices: std::collections::HashMap<Str, usize>,
    outcomes: Vec<SetOnce<RunOutcome>>,
    run_permits: Semaphore,
}

impl FileRunner {
    pub fn new(suite: &Arc<Suite>, file: &Arc<TestFile>) -> Self {
        let (name, options) = (&*file.source.name, &suite.session.options);
        let dialect = match split_test_name(name) {
            Some((_, Dialect::OpenTofu)) => Dialect::OpenTofu,
            _ => suite.dialect,
        };
        let scope = FileScope::new(suite, file, dialect);
        let runs = schedule_runs(suite, file, &scope);
        Self {
            suite: suite.clone(),
            file: file.clone(),
            path: normalize_path(&suite.prefix.join(name)).display().to_string(),
            providers: FileProviders::default(),
            generator: Arc::new(Generator::new(options.seed, name)),
            states: FileStates::default(),
            run_indices: index_runs(&runs),
            outcomes: runs.iter().map(|_| SetOnce::new()).collect(),
            run_permits: Semaphore::new(options.run_parallelism.get().min(Semaphore::MAX_PERMITS)),
            dialect,
            scope,
            runs,
        }
    }

    pub fn is_isolated(&self) -> bool {
        self.runs.iter().all(|scheduled| scheduled.is_isolated)
    }

    pub fn uses_mocks(&self) -> bool {
        self.file.providers.values().any(|provider| provider.as_mock().is_some())
            || !self.file.overrides.is_empty()
            || self.runs.iter().any(|scheduled| !scheduled.run.overrides.is_empty())
    }

    pub fn list_run_names(&self) -> Vec<Str> {
        self.runs.iter().map(|scheduled| scheduled.run.name.clone()).collect()
    }

    /// Returns the directories of the modules, stacks and mock files that the runs read.
    pub fn list_input_directories(&self) -> BTreeSet<PathBuf> {
        let mocks =
            self.file.providers.values().filter_map(|provider| provider.as_mock()?.source_path.clone());
        let mut directories: BTreeSet<Str> = mocks.collect();
        for scheduled in &self.runs {
            let Sources { modules, stacks, .. } = Sources::from_root(&scheduled.configuration.root);
            directories.extend(modules.iter().map(|tree| tree.dir.clone()));
            directories.extend(stacks.iter().map(|tree| tree.dir.clone()));
        }
        directories.iter().map(|directory| normalize_path(&self.suite.directory.join(&**directory))).collect()
    }

    /// Executes the runs, destroys their objects, and sends the file's events to `sender`.
    pub async fn run_file(self: Arc<Self>, sender: EventSender) {
        let emit_event = |event| _ = sender.send(event);
        let path = || self.path.clone();
        emit_event(TestEvent::FileStarted { path: path() });
        let mut diagnostics: Diagnostics =
            check_cycles(&self.runs).into_iter().chain(self.check_stack_providers()).collect();
        let mut status = if self.runs.is_empty() { Status::Pass } else { Status::Pending };
        if diagnostics.is_empty() {
            diagnostics.extend(check_targets(&self));
        }
        if !lang::has_errors(&diagnostics) {
            for index in 0..self.runs.len() {
                tokio::spawn(self.clone().resolve_outcome(index));
            }
            for index in 0..self.runs.len() {
                let outcome = self.wait_with_progress(index, &sender).await;
                status = status.max(outcome.report.status);
                diagnostics.extend(outcome.file_errors.iter().cloned());
                self.suite.session.coverage.lock().add_hits(&self.suite.prefix, &outcome.hits);
                emit_event(TestEvent::RunFinished { path: path(), report: outcome.report.clone() });
            }
            diagnostics.extend(self.check_unread_variables());
        }
        emit_event(TestEvent::TeardownStarted { path: path() });
        let (cleanup_diagnostics, remaining) = self.clean_up_states().await;
        diagnostics.extend(cleanup_diagnostics);
        if lang::has_errors(&diagnostics) {
            status = Status::Error;
        }
        let mut reported = std::collections::HashSet::new();
        for diagnostic in diagnostics.into_iter().filter(|diagnostic| reported.insert(diagnostic.clone())) {
            emit_event(TestEvent::Diagnostic { path: Some(path()), diagnostic });
        }
        remaining.into_iter().map(TestEvent::CleanupFailed).for_each(emit_event);
        emit_event(TestEvent::FileFinished { path: path(), status });
        self.suite.finish_file().await;
    }

    /// Executes the run at `index` once its prerequisites have finished. A plan may start before its
    /// predecessors end, so its result is discarded if Terraform would have skipped it.
    async fn resolve_outcome(self: Arc<Self>, index: usize) {
        let scheduled = &self.runs[index];
        let mut outcome = None;
        if self.wait_for_runs(&scheduled.prerequisites).await {
            let _permit = self.run_permits.acquire().await;
            if !self.suite.session.options.stop.is_cancelled() {
                let runner = self.clone();
                let result = tokio::spawn(async move { runner.execute_run(index).await }).await;
                let report_panic =
                    |error| RunOutcome::from_errors(&scheduled.run, vec![build_panic_error(&error)]);
                outcome = Some(result.unwrap_or_else(report_panic));
            }
        }
        let may_run = self.wait_for_runs(&scheduled.predecessors).await;
        let outcome =
            outcome.filter(|_| may_run).unwrap_or_else(|| RunOutcome::skipped(&scheduled.run, Vec::new()));
        _ = self.outcomes[index].set(outcome);
    }

    /// Waits for the runs at `indexes`, and returns whether a run that follows them may start.
    async fn wait_for_runs(&self, indexes: &[usize]) -> bool {
        let mut may_continue = true;
        for index in indexes {
            may_continue &=
                matches!(self.outcomes[*index].wait().await.report.status, Status::Pass | Status::Fail);
        }
        may_continue
    }

    async fn wait_with_progress(&self, index: usize, sender: &EventSender) -> &RunOutcome {
        if !self.wait_for_runs(&self.runs[index].predecessors).await {
            return self.outcomes[index].wait().await;
        }
        let (started, mut elapsed) = (Instant::now(), Duration::ZERO);
        loop {
            let name = self.runs[index].run.name.clone();
            _ = sender.send(TestEvent::RunProgressed { path: self.path.clone(), name, elapsed });
            if let Ok(outcome) = tokio::time::timeout(PROGRESS_INTERVAL, self.outcomes[index].wait()).await {
                return outcome;
            }
            elapsed = started.elapsed();
        }
    }

    /// Returns an error for each provider of a stack's test that replaces nothing, as a real one would run instead.
    fn check_stack_providers(&self) -> Diagnostics {
        let has_only_stacks =
            self.runs.iter().all(|scheduled| matches!(scheduled.configuration.root, Root::Stack(_)));
        if !has_only_stacks || self.runs.is_empty() || self.runs.len() < self.file.runs.len() {
            return Vec::new();
        }
        let assignments = self.runs.iter().flat_map(|scheduled| &scheduled.assignments);
        let used: BTreeSet<_> = assignments.map(|assignment| &assignment.provider.name).collect();
        let is_shadowed = |name: &config::ProviderRef| {
            name.alias.is_none() && used.iter().any(|other| other.local_name == name.local_name)
        };
        let unused =
            self.file.providers.iter().filter(|(name, _)| !used.contains(name) && !is_shadowed(name));
        let errors = unused.map(|(name, provider)| {
            let detail = format!(
                "No run replaces a provider configuration with {name}. The label is a local name in the stack's \
                 required_providers, and `alias` is the second label of a `provider` block."
            );
            Diagnostic::error("Provider matches no configuration", detail).at(&provider.span)
        });
        errors.collect()
    }

    /// Returns the errors of the file's variables, including those that no run has read.
    fn check_unread_variables(&self) -> Diagnostics {
        let names = self.file.variables.keys().chain(self.file.declarations.keys());
        let names = names
            .filter_map(|name| Some((Name::Variable(name.clone()), self.scope.find_variable(name)?.clone())));
        let available = self.scope.select_available_names(names.collect());
        available.iter().filter_map(|(name, span)| self.scope.get_value(name, span).err()).flatten().collect()
    }
}

pub(crate) fn build_panic_error(error: &tokio::task::JoinError) -> Diagnostic {
    Diagnostic::error("Internal error", format!("This is a bug in Cairn: {error}."))
}
