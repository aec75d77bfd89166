//! Reporting errors, with the values involved unless they are secret.

use std::fmt::Display;

use super::{Evaluator, build_untyped_unknown};
use crate::limits::LimitError;
use crate::secrets::{OutputKind, redact_text};
use crate::value::Kind;
use crate::{Diagnostic, Diagnostics, Expr, Span, Type, Value, convert_value};

/// The maximum number of characters of a string or expression in a note.
const MAX_NOTE_CHARS: usize = 60;

impl Evaluator<'_> {
    /// Counts an error, and calls `describe` to build its diagnostic unless errors are suppressed.
    pub(super) fn report_error(&mut self, describe: impl FnOnce(&Self) -> Diagnostic) -> Value {
        self.error_count += 1;
        if !self.suppresses_errors {
            let error = describe(self);
            self.errors.push(error);
        }
        build_untyped_unknown()
    }

    /// Records an error about `value`, the result of `expr`.
    pub(super) fn report_invalid_value(
        &mut self,
        expr: &Expr,
        value: &Value,
        summary: &str,
        detail: impl Display,
    ) -> Value {
        self.report_error(|this| {
            this.add_value_note(Diagnostic::error(summary, detail.to_string()).at(&expr.span), expr, value)
        })
    }

    /// Converts `value`, the result of `expr`, to `ty`, or records an error that names its `role`.
    pub(super) fn convert_or_report(
        &mut self,
        expr: &Expr,
        value: Value,
        ty: &Type,
        summary: &str,
        role: &str,
    ) -> Option<Value> {
        if let (Kind::String(_), Type::String)
        | (Kind::Number(_), Type::Number)
        | (Kind::Bool(_), Type::Bool) = (value.kind(), ty)
        {
            return Some(value);
        }
        let converted = convert_value(&value, ty);
        converted
            .map_err(|error| {
                self.report_invalid_value(
                    expr,
                    &value,
                    summary,
                    format_args!("Unsuitable {role}: {}.", error.message),
                )
            })
            .ok()
    }

    /// Records fatal `errors`, which cannot be suppressed.
    pub(super) fn report_fatal_errors(&mut self, errors: Diagnostics) -> Value {
        let fatal = self.fatal_errors.get_or_insert_default();
        for error in errors {
            if !fatal.contains(&error) {
                fatal.push(error);
            }
        }
        build_untyped_unknown()
    }

    /// Aborts the evaluation at `limit`. If `try` suppressed this error, its result would differ from
    /// Terraform's.
    pub(super) fn report_limit_error(&mut self, limit: LimitError, span: &Span) -> Value {
        if self.fatal_errors.is_some() {
            return build_untyped_unknown();
        }
        self.report_fatal_errors(vec![
            Diagnostic::error("Value too large", format!("In Cairn, {limit}.")).at(span),
        ])
    }

    /// Runs `step`, which reads elements of `collection`. Messages hide them if `collection` is marked.
    pub(super) fn with_collection_marks<T>(
        &mut self,
        collection: &Value,
        step: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let was_inside_marked = self.is_inside_marked;
        self.is_inside_marked |= !collection.marks().is_empty();
        let result = step(self);
        self.is_inside_marked = was_inside_marked;
        result
    }

    /// Whether a message about the text at `span` may show `value`, or names inside it.
    pub(super) fn may_show_value(&self, value: &Value, span: &Span) -> bool {
        value.marks().is_empty() && !self.is_inside_marked && !span.file().is_secret()
    }

    /// Adds a note with `value`, the result of `expr`, unless `expr` is constant.
    pub(super) fn add_value_note(&self, error: Diagnostic, expr: &Expr, value: &Value) -> Diagnostic {
        if expr.as_constant().is_some() { error } else { self.add_value_note_at(error, &expr.span, value) }
    }

    /// Adds a note with `value`, the result of the source text at `span`.
    pub(super) fn add_value_note_at(&self, error: Diagnostic, span: &Span, value: &Value) -> Diagnostic {
        let text = span.text();
        if text.len() > MAX_NOTE_CHARS || text.contains('\n') || span.file().is_secret() {
            return error;
        }
        match value.marks() {
            _ if self.may_show_value(value, span) => {
                error.with_note(format!("{text} is {}", summarize_value(value)))
            }
            marks if marks.is_empty() => error,
            marks => error.with_note(format!("{text} is {marks:?}")),
        }
    }
}

/// Summarizes `value` for a note.
fn summarize_value(value: &Value) -> String {
    match (value.kind(), value.length()) {
        (Kind::Unknown(_), _) if value.is_untyped() => "known only after apply".to_owned(),
        (Kind::Unknown(unknown), _) => {
            format!("{}, known only after apply", unknown.ty.to_name_with_article())
        }
        (Kind::Object(_), Some(length)) => format!("an object with {}", format_count(length, "attribute")),
        (_, Some(length)) => {
            format!("{} with {}", value.ty().to_name_with_article(), format_count(length, "element"))
        }
        _ => {
            // Redact before truncating: a truncated secret would no longer match.
            let text = redact_text(&value.to_string(), OutputKind::Message).into_owned();
            let end = text.char_indices().nth(MAX_NOTE_CHARS).map(|(end, _)| end);
            end.and_then(|end| text.get(..end)).map_or_else(|| text.clone(), |start| format!("{start}…"))
        }
    }
}

/// Formats a count, such as "1 element" or "2 elements".
pub(super) fn format_count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
