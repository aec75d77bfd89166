//! The progress and results of tests.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use config::tree::Configuration;
use lang::{Diagnostic, Diagnostics, Str};
use serde::Serialize;
use stackaddrs::{InComponent, ObjectAddr};
use state::{Plan, State};

use crate::Coverage;

/// The result of a run. That of a file or of all tests is the maximum of its parts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// Nothing has run.
    #[default]
    Pending,
    /// An earlier error or an interrupt prevented the run.
    Skip,
    /// Every assertion held, and every expected failure occurred.
    Pass,
    /// An assertion is false. Later runs continue.
    Fail,
    /// The run could not be completed. Later runs are skipped.
    Error,
}

/// One step of an execution. `path` is that of a test file.
#[derive(Clone)]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum TestEvent {
    /// The selected files, each with the names of its selected runs.
    Discovered { files: Vec<(String, Vec<Str>)> },
    /// An error or warning that belongs to no single run.
    Diagnostic { path: Option<String>, diagnostic: Diagnostic },
    /// The events of a file follow.
    FileStarted { path: String },
    /// A run is in progress. The first event has no elapsed time.
    RunProgressed { path: String, name: Str, elapsed: Duration },
    /// A run has ended or was skipped.
    RunFinished { path: String, report: Arc<RunReport> },
    /// The objects of a file are being destroyed.
    TeardownStarted { path: String },
    /// Objects remain in a store after a failed cleanup.
    CleanupFailed(RemainingObjects),
    /// A file has ended.
    FileFinished { path: String, status: Status },
}

/// The result of one run.
#[derive(Clone, Default)]
pub struct RunReport {
    /// The label of the `run` block.
    pub name: Str,
    /// The run's status.
    pub status: Status,
    /// Its errors and warnings, without the expected failures.
    pub diagnostics: Diagnostics,
    /// The failures that `expect_failures` lists, if details are kept.
    pub expected_failures: Diagnostics,
    /// The number of `assert` blocks.
    pub assertion_count: usize,
    /// The start time and duration, unless the run was skipped.
    pub timing: Option<(jiff::Timestamp, Duration)>,
    /// What the run produced, if details are kept.
    pub details: Option<RunDetails>,
}

/// The plan of a `plan` run, or the state after an `apply` run.
#[derive(Clone)]
pub enum RunDetails {
    /// A plan, and the configuration that it was made from.
    Plan(Arc<Plan>, Arc<Configuration>),
    /// A state, and whether it is that of a root module.
    State(Arc<State>, bool),
}

/// The objects of one state that a test created and did not destroy.
#[derive(Clone, Debug)]
pub struct RemainingObjects {
    /// The path of the test file.
    pub path: String,
    /// The last run that applied the state.
    pub run_name: Str,
    /// Each object, including those whose creation was not confirmed.
    pub addresses: Vec<InComponent<ObjectAddr>>,
    /// Whether the state is that of a stack, in which addresses need their component.
    pub is_stack: bool,
    /// Whether the state is on disk. If not, its objects are not real.
    pub is_stored: bool,
}

/// The result of an execution.
#[derive(Default)]
pub struct Summary {
    /// The maximum status of the files, or `Error` if a directory could not be loaded.
    pub status: Status,
    /// The number of runs that have each status.
    pub run_counts: BTreeMap<Status, usize>,
    /// The number of files that were started.
    pub file_count: usize,
    /// The seed, if any file has a mock or an override.
    pub seed: Option<u64>,
    /// What the runs reached, if that was requested.
    pub coverage: Option<Coverage>,
    /// The directories of the modules and mock files that each test file read.
    pub inputs: BTreeMap<String, BTreeSet<PathBuf>>,
}

impl Summary {
    /// Returns the number of runs that have `status`.
    pub fn count_runs(&self, status: Status) -> usize {
        self.run_counts.get(&status).copied().unwrap_or_default()
    }

    /// Whether no run or file has failed.
    pub fn is_success(&self) -> bool {
        self.status <= Status::Pass
    }
}

impl RemainingObjects {
    /// Formats each address as the test's author would write it.
    pub fn format_addresses(&self) -> Vec<String> {
        let format_address = |addr: &InComponent<ObjectAddr>| {
            if self.is_stack { addr.to_string() } else { addr.item.to_string() }
        };
        self.addresses.iter().map(format_address).collect()
    }
}

/// The summary of the diagnostic of a false assertion.
pub(crate) const FAILED_ASSERTION: &str = "Test assertion failed";
