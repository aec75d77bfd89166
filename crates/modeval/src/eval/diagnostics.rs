//! Reports the diagnostics of a run.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use lang::{Diagnostic, Failed, Severity};

use super::{EvalContext, Outcome};
use crate::{Event, Observer};

/// Forwards diagnostics to the observer, and records whether any was an error.
pub(super) struct DiagnosticSink {
    observer: Arc<dyn Observer>,
    has_errors: AtomicBool,
}

impl DiagnosticSink {
    pub fn new(observer: Arc<dyn Observer>) -> Self {
        Self { observer, has_errors: AtomicBool::new(false) }
    }

    pub fn emit_diagnostic(&self, diagnostic: Diagnostic) {
        if diagnostic.is_error() {
            self.has_errors.store(true, Ordering::Relaxed);
        }
        self.observer.handle_event(Event::Diagnostic(diagnostic));
    }

    pub fn has_errors(&self) -> bool {
        self.has_errors.load(Ordering::Relaxed)
    }
}

impl EvalContext {
    /// Reports `diagnostic`, downgraded to a warning if this context is advisory.
    pub fn report_diagnostic(&self, mut diagnostic: Diagnostic) {
        if self.is_advisory {
            self.record_advisory_error(&diagnostic);
            diagnostic.severity = Severity::Warning;
        }
        self.run.diagnostics.emit_diagnostic(diagnostic);
    }

    /// Whether the run has reported an error.
    pub fn has_errors(&self) -> bool {
        self.run.diagnostics.has_errors()
    }

    pub fn report_error(&self, error: Diagnostic) -> Failed {
        self.report_diagnostic(error);
        Failed
    }

    /// Reports all `diagnostics`, and fails if any is an error.
    pub fn report_diagnostics(&self, diagnostics: impl IntoIterator<Item = Diagnostic>) -> Outcome<()> {
        let mut outcome = Ok(());
        for diagnostic in diagnostics {
            if diagnostic.is_error() {
                outcome = Err(Failed);
            }
            self.report_diagnostic(diagnostic);
        }
        outcome
    }

    /// Reports an invariant violation, which no input should be able to cause.
    pub fn report_internal_error(&self, description: impl std::fmt::Display) -> Failed {
        self.report_error(Diagnostic::error(
            "Internal error",
            format!("This is a bug in Cairn: {description}."),
        ))
    }
}
