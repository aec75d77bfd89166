//! Emits events and deduplicated diagnostics.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use lang::{Diagnostic, Diagnostics, Failed, Hint, Severity, Span, Str};
use parking_lot::Mutex;
use stackaddrs::ComponentInstance;
use state::PlanWarning;

use crate::{Event, EventKind, Events};

/// Emits the events of one operation, and drops duplicate diagnostics.
#[derive(Clone)]
pub(crate) struct Reporter(Arc<ReporterInner>);

struct ReporterInner {
    events: Events,
    /// Formats the hints of the details in `seen`.
    format_hint: fn(&Hint) -> String,
    deployment: Option<Str>,
    /// The project's reporter. The validation warnings that it has emitted are not repeated.
    parent: Option<Reporter>,
    seen: Mutex<HashMap<DiagnosticKey, HashSet<DiagnosticDetail>>>,
    error_count: AtomicUsize,
}

/// A diagnostic's severity, span and summary.
type DiagnosticKey = (Severity, Option<Span>, String);
/// A diagnostic's address and detail.
type DiagnosticDetail = (Option<String>, String);

impl Reporter {
    pub fn new(events: Events) -> Self {
        Self::with_hint_format(events, Hint::to_string)
    }

    pub fn with_hint_format(events: Events, format_hint: fn(&Hint) -> String) -> Self {
        Self::with_parent(events, format_hint, None, None)
    }

    /// Creates a reporter that counts errors but emits no events.
    pub fn new_silent() -> Self {
        Self::new(Events::new(drop))
    }

    /// Creates the reporter of a new operation, which suppresses the warnings that `self` has emitted.
    pub fn start_operation(&self, deployment: Option<&Str>) -> Self {
        Self::with_parent(self.0.events.clone(), self.0.format_hint, deployment.cloned(), Some(self.clone()))
    }

    fn with_parent(
        events: Events,
        format_hint: fn(&Hint) -> String,
        deployment: Option<Str>,
        earlier: Option<Self>,
    ) -> Self {
        Self(Arc::new(ReporterInner {
            events,
            format_hint,
            deployment,
            parent: earlier,
            seen: Mutex::default(),
            error_count: 0.into(),
        }))
    }

    pub fn emit_event(&self, kind: EventKind) {
        self.0.events.emit_event(Event { deployment: self.0.deployment.clone(), kind });
    }

    pub fn report_diagnostic(&self, diagnostic: Diagnostic) {
        let key = (diagnostic.severity, diagnostic.span.clone(), diagnostic.summary.clone());
        if diagnostic.is_error() {
            self.0.error_count.fetch_add(1, Ordering::Relaxed);
        } else if self.0.parent.as_ref().is_some_and(|earlier| earlier.0.seen.lock().contains_key(&key)) {
            return;
        }
        let detail = lang::replace_hints(&diagnostic.detail, &diagnostic.hints, self.0.format_hint);
        let details = (diagnostic.address.clone(), detail);
        let is_new = self.0.seen.lock().entry(key).or_default().insert(details);
        if is_new {
            self.emit_event(EventKind::Diagnostic(diagnostic.to_redacted()));
        }
    }

    /// Reports an error.
    pub fn report_error(&self, error: Diagnostic) -> Failed {
        self.report_diagnostic(error);
        Failed
    }

    /// Reports diagnostics of which at least one is an error.
    pub fn report_errors(&self, diagnostics: Diagnostics) -> Failed {
        diagnostics.into_iter().for_each(|diagnostic| self.report_diagnostic(diagnostic));
        Failed
    }

    /// Reports an error with `summary`, and the text of `error` as its detail.
    pub fn report_failure(&self, summary: &str, error: impl Display) -> Failed {
        self.report_error(Diagnostic::error(summary, error.to_string()))
    }

    /// Reports diagnostics, and fails if any is an error.
    pub fn check_diagnostics(&self, diagnostics: impl IntoIterator<Item = Diagnostic>) -> Result<(), Failed> {
        let mut result = Ok(());
        for diagnostic in diagnostics {
            if diagnostic.is_error() {
                result = Err(Failed);
            }
            self.report_diagnostic(diagnostic);
        }
        result
    }

    /// Returns the summary and detail of each reported diagnostic that has `severity`.
    pub fn list_reported(&self, severity: Severity) -> Vec<(String, String)> {
        let mut diagnostics =
            self.0.parent.as_ref().map(|earlier| earlier.list_reported(severity)).unwrap_or_default();
        for ((_, _, summary), details) in self.0.seen.lock().iter().filter(|(key, _)| key.0 == severity) {
            diagnostics.extend(details.iter().map(|(_, detail)| (summary.clone(), detail.clone())));
        }
        diagnostics
    }

    /// Returns the reported warnings in the form that a plan stores. A warning for several objects names only the
    /// first address.
    pub fn get_plan_warnings(&self) -> BTreeSet<PlanWarning> {
        let mut warnings = self.0.parent.as_ref().map(Self::get_plan_warnings).unwrap_or_default();
        let seen = self.0.seen.lock();
        for ((_, span, summary), details) in seen.iter().filter(|(key, _)| key.0 == Severity::Warning) {
            let mut addresses_by_detail = BTreeMap::<_, BTreeSet<_>>::new();
            for (address, detail) in details {
                addresses_by_detail.entry(detail).or_default().extend(address.as_ref());
            }
            for (detail, addresses) in addresses_by_detail {
                let Diagnostic { summary, detail, .. } = Diagnostic::warning(summary, detail).to_redacted();
                let address = addresses.first().map(|first| match addresses.len() - 1 {
                    0 => first.to_string(),
                    other_count => format!("{first} and {other_count} more"),
                });
                warnings.insert(PlanWarning {
                    summary,
                    detail,
                    location: span.as_ref().map(Span::to_string),
                    address,
                });
            }
        }
        warnings
    }

    /// The number of reported errors, including duplicates.
    pub fn error_count(&self) -> usize {
        self.0.error_count.load(Ordering::Relaxed)
    }
}

/// Forwards a module's events with the address of its component instance.
pub(crate) struct ModuleObserver {
    pub reporter: Reporter,
    /// `None` during validation, which checks a module once for all components that use it.
    pub component: Option<ComponentInstance>,
    /// Whether addresses in diagnostics start with the component, as they do outside a root module.
    pub qualifies_addresses: bool,
}

impl modeval::Observer for ModuleObserver {
    fn handle_event(&self, event: modeval::Event) {
        use modeval::Event::{Diagnostic, Finished, Output, PlanFailed, Started};
        let kind = match (event, self.component.clone()) {
            (Diagnostic(mut diagnostic), component) => {
                if let Some(component) = component.filter(|_| self.qualifies_addresses) {
                    diagnostic.address =
                        Some(component.qualify_item(diagnostic.address.unwrap_or_default()).to_string());
                }
                return self.reporter.report_diagnostic(diagnostic);
            }
            (_, None) => return,
            (PlanFailed(_), _) if self.qualifies_addresses => return,
            (PlanFailed(partial), _) => {
                EventKind::PlanFailed { plan: Arc::new(crate::partial_plan::build_partial_plan(*partial)) }
            }
            (Started { addr, activity, detail }, Some(component)) => {
                EventKind::ObjectStarted { component, addr, activity, detail }
            }
            (Finished { addr, activity, detail, elapsed, succeeded, in_doubt }, Some(component)) => {
                EventKind::ObjectFinished { component, addr, activity, detail, elapsed, succeeded, in_doubt }
            }
            (Output { addr, source, line }, Some(component)) => {
                EventKind::ObjectOutput { component, addr, source, line }
            }
        };
        self.reporter.emit_event(kind);
    }
}

/// Collects `items` into a `Result` without short-circuiting, so that every item reports its errors.
pub(crate) fn collect_results<T, C: FromIterator<T>>(
    items: impl IntoIterator<Item = Result<T, Failed>>,
) -> Result<C, Failed> {
    items.into_iter().collect::<Vec<_>>().into_iter().collect()
}
