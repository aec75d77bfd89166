//! Rewrites deprecated syntax: unquoted labels, redundant `"${...}"`, and quoted or incomplete types.

use std::ops::Range;

use super::{Lexeme, tokenize_input};
use crate::syntax::Input;
use crate::syntax::token::{Delimiter, TokenKind};
use crate::{Block, Body, Expr, ExprKind, Quoted};

type Edit = (Range<usize>, String);

/// Returns `text`, the source of `body`, with deprecated syntax rewritten.
pub(super) fn rewrite_deprecated_syntax(text: &str, body: &Body) -> String {
    let mut edits = Vec::new();
    collect_edits(body, &mut Vec::new(), &mut edits);
    edits.sort_by_key(|(range, _)| range.start);
    let (mut rewritten, mut offset) = (String::with_capacity(text.len()), 0);
    for (range, replacement) in edits {
        rewritten.extend([&text[offset..range.start], &replacement]);
        offset = range.end;
    }
    rewritten + &text[offset..]
}

fn collect_edits<'a>(body: &'a Body, parents: &mut Vec<&'a str>, edits: &mut Vec<Edit>) {
    let (attributes, blocks) = body.as_parts();
    for attribute in attributes {
        let is_type = parents[..] == ["variable"] && attribute.name.as_str() == "type";
        let expr = &attribute.expr;
        let replacement =
            if is_type { get_replacement_type(expr).map(str::to_owned) } else { unwrap_interpolation(expr) };
        edits.extend(replacement.map(|text| (expr.span.range(), text)));
    }
    for block in blocks {
        edits.extend(quote_labels(block));
        parents.push(&block.kind);
        collect_edits(&block.body, parents, edits);
        parents.pop();
    }
}

fn quote_labels(block: &Block) -> impl Iterator<Item = Edit> {
    block.labels.iter().zip(&block.label_spans).map(|(label, span)| (span.range(), Quoted(label).to_string()))
}

fn get_replacement_type(expr: &Expr) -> Option<&'static str> {
    Some(match expr.span.text() {
        "list" => "list(any)",
        "map" => "map(any)",
        "set" => "set(any)",
        "\"string\"" => "string",
        "\"list\"" => "list(string)",
        "\"map\"" => "map(string)",
        _ => return None,
    })
}

/// Returns the inner source text if `expr` is a string that consists of one interpolation.
fn unwrap_interpolation(expr: &Expr) -> Option<String> {
    let ExprKind::Group(inner) = &expr.kind else { return None };
    let input = Input::from_span(&expr.span);
    let tokens = tokenize_input(&input).ok()?;
    let [Lexeme { kind: TokenKind::Open(Delimiter::Quote), .. }, open, inside @ .., close, _] =
        tokens.as_slice()
    else {
        return None;
    };
    // A heredoc, or a line comment at the end, needs a line break that would be dropped.
    let last = inside.iter().rfind(|token| token.kind != TokenKind::Newline)?;
    if last.kind == TokenKind::LineComment
        || inside.iter().any(|token| token.kind == TokenKind::Open(Delimiter::Heredoc))
    {
        return None;
    }
    let text = input.slice(1 + open.text.len()..input.text.len() - close.text.len() - 1).trim();
    let from_first = inside.iter().skip_while(|token| token.kind == TokenKind::Newline);
    let is_multiline = from_first
        .take_while(|token| !std::ptr::eq(*token, last))
        .any(|token| token.kind == TokenKind::Newline);
    let is_parenthesized = matches!(inner.kind, ExprKind::Group(_)) && text.starts_with('(');
    Some(if is_multiline && !is_parenthesized { format!("({text})") } else { text.to_owned() })
}
