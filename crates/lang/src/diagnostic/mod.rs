//! User-facing errors and warnings, with their source spans.

mod context;
mod hint;
mod redact;
mod refinement;
mod render;
mod snippet;
mod suggestion;

use std::fmt;

use serde::{Serialize, Serializer};

pub use hint::{Hint, HintObject, HintedError, replace_hints};
pub use refinement::Refinement;
pub use render::replace_control_characters;
pub(crate) use snippet::SecretRegions;
pub use suggestion::{SuggestionBudget, suggest_name};

use crate::{Position, Span, Str};

/// One error or warning.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic {
    /// Whether it is an error or a warning.
    pub severity: Severity,
    /// A short title, with no full stop.
    pub summary: String,
    /// Complete sentences that describe the problem and the fix. May be empty.
    pub detail: String,
    /// The offending source text.
    pub span: Option<Span>,
    /// The address of the affected object, such as a resource instance.
    pub address: Option<String>,
    /// Short notes, such as the values involved.
    pub notes: Vec<String>,
    /// Related spans, each with a caption.
    pub labels: Vec<(Span, String)>,
    /// The operations and options that `detail` recommends, for a front end to replace with its commands and flags.
    pub hints: Vec<Hint>,
    /// A probably misspelt name in `span`, and its correction.
    pub correction: Option<Box<(Str, Str)>>,
    /// Set by [`Diagnostic::refine`].
    pub refinement: Option<Box<Refinement>>,
}

/// The severity of a diagnostic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// The run fails.
    Error,
    /// The run continues.
    Warning,
}

/// Diagnostics in the order in which they were reported.
pub type Diagnostics = Vec<Diagnostic>;

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        vec![diagnostic]
    }
}

/// An error whose diagnostics have already been reported, so callers only propagate it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[error("the operation failed; its diagnostics have already been reported")]
pub struct Failed;

impl Diagnostic {
    /// An error without a span.
    pub fn error(summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self {
            severity: Severity::Error,
            summary: summary.into(),
            detail: detail.into(),
            span: None,
            address: None,
            notes: Vec::new(),
            labels: Vec::new(),
            hints: Vec::new(),
            correction: None,
            refinement: None,
        }
    }

    /// A warning without a span.
    pub fn warning(summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(summary, detail) }
    }

    /// Sets the primary `span`.
    #[must_use]
    pub fn at(mut self, span: &Span) -> Self {
        self.span = Some(span.clone());
        self
    }

    /// Sets the `address` of the affected object.
    #[must_use]
    pub fn with_address(mut self, address: impl fmt::Display) -> Self {
        self.address = Some(address.to_string());
        self
    }

    /// Appends `note`.
    #[must_use]
    pub fn with_note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// Appends a related `span` with its `caption`.
    #[must_use]
    pub fn with_label(mut self, span: &Span, caption: impl Into<String>) -> Self {
        self.labels.push((span.clone(), caption.into()));
        self
    }

    /// Ends the detail with "Did you mean …?" if one of `candidates` is close to `name`.
    #[must_use]
    pub fn with_suggestion<'a>(mut self, name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        let candidates = candidates.into_iter();
        let (min_count, max_count) = candidates.size_hint();
        let budget = self.span.as_ref().map(|span| &span.file().suggestion_budget);
        if budget.is_none_or(|budget| budget.try_spend(max_count.unwrap_or(min_count)))
            && let Some(suggestion) = suggest_name(name, candidates)
        {
            self.detail = format!("{} Did you mean {suggestion:?}?", self.detail);
            self.correction = Some(Box::new((name.into(), suggestion.into())));
        }
        self
    }

    /// Whether this is an error and not a warning.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

/// Whether any of `diagnostics` is an error.
pub fn has_errors(diagnostics: &[Diagnostic]) -> bool {
    diagnostics.iter().any(Diagnostic::is_error)
}

/// Prints one line: `error: summary: detail (file:line)`.
impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let severity = if self.is_error() { "error" } else { "warning" };
        let Self { summary, detail, .. } = self.to_redacted();
        write!(f, "{severity}: {}", replace_control_characters(&summary))?;
        if !detail.is_empty() {
            write!(f, ": {}", replace_control_characters(&detail))?;
        }
        self.span
            .iter()
            .try_for_each(|span| write!(f, " ({})", replace_control_characters(&span.to_string())))
    }
}

impl std::error::Error for Diagnostic {}

impl Serialize for Diagnostic {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let label = |(span, message): &(Span, String)| JsonLabel {
            message: message.clone(),
            range: to_json_range(span),
        };
        let redacted = self.to_redacted();
        // Programs compare `range` with Terraform's, so a span outside that one is a related location.
        let replaced_span = self.find_replaced_span();
        let source = replaced_span.and(self.span.clone()).map(|span| (span, "the input".to_owned()));
        let json = JsonDiagnostic {
            severity: self.severity,
            summary: &redacted.summary,
            detail: &redacted.detail,
            address: self.address.as_deref(),
            range: replaced_span.or(self.span.as_ref()).map(to_json_range),
            notes: &redacted.notes,
            related: source.iter().chain(&redacted.labels).map(label).collect(),
        };
        json.serialize(serializer)
    }
}

fn to_json_range(span: &Span) -> JsonRange {
    JsonRange { filename: span.file_name().to_owned(), start: span.start(), end: span.end() }
}

#[derive(Serialize)]
struct JsonDiagnostic<'a> {
    severity: Severity,
    summary: &'a str,
    detail: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    address: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    range: Option<JsonRange>,
    #[serde(skip_serializing_if = "<[String]>::is_empty")]
    notes: &'a [String],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    related: Vec<JsonLabel>,
}

#[derive(Serialize)]
struct JsonLabel {
    message: String,
    range: JsonRange,
}

#[derive(Serialize)]
struct JsonRange {
    filename: String,
    start: Position,
    end: Position,
}
