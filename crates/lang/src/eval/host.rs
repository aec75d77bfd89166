//! The environment of the built-in functions: the base directory, the phase and the recorded file reads.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use parking_lot::Mutex;

use super::memo::Memo;
use crate::functions::FileInput;
use crate::secrets::Declassified;
use crate::{Dialect, Value};

/// The external state that the built-in functions can access in one run.
#[derive(Debug)]
pub struct Host {
    base_dir: PathBuf,
    phase: Phase,
    dialect: Dialect,
    plan_timestamp: Option<Timestamp>,
    reads: Mutex<BTreeMap<String, String>>,
    expected: BTreeMap<String, String>,
    file_inputs: Mutex<BTreeSet<FileInput>>,
    declassified: Mutex<Declassified>,
    branch_log: Option<std::sync::Arc<crate::BranchLog>>,
    memo: Memo,
}

/// The phase of an evaluation. Impure functions, such as `timestamp`, are unknown in `Validate` and `Plan`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// Checks each declaration once, with variables and component outputs unknown.
    Validate,
    /// Computes the changes that the configuration requires.
    Plan,
    /// Executes a plan.
    Apply,
    /// Evaluates expressions against state.
    Inspect,
}

impl Host {
    /// A host that resolves relative paths against `base_dir`.
    pub fn new(base_dir: impl Into<PathBuf>, phase: Phase, plan_timestamp: Option<Timestamp>) -> Self {
        Self {
            base_dir: base_dir.into(),
            phase,
            dialect: Dialect::default(),
            plan_timestamp,
            reads: Mutex::default(),
            expected: BTreeMap::new(),
            file_inputs: Mutex::default(),
            declassified: Mutex::default(),
            branch_log: None,
            memo: Memo::default(),
        }
    }

    /// Sets the `expected` digests of a plan's reads. A read with a different digest is an error.
    #[must_use]
    pub fn with_expected_reads(self, expected: BTreeMap<String, String>) -> Self {
        Self { expected, ..self }
    }

    /// Sets the dialect, which defaults to Terraform's.
    #[must_use]
    pub fn with_dialect(self, dialect: Dialect) -> Self {
        Self { dialect, ..self }
    }

    /// The dialect.
    pub fn dialect(&self) -> Dialect {
        self.dialect
    }

    /// Sets the log to which conditional expressions report the branches that they take.
    #[must_use]
    pub fn with_branch_log(self, branch_log: Option<std::sync::Arc<crate::BranchLog>>) -> Self {
        Self { branch_log, ..self }
    }

    pub(super) fn get_branch_log(&self) -> Option<&crate::BranchLog> {
        self.branch_log.as_deref()
    }

    pub(super) fn get_memo(&self) -> &Memo {
        &self.memo
    }

    /// The directory that relative paths are resolved against.
    pub fn base_dir(&self) -> &Path {
        &self.base_dir
    }

    /// The phase.
    pub fn phase(&self) -> Phase {
        self.phase
    }

    /// The creation time of the plan.
    pub fn plan_timestamp(&self) -> Option<Timestamp> {
        self.plan_timestamp
    }

    /// The digest of the result of each read of the file system so far.
    pub fn get_read_digests(&self) -> BTreeMap<String, String> {
        self.reads.lock().clone()
    }

    /// The digest of each string that `nonsensitive` has returned so far.
    pub fn get_declassified(&self) -> BTreeSet<String> {
        self.declassified.lock().digests.clone()
    }

    pub(super) fn record_declassified(&self, value: &Value) {
        self.declassified.lock().insert_value(value);
    }

    /// The reads of a plan so far that can be repeated without evaluating anything.
    pub fn get_file_inputs(&self) -> BTreeSet<FileInput> {
        self.file_inputs.lock().clone()
    }

    pub(crate) fn add_file_inputs(&self, inputs: impl Iterator<Item = FileInput>) {
        self.file_inputs.lock().extend(inputs);
    }

    /// Records the `digest` of the read `key`, or fails if it differs from the plan's.
    pub fn record_read(&self, key: String, digest: String) -> Result<(), String> {
        if self.expected.get(&key).is_some_and(|expected| *expected != digest) {
            return Err("the result differs from the one that the plan was made with; plan again".to_owned());
        }
        self.reads.lock().insert(key, digest);
        Ok(())
    }
}
