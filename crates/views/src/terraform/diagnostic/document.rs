//! The JSON representation of a diagnostic, from which its text is also formatted.

use lang::{Diagnostic, Position, Severity, Span};
use serde::Serialize;

use crate::terraform::append;

#[derive(Serialize)]
pub struct DiagnosticDocument {
    severity: Severity,
    pub summary: String,
    pub detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub range: Option<SourceRange>,
    /// Absent if the source lines may contain a secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snippet: Option<Snippet>,
}

#[derive(Serialize)]
pub struct SourceRange {
    pub filename: String,
    pub start: SourcePosition,
    end: SourcePosition,
}

#[derive(Serialize)]
pub struct SourcePosition {
    pub line: usize,
    column: usize,
    byte: usize,
}

#[derive(Serialize)]
pub struct Snippet {
    /// The header of the enclosing top-level block.
    pub context: Option<String>,
    pub code: String,
    pub start_line: usize,
    pub highlight_start_offset: usize,
    pub highlight_end_offset: usize,
    pub values: Vec<ExpressionValue>,
}

#[derive(Serialize)]
pub struct ExpressionValue {
    pub traversal: String,
    pub statement: String,
}

impl DiagnosticDocument {
    /// Notes that state the value of a quoted expression become the snippet's values. Other notes and related
    /// locations are appended to the detail, because the format has no member for them.
    pub fn new(diagnostic: &Diagnostic) -> Self {
        let Diagnostic { severity, summary, mut detail, span, address, notes, labels, .. } =
            diagnostic.to_redacted().without_refinement();
        let mut snippet = span.as_ref().and_then(Snippet::from_span);
        let mut remarks = String::new();
        for note in &notes {
            match snippet.as_mut().and_then(|snippet| Some((parse_value_note(note, &snippet.code)?, snippet)))
            {
                Some((value, snippet)) => snippet.values.push(value),
                None => append!(remarks, "\n{note}"),
            }
        }
        labels.iter().for_each(|(span, caption)| append!(remarks, "\n{span}: {caption}"));
        if !remarks.is_empty() {
            detail = format!("{detail}\n{remarks}").trim_start().to_owned();
        }
        Self { severity, summary, detail, address, range: span.as_ref().map(SourceRange::from_span), snippet }
    }
}

impl SourceRange {
    fn from_span(span: &Span) -> Self {
        let convert = |Position { line, column }, byte| SourcePosition { line, column, byte };
        Self {
            filename: span.file_name().into(),
            start: convert(span.start(), span.range().start),
            end: convert(span.end(), span.range().end),
        }
    }
}

impl Snippet {
    fn from_span(span: &Span) -> Option<Self> {
        let (lines, range) = (span.find_quotable_lines()?, span.range());
        let text = &span.file().text;
        let start =
            lines.start + if text[lines.clone()].starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
        let code = text[start..lines.end].trim_end_matches('\r').to_owned();
        let to_offset = |byte: usize| byte.saturating_sub(start).min(code.len());
        Some(Self {
            context: span.find_block_header().map(str::to_owned),
            start_line: span.start().line,
            highlight_start_offset: to_offset(range.start),
            highlight_end_offset: to_offset(range.end.max(range.start + 1)),
            values: Vec::new(),
            code,
        })
    }
}

/// Parses a note of the form `EXPRESSION is VALUE`, if `code` contains the expression.
fn parse_value_note(note: &str, code: &str) -> Option<ExpressionValue> {
    let (traversal, rest) = note.split_once(" is ").filter(|(traversal, _)| code.contains(traversal))?;
    let statement = match rest {
        "sensitive" => "has a sensitive value".into(),
        "ephemeral" => "has an ephemeral value".into(),
        _ => format!("is {rest}"),
    };
    Some(ExpressionValue { traversal: traversal.into(), statement })
}

/// Returns the JSON representation of `diagnostic`, with secrets redacted.
pub fn describe_diagnostic(diagnostic: &Diagnostic) -> impl Serialize + use<> {
    DiagnosticDocument::new(diagnostic)
}

/// Returns the document of `validate -json`.
pub fn describe_validation(diagnostics: &[Diagnostic]) -> impl Serialize + use<> {
    #[derive(Serialize)]
    struct Document {
        format_version: &'static str,
        valid: bool,
        error_count: usize,
        warning_count: usize,
        diagnostics: Vec<DiagnosticDocument>,
    }
    let error_count = diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).count();
    Document {
        format_version: "1.0",
        valid: error_count == 0,
        error_count,
        warning_count: diagnostics.len() - error_count,
        diagnostics: diagnostics.iter().map(DiagnosticDocument::new).collect(),
    }
}
