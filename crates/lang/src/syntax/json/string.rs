//! JSON strings, which contain templates or expressions in the native syntax.

use std::sync::Arc;

use crate::syntax::{Input, Parsed, native};
use crate::{Diagnostic, Expr, ExprKind, JsonString, Span, Value};

/// Lowers the quoted string at `span`, which is nested in `depth` arrays and objects.
pub(super) fn lower_string(span: Span, depth: usize) -> Parsed<Expr> {
    let string = with_decoded_input(&span, |input| {
        let text = Value::string(input.text);
        let kind = if input.text.contains("${") || input.text.contains("%{") {
            native::parse_template(input, depth)
                .map_or_else(|error| ExprKind::Invalid(error.into()), |expr| expr.kind)
        } else {
            ExprKind::Literal(text.clone())
        };
        Ok(JsonString { text, template: Expr { kind, span: span.clone() } })
    })?;
    Ok(Expr { kind: ExprKind::JsonString(Arc::new(string)), span })
}

/// Parses the content of the quoted string at `span` as an expression.
pub(in crate::syntax) fn parse_as_expression(span: &Span) -> Parsed<Expr> {
    with_decoded_input(span, native::parse_expression)
}

fn with_decoded_input<T>(span: &Span, read: impl FnOnce(&Input<'_>) -> Parsed<T>) -> Parsed<T> {
    let quoted = span.text();
    let source = quoted.get(1..quoted.len().saturating_sub(1)).unwrap_or_default();
    if !source.contains('\\') {
        return read(&Input::from_quoted_string(span, source, None));
    }
    let text: String = serde_json::from_str(quoted).map_err(|_| {
        let detail =
            r#"The escapes are \", \\, \/, \b, \f, \n, \r, \t, and \uNNNN with surrogates in pairs."#;
        Box::new(Diagnostic::error("Invalid JSON string", detail).at(span))
    })?;
    read(&Input::from_quoted_string(span, &text, Some(&compute_source_offsets(source, &text))))
}

/// Returns the offset in `source` of each byte of its decoded `text`, followed by the end offset.
fn compute_source_offsets(source: &str, text: &str) -> Vec<usize> {
    let mut offsets = Vec::with_capacity(text.len() + 1);
    let mut offset = 0;
    for character in text.chars() {
        offsets.extend(std::iter::repeat_n(offset, character.len_utf8()));
        offset += match source.as_bytes().get(offset..) {
            Some([b'\\', b'u', ..]) => 6 * character.len_utf16(),
            Some([b'\\', ..]) => 2,
            _ => character.len_utf8(),
        };
    }
    offsets.push(offset);
    offsets
}
