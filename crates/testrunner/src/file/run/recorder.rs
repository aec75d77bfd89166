//! Collects what the engine reports during one run.

use std::collections::BTreeMap;
use std::sync::Arc;

use config::tree::Root;
use lang::{BranchLog, Diagnostic, Diagnostics, Phase, Value};
use parking_lot::{Mutex, MutexGuard};
use stackaddrs::ComponentInstance;
use stackeval::{EventKind, Events};
use state::Plan;

use crate::coverage::Hits;

/// The shared handle to the [`Records`] of a run.
#[derive(Clone, Default)]
pub(crate) struct Recorder {
    records: Arc<Mutex<Records>>,
    /// `None` unless coverage is collected.
    pub branch_log: Option<Arc<BranchLog>>,
}

/// The diagnostics, plans and values of one run.
#[derive(Default)]
pub(crate) struct Records {
    pub diagnostics: Diagnostics,
    /// The plan of each round.
    pub plans: Vec<Arc<Plan>>,
    pub failures: Vec<Failure>,
    pub has_started_apply: bool,
    pub module_scopes: BTreeMap<ComponentInstance, Value>,
    pub stack_scope: Option<Value>,
    pub hits: Hits,
}

/// A custom condition that did not hold.
pub(crate) struct Failure {
    /// Its address is that of the checked object, and starts with the component in a stack.
    pub diagnostic: Diagnostic,
    /// It belongs to a `check` block.
    pub is_advisory: bool,
    pub phase: Phase,
    /// The plan of the first round failed with it, so nothing was applied.
    pub precedes_apply: bool,
}

impl Recorder {
    pub fn new(collects_coverage: bool) -> Self {
        Self { branch_log: collects_coverage.then(Arc::default), ..Self::default() }
    }

    pub fn lock_records(&self) -> MutexGuard<'_, Records> {
        self.records.lock()
    }

    pub fn take_records(&self) -> Records {
        let mut records = std::mem::take(&mut *self.records.lock());
        self.branch_log.iter().for_each(|log| records.hits.branches = log.take_branches());
        records
    }

    pub fn create_event_handler(&self) -> Events {
        let records = self.records.clone();
        Events::new(move |event| match event.kind {
            EventKind::Diagnostic(diagnostic) => records.lock().diagnostics.push(diagnostic),
            EventKind::Planned { plan, .. } => records.lock().plans.push(plan),
            EventKind::PhaseStarted { phase: Phase::Apply } => {
                let mut records = records.lock();
                records.has_started_apply = true;
                // Each apply evaluates the `check` blocks again, and only the last result counts.
                records
                    .failures
                    .iter_mut()
                    .filter(|failure| failure.is_advisory)
                    .for_each(|failure| failure.phase = Phase::Plan);
            }
            _ => {}
        })
    }
}

impl Records {
    /// Returns the named values of `root` when its last phase ended.
    pub fn take_root_scope(&mut self, root: &Root) -> Value {
        let scope = match root {
            Root::Stack(_) => self.stack_scope.take(),
            Root::Module(_) => self.module_scopes.remove(&ComponentInstance::main()),
        };
        scope.unwrap_or_else(|| Value::object([]))
    }
}
